"""The two networks of Doždor et al. Each reads the features of one sample, `[time, ..., feature]`."""

import flax.linen as nn
import jax

from hgr_jax.models.dense import Dense
from hgr_jax.models.gru import GRU


class Localizer(nn.Module):
    """GRU model 1: for each frame, the logit that a gesture is under way, `[time, ...]`."""

    width: int

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        hidden = Dense(self.width)(features)
        for _ in range(2):
            hidden = GRU(self.width)(hidden)
        return Dense(1)(hidden)[..., 0]


class Recognizer(nn.Module):
    """GRU model 2: the logits of the whole sample, `[..., class]`."""

    width: int
    num_classes: int
    dropout: float

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool = False) -> jax.Array:
        dropout = nn.Dropout(self.dropout, deterministic=not train)
        hidden = nn.BatchNorm(use_running_average=not train, momentum=0.9)(Dense(self.width)(features))
        hidden = dropout(GRU(self.width)(hidden))
        hidden = dropout(GRU(self.width)(hidden)[-1])
        for width in (self.width, self.width // 2):
            hidden = nn.relu(Dense(width)(hidden))
        return Dense(self.num_classes)(hidden)
