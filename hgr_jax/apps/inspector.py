"""What a classifier that draws views made of a clip: its views, and the answer of each head."""

from typing import Any, NamedTuple

import jax
import numpy as np

from hgr_jax.apps.recognition import MOST_FRAMES, example_for
from hgr_jax.apps.sides import hand_for, skeleton_for
from hgr_jax.inference.adapter import Adapter
from hgr_jax.inference.classifier import Classifier, Prediction, predict

VIEW_PIXELS = 96


class Details(NamedTuple):
    """The views `[view, height, width, rgb]`, the heads with the views' own first, and the head that answers."""

    views: np.ndarray
    heads: dict[str, Prediction]
    answering: str


class Inspector:
    """Looks into a classifier whose method has `render` and `head_names`. It is compiled before the first frame."""

    def __init__(self, classifier: Classifier) -> None:
        method: Any = classifier.method
        self._classifier, (self._names, self._answering) = classifier, method.head_names
        self._render = jax.jit(lambda frames, length: method.render(frames, length, VIEW_PIXELS))
        self(example_for(classifier), "right")

    def __call__(self, clip: np.ndarray, side: str) -> Details:
        classifier = self._classifier
        adapter = Adapter(classifier.method, skeleton_for(classifier), hand_for(classifier, side))
        frames = adapter(clip)
        [heads] = classifier.head_probabilities([frames])
        views = self._render(np.pad(frames, [(0, MOST_FRAMES - len(frames)), (0, 0), (0, 0)]), len(frames))
        answers = {name: predict(heads[name], adapter.answers) for name in self._names}
        return Details(np.asarray(views), answers, self._answering)
