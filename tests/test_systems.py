"""What differs on Windows, macOS and Arm. The workflow runs these there, and here what Windows lacks is taken away."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path, PureWindowsPath

import generated
import numpy as np
import pytest
from packaging.requirements import Requirement

import hgr_jax as hgr
from hgr_jax import storage
from hgr_jax.apps import native
from hgr_jax.data.benchmarks import load_benchmark, prepare

TESTS = Path(__file__).parent
ROOT = TESTS.parent
PROGRAM = """
import dataclasses, os, sys
sys.path += sys.argv[1:]
import numpy as np
import local, slurm, tiny_method
import hgr_jax as hgr
from hgr_jax.cli.main import main
from hgr_jax.data.benchmarks import load_benchmark

assert not hasattr(os, "sysconf")
np.save("first.npy", [clip.frames for clip in load_benchmark("sbu", "sbu").train])
with open("sbu/s01s02/01/001/skeleton_pos.txt", "ab") as file:
    file.write(b"\\n")
assert main(["prepare", "sbu", "--data", "sbu"]) == 0  # The changed source replaces the copy.

toy, names = tiny_method.DATASET, {"a": "\\u624b", "b": "b", "c": "c"}
clips = [dataclasses.replace(clip, label=names[clip.label]) for clip in toy.train]
toy = dataclasses.replace(toy, labels=tuple(names.values()), train=clips, test=())
hgr.train(tiny_method.tiny_config(), "run", dataset=toy, method=tiny_method.Tiny)
assert local.main(["--hgr", sys.executable, "--", "train", "quickstart", "--workdir", "other"]) == 7

np.save("clip.npy", clips[0].frames)
sys.argv[1:] = ["classify", "run/model", "clip.npy", "--allow-import=tiny_method", "--format=jsonl"]
sys.exit(main())
"""


def test_preparing_training_launching_and_printing_need_nothing_of_unix(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "prepared"))
    clips = generated.sbu(tmp_path / "sbu")["train"]
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "train").write_text("raise SystemExit(7)")  # The launcher's `python train ...` runs this.
    command = [sys.executable, TESTS / "like_windows.py", "program.py", TESTS, ROOT / "launch"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    assert json.loads(done.stdout.splitlines()[-1])["label"] == "\u624b"
    assert list(tmp_path.glob("prepared/sbu/*/*.parquet*")) and (tmp_path / "run/report.html").exists()
    for frames in (np.load(tmp_path / "first.npy"), [clip.frames for clip in load_benchmark("sbu").train]):
        np.testing.assert_allclose(frames, [clip.frames for clip in clips], rtol=1e-6, atol=1e-6)


def test_a_copy_that_needs_array_record_says_so_and_is_kept(tmp_path, monkeypatch):
    pytest.importorskip("array_record")
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "prepared"))
    generated.sbu(tmp_path / "sbu")
    folder = prepare("sbu", tmp_path / "sbu")
    monkeypatch.setitem(sys.modules, "array_record", None)
    with pytest.raises(hgr.HgrError, match="needs the package array_record"):
        load_benchmark("sbu", tmp_path / "sbu")
    assert list(folder.glob("*array_record*"))


def test_a_buckets_path_is_known_in_the_form_that_windows_gives_it():
    assert storage.is_remote(PureWindowsPath("gs://bucket/run"))
    assert not storage.is_remote(PureWindowsPath("G:/runs"))


def test_mediapipe_is_left_out_only_on_linux_aarch64_and_the_message_says_why(monkeypatch):
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]["live"]
    systems = [("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64"), ("win32", "AMD64")]
    for lines in (extra, (ROOT / "requirements.txt").read_text("utf-8").splitlines()):
        (marker,) = (Requirement(line).marker for line in lines if line.startswith("mediapipe"))
        wanted = [marker.evaluate({"sys_platform": name, "platform_machine": machine}) for name, machine in systems]
        assert wanted == [True, False, True, True]
    monkeypatch.setitem(sys.modules, "mediapipe", None)
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(hgr.HgrError, match=r"aarch64.*usage metrics"):
        native.require("mediapipe")
