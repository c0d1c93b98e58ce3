"""Splits. They depend on the examples alone, never on a run's seed."""

import collections
import dataclasses
from typing import Any

import numpy as np

from hgr_jax.data.types import Clip, Dataset, Examples, Recording
from hgr_jax.errors import HgrError


def labels_of(example: Clip | Recording) -> list[str]:
    return [example.label] if isinstance(example, Clip) else [event.label for event in example.events]


def hold_out(examples: Examples, fraction: float, fold: int = 0) -> tuple[Examples, Examples]:
    """Splits examples into (train, validation), with about `fraction` of each class in validation.

    A subject stays on one side where subjects are known, and a recording always does. The folds of one `fraction`
    do not overlap and together cover every example.
    """
    if fraction == 0:
        return list(examples), []
    if not 0 < fraction <= 0.5:
        raise HgrError(f"config.validation_fraction lies between 0 and 0.5, not at {fraction}.")
    folds = round(1 / fraction)
    subjects = [example.subject for example in examples]
    by_subject = None not in subjects and len(set(subjects)) >= folds
    groups = subjects if by_subject else list(range(len(examples)))
    if not 0 <= fold < folds or len(examples) < 2:
        raise HgrError(f"There is no fold {fold} among {folds} folds of {len(examples)} examples.")
    counts: dict[Any, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for group, example in zip(groups, examples, strict=True):
        counts[group].update(labels_of(example))
    names = list(counts)
    shuffled = [names[index] for index in np.random.default_rng(0).permutation(len(names))]
    filled: list[collections.Counter[str]] = [collections.Counter() for _ in range(folds)]
    sizes, place = [0] * folds, {}
    for group in sorted(shuffled, key=lambda group: -counts[group].total()):
        # Each group joins the fold that has least of its classes so far.
        costs = [sum(have[label] * count for label, count in counts[group].items()) for have in filled]
        place[group] = best = min(range(folds), key=lambda index: (costs[index], sizes[index]))
        filled[best] += counts[group]
        sizes[best] += 1
    sides: tuple[list, list] = ([], [])
    for group, example in zip(groups, examples, strict=True):
        sides[place[group] == fold].append(example)
    return sides


def random_split(dataset: Dataset) -> Dataset:
    """The 70:30 split of Yusuf et al.: at random by example, so that subjects lie on both sides."""
    examples = [*dataset.train, *dataset.test]
    order = np.random.default_rng(0).permutation(len(examples))
    train, test = ([examples[index] for index in sorted(part)] for part in np.split(order, [round(0.7 * len(order))]))
    return dataclasses.replace(dataset, train=train, test=test)
