"""The image augmentations of Yusuf et al. 2024, for pictures `[..., height, width, channel]` in 0 to 1.

A warp is a 3 x 3 matrix that maps a place in the result to the place it is read from. Places are (x, y, 1), with x to
the right, y down, and the picture from -1 to 1. Warps chain by `@`, so that a picture is resampled only once.
"""

import itertools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def adjust_brightness(images: jax.Array, factor: ArrayLike) -> jax.Array:
    """Multiplies by `factor`, which leaves a black background black."""
    return jnp.clip(images * factor, 0, 1)


def adjust_contrast(images: jax.Array, factor: ArrayLike) -> jax.Array:
    """Multiplies the logit of each value by `factor`, which leaves black, middle grey and white as they are."""
    inside = (images > 0) & (images < 1)
    logits = jax.scipy.special.logit(jnp.where(inside, jnp.maximum(images, 1e-6), 0.5))
    return jnp.where(inside, jax.nn.sigmoid(factor * logits), images)


def rotation_warp(degrees: ArrayLike) -> jax.Array:
    """Turns a square picture anticlockwise about its centre."""
    cos, sin = jnp.cos(jnp.radians(degrees)), jnp.sin(jnp.radians(degrees))
    return jnp.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def zoom_warp(factor: ArrayLike) -> jax.Array:
    """Enlarges the centre by `factor`."""
    return jnp.diag(jnp.array([1, 1, factor], jnp.float32))


def perspective_warp(tilt: ArrayLike) -> jax.Array:
    """Lengthens the right and the bottom edge by about the shares `tilt` `[2]`, and shortens the opposite ones."""
    return jnp.eye(3).at[2, :2].set(tilt)


def warp(images: jax.Array, matrix: jax.Array) -> jax.Array:
    """Resamples bilinearly. What comes from outside the picture is black."""
    *leading, height, width, channels = images.shape
    x, y = ((2 * jnp.arange(side) + 1) / side - 1 for side in (width, height))
    x, y, depth = (row[0] * x + row[1] * y[:, None] + row[2] for row in matrix)
    column, row = ((x / depth + 1) * width - 1) / 2, ((y / depth + 1) * height - 1) / 2
    # With all views and channels last, each look-up fetches them together.
    pixels = jnp.moveaxis(images.reshape(-1, height * width, channels), 0, 1)
    result = jnp.zeros(())
    for down, across in itertools.product(range(2), repeat=2):
        i, j = jnp.floor(row) + down, jnp.floor(column) + across
        inside = (i >= 0) & (i < height) & (j >= 0) & (j < width)
        weight = jnp.where(inside, (1 - jnp.abs(row - i)) * (1 - jnp.abs(column - j)), 0)
        index = jnp.where(inside, i.astype(jnp.int32) * width + j.astype(jnp.int32), 0)
        result += weight[..., None, None] * pixels.at[index].get(mode="promise_in_bounds")
    return jnp.moveaxis(result, 2, 0).reshape(*leading, height, width, channels)


def random_augment(
    key: jax.Array,
    images: jax.Array,
    *,
    rotation: float = 25.0,
    zoom: float = 1.5,
    perspective: float = 0.1,
    brightness: float = 0.2,
    contrast: float = 0.2,
) -> jax.Array:
    """Augments the views `[view, height, width, 3]` of one clip, all alike. It never flips, so the label holds.

    Args:
        key: The random key of this clip.
        images: Square pictures in 0 to 1.
        rotation: The largest turn either way, in degrees.
        zoom: The largest enlargement. 1 turns it off; more than the picture's padding crops the gesture.
        perspective: The largest tilt about each axis.
        brightness: The brightness changes by a factor within 1 +- this.
        contrast: The contrast changes by a factor within 1 +- this.
    """
    draws = jax.random.uniform(key, (6,), minval=-1.0)
    turn, enlarge, brighten, steepen = draws[:4]
    warps = [
        rotation_warp(rotation * turn),
        zoom_warp(1 + (zoom - 1) * jnp.abs(enlarge)),
        perspective_warp(perspective * draws[4:]),
    ]
    images = warp(images, jnp.linalg.multi_dot(warps, precision="highest"))
    return adjust_brightness(adjust_contrast(images, 1 + contrast * steepen), 1 + brightness * brighten)
