"""A detector on the hands in view. It adds no rule of its own, so its events are those of `hgr detect`."""

import array
import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hgr_jax.apps.geometry import BOTH, OTHER_HAND, TWO_HANDS
from hgr_jax.apps.hands import Hand, side_by_side
from hgr_jax.apps.sides import hand_for, skeleton_for
from hgr_jax.apps.trails import LONGEST_TRAIL, Moment
from hgr_jax.events import Event
from hgr_jax.inference.detector import Detector

_LATE_SECONDS = 0.5  # When the vote on a side turns, what that side's stream found this recently is still reported.


class Gesture(NamedTuple):
    """An event in the source's frame numbers, with its moments and the shape of its hand in the picture."""

    moments: list[Moment]
    side: str
    event: Event


class _Lane:
    """One hand after another, as a recording holds them.

    A stream's side is fixed and a hand's is only voted on, so there is a stream for each side.
    """

    def __init__(self, detector: Detector, *, early: bool) -> None:
        skeleton = skeleton_for(detector)
        self.hand: Hand | None = None
        self._hands = {side: hand_for(detector, side) for side in ([BOTH] if skeleton == TWO_HANDS else OTHER_HAND)}
        self._side = next(iter(self._hands))
        self._streams = {
            hand: detector.stream(skeleton=skeleton, hand=hand, early=early) for hand in self._hands.values()
        }
        self._early, self._numbers, self._time = early, array.array("q"), 0.0
        self._moments: collections.deque[Moment] = collections.deque(maxlen=LONGEST_TRAIL)
        self._waiting: dict[str | None, list[tuple[float, Event]]] = {hand: [] for hand in self._streams}
        self._reported: tuple[str | None, int] = (None, 0)

    @property
    def current(self) -> str | None:
        return self._streams[self._hands[self._side]].current

    def push(self, frame: np.ndarray | None, number: int, time: float) -> list[Gesture]:
        self._numbers.append(number)
        self._time, self._side = time, self.hand.side if self.hand else self._side
        if frame is not None:
            self._moments.append(Moment(number, time, frame))
        return self._report({hand: stream.push(frame, time) for hand, stream in self._streams.items()})

    def flush(self) -> list[Gesture]:
        return self._report({hand: stream.flush() for hand, stream in self._streams.items()})

    def _report(self, events: Mapping[str | None, Sequence[Event]]) -> list[Gesture]:
        for hand, new in events.items():
            recent = [each for each in self._waiting[hand] if self._time - each[0] <= _LATE_SECONDS]
            self._waiting[hand] = recent + [(self._time, event) for event in new]
        hand, (last_hand, last_end) = self._hands[self._side], self._reported
        due, self._waiting[hand] = [event for _, event in self._waiting[hand]], []
        # When the vote turns, the other stream must not report the same movement again.
        # An early event ends where it was decided, so only its start tells.
        new = [e for e in due if hand == last_hand or (e.start if self._early else (e.start + e.end) / 2) >= last_end]
        if new:
            self._reported = hand, new[-1].end
        return [*map(self._renumbered, new)]

    def _renumbered(self, event: Event) -> Gesture:
        start, last = self._numbers[event.start], self._numbers[-1 if self._early else event.end - 1]
        event = dataclasses.replace(event, start=start, end=last + 1, decided=self._numbers[-1])
        return Gesture([moment for moment in self._moments if start <= moment.number <= last], self._side, event)


class Detection:
    """Gives each hand a lane, or both hands one if the detector reads two. A lane runs on while it has no hand."""

    def __init__(self, detector: Detector, *, early: bool) -> None:
        self._detector, self._early, self._together = detector, early, skeleton_for(detector) == TWO_HANDS
        self._lanes = [_Lane(detector, early=early)]

    def push(self, frames: Mapping[Hand, np.ndarray | None], number: int, time: float) -> list[Gesture]:
        if self._together:
            return self._lanes[0].push(side_by_side(frames), number, time)
        for lane in self._lanes:
            lane.hand = lane.hand if lane.hand in frames else None
        for hand in frames:
            if not self._lane_of(hand):
                if not (free := self._lane_of(None)):
                    self._lanes.append(free := _Lane(self._detector, early=self._early))
                free.hand = hand
        own = {lane: frames[lane.hand] if lane.hand else None for lane in self._lanes}
        return [each for lane, frame in own.items() for each in lane.push(frame, number, time)]

    def flush(self) -> list[Gesture]:
        return [each for lane in self._lanes for each in lane.flush()]

    def current(self) -> list[str]:
        """The provisional label of each gesture under way."""
        return [lane.current for lane in self._lanes if lane.current]

    def _lane_of(self, hand: Hand | None) -> _Lane | None:
        return next((lane for lane in self._lanes if lane.hand is hand), None)
