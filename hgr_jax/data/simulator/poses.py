"""Finger poses, as the `POSE` part of a state."""

import numpy as np
from numpy.typing import ArrayLike


def _pose(*fingers: tuple[int, int, int, int]) -> np.ndarray:
    return np.array(fingers, float).ravel()


_CURLED = (0, 80, 100, 55)
_STRAIGHT = (0, 3, 4, 3)
_THUMB_IN = (14, 36, 48, 45)
_THUMB_OUT = (58, 8, -5, -12)
THUMB_BESIDE = (26, 22, 28, 25)

FLAT = _pose((24, 10, 15, 5), (-1, 2, 3, 2), (0, 2, 3, 2), (1, 2, 3, 2), (3, 2, 3, 2))
SPREAD = _pose((55, 10, 5, -5), (14, 0, 2, 2), (1, 0, 2, 2), (-11, 0, 2, 2), (-26, 0, 2, 2))
RELAXED = _pose((36, 25, 15, 12), (5, 20, 28, 14), (0, 24, 34, 17), (-4, 25, 38, 18), (-10, 24, 38, 20))
PINCHED = _pose((20, 38, 14, 14), (4, 48, 52, 28), (0, 22, 26, 12), (-5, 18, 24, 12), (-12, 14, 20, 12))

HELD = {
    "Fist": _pose(_THUMB_IN, _CURLED, _CURLED, _CURLED, _CURLED),
    "Point": _pose(_THUMB_IN, _STRAIGHT, _CURLED, _CURLED, _CURLED),
    "Victory": _pose(_THUMB_IN, (13, 3, 4, 3), (-9, 5, 4, 3), _CURLED, _CURLED),
    "Thumbs Up": _pose(_THUMB_OUT, _CURLED, _CURLED, _CURLED, _CURLED),
    "Shaka": _pose(_THUMB_OUT, _CURLED, _CURLED, _CURLED, (-25, 3, 4, 3)),
}

INDEX_DOWN = _pose((0, 0, 0, 0), (0, 50, 22, 10), (0, 8, 4, 0), (0, 3, 0, 0), (0, 0, 0, 0))
"""A change of pose. The neighbours share tendons with the index finger and follow it a little."""

BEND = np.tile([0.0, 1.0, 1.0, 0.5], (5, 1))
"""`[finger, 4]`: the change of pose for one degree of curl."""

LOOSENESS = np.tile([2.0, 4.0, 4.0, 3.0], 5)
"""The standard deviation of each angle between two attempts at one pose."""


def varied(rng: np.random.Generator, pose: np.ndarray) -> np.ndarray:
    return pose + LOOSENESS * rng.standard_normal(pose.shape)


def with_curls(pose: np.ndarray, curls: ArrayLike) -> np.ndarray:
    """Each finger that share of the way from `pose` to a fist."""
    return pose + np.repeat(curls, 4) * (HELD["Fist"] - pose)


def open_pose(rng: np.random.Generator) -> np.ndarray:
    """Anything from a flat hand to a spread one."""
    return varied(rng, FLAT + rng.beta(0.6, 0.6) * (SPREAD - FLAT))


def idle_pose(rng: np.random.Generator) -> np.ndarray:
    """An open hand half of the time, and otherwise a more or less relaxed one."""
    pose = open_pose(rng)
    return pose if rng.random() < 0.5 else varied(rng, pose + rng.uniform(0.3, 1.1) * (RELAXED - pose))


def swept_pose(rng: np.random.Generator) -> np.ndarray:
    """What a fast stroke makes of a hand. Fingers curl, together or singly, and a tracker guesses at blurred ones."""
    return with_curls(idle_pose(rng), np.clip(rng.normal(rng.uniform(-0.2, 0.7), 0.25, 5), 0, 1))
