"""Yusuf, Habib and Moustafa (2024): a clip is drawn from several views, which one CNN reads and a tuner joins."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from hgr_jax import parts
from hgr_jax.config import arguments, choose, own_parts, rejection
from hgr_jax.data.feed.clips import Clips
from hgr_jax.data.task import Task
from hgr_jax.errors import HgrError
from hgr_jax.methods.base import Metrics, Phase, Variables, brief
from hgr_jax.methods.classification import ClassifierMethod
from hgr_jax.models.fusion import homoscedastic_loss
from hgr_jax.models.multiview import FUSIONS, MultiView, encode
from hgr_jax.models.networks import build_network
from hgr_jax.models.resnet import RESNETS, resnet
from hgr_jax.models.resnet_weights import resnet_variables
from hgr_jax.ops import image_augment, render
from hgr_jax.ops.resample import fill_parts, resample
from hgr_jax.ops.views import VIEWS


class E2eet(ClassifierMethod):
    """`config.encoder` names any encoder. Or override `make_encoder`, and clear `config.weights`."""

    adjustable = ("fusion",)
    added = own_parts() | rejection(False)

    def __init__(self, config: ConfigDict, task: Task) -> None:
        super().__init__(config, task)
        for name in config.rewound:
            choose("rewound", name, dict.fromkeys(VIEWS))
        for name in config.fusions:
            choose("fusions", name, dict.fromkeys(FUSIONS))
        choose("fusion", config.fusion, dict.fromkeys(config.fusions))
        if not len(config.sizes) == len(config.frozen_epochs) == len(config.unfrozen_epochs) > 0:
            raise HgrError("config.sizes, frozen_epochs and unfrozen_epochs need one value for each size.")
        self.learned_fusions = tuple(name for name in config.fusions if name != "average")

    def make_encoder(self) -> nn.Module:
        config = self.config
        built_in = {
            name: lambda name=name: resnet(name, stages=config.encoder_stages, dtype=self.dtype) for name in RESNETS
        }
        maker, own = parts.resolve("encoder", config.encoder, built_in), arguments(config, "encoder")
        return build_network("encoder", maker, own, num_classes=len(self.task.classes), skeleton=self.task.skeleton)

    def network(self, fusions: Sequence[str]) -> MultiView:
        tuner = resnet("resnet18", stages=self.config.tuner_stages, dtype=self.dtype)
        return MultiView(self.make_encoder(), len(self.task.classes), tuple(fusions), tuner, self.config.tuner_size)

    def init(self, key: jax.Array) -> Variables:
        size, views = self.config.sizes[-1], len(self.config.views)
        variables = dict(
            nn.meta.unbox(self.network(self.config.fusions).init(key, jnp.zeros((1, views, size, size, 3))))
        )
        variables["params"] |= {"log_variances": jnp.zeros(views + len(self.learned_fusions))}
        return variables | self.unfitted()

    def pretrained_sources(self) -> dict[str, str]:
        """The default weights are a ResNet's, so a user's own encoder starts at random."""
        config = self.config
        skipped = parts.is_own(config.encoder) and "{encoder}" in config.weights
        weights = "" if skipped else config.weights.replace("{encoder}", str(config.encoder))
        return {"weights": weights, "tuner_weights": config.tuner_weights}

    def finetuning(self) -> dict[str, Any]:
        values = brief("recipe", 0, 20, 16, 5e-4) | {"sizes": self.config.sizes[-1:], "frozen_rate": 2e-3}
        del values["recipe.epochs"]
        return values | {"frozen_epochs": 2, "unfrozen_epochs": 4, "polish_epochs": 0, "augment.mirror": 0}

    def warm_start(self, variables: Variables, read: Callable[[str], dict[str, Any]]) -> Variables:
        variables = {name: dict(collection) for name, collection in variables.items()}
        for network, source in zip(("encoder", "tuner"), self.pretrained_sources().values(), strict=True):
            if source and network in variables["params"]:
                like = {name: collection[network] for name, collection in variables.items() if network in collection}
                for name, values in resnet_variables(read(source), like).items():
                    variables[name][network] = values
        return variables

    def phases(self) -> Sequence[Phase]:
        config = self.config

        def phase(name: str, size: int, epochs: int, learning_rate: float, frozen: bool = False) -> Phase:
            recipe = ConfigDict(config.recipe.to_dict() | {"epochs": epochs, "learning_rate": learning_rate})
            trains = functools.partial(self.trains, frozen=frozen)
            return Phase(f"{name}_{size}", recipe, functools.partial(self.sample, size=size), self.loss, trains)

        phases = []
        for size, frozen, unfrozen in zip(config.sizes, config.frozen_epochs, config.unfrozen_epochs, strict=True):
            phases.append(phase("frozen", size, frozen, config.frozen_rate, frozen=True))
            phases.append(phase("unfrozen", size, unfrozen, config.recipe.learning_rate))
        return [*phases, phase("polish", config.sizes[-1], config.polish_epochs, config.polish_rate)]

    def trains(self, path: tuple[str, ...], *, frozen: bool) -> bool:
        """Frozen backbones rest, all but their BatchNorm. The encoder's `config.fixed_layers` never learn."""
        if path[0] == "encoder" and path[1].startswith(tuple(self.config.fixed_layers)):
            return False
        return not frozen or path[0] not in ("encoder", "tuner") or "norm" in "".join(path).lower()

    def render(self, frames: jax.Array, length: jax.Array | int | None = None, size: int | None = None) -> jax.Array:
        """The views `[view, size, size, 3]` of a clip, as the network sees them."""
        config = self.config
        style = {key: config[key] for key in ("steps", "smoothing", "padding", "thickness", "rewound")}
        size = size or config.sizes[-1]
        if self.has_own("features"):  # They are drawn, so they must be joints again.
            count = len(frames) if length is None else length
            frames = resample(fill_parts(frames, self.task.skeleton, length=length)[0], config.steps, length=count)
            frames, length = self.own_features(frames, frames.shape), None
        return render.condense(frames, self.task.skeleton, config.views, length=length, size=size, **style)

    def sample(self, clips: Clips, index: jax.Array, key: jax.Array, train: bool, *, size: int) -> tuple:
        if not train:
            return self.render(clips.frames[index], clips.length[index], size), clips.label[index]
        clip_key, image_key = jax.random.split(key)
        frames, label = self.augmented(clip_key, clips, index, min(clips.frames.longest, self.config.steps))
        images = self.render(frames, size=size)
        if self.config.augment_images:
            images = image_augment.random_augment(image_key, images, **self.config.image)
        return images, label

    def loss(self, variables: Variables, batch: tuple, key: jax.Array, train: bool) -> tuple[Metrics, Variables]:
        images, labels = batch
        (views, fused), changed = self.network(self.config.fusions).apply(
            variables, images, train=train, rngs={"dropout": key, "params": key}, mutable=self.mutable(variables)
        )
        logits = jnp.concatenate([views, *(fused[name][:, None] for name in self.learned_fusions)], axis=1)
        losses = self.label_loss(logits, labels[:, None], self.config.label_smoothing * train)
        metrics = {f"accuracy/{name}": head.argmax(-1) == labels for name, head in self._named(views, fused).items()}
        loss = homoscedastic_loss(losses, variables["params"]["log_variances"])
        return metrics | {"loss": loss, "cross_entropy": losses.mean(-1)}, dict(changed)

    def _named(self, views: jax.Array, fused: dict[str, jax.Array]) -> dict[str, jax.Array]:
        return {view: views[:, index] for index, view in enumerate(self.config.views)} | fused

    def _predict(self, variables: Variables, images: jax.Array, fusions: Sequence[str]) -> dict[str, jax.Array]:
        views, fused = self.network(fusions).apply(variables, images[None])
        return {name: logits[0] for name, logits in self._named(views, fused).items()}  # type: ignore[arg-type]

    def apply(self, variables: Variables, frames: jax.Array, length: jax.Array | int | None = None) -> jax.Array:
        return self._predict(variables, self.render(frames, length), [self.config.fusion])[self.config.fusion]

    @property
    def head_names(self) -> tuple[tuple[str, ...], str]:
        """Those of `heads` in order, with the views' first, and the one that answers."""
        return (*self.config.views, *self.config.fusions), self.config.fusion

    def heads(self, variables: Variables, frames: jax.Array, length: jax.Array) -> dict[str, jax.Array]:
        """Each view's own logits, and those of every fusion that was trained."""
        return self._predict(variables, self.render(frames, length), self.config.fusions)

    def embed(self, variables: Variables, frames: jax.Array, length: jax.Array | int | None = None) -> jax.Array:
        """The encoder's pooled features of each view, side by side."""
        images = self.render(frames, length)
        return jnp.ravel(self.network(()).apply(variables, method=lambda self: encode(self.encoder, images, False)))  # type: ignore[arg-type]

    @staticmethod
    def search_views(rank: Callable[[list[dict[str, Any]]], list[dict[str, Any]]], keep: int = 3) -> None:
        """The greedy search of section IV-C. `rank` trains settings, and returns them with the best first.

        Every view alone; then the pairs among the best `keep`; then the best pair with each of the best `keep` others.
        """

        def ranked(candidates: Any) -> list[tuple[str, ...]]:
            return [setting["views"] for setting in rank([{"views": tuple(views)} for views in candidates])]

        order = [view for (view,) in ranked([view] for view in VIEWS)]
        best = ranked(itertools.combinations(order[:keep], 2))[0]
        ranked([*best, view] for view in [view for view in order if view not in best][:keep])


METHOD = E2eet
