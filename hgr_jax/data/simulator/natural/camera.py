"""People before a webcam, and what MediaPipe makes of them. Its biases were read off real landmarks."""

import dataclasses

import numpy as np

from hgr_jax.data.clock import Clock
from hgr_jax.data.simulator import idle, poses
from hgr_jax.data.simulator.hand import ANGLES, POSE, POSITION, joint_positions, rotation
from hgr_jax.data.simulator.motion import frame_at, log_uniform, play, smooth_noise
from hgr_jax.data.simulator.natural.script import Script
from hgr_jax.data.simulator.sensor import observe
from hgr_jax.data.simulator.subjects import FOCAL_LENGTH, Sitting, random_sitting, random_subject
from hgr_jax.events import Event, gap_frames
from hgr_jax.skeletons import Skeleton

_CAMERA_FPS = (10, 15, 15, 20, 24, 25, 30, 30, 30, 30, 60)
_VIEW = np.array([0.5, 0.375])  # Half the width and height of the picture, in its own units.
_LEAST_SEEN = 0.38  # Of a gesture. With less, no one could name it.


def random_person(rng: np.random.Generator, side: int | None) -> Sitting:
    subject = random_subject(rng, side)
    # MediaPipe puts the thumb's base further out, and the knuckles further apart and further along the fingers.
    bases, bones = subject.hand.bases * [1.06, 1.01, 1], subject.hand.bones.copy()
    bases[0] *= rng.uniform(1.1, 1.45)
    bones[:, 0] *= rng.uniform(0.86, 1)
    subject = dataclasses.replace(
        subject,
        hand=dataclasses.replace(subject.hand, bases=bases, bones=bones),
        tempo=log_uniform(rng, 0.6, 1.3),
        accent=1.5 * subject.accent,
        wrist_use=rng.uniform(0.15, 0.7),
    )
    sitting = random_sitting(rng, subject)
    return dataclasses.replace(sitting, distance=log_uniform(rng, 0.35, 1.4), haste=rng.uniform(0.28, 0.55))


def film(
    rng: np.random.Generator, sitting: Sitting, script: Script, skeleton: Skeleton, fps: float
) -> tuple[np.ndarray, tuple[Event, ...]]:
    """The frames of a camera with a rate of its own, resampled to `fps`, and the gestures that they show."""
    rate, hand = float(rng.choice(_CAMERA_FPS)), sitting.subject.hand
    count = frame_at(script.now, rate)
    states = play(script.first, script.moves, range(count), rate) + idle.sway(rng, sitting, count, rate)
    states[:, :2] += rng.uniform(-0.4, 0.4, 2) * _VIEW * sitting.distance / FOCAL_LENGTH
    states[:, 2] = np.maximum(states[:, 2], 0.2 - sitting.distance)
    speed = np.linalg.norm(np.gradient(states[:, POSITION], axis=0), axis=-1) * rate
    states += _misreadings(rng, states, speed, rate)
    states[:, POSE] += sitting.subject.accent
    frames = observe(rng, joint_positions(hand, states), skeleton, sitting, rate, log_uniform(rng, 0.4, 1.8))
    if skeleton.unit is None and skeleton.dimensions == 3:
        # It flattens depth, so a hand that points at the camera seems small. And whatever the pose, it takes the
        # fingers to be nearer than they are.
        reach = np.linalg.norm(frames - frames[:, :1], axis=-1)
        doubt = rng.uniform(0.02, 0.12) * smooth_noise(rng, count, rate, 1)
        lean = rng.uniform(0, 0.27) + doubt + 0.03 * smooth_noise(rng, count, rate, frames.shape[1])
        frames[..., 2] = frames[..., 2] * rng.uniform(0.1, 1.0) - skeleton.axes[2] * lean * reach

    times = np.arange(count) / rate
    lost = (np.abs(states[:, :2]) * FOCAL_LENGTH > _VIEW * (sitting.distance + states[:, 2:3])).any(1)
    blurs = times[rng.random(count) < 0.8 * rng.random() ** 3 * speed / rate]
    for start, end in [*script.unseen, *zip(blurs, blurs + rng.uniform(0.05, 0.3, len(blurs)), strict=True)]:
        lost |= (times >= start) & (times < end)
    frames[lost] = np.nan
    if rate > 20 and rng.random() < 0.2:  # A driver that repeats pictures.
        frames = frames[np.maximum.accumulate(np.arange(count) * (rng.random(count) > 0.3))]
    frames = Clock(fps).resample(frames, times)[0]
    return frames, _shown(script, ~np.isnan(frames).any((1, 2)), fps)


def _misreadings(rng: np.random.Generator, states: np.ndarray, speed: np.ndarray, rate: float) -> np.ndarray:
    """Errors of pose and orientation. They grow with blur, and as the hand turns its edge or its tips to the camera."""
    hidden = 1 - np.abs(rotation(states[:, ANGLES])[:, 2, 2])
    doubt = log_uniform(rng, 0.3, 2.0) * (0.15 + hidden**2 + np.minimum(speed, 1.5))
    doubt *= 1 + 3 * (smooth_noise(rng, len(states), 0.2 * rate, 1)[:, 0] > 1.9)
    quick, slow = (smooth_noise(rng, len(states), period * rate, states.shape[1]) for period in (0.08, 0.7))
    return doubt[:, None] * (quick + 1.5 * slow) * np.concatenate([[0.001] * 3, [2.0] * 4, 0.8 * poses.LOOSENESS])


def _shown(script: Script, seen: np.ndarray, fps: float) -> tuple[Event, ...]:
    """Each gesture, cut to its longest stretch that a tracker would follow."""
    events: list[Event] = []
    for label, first, last in script.events:
        start, end = max(frame_at(first, fps), events[-1].end if events else 0), frame_at(last, fps)
        frames = start + np.flatnonzero(seen[start:end])
        own = max(np.split(frames, 1 + np.flatnonzero(np.diff(frames) > gap_frames(fps) + 1)), key=len)
        if len(own) and own[-1] + 1 - own[0] >= _LEAST_SEEN * (end - start):
            events.append(Event(label, int(own[0]), int(own[-1]) + 1))
    return tuple(events)
