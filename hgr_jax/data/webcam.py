"""What the built-in webcam model learns from: simulated people, and real streams that have cues in place of bounds."""

import csv
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hgr_jax.data import simulator
from hgr_jax.data.folders.rates import at_rate
from hgr_jax.data.types import Dataset, Recording, content
from hgr_jax.errors import HgrError
from hgr_jax.events import Event
from hgr_jax.ops.invariants import hand_size
from hgr_jax.skeletons import get_skeleton

_SIMULATED = 2400  # Recordings of half a minute.
_TIDY_SHARE = 0.15  # As many more are tidy: those idle briskly, and swipe far.
_REAL_SHARE = 0.15  # Of the frames.
_SEARCHED = (-0.5, 2.0)  # Seconds from its cue, in which a gesture is looked for.
_DIRECTIONS = {"Swipe Left": (-1, 0), "Swipe Right": (1, 0), "Swipe Up": (0, -1), "Swipe Down": (0, 1)}


class CuedStream(NamedTuple):
    """MediaPipe's landmarks of a person whom a screen asked for gestures. A cue is a label and its time in seconds."""

    name: str
    subject: str
    frames: np.ndarray
    times: np.ndarray
    cues: list[tuple[str, float]]


def read_cued_streams(folder: Path) -> list[CuedStream]:
    """Reads `cues.csv` (file, label, seconds, subject), and the `frames` and `times` of each `.npz` that it names."""
    streams: dict[str, CuedStream] = {}
    try:
        for row in csv.DictReader((folder / "cues.csv").read_text("utf-8-sig").splitlines()):
            if (name := row["file"]) not in streams:
                with np.load(folder / name) as stored:
                    streams[name] = CuedStream(name, row["subject"], stored["frames"], stored["times"], [])
            streams[name].cues.append((row["label"], float(row["seconds"])))
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise HgrError(
            f"{folder} does not hold cued streams as docs/webcam-model.md describes them: {error!r}. "
            "To teach the model your own takes, use `hgr finetune webcam`."
        ) from error
    return list(streams.values())


def labelled(stream: CuedStream, fps: float) -> Recording:
    """The stream at `fps`, with model-labelled bounds for its swipes and fists. What else was cued is no gesture."""
    stream = _without_changes(stream)
    seen, events = np.isfinite(stream.frames).all((1, 2)), []
    for label, seconds in stream.cues:
        near = np.flatnonzero(seen & (stream.times > seconds + _SEARCHED[0]) & (stream.times < seconds + _SEARCHED[1]))
        if len(near) > 2 and label in (*_DIRECTIONS, "Fist"):
            frames = stream.frames[near]
            first, last = _closed(frames) if label == "Fist" else _stroke(frames, _DIRECTIONS[label])
            events.append(Event(label, int(near[first]), int(near[last]) + 1))
    recording = at_rate(Recording(stream.name, stream.frames, tuple(events)), stream.times, fps)
    assert isinstance(recording, Recording)
    return recording


def _without_changes(stream: CuedStream) -> CuedStream:
    """Leaves out the first two cues of a new run of one label, where people often go on with the old gesture."""
    frames, (labels, times) = stream.frames.copy(), zip(*stream.cues, strict=True)
    for at in range(1, len(labels) - 2):
        if labels[at - 1] != labels[at] == labels[at + 1] == labels[at + 2]:
            frames[(stream.times > times[at] + _SEARCHED[0]) & (stream.times <= times[at + 2] + _SEARCHED[0])] = np.nan
    return stream._replace(frames=frames)


def _stroke(frames: np.ndarray, direction: tuple[int, int]) -> tuple[int, int]:
    """The first and last frame of the fingertips' longest way in that direction, less its slow ends."""
    along = frames[:, [8, 12], :2].mean(1) @ direction
    rise = along - np.minimum.accumulate(along)
    last = int((rise >= 0.88 * rise.max()).argmax())
    return int(np.flatnonzero(rise[: last + 1] <= 0.12 * rise.max())[-1]), last


def _closed(frames: np.ndarray) -> tuple[int, int]:
    """The first and last frame in which the fingers are nearer to their tightest than to their most open."""
    reach = np.linalg.norm(frames[:, 8::4] - frames[:, :1], axis=-1).mean(1)
    reach /= hand_size(frames, get_skeleton("mediapipe"))
    closed = np.flatnonzero(reach < 0.6 * reach.min() + 0.4 * reach.max())
    run = max(np.split(closed, 1 + np.flatnonzero(np.diff(closed) > 2)), key=len)
    return int(run[0]), int(run[-1])


def webcam_recordings(streams: Sequence[CuedStream] = (), *, simulated: int = _SIMULATED) -> Dataset:
    """Simulated people, with each real stream several times. It names no subject, and so is never held out."""
    dataset = simulator.natural_recordings(train=simulated)
    tidy = simulator.simulated_recordings(train=round(_TIDY_SHARE * simulated), test=0).train
    real = [labelled(stream, dataset.fps) for stream in streams]
    made, filmed = (sum(len(content(each)) for each in own) for own in ([*dataset.train, *tidy], real))
    copies = range(max(round(_REAL_SHARE / (1 - _REAL_SHARE) * made / max(filmed, 1)), 1))
    real = [dataclasses.replace(each, name=f"{each.name}_{copy}") for copy in copies for each in real]
    return dataclasses.replace(dataset, name="webcam", train=(*dataset.train, *tidy, *real))
