"""The streaming detector's network: residual GRUs that carry their state from frame to frame."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from hgr_jax.models.dense import Dense
from hgr_jax.models.gru import GRU


class Heads(NamedTuple):
    """The logits at each frame, `[time, ..., class]`.

    Attributes:
        frame: What was going on a fixed number of frames ago.
        verdict: Which gesture has just ended, if any, now that all of it has been seen.
    """

    frame: jax.Array
    verdict: jax.Array


class StreamingNetwork(nn.Module):
    """Features `[time, ..., feature]` and a state `[layer, ..., width]` to `Heads` and the next state."""

    num_classes: int
    width: int
    layers: int
    dropout: float

    @nn.compact
    def __call__(
        self, features: jax.Array, state: jax.Array | None = None, *, train: bool = False
    ) -> tuple[Heads, jax.Array]:
        # One mask for all frames of a sample: the next frame cannot give away what was dropped from this one.
        dropout = nn.Dropout(self.dropout, broadcast_dims=(0,), deterministic=not train)
        features = nn.BatchNorm(not train, momentum=0.95, epsilon=1e-3, use_bias=False, use_scale=False)(features)
        hidden = nn.relu(Dense(self.width)(dropout(features)))
        last = []
        for layer in range(self.layers):
            states = GRU(self.width)(dropout(hidden), None if state is None else state[layer])
            hidden += states
            last.append(states[-1])
        return Heads(*jnp.split(Dense(2 * self.num_classes)(dropout(hidden)), 2, axis=-1)), jnp.stack(last)
