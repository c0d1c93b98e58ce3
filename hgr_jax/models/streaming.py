"""The streaming detector's network: residual GRUs that carry their state from frame to frame."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from hgr_jax.errors import HgrError
from hgr_jax.models.dense import Dense
from hgr_jax.models.gru import GRU
from hgr_jax.models.networks import call_network


class Heads(NamedTuple):
    """What the network says at each frame: logits `[time, ..., class]`, but for `bounds`.

    Attributes:
        frame: What was going on a fixed number of frames ago.
        verdict: Which gesture has just ended, if any, now that all of it has been seen.
        now: What is going on at this very frame.
        bounds: `[time, ..., 2]`. How long ago the verdict's gesture ended, and the log of its length.
    """

    frame: jax.Array
    verdict: jax.Array
    now: jax.Array | None = None
    bounds: jax.Array | None = None


ADDITION_WIDTH = 64


class Addition(nn.Module):
    """A small network beside a trained one, for a few more classes. It begins by changing nothing."""

    count: int

    @nn.compact
    def __call__(self, inputs: jax.Array, state: jax.Array | None) -> tuple[jax.Array, jax.Array]:
        """Returns three logits for each of its classes and two bounds, and the next state."""
        hidden = nn.relu(Dense(ADDITION_WIDTH)(inputs))
        states = GRU(ADDITION_WIDTH)(hidden, state)
        return nn.Dense(3 * self.count + 2, kernel_init=nn.initializers.zeros)(hidden + states), states[-1]


class StreamingNetwork(nn.Module):
    """Features `[time, ..., feature]` and a state to `Heads` and the next state. None is the state at the start.

    Attributes:
        body: Takes the place of the GRUs, whose state is `[layer, ..., width]`. It maps standardised features
            `[time, batch, feature]` and a state of its own to hidden values and the next state. It is called with
            None to learn that state's shape, and a stream starts from zeros of it.
        two_heads: It has only `frame` and `verdict`, as in releases 0.1 and 0.2.
        additions: The classes of each `Addition`, which adds to their logits alone. With any, only the last one
            trains, and the state is a pair: that of the GRUs, and theirs as `[addition, ..., ADDITION_WIDTH]`.
    """

    num_classes: int
    width: int
    layers: int
    dropout: float
    body: nn.Module | None = None
    two_heads: bool = False
    additions: tuple[tuple[int, ...], ...] = ()

    @property
    def num_logits(self) -> int:
        return (2 if self.two_heads else 3) * self.num_classes

    @nn.compact
    def __call__(self, features: jax.Array, state: Any = None, *, train: bool = False) -> tuple[Heads, Any]:
        adds, train = train, train and not self.additions
        state, added_state = state if self.additions and state is not None else (state, [None] * len(self.additions))
        # One mask for all frames of a sample: the next frame cannot give away what was dropped from this one.
        layer = nn.Dropout(self.dropout, broadcast_dims=(0,))
        dropout = functools.partial(layer, deterministic=not train)
        features = nn.BatchNorm(not train, momentum=0.95, epsilon=1e-3, use_bias=False, use_scale=False)(features)
        if self.body is None:
            hidden, state = self._grus(features, state, dropout)
        elif features.ndim == 2:
            hidden, state = self._body(features[:, None], state, train)
            hidden = hidden[:, 0]
        else:
            hidden, state = self._body(features, state, train)
        hidden = dropout(hidden)
        added = []
        for number, (classes, own) in enumerate(zip(self.additions, added_state, strict=True)):
            last = number == len(self.additions) - 1
            inputs = dropout(jnp.concatenate([features, hidden], axis=-1), deterministic=not (adds and last))
            added.append(Addition(len(classes), name=f"addition_{number}")(inputs, own))
        heads = Heads(*jnp.split(Dense(self.num_logits)(hidden), self.num_logits // self.num_classes, axis=-1))
        heads = heads if self.two_heads else heads._replace(bounds=Dense(2, name="bounds")(hidden))
        for classes, (values, _) in zip(self.additions, added, strict=True):
            heads = _with_added(heads, classes, values)
        return heads, (state, jnp.stack([own for _, own in added])) if added else state

    @nn.nowrap
    def _grus(self, features: jax.Array, state: jax.Array | None, dropout: Callable) -> tuple[jax.Array, jax.Array]:
        hidden, last = nn.relu(Dense(self.width)(dropout(features))), []
        for layer in range(self.layers):
            states = GRU(self.width)(dropout(hidden), None if state is None else state[layer])
            hidden += states
            last.append(states[-1])
        return hidden, jnp.stack(last)

    @nn.nowrap
    def _body(self, features: jax.Array, state: Any, train: bool) -> tuple[jax.Array, Any]:
        def call(features: jax.Array, state: Any, train: bool) -> tuple[jax.Array, Any]:
            result = call_network(self.body, features, state, train=train)
            hidden = result[0] if isinstance(result, tuple) and len(result) == 2 else None
            if not (isinstance(hidden, jax.Array) and hidden.ndim == 3 and hidden.shape[:2] == features.shape[:2]):
                raise HgrError(
                    "The network must return hidden values [time, batch, width] and its next state. For features "
                    f"{list(features.shape)} it gave {_shapes(result)}."
                )
            return result

        if state is None:
            state = jax.tree.map(jnp.zeros_like, call(features[:1], None, False)[1])
        hidden, after = call(features, state, train)
        if _shapes(after) != _shapes(state):
            raise HgrError(
                f"The network's state must keep its shape, but went from {_shapes(state)} to {_shapes(after)}."
            )
        return hidden.astype(jnp.float32), jax.tree.map(lambda new, old: new.astype(old.dtype), after, state)


def _with_added(heads: Heads, classes: tuple[int, ...], values: jax.Array) -> Heads:
    """The bounds are an addition's own as far as the verdict is for one of its classes."""
    places = np.eye(heads.frame.shape[-1], dtype=np.float32)[list(classes)]
    assert heads.now is not None and heads.bounds is not None
    pairs = zip((heads.frame, heads.verdict, heads.now), jnp.split(values[..., :-2], 3, axis=-1), strict=True)
    frame, verdict, now = (old + (new[..., None] * places).sum(-2) for old, new in pairs)
    share = jax.lax.stop_gradient(jax.nn.softmax(verdict) * places.sum(0)).sum(-1, keepdims=True)
    return Heads(frame, verdict, now, heads.bounds + share * (values[..., -2:] - heads.bounds))


def _shapes(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: list(jnp.shape(leaf)), tree)
