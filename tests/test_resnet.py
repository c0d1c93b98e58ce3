import runpy
from pathlib import Path

import huggingface_hub
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy

from hgr_jax.data.pretrained import read_pretrained
from hgr_jax.errors import HgrError
from hgr_jax.models.resnet import resnet
from hgr_jax.models.resnet_weights import resnet_variables

IMAGES = np.random.default_rng(0).random((2, 64, 70, 3), np.float32)


def imagenet(name):
    try:
        return read_pretrained(f"timm/{name}.a1_in1k")
    except HgrError as error:
        pytest.skip(str(error))


def shapes(model):
    return jax.eval_shape(lambda: model.init(jax.random.key(0), IMAGES, train=False))


@pytest.mark.parametrize("name", ["resnet18", "resnet34", "resnet50"])
def test_pretrained_logits_match_pytorch(name):
    pytest.importorskip("torch")
    peer = runpy.run_path(Path(__file__).parents[1] / "benchmarks/peers/torch_resnet.py")["TorchResNet"]
    tensors, model = imagenet(name), resnet(name, num_classes=1000)
    logits = jax.jit(lambda v: model.apply(v, IMAGES, train=False))(resnet_variables(tensors, shapes(model)))
    np.testing.assert_allclose(logits, peer(tensors).logits(IMAGES), atol=1e-3)


def test_a_cut_network_takes_the_first_stages_and_any_leading_axes():
    model = resnet("resnet18", stages=3)
    variables = resnet_variables(imagenet("resnet18"), shapes(model))
    for leading in [(), (5, 3)]:
        features = jax.eval_shape(lambda x: model.apply(variables, x, train=False), jnp.zeros((*leading, 64, 64, 3)))
        assert features.shape == (*leading, 4, 4, 256)


def test_bfloat16_products_stay_close():
    exact, rounded = (resnet("resnet18", stages=2, dtype=dtype) for dtype in (jnp.float32, jnp.bfloat16))
    variables = resnet_variables(imagenet("resnet18"), shapes(exact))
    expected, actual = jax.jit(lambda v: [m.apply(v, IMAGES, train=False) for m in (exact, rounded)])(variables)
    assert 0 < np.linalg.norm(actual - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("weights", "name", "message"),
    [
        ("resnet34", "resnet18", "no place for"),
        ("resnet18", "resnet34", "no tensor"),
        ("resnet50", "resnet18", "shape"),
    ],
)
def test_weights_of_another_depth_are_refused(weights, name, message):
    with pytest.raises(HgrError, match=message):
        resnet_variables(imagenet(weights), shapes(resnet(name, stages=1)))


def test_unknown_networks_are_refused():
    with pytest.raises(HgrError, match="resnet18, resnet34, resnet50"):
        resnet("resnet19")
    with pytest.raises(HgrError, match="1 to 4 stages"):
        resnet("resnet18", stages=5)


def test_weights_are_read_from_a_file_or_its_folder(tmp_path):
    safetensors.numpy.save_file({"a": np.arange(3.0)}, tmp_path / "mine.safetensors")
    for source in (tmp_path, tmp_path / "mine.safetensors"):
        assert read_pretrained(str(source))["a"].tolist() == [0, 1, 2]


def test_missing_and_broken_weights_are_clear_errors(tmp_path, monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    (tmp_path / "broken.bin").write_text("not weights")
    for source, message in [
        (tmp_path, "holds 0"),
        (tmp_path / "missing", "no pretrained weights"),
        (tmp_path / "broken.bin", "cannot be read"),
        ("timm/resnet18.a1_in1k", "could not be fetched"),
    ]:
        with pytest.raises(HgrError, match=message):
            read_pretrained(str(source))
