"""Swipes from the arm, the wrist or the fingers, each with its way back."""

import numpy as np

from hgr_jax.data.simulator import poses
from hgr_jax.data.simulator.gestures import UNSEEN, Performance
from hgr_jax.data.simulator.hand import ANGLES, LEAN, PITCH, POSE, POSITION, TWIST, YAW, rotation
from hgr_jax.data.simulator.idle import casual_move
from hgr_jax.data.simulator.motion import Move, change_of, log_uniform
from hgr_jax.data.simulator.subjects import Sitting, sided

# The share of each style, then the yaw, lean, pitch and twist of a right hand.
_ARM_STYLES = (
    # Sideways: wiping a window, the same edge on or with the back of the hand, and turning a page.
    [[0.58, 0, 0, 10, 0], [0.16, 0, 0, 20, -70], [0.08, 0, 0, 10, -165], [0.12, 0, 0, 75, -85], [0.06, 0, 0, 70, -10]],
    # Vertically: raising a window, the palm down or up, edge on, and the forearm across the chest.
    [[0.62, 0, 0, 12, 0], [0.2, 0, 0, 60, 0], [0.08, 0, 0, 70, -170], [0.05, 0, 0, 50, -85], [0.05, -60, 0, 75, -20]],
)
_FLICK_STYLES = (
    [[0.7, 0, 0, 82, -85], [0.15, 0, 0, 55, -70], [0.15, 0, 0, 75, -10]],
    [[0.5, 0, 0, 85, 0], [0.35, 0, 0, 62, 0], [0.15, 0, 0, 90, -170]],
)
_FINGERS = np.repeat([0, 1, 1, 1, 1], 4)
_BACKWARDS = np.tile([-90, -25, -8, -8], 5)  # The least angles.


def swipe(axis: int, sign: int, rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> Performance:
    """A stroke along x or y. Lengths are in palms, since a camera shows no others."""
    subject, flick = sitting.subject, rng.random() < sitting.subject.wrist_use
    styles = np.array((_FLICK_STYLES if flick else _ARM_STYLES)[axis])
    start = state.copy()
    start[ANGLES] = sided(subject, rng.normal(styles[rng.choice(len(styles), p=styles[:, 0]), 1:], [13, 14, 13, 20]))
    hinge = PITCH if axis == 1 else YAW if start[PITCH] > 50 else LEAN
    # Many people keep the hand stiff. Were it always to turn and bend, a model would learn that in place of the path.
    loose = 1.0 if flick else max(rng.uniform(-0.5, 1), 0)
    if flick:
        palms, sweep, seconds = 1.5 * rng.random() ** 3.5, rng.uniform(20, 100), log_uniform(rng, 0.18, 0.8)
    else:
        palms = log_uniform(rng, 0.75, 3.5 if axis else 4.5)
        sweep, seconds = loose * min(22 * palms, 70), min(log_uniform(rng, 0.3, 1.15), palms / 1.1)
    two = rng.random() < (0.45 if flick else 0.15)
    if flick and two and rng.random() < 0.4:  # From the knuckles alone.
        palms, sweep = 0.0, rng.uniform(5, 30)
    swing = sweep * (-sign if axis else sign)
    start[hinge] -= swing * max(rng.uniform(-0.5 * flick, 0.6), 0)
    if flick and axis and sign < 0 and rng.random() < 0.3:
        start[PITCH] = rng.uniform(0, 40)  # The fingers flap down from upright.
    if axis:
        swing = np.clip(start[PITCH] + swing, -20, 170) - start[PITCH]

    direction = rng.normal(0, [0.17, 0.17, 0.2])
    direction[axis] = sign
    travel = palms * subject.hand.palm * direction / np.linalg.norm(direction)
    start[POSITION] -= max(rng.uniform(-0.5, 0.6), 0) * travel
    turn = change_of(hinge, swing) + change_of(ANGLES, loose * rng.normal(0, [9, 10, 10, 18]))
    if not (flick or axis) and rng.random() < 0.3:  # The palm turns to face the way that it goes.
        turn[TWIST] += sign * rng.uniform(-20, 60)
    bend = rng.uniform(max(80 - sweep, 0), 85) if flick else loose * rng.uniform(0, 35)
    facing = (
        -sign * rotation((start + turn / 2)[ANGLES])[axis, 2]
    )  # 1 where the palm leads, and -1 where the back does.
    start[POSE], end_pose = _fingers(rng, bend * facing, two, loose)

    # The hand turns about its wrist, and the arm swings it on an arc.
    knuckle = subject.hand.palm * rotation(np.stack([start, start + turn / 2, start + turn])[:, ANGLES])[..., 1]
    change = turn + change_of(POSITION, travel + knuckle[2] - knuckle[0]) + change_of(POSE, end_pose - start[POSE])
    bow = rng.normal(0, 0.06 * np.linalg.norm(travel), 3) + knuckle[1] * palms * np.radians(abs(swing)) / 8
    bow[axis] = 0
    arc = change_of(POSITION, bow + knuckle[1] - (knuckle[0] + knuckle[2]) / 2)
    stroke = Move(seconds, change, lambda progress: np.sin(np.pi * progress) * arc)

    miss = change_of(POSITION, rng.normal(0, 0.07 * np.linalg.norm(travel), 3))
    back = Move(seconds * log_uniform(rng, 0.85, 2), miss - rng.uniform(0.75, 1.1) * change, stroke.detour)
    wait = Move(max(rng.uniform(-0.5, 0.75), 0))
    return Performance([casual_move(rng, sitting, start - state)], [stroke], [wait, back], margin=UNSEEN)


def wind_up(rng: np.random.Generator, stroke: Move) -> Move:
    """A shorter and slower move the other way, just before a stroke."""
    share = rng.uniform(0.15, 0.55)
    return Move(max(stroke.seconds * share / rng.uniform(0.15, 0.4), 0.25), -share * stroke.change, blend=0.1)


def _fingers(rng: np.random.Generator, bend: float, two: bool, loose: float) -> tuple[np.ndarray, np.ndarray]:
    """The pose before and after a stroke. The knuckles `bend` by that many degrees, and `two` fingers may do it."""
    first = poses.open_pose(rng) if rng.random() < 0.8 else poses.idle_pose(rng)
    if two:  # Side by side. Apart, they would be a Victory.
        first = poses.with_curls(first, [rng.uniform(0, 0.8), 0, 0, *np.full(2, rng.random())])
        first[[4, 8, 13, 17]] = rng.normal([0, 0, 70, 70], [2, 2, 12, 12])
    change = bend * np.tile([0, 1, rng.uniform(0, 0.9), 0.15], 5) * _FINGERS * (first[1::4].repeat(4) < 35)
    first = first + np.maximum(-change - 20, 0) * rng.random() ** 0.5
    last = np.maximum(first + change, np.minimum(first, _BACKWARDS))
    blurred = max(loose, 0.4) * rng.random() ** 2.5 * (poses.swept_pose(rng) - last)
    return poses.with_curls(first, np.full(5, 0.5 * loose * rng.random() ** 1.5)), last + blurred
