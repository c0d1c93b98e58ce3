"""The First-Person Hand Action benchmark, with its 1:1 split for action recognition."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

import tensorflow_datasets as tfds

from hgr_jax.data.benchmarks.sources import find_files
from hgr_jax.data.builders.base import Benchmark, Files
from hgr_jax.data.recordings import read_recording
from hgr_jax.data.types import Clip
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import SKELETONS

_SPLITS = "data_split_action_recognition.txt"
_HEADERS = {"Training": "train", "Test": "test"}
_CLIP = re.compile(r"Subject_(\d+)/(\w+)/\d+")


class Fpha(Benchmark):
    """FPHA: 1175 clips of a right hand in 45 everyday actions with objects, seen from the shoulder."""

    VERSION = tfds.core.Version("1.0.0")
    EXAMPLE = Clip
    SKELETON = SKELETONS["fpha"]
    FPS = 30.0
    LABELS = (
        *("charge_cell_phone", "clean_glasses", "close_juice_bottle", "close_liquid_soap", "close_milk"),
        *("close_peanut_butter", "drink_mug", "flip_pages", "flip_sponge", "give_card", "give_coin", "handshake"),
        *("high_five", "light_candle", "open_juice_bottle", "open_letter", "open_liquid_soap", "open_milk"),
        *("open_peanut_butter", "open_soda_can", "open_wallet", "pour_juice_bottle", "pour_liquid_soap", "pour_milk"),
        *("pour_wine", "prick", "put_salt", "put_sugar", "put_tea_bag", "read_letter", "receive_coin", "scoop_spoon"),
        *("scratch_sponge", "sprinkle", "squeeze_paper", "squeeze_sponge", "stir", "take_letter_from_enveloppe"),
        *("tear_paper", "toast_wine", "unfold_glasses", "use_calculator", "use_flash", "wash_sponge", "write"),
    )
    COUNTS: ClassVar[Mapping[str, int]] = {"train": 600, "test": 575}
    FILES = r"(skeleton|data_split_action_recognition)\.txt"
    HOMEPAGE = "https://guiggh.github.io/publications/first-person-hands/"
    ARCHIVES = ("Hand_pose_annotation_v1.zip",)
    LOOSE_FILE = _SPLITS
    TERMS = "By application, for non-commercial academic research only. It may not be passed on or modified."
    CITATION = """@inproceedings{garciahernando2018first,
      author = {Garcia-Hernando, G. and Yuan, S. and Baek, S. and Kim, T.-K.},
      title = {First-Person Hand Action Benchmark with {RGB-D} Videos and {3D} Hand Pose Annotations},
      booktitle = {IEEE Conference on Computer Vision and Pattern Recognition},
      year = {2018}
    }"""

    def read_split(self, folder: Path, split: str) -> Iterator[Clip]:
        files = Files(self, folder, find_files(folder, r"skeleton\.txt"), parts=4)
        section = None
        for place, (name, *_) in self.read_rows(self.find_one(folder, _SPLITS)):
            if name in _HEADERS:
                section = _HEADERS[name]
            elif not (section and (match := _CLIP.fullmatch(name)) and match[2] in self.LABELS):
                raise HgrError(
                    f"{place}: expected `Training` or `Test`, and under each `Subject_N/ACTION/TAKE label` with one of "
                    f"the 45 actions. {self.where_to_get()}"
                )
            elif section == split:
                frames = read_recording(files[f"{name}/skeleton.txt"], self.SKELETON, check=False).frames
                yield Clip(name, frames, match[2], match[1])
