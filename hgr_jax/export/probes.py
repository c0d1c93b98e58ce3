"""Synthetic frames that lead a model of any skeleton through its cases, to check an export on."""

import numpy as np

from hgr_jax.data.simulator import simulate_recording
from hgr_jax.data.task import Task
from hgr_jax.errors import HgrError
from hgr_jax.events import gap_frames
from hgr_jax.export.graphs import SHORT_FRAMES
from hgr_jax.methods.classification import MOST_FRAMES

_MOVES, _GESTURES = 8, 6
_LENGTHS = (1, 2, 20, 35, 50, 80, 120, SHORT_FRAMES, SHORT_FRAMES + 1)


def probe_recordings(task: Task) -> list[np.ndarray]:
    """Movement with every kind of lost frame, and a wild one."""
    recordings = _recordings(task)
    recordings[0][len(recordings[0]) // 16] *= 20
    return recordings


def probe_clips(task: Task) -> list[np.ndarray]:
    """Clips of the usual lengths, and of those at which a clip is treated differently."""
    clips = []
    for frames in _recordings(task):
        starts = np.linspace(0, len(frames), len(_LENGTHS), endpoint=False, dtype=int)[::-1]
        clips += [frames.take(range(at, at + n), 0, mode="wrap") for at, n in zip(starts, _LENGTHS, strict=True)]
    # This one is smooth. Float32 holds a time this late to 1e-4 of a frame, which would show beside a jump.
    clips.append(_movement(task, fps=MOST_FRAMES / 4)[: MOST_FRAMES + 300])
    return [clip for clip in clips if np.nan_to_num(clip).any()]


def _recordings(task: Task) -> list[np.ndarray]:
    """Random movement with gaps, and then simulated gestures or more such movement."""
    fps = min(max(task.fps, 10.0), 60.0)  # Beyond these a recording has too few frames, or takes too long.
    try:
        gestures = simulate_recording(0, task.skeleton, fps=fps, gestures=_GESTURES, hand="right").frames
    except HgrError:  # The simulator makes hands only.
        gestures = _movement(task, fps, 4 * _MOVES)
    return [_with_gaps(_movement(task, fps), task), gestures]


def _movement(task: Task, fps: float, moves: int = _MOVES) -> np.ndarray:
    """A made-up figure that moves to a new place and pose, quickly or slowly, and then holds it."""
    random, count = np.random.default_rng(0), task.skeleton.num_joints
    rest = random.normal(0, 0.04, (count, 3))
    poses = rest + random.normal(0, 0.02, (moves + 1, count, 3)) + random.normal(0, 0.06, (moves + 1, 1, 3))
    ends = np.append(0, random.uniform(0.3, 1.2, 2 * moves + 1).cumsum())
    places = np.interp(np.arange(0, ends[-1], 1 / fps), ends, np.arange(len(ends)) // 2)
    low = np.minimum(places.astype(int), moves - 1)
    share = (1 - np.cos(np.pi * (places - low)))[:, None, None] / 2
    frames = poses[low] + share * (poses[low + 1] - poses[low])
    return (frames + random.normal(0, 3e-4, frames.shape)).astype(np.float32)


def _with_gaps(frames: np.ndarray, task: Task) -> np.ndarray:
    short, zeros, joint, endless, part, long = (np.arange(1, 7) * len(frames)) // 7
    frames[short : short + 2] = np.nan
    frames[zeros : zeros + 2] = 0
    frames[zeros + 2 : zeros + 4] = -999
    frames[joint, -1, 1] = np.nan
    frames[endless, 0, 0] = np.inf
    if len(task.skeleton.parts) > 1:
        frames[part:long, list(task.skeleton.parts[-1])] = 0
        frames[part : part + 3, list(task.skeleton.parts[-1])] = -1
    frames[long : long + gap_frames(task.fps) + 2] = np.nan
    return frames
