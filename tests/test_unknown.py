"""The fit behind a classifier's answer `unknown`. tests/test_classifiers.py has trained models."""

import jax
import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

import hgr_jax as hgr
from hgr_jax.data.simulator import simulate_clip
from hgr_jax.methods.familiarity import Familiarity, fit_classes, fit_limits, outline

HAND = hgr.get_skeleton("mediapipe")
BLANK = Familiarity(np.zeros((2, 6)), np.zeros(6), np.zeros((32, 6)), np.zeros(2), np.zeros(101), np.zeros(()))


def draw(random, count):
    """Logits, outlines and classes."""
    classes, mixing = np.arange(count) % 2, np.random.default_rng(0).normal(size=(6, 6))
    logits = np.eye(2)[classes] * random.normal(6, 1, (count, 1))
    return logits, random.normal(size=(count, 6)) @ mixing + 5 * classes[:, None], classes


def test_the_distance_is_that_of_mahalanobis_under_the_shrunk_covariance():
    logits, outlines, classes = draw(np.random.default_rng(1), 200)
    means, scale = np.stack([outlines[classes == own].mean(0) for own in (0, 1)]), outlines.std(0)
    covariance = np.cov(((outlines - means[classes]) / scale).T)
    ridge = 0.1 * np.trace(covariance) / 6
    inverse = np.linalg.inv(covariance / ridge + np.eye(6))
    expected = [mahalanobis(x / scale, means[own] / scale, inverse) for x, own in zip(outlines, classes, strict=True)]
    evidence = fit_classes(BLANK, outlines, classes).evidence(logits, outlines)
    np.testing.assert_allclose(np.exp(evidence[:, 1] / 2), expected, rtol=1e-3)


@pytest.mark.parametrize(("count", "least"), [(6, 0.0), (2000, 0.07)])
def test_a_limit_seldom_rejects_more_than_its_share_however_few_clips_set_it(count, least):
    random = np.random.default_rng(2)
    fitted, fresh, shares = fit_classes(BLANK, *draw(random, 200)[1:]), draw(random, 2000)[:2], []
    for _ in range(30):
        limited = fit_limits(fitted, *draw(random, count)[:2], np.ones(count, bool))
        shares.append(np.mean(limited.evidence(*fresh) @ limited.weights < limited.limits[10]))
    assert least <= min(shares) and np.quantile(shares, 0.8) < 0.11


@pytest.mark.parametrize(
    ("error", "shares", "percent"), [(0, (0.03, 0.1), 3), (0.03, (0.03, 0.1), 6), (0.5, (0.2,), 20)]
)
def test_the_share_follows_the_validation_error_within_its_bounds(error, shares, percent):
    fitted = BLANK._replace(limits=np.arange(101.0), error=np.float32(error))
    assert fitted.margin(np.zeros(2), np.zeros(6), shares) == -percent
    assert fitted.margin(np.zeros(2), np.zeros(6), (0,)) == BLANK.margin(np.zeros(2), np.ones(6), shares) == 0


def test_an_outline_ignores_origin_unit_and_padding():
    clip = simulate_clip(0, "Circle", noise=0).frames[:30]
    clips = np.stack(
        [np.pad(each, [(0, 10), (0, 0), (0, 0)], constant_values=len(each)) for each in (clip, 9 * clip + 4)]
    )
    clips[1, 30:] = np.nan
    plain, moved = jax.jit(jax.vmap(lambda frames: outline(frames, 30, HAND)))(clips)
    assert plain.shape == Familiarity.blank(2, HAND).scale.shape and plain.std() > 0.1
    np.testing.assert_allclose(moved, plain, atol=2e-3)
