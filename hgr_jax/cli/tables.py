"""Scores as plain, aligned text."""

from collections.abc import Mapping, Sequence
from typing import Any

from hgr_jax.report.text import display_width, printable

# Key, heading and decimal places.
_EVENT_COLUMNS = (
    ("detection_rate", "Detection rate", 4),
    ("false_positive_rate", "FP rate", 4),
    ("jaccard", "Jaccard", 4),
    ("delay", "Delay", 2),
    ("truths", "Truths", 0),
    ("hits", "Hits", 0),
    ("misclassified", "Misclassified", 0),
    ("spurious", "Spurious", 0),
)
_LABEL_COLUMNS = (
    ("accuracy", "Accuracy", 4),
    ("precision", "Precision", 4),
    ("truths", "Clips", 0),
    ("hits", "Hits", 0),
)


def format_event_scores(scores: Mapping[str, Any]) -> str:
    """The result of `score_events`: a row for each class, one for all, and the figures that are known beside them."""
    notes = [f"Protocol: {scores['protocol']}", f"Frame-wise Jaccard: {_number(scores['frame_jaccard'], 4)}"]
    if scores.get("levenshtein_accuracy") is not None:  # A run of 0.2 has none.
        notes.append(f"Levenshtein accuracy: {scores['levenshtein_accuracy']:.4f}")
    if scores["false_events_per_minute"] is not None:
        notes.append(f"False events per minute: {scores['false_events_per_minute']:.2f}")
    for edge in ("start", "end"):
        latency = scores[f"latency_from_{edge}"]
        if latency["mean"] is not None:
            figures = ", ".join(f"{name} {value:.1f}" for name, value in latency.items())
            notes.append(f"Frames from the true {edge} to the decision: {figures}")
    return "\n".join([_class_table(scores["per_class"], scores, _EVENT_COLUMNS), "", *notes])


def format_label_scores(scores: Mapping[str, Any]) -> str:
    """The result of `score_labels`: a row for each class, and one for all."""
    totals = {key: sum(row[key] for row in scores["per_class"].values()) for key in ("truths", "hits")}
    return _class_table(scores["per_class"], {"accuracy": scores["accuracy"], **totals}, _LABEL_COLUMNS)


def format_table(rows: Sequence[Sequence[str]], *, text_columns: int = 1) -> str:
    """Aligns rows of cells: the first `text_columns` to the left, and the numbers after them to the right."""
    columns = [_align(column, left=place < text_columns) for place, column in enumerate(zip(*rows, strict=True))]
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _align(column: Sequence[str], *, left: bool) -> list[str]:
    cells = [(cell, display_width(cell)) for cell in map(printable, column)]
    widest = max(width for _, width in cells)
    return [cell + " " * (widest - width) if left else " " * (widest - width) + cell for cell, width in cells]


def _class_table(
    per_class: Mapping[str, Mapping[str, Any]], overall: Mapping[str, Any], columns: Sequence[tuple[str, str, int]]
) -> str:
    rows = [["Label", *(heading for _, heading, _ in columns)]]
    for label, scores in [*per_class.items(), ("Overall", overall)]:
        rows.append([label, *(_number(scores.get(key), places) for key, _, places in columns)])
    return format_table(rows)


def _number(value: float | None, places: int) -> str:
    return "-" if value is None else f"{value:.{places}f}"
