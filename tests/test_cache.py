"""Large folders: lazy frames, the cache behind them, and what happens when it or a file is damaged."""

import contextlib
import dataclasses
import os
import resource
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import chex
import loky
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_folders import HAND, HEADER, fill, frames, listed
from tiny_method import DATASET, Tiny, tiny_config

import hgr_jax as hgr
from hgr_jax.data import cache, lazy, simulator
from hgr_jax.data.folders import contents, layout, load_folder
from hgr_jax.data.joining import join_any, join_clips
from hgr_jax.data.types import digest

TIMED = {"frames": frames(8), "times": np.delete(np.arange(43), [5, 6, 20]) / 50}
NUMBERED = {"frames": frames(9), "frame": 100 + np.delete(np.arange(42), [3, 4])}
CLIPS = {"a/ann/1.npy": 0, "a/2.csv": 1, "b/3.npz": TIMED, "b/4.npz": NUMBERED, "b/5.npy": 2, "b/copy.npy": 2}
ROWS = "1.npy,x,3,20\n1.npy,y,25,38\n2.npz,x,10,30\n3.npz,y,110,130\n"
RECORDINGS = {"1.npy": 0, "2.npz": TIMED, "3.npz": NUMBERED, "annotations.csv": HEADER + ROWS}


@pytest.fixture(autouse=True)
def read(tmp_path, monkeypatch):
    """Makes every folder a large one, of two files a shard. Gives the names of the files as they are parsed."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(lazy, "LARGE", 1)
    monkeypatch.setattr(cache, "_SHARD_JOBS", 2)
    monkeypatch.setattr(loky, "cpu_count", lambda: 1)
    names, real = [], contents.read_recording
    monkeypatch.setattr(
        contents, "read_recording", lambda file, *a, **k: names.append(file.name) or real(file, *a, **k)
    )
    return names


def in_memory(*arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lazy, "LARGE", 2**30)
        data = load_folder(*arguments)
    assert isinstance(data.train[0].frames, np.ndarray)
    return data


def assert_alike(large, small):
    assert (large.labels, large.fps, listed(large.train)) == (small.labels, small.fps, listed(small.train))
    for one, other in zip(large.train, small.train, strict=True):
        assert lazy.is_lazy(one.frames)
        assert digest(one) == digest(other)
        np.testing.assert_array_equal(np.asarray(one.frames), other.frames, strict=True)
        np.testing.assert_array_equal(one.frames[7:][2:9], other.frames[9:16])


def shards(tmp_path):
    return sorted(tmp_path.glob("cache/**/*.bin"))


@given(st.lists(st.slices(12), max_size=3))
def test_a_lazy_array_is_sliced_as_any_other(keys):
    values = plain = frames(0, 12)
    array = lazy.Store(lambda _, start, stop: values[start:stop].copy(), (21, 3)).array(0, 12)
    for key in keys:
        array, plain = array[key], plain[key]
    assert (len(array), array.shape, array.nbytes) == (len(plain), plain.shape, plain.nbytes)
    np.testing.assert_array_equal(2 * array + array.sum(0), 2 * plain + plain.sum(0), strict=True)


@pytest.mark.parametrize("fps", [None, 30])
@pytest.mark.parametrize("files", [CLIPS, RECORDINGS])
def test_a_large_folder_is_read_once_and_equals_one_in_memory(tmp_path, read, files, fps):
    root = fill(tmp_path / "data", files)
    first, again = (load_folder(root, HAND, fps) for _ in range(2))
    assert len(read) == len(set(read)) == len(files.keys() - {"annotations.csv"})
    assert_alike(first, small := in_memory(root, HAND, fps))
    assert_alike(again, small)
    assert first.train[0].frames[5:5].sum() == 0
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(lambda at: np.asarray(again.train[0].frames[at : at + 1]), range(40)))
    np.testing.assert_array_equal(np.concatenate(pieces), small.train[0].frames)


def test_only_what_has_changed_is_read_again(tmp_path, read):
    root = fill(tmp_path / "data", CLIPS)
    load_folder(root, HAND, 30)
    before = (root / "a/ann/1.npy").stat()
    fill(root, {"a/ann/1.npy": 5, "c/new.npy": 6, "b/3.npz": TIMED | {"times": TIMED["times"] * 2}})
    os.utime(root / "a/ann/1.npy", ns=(before.st_atime_ns, before.st_mtime_ns))  # As `cp -p` leaves it.
    (root / "b/4.npz").unlink()
    read.clear()
    changed, slower = load_folder(root, HAND, 30), load_folder(root, HAND, 10)
    assert read == ["1.npy", "3.npz", "new.npy"]
    assert_alike(changed, in_memory(root, HAND, 30))
    assert_alike(slower, in_memory(root, HAND, 10))
    flat = dataclasses.replace(HAND, dimensions=2)
    assert_alike(load_folder(root, flat, 30), in_memory(root, flat, 30))


def test_another_version_of_the_reader_reads_everything_again(tmp_path, read, monkeypatch):
    root = fill(tmp_path / "data", CLIPS)
    load_folder(root, HAND, 30)
    monkeypatch.setattr(contents, "_CODE", (*contents._CODE, "errors.py"))
    load_folder(root, HAND, 30)
    assert len(read) == 2 * len(CLIPS)


def test_an_archive_is_known_by_its_files_bytes(tmp_path, read):
    for files in (CLIPS, {"b/5.npy": 7}):
        read.clear()
        data = load_folder(shutil.make_archive(tmp_path / "all", "zip", fill(tmp_path / "data", files)), HAND, 30)
    assert read == ["5.npy"]
    assert_alike(data, in_memory(tmp_path / "data", HAND, 30))


def test_small_files_that_hold_many_frames_go_to_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(lazy, "LARGE", 10**5)
    root = fill(tmp_path / "data", {"a/1.npz": {"frames": frames(0), "frame": [*range(39), 500]}})
    assert_alike(load_folder(root, HAND, 30), in_memory(root, HAND, 30))


def test_too_many_files_are_refused_before_any_is_read(tmp_path, read, monkeypatch):
    monkeypatch.setattr(layout, "MAX_FILES", 5)
    with pytest.raises(hgr.HgrError, match="more than 5 files"):
        load_folder(fill(tmp_path / "data", CLIPS), HAND, 30)
    assert not read


def test_old_and_unfinished_shards_are_deleted(tmp_path):
    old, used = (load_folder(fill(tmp_path / name, CLIPS), HAND, 30) for name in ("old", "used"))
    for file in tmp_path.glob("cache/**/*.json"):
        os.utime(file, (0, time.time() - (cache.KEPT_DAYS + 1) * 86400))
    load_folder(tmp_path / "used", HAND, 30)
    (unfinished := shards(tmp_path)[0].with_stem("unfinished")).touch()
    load_folder(fill(tmp_path / "new", CLIPS), HAND, 30)
    assert not unfinished.exists()
    assert_alike(used, in_memory(tmp_path / "used", HAND, 30))
    with pytest.raises(hgr.HgrError, match="No such file"):
        np.asarray(old.train[0].frames)


def test_two_scripts_with_no_main_guard_share_one_parallel_reading(tmp_path, read):
    root = fill(tmp_path / "data", CLIPS)
    (tmp_path / "script.py").write_text(
        "import loky, hgr_jax as hgr\n"
        "from hgr_jax.data import cache, folders, lazy\n"
        "lazy.LARGE, cache._SHARD_JOBS, loky.cpu_count = 1, 3, lambda: 2\n"
        "print('started', flush=True)\n"
        "print(len(folders.load_folder('data', hgr.get_skeleton('mediapipe'), 30).train))\n"
    )
    running = [subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, stdout=subprocess.PIPE) for _ in range(2)]
    assert [process.communicate(timeout=300)[0].split() for process in running] == [[b"started", b"5"]] * 2
    assert len(shards(tmp_path)) == 3  # Two of files, and one of what was resampled.
    data = load_folder(root, HAND, 30)
    assert not read
    assert_alike(data, in_memory(root, HAND, 30))


@pytest.mark.parametrize("fps", [None, 12])
def test_converted_frames_stay_lazy(tmp_path, fps):
    root = fill(tmp_path / "data", RECORDINGS)
    assert_alike(*(hgr.convert_dataset(load(root, HAND, 30), "shrec17", fps) for load in (load_folder, in_memory)))


def test_many_clips_are_joined_in_groups(tmp_path, monkeypatch):
    labels = ("Pinch", "Swipe Up")
    made = {f"{label}/{seed}.npy": simulator.simulate_clip(seed, label).frames for label in labels for seed in (0, 1)}
    clips = load_folder(fill(tmp_path / "data", made), HAND, 30).train
    size = sum(clip.frames.nbytes for clip in clips)
    monkeypatch.setattr(lazy, "LARGE", size - 1)
    monkeypatch.setattr("hgr_jax.data.joining.large._GROUP_BYTES", size // 2 + 1)
    monkeypatch.setattr("hgr_jax.data.joining.join._PLENTY", 2)
    small = in_memory(tmp_path / "data", HAND, 30).train
    wanted = [each for seed in (0, 1) for each in join_clips(small[seed::2], HAND, 30, seed=seed)]
    joined = join_any(clips, HAND, 30)
    assert len({each.name for each in joined}) == len(wanted)
    for one, other in zip(joined, wanted, strict=True):
        assert lazy.is_lazy(one.frames)
        assert one.events == other.events
        np.testing.assert_array_equal(one.frames, other.frames)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Trains on a large folder, streamed, and returns the metrics and the weights."""
    monkeypatch.setattr(cache, "_SHARD_JOBS", 20)
    fill(tmp_path / "data", {f"{clip.label}/{clip.name}.npy": clip.frames for clip in DATASET.train})
    config = tiny_config(data=tmp_path / "data", skeleton="leap", fps=30, device_mib=0.03, checkpoint_seconds=0)
    config.tuning_fraction, config.second.epochs = 0.5, 0

    def train(name, *callbacks):
        metrics = hgr.train(config, tmp_path / name, method=Tiny, callbacks=callbacks)
        return metrics, hgr.load(tmp_path / name / "model", method=Tiny).variables

    return train


@pytest.mark.parametrize("suffix", [".bin", ".json"])
def test_a_shard_that_is_cut_off_is_made_again(tmp_path, read, suffix):
    root = fill(tmp_path / "data", {"a/1.npy": 0, "a/2.npy": 1, "b/3.npy": 2, "b/4.npy": 3})
    data = load_folder(root, HAND, 30)
    os.truncate(shards(tmp_path)[0].with_suffix(suffix), 99)
    with pytest.raises(hgr.HgrError, match="it is cut off") if suffix == ".bin" else contextlib.nullcontext():
        np.stack([clip.frames for clip in data.train])
    data = load_folder(root, HAND, 30)
    assert len(read) == 4 + 2
    assert_alike(data, in_memory(root, HAND, 30))


def test_a_run_goes_on_after_a_shard_is_lost(tmp_path, run, read, caplog, monkeypatch):
    def harm(record):
        if (record["phase"], record["epoch"]) == ("first", 2):
            shards(tmp_path)[0].unlink()

    with pytest.raises(hgr.HgrError, match=r"\.bin cannot be read \(No such file.*Run the same command again"):
        run("broken", harm)
    read.clear()
    metrics, variables = run("broken")
    assert metrics["resumed_from_step"] > 0
    assert len(read) == 20
    assert "is missing or damaged" in caplog.text
    monkeypatch.setattr(lazy, "LARGE", 2**30)
    unbroken, weights = run("in memory")
    chex.assert_trees_all_equal(variables, weights)
    assert metrics["validation"] == unbroken["validation"]


def test_a_run_goes_on_after_an_unreadable_file(tmp_path, run, read, monkeypatch):
    file = tmp_path / "data/c/0_8.npy"
    content = file.read_bytes()
    file.write_bytes(content[:200])
    with monkeypatch.context() as patch, pytest.raises(hgr.HgrError, match=r"c/0_8\.npy is cut off"):
        patch.setattr(loky, "cpu_count", lambda: 2)
        run("run")
    file.write_bytes(content)
    read.clear()
    assert "validation" in run("run")[0]
    assert len(read) == 20  # The two shards before it were kept.


def test_a_file_that_the_system_refuses_is_not_blamed_on_the_cache(tmp_path):
    root = fill(tmp_path / "data", CLIPS)
    with socket.socket(socket.AF_UNIX) as special, contextlib.chdir(root):  # Even root cannot open this.
        special.bind("a/odd.csv")
    with pytest.raises(hgr.HgrError, match=r"a/odd\.csv cannot be read"):
        load_folder(root, HAND, 30)


def test_a_run_goes_on_after_the_cache_disk_was_full(tmp_path, run):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, limits[1]))
    try:
        with pytest.raises(hgr.HgrError, match=r"cache/hgr_jax/data cannot be written.*XDG_CACHE_HOME"):
            run("run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not shards(tmp_path)
    assert "validation" in run("run")[0]
