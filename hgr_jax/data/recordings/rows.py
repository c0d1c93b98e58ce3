"""Tables with several rows a frame: one for each hand, or one for each landmark."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from hgr_jax.data.recordings.anatomy import first_run
from hgr_jax.data.recordings.hands import SIDE, is_another, side_of
from hgr_jax.data.recordings.table import MAX_CELLS, Table, ranks
from hgr_jax.data.recordings.timing import FRAME_NAME, is_counter_name, is_timing_name, known, plain_name
from hgr_jax.errors import HgrError

HAND_NAME = re.compile(
    r"(is_)?(left|right)(_hand)?|(hand(edness)?|side|person|track|body)(_[a-z]+)?|(landmark_)?(type|part)|category_name"
)
_LANDMARK_NAME = re.compile(r"(hand_)?(landmark|lm|joint|key_?point|point|node)_?(id|idx|index|no|nr|num|number|name)?")
_OTHER_PART = re.compile(r"(?i)(face|pose|body)([ _]?landmarks)?")
_VAGUE_NAMES = ("name", "id", "idx", "index")
_AXIS_NAME = re.compile(r"(?:(?:pos|position|norm|normalized|landmark|lm)_)?([xyz])(?:_(?:m|mm|cm|px|pos|coord|norm))?")
_MOST_HANDS = 8  # More are the numbers of tracks.
_TURNS = 6


def axis_columns(names: Sequence[str]) -> list[int]:
    """The columns of x, y and any z, in a table with one row a landmark. In any other there are none."""
    axes = sorted((match[1], at) for at, name in enumerate(names) if (match := _AXIS_NAME.fullmatch(name)))
    return [at for _, at in axes] if "".join(axis for axis, _ in axes) in ("xy", "xyz") and len(names) < 32 else []


def landmark_column(names: Sequence[str]) -> int | None:
    named = [at for at, name in enumerate(names) if _LANDMARK_NAME.fullmatch(name)]
    return next(iter(named + [names.index(name) for name in _VAGUE_NAMES if name in names]), None)


def may_time(name: str) -> bool:
    return is_timing_name(name) or "frame" in name or "time" in name


def narrow(names: Sequence[str]) -> tuple[Sequence[int], Callable[[str, str], object]] | None:
    """What is worth keeping of a long table, in which most rows may be the face's."""
    if not (axes := axis_columns(names)):
        return None
    landmark = landmark_column(names)
    named = (may_time(name) or HAND_NAME.fullmatch(name) or "label" in name for name in names)
    kept = [at for at, told in enumerate(named) if told or at in (*axes, landmark)]
    return kept, lambda name, cell: _OTHER_PART.fullmatch(cell) and HAND_NAME.fullmatch(name)  # A sign may be `face`.


def hand_of_rows(table: Table, columns: Sequence[int]) -> tuple[np.ndarray, list[str], str]:
    """For each row the place of its hand among some labels, those labels, and which column tells."""
    found = []
    for column in columns:
        named = HAND_NAME.fullmatch(name := table.names[column])
        if (named or table.first_word(column)) and not (known(table.values[:9999, column]) % 1).any():  # A confidence.
            codes, labels = table.categories(column)
            if len(labels) > _MOST_HANDS or not (named or all(SIDE.fullmatch(plain_name(s or "l")) for s in labels)):
                continue
            if side := side_of(name):  # As `is_left` is.
                other = {"left": "right", "right": "left"}[side]
                labels = [label and (side if label.lower() in ("1", "true", "yes") else other) for label in labels]
            sides, same = np.unique([side_of(label) or label for label in labels], return_inverse=True)
            found.append((same.astype(np.int8)[codes], sides.tolist(), f"the column `{name or column + 1}`"))
    nothing = np.zeros(len(table.values), np.int8), [""], ""
    return max(found, key=lambda each: (any(map(side_of, each[1])), len(each[1])), default=nothing)


def frame_of_rows(table: Table, columns: Sequence[int], hands: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """For each row its frame, counted from 0. A row of a long table that names no frame gets -1."""
    numbered = [column for column in columns if FRAME_NAME.fullmatch(table.names[column])]
    counters = [column for column in columns if is_counter_name(table.names[column]) or column in table.clocks]
    others = (at for at in columns if may_time(table.names[at]) and (np.diff(known(table.values[:, at])) >= 0).all())
    for column in sorted(counters or others, key=lambda column: column not in numbered):
        keys, frames = ranks(table.values[:, column])
        frames[~np.isfinite(keys)[frames]], count = -1, len(known(keys))
        # Between hands, a clock that is too coarse to tell frames apart is no key.
        if count and (table.is_long or count < np.count_nonzero(frames >= 0) <= 1.1 * count * (np.ptp(hands) + 1)):
            return frames
    if table.is_long:
        raise HgrError(f"{table.path} has one row a landmark, but no frame numbers or times. Add a column `frame`.")
    turns = (steps := np.diff(hands, prepend=hands[0])) != 0
    # The label of a lone hand may flicker too.
    turns[turns] = is_another(*(table.values[np.flatnonzero(turns)[:, None, None] - n, joints[::4]] for n in (1, 0)))
    if numbered or (start := first_run(turns, _TURNS)) is None:
        return np.arange(len(hands))
    return np.cumsum(steps * steps[start] <= 0) - 1  # Hands in turn: a frame goes on while they keep their order.


def gather(table: Table, places: Sequence[np.ndarray], columns: np.ndarray, told_by: str) -> np.ndarray:
    """Puts the `columns` of each row at its `places`, the first of which is its frame. Where no row is, NaN is."""
    shape = [int(each.max()) + 1 for each in places]
    if math.prod(shape) * columns.size > MAX_CELLS:
        raise HgrError(
            f"{table.path} is over the limit of {MAX_CELLS:,} coordinates. Split it into shorter recordings."
        )
    spare, flat = math.prod(shape), np.zeros(len(table.values), np.int32)
    for place, size in zip(places, shape, strict=True):
        flat = flat * size + place
    flat[(places[0] < 0) | np.isnan(table.values[:, columns.flat[0]])] = spare  # Empty rows go past the end.
    gathered, counts = np.full((spare + 1, columns.size), np.nan, np.float32), np.zeros(spare + 1, np.int32)
    for at, column in enumerate(columns.flat):
        gathered[flat, at] = table.values[:, column]
    np.add.at(counts, flat, np.int32(1))
    # A tracker gives two hands the same side now and then. Neither can be trusted in that frame.
    gathered[twice := np.flatnonzero(counts[:spare] > 1)] = np.nan
    if len(twice) > (np.count_nonzero(counts) / 10 if told_by else 0):
        raise HgrError(
            f"{table.place(np.flatnonzero(flat == twice[0])[1])}: an earlier row has the same frame and "
            f"{'landmark' if table.is_long else 'hand'}. Give one recording a file, and for two hands a column "
            "`handedness` that says left or right."
        )
    return gathered[:spare].reshape(*shape, *columns.shape)
