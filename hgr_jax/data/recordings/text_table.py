"""Finds the rows of a text table however it was saved. NumPy parses those of plain numbers, and PyArrow the others."""

import collections
import contextlib
import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hgr_jax.data.files import MIB, read_chunks
from hgr_jax.data.recordings.table import MAX_BYTES, MISSING, Narrow, Table, parse_number
from hgr_jax.errors import HgrError

MAX_COUNTERS = 3  # A lost frame may keep this many cells: a row index, a frame number and a time.

_SPACED_NUMBERS = re.compile(r'[\d"] +"?[-+]?\d')
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # Not a spreadsheet's error, such as #DIV/0!.
_CHUNK = 4 * MIB
_MOST_CELLS = 2**24  # Of a chunk. A lost frame may take no room in the file, but takes a full row in memory.
_PROBED_LINES = 20
_HEADING_LINES = 500


class _Form(NamedTuple):
    """How the rows are written. They have `size` cells, of which a tracked frame fills `width` or more."""

    separator: str
    mark: str
    size: int
    width: int


def read_text_table(path: Path, narrow: Narrow | None = None) -> Table:
    """A row of separators is all NaN, except at the end, where it is dropped."""
    table, first = None, 1
    for text, share in read_chunks(path, MAX_BYTES, _CHUNK):
        lines, start = text.split("\n"), 0
        if table is None:
            form = _survey(lines)
            header, start = _heading(lines, form)
            table = Table(path, header, narrow, "line", form.mark)
        blank, empty = " " if form.separator == "\t" else None, form.separator + ' "'
        end = len(lines)
        while share == 1 and end > start and (not lines[end - 1].strip(empty) or _COMMENT.match(lines[end - 1])):
            end -= 1
        rows = [n for n in range(start, end) if (s := lines[n].strip(blank)) and (s[0] != "#" or not _COMMENT.match(s))]
        if share == 1 and len(rows) > 1 and end == len(lines):
            _check_last_line(lines[rows[-2]], lines[-1], form, f"{path}, line {first + rows[-1]}")
        if len(rows) * form.size > _MOST_CELLS:
            raise HgrError(f"{path}: from line {first} on, nearly all rows are far shorter than a frame. Remove them.")
        if rows:
            table.check_room(len(rows), share)
            _parse([lines[row] for row in rows], first + np.array(rows), form, table)
        first += len(lines) - 1
    if table is None or not (len(table.values) or table.is_long):
        raise HgrError(f"{path} has no frames. It needs a row of numbers for each frame.")
    while not table.is_long and table.width > form.width and not np.isfinite(table.values[:, table.width - 1]).any():
        table.width -= 1
    return table


def _survey(lines: Sequence[str]) -> _Form:
    """From the lines that are surely tracked frames, if there are any: those with the most digits in a sample."""
    # Sampling the longer lines finds some even when tracking is lost nearly throughout.
    longest = max((len(line) for line in lines if line.rstrip(";,| \t")[-1:].isdigit()), default=0)
    long = [line for line in lines if 4 * len(line) >= longest]
    digits = {line: len(line) - len(line.translate(dict.fromkeys(range(48, 58)))) for line in _sample(long)}
    probes = sorted(digits, key=digits.__getitem__, reverse=True)[:3]
    # Commas inside numbers that stand apart are decimal commas.
    spaced = "," not in probes[0] or len(_SPACED_NUMBERS.findall(probes[0])) > 1
    separator = next((each for each in ";\t|" if probes[0].count(each) > 1), " " if spaced else ",")
    rows = [_cells(line, separator) for line in probes if 2 * digits[line] >= digits[probes[0]]]
    counts = collections.Counter(map(len, rows))
    cells = max(rows, key=lambda cells: (counts[len(cells)], len(cells)))
    numbers = " ".join(cell for cell in cells if cell[-1:].isdigit())
    mark = "," if numbers.count(",") > numbers.count(".") else "."
    return _Form(separator, mark, max(len(cells), 1), min(len(_trim(row)) for row in rows if len(row) == len(cells)))


def _sample(lines: Sequence[str]) -> list[str]:
    return [*lines[:3], *lines[:: len(lines) // _PROBED_LINES + 1]]


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    # The csv module refuses enormous cells, and no real row is this long.
    quoted = '"' in line and len(line) < csv.field_size_limit()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if quoted else line.split(separator)
    return [cell.strip() for cell in cells]


def _trim(cells: list[str]) -> list[str]:
    return cells[: next((end for end in range(len(cells), 0, -1) if cells[end - 1]), 0)]


def _heading(lines: Sequence[str], form: _Form) -> tuple[list[str], int]:
    """The name of each column, and the line at which the data starts below any titles, names and units."""
    header, start, under_title = [""] * form.size, 0, False
    for place, line in enumerate(lines[:_HEADING_LINES]):
        comment, under_header = bool(_COMMENT.match(line)), any(header)
        cells = _cells(line.lstrip("# ") if comment else line, form.separator)
        if not any(cells) and not comment:
            # Under a title this is spacing. Anywhere else the recording may start with a lost frame.
            start = place + 1 if under_title else start
            continue
        filled = [cell for cell in cells if cell.lower() not in MISSING]
        words = sum(parse_number(cell) is None for cell in filled)
        if under_header:
            # Dashes stand for no unit, unless they stand for a lost frame further down.
            is_above = words == len(filled) and (words or ("-" in cells and lines.count(line) == 1))
        else:
            numbered = _numbers_the_columns(filled, lines[place + 1 : place + 3], form.separator)
            is_above = numbered or 2 * words > form.width or (words and 2 * len(filled) <= form.width)
        if not (comment or is_above):
            break
        # Of several rows above the data, such as names and units, the names are the most varied.
        is_header = len(cells) >= form.width and (2 * words > form.width or (numbered and not under_header))
        if is_header and len(set(cells)) > len(set(header)):
            header = (cells + [""] * form.size)[: form.size]
        start, under_title = place + 1, not any(header) and not comment
    return header, start


def _numbers_the_columns(cells: Sequence[str], following: Sequence[str], separator: str) -> bool:
    """Whether a row is the header 0, 1, 2, ... that pandas gives to unnamed columns."""
    numbered = [cell for cell in cells if cell.isdecimal()]
    if len(numbered) < max(len(cells) - MAX_COUNTERS, MAX_COUNTERS + 1):
        return False
    counts_up = any(numbered == [str(first + n) for n in range(len(numbered))] for first in (0, 1))
    return counts_up and not any("".join(_cells(line, separator)).isdecimal() for line in following)


def _check_last_line(before: str, last: str, form: _Form, place: str) -> None:
    """Notices a file that stops in its last row, where the missing cells might pass for empty ones."""
    above, cells = _cells(before, form.separator), _cells(last, form.separator)
    if (filled := len(_trim(cells))) > MAX_COUNTERS and (len(cells) < len(above) or filled == len(_trim(above)) - 1):
        raise HgrError(f"{place}: the file is cut off in this row. Remove it, or copy the file again.")


def _parse(lines: Sequence[str], numbers: np.ndarray, form: _Form, table: Table) -> None:
    with contextlib.suppress(ValueError):  # On a short file this is six times as quick as PyArrow, and needs no import.
        rows = [line.rstrip(form.separator + " ") for line in lines]
        if form.mark == "." and any(rows):
            plain = np.loadtxt(filter(None, rows), delimiter=form.separator.strip(" ") or None, comments=None, ndmin=2)
            if form.width <= plain.shape[1] <= form.size:
                values = np.full((len(rows), form.size), np.nan)
                values[slice(None) if all(rows) else [*map(bool, rows)], : plain.shape[1]] = plain
                return table.add(values[:, table.columns] if table.is_long else values, numbers)
    batch = None if form.separator == " " else _parse_arrow("\n".join(lines), form, table)
    if batch is None or len(batch) != len(lines):
        even = (_even(line, form, f"{table.path}, line {n}") for line, n in zip(lines, numbers, strict=True))
        csv.writer(text := io.StringIO(), delimiter=form.separator).writerows(even)
        if (batch := _parse_arrow(text.getvalue(), form, table)) is None:
            raise HgrError(f"{table.path} is no table of numbers from line {numbers[0]} on. Export it again.")
    return table.add_arrow(batch, numbers)


def _parse_arrow(text: str, form: _Form, table: Table) -> Any:
    """None unless all rows have the same cells."""
    import pyarrow as pa
    from pyarrow import csv as arrow

    names, content = [*map(str, range(form.size))], f"{text}\n".encode()
    missing = [spell(word) for word in MISSING for spell in (str, str.upper, str.title)]
    with contextlib.suppress(pa.ArrowInvalid):
        return arrow.read_csv(
            pa.py_buffer(content),
            arrow.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
            arrow.ParseOptions(delimiter=form.separator),
            arrow.ConvertOptions(
                include_columns=[names[at] for at in table.columns], decimal_point=form.mark, null_values=missing
            ),
        ).to_batches()[0]
    return None


def _even(line: str, form: _Form, place: str) -> list[str]:
    """The cells of a row that may be written shorter or longer than the others."""
    cells = _cells(line, form.separator)
    if any(cells[form.size :]) or (len(cells) < form.width and not {*map(str.lower, cells)} <= {"nan", *MISSING}):
        raise HgrError(
            f"{place}: {len(_trim(cells))} values where other rows have {form.width}. "
            f"{'The row is cut off, or is no frame. ' if len(cells) < form.width else ''}Correct or remove it."
        )
    return (cells + [""] * form.size)[: form.size]
