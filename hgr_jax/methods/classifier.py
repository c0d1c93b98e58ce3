"""Any clip network, with the library's sampling, augmentation and calibration around it."""

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from hgr_jax import parts
from hgr_jax.config import arguments, rejection
from hgr_jax.data.feed.clips import Clips
from hgr_jax.data.task import Task
from hgr_jax.data.types import Clip
from hgr_jax.errors import HgrError
from hgr_jax.methods.base import Metrics, Phase, Spread, Variables, brief
from hgr_jax.methods.classification import ClassifierMethod
from hgr_jax.metrics.calibration import fit_temperature
from hgr_jax.models.clip_networks import NETWORKS
from hgr_jax.models.networks import build_network, call_network, embed_network
from hgr_jax.ops.normalize import normalize
from hgr_jax.ops.resample import fill_parts, interpolate


class ClipModel(ClassifierMethod):
    """What runs: a clip is resampled, turned into features and read by the network, once for each of its trims."""

    adjustable: ClassVar[tuple[str, ...]] = ("trims",)
    added = rejection(False)
    tuned = ("calibration", *ClassifierMethod.tuned)

    def __init__(self, config: ConfigDict, task: Task) -> None:
        super().__init__(config, task)
        self.require("frames", 1)
        self.require("trims", 0, 0.45)

    @functools.cached_property
    def network(self) -> nn.Module:
        maker, own = parts.resolve("network", self.config.network, NETWORKS), arguments(self.config, "network")
        return build_network("network", maker, own, num_classes=len(self.task.classes), skeleton=self.task.skeleton)

    def clip_features(self, clip: jax.Array) -> Any:
        return self.own_features(clip) if self.has_own("features") else normalize(clip, self.task.skeleton)

    def features(self, clips: jax.Array) -> Any:
        """Of clips at twice `config.frames`. Averaging neighbours damps jitter."""
        return jax.vmap(self.clip_features)((clips[:, ::2] + clips[:, 1::2]) / 2)

    def forward(self, network: nn.Module, clips: jax.Array, train: bool = False) -> jax.Array:
        """The bound network's logits `[batch, branch, class]`. A plain network is one branch."""
        logits, wanted = call_network(network, self.features(clips), train=train), (len(clips), len(self.task.classes))
        if (shape := getattr(logits, "shape", None)) != wanted:
            found = f"a {type(logits).__name__}" if shape is None else list(shape)
            raise HgrError(f"The network must return logits [batch, class], here {list(wanted)}, but gave {found}.")
        return logits[:, None].astype(jnp.float32)

    def init(self, key: jax.Array) -> Variables:
        batch = len(self.task.classes) + 2  # A size that cannot be mistaken for that of the classes.
        blank = jnp.zeros((batch, 2 * self.config.frames, self.task.skeleton.num_joints, 3))
        variables = nn.meta.unbox(self.network.init(key, blank, method=self.forward))
        return {**variables, "calibration": {"temperature": jnp.float32(1)}} | self.unfitted()

    def readings(self, frames: jax.Array, length: jax.Array | int | None, trims: Sequence[float]) -> jax.Array:
        filled, _ = fill_parts(frames, self.task.skeleton, length=length)
        last, count = (len(filled) if length is None else length) - 1, 2 * self.config.frames
        return jnp.stack([interpolate(filled, jnp.linspace(trim, 1 - trim, count) * last) for trim in trims])

    def apply(self, variables: Variables, frames: jax.Array, length: jax.Array | int | None = None) -> jax.Array:
        logits = self.network.apply(variables, self.readings(frames, length, self.config.trims), method=self.forward)
        return jnp.asarray(logits).mean((0, 1)) / variables["calibration"]["temperature"]

    def embed(self, variables: Variables, frames: jax.Array, length: jax.Array | int | None = None) -> jax.Array:
        features = self.features(self.readings(frames, length, [0.0]))
        hidden = jnp.asarray(self.network.apply(variables, features, len(self.task.classes), method=embed_network))
        return hidden.reshape(-1, hidden.shape[-1]).mean(0)


class ClipTraining(ClipModel):
    """What trains it. A subclass changes the model, and keeps this."""

    def phases(self) -> Sequence[Phase]:
        return [
            Phase("fit", self.config.fit, self.sample, self.loss, finish=self.calibrate),
            Phase("refit", self.config.refit, self.sample, self.loss, learns_from_validation=True),
        ]

    def finetuning(self) -> dict[str, Any]:
        return brief("fit", 6, 25, 32, 0.3 * self.config.fit.learning_rate) | {"refit.epochs": 0, "augment.mirror": 0}

    def sample(self, clips: Clips, index: jax.Array, key: jax.Array, train: bool) -> tuple[jax.Array, jax.Array]:
        count = 2 * self.config.frames
        if train:
            return self.augmented(key, clips, index, count)
        return clips.frames.read(index, jnp.linspace(0.0, 1.0, count)), clips.label[index]

    def loss(self, variables: Variables, batch: tuple, key: jax.Array, train: bool) -> tuple[Metrics, Variables]:
        (clips, labels), mutable = batch, self.mutable(variables)
        logits, changed = self.network.apply(variables, clips, train, method=self.forward, rngs=key, mutable=mutable)
        taught = logits if train else logits.mean(1, keepdims=True)
        loss = self.label_loss(taught, labels[:, None], self.config.smoothing * train)
        return {"loss": loss.mean(1), "accuracy": logits.mean(1).argmax(-1) == labels}, dict(changed)

    def calibrate(self, variables: Variables, train: Any, validation: Sequence[Clip], spread: Spread) -> Variables:
        if not validation:
            return variables
        logits, labels = self.logits_and_classes(variables, validation, spread)
        return variables | {"calibration": {"temperature": np.float32(fit_temperature(logits, labels))}}


METHOD = ClipTraining
