import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hgr_jax.ops.conv import conv, max_pool


def integers(*shape, bound=4):
    """Small whole numbers, whose products and sums are exact in any type and order."""
    return np.random.default_rng(sum(shape)).integers(-bound, bound + 1, shape).astype(np.float32)


def value_and_gradients(function, *arguments):
    def run(*arguments):
        value, pull_back = jax.vjp(function, *arguments)
        return value, *pull_back(integers(*value.shape))

    return jax.jit(run)(*arguments)


def assert_same(function, reference, *arguments):
    results = (value_and_gradients(f, *arguments) for f in (function, reference))
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def reference_conv(x, kernel, stride=1):
    padding = [(len(kernel) // 2,) * 2] * 2
    return jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize(
    ("size", "stride", "shape"),
    [(3, 1, (5, 6, 3)), (3, 1, (1, 1, 8)), (1, 1, (4, 3, 8)), (3, 2, (6, 7, 8)), (1, 2, (3, 2, 8)), (7, 2, (9, 8, 3))],
)
def test_conv_matches_the_native_one(size, stride, shape, dtype):
    assert_same(
        lambda x, kernel: conv(x, kernel, stride=stride, dtype=dtype),
        lambda x, kernel: reference_conv(x, kernel, stride),
        integers(2, *shape),
        integers(size, size, shape[-1], 5),
    )


def test_conv_shares_a_kernel_under_vmap():
    assert_same(
        jax.vmap(lambda x, kernel: conv(x, kernel, dtype=jnp.bfloat16), (0, None)),
        jax.vmap(reference_conv, (0, None)),
        integers(3, 2, 4, 4, 3),
        integers(3, 3, 3, 5),
    )


@pytest.mark.parametrize("shape", [(2, 8, 8, 3), (2, 7, 10, 3), (1, 1, 1, 2)])
def test_max_pool_matches_the_native_one_with_ties(shape):
    assert_same(max_pool, lambda x: nn.max_pool(x, (3, 3), (2, 2), [(1, 1)] * 2), integers(*shape, bound=2))


def test_accelerators_keep_the_native_operations():
    gradient = jax.grad(lambda x, kernel: max_pool(conv(x, kernel, dtype=jnp.bfloat16)).sum(), (0, 1))
    text = jax.jit(gradient).trace(integers(1, 4, 4, 3), integers(3, 3, 3, 5)).lower(lowering_platforms=("tpu",))
    assert "select_and_scatter" in text.as_text()
    assert "dot_general" not in text.as_text()
