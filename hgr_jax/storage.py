"""Places: local paths, and those on Cloud Storage, which `etils.epath` gives the same interface."""

import contextlib
import logging
import os
import posixpath
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from hgr_jax.errors import HgrError


def cache_folder() -> Path:
    """Where this user's compiled code, downloads and cached data are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "hgr_jax").expanduser()


def _with_slashes(place: str | Path) -> str:
    """On Windows, `pathlib` writes even a bucket's path with backslashes."""
    return place.as_posix() if isinstance(place, PurePath) else str(place)


def is_remote(place: str | Path) -> bool:
    return _with_slashes(place).startswith("gs:/")


def join(place: str | Path, *names: str) -> str:
    return "/".join([str(place).rstrip("/"), *filter(None, names)])


@contextlib.contextmanager
def reaching(place: str | Path) -> Iterator[None]:
    """Gives one message for whatever goes wrong inside, if `place` is on a bucket."""
    try:
        yield
    except Exception as error:  # Each client, its HTTP library and Google's login have their own.
        if isinstance(error, HgrError) or not is_remote(place):
            raise
        cause = " ".join(str(error).partition(" [")[0].split())
        remedy = "Check the bucket's name, your credentials and your access to it."
        if isinstance(error, ImportError):
            remedy = "It needs the `gcs` extra. In the checkout, run: pip install '.[gcs]'"
        raise HgrError(f"{place} could not be read or written ({cause}). {remedy}") from error


def is_news(record: logging.LogRecord) -> bool:
    """A log filter for gcsfs and Orbax, which print the traceback of each error that they go on to raise."""
    return not (record.exc_info and (record.name == "gcsfs" or "orbax" in record.pathname))


def _client() -> Any:
    """The gcsfs behind `epath`. It must cache no listing, since TensorStore and other hosts write past it."""
    from etils.epath.backend import fsspec_backend

    logging.getLogger("gcsfs").addFilter(is_news)
    client = fsspec_backend.fs("gs://")
    client.dircache.use_listings_cache = False
    client.invalidate_cache()
    return client


def locate(place: str | Path) -> Path:
    """An absolute path with no `~`, `..` or link in it, as TensorStore needs. `pathlib` turns `gs://` into `gs:/`."""
    if not is_remote(place):
        return Path(place).expanduser().resolve()
    from etils import epath

    path = epath.Path("gs://" + posixpath.normpath(_with_slashes(place).removeprefix("gs:").strip("/")))
    with reaching(path):
        _client().exists(str(path))
    return path  # type: ignore[return-value]


@contextlib.contextmanager
def fetched(place: str | Path) -> Iterator[Path]:
    """A file or folder for readers that need a disk: itself, or a temporary copy if it is remote."""
    if not is_remote(place):
        yield Path(place).expanduser()
        return
    root = str(remote := locate(place)).removeprefix("gs://")
    with tempfile.TemporaryDirectory() as scratch:
        with reaching(remote):
            # These would be a folder's marker, and a name that leads out of the copy.
            names = [name for name in _client().find(root) if not {"", ".."} & set(re.split(r"[/\\]", name))]
            if not names:
                raise HgrError(f"{remote} does not exist, or is empty.")
            _client().get(names, [f"{scratch}/{name}" for name in names])
        yield Path(scratch, root)
