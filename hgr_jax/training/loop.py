"""The one training loop. It runs any method's phases and knows none by name."""

import contextlib
import logging
import math
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from tensorboardX import SummaryWriter
from tqdm import tqdm

from hgr_jax.data.pretrained import read_pretrained
from hgr_jax.data.types import Examples
from hgr_jax.errors import HgrError
from hgr_jax.methods.base import Method, Phase, Variables
from hgr_jax.training import schedules
from hgr_jax.training.checkpoints import Checkpoints
from hgr_jax.training.steps import Steps, TrainState, data_mesh

_log = logging.getLogger(__name__)
_CALL_SECONDS = 2.0  # How long the device works between two looks from the host.


def fit(method: Method, train: Examples, validation: Examples, workdir: Path) -> tuple[Variables, dict[str, Any]]:
    """Trains through every phase, from the newest checkpoint if there is one. Returns variables and a summary."""
    with (
        contextlib.closing(Checkpoints(workdir / "checkpoints", method.config.checkpoint_seconds)) as checkpoints,
        SummaryWriter(str(workdir / "tensorboard")) as writer,
    ):
        return _Run(method, train, validation, checkpoints, writer).fit()


class _Run:
    def __init__(
        self, method: Method, train: Examples, validation: Examples, checkpoints: Checkpoints, writer: SummaryWriter
    ) -> None:
        self.method, self.train, self.validation = method, train, validation
        self.checkpoints, self.writer = checkpoints, writer
        self.progress = checkpoints.progress()
        self.began = time.monotonic() - self.progress.seconds
        self.mesh = data_mesh()

    def fit(self) -> tuple[Variables, dict[str, Any]]:
        method, progress = self.method, self.progress
        phases = [phase for phase in method.phases() if phase.recipe.epochs]
        for phase in phases:
            self.check(phase)
        resumed_phase, resumed_step = progress.phase, progress.step
        init_key, key = jax.random.split(jax.random.key(method.config.seed))
        variables = jax.jit(method.init)(init_key)
        if resumed_step:
            _log.info("Resuming from step %d.", resumed_step)
        else:
            variables = method.warm_start(variables, read_pretrained)
        data = method.pack(self.train)
        held_out = method.pack(self.validation) if self.validation else None
        for progress.phase, phase in list(enumerate(phases))[resumed_phase:]:
            size = len(self.train)
            if phase.learns_from_validation:
                data, size, held_out = method.pack([*self.train, *self.validation]), size + len(self.validation), None
            steps = Steps(phase, data, size, jax.random.fold_in(key, progress.phase), self.mesh)
            state = steps.init(variables, steps.data)
            if resumed_step and progress.phase == resumed_phase:
                state = self.checkpoints.state(state)
            else:
                progress.rate = phase.recipe.learning_rate or _range_test(steps, variables)
            state = self.run_phase(steps, state, jax.device_put(held_out, steps.replicated))
            variables = jax.device_get(state.kept or state.variables)
            if phase.finish:
                variables = phase.finish(variables, data, self.validation)
        seconds = time.monotonic() - self.began
        summary = {"steps": progress.step, "resumed_from_step": resumed_step, "training_seconds": round(seconds, 1)}
        return variables, summary | {"history": progress.history}

    def check(self, phase: Phase) -> None:
        recipe = phase.recipe
        if recipe.batch_size < 1 or min(recipe.epochs, recipe.steps_per_epoch, recipe.learning_rate) < 0:
            raise HgrError(f"The {phase.name} phase needs a positive batch size, and no negative length or rate.")
        if not self.validation and (recipe.schedule == "plateau" or recipe.keep == "best"):
            raise HgrError(f"The {phase.name} phase watches a validation loss: raise config.validation_fraction.")

    def run_phase(self, steps: Steps, state: TrainState, held_out: Any) -> TrainState:
        progress, recipe, name = self.progress, steps.phase.recipe, steps.phase.name
        shares = schedules.schedule(recipe, steps.total).reshape(recipe.epochs, -1)
        step, stride = int(state.step), 1
        with tqdm(desc=name, total=steps.total, initial=step, unit="step", disable=None) as bar:
            while step < steps.total:
                epoch = step // steps.per_epoch
                rate = progress.rate
                if recipe.schedule == "plateau":
                    rate *= schedules.plateau_factor(self.validation_losses(name), recipe.patience)
                began, until = time.monotonic(), min(step + stride, (epoch + 1) * steps.per_epoch)
                order = steps.order(steps.key, epoch, steps.per_epoch)
                state = steps.train(state, steps.data, steps.key, order, shares[epoch] * np.float32(rate), until)
                if not math.isfinite(state.totals["loss"]):
                    raise HgrError(
                        f"The {name} loss diverged by step {until}. The last checkpoint is unharmed. "
                        "Train in a new folder with a lower learning rate."
                    )
                stride = math.ceil(_CALL_SECONDS * (until - step) / (time.monotonic() - began))
                bar.update(until - step)
                progress.step, step = progress.step + until - step, until
                if step % steps.per_epoch == 0:
                    state = self.close_epoch(steps, state, held_out, float(rate * shares[epoch, -1]), bar)
                if step == steps.total or self.checkpoints.is_due():
                    progress.seconds = time.monotonic() - self.began
                    self.checkpoints.save(progress, state)
        return state

    def validation_losses(self, phase: str) -> list[float]:
        return [record["validation"]["loss"] for record in self.progress.history if record["phase"] == phase]

    def close_epoch(self, steps: Steps, state: TrainState, held_out: Any, rate: float, bar: tqdm) -> TrainState:
        name, keep = steps.phase.name, steps.phase.recipe.keep
        splits = {"train": {key: float(total) / steps.per_epoch for key, total in state.totals.items()}}
        if held_out is not None:
            metrics = steps.validate(
                state.kept if keep == "average" else state.variables, held_out, len(self.validation)
            )
            splits["validation"] = {key: float(value) for key, value in metrics.items()}
        if keep == "best" and splits["validation"]["loss"] < min(self.validation_losses(name), default=math.inf):
            state = state._replace(kept=jax.tree.map(jnp.copy, state.variables))
        epoch, step = int(state.step) // steps.per_epoch, self.progress.step
        record = {"phase": name, "epoch": epoch, "step": step, "learning_rate": rate}
        self.progress.history.append(record | {"seconds": round(time.monotonic() - self.began, 1)} | splits)
        self.writer.add_scalar(f"{name}/learning_rate", rate, step)
        for split, values in splits.items():
            for key, value in values.items():
                self.writer.add_scalar(f"{name}/{split}/{key}", value, step)
        losses = ", ".join(f"{split} loss {values['loss']:.3f}" for split, values in splits.items())
        bar.set_postfix_str(losses, refresh=False)
        epochs = steps.phase.recipe.epochs
        if bar.disable and (epoch == epochs or epoch % max(epochs // 10, 1) == 0):  # A log file gets lines instead.
            _log.info("%s: epoch %d of %d, %s", name, epoch, epochs, losses)
        return state._replace(totals=jax.device_put(dict.fromkeys(state.totals, np.float32(0)), steps.replicated))


def _range_test(steps: Steps, variables: Variables) -> float:
    """Trains a throwaway copy at ever higher learning rates, and returns one from well before it breaks down."""
    state = steps.init(variables, steps.data)
    totals = [0.0]
    for step, rate in enumerate(schedules.RANGE_TEST_RATES):
        order = steps.order(steps.key, step // steps.per_epoch, steps.per_epoch)
        state = steps.train(state, steps.data, steps.key, order, np.full(steps.per_epoch, rate), step + 1)
        totals.append(float(state.totals["loss"]))
    rate = schedules.suggest_rate(schedules.RANGE_TEST_RATES, np.diff(totals))
    _log.info("%s: the range test chose a learning rate of %.1e.", steps.phase.name, rate)
    return rate
