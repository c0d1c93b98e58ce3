"""Which hand a data set shows. A right hand has a right hand's shape only where the camera's picture is mirrored."""

from collections.abc import Iterable

import numpy as np

from hgr_jax.skeletons import Skeleton

_CURLED = 0.05  # Of the palm's length. A flatter hand has both shapes.
_NEARLY_ALL = 0.8


def shown_hand(takes: Iterable[np.ndarray], skeleton: Skeleton) -> str:
    """`left` or `right` if nearly all takes have that shape, and otherwise `both`. They come from `sample_takes`."""
    names = ("wrist", "index_mcp", "little_mcp")
    if not (takes := list(takes)) or not set(names) <= set(skeleton.joints):
        return "both"
    frames = np.concatenate(takes)
    wrist, index, little = (frames[:, :, skeleton.joints.index(name)] for name in names)
    # The digits curl to the palm's side of the hand, and this normal leaves a right hand on that side.
    normal = np.cross(index - wrist, little - wrist)
    curl = (normal * (frames[:, :, skeleton.tips].mean(2) - wrist)).sum(-1)
    size = np.linalg.norm(normal, axis=-1) * np.linalg.norm(index - wrist, axis=-1)
    curls = (curl / np.maximum(size, 1e-12)).mean(1)
    shares = {"right": np.mean(curls > _CURLED), "left": np.mean(curls < -_CURLED)}
    return next((side for side, share in shares.items() if share >= _NEARLY_ALL), "both")
