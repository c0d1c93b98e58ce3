"""The examples on which a saved model may honestly be scored."""

import dataclasses
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from hgr_jax.config import base_config, complete
from hgr_jax.data.task import Task
from hgr_jax.data.types import Dataset, Examples, digest
from hgr_jax.errors import HgrError
from hgr_jax.experiments import datasets
from hgr_jax.methods.base import Method


class Selection(NamedTuple):
    """A split of a data set, and what a reader of its scores must know."""

    dataset: Dataset
    split: str
    examples: Examples
    note: str


def select(
    method: Method,
    name: str | None,
    data: str,
    split: str | None,
    *,
    skeleton: str | None,
    fps: float | None,
    hand: str | None = None,
) -> Selection:
    """A split of the data set `name`, by default of the model's own. The options describe a folder."""
    task, trained = method.task, method.config
    # The webcam recipe's data takes minutes to simulate, and holds out no real person.
    usual = "" if trained.dataset == datasets.WEBCAM else trained.dataset
    config = complete(trained, dataset=name or usual, data=data, hand=hand or trained.hand)
    if not config.dataset and not data:
        raise HgrError(
            "This model names no data set to be scored on. Give a folder with --data, or score it with `hgr.evaluate`."
        )
    config.dataset = datasets.source_of(config)
    if data or config.dataset != trained.dataset or skeleton or fps:
        config.skeleton, config.fps = skeleton or "", fps or 0.0
    whole = datasets.read_dataset(config, task)
    seen = _seen(task, config, whole)
    # A model of 0.2 or before has digests only of a user's own examples.
    own = seen <= set(map(digest, (*whole.train, *whole.test))) if seen else config.dataset == trained.dataset
    if not own:  # The run's own protocol says nothing about other data.
        config.update({key: base_config("")[key] for key in ("split", "test_fold", "fold", "validation_fraction")})
    dataset, folds = datasets.pick_fold(config, whole)
    same = own and (not seen or seen == set(map(digest, dataset.train)))
    splits = datasets.split_examples(method, config if same else complete(config, validation_fraction=0.0), dataset)
    offered = [example for example in dataset.test or dataset.train if datasets.is_labelled(example)]
    if not same:
        known = seen | set(task.seen_before)
        splits["test"] = [example for example in offered if digest(example) not in known]
    split = split or ("test" if splits["test"] else "validation")
    notes = [datasets.caveats(config, dataset, method.example, folds)]
    if split == "test" and 0 < len(splits["test"]) < len(offered):
        notes.append(f"The model has seen {len(offered) - len(splits['test'])} examples, which are left out.")
    if split == "validation" and not same:
        raise HgrError(
            f"{dataset.name} is not the data that the model was trained on, so its validation split is unknown. "
            "Give examples that the model has not seen."
        )
    if split == "validation" and splits["tuning"] and not splits["validation"]:
        raise HgrError(
            "The model learned from its validation split or was tuned on it, so a score on that would mislead. "
            "Give examples that it has not seen."
        )
    if not splits[split]:
        raise HgrError(f"{dataset.name} has no {split} examples for this model. Choose another --split, or other data.")
    examples = datasets.as_kind(method.example, splits[split], dataset)
    return Selection(dataset, split, examples, " ".join(filter(None, notes)))


def _seen(task: Task, config: ConfigDict, whole: Dataset) -> set[str]:
    """The model's digests. Those of 0.2 and before are of timed files as they were resampled, and are translated."""
    seen = set(task.seen)

    def resampled(dataset: Dataset) -> list[Any]:
        return [example for example in (*dataset.train, *dataset.test) if getattr(example, "origin", None)]

    if seen and resampled(whole) and seen.isdisjoint(map(digest, resampled(whole))):
        again = whole if whole.fps == task.fps else datasets.read_dataset(complete(config, fps=task.fps), task)
        now = {
            digest(dataclasses.replace(each, origin=None)): each.origin for each in resampled(whole) + resampled(again)
        }
        return {now.get(old, old) for old in seen}
    return seen
