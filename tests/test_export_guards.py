"""The export command, its check and its refusals, on small methods written as a user would write their own."""

import base64
import dataclasses
import functools
import hashlib
import sys
import tarfile
import zipfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tiny_method import tiny_config

import hgr_jax as hgr
from hgr_jax.data.task import Task
from hgr_jax.data.types import NO_SKELETON
from hgr_jax.export import export_model, onnx_file, web_folder
from hgr_jax.inference import saved
from hgr_jax.methods.detection import Output
from hgr_jax.models.gru import GRU

TASK = Task(hgr.get_skeleton("leap"), 30.0, ("a", "b", "c"), ("a", "b", "a"))
FRAMES = np.float32(np.random.default_rng(0).normal(size=(5000, 20, 3)))
ALLOW = "--allow-import=test_export_guards"


class Untrained:
    def init(self, key):
        return {"params": {"kernel": jnp.sin(jnp.arange(180.0)).reshape(60, 3)}}

    def phases(self):
        return []


class Mean(Untrained, hgr.ClassifierMethod):
    """It reads every frame of a clip, and rounds its factors as the config says."""

    def apply(self, variables, frames, length=None):
        mean = jnp.where(jnp.isfinite(frames), frames, 0).sum(0).ravel() / length
        return jnp.float32(mean.astype(self.dtype) @ variables["params"]["kernel"].astype(self.dtype))


class Counter(Untrained, hgr.DetectorMethod):
    """It reports every 50th frame, from a state that starts far from zero."""

    def apply(self, variables, frames):
        return frames

    def init_memory(self):
        return {"count": jnp.int32(-(2**31) + 40), "level": jnp.float32(0.75), "flag": jnp.bool_(True)}

    def observe(self, variables, memory, time, track):
        label = jnp.where(time % 50 == 49, time // 50 % 3, -1)
        changed = {"count": memory["count"] + 70_001, "level": memory["level"] * 0.99, "flag": ~memory["flag"]}
        return changed, Output(label, memory["count"] % 7 + memory["flag"], time + 1, memory["level"], label)


def build(method=Mean, task=TASK, dtype="float32"):
    config = tiny_config()
    config.unlock().dtype = dtype
    built = method(config, task)
    return saved.bind(built, built.init(None))


@pytest.fixture
def folder(tmp_path):
    hgr.save(build(), tmp_path / "model")
    return tmp_path / "model"


def test_the_command_replaces_a_file_only_when_asked(folder, tmp_path, hgr_command):
    path = tmp_path / "new" / "model.bin"
    np.save(tmp_path / "clip.npy", FRAMES[:9])
    status, out, err = hgr_command(
        "export", folder, ALLOW, "--format", "onnx", "--output", path, "--check", tmp_path / "clip.npy"
    )
    assert (status, out) == (0, f"{path}\n") and "Checked on 20 clips" in err
    written, described = path.read_bytes(), path.with_name("model.bin.json")
    assert described.read_bytes() in written  # The same text as in its metadata.
    path.write_text("mine")
    status, _, err = hgr_command("export", folder, ALLOW, "--format", "onnx", "--output", path)
    assert status == 1 and "--force" in err and path.read_text() == "mine"
    assert hgr_command("export", folder, ALLOW, "--format", "onnx", "--output", path, "--force")[0] == 0
    assert len(path.read_bytes()) == len(written) and sorted(path.parent.iterdir()) == [path, described]
    path.unlink()  # The description that stays behind is in nobody's way, unless it is a user's own file.
    assert hgr_command("export", folder, ALLOW, "--format", "onnx", "--output", path)[0] == 0
    path.unlink()
    described.write_text("{}")
    status, _, err = hgr_command("export", folder, ALLOW, "--format", "onnx", "--output", path)
    assert status == 1 and f"{described} already exists" in err and described.read_text() == "{}"


@pytest.fixture
def packages(tmp_path, monkeypatch):
    """A cache that holds two made-up packages in place of the pinned ones. There is no npm to fetch any other."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    (cache := tmp_path / "hgr_jax").mkdir()
    for name in ("RUNTIME", "MEDIAPIPE"):
        package = getattr(web_folder, name)
        with tarfile.open(cache / package.archive, "w:gz") as archive:
            for member in package.files:
                archive.add(__file__, member)
        digest = base64.b64encode(hashlib.sha512((cache / package.archive).read_bytes()).digest()).decode()
        monkeypatch.setattr(web_folder, name, package._replace(integrity=f"sha512-{digest}"))
    with zipfile.ZipFile(cache / "hand_landmarker.task", "w") as bundle:
        for network in ("hand_detector.tflite", "hand_landmarks_detector.tflite"):
            bundle.writestr(network, "")
    return cache


def test_a_web_folder_keeps_other_files_and_replaces_its_own_only_when_asked(folder, packages, hgr_command):
    site = Path("site")
    site.mkdir()
    for name in ("index.html", "CNAME"):
        (site / name).write_text("mine")
    status, _, err = hgr_command("export", folder, ALLOW, "--format", "web", "--output", site)
    assert status == 1 and "index.html already exists" in err and len(list(site.iterdir())) == 2
    status, out, err = hgr_command("export", folder, ALLOW, "--format", "web", "--output", site, "--force")
    assert (status, out) == (0, "site\n") and "http.server" in err
    assert (site / "CNAME").read_text() == "mine" != (site / "index.html").read_text("utf-8")
    assert (site / "vendor/mediapipe.wasm").read_bytes() == Path(__file__).read_bytes()


def test_a_model_of_two_hands_gets_the_page(packages, tmp_path, monkeypatch):
    monkeypatch.setattr("hgr_jax.export.write._convert", lambda *_, **__: (b"", {}, 0.0))
    task = dataclasses.replace(TASK, skeleton=hgr.get_skeleton("mediapipe_two_hands"))
    export_model(saved.bind(Mean(tiny_config(), task), {}), tmp_path / "site", format="web")
    assert (tmp_path / "site" / "index.html").exists()


@pytest.mark.parametrize(
    ("content", "complaint"), [(None, "npm, which is not installed.*npm pack onnxruntime-web@"), (b"x", "is damaged")]
)
def test_a_web_package_that_is_missing_or_not_the_pinned_one_is_refused(packages, tmp_path, content, complaint):
    (archive := packages / web_folder.RUNTIME.archive).unlink()
    if content:
        archive.write_bytes(content)
    with pytest.raises(hgr.HgrError, match=complaint):
        export_model(build(), tmp_path / "site", format="web")
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("model.bin", "--format"), ("model", "is a folder"), ("model/model.json/a.onnx", "could not be written")],
)
def test_the_command_refuses_a_bad_output(folder, tmp_path, hgr_command, name, complaint):
    status, _, err = hgr_command("export", folder, ALLOW, "--output", tmp_path / name, "--force")
    assert status == 1 and complaint in err and name in err


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "hgr_jax.export.onnx_file")
    monkeypatch.setitem(sys.modules, "jax2onnx", None)
    with pytest.raises(hgr.HgrError, match=r"jax2onnx is missing.*\[onnx\]"):
        export_model(build(), tmp_path / "model.onnx")


def test_a_model_of_pictures_is_refused(tmp_path):
    with pytest.raises(hgr.HgrError, match="ready-made pictures"):
        export_model(build(task=dataclasses.replace(TASK, skeleton=NO_SKELETON)), tmp_path / "model.onnx")


def test_a_clip_of_any_length_is_read_as_classify_reads_it_and_in_float32(tmp_path):
    export_model(build(dtype="bfloat16"), tmp_path / "model.onnx")
    run, model = onnx_file.load((tmp_path / "model.onnx").read_bytes()), build()
    for length in (1, 256, 257, 2048, 2049, 4095, 5000):
        (prediction,) = model.classify([FRAMES[:length]])
        out = run(FRAMES, np.array(length, np.int32))
        assert (model.labels[out["label"]], out["score"]) == (
            prediction.label,
            pytest.approx(prediction.score, abs=1e-5),
        )
    assert run(FRAMES[:9], np.array(99, np.int32))["score"] == run(FRAMES, np.array(9, np.int32))["score"]
    for frames, length in ((FRAMES, 0), (FRAMES, -3), (0 * FRAMES, 9), (np.nan * FRAMES, 300)):
        out = run(frames, np.array(length, np.int32))
        assert (out["label"], out["score"]) == (-1, 0)


def test_a_detector_of_ones_own_starts_from_zeros_and_keeps_its_integers(tmp_path):
    model, frames = build(Counter), FRAMES[0] + FRAMES[:160] / 100
    export_model(model, tmp_path / "model.onnx")
    step, state, found = onnx_file.load((tmp_path / "model.onnx").read_bytes()), np.zeros(73, np.float32), []
    for frame in frames:
        out = step(frame, state)
        state = out["next_state"]
        if out["label"] >= 0:
            found.append((model.labels[out["label"]], out["start"], out["end"], pytest.approx(out["score"])))
    assert [label for label, *_ in found] == ["a", "b", "a"]
    assert found == [(event.label, event.start, event.end, event.score) for event in model.detect(frames)]


def test_our_gru_exports_in_a_batch_and_under_vmap(tmp_path):
    class Recurrent(Mean):
        def apply(self, variables, frames, length=None):
            frames = jnp.where(jnp.isfinite(frames[:6]), frames[:6], 0)
            run = functools.partial(GRU(3).apply, weights)
            return (run(frames) + jax.vmap(run, 1, 1)(frames) ** 2).mean((0, 1))

    like = jax.eval_shape(GRU(3).init, jax.random.key(0), FRAMES[:1])
    weights = jax.tree.map(lambda leaf: np.resize(FRAMES[0], leaf.shape), like)
    assert export_model(build(Recurrent), tmp_path / "model.onnx") < 1e-5


@pytest.mark.parametrize(
    ("method", "output", "error"),
    [
        (Mean, "logits", 3e-4),
        (Mean, "label", 1),
        (Mean, "score", np.nan),
        (Counter, "next_state", 2e-4),
        (Counter, "end", 1),
    ],
)
def test_a_wrong_export_fails_its_check_and_leaves_the_old_file(tmp_path, monkeypatch, method, output, error):
    def serialize(graph, right=onnx_file.serialize):
        def function(*inputs):
            outputs = graph.function(*inputs)
            return outputs | {output: outputs[output] + error}

        return right(dataclasses.replace(graph, function=function))

    monkeypatch.setattr(onnx_file, "serialize", serialize)
    (path := tmp_path / "model.onnx").write_text("mine")
    with pytest.raises(hgr.HgrError, match=f"was not written: its `{output}` differs"):
        export_model(build(method), path, force=True)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "mine"


def test_an_operation_that_cannot_be_converted_gives_one_message(tmp_path):
    class Outside(Mean):
        def apply(self, variables, frames, length=None):
            return jax.pure_callback(np.sin, frames[0, 0], frames[0, 0])

    with pytest.raises(hgr.HgrError, match=r"could not be converted .*callback"):
        export_model(build(Outside), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
