"""One compiled loop over a detector's step. A single frame and a whole file run the very same machine code."""

import math
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from hgr_jax.methods.base import Variables
from hgr_jax.methods.detection import DetectorMethod, Output

# Handing a call to another CPU thread and waking up again takes longer than a whole push. This holds for the process,
# changes no result, and counts only before JAX's first computation.
if "JAX_CPU_ENABLE_ASYNC_DISPATCH" not in os.environ:
    jax.config.update("jax_cpu_enable_async_dispatch", False)

BLOCK = 256
"""The most frames in one call."""


def _to_words(tree: Any) -> jax.Array:
    """All leaves as one int32 vector. Each array that crosses into a compiled call costs microseconds."""

    def words(leaf: jax.Array) -> jax.Array:
        return jax.lax.bitcast_convert_type(leaf, jnp.int32) if leaf.dtype == jnp.float32 else leaf.astype(jnp.int32)

    return jnp.concatenate([words(leaf).ravel() for leaf in jax.tree.leaves(tree)])


def _from_words(words: jax.Array, like: Any) -> Any:
    leaves, structure = jax.tree.flatten(like)
    parts = jnp.split(words, np.cumsum([math.prod(leaf.shape) for leaf in leaves])[:-1])

    def leaf(part: jax.Array, like: jax.ShapeDtypeStruct) -> jax.Array:
        part = jax.lax.bitcast_convert_type(part, like.dtype) if like.dtype == jnp.float32 else part.astype(like.dtype)
        return part.reshape(like.shape)

    return jax.tree.unflatten(structure, map(leaf, parts, leaves))


def _as_one_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a function as XLA marks small loops. Scheduling its many tiny kernels would cost more than they do."""
    return lambda *inputs: set_xla_metadata(jax.jit(function)(*inputs), xla_cpu_small_call="true", inlineable="false")


class Runner:
    """Steps through up to `BLOCK` frames at a time. It holds no stream's state, so streams and threads share it."""

    def __init__(self, method: DetectorMethod, variables: Variables) -> None:
        like = jax.eval_shape(method.init_state)
        self.frame_shape = (method.task.skeleton.num_joints, 3)
        variables = jax.tree.map(jnp.asarray, variables)

        def run(words: jax.Array, block: jax.Array) -> tuple[jax.Array, jax.Array]:
            frames = block[1:].reshape(BLOCK, *self.frame_shape)

            def step(index: jax.Array, carry: tuple[Any, jax.Array]) -> tuple[Any, jax.Array]:
                state, output = method.step(variables, carry[0], frames[index])
                return state, carry[1].at[index].set(_to_words(output))

            start = _from_words(words, like), jnp.zeros((BLOCK, len(Output._fields)), jnp.int32)
            state, outputs = jax.lax.fori_loop(0, block[0].astype(jnp.int32), step, start)
            return _to_words(state), outputs

        one_kernel = method.step_is_one_kernel and jax.default_backend() == "cpu"
        self._run = jax.jit(_as_one_kernel(run) if one_kernel else run, donate_argnums=0)
        self.start = jax.jit(lambda: _to_words(method.init_state()))

    def __call__(self, state: jax.Array, frames: np.ndarray) -> tuple[jax.Array, np.ndarray]:
        """Uses up `state`. Returns the next one and a row of `Output` for each frame, the score as its float32 bits."""
        block = np.empty(1 + BLOCK * math.prod(self.frame_shape), np.float32)
        block[0] = len(frames)
        block[1 : 1 + frames.size] = frames.ravel()
        state, outputs = self._run(state, block)
        return state, np.asarray(outputs)[: len(frames)]
