"""Landmarks in a camera's picture: one unit for all axes, and a camera that is turned."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hgr_jax.data.recordings import as_frames
from hgr_jax.data.recordings.lost import zero_absent_parts
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import Skeleton, get_skeleton

_CENTRE = (0.5, 0.5, 0)


def to_square(landmarks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Gives image landmarks one unit on all axes, by centring the picture `[height, width]` in a square.

    MediaPipe measures x and z in widths and y in heights.

    >>> to_square(np.array([1.0, 1.0, 0.25]), (100, 200)).tolist()
    [1.0, 0.75, 0.25]
    """
    height, width = shape[:2]
    return ((landmarks - _CENTRE) * (width, height, width) / max(height, width) + _CENTRE).astype(np.float32)


def rotate_frames(frames: ArrayLike, degrees: int, skeleton: str | Path | Skeleton = "mediapipe") -> np.ndarray:
    """Returns frames `[time, joint, xyz]` as they are once their picture is turned clockwise by a multiple of 90°."""
    if degrees % 90:
        raise HgrError(f"A picture can be turned by a multiple of 90 degrees, not by {degrees}.")
    skeleton = get_skeleton(skeleton)
    rotated = as_frames(frames, skeleton)
    centre, sense = np.float32(_CENTRE[0] * (skeleton.unit is None)), skeleton.axes[0] * skeleton.axes[1]
    for _ in range(int(degrees) // 90 % 4):
        x, y, z = np.moveaxis(rotated, -1, 0)
        turned = np.stack([centre + sense * (y - centre), centre - sense * (x - centre), z], axis=-1)
        rotated = zero_absent_parts(turned, skeleton)
    return rotated
