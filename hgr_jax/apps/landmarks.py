"""MediaPipe's hand landmarker."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from hgr_jax.apps.download import landmarker_file as landmarker_file
from hgr_jax.apps.download import not_a_landmarker
from hgr_jax.apps.geometry import Sighting, to_square
from hgr_jax.apps.native import missing_library, quiet, require
from hgr_jax.apps.sources import Shot

cv2, mp = require("cv2"), require("mediapipe")

NO_HAND = "Show the whole hand, in good light and near the camera."

Landmarker = Callable[[Shot], list[Sighting]]


@contextlib.contextmanager
def open_landmarker(path: Path, hands: int) -> Iterator[Landmarker]:
    """A function from each shot of one source, in order, to the hands in it."""
    vision, last = mp.tasks.vision, -1
    model = mp.tasks.BaseOptions(model_asset_buffer=path.read_bytes())
    try:
        with quiet():
            task = vision.HandLandmarker.create_from_options(
                vision.HandLandmarkerOptions(model, vision.RunningMode.VIDEO, num_hands=hands)
            )
    except OSError as error:
        raise missing_library(error) from error
    except (RuntimeError, ValueError) as error:
        raise not_a_landmarker(path) from error

    def find(shot: Shot) -> list[Sighting]:
        nonlocal last
        last = max(round(1000 * shot.time), last + 1)
        image = mp.Image(mp.ImageFormat.SRGB, cv2.cvtColor(shot.picture, cv2.COLOR_BGR2RGB))
        with quiet():
            result = task.detect_for_video(image, last)
        # World landmarks are centred on the hand, so they have no trajectory. And MediaPipe names the hand of someone
        # who faces the camera, whose right is the picture's left: in the picture's axes it has the other hand's shape.
        return [
            Sighting(
                to_square(np.array([(joint.x, joint.y, joint.z) for joint in joints]), shot.picture.shape),
                side.score if side.category_name == "Left" else 1 - side.score,
            )
            for joints, (side, *_) in zip(result.hand_landmarks, result.handedness, strict=True)
        ]

    with task:
        yield find
