"""One take: the hand that performs, and the part of its frames that shows the gesture."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from hgr_jax.apps.geometry import Sighting, floor_of, size_of
from hgr_jax.apps.hands import Hand, Hands, side_by_side
from hgr_jax.apps.segments import Segmenter, WayBack
from hgr_jax.apps.sources import Shot
from hgr_jax.apps.trails import Moment, Trail, extent

_FEWEST_FRAMES = 4


@dataclasses.dataclass
class _Trace:
    trail: Trail
    segmenter: Segmenter
    way_back: WayBack
    segments: list[list[Moment]] = dataclasses.field(default_factory=list)


class Capture:
    """Gathers the hands of consecutive shots. Movements are found as `hgr live` finds them, so both cut alike.

    Args:
        two_handed: The take holds both hands, as `TWO_HANDS`.
    """

    def __init__(self, *, two_handed: bool = False) -> None:
        self._hands, self._two_handed = Hands(), two_handed
        self._pairs: list[Moment] = []
        self._traces: dict[Hand, _Trace] = {}
        self._followed: dict[Hand, np.ndarray | None] = {}
        self._times: dict[int, float] = {}

    @property
    def moving(self) -> bool:
        return any(self._traces[hand].segmenter.moving for hand in self._followed)

    @property
    def has_moved(self) -> bool:
        return any(trace.segments for trace in self._traces.values())

    @property
    def drops_a_hand(self) -> bool:
        """Whether two hands that were in view together have both moved, and only one is kept."""
        spans = [extent([trace.trail.moments]) for trace in self._traces.values() if trace.segments]
        return not self._two_handed and any(b[0] <= a[1] for a, b in itertools.pairwise(sorted(spans)))

    def trails(self) -> list[list[np.ndarray]]:
        return [[moment.frame for moment in self._traces[hand].trail.moments] for hand in self._followed]

    def push(self, shot: Shot, sightings: Sequence[Sighting]) -> None:
        frames = self._hands.update(sightings, shot.time)
        for hand in self._followed.keys() - frames.keys():
            self._keep(hand, self._traces[hand].segmenter.finish(left=True))
        for hand, frame in frames.items():
            if hand not in self._traces:
                trail = Trail(floor_of(shot.picture.shape), arrived=bool(self._times), length=None)
                self._traces[hand] = _Trace(trail, Segmenter(trail), WayBack(trail))
            if frame is not None:
                self._traces[hand].trail.add(Moment(shot.number, shot.time, frame))
                self._keep(hand, self._traces[hand].segmenter.step())
        if self._two_handed and (pair := side_by_side(frames)) is not None:
            self._pairs.append(Moment(shot.number, shot.time, pair))
        self._followed, self._times[shot.number] = frames, shot.time

    def gesture(self) -> list[Moment]:
        """From the first movement to the last of the hand that moved most, or of both. A held pose is kept whole."""
        for hand in self._followed:
            self._keep(hand, self._traces[hand].segmenter.finish(left=False))
        if not self.has_moved:
            return self.idle()
        if self._two_handed:
            segments = [segment for trace in self._traces.values() for segment in trace.segments]
            return self._filled(self._pairs, *extent(segments))
        trace = max(self._traces.values(), key=lambda trace: sum(map(_travel, trace.segments)))
        return self._filled(trace.trail.moments, trace.segments[0][0].number, trace.segments[-1][-1].number)

    def idle(self) -> list[Moment]:
        """The longest unbroken sight of a hand. Empty if there was next to none."""
        moments = max((list(trace.trail.moments) for trace in self._traces.values()), key=len, default=[])
        return self._filled(self._pairs or moments, *extent([moments])) if moments else []

    def everything(self) -> list[Moment]:
        """Every shot, with the hand, left or right, that is seen most, or with both."""
        lengths = {"left": 0, "right": 0}
        for hand, trace in self._traces.items():
            lengths[hand.side] += len(trace.trail.moments)
        side = max(lengths, key=lengths.__getitem__)
        moments = [
            moment for hand, trace in self._traces.items() if hand.side == side for moment in trace.trail.moments
        ]
        return self._filled(self._pairs or moments, min(self._times), max(self._times))

    def _keep(self, hand: Hand, segment: list[Moment]) -> None:
        if segment and self._traces[hand].way_back.is_gesture(segment):
            self._traces[hand].segments.append(segment)

    def _filled(self, moments: Sequence[Moment], first: int, last: int) -> list[Moment]:
        """A moment for each shot from `first` to `last`. Those that lost the hand are NaN."""
        frames = {moment.number: moment.frame for moment in moments if first <= moment.number <= last}
        if len(frames) < _FEWEST_FRAMES:
            return []
        lost = np.full_like(moments[0].frame, np.nan)
        return [Moment(at, time, frames.get(at, lost)) for at, time in self._times.items() if first <= at <= last]


def _travel(segment: Sequence[Moment]) -> float:
    frames = np.stack([moment.frame for moment in segment])
    return float(np.linalg.norm(np.diff(frames, axis=0), axis=-1).sum()) / size_of(frames[0])
