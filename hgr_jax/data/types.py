"""Labelled data in memory. Frames are float32 `[time, joint, xyz]`, in the sensor's own axes and unit."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from hgr_jax.events import Event
from hgr_jax.skeletons import Skeleton


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    """A stream of frames with any number of gestures in it: what a detector learns from."""

    name: str
    frames: np.ndarray
    events: tuple[Event, ...]
    subject: str | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Clip:
    """The frames of one gesture: what a classifier learns from."""

    name: str
    frames: np.ndarray
    label: str
    subject: str | None = None


Examples = Sequence[Recording | Clip]


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Recordings or clips, split for training and for test. Validation is taken out of `train`.

    Attributes:
        labels: Every label that the examples use; the fine ones where a benchmark has two levels.
        coarse: For each of `labels`, the coarser label that it belongs to, where a benchmark has two levels.
        protocol: How events are scored for reporting.
    """

    name: str
    skeleton: Skeleton
    fps: float
    labels: tuple[str, ...]
    train: Examples
    test: Examples = ()
    coarse: tuple[str, ...] | None = None
    protocol: str = "strict"
