"""The data that a config names."""

from pathlib import Path

from ml_collections import ConfigDict

from hgr_jax.config import choose
from hgr_jax.data import benchmarks, simulator, splits
from hgr_jax.data.types import Dataset, Examples
from hgr_jax.errors import HgrError
from hgr_jax.methods.base import Task

_SIMULATED = {"simulated": simulator.simulated_recordings, "simulated_clips": simulator.simulated_clips}


def load_dataset(config: ConfigDict) -> Dataset:
    """Reads or simulates `config.dataset`, and applies `config.split`."""
    name = config.dataset
    choose("dataset", name, dict.fromkeys([*benchmarks.BENCHMARKS, *_SIMULATED]))
    split = choose("split", config.split, {"official": lambda dataset: dataset, "random": splits.random_split})
    if name in _SIMULATED:
        if config.data:
            raise HgrError(f"config.dataset is {name}, which reads no files. Leave out --data, or name a benchmark.")
        return split(_SIMULATED[name](config.skeleton or "mediapipe", fps=config.fps or 30.0))
    dataset = benchmarks.load_benchmark(name, Path(config.data) if config.data else None)
    if config.skeleton not in ("", dataset.skeleton.name) or config.fps not in (0, dataset.fps):
        raise HgrError(f"{name} has {dataset.skeleton.name} skeletons at {dataset.fps:g} fps. Leave out those options.")
    return split(dataset)


def split_examples(config: ConfigDict, dataset: Dataset) -> dict[str, Examples]:
    """The train, validation and test examples."""
    train, validation = splits.hold_out(dataset.train, config.validation_fraction, config.fold)
    return {"train": train, "validation": validation, "test": dataset.test}


def protocol_for(dataset: Dataset, split: str) -> str:
    """A contest's rules are made for its test split: SHREC'21's divide by that split's count of gestures."""
    return dataset.protocol if split == "test" else "strict"


def make_task(config: ConfigDict, dataset: Dataset) -> Task:
    """A network always learns the fine labels. `config.num_classes` picks the level at which it answers."""
    levels = {len(set(answers)): answers for answers in (dataset.coarse, dataset.labels) if answers}
    answers = levels.get(config.num_classes or len(dataset.labels))
    if answers is None:
        counts = " or ".join(map(str, levels))
        raise HgrError(f"{dataset.name} has {counts} classes, but config.num_classes is {config.num_classes}.")
    return Task(dataset.skeleton, float(dataset.fps), tuple(dataset.labels), tuple(answers))
