"""DHG-14/28, trimmed to its gestures, with one fold for each subject."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

import tensorflow_datasets as tfds

from hgr_jax.data.benchmarks.sources import find_files
from hgr_jax.data.builders.base import NO_LICENCE, Benchmark, Files
from hgr_jax.data.builders.shrec17 import Shrec17
from hgr_jax.data.recordings import read_recording
from hgr_jax.data.types import Clip
from hgr_jax.errors import HgrError

_TRIMS = "informations_troncage_sequences.txt"
_SUBJECTS = 20


class Dhg(Benchmark):
    """DHG-14/28: 2800 clips of one hand. 20 subjects make 14 gestures with one finger and with the whole hand."""

    VERSION = tfds.core.Version("1.0.0")
    EXAMPLE = Clip
    SKELETON = Shrec17.SKELETON
    FPS = Shrec17.FPS
    LABELS = Shrec17.LABELS
    COARSE = Shrec17.COARSE
    COUNTS: ClassVar[Mapping[str, int]] = {"train": 2800}
    FOLDS = tuple((str(subject + 1),) for subject in range(_SUBJECTS))
    FILES = r"(skeleton_world|informations_troncage_sequences)\.txt"
    HOMEPAGE = "http://www-rech.telecom-lille.fr/DHGdataset/"
    ARCHIVES = ("DHG2016.zip",)
    LOOSE_FILE = _TRIMS
    TERMS = NO_LICENCE
    CITATION = """@inproceedings{desmedt2016skeleton,
      author = {De Smedt, Q. and Wannous, H. and Vandeborre, J.-P.},
      title = {Skeleton-Based Dynamic Hand Gesture Recognition},
      booktitle = {IEEE Conference on Computer Vision and Pattern Recognition Workshops},
      year = {2016}
    }"""

    def read_split(self, folder: Path, split: str) -> Iterator[Clip]:
        files = Files(self, folder, find_files(folder, r"skeleton_world\.txt"), parts=5)
        for place, words in self.read_rows(self.find_one(folder, _TRIMS)):
            try:
                gesture, fingers, subject, trial, first, last = map(int, words)
                if not (1 <= gesture <= 14 and fingers in (1, 2) and 1 <= subject <= _SUBJECTS and 0 <= first <= last):
                    raise ValueError(words)
            except ValueError as error:
                raise HgrError(
                    f"{place}: expected gesture, finger, subject, trial, and the first and last frame. "
                    + self.where_to_get()
                ) from error
            name = f"gesture_{gesture}/finger_{fingers}/subject_{subject}/essai_{trial}"
            path = files[f"{name}/skeleton_world.txt"]
            frames = read_recording(path, self.SKELETON, check=False).frames
            if last >= len(frames):
                raise HgrError(
                    f"{path} is cut off: it has {len(frames)} frames, but its gesture ends at frame {last}. "
                    + self.where_to_get()
                )
            yield Clip(name, frames[first : last + 1], self.LABELS[2 * (gesture - 1) + fingers - 1], str(subject))
