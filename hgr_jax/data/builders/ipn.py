"""IPN HandS: the corrected landmarks and labels of the IPN Hand videos."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np
import tensorflow_datasets as tfds

from hgr_jax.data.benchmarks.sources import MAX_FILE_BYTES, find_files
from hgr_jax.data.builders.base import Benchmark, Files
from hgr_jax.data.camera import to_square
from hgr_jax.data.files import MIB, parse_json, read_text
from hgr_jax.data.types import Recording
from hgr_jax.errors import HgrError
from hgr_jax.events import Event
from hgr_jax.skeletons import SKELETONS

_VIDEO = r"(?P<subject>[^_]+_\d+)_(?P<hand>[LR])_#\d+"
_HANDS = {"L": "Left", "R": "Right"}
_PICTURE = (480, 640)


class Ipn(Benchmark):
    """IPN HandS: the gesturing hand in 200 webcam videos of 50 people, with gestures of 14 classes."""

    VERSION = tfds.core.Version("1.0.0")
    EXAMPLE = Recording
    SKELETON = SKELETONS["mediapipe"]
    FPS = 30.0
    LABELS = (
        *("Point (one finger)", "Point (two fingers)", "Click (one finger)", "Click (two fingers)"),
        *("Throw Up", "Throw Down", "Throw Left", "Throw Right", "Open Twice"),
        *("Double Click (one finger)", "Double Click (two fingers)", "Zoom In", "Zoom Out", "Grab"),
    )
    COUNTS: ClassVar[Mapping[str, int]] = {"train": 148, "test": 52}
    FILES = rf"(train|test)_list\.txt|{_VIDEO}\.(txt|json)"
    MOST_BYTES = 32768 * MIB  # A folder may hold all three sets of landmarks, which are 2 GB even when compressed.
    HOMEPAGE = "https://github.com/GibranBenitez/IPN-hand/blob/master/README_HandS.md"
    ARCHIVES = ("IPN_HandS_annotations.zip", "IPN_HandS_landmarks_GT.zip")
    TERMS = "Creative Commons Attribution 4.0. Its authors ask for both papers to be cited."
    CITATION = """@article{benitez2025ipnhands,
      author = {Benitez-Garcia, G. and Olivares-Mercado, J. and Sanchez-Perez, G. and Takahashi, H.},
      title = {{IPN HandS}: Efficient annotation tool and dataset for skeleton-based hand gesture recognition},
      journal = {Applied Sciences},
      volume = {15},
      number = {11},
      pages = {6321},
      year = {2025}
    }
    @inproceedings{benitez2021ipnhand,
      author = {Benitez-Garcia, G. and Olivares-Mercado, J. and Sanchez-Perez, G. and Yanai, K.},
      title = {{IPN Hand}: A video dataset and benchmark for real-time continuous hand gesture recognition},
      booktitle = {International Conference on Pattern Recognition},
      year = {2021}
    }"""

    def read_split(self, folder: Path, split: str) -> Iterator[Recording]:
        files = Files(self, folder, find_files(folder, self.FILES), parts=2)
        for place, words in self.read_rows(files[f"splits/{split}_list.txt"]):
            if not (video := re.match(_VIDEO, words[0])):
                raise HgrError(f"{place}: expected a video's name, such as 1CM1_1_R_#217. {self.where_to_get()}")
            path = files[f"landmarks_gt/{video[0]}.json"]
            frames = self._read_frames(path, video[0], _HANDS[video["hand"]])
            events = self._read_events(files[f"temporal_annotations/{video[0]}.txt"], len(frames))
            yield Recording(video[0], frames, events, video["subject"])

    def _read_frames(self, path: Path, video: str, side: str) -> np.ndarray:
        pictures, joints = parse_json(read_text(path, MAX_FILE_BYTES), path), range(self.SKELETON.num_joints)
        try:
            frames = np.full((len(pictures), len(joints), 3), np.nan)
            for number, frame in enumerate(frames, 1):
                hands = pictures[f"{video}_{number:06}.jpg"]["hand_landmarks"]
                if own := [hand["landmarks"] for hand in hands if hand["handedness"] == side]:
                    frame[:] = np.reshape([own[0][str(joint)] for joint in joints], frame.shape)
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else "a hand is not 21 points of x, y and z"
            raise HgrError(f"{path} is not as IPN HandS describes it: {cause}. {self.where_to_get()}") from error
        if np.isnan(frames).all():
            raise HgrError(f"{path} never shows the {side.lower()} hand that its name gives. {self.where_to_get()}")
        return to_square(frames, _PICTURE)

    def _read_events(self, path: Path, length: int) -> tuple[Event, ...]:
        """The segments count from 1, include their ends, and cover every frame. Class 0 is no gesture."""
        events, reached = [], 0
        for place, words in self.read_rows(path):
            row = re.fullmatch(r"(\d{1,2}),(\d{1,9}),(\d{1,9})", "".join(words))
            label, first, last = map(int, row.groups()) if row else (0, 0, 0)
            if label > len(self.LABELS) or not reached + 1 == first <= last:
                raise HgrError(
                    f"{place}: expected a class from 0 to {len(self.LABELS)}, the first frame {reached + 1} and a last "
                    f"frame. {self.where_to_get()}"
                )
            if label:
                events.append(Event(self.LABELS[label - 1], first - 1, last))
            reached = last
        if abs(reached - length) > 1:  # The counts of the original release differ by one in some videos.
            raise HgrError(f"{path} covers {reached} frames, but its video has {length}. {self.where_to_get()}")
        return tuple(events)
