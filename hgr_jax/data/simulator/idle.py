"""What a hand does when it means nothing."""

import numpy as np

from hgr_jax.data.simulator import poses
from hgr_jax.data.simulator.hand import ANGLES, POSE, POSITION, STATE_SIZE
from hgr_jax.data.simulator.motion import Move, after, change_of, duration, smooth_noise
from hgr_jax.data.simulator.subjects import Sitting, random_angles

# Mean speeds of long idle moves, in hand lengths and degrees a second. Swipes are faster: nothing else tells a swipe
# from the way back.
_SPEEDS = (0.6, 1.15)
_TURN_RATES = (60, 130)

_SWAY = np.concatenate([[0.005] * 3, [2.0] * 4, 0.4 * poses.LOOSENESS])


def resting_state(rng: np.random.Generator, sitting: Sitting) -> np.ndarray:
    """A state in which the hand might wait."""
    state = np.empty(STATE_SIZE)
    state[POSITION] = rng.uniform(-1, 1, 3) * [0.5 * sitting.reach, 0.4 * sitting.reach, 0.08]
    usual = sitting.rest + rng.normal(0, 9, 4)
    state[ANGLES] = usual if rng.random() < 0.8 else random_angles(rng, sitting.subject)
    state[POSE] = poses.idle_pose(rng)
    return state


def casual_move(rng: np.random.Generator, sitting: Sitting, change: np.ndarray) -> Move:
    """Makes a change slowly enough that it is no gesture, on a slightly bent path."""
    metres = float(np.linalg.norm(change[POSITION]))
    seconds = max(
        metres / sitting.subject.hand.length / rng.uniform(*_SPEEDS) / sitting.haste,
        np.abs(change[ANGLES]).max() / rng.uniform(*_TURN_RATES),
        rng.uniform(0.35, 0.7),
    )
    bow = change_of(POSITION, rng.normal(0, 0.07 * metres, 3))
    return Move(seconds, change, lambda progress: np.sin(np.pi * progress) * bow, blend=rng.uniform(0, 0.2))


def idle_moves(rng: np.random.Generator, sitting: Sitting, state: np.ndarray, seconds: float) -> list[Move]:
    """Idle behaviour that lasts at least that long."""
    activities = (_stay, _stay, _reposition, _drift, _twitch, _fidget, _change_pose)
    moves: list[Move] = []
    while seconds > 0:
        more = activities[rng.integers(len(activities))](rng, sitting, state)
        moves += more
        state, seconds = after(state, more), seconds - duration(more)
    return moves


def opening(rng: np.random.Generator, sitting: Sitting) -> tuple[np.ndarray, list[Move]]:
    """The first state of a stream and its first moves. People often begin by showing the camera an open hand."""
    state = resting_state(rng, sitting)
    if rng.random() < 0.4:
        state[POSE] = poses.open_pose(rng)
        return state, [Move(rng.uniform(1.5, 5))]
    return state, []


def sway(rng: np.random.Generator, sitting: Sitting, frames: int, fps: float) -> np.ndarray:
    """`[frames, STATE_SIZE]` of involuntary movement, which goes on through gestures and pauses alike."""
    return sitting.sway * _SWAY * smooth_noise(rng, frames, 0.8 * fps, STATE_SIZE)


def _stay(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> list[Move]:
    return [Move(rng.uniform(2, 5) if rng.random() < 0.12 else rng.uniform(0.2, 1))]


def _reposition(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> list[Move]:
    return [casual_move(rng, sitting, resting_state(rng, sitting) - state)]


def _drift(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> list[Move]:
    return [Move(rng.uniform(1, 2.2), rng.uniform(0.1, 0.3) * (resting_state(rng, sitting) - state), blend=0.2)]


def _twitch(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> list[Move]:
    """As sudden as a swipe, but far too short."""
    towards = (resting_state(rng, sitting) - state)[POSITION]
    step = towards / np.linalg.norm(towards) * rng.uniform(0.1, 0.35) * sitting.subject.hand.length
    return [Move(rng.uniform(0.25, 0.45), change_of(POSITION, step) + change_of(ANGLES, rng.normal(0, 5, 4)))]


def _fidget(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> list[Move]:
    """Each finger curls a little and uncurls, to its own beat."""
    curl = change_of(POSE, (poses.BEND * rng.uniform(0, 16, (5, 1))).ravel())
    beats = change_of(POSE, np.repeat(rng.integers(1, 3, 5), 4))
    return [Move(rng.uniform(0.8, 1.6), detour=lambda progress: curl * np.sin(np.pi * beats * progress) ** 2)]


def _change_pose(rng: np.random.Generator, sitting: Sitting, state: np.ndarray) -> list[Move]:
    return [Move(rng.uniform(0.3, 0.9), change_of(POSE, poses.idle_pose(rng) - state[POSE]), blend=0.2)]
