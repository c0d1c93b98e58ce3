"""From a user's sensor and hand to those that a model was trained on."""

import numpy as np
from numpy.typing import ArrayLike

from hgr_jax.data.centring import Centring
from hgr_jax.data.convert import converter
from hgr_jax.data.recordings import as_frames
from hgr_jax.data.task import Task
from hgr_jax.errors import HgrError
from hgr_jax.labels import listed
from hgr_jax.methods.base import Method
from hgr_jax.skeletons import Skeleton, get_skeleton


class Adapter:
    """Checks frames and converts their joints, axes and hand. No method depends on the origin or the unit.

    Attributes:
        classes: What each of the network's classes stands for. The other hand is mirrored, so there it is its image.
        answers: The label to report for each.
        convert: The conversion alone, of float32 frames.
    """

    def __init__(self, method: Method, skeleton: str | Skeleton | None, hand: str | None) -> None:
        if hand not in (None, "left", "right"):
            raise HgrError(f"The hand is left or right, not {hand!r}.")
        task, own_hand = method.task, method.config.hand
        self.skeleton = get_skeleton(skeleton or task.skeleton)
        mirrored = hand is not None and own_hand not in (hand, "both")
        self.convert = converter(self.skeleton, task.skeleton, hand=hand or own_hand, mirrored=mirrored)
        self.classes, self.answers = _in_a_mirror(task, own_hand) if mirrored else (task.classes, task.answers)
        self._needs_path = bool(task.travels)
        self._name: str | None = None
        self._centring: Centring | None = None

    def __call__(self, frames: ArrayLike, name: str = "frames") -> np.ndarray:
        """Calls in a row with one `name` are parts of one stream."""
        checked = as_frames(frames, self.skeleton, name)
        if self._centring or name != self._name:
            self._check_path(checked, name)
        return self.convert(checked)

    def _check_path(self, frames: np.ndarray, name: str) -> None:
        if name != self._name:
            self._name, self._centring = name, Centring(self.skeleton) if self._needs_path else None
        if self._centring:
            self._centring.check(frames, name)
            self._centring = self._centring if self._centring.possible else None


def _in_a_mirror(task: Task, own_hand: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The classes and the answers that the task's own stand for when the frames have been mirrored."""
    if unknown := [own for own, image in task.images.items() if image is None]:
        cause = (
            "Their takes go to one side with no clear opposite, or are too few to tell."
            if task.mirrors
            else "Their names do not say, and the model is older than the release that learns it from the data."
        )
        raise HgrError(
            f"This model knows the {own_hand} hand and mirrors the other, but not what a mirror makes of "
            f"{listed(unknown, 30)}. {cause} State it, as in --config.mirrors='next:previous,*:*', where the first two "
            "swap and *:* says that the other unknown labels stay. Or train on both hands with --config.hand=both."
        )
    images = task.mirror_images
    classes, answers = (
        tuple(f"{own} (mirrored)" if at is None else names[at] for own, at in zip(names, images, strict=True))
        for names in (task.classes, task.answers)
    )
    return classes, answers
