"""Reads a MATLAB 5 file within a bound on memory."""

import io
import math
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import scipy.io

from hgr_jax.data.benchmarks.sources import MAX_FILE_BYTES
from hgr_jax.data.files import MIB
from hgr_jax.errors import HgrError

MAX_ARRAYS = 500_000  # Each takes some hundred bytes, however empty it is.
MAX_DEPTH = 16

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}  # Of numbers and of text. SciPy crashes on some others.
_CELL, _TEXT_OR_NUMBERS, _COMPLEX = 1, {4, *range(6, 16)}, 0x800


def read_matlab(path: Path, names: Sequence[str], remedy: str) -> list[Any]:
    """The variables of these names. SciPy allocates whatever a file asks for, so it gets only what has been checked."""
    try:
        content = path.read_bytes()
        walk = _Walk({b"IM": "<", b"MI": ">"}[content[_HEADER_BYTES - 2 : _HEADER_BYTES]])
        checked = [content[:_HEADER_BYTES], *walk.variables(memoryview(content)[_HEADER_BYTES:], names)]
        variables = scipy.io.loadmat(io.BytesIO(b"".join(checked)))
    except OverflowError as error:
        raise HgrError(
            f"{path} expands to more than {MAX_FILE_BYTES // MIB} MiB, {MAX_ARRAYS:,} cells or {MAX_DEPTH} levels of "
            f"them, so it is refused. {remedy}"
        ) from error
    except Exception as error:  # SciPy's parser raises nearly every kind.
        raise HgrError(
            f"{path} is cut off, damaged or no MATLAB 5 file of numbers, text and cells. {remedy}"
        ) from error
    if missing := [name for name in names if name not in variables]:
        raise HgrError(f"{path} has no variable {missing[0]!r}, or is cut off. {remedy}")
    return [variables[name] for name in names]


class _Walk:
    """Goes through the arrays in the order in which SciPy will. Raises OverflowError past a limit."""

    def __init__(self, order: str) -> None:
        self._order, self._bytes, self._values, self._arrays = order, MAX_FILE_BYTES, MAX_FILE_BYTES, MAX_ARRAYS

    def variables(self, data: memoryview, names: Sequence[str]) -> Iterator[bytes]:
        """Yields each variable that has one of these names, inflated."""
        while data:
            kind, size = struct.unpack_from(f"{self._order}II", data)
            if 8 + size > len(data):
                raise EOFError
            own, data = data[: 8 + size], data[8 + size :]
            if kind == _COMPRESSED:
                own = memoryview(zlib.decompressobj().decompress(own[8:], self._bytes + 1))
            self._bytes -= max(len(own), 1024)
            if self._bytes < 0:
                raise OverflowError
            if self._element(own, self._element(own, 24)[1])[0].tobytes().decode("latin1") in names:
                end = self._array(own, 0, 0)
                yield struct.pack(f"{self._order}II", _MATRIX, end - 8) + own[8:end].tobytes().ljust(end - 8, b"\0")

    def _array(self, data: memoryview, at: int, depth: int) -> int:
        """Where the array that starts `at` ends."""
        kind, size = struct.unpack_from(f"{self._order}II", data, at)
        if kind != _MATRIX:
            raise ValueError(kind)
        if not size and depth:
            return at + 8
        [flags] = struct.unpack_from(f"{self._order}I", data, at + 16)
        shape, at = self._element(data, at + 24)
        count = math.prod(max(n, 1) for n in struct.unpack(f"{self._order}{min(len(shape) // 4, 32)}I", shape))
        is_cell, at = flags & 0xFF == _CELL, self._element(data, at)[1]
        self._values, self._arrays = self._values - count, self._arrays - count * is_cell
        if min(self._values, self._arrays) < 0 or depth > MAX_DEPTH:
            raise OverflowError
        if not is_cell and (flags & 0xFF not in _TEXT_OR_NUMBERS or flags & _COMPLEX):
            raise ValueError(flags)
        for _ in range(math.prod(struct.unpack(f"{self._order}{len(shape) // 4}I", shape)) if is_cell else 1):
            at = self._array(data, at, depth + 1) if is_cell else self._element(data, at)[1]
        return at

    def _element(self, data: memoryview, at: int) -> tuple[memoryview, int]:
        """The numbers or the text that start `at`, and where they end. Up to four bytes share their tag's eight."""
        kind, size = struct.unpack_from(f"{self._order}II", data, at)
        start, size, end = (at + 4, kind >> 16, at + 8) if kind >> 16 else (at + 8, size, at + 8 + size + -size % 8)
        if kind & 0xFFFF not in _TYPES or start + size > min(end, len(data)):
            raise ValueError(kind)
        return data[start : start + size], end
