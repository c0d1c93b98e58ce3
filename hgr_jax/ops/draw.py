"""Differentiable, anti-aliased dots and lines.

A point is (column, row) in pixels, and pixel `i` covers `i` to `i + 1`. Everything is drawn as square dots that add up
on a layer `[size, size, 4]`: the ink's density times its red, green and blue, and the density itself. Sums need no
order, so a whole trail is drawn at once.
"""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike


def blank_layer(size: int) -> jax.Array:
    return jnp.zeros((size, size, 4))


def add_dots(layer: jax.Array, points: jax.Array, colors: ArrayLike, density: ArrayLike, *, width: float) -> jax.Array:
    """Adds squares of `width` pixels at `points` `[..., 2]`. `colors` `[..., 3]` and `density` `[...]` broadcast."""
    colors = jnp.asarray(colors)
    ink = jnp.concatenate([colors, jnp.ones_like(colors[..., :1])], -1) * jnp.expand_dims(density, -1)
    ink = jnp.broadcast_to(ink, (*points.shape[:-1], 4))
    return lax.platform_dependent(
        layer,
        points.reshape(-1, 2),
        ink.reshape(-1, 4),
        tpu=functools.partial(_add_by_product, width=width),
        default=functools.partial(_add_by_scatter, width=width),
    )


def add_lines(
    layer: jax.Array, starts: jax.Array, ends: jax.Array, colors: ArrayLike, density: ArrayLike, *, width: float
) -> jax.Array:
    """Adds lines from `starts` to `ends` `[line, 2]`, with `colors` `[line, 3]` and `density` `[line]`."""
    # Dots a line's width apart leave no gaps. Only where there are few lines can one be much of the picture long.
    count = math.ceil(len(layer) * max(0.5, 1.5 / len(starts)) / width)
    along = ((jnp.arange(count) + 0.5) / count)[:, None, None]
    length = jnp.sqrt(jnp.sum((ends - starts) ** 2, -1) + 1e-12)
    return add_dots(layer, starts + along * (ends - starts), colors, density * length / (count * width), width=width)


def paint(layer: jax.Array, opacity: jax.Array, below: jax.Array | float = 0.0) -> jax.Array:
    """Lays the mean colour of `layer`, at `opacity` `[size, size, 1]`, over the picture `below` `[size, size, 3]`."""
    return layer[..., :3] * (opacity / (layer[..., 3:] + 1e-6)) + (1 - opacity) * below


def _coverage(centres: jax.Array, pixels: jax.Array, width: float) -> jax.Array:
    """The share of each of `pixels` that lies within `width / 2` of its centre, along one axis."""
    return jnp.clip((width + 1) / 2 - jnp.abs(pixels + 0.5 - centres[..., None]), 0, min(width, 1))


def _add_by_scatter(layer: jax.Array, points: jax.Array, ink: jax.Array, width: float) -> jax.Array:
    """Touches only the few pixels under each dot."""
    size = len(layer)
    window = min(math.ceil(width) + 1, size)
    corners = jnp.clip(jnp.floor(points - width / 2), 0, size - window).astype(jnp.int32)
    columns, rows = _coverage(points, corners[..., None] + jnp.arange(window), width).swapaxes(0, 1)
    patches = ink[:, None, None] * (rows[:, :, None] * columns[:, None])[..., None]
    numbers = lax.ScatterDimensionNumbers((1, 2, 3), inserted_window_dims=(), scatter_dims_to_operand_dims=(1, 0))
    return lax.scatter_add(layer, corners, patches, numbers, mode="promise_in_bounds")


def _add_by_product(layer: jax.Array, points: jax.Array, ink: jax.Array, width: float) -> jax.Array:
    """A square is its rows times its columns, so all dots are one matrix product. A TPU scatters slowly."""
    columns, rows = _coverage(points, jnp.arange(len(layer)), width).swapaxes(0, 1)
    return layer + jnp.einsum("nc,nh,nw->hwc", ink, rows, columns)


def one_at_a_time(function: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    """Makes `vmap` of `function` a loop on a CPU, so that one picture's layers stay in the cache.

    `function` takes float arrays and closes over no traced value.
    """
    # A custom batching rule cannot be transposed, so derivatives come from the plain function.
    looped = jax.custom_jvp(jax.custom_batching.sequential_vmap(function))
    looped.defjvp(lambda primals, tangents: jax.jvp(function, primals, tangents))
    return lambda *arguments: lax.platform_dependent(*arguments, cpu=looped, default=function)
