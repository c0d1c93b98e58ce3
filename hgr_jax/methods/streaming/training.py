"""What trains a streaming detector: its samples, their targets and the loss."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from hgr_jax.data.feed.room import Room
from hgr_jax.data.feed.timeline import Timeline, random_moment
from hgr_jax.data.types import Recording
from hgr_jax.methods.base import Metrics, Phase, Spread, Variables, brief
from hgr_jax.methods.detection import Output
from hgr_jax.methods.streaming import calibration, decoder, samples
from hgr_jax.methods.streaming.model import StreamingModel
from hgr_jax.methods.streaming.older import training as older
from hgr_jax.methods.streaming.targets import targets
from hgr_jax.models.streaming import Heads
from hgr_jax.ops import augment, tracking

_HUBER = 0.5  # Up to here the loss of the bounds is quadratic, so that they fall between annotations that disagree.

Chunk = tuple[jax.Array, Heads, Heads]
"""The frames of a sample, and the target and the weight of each head at each frame."""


class Streaming(StreamingModel):
    @classmethod
    def as_started(cls, values: Mapping[str, Any], record: Mapping[str, Any]) -> dict[str, Any]:
        """A run of the older detector goes on with its own keys, and with its own values where ours have changed."""
        if "decoder.enter" not in record:
            return dict(values)
        kept = {key: value for key, value in values.items() if not key.startswith(("patience", "samples."))}
        own = ("decoder.", "near_gestures", "emphasis", "threshold", "fit.epochs", "refit.epochs")
        return kept | {key: value for key, value in record.items() if key.startswith(own)}

    def phases(self) -> Sequence[Phase]:
        sample: Any = functools.partial(older.sample, self) if self.is_older else self.sample
        finish: Any = functools.partial(older.tune, self) if self.is_older else self.calibrate
        phase = functools.partial(Phase, sample=sample, loss=self.loss, sample_frames=self.to_frames(self.config.chunk))
        if self.extends:
            return [phase("fit", self.config.fit, validation_size=128, trains=self.in_last_addition)]
        return [
            phase("fit", self.config.fit, validation_size=128, finish=finish, tunes=True),
            phase("refit", self.config.refit, learns_from_validation=True),
        ]

    def finetuning(self) -> dict[str, Any]:
        values = {"refit.epochs": 0, "augment.mirror": 0, "threshold": 0.5, "additions": (), "keeps_classes": False}
        return brief("fit", 4, 100, 32, 3e-3) | values

    @property
    def keeps_classes(self) -> bool:
        return self.config.keeps_classes

    @property
    def extends(self) -> bool:
        return bool(self.config.additions)

    def extension(self, classes: Sequence[int]) -> dict[str, Any]:
        if self.is_older:
            return super().extension(classes)
        values = {"additions": (*self.config.additions, tuple(classes)), "keeps_classes": True, "smoothing": 0.0}
        values |= {"samples.spliced": 0.0, "samples.pauses": 0.0, "samples.visits": 0.25, "samples.near_gestures": 0.7}
        varied = {"augment.speed": 0.3, "augment.performer.tilt": 25.0, "augment.performer.reach": 0.25}
        return brief("fit", 3, 100, 32, 5e-3) | values | {"chunk": 2.8, "dropout": 0.2} | varied

    def in_last_addition(self, path: tuple[str, ...]) -> bool:
        return path[0] == f"addition_{len(self.config.additions) - 1}"

    def sample(self, timeline: Timeline, index: jax.Array, key: jax.Array, train: bool) -> Chunk:
        stretch_key, key = jax.random.split(key)
        stretch = self.stretch(stretch_key, timeline, train)
        frames, labels = stretch[:2]
        if train:  # A product is computed once. XLA would otherwise splice anew for each use, and halve a CPU's speed.
            frames, labels = self.augmented(key, jnp.matmul(frames, jnp.eye(3), precision="highest"), labels)
        shown = jax.tree.map(lambda leaf: leaf[max(self.lags) :], stretch._replace(label=labels))
        times = {"delay": self.delay, "verdict": self.to_frames(self.config.verdict)}
        return frames, *targets(shown, idle=self.background, fps=self.task.fps, **times)

    def stretch(self, key: jax.Array, timeline: Timeline, train: bool) -> samples.Stretch:
        """One of the kinds that `config.samples` mixes. Validation is as it was recorded."""
        shares, config, fps, skeleton = self.config.samples, self.config.augment, self.task.fps, self.task.skeleton
        reach, count = max(self.lags), self.to_frames(self.config.chunk)
        moment_key, time_key, pause_key, splice_key, draw_key = jax.random.split(key, 5)
        anchor = random_moment(moment_key, timeline, near=shares.near_gestures, margin=count // 4)
        times = augment.random_times(time_key, reach + count, speed=config.speed * train, warp=config.warp * train)
        around = times - times[reach + count // 2]
        around += jnp.maximum(timeline.track[anchor, 0] - anchor - around[reach], 0)  # As a stream meets a new hand.
        if not train:
            return samples.recorded(timeline, around, anchor)
        draws = jax.random.uniform(draw_key, (15,))
        kind, rest, haste = draws[:3]
        # A hand that comes to rest in a pause: recordings seldom show one, and users often do.
        rests = (rest < config.rest) & (timeline.label[anchor] == self.background)
        pause = samples.busy_pause(pause_key, timeline, around * jnp.exp(haste * config.speed), fps)
        place = _either(kind < shares.pauses, pause, (jnp.where(rests, jnp.minimum(around, 0), around), anchor))
        times -= times[reach]
        if shares.visits and len(skeleton.parts) == 1:
            visits = (shares.pauses <= kind) & (kind < shares.pauses + shares.visits)
            visit = samples.visit(draws[3:11], timeline, times, fps, self.background)
            stretch = samples.recorded(timeline, *_either(visits, visit[:2], place))
            frames = samples.carried_away(draws[11:], stretch.frames, visit.away * visits, skeleton)
            stretch = stretch._replace(frames=frames, tracked=stretch.tracked & (visit.tracked | ~visits))
        else:
            stretch = samples.recorded(timeline, *place)
        if not shares.spliced:
            return stretch
        spliced = samples.spliced(splice_key, timeline, times, shares, skeleton, fps, self.background)
        return _either(1 - kind <= shares.spliced, spliced, stretch)

    def augmented(self, key: jax.Array, frames: jax.Array, labels: jax.Array) -> tuple[jax.Array, jax.Array]:
        config = self.config.augment
        body_key, amount_key, gap_key, flip_key = jax.random.split(key, 4)
        performer = functools.partial(augment.random_performer, skeleton=self.task.skeleton, **config.performer)
        frames = self.vary(body_key, frames, performer)
        share = jax.random.uniform(amount_key, minval=-1.0) * config.gaps
        frames = augment.random_gaps(gap_key, frames, share=share, longest=self.to_frames(0.1))
        images = [*self.task.mirror_images, self.background]
        return augment.random_mirror(flip_key, frames, labels, images, config.mirror, self.task.skeleton)

    def loss(self, variables: Variables, batch: Chunk, key: jax.Array, train: bool) -> tuple[Metrics, Variables]:
        import optax  # Here, so that a model which only runs does not wait for it.

        features, mutable = jax.vmap(self.features, out_axes=1)(batch[0]), self.mutable(variables)
        (heads, _), changed = self.network.apply(variables, features, train=train, rngs=key, mutable=mutable)
        losses = {}
        for name, said, wanted, weights in zip(Heads._fields, heads, batch[1], batch[2], strict=True):
            if said is None or wanted is None or weights is None:
                continue
            if name == "bounds":
                each = (optax.huber_loss(said, wanted.swapaxes(0, 1), delta=_HUBER) * weights.swapaxes(0, 1)).sum(-1)
                each /= _HUBER
            else:
                each = self.label_loss(said, wanted.T, self.config.smoothing * train) * weights.T
            losses[f"{name}_loss"] = each.mean(0)
        return {"loss": functools.reduce(jnp.add, losses.values()), **losses}, dict(changed)

    def calibrate(
        self, variables: Variables, train: Sequence[Recording], validation: Sequence[Recording], spread: Spread
    ) -> Variables:
        settings = decoder.uncalibrated() | {"shortest": calibration.shortest_event(train)}
        if not any(recording.events for recording in validation):
            return variables | {"decoder": settings}

        @jax.jit
        def detect(frames: jax.Array, fresh: jax.Array) -> Output:
            heads = self.apply_track(variables, tracking.Track(frames, fresh, fresh, fresh))  # The rest is unused.
            inputs = heads, jnp.arange(len(fresh)), fresh, jnp.roll(fresh, -1)
            step = functools.partial(self.decode, settings)
            return jax.lax.scan(lambda state, now: step(state, *now), self.init_memory().decoder, inputs)[1]

        pack = functools.partial(self.pack, room=Room())
        return variables | {"decoder": settings | calibration.calibrate(detect, pack, validation, spread)}


def _either(first: jax.Array, one: Any, other: Any) -> Any:
    return jax.tree.map(functools.partial(jnp.where, first), one, other)
