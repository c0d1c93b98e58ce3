"""Models saved by earlier releases must load and give the same outputs. Never write these files again.

Each folder is `<format version>_<method>`: a tiny `leap` model with random weights, and its outputs for `FRAMES`.
"""

from pathlib import Path

import jax
import numpy as np
import pytest

import hgr_jax as hgr

FOLDERS = sorted((Path(__file__).parent / "formats").iterdir())
FRAMES = np.float32(np.sin(np.arange(60).reshape(20, 3) * (1.3 + np.arange(48)[:, None, None] / 400)) / 20)


def outputs(model):
    return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(jax.jit(model.apply)(model.variables, FRAMES))])


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_model_keeps_its_outputs(folder):
    model = hgr.load(folder)
    assert model.labels == ("a", "b")
    np.testing.assert_allclose(outputs(model), np.load(folder / "outputs.npy"), atol=1e-3)
