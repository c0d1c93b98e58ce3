"""How MediaPipe's results become `mediapipe` frames. docs/live.md gives the reasons."""

from typing import NamedTuple

import numpy as np

from hgr_jax.data.camera import to_square as to_square
from hgr_jax.ops.invariants import hand_size
from hgr_jax.skeletons import get_skeleton

SKELETON = get_skeleton("mediapipe")
TWO_HANDS = get_skeleton("mediapipe_two_hands")
OTHER_HAND = {"left": "right", "right": "left"}
BOTH = "both"


class Sighting(NamedTuple):
    """One hand in one picture.

    Attributes:
        frame: `[joint, xyz]`, in the square that `to_square` describes.
        rightness: The probability that the frame has the shape of a performer's right hand, as a mirror shows it.
    """

    frame: np.ndarray
    rightness: float


def to_pixels(frames: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`[..., xyz]` in the square to `[..., xy]` in a picture `[height, width]`."""
    height, width = shape[:2]
    return (frames[..., :2] - 0.5) * max(height, width) + (width / 2, height / 2)


def floor_of(shape: tuple[int, ...]) -> float:
    """The y of the picture's lower edge."""
    return float(to_square(np.ones(3), shape)[1])


def size_of(frame: np.ndarray) -> float:
    """The size of the hand in one frame."""
    return float(hand_size(frame, SKELETON))
