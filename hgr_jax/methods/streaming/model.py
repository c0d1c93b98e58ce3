"""What runs a streaming detector: its features, its network and its decoder."""

import dataclasses
import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from hgr_jax import parts
from hgr_jax.config import arguments, own_parts
from hgr_jax.data.task import Task
from hgr_jax.errors import HgrError
from hgr_jax.methods.base import Variables
from hgr_jax.methods.detection import FINAL, NO_LABEL, DetectorMethod, Mode, Output
from hgr_jax.methods.streaming import decoder, early
from hgr_jax.methods.streaming.older import decoder as older_decoder
from hgr_jax.models.networks import build_network, head_inputs
from hgr_jax.models.streaming import Heads, StreamingNetwork
from hgr_jax.ops import invariants, tracking


class Context(NamedTuple):
    """What the network remembers: the last few frames, and its own state."""

    recent: jax.Array
    hidden: Any


class Memory(NamedTuple):
    context: Context
    decoder: Any
    onset: early.Onset


class StreamingModel(DetectorMethod):
    adjustable = ("threshold", "early_threshold", "patience")
    added = own_parts("network") | {"early_threshold": 0.85, "depth": True, "keeps_classes": False, "additions": ()}
    answers_early = True
    tuned = ("decoder",)

    def __init__(self, config: ConfigDict, task: Task) -> None:
        super().__init__(config, task)
        self.is_older = "decoder" in config  # Of release 0.1 or 0.2.
        for key in ("threshold", "early_threshold"):
            self.require(key, 0, 1)
        if not self.is_older:
            self.require("patience", 0, 60)
        self.step_is_one_kernel = not (self.has_own("network") or self.has_own("features"))

    @functools.cached_property
    def network(self) -> StreamingNetwork:
        config, body = self.config, None
        if self.has_own("network"):
            offered = {
                "num_classes": self.background,
                "skeleton": self.task.skeleton,
                "num_features": self.num_features,
            }
            maker = parts.resolve("network", config.network)
            body = build_network("network", maker, arguments(config, "network"), **offered)
        sizes = self.background + 1, config.width, config.layers, config.dropout
        return StreamingNetwork(*sizes, body, self.is_older, config.additions)

    def to_frames(self, seconds: float) -> int:
        return max(round(seconds * self.task.fps), 1)

    @property
    def lags(self) -> tuple[int, ...]:
        return tuple(map(self.to_frames, self.config.lags))

    @property
    def delay(self) -> int:
        return self.to_frames(self.config.delay)

    def features(self, frames: jax.Array) -> jax.Array:
        """`[time, joint, xyz] -> [time - max(lags), feature]`. A user's function is never shown a later frame."""
        if not self.has_own("features"):
            skeleton = self.task.skeleton
            seen = skeleton if self.config.depth else dataclasses.replace(skeleton, dimensions=2)
            return invariants.stream_features(frames, seen, self.lags)
        windows = frames[np.lib.stride_tricks.sliding_window_view(np.arange(len(frames)), max(self.lags) + 1)]
        return jax.vmap(lambda window: self.window_features(window)[-1])(windows)

    @functools.cached_property
    def num_features(self) -> int:
        frames = jax.ShapeDtypeStruct((max(self.lags) + 1, self.task.skeleton.num_joints, 3), jnp.float32)
        return jax.eval_shape(self.features, frames).shape[-1]

    def init(self, key: jax.Array) -> Variables:
        settings = decoder.uncalibrated()
        if self.is_older:
            usual = np.zeros(self.background, np.float32)
            settings = older_decoder.candidates(self.config.decoder, self.task.fps, usual)[0]
        return {**nn.meta.unbox(self.network.init(key, jnp.zeros((1, self.num_features)))), "decoder": settings}

    def check(self) -> None:
        """A user's network trains on whole chunks and runs a frame at a time, so the two must agree."""
        super().check()
        if not self.has_own("network"):
            return

        def both_ways(key: jax.Array) -> tuple[jax.Array, jax.Array]:
            variables, features = self.init(key), jax.random.normal(key, (12, self.num_features))

            def step(state: Any, row: jax.Array) -> tuple[Any, jax.Array]:
                heads, state = self.network.apply(variables, row[None], state)
                return state, heads[0][0]

            whole = self.network.apply(variables, features)[0][0]
            return whole, jax.lax.scan(step, self.init_context().hidden, features)[1]

        with jax.default_matmul_precision("highest"):
            whole, stepped = jax.jit(both_ways)(jax.random.key(0))
        if not np.abs(whole - stepped).max() <= 0.02 * np.abs(whole).max():
            raise HgrError(
                "The network gives other values a frame at a time than on a whole chunk. It may use only the present "
                "frame and earlier ones, and must keep all that it needs of those in its state."
            )

    def apply(self, variables: Variables, frames: jax.Array) -> Heads:
        """The heads at every frame. The first frame stands in for those before it."""
        padded = jnp.pad(frames, [(max(self.lags), 0), (0, 0), (0, 0)], "edge")
        heads, _ = self.network.apply(variables, self.features(padded))
        return Heads(*heads)

    def init_context(self) -> Context:
        recent = jnp.zeros((max(self.lags), self.task.skeleton.num_joints, 3))
        if not (self.has_own("network") or self.config.additions):
            return Context(recent, jnp.zeros((self.config.layers, self.config.width)))
        start = functools.partial(self.network.init_with_output, jax.random.key(0), jnp.zeros((1, self.num_features)))
        return Context(recent, jax.tree.map(jnp.zeros_like, jax.eval_shape(start)[0][1]))

    def init_memory(self) -> Memory:
        classes = self.background
        decoding = older_decoder.start_decoder(classes + 1) if self.is_older else decoder.start_decoder(classes)
        return Memory(self.init_context(), decoding, early.no_onset(classes))

    def listen(
        self, variables: Variables, context: Context, frame: jax.Array, fresh: jax.Array
    ) -> tuple[Context, Heads]:
        """`apply` for one more frame."""
        frames = jnp.concatenate([jnp.where(fresh, frame, context.recent), frame[None]])
        state = jax.tree.map(lambda leaf: jnp.where(fresh, jnp.zeros_like(leaf), leaf), context.hidden)
        heads, state = self.network.apply(variables, self.features(frames), state)
        return Context(frames[1:], state), jax.tree.map(lambda values: values[0], heads)

    def apply_track(self, variables: Variables, track: tracking.Track) -> Heads:
        def step(context: Context, now: tracking.Track) -> tuple[Context, Heads]:
            return self.listen(variables, context, now.frame, now.fresh)

        return jax.lax.scan(step, self.init_context(), track)[1]

    def frame_outputs(self, variables: Variables, track: tracking.Track) -> tuple[jax.Array, jax.Array]:
        def step(context: Context, now: tracking.Track) -> tuple[Context, tuple[jax.Array, jax.Array]]:
            with head_inputs(self.network.num_logits) as hidden:
                context, heads = self.listen(variables, context, now.frame, now.fresh)
            return context, (jax.nn.softmax(heads.frame), hidden[-1][0])

        return jax.lax.scan(step, self.init_context(), track)[1]

    def decode(self, settings: Any, state: Any, *now: Any) -> tuple[Any, Output]:
        """One step of the decoder of final events, with no threshold. `now` is the heads, time, fresh and stop."""
        if self.is_older:
            return older_decoder.step(settings, state, *now, delay=self.delay)
        patience = self.to_frames(self.config.patience)
        return decoder.step(settings, state, *now, fps=self.task.fps, delay=self.delay, patience=patience)

    def observe(
        self, variables: Variables, memory: Memory, time: jax.Array, track: tracking.Track, mode: Mode = FINAL
    ) -> tuple[Memory, Output]:
        context, heads = self.listen(variables, memory.context, track.frame, track.fresh)
        decoding, final = self.decode(variables["decoder"], memory.decoder, heads, time, track.fresh, track.absent)
        # The `frame` head is the slower one, but may make out a brief gesture that `now` has let pass.
        said = [heads.frame] if heads.now is None else [heads.frame, heads.now]
        likeliest = jax.nn.softmax(jnp.stack(said)).max(0)[:-1]
        threshold = None if mode.candidates else self.config.early_threshold
        onset, first = early.step(
            memory.onset, likeliest, final, time, track.absent, fps=self.task.fps, threshold=threshold
        )
        if not mode.candidates:
            final = final._replace(label=jnp.where(final.score >= self.config.threshold, final.label, NO_LABEL))
        return Memory(context, decoding, onset), first if mode.early else final
