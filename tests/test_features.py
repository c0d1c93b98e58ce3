import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from hgr_jax.labels import mirror_labels
from hgr_jax.ops import augment, features, invariants
from hgr_jax.ops.reductions import greatest
from hgr_jax.ops.resample import fill_gaps, resample
from hgr_jax.skeletons import SKELETONS

LEAP = SKELETONS["leap"]
seeds = st.integers(0, 2**31 - 1)


def clip(seed, joints=20, frames=12):
    return np.random.default_rng(seed).normal(size=(frames, joints, 3)).astype(np.float32)


def window_features(frames):
    return features.window_features(features.standardize(frames))


FUNCTIONS = {
    "window": window_features,
    "stream": lambda frames: invariants.stream_features(frames, LEAP, (1, 4)),
    "clip": lambda frames: jnp.hstack(list(invariants.clip_features(frames, LEAP).values())),
}
JITTED = {name: jax.jit(function) for name, function in FUNCTIONS.items()}


def test_skeletons_have_the_documented_sizes_and_are_trees():
    sizes = {"mediapipe": 21, "leap": 20, "hololens2": 26, "shrec17": 22, "fpha": 21, "lmdhg": 46, "sbu": 30}
    sizes["mediapipe_two_hands"] = 42
    sizes |= {"openxr": 26, "webxr": 25, "leapc": 21}
    assert {name: len(set(skeleton.joints)) for name, skeleton in SKELETONS.items()} == sizes
    for skeleton in SKELETONS.values():
        assert len(skeleton.bones) == skeleton.num_joints - len(skeleton.tips) // 5
    assert SKELETONS["mediapipe"].tips == (4, 8, 12, 16, 20)
    assert SKELETONS["fpha"].limbs[1] == (2, 9, 10, 11)


@given(seeds)
def test_window_features_follow_the_papers_equations(seed):
    frames = clip(seed) * (1, 2, 3) + 5
    standard = (frames - frames.mean((0, 1))) / frames.std((0, 1))
    flat = standard.reshape(12, -1)
    speed = np.vstack([np.zeros(60), flat[1:] - flat[:-1]])
    expected = np.hstack([flat, speed, [pdist(frame, "cityblock") for frame in standard]])
    np.testing.assert_allclose(JITTED["window"](frames), expected, atol=2e-5)


def test_euclidean_distances_match_scipy():
    np.testing.assert_allclose(features.euclidean_distances(clip(0)[0]), pdist(clip(0)[0]), atol=1e-5)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_features_agree_eagerly_and_under_jit_and_vmap(name):
    clips = np.stack([clip(0), clip(1)])
    batched = jax.jit(jax.vmap(FUNCTIONS[name]))(clips)
    np.testing.assert_allclose(batched[1], JITTED[name](clips[1]), atol=1e-4)
    np.testing.assert_allclose(batched[1], FUNCTIONS[name](clips[1]), atol=1e-4)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_are_finite_even_for_a_still_or_collapsed_hand(name):
    gradient = jax.jit(jax.grad(lambda frames: jnp.sin(FUNCTIONS[name](frames)).sum()))
    assert np.abs(gradient(clip(0))).max() > 0
    for frames in (clip(0), np.repeat(clip(0)[:1], 12, 0), np.ones((12, 20, 3), np.float32)):
        assert np.isfinite(gradient(frames)).all()


@pytest.mark.parametrize("name", FUNCTIONS)
@given(seeds, st.sampled_from([1e-3, 1.0, 1e3]))
def test_features_ignore_origin_and_unit(name, seed, unit):
    np.testing.assert_allclose(JITTED[name]((clip(seed) + 7) * unit), JITTED[name](clip(seed)), atol=2e-3)


def test_an_absent_hand_does_not_show_the_origin():
    def seen(shift):
        frames = np.concatenate([np.zeros((12, 23, 3), np.float32), clip(0, 23) + shift], 1)
        return jax.jit(lambda frames: invariants.stream_features(frames, SKELETONS["lmdhg"], (1,)))(frames)

    np.testing.assert_allclose(seen(0), seen(9), atol=2e-3)


def test_a_flat_axis_standardises_to_zero():
    assert not np.asarray(features.standardize(clip(0) * (1, 1, 0) + 0.3))[..., 2].any()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_geometry_is_multiplied_at_full_precision(name):
    products = [line for line in JITTED[name].lower(clip(0)).as_text().splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)


@given(seeds, st.integers(1, 12))
def test_resampling_matches_numpy_and_ignores_padding(seed, length):
    values = clip(seed)[:, 0, 0]
    expected = np.interp(np.linspace(0, length - 1, 7), np.arange(length), values[:length])
    values[length:] = np.nan
    np.testing.assert_allclose(resample(values, 7, length=length), expected, atol=1e-5)


def test_gaps_are_filled_by_lines():
    frames = np.array([np.nan, 1, 0, np.nan, 4, np.inf], np.float32)[:, None, None] * np.float32([[1] * 3, [2] * 3])
    np.testing.assert_allclose(fill_gaps(frames)[:, 0, 0], [1, 1, 2, 3, 4, 4], atol=1e-6)


def test_segment_offsets_have_the_papers_odds_size_and_length():
    keys = jax.random.split(jax.random.key(0), 4000)
    moved = np.asarray(jax.vmap(augment.random_offset_segments, (0, None))(keys, jnp.ones((40, 2, 3)))) - 1
    assert (moved[:, :, 0] == moved[:, :, 1]).all()
    lengths = (moved[:, :, 0] != 0).sum(1)
    assert (lengths > 0).mean() == pytest.approx(0.1 * 10 / 11, abs=0.01)
    assert lengths.max() == 10
    assert -0.1 <= moved.min() < -0.09 < 0.09 < moved.max() <= 0.1
    assert np.abs(np.diff(moved[:, :, 0] != 0, axis=1)).sum(1).max() == 2


def test_rotation_matches_scipy():
    angles = np.array([0.3, -1.0, 2.0])
    np.testing.assert_allclose(
        augment.rotation_matrix(angles), Rotation.from_euler("xyz", angles).as_matrix(), atol=1e-6
    )


def test_new_proportions_keep_each_bones_direction():
    before = invariants.bone_vectors(clip(0), LEAP)
    after = invariants.bone_vectors(augment.random_proportions(jax.random.key(0), clip(0), LEAP, amount=0.2), LEAP)
    factors = np.linalg.norm(after[0], axis=-1) / np.linalg.norm(before[0], axis=-1)
    np.testing.assert_allclose(after, before * factors[:, None], atol=1e-4)
    assert 0.05 < np.abs(np.log(factors)).max() <= 0.2


def test_random_gaps_hold_an_earlier_frame():
    held = np.asarray(augment.random_gaps(jax.random.key(0), jnp.arange(5000), share=0.1, longest=4))
    assert (held <= np.arange(5000)).all()
    assert (held != np.arange(5000)).mean() == pytest.approx(0.1, abs=0.025)


def test_noise_has_unit_variance():
    noise = augment.noise(jax.random.key(0), (333, 7, 3))
    assert (float(noise.mean()), float(noise.std())) == pytest.approx((0, 1), abs=0.04)


@pytest.mark.parametrize(
    ("labels", "images"),
    [
        (["LEFT", "V", "RIGHT"], [2, 1, 0]),
        (["swipeLeft", "swipe_right", "Copyright"], [1, 0, 2]),
        (["Rotation CW (one finger)", "Rotation CCW (whole hand)", "Rotation CCW (one finger)"], [2, None, 0]),
        (["clockwise", "counter-clockwise", "left+", "right"], [1, 0, None, None]),
    ],
)
def test_mirror_images_of_labels(labels, images):
    assert mirror_labels(labels) == images


def test_a_flip_never_keeps_a_label_that_it_falsifies():
    images = mirror_labels(["Swipe Left", "Swipe Right", "Rotation CW", "Grab"])
    results = [augment.random_mirror(jax.random.key(0), jnp.ones((1, 1, 3)), label, images, 1.0) for label in range(4)]
    assert [(float(frames[0, 0, 0]), int(label)) for frames, label in results] == [(-1, 1), (-1, 0), (1, 2), (-1, 3)]


@pytest.mark.parametrize("axis", [0, (0, 1), None])
def test_the_safe_maximum_has_the_value_and_the_gradient_of_jaxs_own(axis):
    values = np.float32(np.random.default_rng(0).integers(0, 4, (5, 3, 2)))  # With ties.

    def total(maximum):
        return jax.value_and_grad(lambda values: (maximum(values, axis) ** 2).sum())(values)

    for ours, reference in zip(total(greatest), total(jnp.max), strict=True):
        np.testing.assert_allclose(ours, reference, rtol=1e-6)
