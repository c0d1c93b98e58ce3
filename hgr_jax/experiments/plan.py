"""All that is decided before training starts: the method, its data and its first weights. And `fit`, which runs it."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from hgr_jax import logs, parts, trees
from hgr_jax.config import complete, flatten, load_config
from hgr_jax.data.checks import check_classes, with_checked_frames
from hgr_jax.data.pretrained import read_pretrained
from hgr_jax.data.sources import Source
from hgr_jax.data.task import make_task
from hgr_jax.data.types import Dataset, Examples, Picture, Recording
from hgr_jax.errors import HgrError
from hgr_jax.experiments import datasets
from hgr_jax.experiments.keeping import extended_task, with_rehearsal
from hgr_jax.experiments.transfer import carry_over
from hgr_jax.inference import saved
from hgr_jax.inference.classifier import Classifier
from hgr_jax.inference.detector import Detector
from hgr_jax.methods import get_method
from hgr_jax.methods.base import Method, Variables
from hgr_jax.training import hosts
from hgr_jax.training.callbacks import Callback, ProgressBar
from hgr_jax.training.loop import Trainer
from hgr_jax.training.optimizers import SCHEDULES, check_optimizer

Model = Detector | Classifier

_log = logging.getLogger(__name__)


def settle(
    config: ConfigDict | str | Path, method: type[Method] | None, dataset: Dataset | Source, start: Model | None = None
) -> tuple[ConfigDict, type[Method]]:
    """The whole config of a run, and its method's class. Every part that it names is imported, before any data."""
    config = config if isinstance(config, ConfigDict) else load_config(config)
    kind = get_method(method or config.method)
    for key, value in flatten(config).items():
        if parts.is_part(key, value) and parts.is_own(value):
            parts.resolve(key, value)
        if (part := key.partition("_args.")[0]) != key and config.get(part) == "":
            raise HgrError(f"config.{key} is for a {part} of your own, and config.{part} names none.")
    if isinstance(dataset, Dataset) and config.get("fps", 0) not in (0, dataset.fps):
        raise HgrError(f"config.fps is {config.fps:g}, but {dataset.name} has {dataset.fps:g}. Leave it at 0.")
    # The saved model must not name a data set that it has never seen.
    values = {
        "dataset": "" if dataset is not None else datasets.source_of(complete(config)),
        "method": parts.name_of(config.method),
    }
    if start:  # This stands for it in the run's record, so that a run goes on from no other.
        values["finetuned_from"] = trees.digest(jax.tree.leaves(start.variables), repr(start.method.task.classes))[:16]
    return complete(config, kind.added, **values), kind


class Plan:
    """A method for one fold of a data set, with its parts checked."""

    def __init__(self, config: ConfigDict, kind: type[Method], whole: Dataset, start: Model | None = None) -> None:
        self.start = start
        self.given, folds = datasets.pick_fold(config, whole)
        datasets.check(self.given)
        self.dataset = self.given if config.dataset else with_checked_frames(self.given)  # Readers check their own.
        if (kind.example is Picture) != isinstance(self.dataset.train[0], Picture):
            raise HgrError(
                f"This method learns from {kind.example.__name__.lower()}s, which {whole.name} does not hold."
            )
        if not kind.learns_unlabelled:
            check_classes(self.dataset, kind.example)
        task = make_task(config, self.dataset, kind.example)
        if start:
            source = start.method.task
            task = dataclasses.replace(task, seen_before=tuple(sorted({*source.seen, *source.seen_before})))
        self.method = kind(config, task)
        if self.method.extends:
            if not isinstance(start, Detector):
                raise HgrError("This config adds classes to a trained detector. Use `hgr finetune` with that detector.")
            self.method = kind(config, extended_task(start.method.task, task, self.dataset))
        self.splits = datasets.split_examples(self.method, config, self.dataset)
        self.note = datasets.caveats(config, self.dataset, kind.example, folds)
        self.examples = functools.cache(self._examples)  # Joining clips is slow, and a finished run may not need it.
        self.method.check()
        for phase in self.method.active_phases:
            if phase.watches_validation and not self.splits["tuning"]:
                raise HgrError(f"The {phase.name} phase watches a validation loss: raise config.validation_fraction.")
            if phase.watches_validation and phase.learns_from_validation:
                raise HgrError(
                    f"The {phase.name} phase learns from the validation data, so it cannot also watch its loss."
                )
            check_optimizer(phase.recipe, f"{phase.name}.optimizer")
            parts.resolve(f"{phase.name}.schedule", phase.recipe.schedule, SCHEDULES)

    def _examples(self, split: str) -> Examples:
        if split == "train" and self.method.extends and isinstance(self.start, Detector):
            return with_rehearsal(self.splits[split], self.dataset, self.start)
        return datasets.as_kind(self.method.example, self.splits[split], self.dataset)

    def fit(self, callbacks: Sequence[Callback], **options: Any) -> tuple[Variables, dict[str, Any]]:
        """The trained variables and a summary. `options` are the `Trainer`'s."""
        (train, tuning), bar = hosts.together(lambda: (self.examples("train"), self.examples("tuning"))), ProgressBar()
        if recordings := [example for example in train if isinstance(example, Recording)]:
            inside = sum(event.end - event.start for recording in recordings for event in recording.events)
            if not 0 < inside < sum(len(recording.frames) for recording in recordings):
                raise HgrError(f"The recordings of {self.dataset.name} need frames both inside and between gestures.")
        trainer = Trainer(self.method, train, tuning, callbacks=[bar, *callbacks], **options)
        with contextlib.closing(bar):
            result = trainer.fit(self._first_weights)
        if self.note and hosts.is_leader():
            _log.warning(self.note)
        return result

    def _first_weights(self, random: Variables) -> Variables:
        if self.start is None:
            return self.method.warm_start(random, read_pretrained)
        return carry_over(self.start.method, self.start.variables, self.method.task, random, extend=self.method.extends)


def agreed(make: Callable[[], Plan]) -> Plan:
    """Each process's plan. They share out examples by their place, so all must have the same ones, in one order."""
    plan = hosts.together(make)
    if jax.process_count() > 1:
        marks = hosts.gather([*map(datasets.fingerprint, plan.splits.values()), plan.method.task.classes])
        if others := [number for number, own in enumerate(marks) if own != marks[0]]:
            raise HgrError(
                f"Process {others[0]} has other data than process 0, or has it in another order. Give every host the "
                "same copy, and sort any list of files."
            )
    return plan


def fit(
    config: ConfigDict | str | Path,
    dataset: Dataset | Source,
    *,
    method: type[Method] | None = None,
    start: Model | None = None,
    callbacks: Sequence[Callback] = (),
    devices: Sequence[jax.Device] | None = None,
) -> Model:
    """Trains a model in memory and returns it. It writes nothing, and scores nothing. The options are `train`'s."""
    with logs.shown(logs.in_notebook()):
        config, kind = settle(config, method, dataset, start)
        whole = datasets.indexed(config, dataset)
        plan = agreed(lambda: Plan(config, kind, whole, start))
        variables, _ = plan.fit(callbacks, devices=devices)
    return saved.bind(saved.in_float32(plan.method), variables)
