"""Follows each hand from picture to picture. MediaPipe lists hands in any order, and sometimes mistakes their side."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from hgr_jax.apps.geometry import Sighting, size_of
from hgr_jax.events import GAP_SECONDS

# Distances are in hand sizes.
_SAME_PLACE = 0.3  # Two sightings whose joints are this close are one hand.
_SLIP = 1.0  # A hand is looked for this far from where it should be,
_FASTEST = 20.0  # and this much further for each second since it was seen.
_WRONG_SIDE = 1.0  # A sighting of the other side counts as this much further away.
_MEMORY_SECONDS = 2.0  # Of the votes on a hand's side.


@dataclasses.dataclass(eq=False)
class Hand:
    """One hand, from its coming into view until it has been lost for longer than a gap.

    Attributes:
        frame: Where it was last seen, at `time`.
        votes: Above zero for the shape of a right hand.
    """

    frame: np.ndarray
    time: float
    votes: float = 0.0
    velocity: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(2))

    @property
    def side(self) -> str:
        """The `hand=` that describes its frames to a model."""
        return "right" if self.votes >= 0 else "left"

    def cost(self, sighting: Sighting, time: float) -> float:
        """How badly a sighting fits. Infinite if the hand cannot have got there."""
        elapsed = time - self.time
        miss = np.linalg.norm(_centre(sighting.frame) - _centre(self.frame) - self.velocity * elapsed)
        distance = float(miss) / size_of(self.frame)
        doubt = 1 - sighting.rightness if self.side == "right" else sighting.rightness
        cost = distance + _WRONG_SIDE * doubt
        return cost if cost <= _SLIP + _WRONG_SIDE + _FASTEST * elapsed * (1 - doubt / 2) else math.inf

    def move(self, sighting: Sighting, time: float) -> None:
        if (elapsed := time - self.time) > 0:
            self.velocity = (self.velocity + (_centre(sighting.frame) - _centre(self.frame)) / elapsed) / 2
        self.votes = self.votes * math.exp(-elapsed / _MEMORY_SECONDS) + sighting.rightness - 0.5
        self.frame, self.time = sighting.frame, time


class Hands:
    """The hands in view."""

    def __init__(self) -> None:
        self._hands: list[Hand] = []

    def update(self, sightings: Sequence[Sighting], time: float) -> dict[Hand, np.ndarray | None]:
        """Returns every hand that is still followed, with its frame, or with None if this picture has lost it."""
        sightings = [one for at, one in enumerate(sightings) if not any(_same(one, other) for other in sightings[:at])]
        self._hands = [hand for hand in self._hands if time - hand.time <= GAP_SECONDS + 1e-6]
        frames: dict[Hand, np.ndarray | None] = dict.fromkeys(self._hands)
        for sighting, hand in zip(sightings, self._owners(sightings, time), strict=True):
            if hand is None:
                self._hands.append(hand := Hand(sighting.frame, time))
            hand.move(sighting, time)
            frames[hand] = sighting.frame
        return frames

    def _owners(self, sightings: Sequence[Sighting], time: float) -> tuple[Hand | None, ...]:
        """The hand of each sighting, or None for a new one. There are so few that every choice is tried."""

        def badness(owners: tuple[Hand | None, ...]) -> tuple[bool, int, float]:
            cost = sum(hand.cost(sighting, time) for sighting, hand in zip(sightings, owners, strict=True) if hand)
            return math.isinf(cost), owners.count(None), cost

        return min(itertools.permutations([*self._hands, *[None] * len(sightings)], len(sightings)), key=badness)


def side_by_side(frames: Mapping[Hand, np.ndarray | None]) -> np.ndarray | None:
    """One frame of `TWO_HANDS` from the result of `Hands.update`, or None if no hand is seen.

    An absent hand is NaN, and one that is lost for a moment stays where it was.
    """
    if all(frame is None for frame in frames.values()):
        return None
    hands = sorted(sorted(frames, key=lambda hand: -hand.time)[:2], key=lambda hand: hand.votes)
    joints = [hand.frame for hand in hands]
    if len(hands) == 1:
        joints.insert(hands[0].side == "left", np.full_like(joints[0], np.nan))
    return np.concatenate(joints)


def _centre(frame: np.ndarray) -> np.ndarray:
    return frame[:, :2].mean(0)


def _same(first: Sighting, second: Sighting) -> bool:
    return bool(np.linalg.norm(first.frame - second.frame, axis=-1).mean() < _SAME_PLACE * size_of(second.frame))
