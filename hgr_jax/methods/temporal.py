"""The default classifier: a small network on features that ignore place, size and speed."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from hgr_jax.config import own_parts, rejection
from hgr_jax.errors import HgrError
from hgr_jax.methods.base import Variables, brief
from hgr_jax.methods.classifier import ClipTraining
from hgr_jax.models.networks import head_inputs
from hgr_jax.models.temporal import Branches, TemporalNetwork
from hgr_jax.ops import invariants


class Temporal(ClipTraining):
    added = own_parts() | rejection(False)

    @functools.cached_property
    def network(self) -> Branches:
        config = self.config
        if config.frames % 2 ** (config.stages - 1):
            raise HgrError(f"config.frames must be a multiple of {2 ** (config.stages - 1)}: each stage halves it.")
        shape = len(self.task.classes), config.width, config.stages, config.dropout, self.dtype
        reads = [text.split("+") for text in config.branches]
        return Branches([TemporalNetwork(*shape) for _ in reads], reads)

    def clip_features(self, clip: jax.Array) -> dict[str, jax.Array]:
        """Groups `[time, feature]` by name. A user's single array stands for every group."""
        names = {name for names in self.network.reads for name in names}
        own = self.has_own("features")
        groups = self.own_features(clip) if own else invariants.clip_features(clip, self.task.skeleton)
        groups = groups if isinstance(groups, dict) else dict.fromkeys(names, groups)
        if unknown := names - groups.keys():
            raise HgrError(f"config.branches reads {min(unknown)!r}, but the features are: {', '.join(groups)}.")
        return {name: group.reshape(len(group), -1) for name, group in groups.items()}

    def forward(self, network: nn.Module, clips: jax.Array, train: bool = False) -> jax.Array:
        return network(self.features(clips), train=train)

    def embed(self, variables: Variables, frames: jax.Array, length: jax.Array | int | None = None) -> jax.Array:
        """What the last layer of each branch reads, side by side."""
        with head_inputs(len(self.task.classes)) as found:
            self.network.apply(variables, self.readings(frames, length, [0.0]), method=self.forward)
        return jnp.concatenate([pooled[0] for pooled in found if pooled.ndim == 2])

    def finetuning(self) -> dict[str, Any]:
        return super().finetuning() | brief("fit", 6, 25, 32, 3e-3)


METHOD = Temporal
