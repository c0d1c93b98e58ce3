"""Scores of detected events against annotations. docs/scoring.md defines every key."""

import collections
import dataclasses
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hgr_jax.errors import HgrError
from hgr_jax.events import Event
from hgr_jax.metrics.levenshtein import levenshtein_accuracy
from hgr_jax.metrics.matching import CONTEST_LABELS, PROTOCOLS, Matches, blame, decision_frame, match, match_strict

__all__ = ["PROTOCOLS", "Matches", "match_strict", "score_events"]

# The organisers divide by 16 for every class, although the revised test labels have 14 of TAP.
_SHREC21_TRUTHS_PER_CLASS = 16
_COUNTS = ("truths", "hits", "false_positives", "misclassified", "spurious")

EventsByRecording = Mapping[str, Sequence[Event]]
Spans = list[tuple[int, int]]


@dataclasses.dataclass
class _Tally:
    """What one class has gathered over all recordings."""

    truths: int = 0
    hits: list[tuple[Event, Event]] = dataclasses.field(default_factory=list)
    misclassified: int = 0
    spurious: int = 0
    frame_jaccards: list[float] = dataclasses.field(default_factory=list)


def score_events(
    truth: EventsByRecording,
    predictions: EventsByRecording,
    protocol: str,
    *,
    frames: Mapping[str, int] | None = None,
    fps: float | None = None,
) -> dict[str, Any]:
    """Scores predictions against the truth, per class and overall.

    Args:
        truth: The gestures of each recording, by its name. A recording with none has an empty sequence.
        predictions: The same for the detector. A recording that is left out has no predictions.
        protocol: One of `PROTOCOLS`.
        frames: The length of each recording of `truth`. With `fps`, it gives `false_events_per_minute`.
        fps: Frames a second, which `onset` needs.

    Returns:
        A dictionary ready for JSON. Rates are fractions, times are frames, and an undefined figure is None.
    """
    if protocol not in PROTOCOLS:
        raise HgrError(f"There is no protocol named {protocol!r}. Choose one of: {', '.join(PROTOCOLS)}.")
    _check_recordings(truth, predictions)
    _check_labels(truth, predictions, protocol)

    tallies = _tally(truth, predictions, protocol, fps)
    per_class = {label: _score_class(tallies[label], protocol) for label in sorted(tallies)}
    classes = list(per_class.values())
    counts = {key: sum(scores[key] for scores in classes) for key in _COUNTS}
    decisions = [(gesture, hit.decided) for tally in tallies.values() for gesture, hit in tally.hits]
    minutes = sum(frames[name] for name in truth) / fps / 60 if frames is not None and fps else 0
    return {
        "protocol": protocol,
        "detection_rate": _mean(scores["detection_rate"] for scores in classes),
        "false_positive_rate": _false_positive_rate(classes, protocol),
        **{key: _mean(scores[key] for scores in classes) for key in ("jaccard", "delay", "frame_jaccard")},
        "levenshtein_accuracy": levenshtein_accuracy(truth, predictions),
        **counts,
        "false_events_per_minute": _ratio(counts["false_positives"], minutes),
        "latency_from_start": _summary([at - gesture.start for gesture, at in decisions if at is not None]),
        "latency_from_end": _summary([at - gesture.end for gesture, at in decisions if at is not None]),
        "per_class": per_class,
    }


def _check_recordings(truth: EventsByRecording, predictions: EventsByRecording) -> None:
    for name, events in predictions.items():
        if events and name not in truth:
            raise HgrError(
                f"Recording {name!r} has predictions but is not in the truth. Remove them, or list it in the truth: "
                f"in annotations.csv, the row `{name},,,` says that it has no gestures."
            )
    for name, events in truth.items():
        for event in events:
            if event.end <= event.start:
                raise HgrError(
                    f"The true {event.label} of recording {name!r} has no frames, so nothing can cover it. "
                    "Give it an end after its start: the end is exclusive."
                )


def _check_labels(truth: EventsByRecording, predictions: EventsByRecording, protocol: str) -> None:
    known = {event.label for events in truth.values() for event in events} | set(CONTEST_LABELS.get(protocol, ()))
    spellings = {_fold(label): label for label in sorted(known)}
    for name, events in predictions.items():
        for label in sorted({event.label for event in events} - known):
            if _fold(label) in spellings:
                raise HgrError(
                    f"The predicted label {label!r} in recording {name!r} differs from {spellings[_fold(label)]!r} "
                    "only in case or spacing. Spell the two alike."
                )
            if protocol in CONTEST_LABELS:
                raise HgrError(
                    f"The predicted label {label!r} in recording {name!r} is unknown under the {protocol} protocol. "
                    f"Use one of {', '.join(sorted(known))}; or the strict protocol, which counts it as a false event."
                )


def _fold(label: str) -> str:
    return "".join(label.casefold().replace("_", " ").split())


def _tally(
    truth: EventsByRecording, predictions: EventsByRecording, protocol: str, fps: float | None
) -> dict[str, _Tally]:
    tallies: dict[str, _Tally] = collections.defaultdict(_Tally)
    for name, gestures in truth.items():
        predicted = predictions.get(name, ())
        hits, false_events = match(gestures, predicted, protocol, fps)
        for gesture in gestures:
            tallies[gesture.label].truths += 1
        for hit in hits:
            tallies[hit[0].label].hits.append(hit)
        for label, misclassified in blame(gestures, false_events, protocol, fps):
            tallies[label].misclassified += misclassified
            tallies[label].spurious += not misclassified
        true_spans, predicted_spans = _spans(gestures), _spans(predicted)
        for label in true_spans.keys() | predicted_spans.keys():
            tallies[label].frame_jaccards.append(_frame_jaccard(true_spans[label], predicted_spans[label]))
    return tallies


def _spans(events: Sequence[Event]) -> dict[str, Spans]:
    spans = collections.defaultdict(list)
    for event in events:
        spans[event.label].append((event.start, event.end))
    return spans


def _frame_jaccard(truth: Spans, predictions: Spans) -> float:
    """Equation 7 of Doždor et al. 2023, for one class in one recording."""
    union = _count_frames(truth + predictions)
    return (_count_frames(truth) + _count_frames(predictions) - union) / max(union, 1)


def _count_frames(spans: Spans) -> int:
    """The frames that lie in at least one span."""
    spans = sorted(spans)
    count, reached = 0, spans[0][0] if spans else 0
    for start, end in spans:
        count += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return count


def _score_class(tally: _Tally, protocol: str) -> dict[str, Any]:
    hits, false_positives = len(tally.hits), tally.misclassified + tally.spurious
    divisor = _SHREC21_TRUTHS_PER_CLASS if protocol == "shrec21" and tally.truths else tally.truths
    return {
        "detection_rate": _ratio(hits, divisor),
        "false_positive_rate": _ratio(false_positives, divisor),
        "jaccard": _ratio(hits, tally.truths + false_positives),
        "delay": _mean(_delay(*hit, protocol) for hit in tally.hits),
        "frame_jaccard": _mean(tally.frame_jaccards),
        "truths": tally.truths,
        "hits": hits,
        "false_positives": false_positives,
        "misclassified": tally.misclassified,
        "spurious": tally.spurious,
    }


def _delay(gesture: Event, hit: Event, protocol: str) -> int | None:
    if protocol == "onset":
        return decision_frame(hit) - gesture.start
    return None if hit.decided is None else hit.decided - hit.start


def _false_positive_rate(classes: Sequence[Mapping[str, Any]], protocol: str) -> float | None:
    truths = sum(scores["truths"] for scores in classes)
    if protocol not in CONTEST_LABELS or not truths:
        return _ratio(sum(scores["false_positives"] for scores in classes), truths)
    # A contest's full test set has every class. In a part of it, false events of an absent class must still count.
    absent = sum(scores["false_positives"] for scores in classes if not scores["truths"])
    return statistics.fmean(scores["false_positive_rate"] for scores in classes if scores["truths"]) + absent / truths


def _ratio(count: int, divisor: float) -> float | None:
    return count / divisor if divisor else None


def _mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return statistics.fmean(defined) if defined else None


def _summary(latencies: Sequence[int]) -> dict[str, float | None]:
    if len(latencies) < 2:
        return dict.fromkeys(("median", "mean", "p90"), _mean(latencies))
    deciles = statistics.quantiles(latencies, n=10, method="inclusive")  # Importing NumPy would double `hgr score`.
    return {"median": deciles[4], "mean": _mean(latencies), "p90": deciles[8]}
