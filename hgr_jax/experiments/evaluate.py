"""Scoring a model on labelled examples, through the calls that users make. Only frames reach the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hgr_jax.data.types import Clip, Recording
from hgr_jax.inference.classifier import Classifier, predict
from hgr_jax.inference.detector import Detector
from hgr_jax.metrics.events import score_events
from hgr_jax.metrics.labels import calibration_error, score_labels


def evaluate(model: Detector | Classifier, examples: Sequence[Any], protocol: str = "strict") -> dict[str, Any]:
    """The scores of a detector on recordings or of a classifier on clips."""
    if isinstance(model, Detector):
        return _evaluate_detector(model, examples, protocol)
    return _evaluate_classifier(model, examples)


def _evaluate_detector(detector: Detector, recordings: Sequence[Recording], protocol: str) -> dict[str, Any]:
    truth = {recording.name: recording.events for recording in recordings}
    frames = {recording.name: len(recording.frames) for recording in recordings}
    events = {recording.name: detector.detect(recording.frames) for recording in recordings}
    scores = {name: score_events(truth, events, name, frames=frames, fps=detector.fps) for name in {protocol, "strict"}}
    return scores[protocol] | ({} if protocol == "strict" else {"strict": scores["strict"]})


def _evaluate_classifier(classifier: Classifier, clips: Sequence[Clip]) -> dict[str, Any]:
    task = classifier.method.task
    frames = [clip.frames for clip in clips]
    classes = [task.classes.index(clip.label) for clip in clips]
    levels = {"accuracy": task.answers} | ({"fine_accuracy": task.classes} if task.answers != task.classes else {})

    def accuracies(rows: Sequence[np.ndarray]) -> dict[str, float]:
        pairs = list(zip(rows, classes, strict=True))
        return {
            name: float(np.mean([predict(row, answers).label == answers[true] for row, true in pairs]))
            for name, answers in levels.items()
        }

    probabilities = classifier.probabilities(frames)
    predictions = [predict(row, task.answers) for row in probabilities]
    truth = [task.answers[index] for index in classes]
    scores = score_labels(truth, [prediction.label for prediction in predictions], task.labels)
    correct = [prediction.label == label for prediction, label in zip(predictions, truth, strict=True)]
    scores["calibration_error"] = calibration_error([prediction.score for prediction in predictions], correct)
    heads = classifier.head_probabilities(frames)
    if heads[0]:
        scores["heads"] = {name: accuracies([row[name] for row in heads]) for name in heads[0]}
    return scores | accuracies(probabilities)
