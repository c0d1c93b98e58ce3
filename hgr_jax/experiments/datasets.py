"""The data that a config names, split by its protocol and in the form that its method learns from."""

import dataclasses
import functools
import math
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from hgr_jax import storage, trees
from hgr_jax.config import FOLDER, choose
from hgr_jax.data import benchmarks, simulator, sources, splits, webcam
from hgr_jax.data.feed.blocks import cut
from hgr_jax.data.folders import load_folder
from hgr_jax.data.joining import join_any
from hgr_jax.data.task import Task
from hgr_jax.data.types import Clip, Dataset, Examples, Picture, Recording, digest
from hgr_jax.errors import HgrError
from hgr_jax.methods.base import Method
from hgr_jax.skeletons import get_skeleton
from hgr_jax.training import hosts

SIMULATED = {
    "simulated": simulator.simulated_recordings,
    "simulated_clips": simulator.simulated_clips,
    "simulated_natural": simulator.natural_recordings,
}
WEBCAM = "webcam"


def source_of(config: ConfigDict) -> str:
    """A config for synthetic hands that is given `data` reads the user's own folder."""
    choose("dataset", config.dataset or FOLDER, dict.fromkeys([*benchmarks.BENCHMARKS, *SIMULATED, WEBCAM, FOLDER]))
    return FOLDER if config.data and config.dataset not in (*benchmarks.BENCHMARKS, WEBCAM) else config.dataset


def read_dataset(config: ConfigDict, like: Task | None = None) -> Dataset:
    """Reads or simulates the config's data. A folder that does not give its skeleton or rate has those of `like`."""
    name = source_of(config)
    if name in SIMULATED:
        return SIMULATED[name](config.skeleton or "mediapipe", fps=config.fps or 30.0)
    if name not in (*benchmarks.BENCHMARKS, WEBCAM) and not config.data:
        raise HgrError("Name the folder of clips or annotated recordings with --data.")
    with storage.fetched(config.data) as path:
        if name == WEBCAM:
            dataset = webcam.webcam_recordings(webcam.read_cued_streams(path) if config.data else ())
        elif name in benchmarks.BENCHMARKS:
            dataset = benchmarks.load_benchmark(name, path if config.data else None)
        else:
            usual: dict[str, Any] = {"usual_skeleton": like.skeleton, "usual_fps": like.fps} if like else {}
            skeleton = get_skeleton(config.skeleton) if config.skeleton else None
            copy_of = config.data if storage.is_remote(config.data) else None
            return load_folder(path, skeleton, config.fps or None, hand=config.hand, copy_of=copy_of, **usual)
    if config.skeleton not in ("", dataset.skeleton.name) or config.fps not in (0, dataset.fps):
        raise HgrError(f"{name} has {dataset.skeleton.name} skeletons at {dataset.fps:g} fps. Leave out those options.")
    return dataset


def indexed(config: ConfigDict, data: Dataset | sources.Source) -> Any:
    """What a user gave as `dataset=`, as a `Dataset`. Every process must call, to index its share of a source."""
    spread = functools.partial(hosts.spread, devices=[*{each.process_index: each for each in jax.devices()}.values()])
    return None if data is None else sources.as_dataset(data, config.skeleton, config.fps, spread)


def pick_fold(config: ConfigDict, dataset: Dataset) -> tuple[Dataset, int]:
    """The training and test examples of `config.test_fold` under `config.split`, and how many folds that has."""
    dataset = splits.with_performers(dataset) if config.performers else dataset
    folds = choose("split", config.split, splits.PROTOCOLS)(dataset)
    if not 0 <= config.test_fold < len(folds):
        raise HgrError(
            f"config.test_fold is {config.test_fold}, but the {config.split} protocol of {dataset.name} "
            f"has only 0 to {len(folds) - 1}."
        )
    return folds[config.test_fold], len(folds)


def load_dataset(config: ConfigDict) -> Dataset:
    """The config's data, split for training and test."""
    return pick_fold(config, read_dataset(config))[0]


def split_examples(method: Method, config: ConfigDict, dataset: Dataset) -> dict[str, Examples]:
    """The examples that `train`, that steer the training (`tuning`), and that score it (`validation` and `test`).

    Nothing scores a model that it, or the model that it started from, has learned from or was tuned on.
    """
    phases, seen = method.active_phases, set(method.task.seen_before)
    labelled = [example for example in dataset.train if is_labelled(example)]
    mixed = choose("unknown_subjects", config.unknown_subjects, {"train": False, "mix": True})
    if mixed and any(example.subject is None for example in labelled):
        labelled = [dataclasses.replace(example, subject=None) for example in labelled]
    train, tuning = splits.hold_out(labelled, config.validation_fraction * bool(labelled), config.fold)
    train = [*train, *(example for example in dataset.train if method.learns_unlabelled and not is_labelled(example))]
    validation: Examples = tuning
    if any(phase.learns_from_validation for phase in phases):
        validation = []
    elif any(phase.tunes or phase.watches_validation for phase in phases):
        tuning, validation = _share_out(tuning, config.tuning_fraction)

    def scored(examples: Examples) -> Examples:
        return [example for example in examples if is_labelled(example) and not (seen and digest(example) in seen)]

    return {"train": train, "tuning": tuning, "validation": scored(validation), "test": scored(dataset.test)}


def fingerprint(examples: Examples) -> str:
    """Changes whenever a frame or a label does."""
    return trees.digest([], "".join(digest(example) + _truth(example) for example in examples))[:16]


def _truth(example: Any) -> str:
    events = [(event.label, event.start, event.end) for event in getattr(example, "events", ())]
    return repr(events if isinstance(example, Recording) else example.label)


def is_labelled(example: object) -> bool:
    return getattr(example, "label", "") is not None


def _share_out(examples: Examples, fraction: float) -> tuple[Examples, Examples]:
    """About `fraction` of the examples, and the rest: by subject if there are two, and a lone recording by halves."""
    if not 0 < fraction <= 1:
        raise HgrError(f"config.tuning_fraction lies above 0 and up to 1, not at {fraction}.")
    if len(examples) == 1 and isinstance(lone := examples[0], Recording) and fraction < 1:
        examples = list(cut(lone, len(lone.frames) // 2 + 1))
    subjects = [example.subject for example in examples]
    by_subject = None not in subjects and len(set(subjects)) > 1
    # Without subjects, every other example in the order of their labels.
    keys = subjects if by_subject else [(splits.labels_of(each)[:1], at) for at, each in enumerate(examples)]
    rank = {repr(key): place for place, key in enumerate(sorted(set(keys) if by_subject else keys))}  # type: ignore[type-var,arg-type]
    sides: tuple[list, list] = [], []
    for key, example in zip(keys, examples, strict=True):
        sides[math.ceil((rank[repr(key)] + 1) * fraction) == math.ceil(rank[repr(key)] * fraction)].append(example)
    return sides


def as_kind(kind: type, examples: Examples, dataset: Dataset) -> Examples:
    """Joins clips into recordings, or cuts recordings into clips. Split first, so that no frame lies on two sides."""
    clips = [example for example in examples if isinstance(example, Clip)]
    recordings = [example for example in examples if isinstance(example, Recording)]
    if all(isinstance(example, kind) for example in examples):
        return examples
    if kind is Recording and len(clips) == len(examples):
        return join_any(clips, dataset.skeleton, dataset.fps)
    if kind is Clip and len(recordings) == len(examples):
        return [
            Clip(f"{whole.name}[{event.start}:{event.end}]", frames, event.label, whole.subject)
            for whole in recordings
            for event in whole.events
            if (np.abs(frames := whole.frames[event.start : event.end]) > 0).any()
        ]
    raise HgrError(f"{dataset.name} must hold only clips, only recordings or only pictures, as the model reads them.")


def protocol_for(dataset: Dataset, split: str) -> str:
    """A contest's rules are made for its test split: SHREC'21's divide by that split's count of gestures."""
    return dataset.protocol if split == "test" else "strict"


def caveats(config: ConfigDict, dataset: Dataset, kind: type, folds: int) -> str:
    """What a reader must know before trusting this run's scores."""
    notes = {
        "The data is synthetic.": config.dataset in SIMULATED,
        "The scores are of simulated people alone.": config.dataset == WEBCAM,
        "The streams were joined from clips, so expect lower scores on real ones.": kind is Recording
        and isinstance(dataset.train[0], Clip),
        f"This is test fold {config.test_fold} of folds 0 to {folds - 1}, not the result of the protocol. "
        "`hgr sweep --test` runs them all.": folds > 1,
    }
    return " ".join(note for note, applies in notes.items() if applies)


def check(dataset: Dataset) -> None:
    """Refuses data that no method could learn from, naming the example."""
    if not dataset.train:
        raise HgrError(f"{dataset.name} has no training examples.")
    joints, known = dataset.skeleton.num_joints, set(dataset.labels)
    for example in (*dataset.train, *dataset.test):
        if not isinstance(example, Picture) and (
            (shape := np.shape(example.frames))[1:] != (joints, 3) or not shape[0]
        ):
            raise HgrError(f"{example.name} has shape {shape}, not [time, {joints}, 3].")
        if unknown := set(splits.labels_of(example)) - known:
            raise HgrError(f"{example.name} has the label {min(unknown)!r}. Known are: {', '.join(dataset.labels)}.")
        for event in getattr(example, "events", ()):
            if not 0 <= event.start < event.end:
                raise HgrError(f"{example.name}: {event.label} runs from {event.start} to {event.end}. Correct that.")
    for split in (dataset.train, dataset.test):
        names = [example.name for example in split if isinstance(example, Recording)]
        if len(set(names)) < len(names):
            raise HgrError(f"Two recordings of {dataset.name} share a name. Give each its own.")
