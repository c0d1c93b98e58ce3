"""Held poses: those that are gestures, and the many that are not."""

import numpy as np

from hgr_jax.data.simulator import poses
from hgr_jax.data.simulator.gestures import Performance
from hgr_jax.data.simulator.hand import ANGLES, POSE, POSITION
from hgr_jax.data.simulator.idle import casual_move
from hgr_jax.data.simulator.motion import Move, change_of, log_uniform
from hgr_jax.data.simulator.subjects import Sitting, random_angles, sided

_SHOWS_SECONDS = 0.1  # A pose is plain to see for this long before it is fully formed, and after its release begins.

# Which of the index, middle, ring and little finger are curled.
_OTHER_SIGNS = ("0001", "0001", "0001", "0000", "0110", "0110", "1110", "1011", "1000", "0010", "0100", "1100", "1001")


def hold(label: str, rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> Performance:
    pose = poses.HELD[label].copy()
    curled = np.repeat(pose[2::4] > 90, 4)
    # Fingers curl loosely or tightly, and more at the knuckles or more beyond them.
    pose += curled * np.tile([0, rng.uniform(-32, 5), rng.uniform(-15, 15), rng.uniform(-25, 15)], 5)
    if label in ("Thumbs Up", "Shaka"):
        pose[:4] += rng.uniform([-15, -5, 0, -5], [20, 15, 12, 20])
    else:
        pose[:4] += rng.random() ** 2 * (poses.THUMB_BESIDE - pose[:4])
    if label == "Victory":
        pose[[4, 8]] *= rng.uniform(0.45, 1.4)
    if label == "Thumbs Up":
        angles = sided(sitting.subject, rng.normal([min(rng.uniform(-75, 50), 10), 0, 72, -90], [10, 9, 13, 12]))
    else:
        angles = _upright(rng, sitting)
    return _held(rng, sitting, state, pose, angles)


def other_sign(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> Performance:
    """A deliberate pose that has no label: three fingers, four, horns, OK, a claw, a thumb that points down."""
    kind, angles, pose = rng.random(), _upright(rng, sitting), poses.open_pose(rng)
    if kind < 0.5:
        curls = rng.uniform(0.65, 1) * np.array([*_OTHER_SIGNS[rng.integers(len(_OTHER_SIGNS))]], float)
        pose = poses.with_curls(pose, [rng.uniform(0.7, 1), *curls])
    elif kind < 0.6:  # Three, as counted from the thumb.
        pose = np.concatenate([poses.SPREAD[:4], poses.HELD["Victory"][4:]])
    elif kind < 0.8:
        pose[:8] = poses.PINCHED[:8] + rng.normal(0, 6, 8)
        pose[8:] += rng.random() * (poses.PINCHED - pose)[8:]
        return _held(rng, sitting, state, pose, angles, shortest=0.8)
    elif kind < 0.88:
        pose += np.tile([0, *rng.uniform(0.7, 1) * np.array(rng.choice([[0, 65, 45], [65, 10, 5]]))], 5)
    elif kind < 0.93:
        pose, angles = poses.HELD["Thumbs Up"], sided(sitting.subject, rng.normal([-40, 0, 90, 85], 15))
    else:
        angles = random_angles(rng, sitting.subject)
    return _held(rng, sitting, state, pose, angles)


def _upright(rng: np.random.Generator, sitting: Sitting) -> np.ndarray:
    twist = rng.choice([-5, -55, -165], p=[0.74, 0.14, 0.12])
    return sided(sitting.subject, rng.normal([0, -3, 15, twist], [10, 14, 15, 18]))


def _held(
    rng: np.random.Generator,
    sitting: Sitting,
    state: np.ndarray,
    pose: np.ndarray,
    angles: np.ndarray,
    shortest: float = 0.4,
) -> Performance:
    turn = change_of(ANGLES, angles - state[ANGLES])
    nudge, drift, settle = (change_of(POSITION, step) for step in rng.normal(0, 0.012, (3, 3)))
    pose = poses.varied(rng, pose)
    # Most of a large turn comes first, so that the hand does not whip round as the fingers close.
    form = Move(rng.uniform(0.15, 0.5), 0.3 * turn + nudge + change_of(POSE, pose - state[POSE]))
    stay = Move(rng.uniform(2, 8) if rng.random() < 0.17 else log_uniform(rng, shortest, 1.8), drift)
    release = Move(rng.uniform(0.2, 0.5), settle + change_of(POSE, poses.idle_pose(rng) - pose))
    first = [casual_move(rng, sitting, 0.7 * turn)] if np.abs(turn).max() > 35 else []
    form = form if first else Move(form.seconds, form.change + 0.7 * turn)
    back = Move(rng.uniform(0.4, 1.4), rng.uniform(0, 1.5) * nudge - turn)
    recovery = [release, *[back] * (rng.random() < 0.6)]
    return Performance([*first, form], [stay], recovery, margin=-_SHOWS_SECONDS / stay.seconds)
