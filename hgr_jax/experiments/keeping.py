"""What a detector needs in order to learn more classes and keep its own, with no examples of those."""

import dataclasses

from hgr_jax.data import simulator
from hgr_jax.data.splits import labels_of
from hgr_jax.data.task import Task
from hgr_jax.data.types import Clip, Dataset, Examples, Recording
from hgr_jax.errors import HgrError
from hgr_jax.events import Event
from hgr_jax.experiments.datasets import as_kind
from hgr_jax.inference.detector import Detector
from hgr_jax.labels import BACKGROUND

_IDLE = 24  # Clips.
_REHEARSED = 48  # Recordings of half a minute.


def with_old_classes(old: Task, data: Dataset) -> tuple[Dataset, list[int]]:
    """The data with the model's classes before its own, and the numbers of the classes that it has examples of."""
    shown = {label for example in data.train for label in labels_of(example)} - {BACKGROUND}
    known = dict(zip(old.classes, old.answers, strict=True))
    for label in shown - known.keys():
        if alike := [name for name in (*known, *known.values()) if name.casefold() == label.casefold()]:
            raise HgrError(
                f"The model already answers {alike[0]!r}, and {data.name} has {label!r}. Give those takes the exact "
                "name of one of its classes, or a name of their own."
            )
    labels = (*known, *(label for label in data.labels if label in shown and label not in known))
    taught = [number for number, label in enumerate(labels) if label in shown]
    return dataclasses.replace(data, labels=(*labels, *{BACKGROUND} & {*data.labels}), coarse=None), taught


def extended_task(old: Task, new: Task, data: Dataset) -> Task:
    """The task of the new data, with all that the model knew of its own classes."""
    if new.classes[: len(old.classes)] != old.classes:
        raise HgrError(f"The labels of {data.name} must begin with the classes of the model that is extended.")
    added = {label: None if image in old.classes else image for label, image in new.images.items()}
    mirrors = tuple((added | old.images).values())
    answers = (*old.answers, *new.classes[len(old.classes) :])
    hand = old.hand if old.hand == new.hand else "both"  # If they differ, `live` must mirror neither away.
    return dataclasses.replace(new, answers=answers, mirrors=mirrors, travels=old.travels or new.travels, hand=hand)


def with_rehearsal(examples: Examples, data: Dataset, detector: Detector) -> Examples:
    """The examples as recordings, and simulated people that the detector has labelled, to show what they are not.

    Those make no sign beyond the simulator's labels, since any such might be just what the user teaches.
    """
    task, hand = detector.method.task, None if detector.config.hand == "both" else detector.config.hand
    if not simulator.can_simulate(task.skeleton):
        return as_kind(Recording, examples, data)
    if isinstance(examples[0], Clip):  # Pauses are made of the poses that clips show, which may be a single one.
        idle = (simulator.simulate_idle(seed, 2.5, task.skeleton, fps=task.fps, hand=hand) for seed in range(_IDLE))
        examples = [*examples, *(Clip("idle", frames, BACKGROUND) for frames in idle)]
    recordings = list(as_kind(Recording, examples, data))
    for seed in range(_REHEARSED):
        made = simulator.simulate_natural(seed, task.skeleton, fps=task.fps, others=0, hand=hand)
        found = [event for event in detector.stream().extend(made.frames) if event.label in task.classes]
        events = tuple(Event(event.label, event.start, event.end) for event in found)
        recordings.append(dataclasses.replace(made, events=events))
    return recordings
