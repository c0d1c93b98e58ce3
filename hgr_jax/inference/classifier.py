"""Classifiers: one label for each clip."""

import collections
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from hgr_jax.data.feed.clips import in_batches
from hgr_jax.data.types import Clip
from hgr_jax.errors import HgrError
from hgr_jax.inference.adapter import Adapter
from hgr_jax.inference.model import Model, adapt_clips, label_matrix, stack_embeddings
from hgr_jax.inference.model import check_clip as check_clip
from hgr_jax.labels import UNKNOWN
from hgr_jax.methods.base import Variables
from hgr_jax.methods.classification import ClassifierMethod
from hgr_jax.ops.dispatch import blocking_jit
from hgr_jax.skeletons import Skeleton


class Prediction(NamedTuple):
    """A clip's label, and the probability that the model gives it. `unknown` has that of the likeliest label."""

    label: str
    score: float


class Classifier(Model[ClassifierMethod]):
    """A trained classifier. `apply` is the method's pure function, for use under `jit`, `vmap` and `grad`.

    A clip is `[time, joint, xyz]`. `hand` and `skeleton` describe clips that differ from the training data.
    """

    def __init__(self, method: ClassifierMethod, variables: Variables) -> None:
        super().__init__(method, variables)
        self.apply = method.apply

    def classify(
        self, clips: Iterable[ArrayLike], *, hand: str | None = None, skeleton: str | Skeleton | None = None
    ) -> list[Prediction]:
        """Labels each clip, or answers `unknown` for one that is like none of the model's classes."""
        adapter = self._adapter(skeleton, hand)
        return [predict(row, adapter.answers, margin) for row, margin in self.judge(adapt_clips(clips, adapter))]

    def probabilities(
        self, clips: Iterable[ArrayLike], *, hand: str | None = None, skeleton: str | Skeleton | None = None
    ) -> np.ndarray:
        """`[clip, label]`: the probability of each of `labels`."""
        adapter = self._adapter(skeleton, hand)
        rows = np.array(self.class_probabilities(adapt_clips(clips, adapter)), np.float32)
        return np.minimum(rows.reshape(-1, len(adapter.answers)) @ label_matrix(adapter.answers, self.labels), 1)

    def embed(
        self, clips: Iterable[ArrayLike], *, hand: str | None = None, skeleton: str | Skeleton | None = None
    ) -> np.ndarray:
        """`[clip, feature]`: what the network makes of each clip before it names it."""
        return stack_embeddings(self._run(_embed, adapt_clips(clips, self._adapter(skeleton, hand))))

    @property
    def rejects(self) -> bool:
        """Whether it ever answers `unknown`."""
        fitted = "familiarity" in self.variables and np.any(self.variables["familiarity"]["weights"])
        return bool(fitted and max(self.config.reject_share))

    def judge(self, clips: Sequence[np.ndarray]) -> list[tuple[np.ndarray, float]]:
        """For each clip in the model's own skeleton, `class_probabilities` and a margin that is negative if unknown."""
        return self._run(_judge, clips)

    def class_probabilities(self, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each clip in the model's own skeleton, the probability of each of `method.task.classes`."""
        return [row for row, _ in self.judge(clips)]

    def head_probabilities(self, clips: Sequence[np.ndarray]) -> list[dict[str, np.ndarray]]:
        """The same for each of the method's other heads, by name."""
        return self._run(_heads, clips)

    def _adapter(self, skeleton: str | Skeleton | None, hand: str | None) -> Adapter:
        if self.method.example is not Clip:
            raise HgrError("This model was trained on ready-made pictures, so it can be evaluated but reads no clips.")
        return Adapter(self.method, skeleton, hand)

    def _run(self, function: Callable[..., Any], clips: Sequence[np.ndarray]) -> list[Any]:
        return in_batches(self._compiled(_batched, function), clips, self.method.batch)


def _batched(method: ClassifierMethod, variables: Variables, function: Callable[..., Any]) -> Callable[..., Any]:
    return blocking_jit(jax.vmap(functools.partial(function, method, variables)))


def _judge(method: ClassifierMethod, variables: Variables, frames: jax.Array, length: jax.Array) -> Any:
    logits = jnp.float32(method.apply(variables, frames, length))
    return jax.nn.softmax(logits), method.margin(variables, frames, length, logits)


def _embed(method: ClassifierMethod, variables: Variables, frames: jax.Array, length: jax.Array) -> Any:
    return jnp.float32(method.embed(variables, frames, length))


def _heads(method: ClassifierMethod, variables: Variables, frames: jax.Array, length: jax.Array) -> Any:
    return {name: jax.nn.softmax(jnp.float32(own)) for name, own in method.heads(variables, frames, length).items()}


def predict(probabilities: np.ndarray, answers: Sequence[str], margin: float = 0.0) -> Prediction:
    """The likeliest answer, unless the `margin` is negative. Classes that share an answer add up."""
    totals: dict[str, float] = collections.defaultdict(float)
    for answer, probability in zip(answers, probabilities.tolist(), strict=True):
        totals[answer] += probability
    label = max(totals, key=totals.__getitem__)
    return Prediction(UNKNOWN if margin < 0 else label, min(totals[label], 1.0))
