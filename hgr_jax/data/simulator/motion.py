"""Smooth movement through hand states, as a sum of minimum-jerk moves."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from hgr_jax.data.simulator.hand import STATE_SIZE


@dataclasses.dataclass(frozen=True, eq=False)
class Move:
    """A change of state that starts and ends at rest.

    Attributes:
        change: `[STATE_SIZE]`, added to the state. Without one the move is a pause.
        detour: Maps progress `[time, 1]`, from 0 to 1, to an offset from the straight path. It is zero at both ends.
        blend: The part of this move that is still to run when the next one starts.
    """

    seconds: float
    change: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(STATE_SIZE))
    detour: Callable[[np.ndarray], np.ndarray] | None = None
    blend: float = 0.0


def duration(moves: Sequence[Move]) -> float:
    """The seconds until a move that follows these can start."""
    return sum(move.seconds * (1 - move.blend) for move in moves)


def after(state: np.ndarray, moves: Sequence[Move]) -> np.ndarray:
    """The state in which the moves leave the hand."""
    return sum((move.change for move in moves), state)


def change_of(part: slice | int, values: np.ndarray | float) -> np.ndarray:
    """A change to one part of the state."""
    change = np.zeros(STATE_SIZE)
    change[part] = values
    return change


def play(state: np.ndarray, moves: Sequence[Move], frames: range, fps: float) -> np.ndarray:
    """The `[time, STATE_SIZE]` states at those frames. The first move starts from `state` at frame 0."""
    times = np.arange(frames.start, frames.stop)[:, None] / fps
    running = np.zeros((len(frames), STATE_SIZE))
    finished = np.zeros((len(frames) + 1, STATE_SIZE))
    start = 0.0
    for move in moves:
        first, last = (
            min(max(frame_at(time, fps) - frames.start, 0), len(frames)) for time in (start, start + move.seconds)
        )
        if first < last:
            progress = minimum_jerk((times[first:last] - start) / move.seconds)
            running[first:last] += progress * move.change
            if move.detour:
                running[first:last] += move.detour(progress)
        finished[last] += move.change
        start += duration([move])
    return state + running + np.cumsum(finished[:-1], axis=0)


def frame_at(seconds: float, fps: float) -> int:
    """The first frame at or after that time."""
    return math.ceil(seconds * fps)


def minimum_jerk(phase: np.ndarray) -> np.ndarray:
    """The part of the way that a reaching hand has covered after that part of the time."""
    return phase * phase * phase * (10 + phase * (6 * phase - 15))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def smooth_noise(rng: np.random.Generator, frames: int, period: float, channels: int) -> np.ndarray:
    """`[frames, channels]` of noise that glides to a new standard normal value every `period` frames."""
    place = np.arange(frames) / period + rng.random()
    knot = place.astype(int)
    values = rng.standard_normal((int(frames / period) + 3, channels), np.float32)
    weight = minimum_jerk(place - knot).astype(np.float32)[:, None]
    return values[knot] + weight * np.diff(values, axis=0)[knot]
