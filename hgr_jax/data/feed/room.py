"""The sizes that packed examples are padded to, so that every block of a run has the same shapes."""

import mmap
from typing import NamedTuple

import numpy as np


class Room(NamedTuple):
    """The most examples in a block, the most rows of all of them together, and the most of any one.

    A row is a frame, or a whole picture. `Room()` pads nothing.
    """

    examples: int = 0
    rows: int = 0
    longest: int = 0


def padded(array: np.ndarray, size: int) -> np.ndarray:
    """With zeros at the end of the first axis, where no index reaches them."""
    return np.pad(array, [(0, size - len(array))] + [(0, 0)] * (array.ndim - 1)) if size > len(array) else array


def blank_frames(count: int, joints: int) -> np.ndarray:
    """Float32 zeros `[count, joints, 3]` in pages of their own, which go back to the system with the array.

    Blocks from `malloc`, and the aligned copies that XLA would make of them, fragment the heap without bound.
    """
    pages = mmap.mmap(-1, count * joints * 12, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, np.float32).reshape(count, joints, 3)


def power_of_two(count: int) -> int:
    """The least one that is no smaller.

    >>> power_of_two(5), power_of_two(8)
    (8, 8)
    """
    return 1 << (count - 1).bit_length()
