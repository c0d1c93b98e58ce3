"""How familiar a clip is to a classifier, which answers `unknown` below a limit. It is fitted on known gestures alone.

A network is often sure of a gesture that it was never taught, because it ignores whatever its own classes share. So its
confidence is joined by a distance that it has no say in: that of the clip's outline from those of the class it chose.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from einops import rearrange, reduce

from hgr_jax.ops.invariants import clip_features, key_joints
from hgr_jax.ops.resample import fill_parts, resample
from hgr_jax.skeletons import Skeleton

FEWEST_CLIPS = 5
"""Of validation, to set a limit with."""

_STEPS = 32
_RANK = 32  # The directions in which the clips of a class may vary more than in the rest.
_SHRINKAGE = 0.1
_NOISE = 0.01  # In hand sizes. No feature is taken to be steadier than this.
_CONFIDENCE_WEIGHT = 1.5  # Beside the distance's 1, each in its own standard deviations.
_CERTAINTY = 0.9  # With which a limit rejects no more known clips than it should.


class Familiarity(NamedTuple):
    """The collection `familiarity` of a classifier's variables. As zeros, it rejects nothing.

    Attributes:
        means: `[class, feature]`, of the outlines.
        scale: `[feature]`, which standardises them.
        loose: `[rank, feature]`. What a difference has along these rows counts for less.
        weights: Of the greatest logit, and of the log of the squared distance.
        limits: For each whole percentage from 0 to 100, the score that so many known clips lie below.
        error: The share of validation clips that got a wrong label.
    """

    means: jax.Array
    scale: jax.Array
    loose: jax.Array
    weights: jax.Array
    limits: jax.Array
    error: jax.Array

    @classmethod
    def blank(cls, classes: int, skeleton: Skeleton) -> "Familiarity":
        frames = jax.ShapeDtypeStruct((2, skeleton.num_joints, 3), jnp.float32)
        size = jax.eval_shape(lambda frames: outline(frames, 2, skeleton), frames).size
        return cls(*(jnp.zeros(shape, jnp.float32) for shape in ((classes, size), size, (_RANK, size), 2, 101, ())))

    def evidence(self, logits: jax.Array, outline: jax.Array) -> jax.Array:
        """The two numbers that `weights` weighs, of one clip or several, in JAX or NumPy."""
        xp = logits.__array_namespace__()
        difference = (outline - self.means[logits.argmax(-1)]) * self.scale
        along = (difference[..., None, :] * self.loose).sum(-1)
        distance = xp.maximum(xp.square(difference).sum(-1) - xp.square(along).sum(-1), 1e-6)
        return xp.stack([logits.max(-1), xp.log(distance)], axis=-1)

    def margin(self, logits: jax.Array, outline: jax.Array, shares: tuple[float, ...]) -> jax.Array:
        """Below zero for an unknown clip. It rejects twice as many known ones as were wrong, within `shares`."""
        own = jax.tree.map(jnp.asarray, self)
        percent = jnp.round(100 * jnp.clip(2 * own.error, min(shares), max(shares))).astype(jnp.int32)
        return jnp.where(percent > 0, (own.evidence(logits, outline) * own.weights).sum() - own.limits[percent], 0.0)


def outline(frames: jax.Array, length: jax.Array | int | None, skeleton: Skeleton) -> jax.Array:
    """`[feature]`: how the distances between the key joints, and the hand's place, run over a clip."""
    filled, keys = fill_parts(frames, skeleton, length=length)[0], len(key_joints(skeleton))
    steady = reduce(resample(filled, 2 * _STEPS, length=length), "(time 2) joint xyz -> time joint xyz", "mean")
    groups = clip_features(steady, skeleton)
    path = reduce(groups["path"], "time (kind key xyz) -> time (kind xyz)", "mean", key=keys, xyz=3)
    series = jnp.concatenate([groups["pose"][:, -(keys * (keys - 1) // 2) :], path], axis=1)
    change = series - series.mean(0)
    quarters = rearrange(change, "(quarter time) feature -> time quarter feature", quarter=4).mean(0)
    spread = jnp.sqrt(jnp.square(change).mean(0))
    return jnp.concatenate([series.mean(0), change.min(0), change.max(0), spread, quarters.ravel()])


def fit_classes(blank: Familiarity, outlines: np.ndarray, labels: np.ndarray) -> Familiarity:
    """One Gaussian for each class, with a shared covariance of low rank (Lee et al., 2018)."""
    means = np.zeros(blank.means.shape)
    for label in np.unique(labels):
        means[label] = outlines[labels == label].mean(0)
    scale = 1 / np.sqrt(outlines.var(0) + _NOISE**2)
    _, singular, directions = np.linalg.svd((outlines - means[labels]) * scale, full_matrices=False)
    variances, loose = singular**2, np.zeros(blank.loose.shape)
    rest = (_SHRINKAGE * variances.sum() + variances[_RANK:].sum()) / len(scale) + 1e-9
    loose[: len(singular)] = (directions * np.sqrt(variances / (variances + rest))[:, None])[:_RANK]
    return blank._replace(means=np.float32(means), scale=np.float32(scale), loose=np.float32(loose))  # type: ignore[arg-type]


def fit_limits(fitted: Familiarity, logits: np.ndarray, outlines: np.ndarray, right: np.ndarray) -> Familiarity:
    """Sets the weights and the limits on clips that the network has not learned from. `right` marks its hits."""
    evidence = np.asarray(fitted.evidence(logits, outlines)).astype(float)  # type: ignore[arg-type]
    weights = np.array([_CONFIDENCE_WEIGHT, -1]) / np.maximum(evidence.std(0), 1e-2)
    scores, shares = evidence @ weights, np.linspace(0, 1, 101).clip(0.005, 0.995)
    # A few clips show little of the tail. There the tolerance limit of a normal distribution is the lower one.
    root = np.sqrt(len(scores))
    factors = scipy.special.nctdtrit(len(scores) - 1, -scipy.special.ndtri(shares) * root, _CERTAINTY) / root
    limits = np.fmin(np.quantile(scores, shares), scores.mean() - factors * scores.std(ddof=1))
    return fitted._replace(weights=np.float32(weights), limits=np.float32(limits), error=np.float32(1 - right.mean()))  # type: ignore[arg-type]
