"""A linear layer whose gradient XLA computes quickly on a CPU."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike


def _product(subscripts: str, left: jax.Array, right: jax.Array, dtype: DTypeLike) -> jax.Array:
    return jnp.einsum(subscripts, left.astype(dtype), right.astype(dtype), preferred_element_type=jnp.float32)


def kernel_gradient(inputs: jax.Array, d_outputs: jax.Array, dtype: DTypeLike = jnp.float32) -> jax.Array:
    """The gradient of `inputs @ kernel` with respect to the kernel.

    Autodiff would transpose the result, which takes the product off XLA's fast CPU path.
    """
    return _product("...i,...o->io", inputs, d_outputs, dtype)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def matmul(inputs: jax.Array, kernel: jax.Array, dtype: DTypeLike = jnp.float32) -> jax.Array:
    """`inputs @ kernel` for float32 arrays, with the factors rounded to `dtype` and the sums kept in float32."""
    return _product("...i,io->...o", inputs, kernel, dtype)


def _forward(inputs: jax.Array, kernel: jax.Array, dtype: DTypeLike) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    return matmul(inputs, kernel, dtype), (inputs.astype(dtype), kernel.astype(dtype))


def _backward(dtype: DTypeLike, saved: tuple[jax.Array, jax.Array], d_outputs: jax.Array) -> tuple[jax.Array, ...]:
    inputs, kernel = saved
    return _product("...o,io->...i", d_outputs, kernel, dtype), kernel_gradient(inputs, d_outputs, dtype)


matmul.defvjp(_forward, _backward)


class Dense(nn.Module):
    """`flax.linen.Dense` on `matmul`, with the same parameters."""

    features: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (inputs.shape[-1], self.features))
        return matmul(inputs, kernel, self.dtype) + self.param("bias", nn.initializers.zeros, (self.features,))
