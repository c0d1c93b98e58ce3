"""The gestures, each with the idle moves that lead into it and out of it."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from hgr_jax.data.simulator import poses
from hgr_jax.data.simulator.hand import ANGLES, LEAN, PITCH, POSE, POSITION, YAW, rotation
from hgr_jax.data.simulator.idle import casual_move, resting_state
from hgr_jax.data.simulator.motion import Move, after, change_of, duration
from hgr_jax.data.simulator.subjects import Sitting, sided

# A minimum-jerk move covers under 1% of its way in the first tenth of its time, which no one could see or label.
UNSEEN = 0.1

# Hand lengths a second, well above those of idle moves.
_SLOWEST_SWIPE = 1.8

# How far an arm lets each of a swipe's angles go.
_LIMITS = {YAW: (-85, 85), LEAN: (-95, 95), PITCH: (-25, 165)}


@dataclasses.dataclass(frozen=True, eq=False)
class Performance:
    """One gesture, `core`, between its idle preparation and recovery.

    Attributes:
        margin: The part of the first and of the last core move that lies outside the label.
    """

    preparation: list[Move]
    core: list[Move]
    recovery: list[Move]
    margin: float = UNSEEN

    @property
    def moves(self) -> list[Move]:
        return self.preparation + self.core + self.recovery

    @property
    def bounds(self) -> tuple[float, float]:
        """Seconds from the start of the preparation to the start and to the end of the label."""
        start = duration(self.preparation)
        end = start + duration(self.core)
        return start + self.margin * self.core[0].seconds, end - self.margin * self.core[-1].seconds


def _hold(label: str, rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> Performance:
    """A static pose. Its label covers the frames in which the hand is clearly nearer to it than to rest."""
    subject = sitting.subject
    target = state.copy()
    target[POSE] = poses.varied(rng, poses.HELD[label])
    target[POSITION] += rng.normal(0, 0.015, 3)
    if label == "Thumbs Up":
        target[ANGLES] = sided(subject, rng.normal([-25, 0, 65, -90], 12))
    # Most of a large turn comes first, so that the hand does not whip round as the fingers close.
    turn = change_of(ANGLES, 0.7 * (target - state)[ANGLES])
    preparation = [casual_move(rng, sitting, turn)] if turn.any() else []
    form = target - state - turn
    release = change_of(POSE, poses.idle_pose(rng) - target[POSE]) + change_of(POSITION, rng.normal(0, 0.015, 3))
    forming, holding, releasing = subject.tempo * rng.uniform([0.25, 0.6, 0.25], [0.5, 1.5, 0.5])
    core = [Move(forming, form), Move(holding), Move(releasing, release)]
    recovery = [casual_move(rng, sitting, change_of(ANGLES, (state - target)[ANGLES]))] if turn.any() else []
    return Performance(preparation, core, recovery, margin=0.55)


def _swipe(axis: int, sign: int, rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> Performance:
    subject, reach = sitting.subject, sitting.reach
    from_wrist = rng.random() < subject.wrist_use
    lengths = subject.amplitude * (rng.uniform(0.8, 1.7) if from_wrist else 0.8 * 4.5 ** rng.random())
    lengths = min(max(lengths, 0.75), 4.0, 1.8 * reach / subject.hand.length)
    slowest = min(1.0, lengths / _SLOWEST_SWIPE)
    seconds = min(max(subject.tempo * rng.uniform(0.25, slowest), 0.25), slowest)
    direction = rng.normal(0, [0.13, 0.13, 0.2])
    direction[axis] = sign
    travel = lengths * subject.hand.length * direction / np.linalg.norm(direction)
    # Many people keep the hand stiff. Were it always to turn and bend, a model would learn that in place of the path.
    loose = 1.0 if from_wrist else max(rng.uniform(-0.7, 1), 0)
    sweep = rng.uniform(60, 160) if from_wrist else loose * 30 * lengths

    start = state.copy()
    winds_up = from_wrist or rng.random() < 0.4 or np.abs((state[POSITION] + travel)[:2]).max() > reach
    if winds_up:
        start[POSE] = poses.open_pose(rng) if rng.random() < 0.7 else poses.idle_pose(rng)
        start[ANGLES] = _swipe_angles(rng, sitting, axis)
        start[POSITION] -= rng.uniform(0, 0.8) * travel
        start[:2] = np.clip(start[:2], -reach - np.minimum(travel[:2], 0), reach - np.maximum(travel[:2], 0))
    # The fingers swing the way that the hand travels.
    hinge = PITCH if axis == 1 else YAW if 50 < start[PITCH] < 130 else LEAN
    swing = sweep * (-sign if axis == 1 or (hinge == LEAN and start[PITCH] > 90) else sign)
    if winds_up:
        start[hinge] = np.clip(start[hinge] - swing / 2, *_LIMITS[hinge])
    swing = np.clip(start[hinge] + swing, *_LIMITS[hinge]) - start[hinge]

    turn = change_of(ANGLES, loose * rng.normal(0, [10, 10, 12, 25])) + change_of(hinge, swing)
    change = change_of(POSITION, travel) + turn
    change[POSE] = loose * rng.random() ** 2 * (poses.swept_pose(rng) - start[POSE])
    # An arc about the wrist or the elbow bulges the way that the fingers point, by the height of its segment.
    fingers = rotation((start + change / 2)[ANGLES])[:, 1]
    height = np.linalg.norm(travel) / 2 * np.tan(np.radians(abs(swing)) / 4)
    bow = height * fingers + rng.normal(0, 0.05 * np.linalg.norm(travel), 3)
    bow[axis] = 0
    flutter = 0.7 * loose * rng.random() ** 2 * (poses.swept_pose(rng) - start[POSE])
    arc = change_of(POSITION, bow) + change_of(POSE, flutter)
    stroke = Move(seconds / (1 - 2 * UNSEEN), change, lambda progress: np.sin(np.pi * progress) * arc)

    preparation = [casual_move(rng, sitting, start - state), *_hesitation(rng)] if winds_up else []
    relax = Move(rng.uniform(0.3, 0.6), change_of(POSE, -change[POSE]), blend=0.5)
    end = after(start, [stroke, relax])
    way_back = casual_move(rng, sitting, rng.uniform(0.6, 1) * (resting_state(rng, sitting) - end))
    return Performance(preparation, [stroke], [relax, *_hesitation(rng), way_back] if rng.random() < 0.6 else [relax])


def _swipe_angles(rng: np.random.Generator, sitting: Sitting, axis: int) -> np.ndarray:
    """The hand's orientation halfway through a swipe."""
    styles = (
        # Sideways: wiping a window, the same edge on or with the back of the hand, and turning a page.
        ([0, 0, 10, 0], [0, 0, 20, -80], [0, 0, 10, -165], [0, 0, 75, -85], [0, 0, 75, -85], [0, 0, 75, -10]),
        # Vertically: the palm down, up or edge on, raising a window, and the forearm across the chest.
        (
            [0, 0, 70, 0],
            [0, 0, 70, 0],
            [0, 0, 70, -170],
            [0, 0, 60, -85],
            [0, 0, 15, 0],
            [0, 0, 35, 0],
            [-60, 0, 75, -20],
        ),
    )[axis]
    return sided(sitting.subject, rng.normal(styles[rng.integers(len(styles))], [10, 12, 12, 20]))


def _hesitation(rng: np.random.Generator) -> list[Move]:
    return [Move(rng.uniform(0.05, 0.6))] if rng.random() < 0.5 else []


def _circle(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> Performance:
    """One loop in either direction, around a centre that lies towards the middle of the view."""
    subject = sitting.subject
    radius = rng.uniform(0.4, 0.8) * subject.amplitude * subject.hand.length
    heading = np.arctan2(-state[1], -state[0]) + rng.normal(0, 0.5)
    cos, sin = np.cos(heading), np.sin(heading)
    inwards = change_of(POSITION, radius * np.array([cos, sin, rng.normal(0, 0.2)]))
    width = radius * rng.uniform(0.8, 1.25) * rng.choice([-1, 1])
    onwards = change_of(POSITION, width * np.array([-sin, cos, rng.normal(0, 0.2)]))
    lean_per_metre = rng.uniform(0, 120)
    for offset in (inwards, onwards):
        offset[LEAN] = lean_per_metre * offset[0]

    def loop(progress: np.ndarray) -> np.ndarray:
        return (1 - np.cos(2 * np.pi * progress)) * inwards + np.sin(2 * np.pi * progress) * onwards

    miss = change_of(POSITION, rng.normal(0, 0.15 * radius, 3))
    return Performance([], [Move(subject.tempo * rng.uniform(1.1, 1.7), miss, loop)], [], margin=0.07)


def _pinch(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> Performance:
    """The tips of the thumb and the index finger meet and part."""
    opening = _open_up(rng, state)
    close = change_of(POSE, poses.varied(rng, poses.PINCHED) - after(state, [opening])[POSE])
    closing, touching, parting = sitting.subject.tempo * rng.uniform([0.25, 0.05, 0.25], [0.45, 0.25, 0.45])
    core = [Move(closing, close), Move(touching), Move(parting, -rng.uniform(0.85, 1) * close)]
    return Performance([opening], core, [], margin=0.25)


def _tap(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> Performance:
    """The index finger of an open hand dips twice."""
    subject = sitting.subject
    core = []
    for _ in range(2):
        dip = change_of(POSE, subject.amplitude * rng.uniform(0.9, 1.15) * poses.INDEX_DOWN)
        dip[PITCH] = rng.uniform(0, 8)
        down, up = subject.tempo * rng.uniform(0.17, 0.28, 2)
        core += [Move(down, dip), Move(up, -dip)]
    return Performance([_open_up(rng, state)], core, [], margin=0.25)


def _open_up(rng: np.random.Generator, state: np.ndarray) -> Move:
    return Move(rng.uniform(0.3, 0.7), change_of(POSE, rng.uniform(0.7, 1) * (poses.open_pose(rng) - state[POSE])))


GESTURES: dict[str, Callable[[np.random.Generator, Sitting, np.ndarray], Performance]] = {
    **{label: functools.partial(_hold, label) for label in poses.HELD},
    "Swipe Left": functools.partial(_swipe, 0, -1),
    "Swipe Right": functools.partial(_swipe, 0, 1),
    "Swipe Up": functools.partial(_swipe, 1, 1),
    "Swipe Down": functools.partial(_swipe, 1, -1),
    "Circle": _circle,
    "Pinch": _pinch,
    "Tap": _tap,
}
"""For each label, a function of the generator, the sitting and the hand's present state."""

LABELS = tuple(GESTURES)
