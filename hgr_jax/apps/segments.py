"""Cuts one hand's frames into clips for a classifier, by its presence and its motion."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hgr_jax.apps.trails import LAG, Moment, Trail

RETURN_SECONDS = 1.0
LONGEST_SECONDS = 5.0

# Distances are in hand sizes, about 12 cm, and speeds in hand sizes a second.
_JOINTS = 3  # A hand moves as fast as this many of its joints do, so that a pinch counts.
_STILL = 0.9  # Slower than this is rest,
_SHARE = 0.2  # and so is this share of a movement's top speed.
_BRISK = 1.6  # A gesture reaches this speed,
_FAR = 0.45  # and takes some joints this far.
_PAUSE = 0.3  # Seconds of rest that end a movement.
_MARGIN = 0.1  # Seconds of rest kept on each side of it.
_OPPOSITE = -0.7  # The cosine between a gesture and its way back.
_HASTE = 1.2  # A way back is at most this much faster than its gesture.


class Segmenter:
    """A segment is a movement between two rests. Raising the hand into the picture and lowering it are none."""

    def __init__(self, trail: Trail) -> None:
        self._trail = trail
        self._run: list[tuple[Moment, float]] = []  # Each moment since the movement began, with its speed.
        self._top = self._moved = 0.0

    @property
    def moving(self) -> bool:
        return self._top >= _BRISK

    def step(self) -> list[Moment]:
        """Looks at the trail's newest moment, and returns the segment that it ends. That is empty for most."""
        now, before = self._trail.moments[-1], self._trail.earlier()
        if before is None or self._trail.rising:
            return []
        speed = _distance(before, now) / self._trail.size / (now.time - before.time)
        if speed > max(_STILL, _SHARE * self._top):
            self._top, self._moved = max(self._top, speed), now.time
        if self._top:
            self._run.append((now, speed))
            if now.time - self._moved >= _PAUSE or now.time - self._run[0][0].time >= LONGEST_SECONDS:
                return self._close()
        return []

    def finish(self, *, left: bool) -> list[Moment]:
        """Ends the movement under way: the hand has `left` the picture, or else the source has ended."""
        if left:
            lowered = self._trail.lowered_from()
            self._run = [(moment, speed) for moment, speed in self._run if moment.number <= lowered]
        return self._close()

    def _close(self) -> list[Moment]:
        run, self._run, self._top = self._run, [], 0.0
        top = max((speed for _, speed in run), default=0.0)
        if top < _BRISK:
            return []
        fast = [moment.time - LAG / 2 for moment, speed in run if speed > max(_STILL, _SHARE * top)]
        end = min(fast[-1] + _MARGIN, run[-1][0].time)
        segment = [moment for moment in self._trail.since(fast[0] - _MARGIN) if moment.time <= end]
        far = any(_distance(segment[0], moment) >= _FAR * self._trail.size for moment in segment)
        return segment if far else []


class _Stroke(NamedTuple):
    direction: np.ndarray
    speed: float
    end: float


class WayBack:
    """Tells one hand's gestures from its way back: a movement that undoes the last one within `seconds`, no faster."""

    def __init__(self, trail: Trail, seconds: float = RETURN_SECONDS) -> None:
        self._trail, self._seconds = trail, seconds
        self._last: _Stroke | None = None

    def is_gesture(self, segment: Sequence[Moment]) -> bool:
        """Takes each movement once, in order."""
        last, self._last = self._last, None
        if len(segment) < 2 or _distance(segment[0], segment[-1]) < _FAR * self._trail.size:
            return bool(segment)
        change = (segment[-1].frame - segment[0].frame)[:, :2].ravel()
        pairs = itertools.pairwise([*segment[:-2:3], segment[-1]] if len(segment) > 2 else segment)
        speed = max(_distance(first, second) / (second.time - first.time) for first, second in pairs)
        stroke = _Stroke(change / np.linalg.norm(change), speed, segment[-1].time)
        soon = last and max(segment[0].time - last.end, 0) < self._seconds
        if last and soon and last.direction @ stroke.direction < _OPPOSITE and speed < _HASTE * last.speed:
            return False
        self._last = stroke
        return True


def _distance(first: Moment, second: Moment) -> float:
    """How far the joints that moved most have gone. In the picture's plane alone, since MediaPipe's depth is noisy."""
    each = np.linalg.norm((second.frame - first.frame)[:, :2], axis=-1)
    return float(np.sort(each)[-_JOINTS:].mean())
