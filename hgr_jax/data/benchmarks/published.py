"""A benchmark as it was published: in a user's folder or archive, in TFDS's `manual_dir`, or on its server."""

import contextlib
import dataclasses
import functools
import logging
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hgr_jax.data.benchmarks import sources
from hgr_jax.errors import HgrError

if TYPE_CHECKING:
    from hgr_jax.data.builders.base import Benchmark

logger = logging.getLogger(__name__)

_ARCHIVE_SUFFIX = r"\.(zip|tgz|tar(\.\w+)?)"


@dataclasses.dataclass(frozen=True)
class Published:
    """The archives and the unpacked files of a benchmark that `path` stands for."""

    builder: type["Benchmark"]
    path: Path
    archives: list[Path]
    files: list[Path]

    @functools.cached_property
    def fingerprint(self) -> str:
        sources.check_sizes(self.archives, self.files, self.builder.MOST_BYTES)
        return sources.fingerprint([*self.archives, *self.files], self.path if self.path.is_dir() else self.path.parent)

    @contextlib.contextmanager
    def unpacked(self, folder: Path) -> Iterator[Path]:
        """A folder with the files somewhere under it: `path`, or `folder` where there are archives to unpack."""
        if not self.archives:
            yield self.path
            return
        for archive in self.archives:
            sources.unpack(archive, folder / archive.name, self.builder.FILES, self.builder.MOST_BYTES)
        if self.files and not sources.find_files(folder, re.escape(self.builder.LOOSE_FILE)):
            shutil.copyfile(self.files[0], folder / self.builder.LOOSE_FILE)
        try:
            if not sources.find_files(folder, self.builder.FILES):
                raise _no_files(self.builder, folder)
            yield folder
        except HgrError as error:
            # That folder is about to go, so name the places as they are in the user's archives.
            message = str(error).replace(f"{folder}{os.sep}", f"{self.archives[0].parent}{os.sep}")
            raise HgrError(message.replace(str(folder), " with ".join(map(str, self.archives)))) from error


def at(builder: type["Benchmark"], path: Path) -> Published:
    """The benchmark in a folder or an archive, which must hold it."""
    if not path.exists():
        raise HgrError(f"{path} does not exist. {builder.where_to_get()}")
    if not (found := _search(builder, path)):
        raise _no_files(builder, path)
    return found


def obtain(builder: type["Benchmark"], manual_dir: Path, downloads: Path, *, is_default: bool) -> Published:
    """The benchmark in `manual_dir`, or else its official files, saved into the new folder `downloads`.

    Data sets share a `manual_dir`, so a folder or an archive with the benchmark's name comes first. In the default one
    nothing else stands in for a download, since both contests publish a `training_set.zip`.
    """
    name = builder.published_name()
    # One of several official archives is not the whole benchmark.
    own = f"({_stems(builder) if len(builder.ARCHIVES) == 1 else name})({_ARCHIVE_SUFFIX})?"
    places = [path for path in sorted(manual_dir.glob("*")) if re.fullmatch(own, path.name)]
    if not (is_default and builder.URLS):
        places.append(manual_dir)
    for place in places:
        if found := _search(builder, place):
            return found
    remedy = f"{builder.where_to_get()} Or put its files in {manual_dir / name}."
    if not builder.URLS:
        raise HgrError(f"{name} is not prepared and has no official download. {remedy}")
    downloads.mkdir()
    for url in builder.URLS:
        logger.info("Downloading %s.", url)
        try:
            sources.download(url, downloads / posixpath.basename(url))
        except OSError as error:
            raise HgrError(f"Could not download {url} ({error}). {remedy}") from error
    return at(builder, downloads)


def _search(builder: type["Benchmark"], path: Path) -> Published | None:
    if path.is_file():
        beside = path.parent / builder.LOOSE_FILE
        return Published(builder, path, [path], [beside] if beside.is_file() and beside != path else [])
    files = sources.find_files(path, builder.FILES)
    if any(file.name != builder.LOOSE_FILE for file in files):
        return Published(builder, path, [], files)
    official = set(map(posixpath.basename, builder.URLS)) - {builder.LOOSE_FILE}
    stems = f"({_stems(builder)})"
    # A RAR counts only where there is nothing else, so that the refusal can say what to do with it.
    names = "|".join([*map(re.escape, official), stems + _ARCHIVE_SUFFIX]), stems + r"\.(rar|7z)"
    found = ([file for file in path.glob("*") if re.fullmatch(each, file.name, re.IGNORECASE)] for each in names)
    archives = sorted(next(filter(None, found), []))
    return Published(builder, path, archives, files) if archives or files else None


def _stems(builder: type["Benchmark"]) -> str:
    return "|".join([builder.published_name(), *(name.partition(".")[0] for name in builder.ARCHIVES)])


def _no_files(builder: type["Benchmark"], path: Path) -> HgrError:
    return HgrError(f"{path} holds no files of {builder.published_name()}. {builder.where_to_get()}")
