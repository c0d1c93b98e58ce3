"""Exported files against `detect` and `classify`. The tiny stored models stand for each method."""

import dataclasses
import functools
import json
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import hgr_jax as hgr
from hgr_jax.data.simulator import simulate_recording
from hgr_jax.data.task import Task
from hgr_jax.export import export_model, onnx_file, stablehlo_file
from hgr_jax.inference.saved import bind
from hgr_jax.methods.temporal import Temporal

ROOT = Path(__file__).parent.parent
FORMATS = {"onnx": onnx_file, "stablehlo": stablehlo_file}
DETECTORS = ("streaming", "two_model", "one_model")
# Random weights are never sure, so every segment counts.
OVERRIDES = {"streaming": {"threshold": 0.0}}


def recording():
    """It has a gap that is bridged, one that is not and a wild frame, and it stops in mid-movement."""
    frames = simulate_recording(3, "leap", fps=50.0, gestures=3).frames[:500].copy()
    frames[60:64], frames[200:230], frames[300] = np.nan, 0, 50 * frames[300]
    return frames


FRAMES = recording()


@functools.cache
def stored(method):
    return hgr.load(ROOT / f"tests/formats/1_{method}", overrides=OVERRIDES.get(method))


def about(path):
    if path.suffix == ".stablehlo":
        return json.loads(jax.export.deserialize(bytearray(path.read_bytes())).fun_name)
    return json.loads(onnx_file.onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map["hgr_jax"])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")

    @functools.cache
    def export(method, format):
        assert export_model(stored(method), folder / f"{method}.{format}") < 1e-4
        return folder / f"{method}.{format}"

    return export


def assert_same_events(found, events):
    assert [tuple(event[:4]) for event in found] == [dataclasses.astuple(event)[:4] for event in events]
    np.testing.assert_allclose([event[4] for event in found], [event.score for event in events], atol=1e-4)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("method", DETECTORS)
def test_a_detector_gives_the_events_of_a_stream(exported, method, format):
    path, stream = exported(method, format), stored(method).stream()
    step, said = FORMATS[format].load(path.read_bytes()), about(path)
    names = [*said["labels"], None]
    state, found, events = np.zeros(said["state_size"], np.float32), [], []
    for index, frame in enumerate([*FRAMES, *[np.zeros_like(FRAMES[0])] * said["flush_frames"]]):
        out = step(frame, state)
        state = out["next_state"]
        if out["label"] >= 0:
            found.append((names[out["label"]], out["start"], out["end"], min(index, len(FRAMES) - 1), out["score"]))
        if index < len(FRAMES):
            events += stream.push(frame)
            assert names[out["current"]] == stream.current
    last = stream.flush()
    assert events and last
    assert_same_events(found, events + last)


def assert_classifies_alike(model, run, clips, size):
    for clip, probabilities, prediction in zip(
        clips, model.class_probabilities(clips), model.classify(clips), strict=True
    ):
        padded = np.pad(clip, [(0, max(size - len(clip), 0)), (0, 0), (0, 0)], constant_values=np.nan)
        out = run(padded[..., : model.skeleton.dimensions], np.array(len(clip), np.int32))
        assert (model.labels[out["label"]] if out["label"] != -2 else "unknown") == prediction.label
        assert out["score"] == out["probabilities"].max() == pytest.approx(prediction.score, abs=1e-5)
        np.testing.assert_allclose(jax.nn.log_softmax(out["logits"]), np.log(probabilities), atol=1e-5)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("method", ["temporal", "e2eet"])
def test_a_classifier_gives_the_answers_of_classify(exported, method, format):
    run = FORMATS[format].load(exported(method, format).read_bytes())
    clips = [FRAMES[:1], FRAMES[40:90], FRAMES[190:260], FRAMES[244:]]
    assert np.ptp(stored(method).probabilities(clips), axis=0).max() > 1e-3
    assert_classifies_alike(stored(method), run, clips, 0 if format == "onnx" else 256)


@pytest.mark.parametrize("format", FORMATS)
def test_the_file_describes_itself(exported, format):
    detector, classifier = about(exported("streaming", format)), about(exported("temporal", format))
    for said, kind in ((detector, "detector"), (classifier, "classifier")):
        assert (said["kind"], said["labels"], said["fps"], said["hand"]) == (kind, ["a", "b"], 50.0, "right")
        assert said["skeleton"]["joints"] == list(hgr.get_skeleton("leap").joints)
    assert classifier["classes"] == ["a", "b"]
    assert b"tracking.py" not in exported("streaming", format).read_bytes()  # Nor any other path of its author's.


def test_stablehlo_is_lowered_for_three_platforms_at_full_precision(exported):
    module = jax.export.deserialize(bytearray(exported("e2eet", "stablehlo").read_bytes()))
    assert module.platforms == ("cpu", "cuda", "tpu")
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", module.mlir_module())
    assert products and all("HIGHEST" in line for line in products)


@pytest.mark.parametrize("method", ["two_model", "e2eet"])
def test_onnx_is_standard_and_opens_without_warnings(exported, method, capfd):
    import onnx

    path = exported(method, "onnx")
    onnx.checker.check_model(path, full_check=True)
    assert b"Loop" not in path.read_bytes()  # A GRU is one operator.
    assert [(each.domain, each.version) for each in onnx.load(path).opset_import] == [("", 21)]
    capfd.readouterr()
    onnx_file.load(path.read_bytes())
    assert capfd.readouterr().err == ""


def test_two_flat_bodies_and_classes_that_share_a_label(tmp_path):
    skeleton = dataclasses.replace(hgr.get_skeleton("sbu"), dimensions=2)
    task = Task(skeleton, 15.0, ("p", "q", "r", "s"), ('"naïve" <', "b", '"naïve" <', '"naïve" <'))
    method = Temporal(hgr.load_config("temporal", {"width": 4, "stages": 1, "branches": "path", "trims": "0"}), task)
    random = np.random.default_rng(0)
    like = jax.eval_shape(method.init, jax.random.key(0))
    model = bind(method, jax.tree.map(lambda leaf: random.uniform(0.1, 0.3, leaf.shape).astype(leaf.dtype), like))
    export_model(model, tmp_path / "model.onnx")
    assert about(tmp_path / "model.onnx")["labels"] == ['"naïve" <', "b"]
    clips = np.float32(random.normal(size=(2, 30, 30, 3)) * [1, 1, 0])
    clips[1, :, 15:] = 0
    assert_classifies_alike(model, onnx_file.load((tmp_path / "model.onnx").read_bytes()), list(clips), 40)


def test_the_manuals_examples_run_and_the_onnx_ones_need_no_jax(exported, tmp_path, monkeypatch, capsys):
    *plain, with_jax = re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text("utf-8"), re.DOTALL)
    for name, method in (
        ("detector.onnx", "two_model"),
        ("classifier.onnx", "temporal"),
        ("classifier.stablehlo", "temporal"),
    ):
        (tmp_path / name).write_bytes(exported(method, name.partition(".")[2]).read_bytes())
    np.save(tmp_path / "recording.npy", FRAMES)
    np.save(tmp_path / "clip.npy", FRAMES[40:90])
    bar = "import sys\nsys.modules.update(dict.fromkeys(['jax', 'jaxlib', 'flax', 'hgr_jax', 'onnx', 'jax2onnx']))"
    program = "\n".join([bar, *plain, "print(json.dumps(events))"])
    lines = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).splitlines()
    assert_same_events(json.loads(lines[-1]), stored("two_model").detect(FRAMES))

    monkeypatch.chdir(tmp_path)
    exec(with_jax, {"json": json, "np": np, "clip": FRAMES[40:90]})
    (prediction,) = stored("temporal").classify([FRAMES[40:90]])
    for label, score in (lines[1].split(), capsys.readouterr().out.split()):
        assert (label, float(score)) == (prediction.label, pytest.approx(prediction.score, abs=1e-5))
