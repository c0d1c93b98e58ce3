import argparse

import numpy as np
import pytest
from PIL import Image

from hgr_jax.cli import render
from hgr_jax.errors import HgrError


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("clip.npy", np.random.default_rng(0).normal(0.3, 0.03, (9, 22, 3)))
    parser = argparse.ArgumentParser()
    render.add_arguments(parser)
    return lambda options: render.run(parser.parse_args(f"clip.npy --skeleton shrec17 {options}".split()))


def test_views_lie_side_by_side_and_replace_a_picture_only_when_forced(run, tmp_path):
    (tmp_path / "views.png").write_text("mine")
    with pytest.raises(HgrError, match="--force"):
        run("--output views.png")
    assert (tmp_path / "views.png").read_text() == "mine"
    run("--output views.png --size 48 --views front-to front-away --force")
    picture = np.asarray(Image.open("views.png"), int)
    assert picture.shape == (48, 96, 3) and picture.max() > 200
    np.testing.assert_allclose(picture, picture[:, ::-1], atol=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [("--output a.txt", "End it in"), ("--output a.png --size 0", "--size"), ("--output a.png --views up", "no view")],
)
def test_bad_options_write_nothing(run, tmp_path, options, message):
    with pytest.raises(HgrError, match=message):
        run(options)
    assert [path.name for path in tmp_path.iterdir()] == ["clip.npy"]
