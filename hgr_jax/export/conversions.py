"""What `hand=` and `skeleton=` do to frames and labels, as JSON, so that another language can do it too."""

from typing import Any

import numpy as np

from hgr_jax.apps.geometry import TWO_HANDS
from hgr_jax.apps.sides import hand_for, skeleton_for
from hgr_jax.errors import HgrError
from hgr_jax.inference.adapter import Adapter
from hgr_jax.inference.classifier import Classifier
from hgr_jax.inference.detector import Detector
from hgr_jax.skeletons import Skeleton


def describe(model: Detector | Classifier) -> dict[str, Any]:
    """The keys `conversions` and `camera` of an export's description."""
    camera, mirrors = skeleton_for(model), hand_for(model, "left") is not None
    conversions = {
        name: {hand or "default": _conversion(model, skeleton, hand) for hand in (None, "left", "right")}
        for name, skeleton in (("own", model.skeleton), ("camera", camera))
    }
    return {
        "conversions": conversions,
        "camera": {"skeleton": camera.name, "together": camera == TWO_HANDS, "mirrors": mirrors},
    }


def _conversion(model: Detector | Classifier, skeleton: Skeleton, hand: str | None) -> dict[str, Any] | str:
    """The conversion is linear, so the frames that hold a single 1 show all of it. Text says why there is none."""
    try:
        adapter = Adapter(model.method, skeleton, hand)
    except HgrError as error:
        return str(error)
    pairs = dict.fromkeys(zip(model.method.task.answers, adapter.answers, strict=True))
    if len(pairs) > len(model.labels):
        return f"Classes that share a label have different mirror images, so an export cannot read the {hand} hand."
    count, size = skeleton.num_joints, skeleton.dimensions
    units = np.pad(np.eye(count * size, dtype=np.float32).reshape(-1, count, size), [(0, 0), (0, 0), (0, 3 - size)])
    weights = adapter.convert(units)[..., : model.skeleton.dimensions].reshape(len(units), -1).T
    return {
        "joints": count,
        "dimensions": size,
        "parts": skeleton.parts,
        "values": [[(int(place), float(row[place])) for place in np.flatnonzero(row)] for row in weights],
        "labels": [answer for _, answer in pairs],
    }
