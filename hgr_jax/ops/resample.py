"""Reading a clip between its frames."""

import jax
import jax.numpy as jnp


def is_tracked(frames: jax.Array) -> jax.Array:
    """`[..., joint, xyz] -> [...]`. False where tracking was lost: a value is not finite, or all are zero."""
    return jnp.isfinite(frames).all((-2, -1)) & (frames != 0).any((-2, -1))


def interpolate(frames: jax.Array, times: jax.Array, *, last: jax.Array | int | None = None) -> jax.Array:
    """Reads `frames` `[time, ...]` linearly at fractional `times` `[n]`, held within frames 0 to `last`."""
    last = len(frames) - 1 if last is None else last
    times = jnp.clip(times, 0, last)
    before = times.astype(jnp.int32)
    weight = jnp.expand_dims(times - before, range(1, frames.ndim))
    low, high = frames[before], frames[jnp.minimum(before + 1, last)]
    return low + weight * (high - low)


def resample(frames: jax.Array, count: int, *, length: jax.Array | int | None = None) -> jax.Array:
    """Resamples the first `length` frames linearly to `count`, keeping both ends.

    >>> resample(jnp.array([0.0, 2.0, 9.0]), 3, length=2).tolist()
    [0.0, 1.0, 2.0]
    """
    last = (len(frames) if length is None else length) - 1
    return interpolate(frames, jnp.linspace(0.0, 1.0, count) * last, last=last)


def fill_gaps(frames: jax.Array, *, length: jax.Array | int | None = None) -> jax.Array:
    """Replaces the lost frames of a clip `[time, joint, xyz]` by a line between their tracked neighbours.

    Lost frames at either end, and the padding past `length`, repeat the nearest tracked frame. A clip that was never
    tracked becomes zeros. This looks ahead, so it is for clips; a stream uses `ops.tracking`.
    """
    size = len(frames)
    time = jnp.arange(size)
    tracked = is_tracked(frames) & (time < (size if length is None else length))
    frames = jnp.where(tracked[:, None, None], frames, 0.0)
    before = jax.lax.cummax(jnp.where(tracked, time, -1))
    after = jax.lax.cummin(jnp.where(tracked, time, size), reverse=True)
    before, after = jnp.where(before < 0, after, before), jnp.where(after == size, before, after)
    weight = ((time - before) / jnp.maximum(after - before, 1))[:, None, None]
    low, high = (jnp.take(frames, index, axis=0, mode="clip") for index in (before, after))
    return low + weight * (high - low)
