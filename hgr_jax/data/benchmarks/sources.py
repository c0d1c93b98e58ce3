"""Finds, fingerprints, downloads and unpacks the files of a benchmark."""

import contextlib
import gzip
import hashlib
import http.client
import lzma
import os
import re
import shutil
import stat
import tarfile
import types
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Generator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any, Self

from tqdm import tqdm

from hgr_jax.data.files import MIB, check_kind
from hgr_jax.errors import HgrError

MAX_FILE_BYTES = 256 * MIB
MAX_BYTES = 4096 * MIB
# Official archives also hold depth images, which are passed over and never written.
MAX_SKIPPED_BYTES = 65536 * MIB
MAX_FILES = 2_000_000
# Tables of numbers shrink less than tenfold, and pictures not at all.
MAX_EXPANSION = 100
_BLOCK = 4096  # What even an empty file takes.
_TIMEOUT_SECONDS = 30

_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError)

Member = tuple[str, int, Callable[[], IO[bytes] | None] | None]


def find_files(folder: Path, pattern: str) -> list[Path]:
    """The files at any depth whose names match a regular expression. Hidden files and folders are passed over."""
    found: list[Path] = []
    visited: set[str] = set()
    count = 0
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in visited else sorted(name for name in folders if not name.startswith("."))
        if real not in visited:
            found += [Path(parent, name) for name in files if _wanted(name, pattern)]
        visited.add(real)
        count += len(files)
        if count > MAX_FILES:
            raise HgrError(f"{folder} holds more than {MAX_FILES:,} files. Name the benchmark's own folder.")
    return sorted(found)


def check_sizes(archives: Sequence[Path], files: Sequence[Path], most: int = 0) -> None:
    """Refuses a source that is far larger than any benchmark, before a byte of it is read."""
    most = most or MAX_BYTES
    for paths, each, together in ((archives, MAX_SKIPPED_BYTES, MAX_SKIPPED_BYTES), (files, MAX_FILE_BYTES, most)):
        total = 0
        for path in paths:
            if not path.is_file():
                raise HgrError(f"{path} is a broken link, or no ordinary file. Copy the benchmark again.")
            size = path.stat().st_size
            total += size
            if size > each or total > together:
                limit = f"{each // MIB} MiB" if size > each else f"{together // MIB} MiB with the files before it"
                raise HgrError(f"{path} is over the limit of {limit}. No benchmark is that large: check the path.")


def fingerprint(files: Sequence[Path], root: Path) -> str:
    """A digest of the files' names and content. Dates would miss a change that keeps them."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(os.fsencode(path.relative_to(root)) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def unpack(archive: Path, folder: Path, pattern: str, most: int = 0) -> None:
    """Writes the files of a zip or tar archive whose names match `pattern`. It never creates a link."""
    check_kind(archive)
    written = skipped = 0
    room = max(MAX_FILE_BYTES, MAX_EXPANSION * archive.stat().st_size)
    folder.mkdir(parents=True)
    try:
        with contextlib.closing(_members(archive)) as members:
            for count, (name, size, open_member) in enumerate(members, 1):
                path = PurePosixPath(name.replace("\\", "/"))
                wanted = not name.endswith("/") and _wanted(path.name, pattern)
                # On Windows any part may name a drive. Elsewhere `a: b` is a name like any other.
                outside = name.startswith(("/", "\\")) or PureWindowsPath(name).is_absolute()
                outside |= any(part == ".." or Path(part).drive for part in path.parts)
                if (outside and not name.endswith("/")) or (wanted and open_member is None):
                    raise HgrError(
                        f"{archive}: {name!r} is a link or points outside the archive, so it is refused. "
                        "Get the archive again from its publisher."
                    )
                written, skipped = written + size * wanted, skipped + size * (not wanted)
                too_much = written > (most or MAX_BYTES) or skipped > MAX_SKIPPED_BYTES or count > MAX_FILES
                if too_much or size * wanted > MAX_FILE_BYTES or written + skipped + count * _BLOCK > room:
                    raise HgrError(
                        f"{archive} expands to far more than any benchmark, so it is refused. "
                        "If you trust it, unpack it yourself and name the folder."
                    )
                if wanted and open_member and (content := open_member()):
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    with content, (folder / path).open("wb") as file:
                        shutil.copyfileobj(content, file)
    except RuntimeError as error:
        raise HgrError(
            f"{archive} has a password or an unusual compression. Unpack it yourself, and name the folder."
        ) from error
    except _DAMAGED as error:
        raise HgrError(
            f"{archive} is cut off, damaged, or not a zip or tar archive. Get it again, or name an unpacked folder."
        ) from error


def download(url: str, path: Path) -> None:
    """Saves `url` as `path`. Raises OSError unless all of it arrives."""
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
            expected = response.length
            with tqdm(desc=path.name, total=expected, unit="B", unit_scale=True, leave=False, disable=None) as bar:
                while chunk := response.read(MIB):
                    bar.update(file.write(chunk))
                    if max(file.tell(), expected or 0) > MAX_BYTES:
                        raise OSError(f"it is over the limit of {MAX_BYTES // MIB} MiB")
            if expected is not None and file.tell() < expected:
                raise OSError(f"only {file.tell()} of {expected} bytes arrived")
    except http.client.HTTPException as error:
        raise OSError(f"the reply broke off: {error!r}") from error


def _wanted(name: str, pattern: str) -> bool:
    return not name.startswith(".") and re.fullmatch(pattern, name) is not None


def _members(archive: Path) -> Generator[Member, None, None]:
    """Yields the name, the size and an opener of each member. A folder's name ends in `/`, and a link has no opener.

    Both libraries stop reading a member at its declared size, so those sizes bound what is written.
    """
    try:
        tar = tarfile.open(archive, tarinfo=_SmallHeader)  # noqa: SIM115
    except tarfile.ReadError:
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                link = stat.S_ISLNK(info.external_attr >> 16)
                yield info.filename, info.file_size, None if link else partial(zipped.open, info)
        return
    with tar:
        for member in tar:
            name = member.name + "/" * member.isdir()
            yield name, member.size, partial(tar.extractfile, member) if member.isfile() else None


class _SmallHeader(tarfile.TarInfo):
    """`tarfile` reads a long name into memory before it shows the member, however long that name says it is."""

    @classmethod
    def fromtarfile(cls, tar: Any) -> Self:
        file, room = tar.fileobj, MIB

        def read(size: int) -> bytes:
            nonlocal room
            if not 0 <= size <= room:
                raise tarfile.TarError("a header is too long")
            room -= size
            return file.read(size)

        tar.fileobj = types.SimpleNamespace(read=read, tell=file.tell)
        try:
            return super().fromtarfile(tar)
        finally:
            tar.fileobj = file
