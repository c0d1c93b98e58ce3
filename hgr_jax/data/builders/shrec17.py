"""SHREC'17, with its official split."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

import tensorflow_datasets as tfds

from hgr_jax.data.builders.base import NO_LICENCE, Benchmark
from hgr_jax.data.recordings import read_recording
from hgr_jax.data.types import Clip
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import SKELETONS

_GESTURES = (
    *("Grab", "Tap", "Expand", "Pinch", "Rotation CW", "Rotation CCW"),
    *("Swipe Right", "Swipe Left", "Swipe Up", "Swipe Down", "Swipe X", "Swipe +", "Swipe V", "Shake"),
)
_FINGERS = ("one finger", "whole hand")


class Shrec17(Benchmark):
    """SHREC'17: 2800 clips of one hand, in 14 gestures that are each made with one finger and with the whole hand."""

    VERSION = tfds.core.Version("1.0.0")
    EXAMPLE = Clip
    SKELETON = SKELETONS["shrec17"]
    FPS = 30.0
    LABELS = tuple(f"{gesture} ({fingers})" for gesture in _GESTURES for fingers in _FINGERS)
    COARSE = tuple(gesture for gesture in _GESTURES for _ in _FINGERS)
    COUNTS: ClassVar[Mapping[str, int]] = {"train": 1960, "test": 840}
    FILES = r"(skeletons_world|train_gestures|test_gestures)\.txt"
    HOMEPAGE = "http://www-rech.telecom-lille.fr/shrec2017-hand/"
    ARCHIVES = ("HandGestureDataset_SHREC2017.tar.gz",)
    TERMS = NO_LICENCE
    CITATION = """@inproceedings{desmedt2017shrec,
      author = {De Smedt, Q. and Wannous, H. and Vandeborre, J.-P. and Guerry, J. and Le Saux, B. and Filliat, D.},
      title = {{SHREC}'17 Track: {3D} Hand Gesture Recognition Using a Depth and Skeletal Dataset},
      booktitle = {Eurographics Workshop on 3D Object Retrieval},
      doi = {10.2312/3dor.20171049},
      year = {2017}
    }"""

    def read_split(self, folder: Path, split: str) -> Iterator[Clip]:
        # The grid of subjects and trials is irregular, so the list is the only index.
        listing = self.find_one(folder, f"{split}_gestures.txt")
        for place, words in self.read_rows(listing):
            try:
                gesture, fingers, subject, trial, _, fine, length = map(int, words)
                if not 1 <= fine == 2 * (gesture - 1) + fingers <= len(self.LABELS):
                    raise ValueError(fine)
            except ValueError as error:
                raise HgrError(
                    f"{place}: expected gesture, finger, subject, trial, the two labels that they "
                    f"imply, and a count of frames. {self.where_to_get()}"
                ) from error
            name = f"gesture_{gesture}/finger_{fingers}/subject_{subject}/essai_{trial}"
            path = listing.parent / name / "skeletons_world.txt"
            frames = read_recording(path, self.SKELETON, check=False).frames
            if len(frames) != length:
                raise HgrError(
                    f"{path} has {len(frames)} frames, but {listing.name} says {length}. {self.where_to_get()}"
                )
            yield Clip(name, frames, self.LABELS[fine - 1], str(subject))
