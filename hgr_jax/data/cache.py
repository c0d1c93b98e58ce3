"""Arrays that are slow to make, kept in shards on disk and read back lazily.

A shard is a file of raw arrays, and beside it an index that is written last. Neither ever changes. So whatever is
interrupted, deleted or cut off is simply made again.
"""

import contextlib
import functools
import hashlib
import json
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from tqdm import tqdm

from hgr_jax import logs, storage
from hgr_jax.data.files import MIB
from hgr_jax.data.lazy import Store
from hgr_jax.errors import HgrError

KEPT_DAYS = 30
"""A shard that no run has opened for this long is deleted."""

_FORMAT = 1
_SHARD_BYTES = 32 * MIB
_SHARD_JOBS = 2048
_MOST_WORKERS = 16

Work = Callable[[Any], tuple[Any, ...]]
"""`work(job)` gives any value that JSON can hold, and then arrays."""

logger = logging.getLogger(__name__)


class Cache:
    """The shards of one data set. Processes on one machine share them.

    Args:
        identity: All that the arrays depend on beside their keys, as values with a stable `repr`.
        code: Patterns for the library's files that make them. Another version of those has other shards.
    """

    def __init__(self, identity: object, code: Sequence[str]) -> None:
        files = sorted(file for pattern in code for file in Path(storage.__file__).parent.glob(pattern))
        version = repr((_FORMAT, identity, [file.read_bytes() for file in files]))
        self.folder = storage.cache_folder() / "data" / hashlib.sha256(version.encode()).hexdigest()[:16]

    def get(
        self, work: Work, jobs: Mapping[str, Any], size: Callable[[Any], int], title: str, *, parallel: bool = True
    ) -> list[tuple[Any, ...]]:
        """`work` of each job, with lazy arrays. Only the jobs whose keys are new are done.

        Args:
            size: About how many bytes a job handles.
            parallel: Whether other processes may do the jobs.
        """
        found: dict[str, Any] = dict.fromkeys(jobs)
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _locked(self.folder):
                for index in sorted(self.folder.glob("*.json")):
                    _open_shard(index, found)
                if missing := [(key, job) for key, job in jobs.items() if found[key] is None]:
                    _tidy(self.folder)
                    logger.info("%s: %d to do, of %d. The cache is %s.", title, len(missing), len(jobs), self.folder)
                    for index in _write_shards(self.folder, work, _batches(missing, size), title, parallel):
                        _open_shard(index, found)
        except OSError as error:
            raise HgrError(
                f"The cache in {self.folder.parent} cannot be written ({error.strerror or error}). Make room there, or "
                "set XDG_CACHE_HOME to a folder on another disk. The same command then goes on."
            ) from error
        if None in found.values():
            raise HgrError(f"The cache in {self.folder} was deleted while it was written. Run the same command again.")
        return list(found.values())


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=2)
    except filelock.Timeout:
        logger.info("Waiting for another process that is reading the same data.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _open_shard(index: Path, found: dict[str, Any]) -> None:
    """Fills in those of `found` that this shard has. A damaged shard is deleted."""
    shard = index.with_suffix(".bin")
    try:
        size, rows = json.loads(index.read_bytes())
        is_whole = shard.stat().st_size == size
    except (OSError, TypeError, ValueError):
        is_whole = False
    if not is_whole:
        logger.warning("%s is missing or damaged, so its part of the data is read again.", shard)
        index.unlink(missing_ok=True)
        return
    store = functools.cache(lambda kind, *row: Store(functools.partial(_read, str(shard), kind, row), row, kind))
    rows = [row for row in rows if row[0] in found and found[row[0]] is None]
    for key, value, *arrays in rows:
        found[key] = value, *(store(kind, *row).array(offset, length) for offset, kind, length, *row in arrays)
    if rows:
        index.touch()


def _read(shard: str, kind: str, row: tuple[int, ...], offset: int, start: int, stop: int) -> np.ndarray:
    """It maps nothing, since mapped pages count as the process's own memory."""
    values = np.empty((stop - start, *row), kind)
    try:
        with open(shard, "rb") as file:  # noqa: PTH123
            file.seek(offset + start * values[:1].nbytes)
            if file.readinto(values.data) == values.nbytes:
                return values
        cause = "it is cut off"
    except OSError as error:
        cause = error.strerror or str(error)
    raise HgrError(
        f"The cached frames in {shard} cannot be read ({cause}). Run the same command again: it makes them anew, and "
        "training goes on from its last checkpoint."
    )


def _batches(jobs: Iterable[tuple[str, Any]], size: Callable[[Any], int]) -> list[list[tuple[str, Any]]]:
    batches: list[list[tuple[str, Any]]] = []
    filled = _SHARD_BYTES
    for key, job in jobs:
        if filled >= _SHARD_BYTES or len(batches[-1]) == _SHARD_JOBS:
            batches.append([])
            filled = 0
        batches[-1].append((key, job))
        filled += size(job)
    return batches


def _write_shards(folder: Path, work: Work, batches: Sequence[list], title: str, parallel: bool) -> Iterator[Path]:
    import loky  # Unlike `multiprocessing`, it neither copies a process that runs JAX nor runs the user's script again.

    workers = min(loky.cpu_count(), len(batches), _MOST_WORKERS) if parallel else 1
    write = functools.partial(_write_shard, folder, work)
    with contextlib.ExitStack() as stack:
        hidden = False if logs.in_notebook() else None
        bar = stack.enter_context(tqdm(desc=title, total=sum(map(len, batches)), unit="", disable=hidden))
        indices: Iterable[Path] = map(write, batches)
        if workers > 1:
            pool = loky.ProcessPoolExecutor(workers, timeout=30)  # So long, at most, do they outlive a killed parent.
            stack.callback(pool.shutdown, kill_workers=True)
            indices = (future.result() for future in [pool.submit(write, batch) for batch in batches])
        try:
            for batch, index in zip(batches, indices, strict=True):
                bar.update(len(batch))
                yield index
        except loky.BrokenProcessPool as error:
            raise HgrError(f"{title}: a process was killed, perhaps for lack of memory. Run it again.") from error


def _write_shard(folder: Path, work: Work, batch: Sequence[tuple[str, Any]]) -> Path:
    shard, rows = folder / f"{uuid.uuid4().hex}.bin", []
    draft = shard.with_suffix(".draft")
    try:
        with shard.open("wb") as file:
            for key, job in batch:
                value, *arrays = work(job)
                rows.append([key, value])
                for array in arrays:
                    rows[-1].append([file.tell(), array.dtype.str, *array.shape])
                    file.write(np.ascontiguousarray(array).data)
            file.flush()
            os.fsync(file.fileno())
            draft.write_text(json.dumps([file.tell(), rows]), "utf-8")
    except BaseException:
        shard.unlink(missing_ok=True)
        raise
    return draft.replace(shard.with_suffix(".json"))


def _tidy(own: Path) -> None:
    """Deletes unfinished shards and old ones, of every data set that is not being written."""
    for folder in own.parent.iterdir():
        lock = contextlib.nullcontext() if folder == own else filelock.FileLock(folder / ".lock", blocking=False)
        with contextlib.suppress(OSError), lock:
            oldest = time.time() - KEPT_DAYS * 86400
            kept = {index.stem for index in folder.glob("*.json") if index.stat().st_mtime > oldest}
            for file in folder.iterdir():
                if file.suffix in (".bin", ".json", ".draft") and file.stem not in kept:
                    file.unlink()
