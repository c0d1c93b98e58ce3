"""The rows of a table of events, under our own column names or those of BORIS and ELAN."""

import contextlib
import csv
import io
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hgr_jax.data.annotations.cells import restore
from hgr_jax.errors import HgrError

COLUMNS = ("file", "label", "start", "end")
UNIT = "\0unit"  # A row's key for the unit that the header gives `start` and `end`.

# The first that a table has counts.
_NAMES = {
    "file": ("file", "filename", "file name", "media file name", "media file path", "media file", "file path"),
    "label": ("label", "behavior", "behaviour", "gesture", "annotation"),
    "status": ("behavior type", "status"),
}
_UNITS = {"frames?": "", "ms|msec|milliseconds": "ms", r"s|secs?|seconds|ss\.msec|hh:mm:ss\S*|time": "s"}
_UNITS |= {"pal": "pal", "pal-50": "pal-50", "ntsc": "ntsc", "": ""}
_BOUND = r"(?:(start|begin)|end|stop)[\W_]*(?:time[\W_]*)?(?:in[\W_]+)?(?:{})\W*"
_NO_TIER = re.compile(r"(begin time|end time|duration) - .*|file( name| path)?|subject|")
_ELAN_TIME = re.compile(r"\d\d:\d\d:\d\d\.\d{3}")
_OFFSET = "time offset (s)"
_MAX_TITLE_LINES = 50

Rows = list[tuple[int, dict[str, Any]]]

logger = logging.getLogger(__name__)


def table_rows(text: str, path: Path) -> Rows | None:
    """The numbered rows under the header, or None when there is no header."""
    lines = text.split("\n", _MAX_TITLE_LINES)
    for skipped, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for separator in ",;\t|" if len(line) < 10_000 and re.search(r"(?i)start|begin|time|:\d\d\.", line) else "":
            written = [name.strip().strip('"').strip().lower() for name in line.split(separator)]
            unnamed = _elan_header(written) if separator == "\t" else []
            header, unit = _renamed(unnamed or written)
            paired = {"time", "status", "label"} <= set(header) and "start" not in header
            tiers = any(name.startswith("begin time - ") for name in written) and {"start", "end"} <= set(header)
            if paired or tiers or set(COLUMNS[1:]) <= set(header):
                if repeated := [name for name in COLUMNS if header.count(name) > 1]:
                    raise HgrError(f"{path}, line {skipped + 1}: two columns are named {repeated[0]!r}. Rename one.")
                skipped += not unnamed
                rows = [*_rows_under(header, "\n".join(lines[skipped:]), separator, skipped, path)]
                rows = rows if "label" in header else _with_tier_as_label(rows, path)
                titles = dict(title.lower().split(separator)[:2] for title in lines[:skipped] if separator in title)
                for number, row in rows:
                    row[UNIT] = "s" if paired else unit
                    _from_boris(row, row.get(_OFFSET) or titles.get(_OFFSET, ""), f"{path}, line {number}")
                if points := sum(row.get("status") == "POINT" for _, row in rows):
                    logger.warning("%s has %d point events, which cover no frame. Code them as states.", path, points)
                return [*_paired(rows, path)] if paired else rows
    return None


def _from_boris(row: dict[str, str], offset: str, place: str) -> None:
    """BORIS adds an offset to its times, and they run on through the videos of a player. It may also have none."""
    if "observation id" in row and row.get("file", "NA") in ("", "NA", "Not found"):
        row["file"] = row["observation id"]
    elif "observation id" in row and f";{row['file']}" in row.get("source", ""):
        raise HgrError(f"{place}: the time counts from an earlier video. Give each video an observation of its own.")
    for key in row.keys() & {"start", "end", "time"} if offset and row[UNIT] == "s" else ():
        with contextlib.suppress(ValueError):  # The cell is refused later.
            row[key] = f"{float(row[key].replace(',', '.')) - float(offset.replace(',', '.')):.3f}"


def _renamed(header: list[str]) -> tuple[list[str], str]:
    """In our names, and the unit of `start` and `end`. Of several pairs, that in frames or else in ms counts."""
    ours = {theirs: key for key, names in _NAMES.items() for theirs in [*filter(header.__contains__, names)][:1]}
    header = [ours.get(name, name) for name in header]
    for pattern, unit in () if {"start", "end"} <= set(header) else _UNITS.items():
        bounds = {"start" if m[1] else "end": m[0] for n in header if (m := re.fullmatch(_BOUND.format(pattern), n))}
        if len(bounds) == 2:
            ours = {theirs: key for key, theirs in bounds.items()}
            return [ours.get(name, name) for name in header], unit
    return header, ""


def _elan_header(cells: Sequence[str]) -> list[str]:
    """ELAN's plain export has no names: a tier, begin, end and any duration in each time format, a text, any file."""
    times = [at for at, cell in enumerate(cells) if _ELAN_TIME.fullmatch(cell)]
    if len(times) not in (2, 3) or (label := times[-1] + times[1] - times[0]) >= len(cells):
        return []
    names = {times[0]: "start", times[1]: "end", label: "label", label + 1: "file"}
    return [names.get(at, "") for at in range(len(cells))]


def _rows_under(header: Sequence[str], body: str, separator: str, above: int, path: Path) -> Iterator[Any]:
    used = COLUMNS if "start" in header else (*COLUMNS, "time", "status")
    needed = max(at for at, name in enumerate(header) if name in used) + 1
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            number = above + reader.line_num
            if not "".join(cells).strip() or (cells[0].startswith("#") and len(cells) < needed):
                continue
            if len(cells) < needed:
                raise HgrError(f"{path}, line {number}: the row is cut off, or is no event. Complete or remove it.")
            if "".join(cells[len(header) :]).strip():
                raise HgrError(f"{path}, line {number}: more cells than the header. Quote text with a {separator!r}.")
            yield number, {name: restore(cell).strip() for name, cell in zip(header, cells, strict=False)}
    except csv.Error as error:
        raise HgrError(f"{path}, line {above + reader.line_num}: {error}. Check its quotes.") from error


def _with_tier_as_label(rows: Rows, path: Path) -> Rows:
    """ELAN names a column for each tier."""
    filled = {name for _, row in rows for name, cell in row.items() if cell and not _NO_TIER.fullmatch(name)}
    if len(tiers := sorted(filled - set(COLUMNS))) > 1:
        raise HgrError(
            f"{path} has the tiers {', '.join(tiers[:9])}. Export the gestures' alone, or rename it `label`."
        )
    return [(number, row | {"label": row.get("".join(tiers), "")}) for number, row in rows]


def _paired(rows: Rows, path: Path) -> Iterator[Any]:
    """BORIS's tabular export has a row for the start of a state and one for its stop, or one for a point."""
    begun: dict[tuple, tuple[int, str]] = {}
    for number, row in rows:
        key, status = (row.get("file"), row.get("subject"), row["label"]), row["status"].upper()
        if status not in ("START", "STOP", "POINT") or (status == "STOP") != (key in begun):
            raise HgrError(f"{path}, line {number}: {row['label']} must START and STOP in turn. Correct that in BORIS.")
        if status == "START":
            begun[key] = number, row["time"]
        else:
            yield number, row | {"start": begun.pop(key, (0, row["time"]))[1], "end": row["time"]}
    for (*_, label), (number, _) in begun.items():
        raise HgrError(f"{path}, line {number}: {label} has no STOP. Add it, or copy the file again if it is cut off.")
