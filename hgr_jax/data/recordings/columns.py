"""Finds the joints and the time among the columns of a table."""

import collections
import dataclasses
import functools
import re
from collections.abc import Callable, Sequence

import numpy as np

from hgr_jax.data.recordings import rows
from hgr_jax.data.recordings.hands import Hands, holistic, pick, side_of
from hgr_jax.data.recordings.table import MAX_COLUMNS, Table
from hgr_jax.data.recordings.text_table import MAX_COUNTERS
from hgr_jax.data.recordings.timing import Column, counts_rows, is_counter_name, known, plain_name, rises
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import SKELETONS, Skeleton

# Where a name has its axis: `wrist_x`, `x0` or `joint_x_0`.
_AXIS_NAMES = [re.compile(pattern) for pattern in (r"(.*)([xyzw])()", r"()([xyzw])(.*)", r"(.*_)([xyzw])([_\d].*)")]
_SYNONYMS = {"pinky": "little", "pinkie": "little", "finger": "", "phalanx": "", "ip": "dip"}
_SYNONYMS |= {"metacarpal": "cmc", "proximal": "mcp", "intermediate": "pip", "distal": "dip"}  # OpenXR's and WebXR's.
_NO_HAND = re.compile("face|pose|body|world|(^|_)(rot|euler|vel)")
_WITH_QUATERNION = 7


def split_columns(
    table: Table, skeleton: Skeleton, hand: str | None
) -> tuple[np.ndarray, list[Column], Callable[[int], str]]:
    """Returns one hand's `[time, joint, axis]`, the columns that may time it, and what names a frame in an error."""
    joints, others, groups, *landmarks = _long(table, skeleton) if table.is_long else _wide(table, skeleton)
    _check_numbers(table, [*joints.flat, *(column for column in others if _must_count(table, column))])
    codes, labels, told_by = rows.hand_of_rows(table, others)
    if not table.is_long and (len(labels) == 1 or len(groups) > 1):
        points, firsts = table.values[:, None, joints].astype(np.float32), np.arange(len(codes))
        labels, told_by = labels if len(groups) == 1 else [""], ""
    else:
        frames = rows.frame_of_rows(table, others, codes, joints)
        points = rows.gather(table, [frames, codes, *landmarks], joints, told_by)
        firsts = np.zeros(len(points) + 1, np.int32)
        firsts[frames[::-1]] = np.arange(len(frames), dtype=np.int32)[::-1]
        # Where frames have several rows, a column that counts the rows says nothing.
        timed = [at for at in others if rows.may_time(table.names[at]) or at in table.clocks]
        others, firsts = timed if len(points) < len(frames) else others, firsts[:-1]
    hands = {
        f"{label} {group}".strip(): points[:, at, order]
        for at, label in enumerate(labels)
        for group, order in groups.items()
    }
    columns = [Column(table.names[at], table.values[firsts, at], 1.0 if at in table.clocks else None) for at in others]
    return pick(hands, skeleton, hand, table.path, told_by), columns, lambda frame: table.place(firsts[frame])


def suggest_skeleton(fitting: Sequence[str]) -> str:
    """The remedy for a wrong joint count."""
    if fitting:
        which = "that one" if len(fitting) == 1 else "your sensor's, since they differ in order or axes"
        return f"It fits the skeleton {' or '.join(fitting)}: name {which}, with --skeleton."
    return (
        "It fits no built-in skeleton: give x, y and z of each joint, one frame after another. Name the columns of "
        "two hands or of a body, as in left_x0. Or describe your own skeleton in a JSON file."
    )


def no_depth(skeleton: Skeleton) -> str:
    """The remedy for two values a joint where three are needed."""
    like = f'"like": "{skeleton.name}", ' if skeleton.name in SKELETONS else ""
    return (
        "It is 2-D, and depth cannot be made up. Train a model on it, with a JSON file as --skeleton that has "
        f'{{{like}"dimensions": 2}}.'
    )


def _long(table: Table, skeleton: Skeleton) -> tuple[np.ndarray, list[int], Hands, np.ndarray]:
    """The columns of the axes, the others, each hand's landmarks in the skeleton's order, and each row's landmark."""
    axes, column = rows.axis_columns(table.names), rows.landmark_column(table.names)
    if column is None:
        raise HgrError(f"{table.path} has one row a landmark, but does not say which. Add a column `landmark`.")
    if len(axes) < skeleton.dimensions:
        raise HgrError(f"{table.path} has no column z. {no_depth(skeleton)}")
    landmarks, names = table.categories(column)
    if len(names) > MAX_COLUMNS:
        raise HgrError(f"{table.path}: `{table.names[column]}` has {len(names):,} values. Let it name each landmark.")
    if not (groups := _by_name(tuple(names), skeleton)):
        raise HgrError(
            f"{table.path} has {sum(map(bool, names))} landmarks, but the {skeleton.name} skeleton has "
            f"{skeleton.num_joints}. A column `type` can mark rows as the face's or the pose's. "
            + suggest_skeleton([key for key, other in SKELETONS.items() if _by_name(tuple(names), other)])
        )
    others = [at for at in range(len(table.names)) if at not in (*axes, column)]
    return np.array(axes[: skeleton.dimensions]), others, groups, landmarks


def _wide(table: Table, skeleton: Skeleton) -> tuple[np.ndarray, list[int], Hands]:
    """As `_long`, with the columns `[landmark, axis]`."""
    layouts, count, size = _layouts(table, skeleton), skeleton.num_joints, skeleton.dimensions
    if len(layouts) > 1:
        raise HgrError(
            f"{table.path}: the frame or time column could be the first or the last. Add a header row that names it."
        )
    if layouts:
        [(hands, others)] = layouts
        joints = np.concatenate([*hands.values()])
        return joints, others, dict(zip(hands, np.arange(len(joints)).reshape(len(hands), -1), strict=True))
    if not (named := _named_joints(tuple(table.names), size)):
        _check_numbers(table, range(len(table.names)))
    is_flat = not named and _layouts(table, dataclasses.replace(skeleton, dimensions=2))
    raise HgrError(
        f"{table.place(0)}: {f'{len(named)} named joints' if named else f'{table.width} values'} a row, but the "
        f"{skeleton.name} skeleton has {count} joints: {size * count} values, beside any frame and time columns that "
        "count upwards. "
        + (no_depth(skeleton) if is_flat else suggest_skeleton([k for k, s in SKELETONS.items() if _layouts(table, s)]))
    )


def _check_numbers(table: Table, columns: Sequence[int]) -> None:
    if words := [(*word, column) for column in columns if (word := table.first_word(column))]:
        row, cell, column = min(words)
        remedy = (
            "Use one decimal mark throughout, and no thousands separator."
            if re.fullmatch(r"[-+]?\d*[.,][\d.,]+", cell)
            else "Correct it, or leave the cell empty if tracking was lost. A column of text needs a header that names "
            "the joints' x, y and z."
        )
        raise HgrError(
            f"{table.place(row)}, column {table.columns[column] + 1}: {cell[:40]!r} is not a number. {remedy}"
        )


def _must_count(table: Table, column: int) -> bool:
    """Whether text in a column is a frame or a time in a form that is not read, such as `1 000` or `00:01.5`."""
    word = is_counter_name(table.names[column]) and table.first_word(column)
    return bool(word and (np.isfinite(table.values[:, column]).any() or not re.search(r"[^\W\d]{3}", word[1])))


def _layouts(table: Table, skeleton: Skeleton) -> Sequence[tuple[Hands, list[int]]]:
    """The best readings, each the columns `[joint, axis]` of every hand and the others. Several are ambiguous."""
    count, size = skeleton.num_joints, skeleton.dimensions
    named = _named_joints(tuple(table.names), size)
    if groups := _by_name(tuple(named), skeleton):
        columns = np.array([*named.values()])
        others = sorted(set(range(len(table.names))) - set(columns.flat))
        return [({group: columns[order] for group, order in groups.items()}, others)]
    # Where the header names only x and y, a third column is a confidence and no depth.
    if len(named) >= count or (not named and _by_name(tuple(_named_joints(tuple(table.names), 2)), skeleton)):
        return []
    marked = []
    for extra, leading in ((n, first) for n in range(MAX_COUNTERS + 1) for first in range(n, -1, -1)):
        stride, left = divmod(width := table.width - extra, count)
        if not left and stride in ((3, _WITH_QUATERNION) if size == 3 else (2, 3)):
            block = leading + np.arange(width).reshape(count, stride)
            hands = {"": block[:, :size]} if stride <= 3 or _are_rotations(table.values[:, block[0, 3:]]) else {}
        else:
            width = width if holistic(width, skeleton) else len(table.names) - extra  # The last hand may be empty.
            hands = {side: leading + columns for side, columns in holistic(width, skeleton).items()}
        others = [*range(leading), *range(leading + width, width + extra)]
        if hands and _is_plausible(table, [*hands.values()][-1], others):
            # In a short file a coordinate can rise steadily too, but it is seldom whole and seldom starts at zero.
            marked.append((sum(_is_surely_counter(table, column) for column in others), (hands, others)))
    best = [layout for mark, layout in marked if mark == max(mark for mark, _ in marked)]
    return best[:1] if len(best) > 1 and _is_surely_counter(table, 0) else best


@functools.lru_cache(maxsize=64)
def _named_joints(names: tuple[str, ...], size: int) -> dict[str, list[int]]:
    """The columns of the first `size` axes of each joint that the header names. A name with a w is a rotation."""
    axes: dict[str, dict[str, int]] = collections.defaultdict(dict)
    counts = collections.Counter(names)
    for column, name in enumerate(names):
        for pattern in _AXIS_NAMES if counts[name] == 1 else ():
            if match := pattern.fullmatch(re.sub(r"_(m|mm|cm|px)$", "", name)):
                axes[(match[1] + match[3]).strip("_")][match[2]] = column
    whole = {joint: at for joint, at in axes.items() if set("xyz"[:size]) <= set(at) <= set("xyz")}
    return {joint: [at[axis] for axis in "xyz"[:size]] for joint, at in whole.items()}


@functools.lru_cache(maxsize=64)
def _by_name(names: tuple[str, ...], skeleton: Skeleton) -> Hands:
    """The places of each hand's joints: in the order of their names, else of their numbers, else of the file."""
    if set(names) == set(skeleton.joints):
        return {"": np.array([*map(names.index, skeleton.joints)])}
    own = [frozenset(_words(joint)) for joint in skeleton.joints]
    own = [each - frozenset.intersection(*own) for each in own]
    # With every joint of a hand known, another sensor's hand is not taken for this one and some further joints.
    every = {*own, *(frozenset(_words(joint)) for joint in SKELETONS["openxr"].joints)}
    vocabulary = frozenset().union(*every)
    groups: dict[str, list[tuple[int, int, bool]]] = collections.defaultdict(list)
    for at, words in enumerate(map(_words, names)):
        if (joint := vocabulary.intersection(words)) in every:
            rest, rank = [word for word in words if word not in joint], own.index(joint) if joint in own else -1
        elif numbers := [place for place, word in enumerate(words) if word.isdecimal()]:
            rest, rank = words[: numbers[-1]] + words[numbers[-1] + 1 :], int(words[numbers[-1]])
        else:
            continue
        groups["_".join(rest)].append((rank, at, joint in every))
    whole: Hands = {
        group: np.array([at for _, at, _ in sorted(found)])
        for group, each in groups.items()
        for found in (each, [place for place in each if not place[2]])  # `palm_x` may stand beside `x0` to `x20`.
        if len(found) == len({place[0] for place in found}) == len(own) and min(found)[0] >= 0
    }
    given = [at for at, name in enumerate(names) if name]
    if not whole and skeleton.single is not skeleton and (apart := _by_name(names, skeleton.single)):
        # Two hands that are only numbered stay in the file's order.
        whole = apart if len(given) != len(own) or all(map(side_of, apart)) else {}
    if whole or len(given) != len(own):
        return {group: order for group, order in whole.items() if not _NO_HAND.search(group)} or whole
    if len({re.sub(r"\d+", "#", names[at]) for at in given}) == 1:
        given.sort(key=lambda at: [int(word) for word in _words(names[at]) if word.isdecimal()])
    return {"": np.array(given)}


def _words(name: str) -> list[str]:
    """In our words, so that `PINKY_FINGER_TIP` is `little_tip`."""
    return [own for word in re.findall(r"[^\W\d_]+|\d{1,9}", plain_name(name)) if (own := _SYNONYMS.get(word, word))]


def _is_plausible(table: Table, joints: np.ndarray, others: Sequence[int]) -> bool:
    """Whether the other columns are what the layout says. One joint more or less is three columns too."""
    names, values = table.names, table.values
    if any(is_counter_name(names[column]) or column in table.clocks for column in joints.flat):
        return False
    if not all(
        is_counter_name(names[at]) or rows.HAND_NAME.fullmatch(names[at]) or rises(values[:, at]) for at in others
    ):
        return False
    if len(others) == MAX_COUNTERS:
        return any(is_counter_name(names[column]) or counts_rows(values[:, column]) for column in others)
    first, second = values[:, joints[0]].T, values[:, joints[1:2]].T
    return not (all(map(rises, first)) and any(map(counts_rows, first)) and not any(map(rises, second)))


def _is_surely_counter(table: Table, column: int) -> bool:
    values = known(table.values[:, column])
    is_named = column in table.clocks or is_counter_name(table.names[column])
    return is_named or (rises(values) and (values[0] == 0 or bool(np.all(values % 1 == 0))))


def _are_rotations(quaternions: np.ndarray) -> bool:
    lengths = known(np.linalg.norm(quaternions, axis=-1))
    return bool(2 * np.count_nonzero((abs(lengths - 1) < 0.05) | (lengths == 0)) >= lengths.size)
