"""What the TFDS builders of all benchmarks share. None of it needs TensorFlow."""

import abc
import contextlib
import dataclasses
import importlib.util
import json
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core import writer
from tqdm import tqdm

from hgr_jax.data.benchmarks import example_from_record, published
from hgr_jax.data.benchmarks.sources import find_files
from hgr_jax.data.files import MIB, read_text
from hgr_jax.data.types import Dataset, Example, Examples, Picture, Recording
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import Skeleton

NO_LICENCE = "Published for research, with no stated licence or right to redistribute. Cite its authors."

# Holds the fingerprint of the files that a copy was built from.
_STAMP = "source.sha256"

logger = logging.getLogger(__name__)


def _has_array_record() -> bool:
    """It has no release for Windows."""
    return importlib.util.find_spec("array_record") is not None


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS asks Google Cloud Storage about any data set that is not prepared yet. Ours are not there."""


class _WholeWriter(writer.ExampleWriter):
    def write(self, path: Any, examples: Iterable[Any]) -> Any:
        """TFDS's writer of Parquet silently skips ever more of an iterator's examples, and none of a list's."""
        return super().write(path, list(examples) if self.file_format == tfds.core.FileFormat.PARQUET else examples)


class Benchmark(tfds.core.GeneratorBasedBuilder):
    """A benchmark is a subclass, in a module of this package that has its name in lower case.

    The subclass sets `VERSION` and the attributes below, and writes `read_split`. Its docstring is the description.
    Raise `VERSION` whenever the same files would give other examples, so that prepared copies are built again.

    Attributes:
        EXAMPLE: Whether it holds recordings, clips or pictures.
        PICTURE_SHAPE: The `[height, width, rgb]` of every picture.
        COUNTS: The examples in each official split: `train`, and `test` where there is one.
        FOLDS: The subjects that each fold tests, where the official protocol is cross-validation.
        FILES: A regular expression for the name of every file that `read_split` opens. Only these are unpacked, and
            a change in any of them rebuilds the prepared copy.
        MOST_BYTES: The limit on those files together, where they may pass the usual one.
        URLS: Official files that download without a login.
        ARCHIVES: The names of official archives that have no such link. They may be packed another way.
        LOOSE_FILE: One of `FILES` that is published beside the archives.
        PARENT: The benchmark that a `Derived` one is made from.
    """

    EXAMPLE: ClassVar[type[Example]]
    PICTURE_SHAPE: ClassVar[tuple[int, int, int]]
    SKELETON: ClassVar[Skeleton]
    FPS: ClassVar[float]
    LABELS: ClassVar[tuple[str, ...]]
    COARSE: ClassVar[tuple[str, ...] | None] = None
    PROTOCOL: ClassVar[str] = "strict"
    COUNTS: ClassVar[Mapping[str, int]]
    FOLDS: ClassVar[tuple[tuple[str, ...], ...]] = ()
    FILES: ClassVar[str]
    MOST_BYTES: ClassVar[int] = 0
    HOMEPAGE: ClassVar[str]
    URLS: ClassVar[tuple[str, ...]] = ()
    ARCHIVES: ClassVar[tuple[str, ...]] = ()
    LOOSE_FILE: ClassVar[str] = ""
    PARENT: ClassVar[type["Benchmark"] | None] = None
    CITATION: ClassVar[str]
    TERMS: ClassVar[str]

    # TFDS looks beside the code for checksums, which we have none of, with a package that it does not depend on.
    code_path = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if hasattr(cls, "HOMEPAGE") and not cls.URLS:
            name = cls.published_name()
            cls.MANUAL_DOWNLOAD_INSTRUCTIONS = f"Get {name} from {cls.HOMEPAGE} and put its files in manual_dir/{name}."

    def __init__(
        self, *, files: published.Published | None = None, parent_dir: Path | None = None, **kwargs: Any
    ) -> None:
        """Takes TFDS's arguments, and two with which `hgr prepare` builds a copy outside the data folder.

        Args:
            files: Read in place of `manual_dir` or a download.
            parent_dir: The data folder that holds `PARENT`.
        """
        super().__init__(**kwargs)
        self._files, self._parent_dir = files, parent_dir or Path(self.data_dir_root)
        if not kwargs.get("file_format") and not self.data_path.exists():
            # TFDS's default needs TensorFlow, and its reader of Parquet ignores a slice such as `train[:10]`.
            self.info.set_file_format("array_record" if _has_array_record() else "parquet", override=True)

    @abc.abstractmethod
    def read_split(self, folder: Path, split: str) -> Iterator[Example]:
        """Yields the examples of a split in their official order, from files anywhere under `folder`."""

    @classmethod
    def where_to_get(cls) -> str:
        return f"Get {cls.published_name()} from {cls.HOMEPAGE} and name its folder or archive with --data."

    @classmethod
    def published_name(cls) -> str:
        """`dhg` for `dhg_swipes` too."""
        return cls.name.partition("_")[0]

    @classmethod
    def metadata(cls) -> dict[str, Any]:
        """`info.metadata`, in JSON's types."""
        facts = {"skeleton": dataclasses.asdict(cls.SKELETON), "fps": cls.FPS, "labels": cls.LABELS}
        return json.loads(json.dumps(facts | {"coarse": cls.COARSE, "protocol": cls.PROTOCOL, "folds": cls.FOLDS}))

    @classmethod
    def folder(cls, data_dir: Path) -> Path:
        return data_dir / cls.name / str(cls.VERSION)

    @classmethod
    def is_in(cls, data_dir: Path) -> bool:
        """TFDS moves a copy into place only when it is whole."""
        return (cls.folder(data_dir) / "dataset_info.json").is_file()

    @classmethod
    def stamp(cls, data_dir: Path) -> str:
        """What the copy in `data_dir` was built from, or nothing where that is unknown."""
        path = cls.folder(data_dir) / _STAMP
        return path.read_text("utf-8") if path.is_file() and cls.is_in(data_dir) else ""

    @classmethod
    def stamp_of_derived(cls, data_dir: Path) -> str:
        return f"{cls.stamp(data_dir)} {cls.VERSION}"

    def find_one(self, folder: Path, name: str) -> Path:
        """The only file of this name under `folder`. Top folders differ between copies of a benchmark."""
        return Files(self, folder, find_files(folder, re.escape(name)))[name]

    def read_rows(self, path: Path) -> Iterator[tuple[str, list[str]]]:
        """Yields the place and the words of each line of a list."""
        for number, line in enumerate(read_text(path, 16 * MIB).split("\n"), 1):
            if words := line.split():
                yield f"{path}, line {number}", words

    def check_length(self, recording: Recording, path: Path) -> None:
        # Four gestures of SHREC'21 end past the last frame, and stay so for scoring. None starts there.
        if any(event.start >= len(recording.frames) for event in recording.events):
            raise HgrError(
                f"{path} is cut off: its {len(recording.frames)} frames end before its last gesture. "
                + self.where_to_get()
            )

    def load(self) -> Dataset:
        """Reads the prepared copy into memory."""
        train, test = (self.load_split(split) if split in self.COUNTS else () for split in ("train", "test"))
        return Dataset(
            self.name, self.SKELETON, self.FPS, self.LABELS, train, test, self.COARSE, self.PROTOCOL, self.FOLDS
        )

    def load_split(self, split: str) -> Examples:
        if self.info.file_format not in tfds.core.FileFormat.with_random_access():
            raise HgrError(
                f"The copy in {self.data_dir} is in the format {self.info.file_format.value}, which needs TensorFlow. "
                "Set TFDS_DATA_DIR to another folder."
            )
        if self.info.file_format == tfds.core.FileFormat.ARRAY_RECORD and not _has_array_record():
            raise HgrError(
                f"The copy in {self.data_dir} needs the package array_record, which is not installed and has no "
                "release for Windows. Set TFDS_DATA_DIR to another folder, and prepare the benchmark there."
            )
        source = self.as_data_source(split)
        if len(source) != self.COUNTS[split]:
            raise HgrError(
                f"The copy in {self.data_dir} has {len(source)} of the {self.COUNTS[split]} {split} examples, as after "
                "TFDS's max_examples_per_split. Delete it and prepare it again."
            )
        # A read of everything at once would hold the data in memory three times over.
        batches = (range(start, min(start + 64, len(source))) for start in range(0, len(source), 64))
        records = (record for batch in batches for record in source.__getitems__(batch))
        return tuple(example_from_record(record, self.LABELS) for record in records)

    def download_and_prepare(
        self, *, download_dir: Any = None, download_config: tfds.download.DownloadConfig | None = None, **kwargs: Any
    ) -> None:
        """As in TFDS, but never asks Google Cloud Storage for a ready-made copy, since ours are not there."""
        self._download_config = (download_config or tfds.download.DownloadConfig()).replace(try_download_gcs=False)
        super().download_and_prepare(download_dir=download_dir, download_config=self._download_config, **kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        label = tfds.features.ClassLabel(names=self.LABELS)
        events = tfds.features.Sequence({"label": label, "start": np.int32, "end": np.int32})
        features = {"name": tfds.features.Text(), "subject": tfds.features.Text()}
        if self.EXAMPLE is Picture:
            # Plain zlib is quicker to decode than PNG.
            features["image"] = tfds.features.Tensor(shape=self.PICTURE_SHAPE, dtype=np.uint8, encoding="zlib")
        else:
            shape = (None, self.SKELETON.num_joints, 3)
            features["frames"] = tfds.features.Tensor(shape=shape, dtype=np.float32, encoding="bytes")
        features |= {"events": events} if self.EXAMPLE is Recording else {"label": label}
        return _LocalInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            homepage=self.HOMEPAGE,
            citation=self.CITATION,
            license=self.TERMS,
            metadata=tfds.core.MetadataDict(self.metadata()),
            disable_shuffling=True,
        )

    def _example_writer(self) -> writer.ExampleWriter:
        return _WholeWriter(self.info.file_format)

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        # Reading everything here keeps our messages as they are: TFDS rewrites those raised while it writes.
        with self._origin(Path(dl_manager.download_dir)) as (folder, stamp):
            splits = {split: self._read_whole(folder, split) for split in self.COUNTS}
        (self.data_path / _STAMP).write_text(stamp, "utf-8")
        return {split: self._generate_examples(examples) for split, examples in splits.items()}

    @contextlib.contextmanager
    def _origin(self, download_dir: Path) -> Iterator[tuple[Path, str]]:
        """The folder that `read_split` reads, and the stamp of its content."""
        given = self._download_config.manual_dir
        manual_dir = Path(given or download_dir / "manual").expanduser()
        # TFDS's own downloader has no time limit, and its extractor writes all of an archive, however large.
        with tempfile.TemporaryDirectory(dir=self.data_dir) as scratch:
            downloads = Path(scratch, "downloads")
            files = self._files or published.obtain(type(self), manual_dir, downloads, is_default=not given)
            stamp = files.fingerprint
            logger.info("Preparing %s from %s.", self.name, "its download" if files.path == downloads else files.path)
            with files.unpacked(Path(scratch, "unpacked")) as folder:
                yield folder, stamp

    def _read_whole(self, folder: Path, split: str) -> Examples:
        reading, count = self.read_split(folder, split), self.COUNTS[split]
        examples = list(tqdm(reading, f"Reading {self.name} {split}", count, leave=False, disable=None))
        if len(examples) != count:
            source = f"{self.PARENT.name} gives" if self.PARENT else f"{folder} has"
            raise HgrError(
                f"{source} {len(examples)} {split} examples, but {self.name} has {count}. {self.where_to_get()}"
            )
        return examples

    def _generate_examples(self, examples: Examples) -> Iterator[tuple[int, dict[str, Any]]]:
        for key, example in enumerate(examples):
            record = {field: getattr(example, field) for field in self.info.features}
            record["subject"] = example.subject or ""
            if isinstance(example, Recording):
                record["events"] = [{"label": e.label, "start": e.start, "end": e.end} for e in example.events]
            yield key, record


class Derived(Benchmark):
    """A benchmark that is made from the prepared copy of `PARENT`, so that their files are read only once.

    Put it before `PARENT` among the bases, and the rest is inherited.
    """

    PARENT: ClassVar[type[Benchmark]]

    @abc.abstractmethod
    def derive(self, examples: Any) -> Iterator[Example]:
        """Yields the examples that those of a split of `PARENT` give."""

    def read_split(self, folder: Path, split: str) -> Iterator[Any]:
        return self.derive(self.PARENT(data_dir=folder).load_split(split))

    @contextlib.contextmanager
    def _origin(self, download_dir: Path) -> Iterator[tuple[Path, str]]:
        config = tfds.download.DownloadConfig(manual_dir=self._download_config.manual_dir)
        self.PARENT(data_dir=self._parent_dir).download_and_prepare(download_dir=download_dir, download_config=config)
        yield self._parent_dir, self.PARENT.stamp_of_derived(self._parent_dir)


class Files(dict[str, Path]):
    """Files by the end of their path, with a message for one that is missing or is there twice."""

    def __init__(self, benchmark: Benchmark, folder: Path, paths: Iterable[Path], parts: int = 1) -> None:
        self._benchmark, self._folder = benchmark, folder
        for path in paths:
            name = "/".join(path.absolute().parts[-parts:])
            if self.setdefault(name, path) != path:
                raise HgrError(f"{folder} has {name} twice, as {self[name]} and {path}. Name the folder of one copy.")

    def __missing__(self, name: str) -> Path:
        whole = self._benchmark.published_name()
        raise HgrError(f"{self._folder} has no {name}, so it is not all of {whole}. {self._benchmark.where_to_get()}")
