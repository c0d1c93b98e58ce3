"""Recordings end to end in one array, so that a jitted step can cut samples from them."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hgr_jax.data.feed.room import Room, blank_frames, padded
from hgr_jax.data.types import Recording
from hgr_jax.events import gap_frames
from hgr_jax.ops import tracking
from hgr_jax.ops.dispatch import as_one_kernel
from hgr_jax.ops.resample import interpolate

_AT_ONCE = 8192  # Frames that are followed in one call, so that one shape is compiled.


class Timeline(NamedTuple):
    """The frames that have a hand in them, bridged exactly as a stream would bridge them.

    Attributes:
        frames: `[time, joint, xyz]`.
        label: For each frame its class, or the number of classes between gestures.
        track: For each frame, the start and end of the unbroken track that it lies in.
        run: For each frame, the start and end of its gesture or of its pause.
        gestures: One frame of each gesture.
        pauses: Every frame outside a gesture.
        counts: How many of `frames`, of `gestures` and of `pauses` are real. The rest is padding.
    """

    frames: jax.Array
    label: jax.Array
    track: jax.Array
    run: jax.Array
    gestures: jax.Array
    pauses: jax.Array
    counts: jax.Array

    def random_gesture(self, key: jax.Array) -> jax.Array:
        """The first frame of any gesture. A block with none gives a frame of a pause."""
        return self.gestures[jax.random.randint(key, (), 0, self.counts[1])]

    def random_pause(self, key: jax.Array) -> jax.Array:
        return self.pauses[jax.random.randint(key, (), 0, self.counts[2])]

    def read(self, times: jax.Array, anchor: jax.Array) -> jax.Array:
        """The frames at whole or fractional `times`, held within the track of frame `anchor`."""
        start, end = self.track[anchor]
        return interpolate(self.frames, jnp.clip(times, start - anchor, end - 1 - anchor), origin=anchor)

    def locate(self, times: jax.Array, anchor: jax.Array) -> jax.Array:
        """The index of the frame nearest to each of `times`, as `read` takes them."""
        start, end = self.track[anchor]
        return jnp.clip(anchor + jnp.round(times).astype(jnp.int32), start, end - 1)


@functools.partial(jax.jit, static_argnames="fps")
def _follow(track: tracking.Track, frames: jax.Array, fps: float) -> tuple[tracking.Track, tracking.Track]:
    scan = functools.partial(jax.lax.scan, lambda track, frame: (tracking.follow(track, frame, fps=fps),) * 2)
    return as_one_kernel(scan)(track, frames)


def _follow_in_place(frames: np.ndarray, fps: float) -> tuple[np.ndarray, np.ndarray]:
    """Bridges `frames`, and returns where a track begins and where there is no hand."""
    track, flags = tracking.no_track(frames.shape[1]), np.zeros((2, len(frames)), bool)
    for first in range(0, len(frames), _AT_ONCE):
        piece = frames[first : first + _AT_ONCE]
        track, tracks = _follow(track, padded(piece, _AT_ONCE), fps)
        piece[:] = np.asarray(tracks.frame)[: len(piece)]
        flags[:, first : first + _AT_ONCE] = np.stack([tracks.fresh, tracks.absent])[:, : len(piece)]
    return flags[0], flags[1]


def _compacted(frames: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Moves the frames at the ascending places `kept` to the front, in place. Zeros follow them."""
    for first in range(0, len(kept), _AT_ONCE):
        places = kept[first : first + _AT_ONCE]
        frames[first : first + len(places)] = frames[places]
    frames[len(kept) :] = 0
    return frames


def _bounds(begins: np.ndarray) -> np.ndarray:
    """For each frame, the start and end of the stretch that it lies in."""
    edges = np.append(np.flatnonzero(begins), len(begins))
    stretch = np.cumsum(begins) - 1
    return np.stack([edges[stretch], edges[stretch + 1]], axis=-1).astype(np.int32)


def make_timeline(recordings: Sequence[Recording], classes: Sequence[str], fps: float, room: Room = Room()) -> Timeline:  # noqa: B008
    """Joins recordings, with a break between them that no sample crosses."""
    spacer = gap_frames(fps) + 1
    ends = np.cumsum([len(recording.frames) + spacer for recording in recordings])
    # The frames are written once and then changed in place, so that packing holds no second copy.
    frames = blank_frames(max(int(ends[-1]), room.rows), recordings[0].frames.shape[1])
    number, labels = np.zeros(ends[-1], np.int32), [len(classes)]
    for recording, end in zip(recordings, ends, strict=True):
        own = slice(end - spacer - len(recording.frames), end - spacer)
        frames[own], frames[own.stop : end], number[own.stop : end] = np.asarray(recording.frames), np.nan, -1
        for event in recording.events:
            number[own][event.start : event.end] = len(labels)
            labels.append(classes.index(event.label))
    fresh, absent = _follow_in_place(frames[: ends[-1]], fps)
    kept = ~absent & (number >= 0)
    if not kept.any():  # A stretch with no hand in it stands as one frame of a pause.
        kept[0], fresh[0], number[0] = True, True, 0
    number, fresh = number[kept], fresh[kept]
    begins = fresh | (np.diff(number, prepend=-1) != 0)
    gestures, pauses = (np.flatnonzero(where).astype(np.int32) for where in (begins & (number > 0), number == 0))
    frames = _compacted(frames, np.flatnonzero(kept))[: max(room.rows, len(number))]
    arrays = frames, np.array(labels, np.int32)[number], _bounds(fresh), _bounds(begins), gestures, pauses
    counts = np.array([len(number), len(gestures), len(pauses)], np.int32)
    return Timeline(*(padded(array, max(room.rows, 1)) for array in arrays), counts)  # type: ignore[arg-type,call-arg]


def random_moment(key: jax.Array, timeline: Timeline, *, near: float, margin: int) -> jax.Array:
    """A frame: with probability `near` within `margin` of a gesture, whatever its length, and otherwise any frame."""
    choose_key, gesture_key, frame_key = jax.random.split(key, 3)
    gesture = timeline.random_gesture(gesture_key)
    close = jnp.clip(timeline.run[gesture] + jnp.array([-margin, margin]), *timeline.track[gesture])
    start, end = jnp.where(jax.random.bernoulli(choose_key, near), close, jnp.array([0, timeline.counts[0]]))
    return jax.random.randint(frame_key, (), start, end)
