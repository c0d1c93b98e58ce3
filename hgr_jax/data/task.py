"""What a model knows about its data, and how that is learned from a data set."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from hgr_jax.data.centring import travels
from hgr_jax.data.handedness import shown_hand
from hgr_jax.data.mirrors import learn_mirrors
from hgr_jax.data.takes import sample_takes
from hgr_jax.data.types import Clip, Dataset, Recording, digest
from hgr_jax.errors import HgrError
from hgr_jax.labels import BACKGROUND, NO_IMAGE, listed, named_mirrors
from hgr_jax.skeletons import Skeleton

_ALL_OTHERS = "*:*"


@dataclasses.dataclass(frozen=True)
class Task:
    """What a model knows about its data.

    Attributes:
        classes: What the network tells apart.
        answers: The label that is reported for each class. Several classes may share one.
        seen: Digests of the examples that it was trained or tuned on, so that no test score counts them.
        seen_before: The same for the model that it was fine-tuned from.
        mirrors: For each class, the class that a mirror turns it into, `NO_IMAGE`, or None where that is unknown.
            It is empty where nothing was learned, and the names then decide.
        travels: Whether the hand's path belongs to some class, or None where that was not recorded.
        hand: The shape that the data's hands have: `left`, `right` or `both`. None where that was not recorded.
    """

    skeleton: Skeleton
    fps: float
    classes: tuple[str, ...]
    answers: tuple[str, ...]
    seen: tuple[str, ...] = ()
    mirrors: tuple[str | None, ...] = ()
    travels: bool | None = None
    seen_before: tuple[str, ...] = ()
    hand: str | None = None

    def __repr__(self) -> str:
        return f"Task({self.skeleton.name} at {self.fps:g} fps, {len(self.classes)} classes: {listed(self.classes)})"

    @property
    def labels(self) -> tuple[str, ...]:
        """The distinct answers."""
        return tuple(dict.fromkeys(self.answers))

    @property
    def images(self) -> dict[str, str | None]:
        """`mirrors` by class, or what the names say where nothing was learned."""
        return dict(zip(self.classes, self.mirrors, strict=True)) if self.mirrors else named_mirrors(self.classes)

    @property
    def mirror_images(self) -> list[int | None]:
        """For each class, the class that it becomes in a mirror, or None if none is known."""
        return [self.classes.index(image) if image else None for image in self.images.values()]

    def with_mirrors(self, stated: Sequence[str]) -> "Task":
        """A copy in which the entries of `config.mirrors` replace what was known of their labels."""
        given: dict[str, str] = {}
        for entry in stated:
            for own, image in () if entry == _ALL_OTHERS else self._read_entry(entry):
                if given.setdefault(own, image) != image:
                    raise HgrError(f"config.mirrors gives {own!r} two mirror images. Name each label once.")
        if not stated:
            return self
        # A class whose partner has been given another has lost its own.
        images = {own: None if image in given else image for own, image in self.images.items()} | given
        if _ALL_OTHERS in stated:
            images |= {own: own for own, image in images.items() if image is None}
        return dataclasses.replace(self, mirrors=tuple(images.values()))

    def _read_entry(self, entry: str) -> list[tuple[str, str]]:
        """The (class, image) pairs of `a:b`, `a:a` or `a:`. A label may hold a colon, or stand for several classes."""
        groups = {
            label: [c for c, a in zip(self.classes, self.answers, strict=True) if a == label] for label in self.labels
        }
        groups |= {name: [name] for name in self.classes}
        text = str(entry)
        for one, other in ((text[:at].strip(), text[at + 1 :].strip()) for at, sign in enumerate(text) if sign == ":"):
            if one in groups and not other:
                return [(name, NO_IMAGE) for name in groups[one]]
            if one in groups and other in groups:
                if len(groups[one]) != len(groups[other]):
                    classes = listed(groups[one] + groups[other])
                    raise HgrError(f"config.mirrors has {entry!r}, whose classes do not pair up. Name them: {classes}.")
                return list(zip(groups[one] + groups[other], groups[other] + groups[one], strict=True))
        raise HgrError(
            f"config.mirrors has {entry!r}. Write two labels with a colon between them, as in next:previous or "
            f"wave:wave. The labels are {listed(self.labels, 50)}."
        )

    def to_json(self) -> dict[str, Any]:
        """The task as `json.dumps` takes it."""
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: Any) -> "Task":
        """Reads the task of a saved model of any format. Raises `ValueError` with the cause where it is no task."""
        values = _fields(cls, stored)
        values["skeleton"] = _skeleton(values["skeleton"])
        task = cls(**values)
        _require(_is_positive(task.fps) or (task.fps == 0 and not task.skeleton.joints), '"fps" is a positive number')
        _require(_holds(task.classes, str) and all(task.classes), '"classes" lists names')
        _require(len(set(task.classes)) == len(task.classes), '"classes" names no class twice')
        _require(
            _holds(task.answers, str) and all(task.answers) and len(task.answers) == len(task.classes),
            '"answers" has one name for each of "classes"',
        )
        _require(_holds(task.seen, str), '"seen" lists digests')
        _require(_holds(task.seen_before, str), '"seen_before" lists digests')
        _require(task.travels is None or type(task.travels) is bool, '"travels" is true, false or null')
        _require(task.hand in (None, "left", "right", "both"), '"hand" is left, right, both or null')
        _require(
            _holds(task.mirrors, str, type(None)) and len(task.mirrors) in (0, len(task.classes)),
            '"mirrors" has one entry for each of "classes"',
        )
        images = dict(zip(task.classes, task.mirrors, strict=False))
        _require(
            all(images.get(image) == own for own, image in images.items() if image),
            '"mirrors" names classes, and two classes are each other\'s image',
        )
        return dataclasses.replace(task, fps=float(task.fps))


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise ValueError(f"its task breaks the rule that {rule}")


def _holds(value: Any, *kinds: type) -> bool:
    return isinstance(value, tuple) and all(type(item) in kinds for item in value)


def _is_positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < 1e9


def _fields(kind: Any, stored: Any) -> dict[str, Any]:
    """The arguments of a dataclass, with tuples for lists."""
    name, fields = kind.__name__.lower(), dataclasses.fields(kind)
    if not isinstance(stored, dict):
        raise ValueError(f'"{name}" is no object')
    if missing := [field.name for field in fields if field.default is dataclasses.MISSING and field.name not in stored]:
        raise ValueError(f'its {name} lacks "{missing[0]}"')
    if unknown := stored.keys() - {field.name for field in fields}:
        raise ValueError(f'its {name} has the unknown key "{min(unknown)}"')
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}


def _skeleton(stored: Any) -> Skeleton:
    skeleton = Skeleton(**_fields(Skeleton, stored))
    joints, parents = skeleton.joints, skeleton.parents
    _require(isinstance(skeleton.name, str), 'the skeleton\'s "name" is text')
    _require(_holds(joints, str) and len(set(joints)) == len(joints), '"joints" lists different names')
    places = set(range(len(joints)))
    _require(
        _holds(parents, int) and len(parents) == len(joints) and set(parents) <= places | {-1},
        '"parents" has a joint\'s number, or -1, for each joint',
    )
    above = list(parents)
    for _ in joints:
        above = [-1 if joint < 0 else parents[joint] for joint in above]
    _require(set(above) <= {-1}, '"parents" forms no loop')
    _require(_holds(skeleton.tips, int) and set(skeleton.tips) <= places, '"tips" lists numbers of joints')
    _require(_holds(skeleton.axes, int, float) and [*map(abs, skeleton.axes)] == [1, 1, 1], '"axes" is three signs')
    _require(skeleton.unit is None or _is_positive(skeleton.unit), '"unit" is a length in metres, or null')
    _require(type(skeleton.dimensions) is int and skeleton.dimensions in (2, 3), '"dimensions" is 2 or 3')
    return skeleton


def make_task(config: ConfigDict, dataset: Dataset, kind: type = Clip) -> Task:
    """A network always learns the fine labels. `config.num_classes` picks the level at which it answers."""
    if kind is Recording and isinstance(dataset.train[0], Clip) and not dataset.coarse:
        dataset = dataclasses.replace(dataset, labels=tuple(label for label in dataset.labels if label != BACKGROUND))
    levels = {len(set(answers)): answers for answers in (dataset.coarse or dataset.labels, dataset.labels)}
    answers = levels.get(config.num_classes or len(dataset.labels))
    if answers is None:
        counts = " or ".join(map(str, levels))
        raise HgrError(f"{dataset.name} has {counts} classes, but config.num_classes is {config.num_classes}.")
    seen = tuple(sorted(map(digest, dataset.train)))
    takes = sample_takes(dataset, dataset.labels)
    mirrors, moves = tuple(_mirrors(dataset, takes).values()), travels(takes.values(), dataset.skeleton)
    task = Task(dataset.skeleton, float(dataset.fps), tuple(dataset.labels), tuple(answers), seen, mirrors, moves)
    return dataclasses.replace(task, hand=shown_hand(takes.values(), dataset.skeleton)).with_mirrors(config.mirrors)


def _mirrors(dataset: Dataset, takes: dict[str, np.ndarray]) -> dict[str, str | None]:
    from hgr_jax.data.benchmarks import BENCHMARKS  # Loading a model need not wait for it.

    named = named_mirrors(dataset.labels)
    # A benchmark's names are known to mean what they say, and its V is a V whichever way it is drawn.
    if dataset.name in BENCHMARKS and None not in named.values():
        return named
    return learn_mirrors({label: each for label, each in takes.items() if label != BACKGROUND}, dataset.skeleton, named)
