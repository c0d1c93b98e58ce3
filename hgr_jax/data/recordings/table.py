"""A table of numbers and words, gathered block by block from text or from Parquet. It knows nothing of joints."""

import datetime
import itertools
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hgr_jax.data.files import check_file
from hgr_jax.data.recordings.timing import MAX_FRAMES, plain_name
from hgr_jax.errors import HgrError

MAX_BYTES = 2**33
MAX_COLUMNS = 4096
MAX_CELLS = 400_000_000
MAX_LONG_ROWS = 100_000_000
MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-", "\\n"})

_CLOCK = re.compile(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:")
_NAN = np.float64(np.nan).view(np.int64)

Narrow = Callable[[Sequence[str]], tuple[Sequence[int], Callable[[str, str], object]] | None]
"""From the names of a long table, the columns to keep, and whether a column's name and cell drop a row. Else None."""


class Table:
    """The rows of a file. PyArrow is imported only for those that need it, since that takes 0.1 s.

    Attributes:
        values: float64 `[row, column]`. An empty cell is NaN. So is a word, whose number is in the NaN's spare bits.
        names: The plain name of each column, or nothing.
        columns: The place that each has in the file.
        width: How many columns there are before those that are empty throughout.
        clocks: The columns that were written as dates or times of day. Their values are seconds.
    """

    def __init__(self, path: Path, header: Sequence[str], narrow: Narrow | None, unit: str, mark: str = ".") -> None:
        names = [*map(plain_name, header)]
        self.is_long = bool(long := narrow and narrow(names))
        self.columns, self._unwanted = long or (range(len(names)), lambda name, cell: False)
        self.path, self.names, self.width = path, [names[column] for column in self.columns], len(self.columns)
        self.clocks: set[int] = set()
        self._unit, self._mark, self._words, self._cells, self._lines = unit, mark, {"": 0}, bytearray(), bytearray()
        if not 0 < self.width <= MAX_COLUMNS:
            raise HgrError(f"{path} has {self.width:,} columns of numbers or text. A table has 1 to {MAX_COLUMNS:,}.")

    @property
    def values(self) -> np.ndarray:
        return np.frombuffer(self._cells).reshape(-1, len(self.columns))

    def place(self, row: int) -> str:
        return f"{self.path}, {self._unit} {np.frombuffer(self._lines, np.uint32)[row]}"

    def first_word(self, column: int) -> tuple[int, str] | None:
        """The first row in which a column holds text, and that text."""
        if len(self._words) == 1:
            return None
        codes = self.values[:, column].view(np.int64) - _NAN
        found = (codes > 0) & (codes < len(self._words))
        return (
            (row := int(found.argmax()), next(itertools.islice(self._words, codes[row], None))) if found.any() else None
        )

    def categories(self, column: int) -> tuple[np.ndarray, list[str]]:
        """For each row the place of its cell among the column's distinct ones, and those as text."""
        bits, words = self.values[:, column].view(np.int64), dict(enumerate(self._words, int(_NAN)))
        distinct, codes = ranks(bits)
        labels = [words.get(code, f"{n:g}") for code, n in zip(distinct.tolist(), distinct.view(float), strict=True)]
        return codes, labels

    def check_room(self, rows: int, share: float) -> None:
        """Refuses the table as soon as it is on course for a limit. With `rows` more, `share` of it will be read."""
        most = MAX_LONG_ROWS if self.is_long else min(MAX_FRAMES, MAX_CELLS // len(self.columns))
        if len(self._lines) // 4 + rows > most * min(1.05 * share, 1):
            raise HgrError(f"{self.path} is over the limit of {most:,} such rows. Split it into shorter recordings.")

    def add(self, values: np.ndarray, lines: np.ndarray) -> None:
        # It grows in place, where joining the blocks would take twice the memory.
        self._cells += np.ascontiguousarray(values).reshape(-1).view(np.uint8).data
        self._lines += lines.astype(np.uint32).tobytes()

    def add_arrow(self, batch: Any, lines: np.ndarray) -> None:
        columns, kept = [], np.ones(len(lines), bool)
        for place, column in enumerate(batch.columns):
            if str(column.type).startswith(("int", "uint", "double", "float")):
                columns.append(column.to_numpy(zero_copy_only=False))
                continue
            coded = column if hasattr(column, "dictionary") else column.cast("string").dictionary_encode()
            cells = [(cell or "").strip(' "\t') for cell in coded.dictionary.cast("string").to_pylist()] + [""]
            at = coded.indices.fill_null(len(cells) - 1).to_numpy()
            kept &= np.array([not self._unwanted(self.names[place], cell) for cell in cells])[at]
            columns.append(np.array([self._value(cell, place) for cell in cells])[at])
        self.add(np.stack([column[kept] for column in columns], 1, dtype=float), lines[kept])

    def _value(self, cell: str, column: int) -> float:
        number = parse_number(cell)
        if number is not None and ":" in cell:
            self.clocks.add(column)
        elif number is None or ",.".replace(self._mark, "") in cell:
            return (_NAN + self._words.setdefault(cell, len(self._words))).view(float)
        return number


def ranks(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, in pieces: a whole column of a long table would take too much memory."""
    pieces = np.array_split(column, len(column) // 2**18 + 1)
    distinct = np.unique(np.concatenate([*map(np.unique, pieces)]))
    kind = np.min_scalar_type(-1 - len(distinct))
    return distinct, np.concatenate([np.searchsorted(distinct, piece).astype(kind) for piece in pieces])


def parse_number(cell: str) -> float | None:
    """The value of a cell with either decimal mark, or its seconds. It is NaN when missing, and None when text."""
    try:
        return float(dotted := cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        if clock := _CLOCK.fullmatch(dotted):
            return 3600 * float(clock[1]) + 60 * float(clock[2]) + float(clock[3])
    try:
        if _DATE.match(cell) and (moment := datetime.datetime.fromisoformat(cell)):
            return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
    except ValueError:
        return None
    return math.nan if cell.lower() in MISSING else None


def read_parquet(path: Path, narrow: Narrow) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    check_file(path, MAX_BYTES)
    try:
        with path.open("rb") as opened:
            schema = parquet.read_schema(opened)  # A name that is there twice has no index.
            nested = {f.name for f in schema if pa.types.is_nested(f.type) or "binary" in str(f.type)}
            flat = [name for name in schema.names if name not in nested and schema.get_field_index(name) >= 0]
            if nested and len(flat) < 12 and not narrow([*map(plain_name, flat)]):
                raise HgrError(f"{path}: the cells of `{min(nested)}` are no single numbers. Give each value a column.")
            table, done = Table(path, flat, narrow, "row"), 0
            names = [flat[column] for column in table.columns]
            file = parquet.ParquetFile(opened, read_dictionary=names, pre_buffer=False, buffer_size=2**16)
            for batch in file.iter_batches(2**19 // len(names), columns=names):
                table.add_arrow(batch, np.arange(done, done := done + len(batch)))
                table.check_room(0, done / max(file.metadata.num_rows, done, 1))
    except HgrError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError) as error:
        if getattr(error, "errno", None):
            raise
        raise HgrError(f"{path} is cut off, damaged or no Parquet file. Copy or write it again.") from error
    return table
