"""Many runs of one config: seeds, folds, grids and the greedy view search. Each run resumes like any other."""

import dataclasses
import hashlib
import itertools
import logging
import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from hgr_jax.config import override
from hgr_jax.errors import HgrError
from hgr_jax.experiments.train import train
from hgr_jax.ops.views import VIEWS

_log = logging.getLogger(__name__)
_FIGURES = ("detection_rate", "false_positive_rate", "jaccard", "accuracy", "fine_accuracy")


@dataclasses.dataclass(frozen=True)
class Trial:
    """One setting, and each of its figures over the seeds and folds."""

    setting: dict[str, Any]
    figures: dict[str, list[float]]

    @property
    def merit(self) -> float:
        """What settings are ranked by: the strict Jaccard index, or the accuracy on the finest labels."""
        key = next(key for key in ("strict_jaccard", "jaccard", "fine_accuracy", "accuracy") if key in self.figures)
        return statistics.fmean(self.figures[key])


def run_trial(
    config: ConfigDict,
    workdir: Path,
    setting: Mapping[str, Any],
    *,
    seeds: Sequence[int],
    folds: Sequence[int],
    split: str,
) -> Trial:
    """Trains a setting once for each seed and fold. The test split is not run unless it is the one asked for."""
    figures: dict[str, list[float]] = {}
    for seed, fold in itertools.product(seeds, folds):
        repeat = {"seed": seed, "fold": fold}
        _log.info("Run %s", describe({**setting, **repeat}))
        changed = override(config, {**setting, **repeat, "score_test": split == "test"})
        metrics = train(changed, workdir / _folder(setting) / f"seed{seed}_fold{fold}")
        if split not in metrics:
            raise HgrError(f"This config holds out no {split} data. Set refit.epochs=0 and a validation_fraction.")
        scores = metrics[split]
        found = {key: scores[key] for key in _FIGURES if key in scores}
        found |= {"strict_jaccard": scores["strict"]["jaccard"]} if "strict" in scores else {}
        for key, value in (found | {"training_seconds": metrics["training_seconds"]}).items():
            figures.setdefault(key, []).append(value)
        jax.clear_caches()  # A long sweep would otherwise keep every run's compiled code.
    return Trial(dict(setting), figures)


def grid_settings(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Every combination of the values."""
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def search_views(trial: Callable[[Mapping[str, Any]], Trial], *, keep: int = 3) -> list[Trial]:
    """The greedy search of Yusuf et al., section IV-C.

    Every view alone; then the pairs among the best `keep`; then the best pair with each of the best `keep` others.
    """

    def ranked(candidates: Any) -> list[Trial]:
        return sorted((trial({"views": tuple(views)}) for views in candidates), key=lambda trial: -trial.merit)

    singles = ranked([view] for view in VIEWS)
    order = [single.setting["views"][0] for single in singles]
    pairs = ranked(itertools.combinations(order[:keep], 2))
    best = pairs[0].setting["views"]
    triples = ranked([*best, view] for view in [view for view in order if view not in best][:keep])
    return singles + pairs + triples


def describe(setting: Mapping[str, Any]) -> str:
    """A setting as it would be written on the command line."""
    texts = {key: ",".join(map(str, value)) if isinstance(value, tuple) else value for key, value in setting.items()}
    return " ".join(f"{key}={text}" for key, text in texts.items())


def _folder(setting: Mapping[str, Any]) -> str:
    text = describe(setting)
    safe = re.sub(r"[^\w.,=-]", "_", text.replace(" ", ","))[:100]
    return safe if safe == text.replace(" ", ",") else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
