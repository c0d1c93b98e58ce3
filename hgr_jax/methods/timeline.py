"""Recordings end to end in one array, so that a jitted step can cut samples from them."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hgr_jax.data.types import Recording
from hgr_jax.errors import HgrError
from hgr_jax.ops import tracking
from hgr_jax.ops.resample import interpolate


class Timeline(NamedTuple):
    """The frames that have a hand in them, bridged exactly as a stream would bridge them.

    Attributes:
        frames: `[time, joint, xyz]`.
        label: For each frame its class, or the number of classes between gestures.
        track: For each frame, the start and end of the unbroken track that it lies in.
        run: For each frame, the start and end of its gesture or of its pause.
        gestures: One frame of each gesture.
        pauses: Every frame outside a gesture.
    """

    frames: jax.Array
    label: jax.Array
    track: jax.Array
    run: jax.Array
    gestures: jax.Array
    pauses: jax.Array

    def read(self, times: jax.Array, anchor: jax.Array) -> jax.Array:
        """The frames at whole or fractional `times`, held within the track of frame `anchor`."""
        start, end = self.track[anchor]
        return interpolate(self.frames, jnp.clip(times, start - anchor, end - 1 - anchor), origin=anchor)

    def locate(self, times: jax.Array, anchor: jax.Array) -> jax.Array:
        """The index of the frame nearest to each of `times`, as `read` takes them."""
        start, end = self.track[anchor]
        return jnp.clip(anchor + jnp.round(times).astype(jnp.int32), start, end - 1)


@functools.partial(jax.jit, static_argnames="fps")
def _follow_all(frames: jax.Array, fps: float) -> tracking.Track:
    def step(track: tracking.Track, frame: jax.Array) -> tuple[tracking.Track, tracking.Track]:
        track = tracking.follow(track, frame, fps=fps)
        return track, track

    return jax.lax.scan(step, tracking.no_track(frames.shape[1]), frames)[1]


def _bounds(begins: np.ndarray) -> np.ndarray:
    """For each frame, the start and end of the stretch that it lies in."""
    edges = np.append(np.flatnonzero(begins), len(begins))
    stretch = np.cumsum(begins) - 1
    return np.stack([edges[stretch], edges[stretch + 1]], axis=-1).astype(np.int32)


def make_timeline(recordings: Sequence[Recording], classes: Sequence[str], fps: float) -> Timeline:
    """Joins recordings, with a break between them that no sample crosses."""
    spacer = np.full((tracking.gap_frames(fps) + 1, *recordings[0].frames.shape[1:]), np.nan, np.float32)
    parts, numbers, labels = [], [], [len(classes)]
    for recording in recordings:
        number = np.zeros(len(recording.frames), np.int32)
        for event in recording.events:
            number[event.start : event.end] = len(labels)
            labels.append(classes.index(event.label))
        parts += [recording.frames, spacer]
        numbers += [number, np.full(len(spacer), -1, np.int32)]
    tracks = jax.device_get(_follow_all(np.concatenate(parts), fps))
    number = np.concatenate(numbers)
    kept = ~tracks.absent & (number >= 0)
    number, fresh = number[kept], tracks.fresh[kept]
    begins = fresh | (np.diff(number, prepend=-1) != 0)
    gestures, pauses = np.flatnonzero(begins & (number > 0)), np.flatnonzero(number == 0)
    if not len(gestures) or not len(pauses):
        names = ", ".join(recording.name for recording in recordings[:5])
        raise HgrError(f"The recordings ({names}) need tracked frames both inside and between gestures.")
    label = np.array(labels, np.int32)[number]
    return Timeline(*map(jnp.asarray, (tracks.frame[kept], label, _bounds(fresh), _bounds(begins), gestures, pauses)))


def random_moment(key: jax.Array, timeline: Timeline, *, near: float, margin: int) -> jax.Array:
    """A frame: with probability `near` within `margin` of a gesture, whatever its length, and otherwise any frame."""
    choose_key, gesture_key, frame_key = jax.random.split(key, 3)
    gesture = jax.random.choice(gesture_key, timeline.gestures)
    close = jnp.clip(timeline.run[gesture] + jnp.array([-margin, margin]), *timeline.track[gesture])
    start, end = jnp.where(jax.random.bernoulli(choose_key, near), close, jnp.array([0, len(timeline.frames)]))
    return jax.random.randint(frame_key, (), start, end)
