"""Frames and data sets of one sensor, as another would give them."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hgr_jax.data.clock import check_fps
from hgr_jax.data.folders.rates import at_rate, resample, with_resampled
from hgr_jax.data.lazy import Store, is_lazy
from hgr_jax.data.recordings import as_frames
from hgr_jax.data.types import Dataset, Example, Picture, digest
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import FINGERS, Skeleton, get_skeleton

# The joints that lie in the palm, as mixtures of the wrist and the knuckles.
_DERIVED = {
    "palm": {"wrist": 0.5} | {f"{finger}_mcp": 0.125 for finger in FINGERS[1:]},
    "thumb_cmc": {"wrist": 0.5, "thumb_mcp": 0.5},  # In NVGesture's landmarks it is 9% of a palm's length from there.
    **{f"{finger}_cmc": {"wrist": 0.7, f"{finger}_mcp": 0.3} for finger in FINGERS[1:]},
}
_SIDES = {"left", "right"}


def convert_frames(
    frames: ArrayLike, source: str | Path | Skeleton, target: str | Path | Skeleton, *, hand: str | None = None
) -> np.ndarray:
    """Returns frames `[time, joint, xyz]` of `source` in the joints and axes of `target`. Origin and unit stay.

    Joints are matched by name. A missing palm, or base of a finger, is placed between the wrist and the knuckles.

    Args:
        hand: `left` or `right`: which to take where `source` has two hands and `target` one. Nothing is mirrored.

    >>> convert_frames(np.ones((5, 21, 3)), "mediapipe", "shrec17").shape
    (5, 22, 3)
    """
    source = get_skeleton(source)
    return converter(source, get_skeleton(target), hand=hand)(as_frames(frames, source))


def convert_dataset(
    dataset: Dataset, skeleton: str | Path | Skeleton, fps: float | None = None, *, hand: str | None = None
) -> Dataset:
    """Returns the data set in another skeleton, as `convert_frames` makes it, and at `fps` if that is given.

    Events move with the frames. Each example keeps its `digest`, so a model still knows what it was trained on.
    Lazy frames stay lazy.
    """
    skeleton, rate = get_skeleton(skeleton), dataset.fps if fps is None else check_fps(fps)
    pictures = f"{dataset.name} holds ready-made pictures, which have no joints to convert."
    if not dataset.skeleton.joints:
        raise HgrError(pictures)
    convert = converter(dataset.skeleton, skeleton, hand=hand)

    def seconds(frames: np.ndarray) -> np.ndarray:
        return np.arange(len(frames)) / dataset.fps

    def read(frames: np.ndarray, start: int, stop: int) -> np.ndarray:
        if rate == dataset.fps:
            return convert(as_frames(frames[start:stop], dataset.skeleton))
        return resample(convert(as_frames(frames, dataset.skeleton)), seconds(frames), rate)[0][start:stop].copy()

    store = Store(read, (skeleton.num_joints, 3))

    def converted(example: Example) -> Example:
        if isinstance(example, Picture):
            raise HgrError(pictures)
        if is_lazy(frames := example.frames):
            example = dataclasses.replace(example, frames=store.array(frames, len(frames)), origin=digest(example))
            if rate == dataset.fps or not len(frames):
                return example
            _, numbers = resample(np.zeros((len(frames), 1, 1)), seconds(frames), rate)  # They follow from the times.
            return with_resampled(example, store.array(frames, len(numbers)), numbers)
        frames = convert(as_frames(example.frames, dataset.skeleton, example.name))
        example = dataclasses.replace(example, frames=frames, origin=digest(example))
        if rate == dataset.fps or not len(frames):
            return example
        return at_rate(example, seconds(frames), rate)

    train, test = ([*map(converted, split)] for split in (dataset.train, dataset.test))
    return dataclasses.replace(dataset, skeleton=skeleton, fps=rate, train=train, test=test)


@functools.lru_cache(maxsize=64)
def converter(
    source: Skeleton, target: Skeleton, *, hand: str | None = None, mirrored: bool = False
) -> Callable[[np.ndarray], np.ndarray]:
    """The function behind `convert_frames`, for float32 frames of the right shape.

    Args:
        mirrored: Flips x. Where the skeleton has a left and a right, they change places.
    """
    weights = _joint_map(source, target, hand)[target.traded() if mirrored else slice(None)]
    # A joint that is left out may be NaN, as those of the other hand often are.
    used = np.flatnonzero(weights.any(0))
    joints = None if np.array_equal(weights, np.eye(len(weights))) else weights[:, used]
    signs = (np.multiply(source.axes, target.axes) * (-1 if mirrored else 1, 1, 1)).astype(np.float32)
    signs[target.dimensions :] = 0
    turns = signs.min() < 1

    def convert(frames: np.ndarray) -> np.ndarray:
        if joints is not None:
            frames = joints @ frames[:, used]
        return frames * signs if turns else frames

    return convert


def _joint_map(source: Skeleton, target: Skeleton, hand: str | None) -> np.ndarray:
    """The weights `[target joint, source joint]` that make one skeleton of another."""
    remedy = f"Use a model of {source.name} data, or convert the other way."
    if source.dimensions < target.dimensions:
        raise HgrError(f"{source.name} has no depth, so it cannot become a 3-D {target.name} skeleton. {remedy}")
    side = ""
    if _has_two_hands(source) and not _has_two_hands(target):
        if hand not in _SIDES:
            raise HgrError(f"{source.name} has two hands, and {target.name} one. Choose one with --hand or hand=.")
        side = f"{hand}_"
    parts = {joint: _weights(side + joint, source) for joint in target.joints}
    if missing := [joint for joint, weights in parts.items() if not weights.keys() <= set(source.joints)]:
        raise HgrError(f"{source.name} lacks {', '.join(missing)}, which a {target.name} skeleton has. {remedy}")
    rows = [[weights.get(joint, 0.0) for joint in source.joints] for weights in parts.values()]
    return np.array(rows, np.float32).reshape(target.num_joints, source.num_joints)


def _has_two_hands(skeleton: Skeleton) -> bool:
    return {joint.partition("_")[0] for joint in skeleton.joints} == _SIDES


def _weights(joint: str, source: Skeleton) -> dict[str, float]:
    for name, weights in _DERIVED.items():
        if joint not in source.joints and joint.endswith(name):
            return {joint.removesuffix(name) + part: weight for part, weight in weights.items()}
    return {joint: 1.0}
