"""What a folder's files hold: in memory if they are small, and otherwise read once into the cache."""

import contextlib
import functools
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hgr_jax.data import lazy
from hgr_jax.data.cache import Cache
from hgr_jax.data.folders.layout import below
from hgr_jax.data.folders.rates import resample
from hgr_jax.data.recordings import read_recording
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import Skeleton

MAX_TOTAL_BYTES = 2**40
_MANY_FILES = 20_000  # Opening and checking so many is slow, however small they are.
_CODE = ("skeletons.py", "data/clock.py", "data/recordings/*.py", "data/folders/contents.py", "data/folders/rates.py")


class Content(NamedTuple):
    """A file's `Frames`, whose arrays may be lazy, and the SHA-256 of their values."""

    digest: str
    frames: np.ndarray
    numbers: np.ndarray
    times: np.ndarray | None = None


class Reader:
    """Reads the files of one folder.

    Args:
        copy_of: What `root` is a temporary copy of. Its files' dates then say nothing, and their bytes are compared.
    """

    def __init__(self, root: Path, skeleton: Skeleton, hand: str | None, copy_of: str | None) -> None:
        self._root, self._copy_of, self._sensor = root, copy_of, (skeleton, hand)
        self._cache: Cache | None = None

    def read(self, files: Sequence[Path]) -> list[Content]:
        size = sum(map(_size, files))
        if size > MAX_TOTAL_BYTES:
            raise HgrError(f"{self._root} is over the limit of {MAX_TOTAL_BYTES / 2**40:g} TiB. Train on a part.")
        if size <= lazy.LARGE and len(files) <= _MANY_FILES and (contents := self._in_memory(files)):
            return contents
        self._cache = Cache((self._copy_of or str(self._root.resolve()), *self._sensor), _CODE)
        jobs = {self._key(file): file for file in files}
        found = self._cache.get(functools.partial(_parse, *self._sensor), jobs, _size, "Reading files")
        return [Content(*each) for each in found]

    def at_rate(self, jobs: Sequence[tuple[Path, Content]], fps: float) -> Iterator[tuple[np.ndarray, ...]]:
        """`resample` of each of these files, which have times and are no copies of each other."""
        work = functools.partial(_resample, fps)
        if self._cache and jobs:
            keyed = {f"{job[1].digest} {_digest(job[1].times)} {float(fps)}": job for job in jobs}
            found = self._cache.get(work, keyed, lambda job: job[1].frames.nbytes, "Resampling files")
            return (each[1:] for each in found)
        return (work(job)[1:] for job in jobs)

    def _in_memory(self, files: Sequence[Path]) -> list[Content]:
        """Empty if they turn out to be large after all, as compressed files may."""
        contents, size = [], 0
        for file in files:
            contents.append(Content(*_parse(*self._sensor, file)))
            if (size := size + contents[-1].frames.nbytes) > lazy.LARGE:
                return []
        return contents

    def _key(self, file: Path) -> str:
        """Changes when the file does. Copying may keep a file's date, but not that of its last change of status."""
        stamp = ""
        with contextlib.suppress(OSError):  # Reading the file will say what is wrong with it.
            stamp = " ".join(map(self._stamp, _parts(file)))
        return f"{'/'.join(below(file, self._root))} {hashlib.sha256(stamp.encode()).hexdigest()[:32]}"

    def _stamp(self, file: Path) -> str:
        if not self._copy_of:
            return f"{(status := file.stat()).st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        with file.open("rb") as opened:
            return file.name + hashlib.file_digest(opened, "sha256").hexdigest()


def _parts(file: Path) -> list[Path]:
    return sorted(file.iterdir()) if file.is_dir() else [file]


def _size(file: Path) -> int:
    try:
        return sum(part.stat().st_size for part in _parts(file))
    except OSError:
        return 0


def _digest(array: Any) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()[:32]


def _parse(skeleton: Skeleton, hand: str | None, file: Path) -> tuple[Any, ...]:
    try:
        content = read_recording(file, skeleton, hand=hand)
    except OSError as error:
        raise HgrError(
            f"{file} cannot be read ({error.strerror}). Restore it, or move it out of the folder."
        ) from error
    if np.isnan(content.frames[:, 0, 0]).all():
        raise HgrError(f"{file} has no tracked frame. Remove it, or record it again.")
    return _digest(content.frames), content.frames, content.numbers, *([] if content.times is None else [content.times])


def _resample(fps: float, job: tuple[Path, Content]) -> tuple[None, np.ndarray, np.ndarray]:
    file, content = job
    try:
        return None, *resample(np.asarray(content.frames), np.asarray(content.times), fps)
    except HgrError as error:
        raise HgrError(f"{file}: {error}") from error
