"""Features of skeleton frames. All of them stay in float32, on every device."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange

_HIGHEST = jax.lax.Precision.HIGHEST


def standardize(frames: jax.Array) -> jax.Array:
    """Gives each axis of one sample `[time, joint, xyz]` zero mean and unit variance.

    An axis that does not vary, such as the depth of a flat skeleton, becomes zero.
    """
    chex.assert_shape(frames, (None, None, 3))
    centred = frames - frames[0, 0]  # Exact for a constant axis, which subtracting a rounded mean is not.
    centred -= centred.mean(0).mean(0)
    variance = jnp.square(centred).mean(0).mean(0)
    return centred * jax.lax.rsqrt(jnp.where(variance > 0, variance, 1.0))


def velocities(frames: jax.Array) -> jax.Array:
    """`v[t] = frames[t] - frames[t - 1]`, and zero at the first frame (Doždor et al., equation 1).

    >>> velocities(jnp.array([1.0, 3.0, 6.0])).tolist()
    [0.0, 2.0, 3.0]
    """
    return jnp.diff(frames, axis=0, prepend=frames[:1])


def pair_offsets(frames: jax.Array) -> list[jax.Array]:
    """For each axis, the offset between every pair of joints: three times `[..., pair]` from `[..., joint, xyz]`.

    Pairs come in the order of `numpy.triu_indices`. A matrix product is much faster than a gather.
    """
    identity = np.eye(frames.shape[-2], dtype=np.float32)
    first, second = np.triu_indices(len(identity), 1)
    differences = identity[:, first] - identity[:, second]
    return [jnp.matmul(frames[..., axis], differences, precision=_HIGHEST) for axis in range(3)]


def manhattan_distances(frames: jax.Array) -> jax.Array:
    """`[..., joint, xyz] -> [..., pair]`: the sum of absolute offsets (Doždor et al., equation 2)."""
    x, y, z = pair_offsets(frames)
    return jnp.abs(x) + jnp.abs(y) + jnp.abs(z)


def euclidean_distances(frames: jax.Array) -> jax.Array:
    """`[..., joint, xyz] -> [..., pair]`, with a finite gradient where two joints coincide."""
    x, y, z = pair_offsets(frames)
    return jnp.sqrt(x * x + y * y + z * z + 1e-20)


def window_features(frames: jax.Array) -> jax.Array:
    """Coordinates, velocities and Manhattan distances of a standardised sample: `[time, 6J + J(J-1)/2]`."""
    flat = rearrange(frames, "time joint xyz -> time (joint xyz)")
    return jnp.concatenate([flat, velocities(flat), manhattan_distances(frames)], axis=-1)


def spread(frames: jax.Array) -> jax.Array:
    """`[..., joint, xyz] -> [...]`: the root mean square distance of the joints from their centre."""
    centred = frames - frames.mean(-2, keepdims=True)
    return jnp.sqrt(jnp.square(centred).sum(-1).mean(-1) + 1e-30)
