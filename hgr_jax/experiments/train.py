"""From a config to a saved model and its scores."""

import logging
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from hgr_jax.config import choose, load_config
from hgr_jax.data.splits import labels_of
from hgr_jax.data.types import Clip, Dataset, Recording
from hgr_jax.errors import HgrError
from hgr_jax.experiments import datasets
from hgr_jax.experiments.evaluate import evaluate
from hgr_jax.experiments.workdir import claim, read_json, write_json
from hgr_jax.inference import saved
from hgr_jax.methods import get_method
from hgr_jax.methods.base import Method
from hgr_jax.methods.detection import DetectorMethod
from hgr_jax.training.loop import fit

_log = logging.getLogger(__name__)


def train(
    config: ConfigDict | str | Path,
    workdir: str | Path,
    *,
    method: type[Method] | None = None,
    dataset: Dataset | None = None,
) -> dict[str, Any]:
    """Trains, saves `workdir/model`, scores it, and returns what it writes to `workdir/metrics.json`.

    Called again it goes on from the last checkpoint, or returns the results of a finished run.

    Args:
        config: A config, the name of one, or its file.
        method: A method of your own, in place of `config.method`.
        dataset: Data of your own, in place of `config.dataset`.
    """
    config = config if isinstance(config, ConfigDict) else load_config(config)
    workdir = Path(workdir)
    method = method or get_method(config.method)
    choose("hand", config.hand, dict.fromkeys(("left", "right", "both")))
    if dataset is None:
        dataset = datasets.load_dataset(config)
    else:  # The saved model must not name a data set that it has never seen.
        config = ConfigDict(config.to_dict() | {"dataset": ""}).lock()
    _check(dataset, Recording if issubclass(method, DetectorMethod) else Clip)
    built = method(config, datasets.make_task(config, dataset))
    examples = datasets.split_examples(config, dataset)
    with claim(workdir, config, dataset.train):
        file = workdir / "metrics.json"
        if (workdir / "model").exists() and file.exists():
            _log.info("The run in %s has already finished.", workdir)
            metrics = read_json(file)
        else:
            variables, summary = fit(built, examples["train"], examples["validation"], workdir)
            metrics = {"method": config.method, "dataset": dataset.name, "seed": config.seed}
            metrics["parameters"] = sum(leaf.size for leaf in jax.tree.leaves(variables["params"]))
            metrics["devices"] = f"{jax.device_count()} x {jax.devices()[0].device_kind}"
            write_json(file, metrics := metrics | summary)
            if not (workdir / "model").exists():
                saved.save(workdir / "model", built, variables)
        wanted = {"validation": not built.learns_from_validation, "test": config.score_test}
        missing = [split for split in wanted if wanted[split] and examples[split] and split not in metrics]
        if missing:
            model = saved.load(workdir / "model", method=method)
            for split in missing:
                _log.info("Scoring the %s split.", split)
                metrics[split] = evaluate(model, examples[split], datasets.protocol_for(dataset, split))
            write_json(file, metrics)
        return metrics


def _check(dataset: Dataset, kind: type) -> None:
    if not dataset.train:
        raise HgrError(f"{dataset.name} has no training examples.")
    shape = (dataset.skeleton.num_joints, 3)
    for example in (*dataset.train, *dataset.test):
        if not isinstance(example, kind):
            raise HgrError(f"This method learns from {kind.__name__.lower()}s, which {dataset.name} does not hold.")
        if example.frames.shape[1:] != shape or not len(example.frames):
            raise HgrError(f"{example.name} has shape {example.frames.shape}, not [time, {shape[0]}, 3].")
        if unknown := set(labels_of(example)) - set(dataset.labels):
            raise HgrError(f"{example.name} has the label {min(unknown)!r}. Known are: {', '.join(dataset.labels)}.")
        for event in getattr(example, "events", ()):
            if not 0 <= event.start < event.end:
                raise HgrError(f"{example.name}: {event.label} runs from {event.start} to {event.end}. Correct that.")
    for split in (dataset.train, dataset.test):
        if kind is Recording and len({example.name for example in split}) < len(split):
            raise HgrError(f"Two recordings of {dataset.name} share a name. Give each its own.")
