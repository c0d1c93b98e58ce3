"""Who performs, and how they sit before the sensor."""

import dataclasses

import numpy as np

from hgr_jax.data.simulator.hand import Hand, random_hand
from hgr_jax.data.simulator.poses import LOOSENESS

FOCAL_LENGTH = 0.85
"""In picture units: a webcam that sees about 60 degrees."""


@dataclasses.dataclass(frozen=True, eq=False)
class Subject:
    """One person's hand and habits.

    Attributes:
        tempo: Multiplies the duration of their gestures.
        amplitude: Multiplies the size of their gestures.
        accent: Degrees that they add to every pose.
        wrist_use: How often they swipe from the wrist rather than from the elbow.
    """

    hand: Hand
    tempo: float
    amplitude: float
    accent: np.ndarray
    wrist_use: float


@dataclasses.dataclass(frozen=True, eq=False)
class Sitting:
    """A subject on one occasion.

    Attributes:
        distance: Metres from the sensor to the centre of their movements.
        rest: The `ANGLES` that their hand keeps coming back to.
        sway: Multiplies their involuntary movement.
        haste: Multiplies the speed at which they carry the hand from one place to another.
    """

    subject: Subject
    distance: float
    rest: np.ndarray
    sway: float
    haste: float = 1.0

    @property
    def reach(self) -> float:
        """Metres that the hand can move from the centre, sideways or vertically, and stay in view."""
        return min(0.45, 0.44 * self.distance / FOCAL_LENGTH)


def random_subject(rng: np.random.Generator, side: int | None = None) -> Subject:
    # Drawn in any case, so that choosing a side changes nothing else.
    preferred = 1 if rng.random() < 0.5 else -1
    return Subject(
        hand=random_hand(rng, side or preferred),
        tempo=rng.uniform(0.8, 1.25),
        amplitude=rng.uniform(0.8, 1.2),
        accent=0.7 * LOOSENESS * rng.standard_normal(LOOSENESS.shape),
        wrist_use=rng.uniform(0.1, 0.6),
    )


def random_sitting(rng: np.random.Generator, subject: Subject) -> Sitting:
    return Sitting(subject, rng.uniform(0.5, 1.3), random_angles(rng, subject), 2 ** rng.uniform(-2.5, 0.5))


def random_angles(rng: np.random.Generator, subject: Subject) -> np.ndarray:
    """An orientation in which someone might hold a hand."""
    # The share, then yaw, lean, pitch and twist of a right hand.
    styles = np.array(
        [
            [0.62, 0, -5, 10, -10],  # Fingers up, palm to the camera.
            [0.11, 0, -15, 10, -165],  # The back of the hand.
            [0.11, -10, 0, 75, -15],  # Fingers forwards, palm down.
            [0.08, 0, 0, 35, -80],  # Edge on.
            [0.04, 0, -75, 10, -150],  # Across the chest.
            [0.02, 0, 65, 10, 0],  # Fingers outwards.
            [0.02, 0, 0, 140, -10],  # Hanging.
        ]
    )
    style = styles[np.searchsorted(np.cumsum(styles[:-1, 0]), rng.random()), 1:]
    return sided(subject, style + rng.normal(0, [10, 16, 16, 20]))


def sided(subject: Subject, angles: np.ndarray) -> np.ndarray:
    """Turns the `ANGLES` of a right hand into the same posture of the subject's own hand."""
    side = subject.hand.side
    return angles * [side, side, 1, side]
