"""From a user's sensor and hand to those that a model was trained on."""

import numpy as np
from numpy.typing import ArrayLike

from hgr_jax.data.recordings import as_frames
from hgr_jax.errors import HgrError
from hgr_jax.labels import mirror_labels
from hgr_jax.methods.base import Method
from hgr_jax.skeletons import FINGERS, Skeleton, get_skeleton

# Half way from the wrist to the middle of the four knuckles.
_PALM = {"wrist": 0.5} | {f"{finger}_mcp": 0.125 for finger in FINGERS[1:]}


def joint_map(source: Skeleton, target: Skeleton) -> np.ndarray:
    """The weights `[target joint, source joint]` that make one skeleton of another, matching joints by name."""
    parts = {
        joint: _PALM if joint == "palm" and joint not in source.joints else {joint: 1.0} for joint in target.joints
    }
    missing = [joint for joint, names in parts.items() if not set(names) <= set(source.joints)]
    if missing:
        raise HgrError(
            f"The model reads {target.name} skeletons, and {source.name} lacks {', '.join(missing)}. "
            f"Train a model on {source.name} data."
        )
    return np.array([[names.get(joint, 0.0) for joint in source.joints] for names in parts.values()], np.float32)


class Adapter:
    """Checks frames and converts their joints, axes and hand. No method depends on the origin or the unit.

    Attributes:
        answers: The label to report for each class. The other hand is mirrored, so left and right are swapped back.
    """

    def __init__(self, method: Method, skeleton: str | Skeleton | None, hand: str | None) -> None:
        if hand not in (None, "left", "right"):
            raise HgrError(f"The hand is left or right, not {hand!r}.")
        task = method.task
        self.skeleton = get_skeleton(skeleton or task.skeleton)
        mirrored = hand is not None and method.config.hand not in (hand, "both")
        self._joints = None if self.skeleton == task.skeleton else joint_map(self.skeleton, task.skeleton)
        signs = np.multiply(self.skeleton.axes, task.skeleton.axes) * (-1 if mirrored else 1, 1, 1)
        self._signs = signs.astype(np.float32) if signs.min() < 0 else None
        self.answers = task.answers
        if mirrored:
            images = zip(task.answers, mirror_labels(task.classes), strict=True)
            self.answers = tuple(f"{own} (mirrored)" if at is None else task.answers[at] for own, at in images)

    def __call__(self, frames: ArrayLike, name: str = "frames") -> np.ndarray:
        converted = as_frames(frames, self.skeleton, name)
        if self._joints is not None:
            converted = self._joints @ converted
        return converted if self._signs is None else converted * self._signs
