"""One hand's latest frames, and how it came into the picture and left it. A model cannot see the picture's edge."""

import collections
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hgr_jax.apps.geometry import size_of

LAG = 0.13
"""Seconds over which a speed is measured."""

LONGEST_TRAIL = 2048  # Frames.

_NEAR_FLOOR = 1.0  # Hand sizes from the picture's lower edge, within which a hand may be coming or going.
_SLOWEST = 0.45  # Hand sizes a second at which it is still being raised or lowered.


class Moment(NamedTuple):
    """A frame, with its number and time in the source."""

    number: int
    time: float
    frame: np.ndarray


class Trail:
    """The tracked frames of one hand.

    Args:
        floor: The y of the picture's lower edge.
        arrived: The hand has just come into view, and was not there when the source began.
        length: How many frames to keep. None keeps all.

    Attributes:
        size: The hand's size, smoothed.
        rising: It is still being raised into the picture.
    """

    def __init__(self, floor: float, *, arrived: bool, length: int | None = LONGEST_TRAIL) -> None:
        self.moments: collections.deque[Moment] = collections.deque(maxlen=length)
        self.size, self.rising, self._floor = 0.0, arrived, floor

    def add(self, moment: Moment) -> None:
        self.size += (size_of(moment.frame) - self.size) * (0.1 if self.moments else 1)
        self.rising &= bool(self.moments) or self._is_low(moment)
        self.moments.append(moment)
        if self.rising and (before := self.earlier()):
            self.rising = self._goes(before, moment, -1)

    def earlier(self) -> Moment | None:
        """The moment that is about `LAG` before the last."""
        return next((old for old in reversed(self.moments) if self.moments[-1].time - old.time >= 0.9 * LAG), None)

    def since(self, time: float) -> list[Moment]:
        return [*itertools.takewhile(lambda moment: moment.time >= time, reversed(self.moments))][::-1]

    def lowered_from(self) -> float:
        """The frame number from which the hand has been sinking to the lower edge. Infinite if it has not."""
        last = end = len(self.moments) - 1
        while end >= 2 and self._goes(self.moments[end - 2], self.moments[end], 1):
            end -= 1
        return self.moments[end].number if end < last and self._is_low(self.moments[-1]) else math.inf

    def _goes(self, first: Moment, second: Moment, down: int) -> bool:
        """Whether the hand moves down (1) or up (-1), and not mostly sideways."""
        x, y = (second.frame - first.frame)[:, :2].mean(0) / self.size / (second.time - first.time)
        return bool(down * y > max(abs(x) / 2, _SLOWEST))

    def _is_low(self, moment: Moment) -> bool:
        return bool(self._floor - moment.frame[:, 1].max() < _NEAR_FLOOR * self.size)


def extent(segments: Sequence[Sequence[Moment]]) -> tuple[int, int]:
    """The first and the last frame number of any of them."""
    return min(segment[0].number for segment in segments), max(segment[-1].number for segment in segments)


def evenly(moments: Sequence[Moment], count: int) -> np.ndarray:
    """A clip of `count` frames at even times. Lost and dropped frames leave the moments uneven."""
    times, frames = [moment.time for moment in moments], np.stack([moment.frame for moment in moments])
    places = np.interp(np.linspace(times[0], times[-1], count), times, np.arange(len(times)))
    low, high = frames[np.floor(places).astype(int)], frames[np.ceil(places).astype(int)]
    return (low + (places % 1)[:, None, None] * (high - low)).astype(np.float32)
