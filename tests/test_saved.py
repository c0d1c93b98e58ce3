"""A saved model opens as what was trained, or not at all."""

import functools
import json
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import hgr_jax as hgr
from hgr_jax import trees
from hgr_jax.data.task import Task
from hgr_jax.methods import get_method
from hgr_jax.methods.temporal import Temporal

FORMATS = Path(__file__).parent / "formats"
TASK = Task(hgr.get_skeleton("leap"), 30.0, ("a", "b"), ("a", "b"))
SMALL = {"streaming": {"width": 8, "layers": 2}, "temporal": {"width": 8, "stages": 1, "branches": "path"}}


class Reversed(Temporal):
    def apply(self, variables, frames, length=None):
        return super().apply(variables, frames, length)[::-1]


def untrained(name, kind=None, **overrides):
    method = (kind or get_method(name))(hgr.load_config(name, SMALL.get(name, {}) | overrides), TASK)
    shapes, random = jax.eval_shape(method.init, jax.random.key(0)), np.random.default_rng(0)
    variables = jax.tree.map(lambda leaf: random.uniform(0.1, 1, leaf.shape).astype(leaf.dtype), shapes)
    return (hgr.Detector if name == "streaming" else hgr.Classifier)(method, variables)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    hgr.save(untrained("streaming"), folder := tmp_path_factory.mktemp("saved") / "model")
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def edit(folder, key, value):
    description = json.loads((folder / "model.json").read_text())
    *path, last = key.split(".")
    group = functools.reduce(dict.get, path, description)
    group.pop(last) if value is ... else group.update({last: value})
    (folder / "model.json").write_text(json.dumps(description))


def test_a_subclass_never_opens_as_the_built_in(tmp_path, hgr_command):
    hgr.save(untrained("temporal", Reversed), tmp_path / "model")
    with pytest.raises(hgr.HgrError, match=r"test_saved:Reversed.*--allow-import test_saved"):
        hgr.load(tmp_path / "model")
    with pytest.raises(hgr.HgrError, match="trained with test_saved:Reversed, not with temporal"):
        hgr.load(tmp_path / "model", method=Temporal)
    for options in ({"method": Reversed}, {"allow_import": ["test_saved"]}):
        assert type(hgr.load(tmp_path / "model", **options).method) is Reversed
    for command in (
        "evaluate {m}",
        "classify {m} a.npy",
        "export {m} --output a.onnx",
        "finetune {m} --data d --workdir w",
    ):
        status, _, error = hgr_command(*command.format(m=tmp_path / "model").split())
        assert (status, "--allow-import test_saved" in error) == (1, True)


def test_a_model_imports_nothing_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    Path("planted.py").write_text("open('ran', 'w').close()")
    Path("trusted.py").write_text("from os.path import basename")
    model = untrained("temporal", **{"fit.optimizer": "planted:optimizer", "loss": "planted:loss"})
    hgr.save(model, "trains_with_it")
    hgr.load("trains_with_it")
    clips = [hgr.Clip(label, np.ones((5, 20, 3)), label) for label in "ab"]
    with pytest.raises(hgr.HgrError, match="--allow-import planted"):
        hgr.finetune("trains_with_it", hgr.Dataset("two", TASK.skeleton, 30.0, ("a", "b"), clips), "run")
    for key in ("class", "config.features"):
        edit(copy := shutil.copytree("trains_with_it", tmp_path / key), key, "planted:anything")
        with pytest.raises(hgr.HgrError, match="--allow-import planted"):
            hgr.load(copy, allow_import=["trusted", "plant"])
        edit(copy, key, "trusted:basename")  # What an allowed module has merely imported is not its own.
        with pytest.raises(hgr.HgrError, match="--allow-import posixpath"):
            hgr.load(copy, allow_import=["trusted"])
    assert not Path("ran").exists()


@pytest.mark.parametrize("damage", [lambda block: block ^ np.eye(1, len(block), dtype=np.uint8)[0], np.zeros_like])
def test_damage_anywhere_in_the_weights_is_refused_or_harmless(folder, original, damage):
    sound, refused = trees.named(jax.device_get(hgr.load(original).variables)), 0
    for file in sorted(folder.glob("weights/**/d/*")):
        content = np.frombuffer(file.read_bytes(), np.uint8)
        for start in np.linspace(0, len(content) - 32, 6, dtype=int):
            file.write_bytes(
                np.concatenate([content[:start], damage(content[start : start + 32]), content[start + 32 :]])
            )
            try:
                np.testing.assert_equal(trees.named(jax.device_get(hgr.load(folder).variables)), sound)
            except hgr.HgrError as error:
                assert "damaged" in str(error)
                refused += 1
        file.write_bytes(content)
    assert refused >= 6


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"layers": 1}, "config.layers cannot change.*These can: hand, mirrors, threshold"),
        ({"lags": "0.1,0.2"}, "config.lags cannot change"),
        ({"delay": 0.5}, "config.delay cannot change"),
        ({"fit.epochs": 3}, "config.fit.epochs cannot change"),
        ({"fps": 60}, "config.fps cannot change"),
        ({"threshold": 80}, "config.threshold must be from 0 to 1, not 80"),
        ({"threshold": float("nan")}, "config.threshold must be from 0 to 1"),
        ({"hand": "rihgt"}, "config.hand is 'rihgt'"),
    ],
)
def test_an_override_that_cannot_act_is_refused(original, overrides, cause):
    with pytest.raises(hgr.HgrError, match=cause):
        hgr.load(original, overrides=overrides)


def test_the_same_holds_for_an_older_model_and_its_decoder(tmp_path):
    for overrides in ({"decoder.enter": 0.9}, {"layers": 7}):
        with pytest.raises(hgr.HgrError, match="cannot change"):
            hgr.load(FORMATS / "2_streaming", overrides=overrides)
    edit(
        copy := shutil.copytree(Path(__file__).parent / "runs/2_streaming/model", tmp_path / "old"), "config.layers", 0
    )
    with pytest.raises(hgr.HgrError, match=r"does not (fit|describe)"):
        hgr.load(copy)


def keys(description, above=""):
    for key, value in description.items():
        yield above + key
        if isinstance(value, dict) and key not in ("fit", "refit", "augment"):
            yield from keys(value, f"{above}{key}.")


@pytest.mark.parametrize("source", ["new", "old"])
def test_no_edit_of_the_description_gives_a_traceback(original, tmp_path, source):
    folder = shutil.copytree(original if source == "new" else FORMATS / "2_streaming", tmp_path / "model")
    text, refused, values = (folder / "model.json").read_text(), 0, [..., None, "x", -1, [], {"a": 1}, [[2]]]
    for number, key in enumerate(keys(json.loads(text))):
        for value in (values[number % 7], values[(3 * number + 1) % 7]):
            (folder / "model.json").write_text(text)
            edit(folder, key, value)
            try:
                hgr.load(folder)
            except hgr.HgrError as error:
                assert "\n" not in str(error)
                refused += 1
    assert refused > 40


def test_only_labels_and_adjustable_keys_may_be_edited(folder):
    edit(folder, "config.threshold", 0.9)
    edit(folder, "task.answers", ["left", "right"])
    assert (hgr.load(folder).config.threshold, hgr.load(folder).labels) == (0.9, ("left", "right"))
    edit(folder, "config.lags", [0.1, 0.16])
    with pytest.raises(hgr.HgrError, match="was edited"):
        hgr.load(folder)


def test_saving_replaces_nothing(folder):
    with pytest.raises(hgr.HgrError, match="already exists"):
        hgr.save(untrained("temporal"), folder)


def test_webcam_names_the_built_in_model_unless_the_user_has_one_of_that_name(original, tmp_path, monkeypatch):
    shutil.copytree(original, tmp_path / "installed" / "webcam")
    monkeypatch.setattr("hgr_jax.pretrained.FOLDER", tmp_path / "installed")
    monkeypatch.chdir(tmp_path)
    Path("webcam").mkdir()  # As for takes.
    assert isinstance(hgr.load("webcam"), hgr.Detector)
    for own in ("./webcam", Path("webcam")):
        with pytest.raises(hgr.HgrError, match="no saved model"):
            hgr.load(own)
    with pytest.raises(hgr.HgrError, match="the model's own folder"):
        hgr.finetune("webcam", "takes", "installed/webcam/run")
    hgr.save(untrained("temporal"), "webcam")
    assert isinstance(hgr.load("webcam"), hgr.Classifier)
