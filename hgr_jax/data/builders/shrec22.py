"""SHREC'22, with the corrected test labels."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np
import tensorflow_datasets as tfds

from hgr_jax.data.benchmarks.sources import find_files
from hgr_jax.data.builders._contest import Contest
from hgr_jax.data.builders.base import NO_LICENCE, Files
from hgr_jax.data.recordings.text_table import read_text_table
from hgr_jax.errors import HgrError
from hgr_jax.metrics.matching import CONTEST_LABELS
from hgr_jax.skeletons import SKELETONS

_TEST_ANNOTATIONS = "test_annotations_fixed.txt"
_MOST_FRAMES_A_ROW = 10

logger = logging.getLogger(__name__)


class Shrec22(Contest):
    """SHREC'22: 288 HoloLens 2 recordings of one hand, with gestures of 16 classes amid other movement.

    Frames came at irregular times. They are not resampled, since the contest labels and scores by frame number.
    """

    VERSION = tfds.core.Version("1.0.0")
    SKELETON = SKELETONS["hololens2"]
    FPS = 20.0
    LABELS = CONTEST_LABELS["shrec22"]
    PROTOCOL = "shrec22"
    COUNTS: ClassVar[Mapping[str, int]] = {"train": 144, "test": 144}
    GESTURES: ClassVar[Mapping[str, int]] = {"test": 576}
    FILES = r"(\d+|annotations|test_annotations_fixed)\.txt"
    HOMEPAGE = "https://univr-vips.github.io/Shrec22/"
    URLS = (f"{HOMEPAGE}training_set.zip", f"{HOMEPAGE}test_set.zip", HOMEPAGE + _TEST_ANNOTATIONS)
    LOOSE_FILE = _TEST_ANNOTATIONS
    TERMS = NO_LICENCE
    CITATION = """@article{emporio2022shrec,
      author = {Emporio, M. and Caputo, A. and Giachetti, A. and Cristani, M. and others},
      title = {{SHREC} 2022 track on online detection of heterogeneous gestures},
      journal = {Computers \\& Graphics},
      volume = {107},
      pages = {241--251},
      year = {2022}
    }"""

    _has_warned = False

    def find_split(self, folder: Path, split: str) -> tuple[Path, Files]:
        own = [path for path in find_files(folder, self.FILES) if _split_of(path.relative_to(folder)) == split]
        if not own:
            raise HgrError(
                f"{folder} has no recordings in a folder whose name holds `{split}`. Name the one above training_set "
                f"and test_set. {self.where_to_get()}"
            )
        files = Files(self, folder, own)
        return files["annotations.txt"] if split == "train" else self.find_one(folder, _TEST_ANNOTATIONS), files

    def read_frames(self, path: Path) -> np.ndarray:
        table = read_text_table(path)
        joints = self.SKELETON.num_joints
        words = [word[0] for column in range(len(table.names)) if (word := table.first_word(column))]
        if table.width != 2 + 3 * joints or words:
            raise HgrError(
                f"{table.place(min(words, default=0))}: expected a frame, a time, and x, y and z of {joints} joints. "
                + self.where_to_get()
            )
        numbers, seconds = table.values[:, :2].T
        sound = (numbers % 1 == 0) & (np.diff(numbers, prepend=0) >= 0) & (numbers < _MOST_FRAMES_A_ROW * len(numbers))
        if not sound.all():
            raise HgrError(
                f"{table.place(int(np.argmin(sound)))}: the first column does not count frames from 0. "
                + self.where_to_get()
            )
        self._check_rate(numbers, seconds, path)
        frames = np.full((int(numbers[-1]) + 1, joints, 3), np.nan, np.float32)
        frames[numbers.astype(int)] = table.values[:, 2 : table.width].reshape(-1, joints, 3)
        return frames

    def _check_rate(self, numbers: np.ndarray, seconds: np.ndarray, path: Path) -> None:
        duration = seconds[-1] - seconds[0]
        rate = (numbers[-1] - numbers[0]) / duration if duration > 0 else self.FPS
        if not (self._has_warned or self.FPS / 1.5 < rate < self.FPS * 1.5):
            self._has_warned = True
            logger.warning(
                "%s has %.3g frames a second, and %s is taken to have %g. Scores in frames are not affected, but "
                "durations in seconds are.",
                *(path, rate, self.name, self.FPS),
            )


def _split_of(path: Path) -> str | None:
    """Both splits number their recordings from 1, so only the name of a folder or an archive tells them apart."""
    found = re.findall("train|test", str(path.parent).casefold())
    return found[-1] if found else None
