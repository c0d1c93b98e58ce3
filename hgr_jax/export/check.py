"""Runs an exported file beside its model, and refuses it if they differ."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hgr_jax.errors import HgrError
from hgr_jax.events import gap_frames
from hgr_jax.export.graphs import SHORT_FRAMES, UNKNOWN_LABEL
from hgr_jax.inference.classifier import predict
from hgr_jax.inference.runner import stepper
from hgr_jax.inference.state import pack
from hgr_jax.methods.base import Variables
from hgr_jax.methods.classification import MOST_FRAMES, ClassifierMethod, pad_clips
from hgr_jax.methods.detection import FINAL, NO_LABEL, DetectorMethod, Mode, State

_log = logging.getLogger(__name__)

TOLERANCE = 1e-4
_CLOSE = 0.02  # What a logit's `TOLERANCE` can come to in a classifier's margin.
_LARGE = 10  # Above this, differences count in proportion, as float32's do. A state's integers must still be exact.

Run = Callable[..., Mapping[str, np.ndarray]]


class ExportError(HgrError):
    """Why a model has no true export in one format, as a clause."""


def check_detector(
    method: DetectorMethod, variables: Variables, run: Run, recordings: Sequence[np.ndarray], mode: Mode = FINAL
) -> float:
    """Compares every output and the whole state after each frame, and returns the largest difference.

    Each step starts from the model's state, so a small difference neither grows nor hides among later ones.
    """
    task = method.task
    labels = [*map(task.labels.index, task.answers), NO_LABEL]

    @jax.jit
    def step(variables: Variables, state: State, frame: jax.Array) -> tuple[State, dict[str, jax.Array]]:
        state, output = stepper(method, mode)(variables, state, frame)
        return state, output._asdict() | {"score": jnp.float32(output.score), "next_state": pack(state)}

    def compare(state: State, vector: np.ndarray, frame: np.ndarray, place: str) -> tuple[State, dict, float]:
        state, outputs = step(variables, state, frame)
        expected = {name: np.asarray(value) for name, value in outputs.items()}
        expected |= {name: np.asarray(labels[expected[name]]) for name in ("label", "current")}
        return state, expected, _difference(run(frame[:, : task.skeleton.dimensions], vector), expected, place)

    largest, events = 0.0, 0
    lost = np.full((gap_frames(task.fps) + 1, task.skeleton.num_joints, 3), np.nan, np.float32)
    start = jax.jit(method.init_state)()
    for number, frames in enumerate(recordings):
        state, vector = start, np.zeros(jax.eval_shape(pack, start).shape, np.float32)
        for index, frame in enumerate(np.concatenate([frames, lost])):
            place = f"frame {index} of recording {number}"
            try:
                state, expected, difference = compare(state, vector, frame, place)
            except ExportError:  # A score within rounding of a threshold may fall either way. A nudge moves it off.
                state, expected, difference = compare(state, vector, _nudge(frame), place)
            vector, largest = expected["next_state"], max(largest, difference)
            events += int(expected["label"] != NO_LABEL)
    count = sum(map(len, recordings))
    _log.info("Checked on %d frames with %d events. The largest difference is %.1e.", count, events, largest)
    if not events:
        _log.warning("None of those frames gave an event. To check that too, give a recording with --check.")
    return largest


def check_classifier(method: ClassifierMethod, variables: Variables, run: Run, clips: Sequence[np.ndarray]) -> float:
    """Compares the logits, and the label and score that `classify` makes of them. Returns the largest difference."""
    task = method.task

    @jax.jit
    def judge(variables: Variables, frames: jax.Array, length: jax.Array) -> tuple[jax.Array, jax.Array]:
        return (logits := method.apply(variables, frames, length)), method.margin(variables, frames, length, logits)

    size = max(map(len, clips))  # One length, since StableHLO compiles for each.
    largest, found = 0.0, set()
    for number, clip in enumerate(clips):
        (frames,), (length,) = pad_clips([clip], SHORT_FRAMES if len(clip) <= SHORT_FRAMES else MOST_FRAMES)
        logits, margin = jax.device_get(judge(variables, frames, length))
        each = np.asarray(jax.nn.softmax(logits))
        totals = np.bincount([task.labels.index(answer) for answer in task.answers], each)
        label, score = predict(each, task.answers)
        padded = np.pad(clip, [(0, size - len(clip)), (0, 0), (0, 0)], constant_values=7)  # Padding must not count.
        outputs = run(padded[..., : task.skeleton.dimensions], np.array(len(clip), np.int32))
        index = UNKNOWN_LABEL if margin < 0 else task.labels.index(label)
        expected = {"logits": logits, "probabilities": totals, "score": score, "label": index}
        if np.sum(totals > score - TOLERANCE) > 1 or 0 < abs(margin) < _CLOSE:  # Either of two tied answers is right.
            del expected["label"]
        largest = max(largest, _difference(outputs, expected, f"clip {number}"))
        found.add(index)
    _log.info("Checked on %d clips with %d labels. The largest difference is %.1e.", len(clips), len(found), largest)
    return largest


def _nudge(frame: np.ndarray) -> np.ndarray:
    return frame * np.random.default_rng(0).uniform(0.999, 1.001, frame.shape).astype(np.float32)


def _difference(outputs: Mapping[str, np.ndarray], expected: Mapping[str, Any], place: str) -> float:
    largest = 0.0
    for name, value in expected.items():
        value = np.asarray(value)
        if (outputs[name] == value).all():
            continue
        scale = np.maximum(np.abs(value) / _LARGE, 1) if value.dtype.kind == "f" else 1
        with np.errstate(invalid="ignore"):
            gaps = np.abs(outputs[name] - value) / scale
        agree = (outputs[name] == value) | (np.isnan(outputs[name]) & np.isnan(value))
        gap = float(np.max(gaps, where=~agree, initial=0))
        if not gap <= TOLERANCE:
            raise ExportError(f"its `{name}` differs from the model's by {gap:.2g} at {place}")
        largest = max(largest, gap)
    return largest
