"""Results as the commands print them."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

from hgr_jax.cli import tables
from hgr_jax.data.annotations.cells import protect
from hgr_jax.labels import listed


def format_rows(rows: Sequence[Mapping[str, Any]], keys: Sequence[str], style: str) -> str:
    """Events or labels as a table, as JSON lines or as CSV. The first two keys are text."""
    if style == "jsonl":
        return "".join(json.dumps({key: row[key] for key in keys}, ensure_ascii=False) + "\n" for row in rows)
    if style == "csv":
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([protect(row[key]) if key in keys[:2] else row[key] for key in keys] for row in rows)
        return ",".join(keys) + "\n" + text.getvalue()
    cells = [[f"{row[key]:.3f}" if key == "score" else str(row[key]) for key in keys] for row in rows]
    return tables.format_table([keys, *cells], text_columns=2) + "\n"


def format_scores(scores: Mapping[str, Any]) -> str:
    """The result of `hgr_jax.evaluate`, for either kind of model."""
    if "accuracy" not in scores:
        strict = f"\nJaccard under strict: {scores['strict']['jaccard']:.4f}" if "strict" in scores else ""
        return tables.format_event_scores(scores) + strict
    levels = {
        key: title for key, title in (("accuracy", "Accuracy"), ("fine_accuracy", "Fine labels")) if key in scores
    }
    heads = [
        [name, *(f"{head[key]:.4f}" for key in levels)]
        for name, head in (scores.get("heads", {}) | {"answer": scores}).items()
    ]
    numbers = [str(number) for number in range(1, len(scores["labels"]) + 1)]
    confusion = [
        [f"{number} {label}", *(str(count or ".") for count in row)]
        for number, label, row in zip(numbers, scores["labels"], scores["confusion"], strict=True)
    ]
    parts = [
        tables.format_label_scores(scores),
        tables.format_table([["True \\ predicted", *numbers], *confusion]),
        tables.format_table([["Head", *levels.values()], *heads]),
    ]
    if scores["calibration_error"] is not None:
        parts.append(f"Expected calibration error: {scores['calibration_error']:.4f}")
    if unknown := scores.get("unknown"):
        parts.append(_format_rejection(unknown))
    return "\n\n".join(parts)


def _format_rejection(scores: Mapping[str, Any]) -> str:
    text = f"The answer is `unknown` for {1 - scores['accepted']:.1%} of these clips"
    text += f", and {scores['accepted_accuracy']:.1%} of the rest are right." if scores["accepted"] else "."
    if scores["others"]:
        text += (
            f"\nIt is `unknown` for {scores['rejected']:.1%} of the {scores['others']} other clips, whose labels the "
            f"model lacks: {listed(scores['labels'])}."
        )
    return text
