"""SHREC'21, with the revised labels."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

import tensorflow_datasets as tfds

from hgr_jax.data.builders.base import NO_LICENCE, Benchmark
from hgr_jax.data.contest import read_contest
from hgr_jax.data.recordings import read_recording
from hgr_jax.data.sources import find_files
from hgr_jax.data.types import Recording
from hgr_jax.errors import HgrError
from hgr_jax.metrics.matching import CONTEST_LABELS
from hgr_jax.skeletons import SKELETONS

_ANNOTATIONS = {"train": "annotations_revised_training.txt", "test": "annotations_revised.txt"}


class Shrec21(Benchmark):
    """SHREC'21: 180 Leap Motion recordings of one hand, with gestures of 17 classes amid other movement."""

    VERSION = tfds.core.Version("1.0.0")
    EXAMPLE = Recording
    SKELETON = SKELETONS["leap"]
    FPS = 50.0
    LABELS = CONTEST_LABELS["shrec21"]
    PROTOCOL = "shrec21"
    COUNTS: ClassVar[Mapping[str, int]] = {"train": 108, "test": 72}
    GESTURES: ClassVar[Mapping[str, int]] = {"train": 408, "test": 270}
    FILES = r"(\d+|annotations_revised(_training)?)\.txt"
    HOMEPAGE = "https://univr-vips.github.io/Shrec21/"
    URLS = (f"{HOMEPAGE}training_set.zip", f"{HOMEPAGE}test_set.zip")
    TERMS = NO_LICENCE
    CITATION = """@article{caputo2021shrec,
      author = {Caputo, A. and Giachetti, A. and Soso, S. and Pintani, D. and others},
      title = {{SHREC} 2021: Skeleton-based hand gesture recognition in the wild},
      journal = {Computers \\& Graphics},
      volume = {99},
      year = {2021}
    }"""

    def read_split(self, folder: Path, split: str) -> Iterator[Recording]:
        path = self.find_one(folder, _ANNOTATIONS[split])
        annotations = read_contest(path, "shrec21")
        labels = [event.label for events in annotations.values() for event in events]
        if unknown := sorted(set(labels) - set(self.LABELS)):
            raise HgrError(f"{path}: {unknown[0]!r} is not one of the revised labels. {self.where_to_get()}")
        if len(labels) != self.GESTURES[split]:
            raise HgrError(
                f"{path} has {len(labels)} gestures in place of {self.GESTURES[split]}. {self.where_to_get()}"
            )

        files = {file.stem: file for file in find_files(path.parent, r"\d+\.txt")}
        for name in sorted(annotations, key=lambda name: (len(name), name)):
            if name not in files:
                raise HgrError(f"{path.parent} has no {name}.txt, which {path.name} lists. {self.where_to_get()}")
            frames = read_recording(files[name], self.SKELETON).frames
            # Four official gestures end past the last frame, and stay so for scoring. None starts there.
            if any(event.start >= len(frames) for event in annotations[name]):
                raise HgrError(
                    f"{files[name]} is cut off: its {len(frames)} frames end before its last gesture. "
                    + self.where_to_get()
                )
            yield Recording(name, frames, tuple(annotations[name]))
