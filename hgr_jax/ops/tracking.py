"""Following a hand through lost and wild frames, without looking ahead."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hgr_jax.events import gap_frames
from hgr_jax.ops.features import spread
from hgr_jax.skeletons import Skeleton, is_absent

_FASTEST = 150.0  # Spreads a second. A hand's spread is about 5 cm, so no real joint moves this fast.
_GROWTH = 3.0  # An opening fist less than doubles its spread.


class Track(NamedTuple):
    """The last good frame and what has happened since.

    Attributes:
        lost: Frames since `frame`.
        fresh: This frame is the first of a track, so whatever was remembered of earlier ones is void.
        absent: There is no hand: none yet, or none for longer than a gap.
    """

    frame: jax.Array
    lost: jax.Array
    fresh: jax.Array
    absent: jax.Array


def no_track(num_joints: int) -> Track:
    """The state before the first frame."""
    return Track(jnp.zeros((num_joints, 3)), jnp.int32(0), jnp.bool_(False), jnp.bool_(True))


def zero_absent_parts(frame: jax.Array, skeleton: Skeleton) -> jax.Array:
    """Makes a hand or body that is out of view zeros, however it was marked, so that the other is still followed."""
    for part in skeleton.parts if len(skeleton.parts) > 1 else ():
        own = np.isin(np.arange(skeleton.num_joints), part)[:, None]
        frame = jnp.where(own & is_absent(frame[np.array(part)]), 0.0, frame)
    return frame


def follow(track: Track, frame: jax.Array, *, fps: float) -> Track:
    """Takes one frame `[joint, xyz]`. A lost frame, or one that no hand could reach, repeats the last good one."""
    frame = jnp.where(jnp.abs(frame).max() < 1e15, frame, 0.0)  # NaN, and values whose square would overflow.
    frame = jnp.where(jnp.isnan(frame).any(), 0.0, frame)
    size, last_size = spread(frame), spread(track.frame)
    is_hand = size > 1e-12 + 1e-6 * jnp.abs(frame).max()
    reach = last_size * (_FASTEST / fps) * jnp.sqrt(track.lost + 1.0)
    plausible = (jnp.abs(frame - track.frame).max() < reach) & (size < _GROWTH * last_size)
    good = is_hand & (track.absent | (plausible & (last_size < _GROWTH * size)))
    lost = jnp.where(good, 0, track.lost + 1)
    absent = ~good & (track.absent | (lost > gap_frames(fps)))
    return Track(jnp.where(good, frame, track.frame), lost, good & track.absent, absent)
