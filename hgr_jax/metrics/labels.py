"""Scores of a classifier's labels and of its confidence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hgr_jax.errors import HgrError


def score_labels(truth: Sequence[str], predictions: Sequence[str], labels: Sequence[str]) -> dict[str, Any]:
    """Scores one predicted label for each clip.

    Returns:
        A dictionary ready for JSON: `accuracy`, `labels`, `confusion` (counts, `[true][predicted]` in the order of
        `labels`) and `per_class` (`accuracy`, `precision`, `truths` and `hits` by label). An undefined figure is None.

    >>> score_labels(["a", "a", "b", "b"], ["a", "b", "b", "b"], ["a", "b"])["confusion"]
    [[1, 1], [0, 2]]
    """
    if len(truth) != len(predictions):
        raise HgrError(f"There are {len(truth)} true labels and {len(predictions)} predictions. Give one a clip.")
    places = {label: place for place, label in enumerate(labels)}
    if unknown := sorted({*truth, *predictions} - set(places)):
        raise HgrError(f"The label {unknown[0]!r} is unknown. Use one of: {', '.join(labels)}.")

    confusion = np.zeros((len(labels), len(labels)), int)
    for true, predicted in zip(truth, predictions, strict=True):
        confusion[places[true], places[predicted]] += 1
    counts = zip(
        labels, confusion.diagonal().tolist(), confusion.sum(1).tolist(), confusion.sum(0).tolist(), strict=True
    )
    return {
        "accuracy": int(confusion.trace()) / len(truth) if len(truth) else None,
        "per_class": {
            label: {
                "accuracy": hits / truths if truths else None,
                "precision": hits / chosen if chosen else None,
                "truths": truths,
                "hits": hits,
            }
            for label, hits, truths, chosen in counts
        },
        "labels": list(labels),
        "confusion": confusion.tolist(),
    }


def score_rejection(known: ArrayLike, correct: ArrayLike, others: ArrayLike) -> dict[str, Any]:
    """Scores the answer `unknown`.

    Args:
        known: For each clip of the model's own labels, whether it was accepted.
        correct: For each of those, whether its likeliest label is right.
        others: For each clip of a label that the model lacks, whether it was accepted.

    >>> score_rejection([True, True, True, False], [True, True, True, False], [False, True])
    {'accepted': 0.75, 'accepted_accuracy': 1.0, 'rejected': 0.5, 'others': 2}
    """
    known, correct, others = (np.asarray(flags, bool) for flags in (known, correct, others))
    shares = {"accepted": known, "accepted_accuracy": correct[known], "rejected": ~others}
    return {key: float(flags.mean()) if flags.size else None for key, flags in shares.items()} | {"others": others.size}


def calibration_error(scores: ArrayLike, correct: ArrayLike, *, bins: int = 10) -> float | None:
    """The expected calibration error: the gap between confidence and accuracy, averaged over bins of equal width.

    Args:
        scores: `[clip]`, the confidence in each predicted label, from 0 to 1.
        correct: `[clip]`, whether that label is right.
        bins: How many bins divide the range from 0 to 1.

    Returns:
        `sum(|mean score - accuracy| * clips in the bin) / clips`, or None when there are no clips.
    """
    scores, correct = np.asarray(scores, float), np.asarray(correct, float)
    if scores.ndim != 1 or scores.shape != correct.shape:
        raise HgrError(f"Scores have shape {scores.shape} and outcomes {correct.shape}. Give one of each a clip.")
    if not np.all((scores >= 0) & (scores <= 1)):
        raise HgrError("A score is not a number from 0 to 1. Give probabilities.")
    if not scores.size:
        return None
    gaps = np.bincount(np.minimum((scores * bins).astype(int), bins - 1), weights=scores - correct)
    return float(np.abs(gaps).sum() / scores.size)
