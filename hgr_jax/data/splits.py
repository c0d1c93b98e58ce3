"""Splits. They depend on the examples alone, never on a run's seed."""

import collections
import dataclasses
import itertools
import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from hgr_jax.data.types import Dataset, Example, Examples, Recording
from hgr_jax.errors import HgrError

logger = logging.getLogger(__name__)

_NAMED_COPIES = 10
_FEWEST_SUBJECTS = 3  # With fewer, holding one out would cost half of the data.

BLOCKS = {"shrec21": (range(1, 13), range(13, 37), range(37, 61), range(61, 85), range(85, 109))}
"""Runs of training recordings that stand in for performers. Neighbours share their hand's size and their habits."""


def labels_of(example: Example) -> list[str]:
    if isinstance(example, Recording):
        return [event.label for event in example.events]
    return [] if example.label is None else [example.label]


def originals(examples: Iterable[tuple[str, object, object, object]]) -> list[int]:
    """The places of the examples that are no copy of an earlier one. Copies could fall on both sides of a split.

    Each is given as its digest, name, split and truth.
    """
    firsts: dict[str, tuple[int, object, object, object]] = {}
    copies = 0
    for place, (digest, name, split, truth) in enumerate(examples):
        at, first, its_split, its_truth = firsts.setdefault(digest, (place, name, split, truth))
        if (its_split, its_truth) != (split, truth):
            clash = "labelled differently" if its_split == split else "in both training and test"
            raise HgrError(f"{first} and {name} hold the same frames, {clash}. Remove one.")
        if at != place and (copies := copies + 1) <= _NAMED_COPIES:
            logger.warning("%s is a copy of %s, and is left out.", name, first)
    if copies > _NAMED_COPIES:
        logger.warning("%d more copies are left out.", copies - _NAMED_COPIES)
    return [place for place, *_ in firsts.values()]


def with_performers(dataset: Dataset) -> Dataset:
    """With its block as each training recording's subject, where `BLOCKS` has the benchmark and none is named."""
    subjects = {str(number): f"{block[0]}-{block[-1]}" for block in BLOCKS.get(dataset.name, ()) for number in block}
    if not subjects or any(example.subject is not None for example in dataset.train):
        return dataset
    train = [dataclasses.replace(example, subject=subjects.get(example.name)) for example in dataset.train]
    return dataclasses.replace(dataset, train=train)


def cut(example: Example, most: int) -> Iterable[Example]:
    """A long recording in pieces of up to about `most` frames, cut between its gestures. Anything else stays whole."""
    if not isinstance(example, Recording) or len(example.frames) <= most:
        return [example]
    count = len(example.frames)
    events = sorted(example.events, key=lambda event: event.start)
    starts = np.array([event.start for event in events], int)
    edges = np.linspace(0, count, -(-count // most) + 1).astype(int)
    for number, at in enumerate(np.searchsorted(starts, edges[1:-1]) - 1, 1):
        if at >= 0 and edges[number] < events[at].end:
            edges[number] = min(
                (events[at].end + (events[at + 1].start if at + 1 < len(events) else count)) // 2, count
            )
    return [
        dataclasses.replace(
            example,
            name=f"{example.name}[{start}:{end}]",
            frames=example.frames[start:end],
            events=tuple(
                dataclasses.replace(event, start=event.start - start, end=event.end - start)
                for event in events[slice(*np.searchsorted(starts, [start, end]))]
            ),
        )
        for start, end in itertools.pairwise(np.unique(edges).tolist())
    ]


def hold_out(examples: Examples, fraction: float, fold: int = 0) -> tuple[Examples, Examples]:
    """Splits examples into (train, validation), with about `fraction` of each class in validation.

    A subject stays on one side where subjects are known. So does a recording, unless it is the only one: that is cut
    into stretches. The folds of one `fraction` do not overlap and together cover every example, with one exception.
    Where a quarter or more have a subject, the others are always trained on: in validation, they might be by someone
    whom the model has seen.
    """
    if fraction == 0:
        return list(examples), []
    if not 0 < fraction <= 0.5:
        raise HgrError(f"config.validation_fraction lies between 0 and 0.5, not at {fraction}.")
    folds = round(1 / fraction)
    if len(examples) == 1 and isinstance(lone := examples[0], Recording):
        return _hold_out_stretch(lone, folds, fold)
    known = [example for example in examples if example.subject is not None]
    subjects = {example.subject for example in known}
    by_subject = len(subjects) >= min(folds, _FEWEST_SUBJECTS)
    if by_subject and len(examples) > len(known) >= len(examples) / 4:
        train, validation = hold_out(known, fraction, fold)
        return [*train, *(example for example in examples if example.subject is None)], validation
    folds = min(folds, len(subjects)) if by_subject and len(known) == len(examples) else folds
    groups = [each.subject if by_subject and each.subject is not None else at for at, each in enumerate(examples)]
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
    # A class with a single example, or a single subject, must still be learned.
    learned = {label for example in sides[0] for label in labels_of(example)}
    needed = [example for example in sides[1] if not learned.issuperset(labels_of(example))]
    return sides[0] + needed, [example for example in sides[1] if learned.issuperset(labels_of(example))]


def _hold_out_stretch(whole: Recording, folds: int, fold: int) -> tuple[Examples, Examples]:
    """A stretch can validate if it has gestures, and the others teach them all. Fold 0 is the last such stretch."""
    stretches, total = [*cut(whole, -(-len(whole.frames) // folds))], collections.Counter(labels_of(whole))
    counts = [collections.Counter(labels_of(each)) for each in stretches]
    fit = [each for each, own in zip(stretches, counts, strict=True) if own and own.keys() <= (total - own).keys()]
    if not 0 <= fold < max(len(fit), 1):
        raise HgrError(f"There is no fold {fold}: {len(fit)} stretches of {whole.name} can validate.")
    return ([each for each in stretches if each is not fit[-1 - fold]], [fit[-1 - fold]]) if fit else ([whole], [])


def random_split(dataset: Dataset) -> Dataset:
    """The 70:30 split of Yusuf et al.: at random by example, so that subjects lie on both sides."""
    examples = [*dataset.train, *dataset.test]
    order = np.random.default_rng(0).permutation(len(examples))
    train, test = ([examples[index] for index in sorted(part)] for part in np.split(order, [round(0.7 * len(order))]))
    return dataclasses.replace(dataset, train=train, test=test, folds=(), protocol="strict")


def subject_folds(dataset: Dataset, folds: Sequence[Collection[str]]) -> list[Dataset]:
    """For each group of subjects, the split that tests on them and trains on everyone else."""
    examples = [*dataset.train, *dataset.test]
    return [
        dataclasses.replace(
            dataset,
            train=[example for example in examples if example.subject not in tested],
            test=[example for example in examples if example.subject in tested],
            folds=(),
            protocol="strict",
        )
        for tested in folds
    ]


def official(dataset: Dataset) -> list[Dataset]:
    return subject_folds(dataset, dataset.folds) if dataset.folds else [dataset]


def leave_one_subject_out(dataset: Dataset) -> list[Dataset]:
    subjects = {example.subject or "" for example in (*dataset.train, *dataset.test)}
    if "" in subjects and len(subjects) > 1:
        stray = next(example.name for example in (*dataset.train, *dataset.test) if not example.subject)
        raise HgrError(f"config.split=loso needs every example's subject, and {stray} has none. Give it one.")
    if len(subjects) < 2:
        raise HgrError(f"config.split=loso needs two or more known subjects, which {dataset.name} does not have.")
    return subject_folds(dataset, [[subject] for subject in sorted(subjects, key=lambda name: (len(name), name))])


PROTOCOLS: dict[str, Callable[[Dataset], list[Dataset]]] = {
    "official": official,
    "loso": leave_one_subject_out,
    "random": lambda dataset: [random_split(dataset)],
}
"""The values of `config.split`. Each gives a data set for every test fold."""
