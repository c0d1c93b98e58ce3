"""What a tracker reports of the true joints: its own selection, axes and unit, and its errors."""

import numpy as np

from hgr_jax.data.simulator.hand import JOINTS
from hgr_jax.data.simulator.motion import smooth_noise
from hgr_jax.data.simulator.subjects import FOCAL_LENGTH, Sitting
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import Skeleton

_SIDES = {"left": -1, "right": 1}
_WRIST = JOINTS.index("wrist")

# Runs of lost frames a second: for a still hand, and the rise for each metre a second, as blur defeats the tracker.
_LOSS_RATE, _LOSS_RATE_BY_SPEED = 0.03, 0.35
_LONGEST_LOSS = 0.1


def side_of(hand: str) -> int:
    if hand not in _SIDES:
        raise HgrError(f"There is no hand named {hand!r}. Choose 'left' or 'right'.")
    return _SIDES[hand]


def observe(
    rng: np.random.Generator, joints: np.ndarray, skeleton: Skeleton, sitting: Sitting, fps: float, noise: float
) -> np.ndarray:
    """Turns true `[time, joint, xyz]` positions, in the order of `JOINTS`, into the frames of that skeleton."""
    places, sources = _match(skeleton, sitting.subject.hand.side)
    in_picture = skeleton.unit is None
    # The wrist goes first whether or not the skeleton has one, as a picture's depths are measured from it.
    seen = joints[:, [_WRIST, *sources]]
    seen += _errors(rng, seen.shape, fps, noise, depth_factor=2.5 if in_picture else 1.2)
    if skeleton.unit is None:
        seen[:, 1:][:, np.equal(sources, _WRIST)] = seen[:, :1]
        seen = _project(seen, sitting.distance, depth_scale=1 - min(noise, 1) * rng.uniform(0, 0.6))
        seen = seen * np.array(skeleton.axes, np.float32) + np.array([0.5, 0.5, 0], np.float32)
    else:
        seen *= np.array(skeleton.axes, np.float32) / skeleton.unit

    # A two-handed sensor reports zeros for the hand that it does not see.
    frames = np.zeros((len(joints), skeleton.num_joints, 3), np.float32)
    frames[:, places, : skeleton.dimensions] = seen[:, 1:, : skeleton.dimensions]
    frames[_lost(rng, joints[:, JOINTS.index("palm")], fps, noise)] = np.nan
    return frames


def _names(skeleton: Skeleton) -> tuple[list[str], bool]:
    """The joints' names without a side, and whether they had one."""
    two_handed = {joint.partition("_")[0] for joint in skeleton.joints} == set(_SIDES)
    return [joint.partition("_")[2] if two_handed else joint for joint in skeleton.joints], two_handed


def can_simulate(skeleton: Skeleton) -> bool:
    return set(_names(skeleton)[0]) <= set(JOINTS)


def _match(skeleton: Skeleton, side: int) -> tuple[list[int], list[int]]:
    """The skeleton's joints that belong to the performing hand, and the place of each in `JOINTS`."""
    names, two_handed = _names(skeleton)
    if unknown := [joint for joint, name in zip(skeleton.joints, names, strict=True) if name not in JOINTS]:
        raise HgrError(
            f"The simulator makes hands only, and skeleton {skeleton.name!r} has a joint named {unknown[0]!r}. "
            f"Choose a hand skeleton such as 'mediapipe', or name the joints from: {', '.join(JOINTS)}. "
            "With two hands, start every name with 'left_' or 'right_'."
        )
    places = [
        place
        for place, joint in enumerate(skeleton.joints)
        if not two_handed or _SIDES[joint.partition("_")[0]] == side
    ]
    return places, [JOINTS.index(names[place]) for place in places]


def _errors(
    rng: np.random.Generator, shape: tuple[int, ...], fps: float, noise: float, depth_factor: float
) -> np.ndarray:
    """Metres of error: jitter and slow drift in each joint, and a tremble of the whole hand."""
    frames, joints, _ = shape
    jitter, drift, tremble = noise * rng.uniform([0.0003, 0.0005, 0.0002], [0.0015, 0.002, 0.001])
    errors = float(jitter) * rng.standard_normal(shape, np.float32)
    errors += float(drift) * smooth_noise(rng, frames, 1.5 * fps, 3 * joints).reshape(shape)
    errors += float(tremble) * rng.standard_normal((frames, 1, 3), np.float32)
    errors[..., 2] *= depth_factor
    return errors


def _project(joints: np.ndarray, distance: float, depth_scale: float) -> np.ndarray:
    """A pinhole view about the picture's centre, with depth from the first joint at about the scale of x and y."""
    scale = FOCAL_LENGTH / (distance + joints[..., 2:])
    picture = joints * scale
    picture[..., 2] = (joints[..., 2] - joints[:, :1, 2]) * scale[:, :1, 0] * depth_scale
    return picture


def _lost(rng: np.random.Generator, path: np.ndarray, fps: float, noise: float) -> np.ndarray:
    """Which frames the tracker misses. It never misses the first, so that every example shows a hand."""
    speed = np.linalg.norm(np.diff(path, axis=0), axis=-1) * fps
    chance = noise * (_LOSS_RATE + _LOSS_RATE_BY_SPEED * speed) / fps
    lost = np.zeros(len(path), bool)
    for start in 1 + np.flatnonzero(rng.random(len(speed)) < chance):
        if not lost[start - 1]:
            lost[start : start + rng.integers(max(1, round(_LONGEST_LOSS * fps))) + 1] = True
    return lost
