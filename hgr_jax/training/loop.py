"""The one training loop. It runs any method's phases, and knows none by name."""

import contextlib
import copy
import dataclasses
import functools
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hgr_jax import trees
from hgr_jax.config import choose, flatten, from_flat
from hgr_jax.data.feed.blocks import Feed, replicate
from hgr_jax.data.types import Examples
from hgr_jax.errors import HgrError
from hgr_jax.methods.base import Method, Phase, Variables
from hgr_jax.training import hosts, optimizers, stopping
from hgr_jax.training.callbacks import Callback
from hgr_jax.training.checkpoints import Checkpoints, Progress
from hgr_jax.training.compiled import MOST_STEPS, CompiledPhase, Span, data_mesh, start_state
from hgr_jax.training.step import TrainState

_log = logging.getLogger(__name__)
_CALL_SECONDS = 2.0  # How long the devices work between two looks from the host.
_PROFILED_STEPS = 5
_MOST_MIB = 2048  # Of data on a device by default. A host needs about twice as much while it packs them.
_FEW_STEPS = 20  # More replicas do not shorten an epoch below this.


def scaled(phase: Phase, method: Method, feed: Feed, devices: int) -> Phase:
    """The phase with its recipe checked, and with the batch size, rate and length that this run gives it."""
    recipe, replicas, scale = phase.recipe, method.config.replicas or devices, method.config.batch_scale
    sizes = recipe.batch_size, scale, replicas
    if min(sizes) < 1 or min(recipe.epochs, recipe.steps_per_epoch, recipe.learning_rate) < 0:
        raise HgrError(f"The {phase.name} phase needs a positive batch size, and no negative length or rate.")
    choose(f"{phase.name}.keep", recipe.keep, dict.fromkeys(("last", "best", "average")))
    one_pass = feed.samples(phase.sample_frames) // recipe.batch_size
    steps = max(one_pass // replicas, min(one_pass, _FEW_STEPS), recipe.min_steps_per_epoch, 1)
    # The rate grows with the batch for SGD, and with its square root for optimizers that normalise their steps.
    rate = recipe.learning_rate * (replicas if recipe.optimizer == "sgd" else math.sqrt(replicas))
    values = {"steps_per_epoch": recipe.steps_per_epoch or steps, "batch_size": math.prod(sizes), "learning_rate": rate}
    return dataclasses.replace(phase, recipe=from_flat(flatten(recipe) | values))


def block_passes(phase: Phase, feed: Feed, most: int) -> int:
    """The most passes over one block that divide those of the phase, so that every block gets as many."""
    recipe = phase.recipe
    whole = round(
        recipe.epochs * recipe.steps_per_epoch * recipe.batch_size / max(feed.samples(phase.sample_frames), 1)
    )
    return max((count for count in range(1, min(most, whole) + 1) if whole % count == 0), default=1)


class Trainer:
    """Trains one model. Every process makes the same calls. With no `checkpoints` and no `traces` it writes nothing."""

    def __init__(
        self,
        method: Method,
        train: Examples,
        validation: Examples,
        *,
        devices: Sequence[jax.Device] | None = None,
        callbacks: Sequence[Callback] = (),
        checkpoints: Checkpoints | None = None,
        traces: Path | None = None,
    ) -> None:
        self.method, self.train, self.validation, self.mesh = method, train, validation, data_mesh(devices)
        self.callbacks, self.checkpoints, self.traces = callbacks, checkpoints, traces
        self.phases, self.progress = method.active_phases, Progress()
        self.init_key, self.key = jax.random.split(jax.random.key(method.config.seed))
        self.started = self.saved_at = time.monotonic()
        self.capacity = hosts.agree(hosts.capacity(self.mesh.local_devices[0]) >> 20)[0]
        self.budget = int((method.config.device_mib or min(self.capacity / 4, _MOST_MIB)) * 2**20)
        self.feed = functools.lru_cache(1)(self._feed)
        self._latest: Feed | None = None
        self.held_out = Feed(method, validation, self.budget // 4, self.mesh) if validation else None

    def _feed(self, with_validation: bool) -> Feed:
        examples = [*self.train, *self.validation] if with_validation else self.train
        if self._latest is not None:
            self._latest.release()
        feed = self._latest = Feed(self.method, examples, self.budget * 3 // 4, self.mesh)
        if not feed.resident:
            size = feed.room.rows * self.method.row_bytes / 2**20
            _log.info("The data is streamed: %d blocks of %.3g MiB on each device for each pass.", len(feed), size)
        return feed

    def compile(self, number: int) -> CompiledPhase:
        feed = self.feed(self.phases[number].learns_from_validation)
        phase = scaled(self.phases[number], self.method, feed, self.mesh.size)
        passes = block_passes(phase, feed, self.method.config.block_passes)
        return CompiledPhase(phase, feed, jax.random.fold_in(self.key, number), self.mesh, passes)

    def layout(self, number: int) -> TrainState:
        """The shapes of a phase's state. Only the leader may be asking, so this leaves the devices alone."""
        return jax.eval_shape(lambda key: start_state(self.phases[number], self.method.init(key)), self.init_key)

    def fit(self, start: Callable[[Variables], Variables]) -> tuple[Variables, dict[str, Any]]:
        """Runs every phase, from the newest checkpoint or else from `start(random variables)`. Adds a summary."""
        state, variables = self.resume(), {}
        resumed_step, progress = self.progress.step, self.progress
        if state is None:
            variables = hosts.together(lambda: start(jax.jit(self.method.init)(self.init_key)))
        with self.explaining_memory():
            for number in range(progress.phase, len(self.phases)):
                progress.phase = number
                variables, state = self.run_phase(self.compile(number), variables, state), None
        if self.checkpoints:
            hosts.on_leader(self.checkpoints.wait)
        seconds = round(time.monotonic() - self.started, 1)
        summary = {"steps": progress.step, "resumed_from_step": resumed_step, "training_seconds": seconds}
        return jax.device_get(variables), summary | {"history": progress.history}

    def resume(self) -> TrainState | None:
        if not (checkpoints := self.checkpoints):
            return None
        self.progress, state = hosts.on_leader(lambda: checkpoints.newest(self.layout))
        self.started -= self.progress.seconds
        if state is not None:
            _log.info("Resuming from step %d.", self.progress.step)
        return state

    def run_phase(self, run: CompiledPhase, variables: Variables, resumed: TrainState | None) -> Variables:
        phase, progress = run.phase, self.progress
        state = run.init(variables) if resumed is None else replicate(resumed, self.mesh)
        if resumed is None:
            progress.totals = dict.fromkeys(hosts.together(lambda: run.metric_names(variables)), 0.0)
            progress.rate = phase.recipe.learning_rate or self.range_test(run, variables)
        with stopping.deferred():
            state = self.run_steps(run, state)
        variables = jax.device_get(state.ema or state.best or state.variables)
        spread = functools.partial(hosts.spread, devices=list(self.mesh.devices))
        if phase.finish:
            variables = phase.finish(variables, self.train, self.validation, spread)
        if progress.phase + 1 == sum(not each.learns_from_validation for each in self.phases):
            variables = self.method.conclude(variables, self.train, self.validation, spread)
        return variables

    def run_steps(self, run: CompiledPhase, state: TrainState) -> TrainState:
        progress, name, recipe = self.progress, run.phase.name, run.phase.recipe
        schedule = optimizers.learning_rates(recipe, progress.rate, run.total, f"{name}.schedule")
        plateau = optimizers.Plateau(recipe.patience) if recipe.schedule == "plateau" else None
        step = first = int(state.step)
        stride, span = 1, Span(0, step, None, np.zeros(0))
        timed: list[tuple[int, float]] = []  # The steps and seconds of this epoch's calls.
        with contextlib.closing(run.spans(step)) as spans:
            while step < run.total:
                began, traced = time.monotonic(), self.traces is not None and step == first + 1
                span = span if step < span.end else self.next_span(spans, state)
                count = min(
                    _PROFILED_STEPS if traced else stride, span.end - step, run.per_epoch - step % run.per_epoch
                )
                rates = schedule[step : step + count] * (plateau.scale(self.validation_losses(name)) if plateau else 1)
                with jax.profiler.trace(str(self.traces)) if traced and hosts.is_leader() else contextlib.nullcontext():
                    state, progress.totals = run.advance(state, progress.totals, span, step, rates)
                self.check_finite(progress.totals["loss"], name)
                # The call that compiles counts towards the speed only until there is another.
                timed = [*(timed if step > first + 1 else []), (count, time.monotonic() - began)]
                step, progress.step = step + count, progress.step + count
                self.tell("on_steps", name, step, run.total)
                wanted = min(math.ceil(_CALL_SECONDS * count / timed[-1][1]), MOST_STEPS)
                if step % run.per_epoch == 0:
                    state, timed = self.close_epoch(run, state, float(rates[-1]), timed), []
                stride = self.look_up(state, wanted, last=step == run.total)
        return state

    def next_span(self, spans: Iterator[Span], state: TrainState) -> Span:
        try:
            return next(spans)
        except Exception:  # Data that cannot be read costs no steps. Every host comes here, whichever failed.
            if state.step:
                self.save(state)
            raise

    def look_up(self, state: TrainState, stride: int, *, last: bool) -> int:
        """Agrees with the other hosts on the length of the next call, and on whether to save or to stop."""
        due = time.monotonic() - self.saved_at >= self.method.config.checkpoint_seconds
        stride, due, stop = hosts.agree(stride, due, stopping.requested.is_set())
        if last or due or stop:
            self.save(state)
        if stop:
            if self.checkpoints:
                hosts.on_leader(self.checkpoints.wait)
                _log.info("Stopped at step %d. The same command goes on from there.", self.progress.step)
            raise stopping.Stopped
        return stride

    def check_finite(self, values: Any, phase: str) -> None:
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(values)):
            raise HgrError(
                f"The {phase} loss diverged after step {self.progress.step}. The last checkpoint is unharmed. "
                "Train in a new folder with a lower learning rate."
            )

    def save(self, state: TrainState) -> None:
        state = trees.to_host(state)
        # A step's loss says nothing of the update that follows it.
        self.check_finite(state.variables, self.phases[self.progress.phase].name)
        self.progress.seconds = time.monotonic() - self.started
        if checkpoints := self.checkpoints:
            hosts.on_leader(lambda: checkpoints.save(self.progress, state))
        self.saved_at = time.monotonic()

    def tell(self, method: str, *values: Any) -> None:
        listeners = [getattr(each, method) for each in self.callbacks if hosts.is_leader() and hasattr(each, method)]
        hosts.together(lambda: [listen(*copy.deepcopy(values)) for listen in listeners])

    def validation_losses(self, phase: str) -> list[float]:
        return [record["validation"]["loss"] for record in self.progress.history if record["phase"] == phase]

    def close_epoch(self, run: CompiledPhase, state: TrainState, rate: float, timed: list) -> TrainState:
        """Validates, keeps the best variables, and passes the epoch's record on."""
        progress, phase, (steps, seconds) = self.progress, run.phase, np.sum(timed, axis=0).tolist()
        record = {"phase": phase.name, "epoch": int(state.step) // run.per_epoch, "epochs": phase.recipe.epochs}
        record |= {"step": progress.step, "learning_rate": rate}
        record |= {"examples_per_second": round(steps * run.batch_size / seconds, 1)}
        record["train"] = {name: total / run.per_epoch for name, total in progress.totals.items()}
        if self.held_out and not phase.learns_from_validation:
            record["validation"] = run.validate(state.ema or state.variables, self.held_out)
        if state.best and record["validation"]["loss"] < min(self.validation_losses(phase.name), default=math.inf):
            state = state._replace(best=jax.tree.map(jnp.copy, state.variables))
        progress.history.append(record | {"seconds": round(time.monotonic() - self.started, 1)})
        progress.totals = dict.fromkeys(progress.totals, 0.0)
        self.tell("__call__", progress.history[-1])
        return state

    def range_test(self, run: CompiledPhase, variables: Variables) -> float:
        """Trains a throwaway copy at ever higher learning rates, and returns one from well before it breaks down."""
        state, losses, span = run.init(variables), [], Span(0, 0, None, np.zeros(0))
        with contextlib.closing(run.spans(0)) as spans:
            for step, rate in enumerate(optimizers.RANGE_TEST_RATES[:, None]):
                span = span if step < span.end else next(spans)
                state, metrics = run.advance(state, self.progress.totals, span, step, rate)
                losses.append(metrics["loss"])
        chosen = optimizers.suggest_rate(optimizers.RANGE_TEST_RATES, np.array(losses))
        _log.info("%s: the range test chose a learning rate of %.1e.", run.phase.name, chosen)
        return chosen

    @contextlib.contextmanager
    def explaining_memory(self) -> Iterator[None]:
        try:
            yield
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            raise HgrError(
                f"Training does not fit in a device's {self.capacity / 1024:.1f} GiB. Lower the batch size or "
                "config.device_mib, or add devices."
            ) from error
