"""When each frame was taken and what its number is, from whichever columns or keys a file has beside the joints."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from hgr_jax.errors import HgrError

MAX_FRAMES = 5_000_000
FRAME_NAME = re.compile(r"frame_?(id|idx|index|no|nr|num|number|count)s?|frames?|frame_indices")
_TIME_NAME = re.compile(r"(?:(?:t|ts|times?|time_?stamps?|elapsed|elapsed_time)(?:_in)?(?:_|$))?(\w*)")
_RATE_NAME = re.compile(r"fps|frame_?rate|frames_per_second")
UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
}
_SLOWEST, _FASTEST = 3.9, 500.0  # Frames a second. Less than a thousandfold apart, so at most one unit fits.
_LONGEST_STRIDE = 5  # Whole numbers that rise by more are times, unless they are named as frames.
_FEWEST_ROWS = 8  # In fewer, a confidence may rise steadily by chance.


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """A float64 value for each frame. `name` is plain, or empty, and `unit` is in seconds if the values show one."""

    name: str
    values: np.ndarray
    unit: float | None = None


@functools.lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column's or a key's name in lower case, with `_` between words.

    >>> plain_name("frameRate"), plain_name("Time (ms)")
    ('frame_rate', 'time_ms')
    """
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\W_]+", "_", parted.casefold()).strip("_")


@functools.lru_cache(maxsize=4096)
def is_counter_name(name: str) -> bool:
    """Whether a name is that of a frame number or of a time."""
    match = _TIME_NAME.fullmatch(name)
    return bool(name and (FRAME_NAME.fullmatch(name) or (match and match[1] in ("", *UNITS))))


def is_rate_name(name: str) -> bool:
    return bool(_RATE_NAME.fullmatch(name))


def is_timing_name(name: str) -> bool:
    return is_counter_name(name) or is_rate_name(name)


def time_unit(name: str) -> float | None:
    """Seconds in the unit that a name gives, as `time_ms` does and `time` does not."""
    match = _TIME_NAME.fullmatch(name)
    return UNITS.get(match[1]) if match else None


def known(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def rises(values: np.ndarray) -> bool:
    values = known(values)
    steps = np.diff(values)
    return bool(values.size and values[0] >= 0 and np.all(steps >= 0) and 2 * np.count_nonzero(steps) >= steps.size)


def counts_rows(values: np.ndarray, stride: int = 1) -> bool:
    values = known(values)
    return bool(values.size > 1 and np.all(values % 1 == 0) and 1 <= np.median(np.diff(values)) <= stride)


def read_timing(
    columns: Sequence[Column], count: int, path: Path, place: Callable[[int], str]
) -> tuple[np.ndarray, np.ndarray | None]:
    """The number of each of `count` rows, and its seconds if the file tells. `place` names a row in an error."""
    columns = [column for column in columns if np.isfinite(column.values).any()]
    counters = [column for column in columns if _is_counter(column)]
    # Of several, the one named so, or else the one that skips most: the others count rows.
    counter = max(counters, key=lambda c: (bool(FRAME_NAME.fullmatch(c.name)), np.ptp(known(c.values))), default=None)
    numbers = np.arange(count) if counter is None else _numbers(counter.values, place)
    times = _times([column for column in columns if column not in counters], numbers, path)
    if times is None and count > 2 and (stride := np.median(np.diff(numbers))) > 2 * _LONGEST_STRIDE:
        raise HgrError(
            f"{path}: the frame numbers rise by {stride:g} a row, so nearly every frame is missing. If they are times, "
            "name the column so, as with time_ms."
        )
    return numbers, times


def _is_counter(column: Column) -> bool:
    if FRAME_NAME.fullmatch(column.name):
        return True
    if column.unit or time_unit(column.name):
        return False
    return counts_rows(column.values) or (rises(column.values) and counts_rows(column.values, _LONGEST_STRIDE))


def _numbers(values: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    """A lost frame that has no number follows the row before it."""
    rows, given = np.arange(len(values)), np.isfinite(values)
    nearest = np.maximum.accumulate(np.where(given, rows, given.argmax()))
    values = values[nearest] + rows - nearest
    if (wrong := (values % 1 != 0) | (values < 0) | (values > 2**53)).any():
        row = int(wrong.argmax())
        raise HgrError(f"{place(row)}: {values[row]:g} is no frame number. Give whole numbers from 0 up.")
    if (falls := np.diff(values) <= 0).any():
        row = int(falls.argmax()) + 1
        raise HgrError(
            f"{place(row)}: frame {values[row]:.0f} follows frame {values[row - 1]:.0f}. "
            "Give the frames in order, and one recording a file. Rows of two hands need a column `handedness`."
        )
    return values.astype(np.int64)


def _times(columns: Sequence[Column], numbers: np.ndarray, path: Path) -> np.ndarray | None:
    """From the surest source: a time with a unit, one without, a frame rate, or any column that rises like a time."""
    unfit = []
    for column in sorted(columns, key=_doubt):
        name, unit, named = column.name, column.unit or time_unit(column.name), _doubt(column) < 2
        if is_rate_name(name) and np.ptp(rates := known(column.values)) == 0:
            if rates[0] <= 0:
                raise HgrError(f"{path}: `{name}` is {rates[0]:g}. Give the frames a second, or remove it.")
            return numbers / rates[0]
        if not (named or _looks_like_time(column)) or (times := _complete(column.values, path)) is None:
            continue
        step = _usual_step(times)
        if unit and 0 < step * unit < 1e-4:
            raise HgrError(
                f"{path}: by `{name}`, there are {1 / step / unit:,.0f} frames a second. Name its real unit instead."
            )
        if unit := unit or next((unit for unit in UNITS.values() if 1 / _FASTEST <= step * unit <= 1 / _SLOWEST), None):
            return times * unit
        if step and (named or not name):
            unfit.append(f"{f'`{name}`' if name else 'a column with no name'} rises by {step:g} a frame")
        if step and named:
            break
    if unfit:
        raise HgrError(
            f"{path}: {unfit[0]}, which is no usual frame rate in s, ms, µs or ns. Give it a name with its unit, as in "
            "time_s, or remove it."
        )
    return None


def _doubt(column: Column) -> int:
    tests = column.unit or time_unit(column.name), is_counter_name(column.name), is_rate_name(column.name), True
    return [*map(bool, tests)].index(True)


def _looks_like_time(column: Column) -> bool:
    if not rises(column.values):
        return False
    steps = np.diff(known(column.values))
    return not column.name or (len(steps) >= _FEWEST_ROWS and np.quantile(steps, 0.75) < 3 * np.quantile(steps, 0.25))


def _usual_step(times: np.ndarray) -> float:
    steps = np.diff(times)
    return float(np.median(steps[steps > 0])) if steps.any() else 0.0


def _complete(times: np.ndarray, path: Path) -> np.ndarray | None:
    """Checks the times, and gives one to each lost frame that has none. A column that stands still tells nothing."""
    [rows] = np.nonzero(np.isfinite(times))
    steps = np.diff(times[rows])
    if (steps < 0).any():
        raise HgrError(
            f"{path}: time goes backwards at frame {rows[np.argmax(steps < 0) + 1]}. "
            "Put the frames in order, with one recording a file."
        )
    if 3 * np.count_nonzero(steps) < len(steps):  # A coarse clock, such as whole seconds, is right where it ticks.
        rows = rows[1:][steps > 0]
    if len(rows) < min(len(times), 2):
        return None
    every = np.arange(len(times))
    step = (times[rows[-1]] - times[rows[0]]) / max(rows[-1] - rows[0], 1)
    return np.interp(every, rows, times[rows]) + step * (every - every.clip(rows[0], rows[-1]))
