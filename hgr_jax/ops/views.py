"""The orthographic cameras of Yusuf et al. 2024, Table I."""

from collections.abc import Sequence

import numpy as np

from hgr_jax.errors import HgrError
from hgr_jax.skeletons import Skeleton

VIEWS = ("top-down", "front-to", "front-away", "side-right", "side-left", "custom")

# (elevation, azimuth) in degrees, in the order of VIEWS.
_DHG = ((0.0, 0.0), (90.0, 180.0), (-90.0, 0.0), (0.0, -90.0), (0.0, 90.0), (30.0, -132.5))
_ANGLES = {
    "shrec17": _DHG,
    "fpha": ((90.0, 0.0), (0.0, 180.0), (0.0, 0.0), (0.0, 90.0), (0.0, -90.0), (25.0, 115.0)),
    "lmdhg": ((0.0, 0.0), (-90.0, -180.0), (90.0, 0.0), (0.0, 90.0), (0.0, -90.0), (-15.0, -135.0)),
    "sbu": (*_DHG[:-1], (25.0, 115.0)),
}
# Each table's angles are meant for coordinates with these signs. DHG's have y down.
_DHG_SIGNS = (1, -1, 1)
_SIGNS = {"fpha": (-1, -1, -1), "lmdhg": (1, 1, 1)}


def view_angles(table: str, names: Sequence[str]) -> np.ndarray:
    """The (elevation, azimuth) `[view, 2]` in degrees. `table` names a skeleton; those without one use SHREC'17's.

    >>> view_angles("shrec17", ["custom"]).tolist()
    [[30.0, -132.5]]
    """
    if not names:
        raise HgrError(f"Name at least one view of: {', '.join(VIEWS)}.")
    for name in names:
        if name not in VIEWS:
            raise HgrError(f"There is no view named {name!r}. Choose from: {', '.join(VIEWS)}.")
    return np.array([_ANGLES.get(table, _DHG)[VIEWS.index(name)] for name in names])


def camera_axes(angles: np.ndarray) -> np.ndarray:
    """The picture's right and up directions `[view, 2, xyz]` for cameras at `angles` `[view, 2]`, with z up."""
    elevation, azimuth = np.radians(angles).T
    right = np.stack([np.cos(azimuth), np.sin(azimuth), np.zeros_like(azimuth)], -1)
    up = np.stack([-np.sin(elevation) * np.sin(azimuth), np.sin(elevation) * np.cos(azimuth), np.cos(elevation)], -1)
    return np.stack([right, up], 1)


def view_cameras(skeleton: Skeleton, views: Sequence[str]) -> np.ndarray:
    """Each view's right and up directions `[view, 2, xyz]`, in the sensor's own axes."""
    signs = _SIGNS.get(skeleton.name, np.multiply(skeleton.axes, _DHG_SIGNS))
    return (camera_axes(view_angles(skeleton.name, views)) * signs).astype(np.float32)
