"""Deliberate movements that are no gesture."""

import numpy as np

from hgr_jax.data.simulator import poses
from hgr_jax.data.simulator.gestures import Performance
from hgr_jax.data.simulator.hand import ANGLES, LEAN, PITCH, POSE, POSITION, TWIST, rotation
from hgr_jax.data.simulator.idle import casual_move
from hgr_jax.data.simulator.motion import Move, change_of, log_uniform
from hgr_jax.data.simulator.subjects import Sitting, sided


def push(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> Performance:
    """Towards the camera or away from it. Off the middle of the picture, that also moves the hand across it."""
    depth = sitting.distance * (rng.uniform(0.15, 1.1) if rng.random() < 0.6 else -rng.uniform(0.1, 0.5))
    aside = min(0.15 * abs(depth), 0.03)
    change = change_of(POSITION, rng.normal([0, 0, depth], aside)) + change_of(PITCH, rng.normal(0, 12))
    start = _start(rng, sitting, state, [0, 0, 10, 0]) if rng.random() < 0.7 else state
    if depth > 0:
        start = np.concatenate([rng.uniform(-1, 1, 2) * [0.9, 0.5] * sitting.reach, start[2:]])
    return _there_and_back(rng, sitting, state, start, change, log_uniform(rng, 0.3, 1.1))


def turn(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> Performance:
    """About the forearm, as a hand turns over or turns a knob."""
    forwards, degrees = rng.random() < 0.5, rng.uniform(55, 185)
    first, last = rng.permutation(rng.uniform(-185, 30 - degrees) + np.array([0, degrees]))
    start = _start(rng, sitting, state, [0, 0, 82 if forwards else 10, first])
    if forwards:
        start[POSE] = poses.with_curls(start[POSE], np.full(5, rng.uniform(0, 0.45)))
    change = change_of(ANGLES, sided(sitting.subject, rng.normal([0, 0, 0, last - first], 8)))
    # The axis need not pass through the middle knuckle.
    across = rotation(np.stack([start, start + change])[:, ANGLES])[..., 0]
    change[POSITION] = rng.normal(0, 0.015) * (across[1] - across[0]) + rng.normal(0, 0.012, 3)
    return _there_and_back(rng, sitting, state, start, change, log_uniform(rng, 0.25, 0.9))


def wiggle(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> Performance:
    """A few quick beats: waving, shaking, twisting, beckoning, or opening and closing."""
    kind, beats = rng.integers(5), rng.integers(2, 5)
    start = _start(rng, sitting, state, [0, 0, 40, -170] if kind == 3 else [0, 0, 10, 0])
    lean = rng.uniform(10, 25)
    swing = (
        change_of(LEAN, lean) + change_of(0, np.radians(lean) * rng.uniform(0.09, 0.2)),
        change_of(POSITION, rng.normal(0, 0.018, 3)),
        change_of(TWIST, rng.uniform(20, 45)),
        *[change_of(POSE, rng.uniform(0.25, 0.45) * (poses.HELD["Fist"] - start[POSE]))] * 2,
    )[kind] * (rng.choice([-1, 1]) if kind < 3 else 1)

    def beat(progress: np.ndarray) -> np.ndarray:
        time = np.linspace(0, 1, len(progress))[:, None]  # Beats are even, unlike the progress of a reach.
        return swing * (np.sin(2 * np.pi * beats * time) if kind < 3 else 1 - np.cos(2 * np.pi * beats * time))

    core = [Move(beats * rng.uniform(0.25, 0.5), detour=beat)]
    return Performance([casual_move(rng, sitting, start - state)], core, [])


def _start(rng: np.random.Generator, sitting: Sitting, state: np.ndarray, angles: list[float]) -> np.ndarray:
    start = state.copy()
    start[ANGLES], start[POSE] = sided(sitting.subject, rng.normal(angles, [10, 14, 12, 12])), poses.idle_pose(rng)
    return start


def _there_and_back(
    rng: np.random.Generator, sitting: Sitting, state: np.ndarray, start: np.ndarray, change: np.ndarray, seconds: float
) -> Performance:
    back = [Move(max(rng.uniform(-0.4, 0.9), 0)), Move(seconds * rng.uniform(0.8, 1.5), -change)]
    return Performance([casual_move(rng, sitting, start - state)], [Move(seconds, change)], back)
