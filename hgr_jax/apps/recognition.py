"""From the hands in each picture to events, with any saved model."""

import collections
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hgr_jax.apps.detection import Detection, Gesture
from hgr_jax.apps.geometry import BOTH, TWO_HANDS, Sighting
from hgr_jax.apps.hands import Hand, Hands, side_by_side
from hgr_jax.apps.segments import LONGEST_SECONDS, RETURN_SECONDS, Segmenter, WayBack
from hgr_jax.apps.sides import hand_for, skeleton_for
from hgr_jax.apps.trails import LONGEST_TRAIL, Moment, Trail, evenly, extent
from hgr_jax.data.simulator import simulate_clip
from hgr_jax.events import Event
from hgr_jax.inference.adapter import Adapter
from hgr_jax.inference.classifier import Classifier, predict
from hgr_jax.inference.detector import Detector
from hgr_jax.labels import BACKGROUND

MOST_FRAMES = 256  # Of a clip. A classifier would compile again for more.


def example_for(model: Detector | Classifier) -> np.ndarray:
    """A clip to compile with."""
    return simulate_clip(0, "Swipe Up", skeleton_for(model), noise=0).frames


class Found(NamedTuple):
    """An event in the source's own frame numbers.

    Attributes:
        side: The shape that its hand has in the picture, or `both` for a model of two hands.
        clip: The frames that a classifier named, if one did.
    """

    event: Event
    side: str
    clip: np.ndarray | None = None


class Follower(NamedTuple):
    """What is kept of one hand: its latest frames, and what finds its movements for a classifier."""

    trail: Trail
    segmenter: Segmenter
    way_back: WayBack


class Recognizer:
    """Runs a model on every hand of one source. Everything is compiled before the first frame.

    Args:
        model: A detector, or a classifier.
        detector: Finds the segments for a classifier. Without one, they come from presence and motion.
        least_score: A classifier's answers below this are dropped.
        return_seconds: For this long after such a segment's event, a movement that undoes it is dropped.
        early: A detector reports each gesture as soon as it recognises it.
        keep_unknown: A classifier's answer `unknown` is an event too.
    """

    def __init__(
        self,
        model: Detector | Classifier,
        detector: Detector | None = None,
        *,
        least_score: float = 0.5,
        return_seconds: float = RETURN_SECONDS,
        early: bool = False,
        keep_unknown: bool = False,
    ) -> None:
        self.followers: dict[Hand, Follower] = {}
        self.classifier = model if isinstance(model, Classifier) else None
        detector = model if isinstance(model, Detector) else detector
        self._detection = Detection(detector, early=early) if detector else None
        self._least_score, self._return_seconds, self._skeleton = least_score, return_seconds, skeleton_for(model)
        self._hands, self._number, self._keep_unknown = Hands(), -1, keep_unknown
        self._ended: list[tuple[list[Moment], str, WayBack]] = []  # Segments that are not yet named.
        self._pairs: collections.deque[Moment] = collections.deque(maxlen=LONGEST_TRAIL)
        if detector:
            detector.detect(example_for(model), skeleton=self._skeleton, early=early)
        if self.classifier:
            self.classifier.classify([example_for(model)], skeleton=self._skeleton)

    def push(self, sightings: Sequence[Sighting], number: int, time: float, floor: float) -> list[Found]:
        """Takes the hands of one picture, whose lower edge is at `floor`, and returns the events that it decides."""
        arrived, self._number = self._number >= 0, number
        frames = self._hands.update(sightings, time)
        for hand in [hand for hand in self.followers if hand not in frames]:
            self._drop(hand, left=True)
        for hand, frame in frames.items():
            if hand not in self.followers:
                trail = Trail(floor, arrived=arrived)
                self.followers[hand] = Follower(trail, Segmenter(trail), WayBack(trail, self._return_seconds))
            if frame is not None:
                self.followers[hand].trail.add(Moment(number, time, frame))
        if self._detection:
            return self._from_detector(self._detection.push(frames, number, time))
        return self._segment(frames, number, time)

    def flush(self) -> list[Found]:
        """Ends the gestures that are still open when the source ends."""
        for hand in list(self.followers):
            self._drop(hand, left=False)
        return self._from_detector(self._detection.flush()) if self._detection else self._from_segments()

    def current(self) -> list[str]:
        """A detector's provisional labels, or `moving` while a classifier's segment is under way."""
        labels = self._detection.current() if self._detection else []
        return ["moving"] * bool(labels or self._moving) if self.classifier else labels

    @property
    def _moving(self) -> bool:
        return any(follower.segmenter.moving for follower in self.followers.values())

    def _drop(self, hand: Hand, *, left: bool) -> None:
        _, segmenter, way_back = self.followers.pop(hand)
        if segment := segmenter.finish(left=left):
            self._ended.append((segment, hand.side, way_back))

    def _segment(self, frames: Mapping[Hand, np.ndarray | None], number: int, time: float) -> list[Found]:
        for hand, (_, segmenter, way_back) in self.followers.items():
            if frames[hand] is not None and (segment := segmenter.step()):
                self._ended.append((segment, hand.side, way_back))
        if self._skeleton != TWO_HANDS:
            return self._from_segments()
        if (pair := side_by_side(frames)) is not None:
            self._pairs.append(Moment(number, time, pair))
        # A gesture of two hands lasts until both rest, but endless movement is cut.
        endless = self._ended and time - self._ended[0][0][0].time >= LONGEST_SECONDS
        return self._from_segments() if endless or not self._moving else []

    def _from_segments(self) -> list[Found]:
        ended, self._ended, found = self._ended, [], []
        together = self._skeleton == TWO_HANDS
        for group in [ended] if together and ended else [[each] for each in ended]:
            moments, side, _ = group[0]
            if together:
                first, last = extent([segment for segment, _, _ in group])
                moments, side = [moment for moment in self._pairs if first <= moment.number <= last], BOTH
            if (named := self._name(moments, side)) and sum(back.is_gesture(segment) for segment, _, back in group):
                found += named
        return found

    def _from_detector(self, gestures: Sequence[Gesture]) -> list[Found]:
        if self.classifier:
            return [found for moments, side, _ in gestures for found in self._name(moments, side)]
        return [Found(event, side) for _, side, event in gestures]

    def _name(self, segment: Sequence[Moment], side: str) -> list[Found]:
        if not segment or not self.classifier:
            return []
        count = round((segment[-1].time - segment[0].time) * self.classifier.method.task.fps) + 1
        clip = evenly(segment, min(count, MOST_FRAMES))
        # `classify` would refuse a segment in which the tracker slipped, and that must not end the app.
        adapter = Adapter(self.classifier.method, self._skeleton, hand_for(self.classifier, side))
        [(probabilities, margin)] = self.classifier.judge([adapter(clip)])
        label, score = predict(probabilities, adapter.answers, margin)
        wanted = self._keep_unknown if margin < 0 else label != BACKGROUND and score >= self._least_score
        if not wanted:
            return []
        return [Found(Event(label, segment[0].number, segment[-1].number + 1, self._number, score), side, clip)]
