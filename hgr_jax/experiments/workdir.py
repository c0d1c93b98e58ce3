"""A run's folder: one run at a time, one config for good, and nothing of the user's overwritten."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from ml_collections import ConfigDict

from hgr_jax.config import flatten
from hgr_jax.data.types import Clip, Examples
from hgr_jax.errors import HgrError

_FREE_KEYS = {"data", "checkpoint_seconds", "score_test"}  # These may change between two starts of one run.
_OUTPUTS = ("model", "metrics.json", "checkpoints", "tensorboard")


def write_json(path: Path, value: Any) -> None:
    """Replaces a file in one step, so that it is never seen half written."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    draft.replace(path)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise HgrError(f"{path} is damaged ({error}). Restore it, or use a new folder.") from error


def fingerprint(examples: Examples) -> str:
    """Changes whenever a frame or a label does."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(np.ascontiguousarray(example.frames, np.float32).data)
        digest.update(repr(example.label if isinstance(example, Clip) else example.events).encode())
    return digest.hexdigest()[:16]


@contextlib.contextmanager
def claim(workdir: Path, config: ConfigDict, train: Examples) -> Iterator[None]:
    """Holds the folder for this run. Refuses one that holds another run's results."""
    workdir.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(workdir / ".lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise HgrError(f"Another process is training in {workdir}. Wait for it, or choose another folder.") from None
    try:
        _record(workdir, json.loads(json.dumps(flatten(config))) | {"training data": fingerprint(train)})
        yield
    finally:
        lock.release()


def _record(workdir: Path, now: dict[str, Any]) -> None:
    file = workdir / "run.json"
    results = [workdir / name for name in _OUTPUTS if _has_content(workdir / name)]
    if not file.exists() and results:
        raise HgrError(f"{results[0]} is not from `hgr train`, and would be overwritten. Choose another folder.")
    if any(path.name != "tensorboard" for path in results):  # A run that failed before any result binds nothing.
        before = read_json(file)
        keys = sorted((before.keys() | now.keys()) - _FREE_KEYS)
        changes = [f"{key}: {before.get(key)!r} -> {now.get(key)!r}" for key in keys if before.get(key) != now.get(key)]
        if changes:
            raise HgrError(f"{workdir} holds a different run ({'; '.join(changes)}). Choose another folder.")
    write_json(file, now)


def _has_content(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()
