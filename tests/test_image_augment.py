import jax
import numpy as np
import pytest
from scipy import ndimage

from hgr_jax.ops import image_augment as augment

IMAGE = np.random.default_rng(0).random((16, 16, 3), np.float32)
warp = jax.jit(augment.warp)


@pytest.mark.parametrize("degrees", [0.0, 25.0, -90.0])
def test_rotation_matches_scipy(degrees):
    expected = ndimage.rotate(IMAGE, degrees, reshape=False, order=1, mode="grid-constant")
    np.testing.assert_allclose(warp(IMAGE, augment.rotation_warp(degrees)), expected, atol=1e-5)


def test_zoom_matches_scipy():
    expected = ndimage.zoom(IMAGE, (1.5, 1.5, 1), order=1, mode="nearest", grid_mode=True)[4:-4, 4:-4]
    np.testing.assert_allclose(warp(IMAGE, augment.zoom_warp(1.5)), expected, atol=1e-5)


def test_perspective_lengthens_the_right_edge():
    band = np.pad(np.ones((20, 40, 1), np.float32), [(10, 10), (0, 0), (0, 0)])
    heights = warp(band, augment.perspective_warp(np.array([0.1, 0]))).sum(0)[:, 0]
    np.testing.assert_allclose([heights[4], heights[-5]], [20 * 0.9225, 20 * 1.0775], atol=0.1)


def test_brightness_and_contrast():
    row = np.array([0, 0.25, 0.5, 1], np.float32).reshape(1, 4, 1)
    np.testing.assert_allclose(augment.adjust_brightness(row, 1.2).ravel(), [0, 0.3, 0.6, 1], atol=1e-6)
    np.testing.assert_allclose(augment.adjust_contrast(row, 2).ravel(), [0, 0.1, 0.5, 1], atol=1e-6)


def test_views_share_a_draw_and_clips_do_not():
    keys = jax.random.split(jax.random.key(0), 2)
    clips = jax.jit(jax.vmap(augment.random_augment, (0, None)))(keys, np.stack([IMAGE, IMAGE]))
    np.testing.assert_allclose(clips[:, 0], clips[:, 1], atol=1e-6)
    assert np.abs(clips[0] - clips[1]).mean() > 0.05
    assert clips.min() >= 0 and clips.max() <= 1


def test_every_augmentation_can_be_turned_off():
    off = {"rotation": 0, "zoom": 1, "perspective": 0, "brightness": 0, "contrast": 0}
    same = jax.jit(lambda key: augment.random_augment(key, IMAGE[None], **off))(jax.random.key(0))
    np.testing.assert_allclose(same[0], IMAGE, atol=1e-5)
