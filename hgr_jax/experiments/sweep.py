"""Many runs of one config: seeds, folds, grids and a method's own search. Each run resumes like any other."""

import concurrent.futures
import functools
import hashlib
import itertools
import logging
import queue
import re
import statistics
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from hgr_jax import parts, storage
from hgr_jax.config import complete, load_config, override
from hgr_jax.data.sources import Source
from hgr_jax.data.types import Dataset
from hgr_jax.errors import HgrError
from hgr_jax.experiments import datasets, train
from hgr_jax.experiments.plan import settle
from hgr_jax.experiments.workdir import read_json, write_json
from hgr_jax.methods.base import Method
from hgr_jax.training import hosts, stopping
from hgr_jax.training.callbacks import Callback

_log = logging.getLogger(__name__)
_FIGURES = ("detection_rate", "false_positive_rate", "jaccard", "accuracy", "fine_accuracy")
_NOT_IN_A_GRID = {"seed", "fold", "test_fold", "score_test", "split", "dataset", "data"}

Setting = Mapping[str, Any]


def sweep(
    config: ConfigDict | str | Path,
    workdir: str | Path,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: Sequence[int] = (),
    folds: Sequence[int] = (),
    test_folds: Sequence[int] = (),
    test: bool = False,
    search_views: bool = False,
    method: type[Method] | None = None,
    dataset: Dataset | Source = None,
    callbacks: Sequence[Callback] = (),
    workers: int | None = None,
    shard: tuple[int, int] = (0, 1),
) -> dict[str, Any]:
    """Trains each setting once for every seed, validation fold and test fold, and returns its `sweep.json`.

    Args:
        grid: Values by dotted key. Every combination is a setting.
        seeds: By default the config's, and so are `folds`. `test_folds` are by default all that the protocol has.
        test: Reports the test split, which is otherwise not run, in place of the validation split.
        search_views: Runs the method's own search in place of a grid.
        workers: Runs at a time, each on one local device. With 1, a run has all devices. By default one a device.
        shard: `(i, n)` leaves all but every n-th run, from the i-th on, to other hosts, and writes no summary.
    """
    grid, split = dict(grid or {}), "test" if test else "validation"
    if (
        not all(isinstance(values, list | tuple | range) and values for values in grid.values())
        or _NOT_IN_A_GRID & grid.keys()
    ):
        raise HgrError("--grid takes a key and then its values. It cannot vary seeds, folds, the data or its split.")
    if test and (grid or search_views):
        raise HgrError("Settings are chosen on validation data. Leave out --test, or the grid.")
    if test and test_folds:
        raise HgrError("A test result is the mean over every fold of the protocol. Leave out --test-folds.")
    if search_views and shard[1] > 1:
        raise HgrError("Each round of --search-views needs all of the round before. Leave out --shard.")
    base = config if isinstance(config, ConfigDict) else load_config(config)
    config, kind = settle(base, method, dataset)
    if search_views and not hasattr(kind, "search_views"):
        raise HgrError(f"{config.method} has no views to search.")
    file = hosts.together(lambda: storage.locate(workdir)) / "sweep.json"
    hosts.on_leader(lambda: read_json(file, "split", "trials"))
    dataset = datasets.indexed(config, dataset)
    read = _reader(dataset)
    summary: dict[str, Any] = {"split": split, "seeds": sorted({*seeds} or {config.seed})}
    summary["folds"] = sorted({*folds} or {config.fold})
    count = datasets.pick_fold(config, read(config))[1]
    summary["test_folds"] = sorted({*test_folds} or range(count))
    summary["trials"] = []
    repeats = list(itertools.product(summary["seeds"], summary["folds"], summary["test_folds"]))

    def run(config: ConfigDict, kind: type[Method], folder: str, devices: Sequence[jax.Device] | None) -> dict:
        _log.info("Run %s", folder)
        return _figures(train.run(config, kind, folder, lambda: read(config), None, callbacks, devices, split), split)

    def plan(setting: Setting, seed: int, fold: int, test_fold: int) -> Callable[[Any], dict]:
        repeat = {"seed": seed, "fold": fold, "test_fold": test_fold, "score_test": test}
        name = f"seed{seed}_fold{fold}" + f"_test{test_fold}" * (count > 1)
        settled = settle(override(complete(base, kind.added), {**setting, **repeat}), method, dataset)
        return functools.partial(run, *settled, storage.join(workdir, _folder(setting), name))

    def rank(settings: Sequence[Setting]) -> list[Setting]:
        if len({_folder(setting) for setting in settings}) < len(settings):
            raise HgrError("Two settings of the grid have the same name. Give each value once, and name its function.")
        new: list[dict[str, Any]] = [{"setting": _named(setting), "figures": {}} for setting in settings]
        # Every config is made first: a mistake in the last value should not wait for hours to show.
        runs = [(n, plan(setting, *repeat)) for n, setting in enumerate(settings) for repeat in repeats]
        runs = runs[shard[0] :: shard[1]]
        for (number, _), figures in zip(runs, _spread([run for _, run in runs], workers), strict=True):
            for key, value in figures.items():
                new[number]["figures"].setdefault(key, []).append(value)
        summary["trials"] += sorted(new, key=_merit, reverse=True) if search_views else new
        return [trial["setting"] for trial in summary["trials"][-len(new) :]]

    if search_views:
        kind.search_views(rank)  # type: ignore[attr-defined]
    else:
        rank([dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())])
    if shard[1] == 1:
        hosts.on_leader(lambda: write_json(file, summary))
    return summary


def _merit(trial: dict[str, Any]) -> float:
    """What settings are ranked by: the strict Jaccard index, or the accuracy on the finest labels."""
    key = next(key for key in ("strict_jaccard", "jaccard", "fine_accuracy", "accuracy") if key in trial["figures"])
    return statistics.fmean(trial["figures"][key])


def _reader(dataset: Dataset | None) -> Callable[[ConfigDict], Dataset]:
    """Reads the data once for all runs, unless the grid varies its skeleton, its rate or its hand."""
    read: dict[tuple, Dataset] = {}
    lock = threading.Lock()

    def reader(config: ConfigDict) -> Dataset:
        with lock:
            if (key := (config.skeleton, config.fps, config.hand)) not in read:
                read[key] = dataset or datasets.read_dataset(config)
            return read[key]

    return reader


def _figures(metrics: dict[str, Any], split: str) -> dict[str, float]:
    scores = metrics[split]
    found = {key: scores[key] for key in _FIGURES if key in scores}
    found |= {"strict_jaccard": scores["strict"]["jaccard"]} if "strict" in scores else {}
    return found | {"training_seconds": metrics["training_seconds"]}


def _spread(runs: Sequence[Callable[[Any], Any]], workers: int | None) -> list[Any]:
    """Calls each run with its devices, and returns their results in order."""
    devices = jax.local_devices() if jax.process_count() == 1 else [None]
    if workers is not None and not 1 <= workers <= len(devices):
        raise HgrError(f"--workers lies between 1 and {len(devices)}, the devices that can each take a run here.")
    workers = min(workers or len(devices), len(runs))
    if workers <= 1:
        return [run(None) for run in runs]
    free: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for device in devices[:workers]:
        free.put(device)

    def work(run: Callable[[Any], Any]) -> Any:
        device = free.get()
        try:
            if stopping.requested.is_set():
                raise stopping.Stopped
            with jax.default_device(device):
                return run([device])
        finally:
            free.put(device)

    with stopping.deferred(), concurrent.futures.ThreadPoolExecutor(workers) as pool:
        try:
            return list(pool.map(work, runs))
        except BaseException:
            stopping.requested.set()  # After one run's failure, or Ctrl-C, the others save and stop.
            raise


def _named(setting: Setting) -> dict[str, Any]:
    return {key: parts.name_of(value) if callable(value) else value for key, value in setting.items()}


def describe(setting: Setting) -> str:
    """A setting as it would be written on the command line."""
    texts = {
        key: ",".join(map(str, value)) if isinstance(value, tuple | list) else value
        for key, value in _named(setting).items()
    }
    return " ".join(f"{key}={text}" for key, text in texts.items())


def _folder(setting: Setting) -> str:
    text = describe(setting)
    safe = re.sub(r"[^\w.,=-]", "_", text.replace(" ", ","))[:100]
    return safe if safe == text.replace(" ", ",") else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
