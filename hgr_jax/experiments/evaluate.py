"""Scoring a model on labelled examples, through the calls that users make. Only frames reach the model."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import jax
import numpy as np

from hgr_jax.data.task import Task
from hgr_jax.data.types import Picture, Recording
from hgr_jax.errors import HgrError
from hgr_jax.inference.adapter import Adapter
from hgr_jax.inference.classifier import Classifier, check_clip, predict
from hgr_jax.inference.detector import Detector
from hgr_jax.inference.saved import bind
from hgr_jax.methods.base import Spread
from hgr_jax.metrics.curves import threshold_curve
from hgr_jax.metrics.evaluation import Evaluation
from hgr_jax.metrics.events import score_events
from hgr_jax.metrics.labels import calibration_error, score_labels, score_rejection
from hgr_jax.skeletons import Skeleton, get_skeleton

_AT_ONCE = 1024  # Clips in memory.


def evaluate(
    model: Detector | Classifier, examples: Sequence[Any], protocol: str | None = None, **options: Any
) -> dict[str, Any]:
    """The scores of a detector on recordings or of a classifier on clips. It takes `run_evaluation`'s options."""
    return run_evaluation(model, examples, protocol, curves=False, **options).scores


def run_evaluation(
    model: Detector | Classifier,
    examples: Sequence[Any],
    protocol: str | None = None,
    *,
    split: str = "test",
    skeleton: str | Skeleton | None = None,
    fps: float | None = None,
    hand: str | None = None,
    early: bool = False,
    allow_unknown: bool = False,
    curves: bool = True,
    spread: Spread | None = None,
) -> Evaluation:
    """Runs the model on every example. `skeleton`, `fps` and `hand` describe those unlike the training data.

    The protocol is `strict` by default, or `onset` for `early` events. `curves` adds the scores at every threshold.
    With `allow_unknown`, a classifier should answer `unknown` for the clips of labels that it lacks.
    """
    task, kind = model.method.task, model.method.example
    if not examples or not all(isinstance(example, kind) for example in examples):
        raise HgrError(f"This model is scored on one or more {kind.__name__.lower()}s.")
    if allow_unknown and not (isinstance(model, Classifier) and model.rejects):
        raise HgrError("This model never answers `unknown`. Leave out --allow-unknown.")
    skeleton, fps = get_skeleton(skeleton or task.skeleton), fps or task.fps

    def on_all(work: Callable[[Any, Sequence[Any]], list[Any]]) -> list[Any]:
        """`work(model, examples)`. Each device that takes a share gets a copy of the model."""
        if spread is None:
            return work(model, examples)
        variables = jax.device_get(model.variables)
        return spread(lambda share: work(bind(model.method, variables), share), examples)

    rows: dict[str, Any] = {}
    if isinstance(model, Detector):
        sensor: dict[str, Any] = {"fps": fps, "skeleton": skeleton, "hand": hand}
        protocol = protocol or ("onset" if early else "strict")
        scores, truth, predictions = _detect(task, examples, on_all, protocol, early=early, **sensor)
        if curves and model.method.answers_early:
            rows = {
                kind: _curve(examples, truth, on_all, early=kind == "early", **sensor) for kind in ("final", "early")
            }
    elif early:
        raise HgrError("A classifier names whole clips, so it has no early events. Use a streaming model.")
    else:
        adapt = functools.partial(Adapter, model.method, skeleton, hand)
        scores, examples, truth, predictions = _classify(model, examples, on_all, adapt, allow_unknown)
        if split == "validation" and any(phase.finish for phase in model.method.active_phases):
            scores["calibration_error"] = None  # The scores were calibrated on these very examples.
    return Evaluation(split, scores, examples, truth, predictions, skeleton, fps, rows)


def _answers(task: Task, labels: Collection[str], remedy: str = "") -> dict[str, str]:
    """What the model should say for each true label, which may be one of its classes or one of its answers."""
    answers = dict(zip(task.answers, task.answers, strict=True)) | dict(zip(task.classes, task.answers, strict=True))
    if unknown := set(labels) - answers.keys():
        own = ", ".join(task.labels)
        raise HgrError(f"The model does not know the label {min(unknown)!r}. Its own are: {own}.{remedy}")
    return answers


def _detect(
    task: Task, recordings: Sequence[Recording], on_all: Callable, protocol: str, fps: float, **options: Any
) -> tuple:
    answers = _answers(task, [event.label for each in recordings for event in each.events])
    truth = {
        each.name: [dataclasses.replace(event, label=answers[event.label]) for event in each.events]
        for each in recordings
    }
    if len(truth) < len(recordings):
        raise HgrError("Two of the recordings share a name. Give each its own.")
    frames = {each.name: len(each.frames) for each in recordings}
    found = on_all(lambda detector, share: [detector.detect(each.frames, fps=fps, **options) for each in share])
    events = dict(zip(truth, found, strict=True))
    scores = {name: score_events(truth, events, name, frames=frames, fps=fps) for name in {protocol, "strict"}}
    strict = {} if protocol == "strict" or options["early"] else {"strict": scores["strict"]}
    return scores[protocol] | strict, list(truth.values()), list(events.values())


def _curve(
    recordings: Sequence[Recording], truth: Sequence[Any], on_all: Callable, **options: Any
) -> list[dict[str, Any]]:
    frames = {each.name: len(each.frames) for each in recordings}
    found = on_all(lambda detector, share: [detector.candidates(each.frames, **options) for each in share])
    gestures, candidates = (dict(zip(frames, each, strict=True)) for each in (truth, found))
    protocol = "onset" if options["early"] else "strict"
    return threshold_curve(gestures, candidates, protocol, frames=frames, fps=options["fps"])


def _classify(
    model: Classifier, examples: Sequence[Any], on_all: Callable, adapt: Callable[[], Adapter], allow_unknown: bool
) -> tuple:
    """Accuracy is that of the likeliest label, on the clips of the model's own labels. Only those are returned."""
    task, adapter = model.method.task, adapt()
    labels = [example.label for example in examples]
    if None in labels:
        raise HgrError(f"{examples[labels.index(None)].name} has no label, so it cannot be scored.")
    taught = np.isin(labels, [*task.classes, *task.answers])
    others = sorted({*itertools.compress(labels, ~taught)}) if allow_unknown else []
    if others and not taught.any():
        raise HgrError(
            "None of the clips has one of the model's labels. Add some, since rejecting all would score best."
        )
    labels = [*itertools.compress(labels, taught)] if others else labels
    answers = _answers(task, labels, " To score it as `unknown`, add --allow-unknown." * model.rejects)
    truth = [answers[label] for label in labels]
    levels = {"accuracy": (adapter.answers, truth)}
    if task.answers != task.classes and set(labels) <= set(task.classes):
        levels["fine_accuracy"] = (adapter.classes, labels)

    def accuracies(rows: Sequence[np.ndarray]) -> dict[str, float]:
        return {
            name: float(np.mean([predict(row, said).label == true for row, true in zip(rows, trues, strict=True)]))
            for name, (said, trues) in levels.items()
        }

    def read(example: Any, adapter: Adapter) -> np.ndarray:
        if isinstance(example, Picture):
            return np.asarray(example.image)
        return check_clip(adapter(example.frames, example.name), example.name)

    def classify(classifier: Classifier, share: Sequence[Any]) -> list[tuple]:
        rows: list[tuple] = []
        own = adapt()  # An adapter has a state, and each share has a thread.
        for first in range(0, len(share), _AT_ONCE):
            inputs = [read(example, own) for example in share[first : first + _AT_ONCE]]
            rows += zip(classifier.judge(inputs), classifier.head_probabilities(inputs), strict=True)
        return rows

    results = on_all(classify)
    accepted = np.array([margin >= 0 for (_, margin), _ in results])
    probabilities, heads = zip(*((row, own) for (row, _), own in itertools.compress(results, taught)), strict=True)
    predictions = [predict(row, adapter.answers) for row in probabilities]
    known = tuple(dict.fromkeys([*task.labels, *adapter.answers]))
    scores = score_labels(truth, [prediction.label for prediction in predictions], known)
    correct = [prediction.label == label for prediction, label in zip(predictions, truth, strict=True)]
    scores["calibration_error"] = calibration_error([prediction.score for prediction in predictions], correct)
    if heads[0]:
        scores["heads"] = {name: accuracies([row[name] for row in heads]) for name in heads[0]}
    if model.rejects:
        scores["unknown"] = score_rejection(accepted[taught], correct, accepted[~taught]) | {"labels": others}
    return scores | accuracies(probabilities), [*itertools.compress(examples, taught)], truth, predictions
