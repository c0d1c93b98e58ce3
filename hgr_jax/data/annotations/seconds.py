"""Annotations in seconds or as time codes, and noticing those that pass for frame numbers."""

import math
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from hgr_jax.errors import HgrError
from hgr_jax.events import Event

REMEDY = "Give frame numbers, or name the columns start_s and end_s."

_TIME = re.compile(r"(?:(\d{1,4}):)??(?:(\d{1,4}):)?(\d{1,15}(?:\.\d+)?(?:[eE][-+]?\d)?|\d\.\d+[eE][-+]?[01]\d)")
_SMPTE = re.compile(r"(\d\d?):(\d\d):(\d\d)([:;])(\d\d)")
_RATES = {"pal": 25, "pal-50": 50, "ntsc": 30}  # ELAN's NTSC drops frames, and so keeps to the clock.


def parse_milliseconds(cell: str, unit: str, fps: float | None, place: str) -> int:
    """A number in `unit`, `hh:mm:ss.fff`, `mm:ss.fff`, or `hh:mm:ss:ff` at the rate that `unit` names or at `fps`."""
    if code := _SMPTE.fullmatch(cell):
        if not (rate := _RATES.get(unit, fps)) or int(code[5]) >= round(rate):
            raise HgrError(f"{place} is {cell}, which ends in a count of frames. Give the video's rate with --fps.")
        frames = (3600 * int(code[1]) + 60 * int(code[2]) + int(code[3])) * round(rate) + int(code[5])
        return round(1000 * frames / (round(rate) if code[4] == ";" else rate))
    time = _TIME.fullmatch(cell.replace(",", "."))
    # In milliseconds, a mark may stand between the thousands.
    if not time or not (time[2] or unit == "s" or (unit == "ms" and not re.search(r"[.,]\d{3}$", cell))):
        raise HgrError(f"{place} is {cell[:40]!r}. Give a plain number in the unit of the header, or hh:mm:ss.fff.")
    seconds = 3600 * int(time[1] or 0) + 60 * int(time[2] or 0) + float(time[3])
    return round(seconds if unit == "ms" and not time[2] else 1000 * seconds)


def check_not_seconds(recordings: Iterable[tuple[Sequence[Event], float]], fps: float, source: str | Path) -> None:
    """Refuses events that are all short, and all within as many frames of the start as their recording has seconds.

    Args:
        recordings: The events of each recording, and the frame number at which it ends.
    """
    spans = [(event.end - event.start, event.end <= math.ceil(end / fps)) for own, end in recordings for event in own]
    if len(spans) < 2 or not all(early for _, early in spans):
        return
    if (usual := statistics.median(length for length, _ in spans)) < fps / 2:
        raise HgrError(
            f"{source}: the gestures last about {usual:g} frames, and all lie at the very start of their recordings, "
            f"so start and end seem to be seconds. {REMEDY}"
        )
