"""What all classifiers share: clips in, logits out."""

import abc
import functools
import itertools
import logging
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from hgr_jax.data.feed.clips import MOST_FRAMES, Clips, in_batches, pack_clips, pad_clips
from hgr_jax.data.feed.room import Room
from hgr_jax.data.task import Task
from hgr_jax.data.types import Clip
from hgr_jax.errors import HgrError
from hgr_jax.methods.base import Method, Spread, Variables
from hgr_jax.methods.familiarity import FEWEST_CLIPS, Familiarity, fit_classes, fit_limits, outline
from hgr_jax.ops import augment
from hgr_jax.skeletons import Skeleton

_log = logging.getLogger(__name__)
_MOST_CLIPS = 5000  # Of each split, to fit `unknown` with.


class ClassifierMethod(Method):
    """A method that labels one clip."""

    example: ClassVar[type] = Clip
    tuned: ClassVar[tuple[str, ...]] = ("familiarity",)

    def __init__(self, config: ConfigDict, task: Task) -> None:
        super().__init__(config, task)
        if config.get("reject"):
            self.require("reject_share", 0, 1)
            self.adjustable = self.adjustable and (*self.adjustable, "reject_share")  # type: ignore[misc]

    def batch(self, clips: Sequence[np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
        """The frames and lengths that `apply` takes, for several clips at once."""
        return pad_clips(clips, size)

    def pack(self, examples: Sequence[Clip], room: Room) -> Clips:
        return pack_clips(examples, self.task.classes, self.task.skeleton, room)

    def rows(self, example: Clip) -> int:
        return min(len(example.frames), MOST_FRAMES)

    @abc.abstractmethod
    def apply(self, variables: Variables, frames: jax.Array, length: jax.Array | int | None = None) -> jax.Array:
        """The logits of `Task.classes` for the first `length` frames of one clip `[time, joint, xyz]`."""

    def embed(self, variables: Variables, frames: jax.Array, length: jax.Array | int | None = None) -> jax.Array:
        """The features `[feature]` that those logits are made from."""
        raise HgrError(f"{type(self).__name__} has no embedding. Give it a method `embed(variables, frames, length)`.")

    def heads(self, variables: Variables, frames: jax.Array, length: jax.Array) -> dict[str, jax.Array]:
        """Further logits by name, which evaluation scores beside the answer."""
        return {}

    def unfitted(self) -> Variables:
        """What `init` must add to its variables, if the classifier is to answer `unknown`."""
        if not self.config.get("reject"):
            return {}
        return {"familiarity": Familiarity.blank(len(self.task.classes), self.task.skeleton)._asdict()}

    def margin(self, variables: Variables, frames: jax.Array, length: jax.Array | None, logits: jax.Array) -> jax.Array:
        """Below zero if the clip, which has these `logits`, is like none of the classes."""
        if "familiarity" not in variables or not max(self.config.reject_share):
            return jnp.float32(0)
        own = outline(frames, length, self.task.skeleton)
        return Familiarity(**variables["familiarity"]).margin(logits, own, self.config.reject_share)

    def conclude(self, variables: Variables, train: Any, validation: Sequence[Clip], spread: Spread) -> Variables:
        if "familiarity" not in variables:
            return variables
        if len(validation) < FEWEST_CLIPS:
            _log.info("The model will never answer `unknown`, which takes %d validation clips to fit.", FEWEST_CLIPS)
            return variables
        train, validation = (_some([clip for clip in side if clip.label is not None]) for side in (train, validation))
        function = functools.partial(_outlines, skeleton=self.task.skeleton)
        outlines = np.array(spread(lambda clips: in_batches(function, _frames(clips)), [*train, *validation]), float)
        seen, unseen = np.split(outlines, [len(train)])
        fitted = fit_classes(Familiarity(**variables["familiarity"]), seen, self._classes(train))
        logits, classes = self.logits_and_classes(variables, validation, spread)
        answers = np.array(self.task.answers)
        fitted = fit_limits(fitted, logits, unseen, answers[logits.argmax(-1)] == answers[classes])
        return variables | {"familiarity": fitted._asdict()}

    def logits_and_classes(self, variables: Variables, clips: Sequence[Clip], spread: Spread) -> tuple[np.ndarray, ...]:
        apply = functools.partial(self._apply_to_batch, variables)
        return np.array(spread(lambda share: in_batches(apply, _frames(share)), clips)), self._classes(clips)

    @functools.cached_property
    def _apply_to_batch(self) -> Callable[..., jax.Array]:
        return jax.jit(jax.vmap(self.apply, (None, 0, 0)))

    def _classes(self, clips: Sequence[Clip]) -> np.ndarray:
        return np.array([self.task.classes.index(clip.label) for clip in clips])

    def augmented(self, key: jax.Array, clips: Clips, index: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
        """The same gesture by someone else, in `count` frames, and its label: a mirror image may have another."""
        config, skeleton, label = self.config.augment, self.task.skeleton, clips.label[index]
        crop_key, time_key, body_key, flip_key = jax.random.split(key, 4)
        head, tail = jnp.maximum(jax.random.uniform(crop_key, (2,), minval=-0.5), 0) * config.crop
        times = augment.random_times(time_key, count, warp=config.warp)
        times = jnp.minimum(head + times / jnp.maximum(times[-1], 1e-6) * (1 - head - tail), 1)
        performer = functools.partial(augment.random_performer, skeleton=skeleton, **config.performer)
        frames = self.vary(body_key, clips.frames.read(index, times), performer)
        images = [*self.task.mirror_images, None]  # The class -1 of a clip with no label reads this last one.
        frames, label = augment.random_mirror(flip_key, frames, label, images, config.mirror, skeleton)
        return augment.random_body_order(jax.random.fold_in(key, 4), frames, skeleton), label


@functools.partial(jax.jit, static_argnames="skeleton")
def _outlines(frames: jax.Array, lengths: jax.Array, skeleton: Skeleton) -> jax.Array:
    return jax.vmap(functools.partial(outline, skeleton=skeleton))(frames, lengths)


def _frames(clips: Sequence[Clip]) -> list[np.ndarray]:
    return [clip.frames for clip in clips]


def _some(clips: Sequence[Clip]) -> list[Clip]:
    """Evenly from each class, with at least one of each."""
    groups = itertools.groupby(sorted(clips, key=lambda clip: str(clip.label)), lambda clip: clip.label)
    return [clip for _, own in groups for clip in itertools.islice(own, 0, None, -(-len(clips) // _MOST_CLIPS))]
