"""Classifiers: one label for each clip."""

import collections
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
from hgr_jax.methods.base import Variables
from hgr_jax.methods.classification import ClassifierMethod
from hgr_jax.ops.dispatch import blocking_jit
from hgr_jax.skeletons import Skeleton


class Prediction(NamedTuple):
    """A clip's label, and the probability that the model gives it."""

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
        """Labels each clip."""
        adapter = self._adapter(skeleton, hand)
        return [predict(row, adapter.answers) for row in self.class_probabilities(adapt_clips(clips, adapter))]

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
        return stack_embeddings(self._run("embed", adapt_clips(clips, self._adapter(skeleton, hand)), softmax=False))

    def class_probabilities(self, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each clip in the model's own skeleton, the probability of each of `method.task.classes`."""
        return self._run("apply", clips)

    def head_probabilities(self, clips: Sequence[np.ndarray]) -> list[dict[str, np.ndarray]]:
        """The same for each of the method's other heads, by name."""
        return self._run("heads", clips)

    def _adapter(self, skeleton: str | Skeleton | None, hand: str | None) -> Adapter:
        if self.method.example is not Clip:
            raise HgrError("This model was trained on ready-made pictures, so it can be evaluated but reads no clips.")
        return Adapter(self.method, skeleton, hand)

    def _run(self, name: str, clips: Sequence[np.ndarray], *, softmax: bool = True) -> list[Any]:
        """Calls the method's function of that name on each clip."""
        return in_batches(self._compiled(_batched, name, softmax), clips, self.method.batch)


def _batched(method: ClassifierMethod, variables: Variables, name: str, softmax: bool) -> Callable[..., Any]:
    def run(frames: jax.Array, length: jax.Array) -> Any:
        outputs = jax.tree.map(jnp.float32, getattr(method, name)(variables, frames, length))
        return jax.tree.map(jax.nn.softmax, outputs) if softmax else outputs

    return blocking_jit(jax.vmap(run))


def predict(probabilities: np.ndarray, answers: Sequence[str]) -> Prediction:
    """The likeliest answer. Classes that share an answer add up."""
    totals: dict[str, float] = collections.defaultdict(float)
    for answer, probability in zip(answers, probabilities.tolist(), strict=True):
        totals[answer] += probability
    label = max(totals, key=totals.__getitem__)
    return Prediction(label, min(totals[label], 1.0))
