import concurrent.futures
import dataclasses
import functools
import gzip
import http.server
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile

import numpy as np
import pytest
import tensorflow_datasets as tfds

from hgr_jax.data.benchmarks import (
    BENCHMARKS,
    dataset_from_info,
    example_from_record,
    get_builder,
    load_benchmark,
    prepare,
    sources,
)
from hgr_jax.data.benchmarks import prepared as benchmarks
from hgr_jax.data.types import Clip, Picture, Recording
from hgr_jax.errors import HgrError
from hgr_jax.events import Event
from hgr_jax.metrics.events import score_events
from hgr_jax.skeletons import SKELETONS

FRAMES = np.random.default_rng(0).normal(size=(30, 22, 3)).astype(np.float32)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def rows(frames, separator, end=""):
    return "".join(separator.join(map(str, frame.flat)) + end + "\n" for frame in frames)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, and no link to the real servers or to Google Cloud Storage."""
    monkeypatch.delattr(tfds.core.utils.gcs_utils, "gcs_path")
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(get_builder("shrec21"), "URLS", ())
    return tmp_path / "cache"


@pytest.fixture
def shrec21(tmp_path, monkeypatch, cache):
    monkeypatch.setattr(get_builder("shrec21"), "COUNTS", {"train": 2, "test": 1})
    monkeypatch.setattr(get_builder("shrec21"), "GESTURES", {"train": 2, "test": 1})
    folder = tmp_path / "source" / "any top folder"
    write(folder / "training_set/annotations_revised_training.txt", "10;V;1;9;TAP;20;40; \r\n2;\r\n")
    write(folder / "test_set/annotations_revised.txt", "109;OK;5;15;\r\n")
    leap = np.concatenate([FRAMES[:, :20], np.full((30, 20, 4), 0.5, np.float32)], -1)
    for name in ("training_set/sequences/2", "training_set/sequences/10", "test_set/sequences/109"):
        write(folder / f"{name}.txt", rows(leap, ";", ";") + "\n")
    return folder


@pytest.fixture
def shrec17(tmp_path, monkeypatch, cache):
    monkeypatch.setattr(get_builder("shrec17"), "COUNTS", {"train": 2, "test": 1})
    folder = tmp_path / "source17"
    write(folder / "train_gestures.txt", "7 2 3 1 7 14 30\n1 1 3 2 1 1 30\n")
    write(folder / "test_gestures.txt", "14 2 5 1 14 28 30\n")
    for g, f, s, e in [(7, 2, 3, 1), (1, 1, 3, 2), (14, 2, 5, 1)]:
        write(folder / f"gesture_{g}/finger_{f}/subject_{s}/essai_{e}/skeletons_world.txt", rows(FRAMES, " "))
    return folder


@pytest.fixture
def server(tmp_path):
    """Serves `tmp_path` on loopback. A name that starts with `short` arrives in part."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, target):
            target.write(source.read(10 if self.path.startswith("/short") else -1))

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("no_proxy", "127.0.0.1")
            yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_shrec21(shrec21, capfd):
    dataset = load_benchmark("shrec21", shrec21.parent)
    assert [(r.name, r.events) for r in (*dataset.train, *dataset.test)] == [
        ("2", ()),
        ("10", (Event("V", 0, 8), Event("TAP", 19, 39))),
        ("109", (Event("OK", 4, 14),)),
    ]
    np.testing.assert_array_equal(dataset.test[0].frames, FRAMES[:, :20], strict=True)
    assert (dataset.protocol, dataset.skeleton.name, dataset.fps, len(dataset.labels)) == ("shrec21", "leap", 50, 17)
    assert capfd.readouterr().out == ""


def test_shrec17(shrec17):
    dataset = load_benchmark("shrec17", shrec17)
    assert [(clip.label, clip.subject) for clip in (*dataset.train, *dataset.test)] == [
        ("Swipe Right (whole hand)", "3"),
        ("Grab (one finger)", "3"),
        ("Shake (whole hand)", "5"),
    ]
    np.testing.assert_array_equal(dataset.train[0].frames, FRAMES, strict=True)
    assert dataset.coarse[dataset.labels.index("Swipe + (one finger)")] == "Swipe +"


def test_tfds_reads_the_prepared_copy_and_asks_no_server(shrec17, cache):
    prepare("shrec17", shrec17)
    source = tfds.data_source("shrec17", split="test", data_dir=cache, download=False)
    assert (len(source), source[0]["label"]) == (1, 27)
    assert "De Smedt" in source.dataset_info.citation
    assert "tensorflow" not in sys.modules


@pytest.mark.parametrize("name", BENCHMARKS)
def test_every_builder_gives_credit(name):
    builder = get_builder(name)
    assert builder.CITATION.startswith("@") and builder.TERMS and builder.HOMEPAGE in builder.where_to_get()


def test_the_names_need_no_tfds():
    code = "import sys, hgr_jax.data.benchmarks; print('tensorflow_datasets' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar"])
def test_archives(shrec21, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "shrec21", kind, shrec21.parent)
    assert len(load_benchmark("shrec21", archive).train) == 2
    os.truncate(archive, 300)
    with pytest.raises(HgrError, match="cut off, damaged"):
        prepare("shrec21", archive)


def test_an_unchanged_source_is_not_built_again_nor_needed(shrec21, monkeypatch):
    folder = prepare("shrec21", shrec21)
    monkeypatch.delattr(benchmarks, "_build")
    assert prepare("shrec21", shrec21) == folder
    shutil.rmtree(shrec21)
    assert load_benchmark("shrec21").test[0].name == "109"


def test_a_change_that_keeps_size_and_date_is_noticed(shrec21):
    prepare("shrec21", shrec21)
    path = shrec21 / "test_set/annotations_revised.txt"
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b";5;", b";7;"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_benchmark("shrec21", shrec21).test[0].events[0].start == 6


def test_an_interrupted_build_leaves_nothing(shrec21, cache, monkeypatch):
    def interrupt(self, examples):
        raise KeyboardInterrupt
        yield

    with monkeypatch.context() as patch:
        patch.setattr(get_builder("shrec21"), "_generate_examples", interrupt)
        with pytest.raises(KeyboardInterrupt):
            prepare("shrec21", shrec21)
    with pytest.raises(HgrError, match="not prepared"):
        load_benchmark("shrec21")
    write(cache / ".hgr/shrec21/shrec21/1.0.0/left by a killed process", "")
    assert len(load_benchmark("shrec21", shrec21).train) == 2


def test_two_processes_prepare_at_once(shrec17):
    code = (
        "import sys; from hgr_jax.data.benchmarks import prepared as b\n"
        "b.get_builder('shrec17').COUNTS = {'train': 2, 'test': 1}\n"
        "print(len(b.load_benchmark('shrec17', sys.argv[1]).train))"
    )
    with concurrent.futures.ThreadPoolExecutor() as pool:
        outputs = pool.map(subprocess.check_output, [[sys.executable, "-c", code, shrec17]] * 2)
    assert list(outputs) == [b"2\n", b"2\n"]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("test_set/sequences/109.txt", None, "has no 109.txt"),
        ("test_set/annotations_revised.txt", None, "has no annotations_revised.txt"),
        ("copy/annotations_revised.txt", "", "twice"),
        ("test_set/annotations_revised.txt", "109;POINTING;5;15;", "'POINTING' is not one of"),
        ("test_set/annotations_revised.txt", "109;", "0 gestures"),
        ("training_set/annotations_revised_training.txt", "2;V;1;9;V;11;19;", "1 train examples"),
        ("test_set/sequences/109.txt", rows(FRAMES[:3, :20], ";"), "109.txt is cut off"),
        ("test_set/sequences/109.txt", rows(FRAMES, ";"), "fits the skeleton shrec17"),
    ],
    ids=range(8),
)
def test_a_faulty_source_is_refused_and_the_good_copy_kept(shrec21, file, text, message):
    prepare("shrec21", shrec21)
    (shrec21 / file).unlink() if text is None else write(shrec21 / file, text)
    with pytest.raises(HgrError, match=message):
        load_benchmark("shrec21", shrec21)
    assert len(load_benchmark("shrec21").test[0].frames) == 30


@pytest.mark.parametrize(("line", "message"), [("14 2 5 1 14 28 31", "says 31"), ("14 2 5 1 14 27 30", "line 1")])
def test_shrec17_is_checked_against_its_lists(shrec17, line, message):
    write(shrec17 / "test_gestures.txt", line)
    with pytest.raises(HgrError, match=message):
        prepare("shrec17", shrec17)


def test_wrong_sources(shrec21, tmp_path):
    archive = shutil.make_archive(tmp_path / "other", "zip", shrec21)
    cases = [(None, "not prepared"), (tmp_path / "nowhere", "does not exist"), (shrec21, "holds no files")]
    for source, message in [*cases, (archive, r"other\.zip holds no files")]:
        with pytest.raises(HgrError, match=f"{message}.*--data"):
            prepare("shrec17", source)
    with pytest.raises(HgrError, match=r"Choose one of: .*shrec21"):
        prepare("shrec12")


def test_a_damaged_copy_says_what_to_do(shrec17):
    for path in prepare("shrec17", shrec17).glob("*array_record*"):
        path.unlink()
    with pytest.raises(HgrError, match="Delete it"):
        load_benchmark("shrec17")


@pytest.mark.parametrize("kind", ["parent", "absolute", "drive", "link"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, kind):
    names = {"parent": "../1.txt", "absolute": str(tmp_path / "1.txt"), "drive": "C:/1.txt", "link": "1.txt"}
    member = tarfile.TarInfo(names[kind])
    if kind == "link":
        member.type, member.linkname = tarfile.SYMTYPE, "../1.txt"
    with tarfile.open(tmp_path / "bad.tar", "w") as tar:
        tar.addfile(member, io.BytesIO())
    with pytest.raises(HgrError, match="refused"):
        sources.unpack(tmp_path / "bad.tar", tmp_path / "out", r"\d\.txt")
    assert not list(tmp_path.rglob("1.txt"))


@pytest.mark.parametrize(
    ("limit", "name"), [("MAX_BYTES", "{}.txt"), ("MAX_SKIPPED_BYTES", "{}.png"), ("MAX_FILES", "{}")]
)
def test_an_archive_cannot_expand_without_bound(tmp_path, monkeypatch, limit, name):
    monkeypatch.setattr(sources, limit, 2)
    with zipfile.ZipFile(tmp_path / "big.zip", "w") as zipped:
        for number in range(3):
            zipped.writestr(name.format(number), "0")
    with pytest.raises(HgrError, match="expands"):
        sources.unpack(tmp_path / "big.zip", tmp_path / "out", r"\d\.txt")


@pytest.mark.parametrize("kind", ["large file", "far more than the archive", "long name"])
def test_a_small_archive_that_declares_much_is_refused_unread(tmp_path, kind):
    """The archives stop short, so reading on would end in another message."""
    member = tarfile.TarInfo("1.txt" if kind == "large file" else "depth.png")
    member.size = 2**30
    member.type = tarfile.GNUTYPE_LONGNAME if kind == "long name" else tarfile.REGTYPE
    (tmp_path / "bomb.tgz").write_bytes(gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(2**21)))
    with pytest.raises(HgrError, match="damaged" if kind == "long name" else "expands") as refusal:
        sources.unpack(tmp_path / "bomb.tgz", tmp_path / "out", r"\d\.txt")
    assert kind != "long name" or "too long" in str(refusal.value.__cause__)


def test_an_oversized_file_is_refused_unread(shrec21, monkeypatch):
    os.truncate(shrec21 / "test_set/sequences/109.txt", sources.MAX_FILE_BYTES + 1)
    monkeypatch.delattr(sources, "fingerprint")
    with pytest.raises(HgrError, match=r"109\.txt is over the limit"):
        prepare("shrec21", shrec21)


def test_download(shrec21, tmp_path, server, monkeypatch):
    for name in ("training_set", "test_set"):
        shutil.make_archive(tmp_path / name, "zip", shrec21 / name)
    shutil.copy(tmp_path / "test_set.zip", tmp_path / "short.zip")
    for name, message in {"missing": "404", "short": "only 10 of"}.items():
        monkeypatch.setattr(get_builder("shrec21"), "URLS", (f"{server}/{name}.zip",))
        with pytest.raises(HgrError, match=f"Could not download.*{message}.*--data"):
            prepare("shrec21")
    monkeypatch.setattr(get_builder("shrec21"), "URLS", (f"{server}/training_set.zip", f"{server}/test_set.zip"))
    assert [recording.name for recording in load_benchmark("shrec21").train] == ["2", "10"]


def manual(folder, **more):
    return {"download_config": tfds.download.DownloadConfig(manual_dir=folder, **more)}


def test_tfds_downloads_and_prepares_by_itself_and_its_copy_is_accepted(shrec21, cache, tmp_path, server, monkeypatch):
    names = ("training_set", "test_set")
    for name in names:
        shutil.make_archive(tmp_path / name, "zip", shrec21 / name)
    monkeypatch.setattr(get_builder("shrec21"), "URLS", tuple(f"{server}/{name}.zip" for name in names))
    write(cache / "downloads/manual/training_set.zip", "SHREC'22's has this name too")
    source = tfds.data_source("shrec21", split="test", data_dir=cache)
    assert example_from_record(source[0], source.dataset_info.metadata["labels"]).events == (Event("OK", 4, 14),)
    assert not list((cache / "shrec21").rglob("*.zip"))
    monkeypatch.delattr(benchmarks, "_build")
    assert len(load_benchmark("shrec21").train) == 2


def test_official_archives_are_found_by_their_own_names(tmp_path):
    write(tmp_path / "DHG2016.zip", "not empty")
    (tmp_path / "HandGestureDataset_SHREC2017.rar").write_bytes(b"Rar!\x1a\x07\x00")
    with pytest.raises(HgrError, match=r"DHG2016\.zip is cut off"):
        load_benchmark("dhg", tmp_path)
    with pytest.raises(HgrError, match=r"SHREC2017\.rar is a RAR archive.*Unpack it"):
        load_benchmark("shrec17", tmp_path)


@pytest.mark.parametrize("place", ["shrec17", "shrec17.zip", "HandGestureDataset_SHREC2017.zip", "any folder"])
def test_tfds_finds_a_benchmark_in_its_manual_folder(shrec17, cache, place):
    folder = cache / "downloads/manual"
    with pytest.raises(HgrError, match=f"no official download.*http.*{folder / 'shrec17'}"):
        tfds.data_source("shrec17", data_dir=cache)
    if place.endswith(".zip"):
        shutil.make_archive(folder / place.removesuffix(".zip"), "zip", shrec17)
    else:
        shutil.copytree(shrec17, folder / place)
    if place != "any folder":
        write(folder / "another data set/train_gestures.txt", "")
    assert len(load_benchmark("shrec17").train) == 2
    assert len(tfds.data_source("shrec17", data_dir=cache / "2", download_and_prepare_kwargs=manual(folder))) == 2
    assert "manual_dir/shrec17" in get_builder("shrec17_swipes").MANUAL_DOWNLOAD_INSTRUCTIONS


def test_tfds_prepares_a_subset_with_its_parent_and_neither_is_built_again(shrec17, cache, monkeypatch):
    write(shrec17 / "test_gestures.txt", "7 2 3 1 7 14 30\n")
    monkeypatch.setattr(get_builder("shrec17_swipes"), "COUNTS", {"train": 1, "test": 1})
    tfds.builder("shrec17_swipes", data_dir=cache).download_and_prepare(**manual(shrec17))
    monkeypatch.delattr(benchmarks, "_build")
    assert load_benchmark("shrec17_swipes", shrec17).train[0].label == "Swipe Right (whole hand)"


def test_a_copy_that_tfds_cut_short_or_wrote_for_tensorflow_is_refused(shrec17, cache):
    tfds.builder("shrec17", data_dir=cache).download_and_prepare(**manual(shrec17, max_examples_per_split=1))
    with pytest.raises(HgrError, match="1 of the 2 train examples"):
        load_benchmark("shrec17")
    path = cache / "shrec17/1.0.0/dataset_info.json"
    path.write_text(path.read_text().replace("array_record", "tfrecord"))
    with pytest.raises(HgrError, match="format tfrecord"):
        load_benchmark("shrec17")


@pytest.mark.parametrize("missing", [(), ("metadata.json",), ("metadata.json", "source.sha256")], ids=len)
def test_a_copy_describes_itself_though_older_ones_lack_files(shrec17, cache, missing):
    folder = prepare("shrec17", shrec17)
    stored = json.loads((folder / "metadata.json").read_text())
    assert (stored["fps"], stored["skeleton"]["joints"][0], stored["coarse"][:3]) == (
        30,
        "wrist",
        ["Grab", "Grab", "Tap"],
    )
    for name in missing:
        (folder / name).unlink()
    wanted = vars(dataclasses.replace(load_benchmark("shrec17"), train=(), test=()))
    info = tfds.data_source("shrec17", split="test", data_dir=cache).dataset_info
    assert info.metadata == stored
    for each in (info, pickle.loads(pickle.dumps(info)), tfds.builder_from_directory(folder).info):
        assert vars(dataset_from_info(each)) == wanted


@pytest.mark.parametrize("name", BENCHMARKS)
def test_the_metadata_is_there_before_any_download(cache, name):
    builder = get_builder(name)
    dataset = dataset_from_info(tfds.builder(name, data_dir=cache).info)
    for key in ("skeleton", "fps", "labels", "coarse", "protocol", "folds"):
        assert getattr(dataset, key) == getattr(builder, key.upper())


@pytest.mark.parametrize("has_events", [False, True])
def test_a_users_own_tfds_data_set_states_its_skeleton_and_rate(has_events):
    def info(**metadata):
        features = {"label": tfds.features.ClassLabel(names=["wave", "stop"])}
        return tfds.core.DatasetInfo(
            builder=tfds.core.DatasetIdentity("own", tfds.core.Version("1.0.0"), "nowhere", "own"),
            features=tfds.features.FeaturesDict(
                {"events": tfds.features.Sequence(features)} if has_events else features
            ),
            metadata=tfds.core.MetadataDict(metadata) or None,
        )

    dataset = dataset_from_info(info(skeleton="leap", fps=60))
    assert (dataset.skeleton, dataset.fps, dataset.labels) == (SKELETONS["leap"], 60, ("wave", "stop"))
    with pytest.raises(HgrError, match="own does not state its skeleton or fps"):
        dataset_from_info(info())


def test_records_as_users_write_them():
    labels, span = ("7", "stop"), {"label": 1, "start": 2, "end": 5}
    for label in (0, np.int64(0), np.array(0), "7", b"7", np.array("7")):
        clip = example_from_record({"frames": FRAMES.tolist(), "label": label, "subject": 3}, labels, name="a")
        assert (type(clip), clip.name, clip.label, clip.subject) == (Clip, "a", "7", "3")
        np.testing.assert_array_equal(clip.frames, FRAMES, strict=True)
    for events in ([span], {key: np.array([value]) for key, value in span.items()}):
        whole = example_from_record({"name": "é".encode(), "subject": None, "frames": FRAMES, "events": events}, labels)
        assert (type(whole), whole.name, whole.subject, whole.events) == (Recording, "é", None, (Event("stop", 2, 5),))
    assert type(example_from_record({"image": np.zeros((2, 2, 3), np.uint8), "label": 1}, labels)) is Picture


@pytest.mark.parametrize(
    ("record", "message"),
    [
        *(({"frames": FRAMES, "label": label}, "none of the 2 labels") for label in (-1, 2, "clap")),
        ({"frames": FRAMES}, "has no 'label'"),
        ({"joints": FRAMES, "label": 0}, "has no 'frames'"),
        ({"frames": FRAMES, "events": [{"label": 0, "start": 0.5, "end": 1.5}]}, "frame numbers"),
        ((FRAMES, 0), "is a dictionary"),
    ],
)
def test_a_faulty_record_is_named(record, message):
    with pytest.raises(HgrError, match=f"'seven' is no example.*{message}"):
        example_from_record(record, ("wave", "stop"), name="seven")


def test_real_shrec21(real_data):
    dataset = load_benchmark("shrec21", real_data / "shrec21.tar.xz")
    assert [recording.name for recording in (*dataset.train, *dataset.test)] == [str(n) for n in range(1, 181)]
    truth = {recording.name: recording.events for recording in dataset.test}
    scores = score_events(truth, truth, dataset.protocol)
    assert [round(scores[key], 4) for key in ("detection_rate", "false_positive_rate", "jaccard")] == [0.9926, 0, 1]


def test_real_shrec17(real_data):
    dataset = load_benchmark("shrec17", real_data / "shrec17.tar.xz")
    assert (len(dataset.train), len(dataset.test)) == (1960, 840)
    assert {clip.label for clip in dataset.test} == set(dataset.labels)
    assert not {clip.subject for clip in dataset.train} & {clip.subject for clip in dataset.test}
    swipes = [clip.name for clip in dataset.test if 7 <= int(clip.name.split("/")[0].removeprefix("gesture_")) <= 13]
    assert [clip.name for clip in load_benchmark("shrec17_swipes").test] == swipes
