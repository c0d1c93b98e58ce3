"""Reads one recording or clip from NumPy, JSON, Parquet or text. docs/files.md lists the forms."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hgr_jax.data.files import MIB, check_file, check_size, parse_json, read_text
from hgr_jax.data.recordings.anatomy import check_anatomy, is_raw_sbu, sbu_millimetres
from hgr_jax.data.recordings.columns import no_depth, split_columns, suggest_skeleton
from hgr_jax.data.recordings.frames import Frames, spaced
from hgr_jax.data.recordings.hands import holistic, pick
from hgr_jax.data.recordings.lost import mark_lost, zero_absent_parts
from hgr_jax.data.recordings.rows import narrow
from hgr_jax.data.recordings.table import read_parquet
from hgr_jax.data.recordings.text_table import read_text_table
from hgr_jax.data.recordings.timing import MAX_FRAMES, Column, is_rate_name, is_timing_name, plain_name, read_timing
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import SKELETONS, Skeleton, get_skeleton

MAX_BYTES = 2048 * MIB
MAX_JSON_BYTES = 256 * MIB  # Parsed JSON takes several times its size in memory.
SUFFIXES = (".npy", ".npz", ".json", ".txt", ".csv", ".tsv", ".parquet")

_FRAME_FILE = re.compile(r"(?:[^.]*[^\d.])?(\d{1,9})[^\d.]*\.npy", re.IGNORECASE)


@np.errstate(all="ignore")  # What is too large for float32 becomes infinite, which is a lost frame.
def read_recording(
    path: str | Path, skeleton: str | Skeleton, *, hand: str | None = None, check: bool = True
) -> Frames:
    """Reads a file of at least one frame, or a folder of one `.npy` a frame. An unknown extension means a text table.

    Args:
        hand: `left` or `right`: which to read if the file shows two. Nothing is mirrored.
        check: Without it, the values are taken for the skeleton's whatever they look like.
    """
    path, skeleton = Path(path), get_skeleton(skeleton)
    values, columns, place = _read(path, skeleton, hand)
    frames = as_frames(values, skeleton, str(path))
    numbers, times = read_timing(columns, len(frames), path, place)
    _check_length(int(numbers[-1] - numbers[0]) + 1 if times is None else len(frames), path)
    frames = mark_lost(frames, skeleton)
    if check:
        if is_raw_sbu(frames, skeleton):
            frames = sbu_millimetres(frames)
        check_anatomy(frames, skeleton, str(path))
    if times is not None or numbers[-1] - numbers[0] < len(numbers):
        return Frames(frames, times, numbers, np.ones(len(frames), bool))
    every = np.arange(numbers[0], numbers[-1] + 1)
    return Frames(spaced(frames, numbers - numbers[0]), None, every, np.isin(every, numbers))


def _read(path: Path, skeleton: Skeleton, hand: str | None) -> tuple[np.ndarray, list[Column], Callable[[int], str]]:
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".npy", ".npz", ".json"):
        values, keys = (_read_frame_files if path.is_dir() else _read_json if suffix == ".json" else _read_numpy)(path)
        if (values := _as_numbers(values, np.float32, str(path))).shape[:1] == (0,):
            raise HgrError(f"{path} has no frames. Record or export it again.")
        if values.ndim == 2 and (hands := holistic(values.shape[1], skeleton)):
            values = pick({side: values[:, columns] for side, columns in hands.items()}, skeleton, hand, path)
        if values.shape[1:] == (0,):  # Every frame is lost.
            values = np.full((len(values), skeleton.num_joints, 3), np.nan, np.float32)
        values = as_frames(values, skeleton, str(path))
        columns = [_column(key, value, len(values), path) for key, value in keys.items() if value is not None]
        return values, columns, lambda row: f"{path}, row {row}"
    if not len((table := (read_parquet if suffix == ".parquet" else read_text_table)(path, narrow)).values):
        raise HgrError(f"{path} has no frames of a hand. Record or export it again.")
    return split_columns(table, skeleton, hand)


def frame_files(folder: Path) -> dict[int, Path]:
    """The files of a folder that has one numbered `.npy` a frame, by their number. Any other folder has none."""
    files = [file for file in folder.glob("[!.]*") if file.suffix.lower() in SUFFIXES]
    numbered = {int(match[1]): file for file in files if (match := _FRAME_FILE.fullmatch(file.name))}
    if len(numbered) < len(files):
        return {}
    shape = next((np.shape(own) for file in files if np.size(own := _read_numpy(file)[0])), ())
    return dict(sorted(numbered.items())) if len(shape) == 1 or shape[1:] in ((2,), (3,)) else {}


def as_recording(array_like: ArrayLike, skeleton: Skeleton, name: str = "frames") -> np.ndarray:
    """As `as_frames`, for a whole clip or recording. It is checked, and its lost frames become NaN, as in a file."""
    frames = mark_lost(as_frames(array_like, skeleton, name), skeleton)
    check_anatomy(frames, skeleton, name)
    return frames


def as_frames(array_like: ArrayLike, skeleton: Skeleton, name: str = "frames") -> np.ndarray:
    """Returns `[time, joint, xyz]` or `[time, joint * xyz]` as float32 `[time, joint, xyz]`. There may be no frames.

    Lost frames are left as they are, but an absent hand of two becomes zeros. A 2-D skeleton takes two values a joint
    or three, and gets a z of 0. `name` stands for the input in an error.
    """
    count, size = skeleton.num_joints, skeleton.dimensions
    array = _as_numbers(array_like, np.float32, name)
    if array.shape == (0,) or (size == 3 and _fits(array.shape, count)):
        return zero_absent_parts(array.reshape(len(array), count, 3), skeleton)
    for given in (2, 3) if size == 2 else ():
        if _fits(array.shape, count, given):
            flat = np.pad(array.reshape(len(array), count, given)[..., :2], [(0, 0), (0, 0), (0, 1)])
            return zero_absent_parts(flat, skeleton)
    if array.shape in ((count, size), (size * count,)):
        remedy = (
            "That is a single frame: put it in a list. A folder of frames has numbered .npy files and no other data."
        )
    elif _fits(array.shape, count, 2):
        remedy = no_depth(skeleton)
    else:
        remedy = suggest_skeleton([key for key, other in SKELETONS.items() if _fits(array.shape, other.num_joints)])
    raise HgrError(
        f"{name} has shape {list(array.shape)}, but the {skeleton.name} skeleton has {count} joints: "
        f"[time, {count}, {size}] or [time, {size * count}]. {remedy}"
    )


def _fits(shape: tuple[int, ...], joints: int, size: int = 3) -> bool:
    return shape[1:] in ((joints, size), (size * joints,))


def _as_numbers(array_like: Any, dtype: type, name: str) -> np.ndarray:
    try:
        array = np.asarray(array_like)
        if array.dtype.kind in "bcmM":
            raise TypeError(array.dtype)
        with np.errstate(over="ignore"):  # Too large for float32 becomes infinite, which is a lost frame.
            return array.astype(dtype, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise HgrError(f"{name} is not an array of real numbers. Give every frame the same count of them.") from error


def _check_length(frames: int, path: Path) -> None:
    if frames > MAX_FRAMES:
        raise HgrError(f"{path} is over the limit of {MAX_FRAMES:,} frames. Split it into shorter recordings.")


def _is_timing(key: str) -> bool:
    return key != "frames" and is_timing_name(plain_name(key))


def _column(key: str, value: Any, count: int, path: Path) -> Column:
    """The value of a key for times, frame numbers or a rate. `times` itself is in seconds."""
    name, values = plain_name(key), _as_numbers(value, np.float64, f"{path}: `{key}`")
    if values.size == 1 and key != "times" and (count > 1 or is_rate_name(name)):
        # One number under another name may be a count of frames, or when the recording was made.
        values = np.full(count, values.item() if is_rate_name(name) else np.nan)
    if values.shape != (count,):
        raise HgrError(f"{path}: `{key}` has shape {list(values.shape)} for {count} frames. Give one time a frame.")
    return Column(name, values, 1.0 if key == "times" else None)


def _read_frame_files(folder: Path) -> tuple[Any, dict[str, Any]]:
    if not (files := frame_files(folder)):
        raise HgrError(f"{folder} is a folder, and not of one numbered .npy file a frame. Name a file in it.")
    check_size(folder, sum(file.stat().st_size for file in files.values()), MAX_BYTES)
    paths = [*files.values()]
    return _stacked([_read_numpy(file)[0] for file in paths], folder, lambda at: str(paths[at])), {"frame": [*files]}


def _stacked(frames: list[Any], path: Path, name: Callable[[int], str]) -> np.ndarray:
    """A frame that is None or empty is lost."""
    arrays = {at: _as_numbers(frame, np.float32, name(at)) for at, frame in enumerate(frames) if frame is not None}
    shape = next((array.shape for array in arrays.values() if array.size), (0,))
    check_size(path, 4 * len(frames) * math.prod(shape), MAX_BYTES)
    stacked = np.full((len(frames), *shape), np.nan, np.float32)
    for at, array in arrays.items():
        if array.shape == shape:
            stacked[at] = array
        elif array.size:
            raise HgrError(
                f"{name(at)} has shape {list(array.shape)} and earlier frames have {list(shape)}. "
                "Complete it, or leave a lost frame empty."
            )
    return stacked


def _read_numpy(path: Path) -> tuple[Any, dict[str, Any]]:
    check_file(path, MAX_BYTES)
    if not path.stat().st_size:
        return [], {}
    with path.open("rb") as file:
        try:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded, {}
            check_size(path, sum(member.file_size for member in loaded.zip.infolist()), MAX_BYTES)
            names = ["frames"] if "frames" in loaded else [name for name in loaded if not _is_timing(name)]
            if len(names) != 1:
                raise HgrError(f"{path} holds the arrays {names}. Name the one with the joints `frames`.")
            keys = {key: loaded[key] for key in loaded if _is_timing(key)}
            return loaded[names[0]], {key: value for key, value in keys.items() if value.dtype.kind != "U"}
        except HgrError:
            raise
        except Exception as error:  # NumPy's and the zip's parsers raise nearly every kind.
            raise HgrError(
                f"{path} is cut off, is no NumPy file, or holds pickled objects, which are never loaded. "
                "Save an array of numbers with numpy.save."
            ) from error


def _read_json(path: Path) -> tuple[Any, dict[str, Any]]:
    text = read_text(path, MAX_JSON_BYTES)
    content = parse_json(text, path) if text.strip() else []
    content = content if isinstance(content, dict) else {"frames": content}
    if not isinstance(frames := content.get("frames"), list):
        raise HgrError(f'{path}: expected a list of frames, or an object that has one under "frames".')
    _check_length(len(frames), path)
    # A key such as "time" may also say in words when the recording was made.
    keys = {key: value for key, value in content.items() if _is_timing(key) and not _is_remark(key, value)}
    plain = [
        None if frame in (None, []) else _json_frame(frame, f"{path}: frame {n}") for n, frame in enumerate(frames)
    ]
    return _stacked(plain, path, lambda number: f"{path}: frame {number}"), keys


def _is_remark(key: str, value: Any) -> bool:
    return isinstance(value, str | dict) and key != "times" and not is_rate_name(plain_name(key))


def _json_frame(frame: Any, name: str) -> Any:
    if not (isinstance(frame, list) and any(isinstance(joint, dict | list) for joint in frame)):
        return frame
    for joint in frame:
        if isinstance(joint, dict) and not joint.keys() >= set("xy"):
            raise HgrError(f'{name} has a joint with the keys {sorted(joint)}. Give each joint "x", "y" and "z".')
    joints = ([joint[axis] for axis in "xyz" if axis in joint] if isinstance(joint, dict) else joint for joint in frame)
    return None if None in frame else [*joints]
