"""Clips end to end in one array, so that none is padded to the longest."""

import collections
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hgr_jax.data.feed.room import Room, blank_frames, padded
from hgr_jax.data.types import Clip
from hgr_jax.ops.resample import interpolate
from hgr_jax.ops.thinning import thinned_indices
from hgr_jax.skeletons import Skeleton, is_tracked

MOST_FRAMES = 2048
"""A longer clip is thinned evenly to this many frames, more than any method resamples to."""

SHORT_FRAMES = 256
"""A clip up to this long is padded only to this. Filling the gaps of `MOST_FRAMES` takes as long as a small network."""

UNLABELLED = -1

_AT_ONCE = 1024  # Frames, few enough for the processor's cache.
_BATCH = 16  # Clips.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class FlatFrames:
    """The frames of many clips. Indexed by one clip's number, it reads like an array `[clip, longest, joint, xyz]`."""

    values: jax.Array
    starts: jax.Array
    lengths: jax.Array
    longest: int = dataclasses.field(metadata={"static": True})

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.starts), self.longest, *self.values.shape[1:]

    def __getitem__(self, index: jax.Array | int) -> jax.Array:
        """One clip, with its last frame repeated."""
        return self.values[self.starts[index] + jnp.minimum(jnp.arange(self.longest), self.lengths[index] - 1)]

    def read(self, index: jax.Array, times: jax.Array) -> jax.Array:
        """One clip at `times`, which run from 0 at its first frame to 1 at its last."""
        return interpolate(self.values, times * (self.lengths[index] - 1), origin=self.starts[index])


class Clips(NamedTuple):
    """Clips whose gaps are filled, with their own lengths and their classes. A clip with no label has class -1."""

    frames: FlatFrames
    length: jax.Array
    label: jax.Array


def thinned(clip: np.ndarray, size: int) -> np.ndarray:
    return clip if len(clip) <= size else clip[thinned_indices(len(clip), size)]


def pad_clips(clips: Sequence[np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the clips as one array of `size` frames each, and their lengths."""
    clips = [thinned(np.asarray(clip, np.float32), size) for clip in clips]
    return np.stack([padded(clip, size) for clip in clips]), np.array(list(map(len, clips)), np.int32)


def pack_clips(clips: Sequence[Clip], classes: Sequence[str], skeleton: Skeleton, room: Room) -> Clips:
    lengths = np.array([min(len(clip.frames), MOST_FRAMES) for clip in clips], np.int32)
    starts = (lengths.cumsum() - lengths).astype(np.int32)
    values = blank_frames(max(room.rows, int(lengths.sum())), skeleton.num_joints)
    for clip, start, length in zip(clips, starts, lengths, strict=True):
        values[start : start + length] = thinned(np.asarray(clip.frames), MOST_FRAMES)
    _fill_gaps(values, starts, lengths, skeleton)
    numbers = {name: number for number, name in enumerate(classes)}
    labels = np.array([UNLABELLED if clip.label is None else numbers[clip.label] for clip in clips], np.int32)
    longest = -(-max(room.longest, int(lengths.max())) // 16) * 16
    starts, lengths, labels = (padded(array, room.examples) for array in (starts, lengths, labels))
    return Clips(FlatFrames(values, starts, lengths, longest), lengths, labels)  # type: ignore[arg-type]


def _fill_gaps(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray, skeleton: Skeleton) -> None:
    """`ops.resample.fill_parts` for every clip, in place. It writes only the frames that are lost.

    In XLA this would wait behind the training steps, and its aligned buffers would fragment the host's heap.
    """
    ends = starts + lengths
    for part in skeleton.parts:
        joints = np.array(part) if len(skeleton.parts) > 1 else slice(None)
        with np.errstate(invalid="ignore", over="ignore"):
            pieces = (values[first : first + _AT_ONCE, joints] for first in range(0, ends[-1], _AT_ONCE))
            tracked = np.concatenate([*map(is_tracked, pieces)])[: ends[-1]]
        known, all_lost = np.r_[-1, np.flatnonzero(tracked), ends[-1]], np.flatnonzero(~tracked)
        for lost in np.split(all_lost, range(_AT_ONCE, len(all_lost), _AT_ONCE)):
            clip, place = np.searchsorted(ends, lost, side="right"), np.searchsorted(known, lost)
            before, after = known[place - 1], known[place]
            has_before, has_after = before >= starts[clip], after < ends[clip]
            before, after = np.where(has_before, before, after), np.where(has_after, after, before)
            low, high = (values.take(index, 0, mode="clip")[:, joints] for index in (before, after))
            seen = (has_before | has_after)[:, None, None]
            low, high = np.where(seen, low, 0), np.where(seen, high, 0)
            weight = ((lost - before) / np.maximum(after - before, 1)).astype(np.float32)[:, None, None]
            values[np.ix_(lost, np.array(part))] = low + weight * (high - low)


def in_batches(function: Callable[..., Any], clips: Sequence[np.ndarray], pad: Callable[..., Any] = pad_clips) -> list:
    """For each clip, its row of `function(*pad(clips, size))`. Few shapes occur, so little is compiled."""
    by_size = collections.defaultdict(list)
    for index, clip in enumerate(clips):
        by_size[SHORT_FRAMES if len(clip) <= SHORT_FRAMES else MOST_FRAMES].append(index)
    # Results are copied into few arrays: small ones among the large batches would fragment the heap.
    outputs: list[np.ndarray] = []
    for size, indices in by_size.items():
        count = _BATCH if len(indices) >= _BATCH else 1
        for batch in (indices[first : first + count] for first in range(0, len(indices), count)):
            inputs = pad([clips[index] for index in batch + batch[-1:] * (count - len(batch))], size)
            leaves, structure = jax.tree.flatten(jax.device_get(function(*inputs)))
            outputs = outputs or [np.empty((len(clips), *leaf.shape[1:]), leaf.dtype) for leaf in leaves]
            for output, leaf in zip(outputs, leaves, strict=True):
                output[batch] = leaf[: len(batch)]
    return [jax.tree.unflatten(structure, [output[index] for output in outputs]) for index in range(len(clips))]
