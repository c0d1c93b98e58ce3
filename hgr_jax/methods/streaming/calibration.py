"""The calibration of the streaming detector's score, on validation data."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hgr_jax.data.feed.blocks import cut
from hgr_jax.data.feed.room import padded
from hgr_jax.data.feed.timeline import Timeline
from hgr_jax.data.types import Recording
from hgr_jax.events import Event
from hgr_jax.methods.base import Spread
from hgr_jax.methods.detection import Output
from hgr_jax.metrics.calibration import fit_platt
from hgr_jax.metrics.matching import match_strict, overlap
from hgr_jax.ops import augment

_log = logging.getLogger(__name__)

# Validation is played at these speeds and from these angles too, since a few clean recordings hold few mistakes.
_REPLAYS = ((1.0, (0, 0, 0)), (0.8, (10, -15, 10)), (1.25, (-10, 15, -10)), (1.1, (10, 15, -10)))
_GROUP = 32_768  # About this many frames are replayed at a time, on one device.


def shortest_event(recordings: Sequence[Recording]) -> Any:
    """The frames that a briefer event is widened to: most gestures are longer, and hardly any is half as long.

    The heads find the quick middle of a brief gesture, and an annotation has its slow start too.
    """
    lengths = [event.end - event.start for recording in recordings for event in recording.events]
    return np.float32(min(1.8 * np.percentile(lengths, 2), np.percentile(lengths, 25)))


def calibrate(
    detect: Callable[[jax.Array, jax.Array], Output],
    pack: Callable[[Sequence[Recording]], Timeline],
    recordings: Sequence[Recording],
    spread: Spread,
) -> dict[str, Any]:
    """The line that makes an event's score its chance of being a hit under `strict`.

    `detect(frames, fresh)` gives the uncalibrated output for each frame, whatever its score.
    """

    def outcomes(group: Sequence[Recording]) -> np.ndarray:
        frames, fresh, truth = replay(pack(group))
        return judged(truth, jax.device_get(detect(frames, fresh)))

    logits, shares = np.concatenate(spread(lambda own: list(map(outcomes, own)), groups(recordings))).T
    slope, bias = fit_platt(logits, shares > 0)
    _log.info("The score was calibrated on %d events: slope %.2f, bias %.2f.", len(logits), slope, bias)
    return {"slope": np.float32(slope), "bias": np.float32(bias)}


def groups(recordings: Sequence[Recording]) -> list[list[Any]]:
    """The recordings in groups of about equal length, each for one device."""
    pieces: list[Any] = [piece for recording in recordings for piece in cut(recording, _GROUP // 4)]
    ends = np.cumsum([len(piece.frames) for piece in pieces])
    numbers = (ends - 1) * -(-ends[-1] // _GROUP) // ends[-1]
    return [[pieces[index] for index in np.flatnonzero(numbers == number)] for number in np.unique(numbers)]


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, 0, 0, 0))
def _turned(timeline: Timeline, fraction: jax.Array, whole: jax.Array, angles: jax.Array) -> jax.Array:
    return jnp.matmul(timeline.read(fraction[None], whole)[0], augment.rotation_matrix(angles).T, precision="highest")


def replay(timeline: Timeline) -> tuple[jax.Array, Any, list[Event]]:
    """The frames of every replay in a row, where each track begins, and the true events."""
    times = [np.arange(0, max(len(timeline.frames) - 1, 1), speed) for speed, _ in _REPLAYS]
    counts, truth, gestures = list(map(len, times)), [], timeline.gestures[: timeline.counts[1]]
    for own, offset in zip(times, np.cumsum([0, *counts]), strict=False):
        for gesture in gestures[gestures < own[-1]]:
            start, end = offset + np.searchsorted(own, timeline.run[gesture])
            truth.append(Event(str(timeline.label[gesture]), int(start), int(end)))
    going_on = np.concatenate([np.diff(timeline.track[own.astype(int), 0], prepend=-1) == 0 for own in times])
    fractions, wholes = np.modf(np.concatenate(times))
    angles = np.repeat(np.radians([degrees for _, degrees in _REPLAYS]), counts, axis=0)

    def rounded(array: Any) -> np.ndarray:  # So that few shapes are compiled. A track of one frame has no event.
        return padded(array, -(-len(array) // _GROUP) * _GROUP)

    frames = _turned(*jax.tree.map(rounded, (timeline, fractions, wholes.astype(np.int32), angles)))
    return frames, ~rounded(going_on), truth


def judged(truth: Sequence[Event], output: Output) -> np.ndarray:
    """A row for each event: the logit of its score, and its overlap with the gesture that it hits, or 0."""
    rows = zip(*(column[output.label >= 0].tolist() for column in output), strict=True)
    events = [Event(str(label), start, end, None, score) for label, start, end, score, _ in rows]
    hits = match_strict(truth, events).hits
    shares = {b: overlap(a, b) / (max(a.end, b.end) - min(a.start, b.start)) for a, b in hits}
    scores = np.array([event.score for event in events], float)
    return np.stack([np.log(scores / (1 - scores)), [shares.get(event, 0.0) for event in events]], axis=-1)
