"""The benchmarks beyond SHREC'21 and SHREC'17, on synthetic files in their official layouts."""

import contextlib
import functools
import logging
import os
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib

import generated
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.io
from PIL import Image

from hgr_jax.config import load_config
from hgr_jax.data import benchmarks
from hgr_jax.data.benchmarks import get_builder, load_benchmark, prepare, sources
from hgr_jax.data.builders import _matlab
from hgr_jax.data.feed.room import Room
from hgr_jax.data.task import make_task
from hgr_jax.data.types import Clip, Picture
from hgr_jax.errors import HgrError
from hgr_jax.experiments import datasets
from hgr_jax.methods import get_method

HAND = " ".join(f"0.5 {joint} 2" for joint in range(22)) + "\n"
ROW22 = ";".join(["0.5"] * 78) + ";\n"
VIDEO = "1CM1_1_R_#1"
PICTURE = "Zoom/20200218-131108.726975-Zoom.png"


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    """One cache for the module, and no link to the real servers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFDS_DATA_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(get_builder("cnr"), "COUNTS", {"train": 2})
        patch.delattr(sources, "download")
        yield benchmarks.data_dir()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Gives the folder of a benchmark's generated files, and the examples in them."""

    @functools.cache
    def make(name):
        folder = tmp_path_factory.mktemp(name)
        return folder, generated.WRITERS[name](folder / "any top folder")

    return make


@contextlib.contextmanager
def changed(folder, file, content):
    """Removes a file, gives it other text, or passes it to a function, for a while."""
    path = folder / "any top folder" / file
    before = path.read_bytes() if path.exists() else None
    if callable(content):
        content(path)
    else:
        path.unlink() if content is None else generated.write(path, content)
    try:
        yield
    finally:
        path.unlink() if before is None else path.write_bytes(before)


def assert_same(dataset, splits):
    for split in ("train", "test"):
        for got, wanted in zip(getattr(dataset, split), splits.get(split, ()), strict=True):
            key = "image" if isinstance(wanted, Picture) else "frames"
            assert vars(got) | {key: None} == vars(wanted) | {key: None}
            ours, theirs = getattr(got, key), getattr(wanted, key)
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            assert np.allclose(ours, theirs, rtol=1e-6, atol=1e-6, equal_nan=True), got.name


@pytest.mark.parametrize("name", generated.WRITERS)
def test_the_prepared_copy_holds_what_was_generated(source, name):
    folder, splits = source(name)
    dataset = load_benchmark(name, folder)
    assert_same(dataset, splits)
    if dataset.folds:
        sizes = [sum(clip.subject in fold for clip in dataset.train) for fold in dataset.folds]
        assert sizes == {"sbu": [55, 52, 56, 54, 65], "dhg": [140] * 20}[name]
    assert bool(dataset.folds) == (name in ("sbu", "dhg"))


def test_ipn_is_read_from_its_two_archives_past_the_usual_limit(source, tmp_path, monkeypatch):
    folder, splits = source("ipn")
    for name, parts in {"annotations": ("splits", "temporal_annotations"), "landmarks_GT": ("landmarks_gt",)}.items():
        with zipfile.ZipFile(tmp_path / f"IPN_HandS_{name}.zip", "w") as archive:
            for file in (file for part in parts for file in folder.glob(f"*/{part}/*")):
                archive.write(file, f"{file.parent.name}/{file.name}")
    monkeypatch.setattr(sources, "MAX_BYTES", 1000)
    assert_same(load_benchmark("ipn", tmp_path), splits)


def test_lmdhg_is_cut_from_its_recordings(source):
    folder, splits = source("lmdhg_streams")
    clips = {
        split: [
            Clip(f"{whole.name}/{event.start}", whole.frames[event.start : event.end], event.label, whole.name)
            for whole in recordings
            for event in whole.events
        ]
        for split, recordings in splits.items()
    }
    assert_same(load_benchmark("lmdhg", folder), clips)


def test_a_subset_is_made_from_its_parent_and_follows_it(source, cache, monkeypatch):
    folder, splits = source("dhg")
    prepare("dhg", folder)
    with monkeypatch.context() as patch:
        patch.delattr(benchmarks.published, "obtain")
        swipes = load_benchmark("dhg_swipes")
    assert_same(swipes, {"train": splits["train"][1200:2600]})
    assert (len(swipes.labels), len(set(swipes.coarse)), len(swipes.folds)) == (14, 7, 20)

    with changed(folder, "gesture_7/finger_1/subject_1/essai_1/skeleton_world.txt", HAND * 6):
        prepare("dhg", folder)
    assert load_benchmark("dhg_swipes").train[0].frames[..., 0].tolist() == [[0.5] * 22] * 4
    shutil.rmtree(cache / "dhg")
    assert len(load_benchmark("dhg_swipes").train) == 1400


def test_tfds_reads_the_prepared_copies_in_a_new_process(source):
    names = {"shrec22": 144, "fpha": 600, "lmdhg_streams": 35, "lmdhg": 415, "sbu": 282, "cnr": 2}
    for name in names:
        prepare(name, source(name if name in generated.WRITERS else "lmdhg_streams")[0])
    code = (
        "import sys, tensorflow_datasets as tfds\n"
        "from hgr_jax.data.benchmarks import prepared as benchmarks\n"
        "for name in sys.argv[1:]:\n"
        "    benchmarks.get_builder(name)\n"
        "    source = tfds.data_source(name, split='train', download=False)\n"
        "    print(len(source), source[0]['image' if name == 'cnr' else 'frames'].ndim)\n"
    )
    output = subprocess.check_output([sys.executable, "-c", code, *names], text=True)
    assert output == "".join(f"{count} 3\n" for count in names.values())


@pytest.mark.parametrize(
    ("name", "parts"), [("shrec22", ["training_set", "test_set"]), ("fpha", ["Hand_pose_annotation_v1"])]
)
def test_official_archives_with_a_file_beside_them(source, tmp_path, name, parts):
    folder, splits = source(name)
    for part in parts:
        shutil.make_archive(tmp_path / part, "zip", folder / "any top folder" / part)
    with pytest.raises(HgrError, match=f"has no {get_builder(name).LOOSE_FILE}"):
        prepare(name, tmp_path)
    shutil.copy(folder / "any top folder" / get_builder(name).LOOSE_FILE, tmp_path)
    assert_same(load_benchmark(name, tmp_path), splits)


def test_shrec22_reports_another_rate(source, caplog):
    folder, _ = source("shrec22")
    text = "".join(f"{frame};{frame / 50};{ROW22}" for frame in range(50))
    with changed(folder, "test_set/3.txt", text), caplog.at_level(logging.WARNING):
        prepare("shrec22", folder)
    [message] = caplog.messages
    assert "3.txt has 50 frames a second" in message


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


def lmdhg(joints=46, labels=("C",), spans=((1, 5),)):
    return functools.partial(generated.write_lmdhg, frames=np.ones((9, joints, 3)), labels=labels, spans=spans)


def huge_cell_array(path):
    """A small file that declares a thousand million cells."""
    scipy.io.savemat(path, {"skeleton": generated.cells([1.0] * 7)})
    path.write_bytes(path.read_bytes().replace(struct.pack("<ii", 7, 1), struct.pack("<ii", 10**9, 1)))


def huge_picture(path):
    """A small file that declares ten thousand million pixels."""
    content, header = path.read_bytes(), b"IHDR" + struct.pack(">II", 100_000, 100_000) + bytes([8, 6, 0, 0, 0])
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])


DHG_CLIP = "gesture_1/finger_1/subject_1/essai_1/skeleton_world.txt"
DHG_TRIMS = "informations_troncage_sequences.txt"
FPHA_CLIP = "Hand_pose_annotation_v1/Subject_1/charge_cell_phone/1/skeleton.txt"
FPHA_SPLITS = "data_split_action_recognition.txt"
FAULTS = [
    ("shrec22", "training_set/1.txt", None, "has no 1.txt"),
    ("shrec22", "training_set/1.txt", "".join(f"{n};0.{n};{ROW22}" for n in range(9)), "1.txt is cut off"),
    ("shrec22", "training_set/1.txt", ROW22 * 50, "line 1: expected a frame, a time"),
    ("shrec22", "training_set/1.txt", f"1;0.1;{ROW22}0;0.2;{ROW22}", "line 2: the first column"),
    ("shrec22", "training_set/1.txt", f"0;0.1;{ROW22}999999999999;0.2;{ROW22}", "line 2: the first column"),
    ("shrec22", "training_set/annotations.txt", "1;TAP;1;5;", "'TAP' is not one of"),
    ("shrec22", "test_annotations_fixed.txt", "1;V;1;5;", "1 gestures in place of 576"),
    ("dhg", DHG_TRIMS, "15 1 1 1 0 3\n", "line 1: expected gesture"),
    ("dhg", DHG_TRIMS, "1 1 1 1 0 3\n", "1 train examples, but dhg has 2800"),
    ("dhg", DHG_CLIP, HAND * 4, "is cut off: it has 4 frames"),
    ("fpha", FPHA_CLIP, None, "has no Subject_1/charge_cell_phone/1/skeleton.txt"),
    ("fpha", FPHA_CLIP, "", "has no frames"),
    ("fpha", FPHA_SPLITS, "Training 1\nSubject_1/juggle/1 0\n", "line 2: expected"),
    ("lmdhg_streams", "DataFile1.mat", None, "has no DataFile1.mat"),
    ("lmdhg_streams", "DataFile1.mat", halve, "cut off, damaged"),
    ("lmdhg_streams", "DataFile1.mat", "text" * 100, "no MATLAB 5 file"),
    ("lmdhg_streams", "DataFile1.mat", lambda path: scipy.io.savemat(path, {"x": 1}), "no variable 'skeleton'"),
    ("lmdhg_streams", "DataFile1.mat", lmdhg(joints=23), "46 x 3"),
    ("lmdhg_streams", "DataFile1.mat", lmdhg(labels=("C", "C")), "for each row"),
    ("lmdhg_streams", "DataFile1.mat", lmdhg(labels=("WAVE",)), "'WAVE' is not one of"),
    ("lmdhg_streams", "DataFile1.mat", lmdhg(spans=((0, 5),)), "frames count from 1"),
    ("lmdhg_streams", "DataFile1.mat", lmdhg(spans=((10, 15),)), "9 frames end before"),
    ("lmdhg_streams", "DataFile1.mat", huge_cell_array, "expands to more than"),
    ("sbu", "s01s02/01/001/skeleton_pos.txt", None, "281 train examples"),
    ("sbu", "s01s02/01/001/skeleton_pos.txt", halve, "cut off"),
    ("sbu", "s01s02/00/001/skeleton_pos.txt", "", "PAIR/CLASS/TAKE"),
    ("sbu", "copy/s01s02/01/001/skeleton_pos.txt", "", "twice"),
    ("cnr", PICTURE, None, "1 train examples"),
    ("cnr", PICTURE, halve, "cut off, damaged"),
    ("cnr", PICTURE, "text", "no PNG"),
    ("cnr", PICTURE, lambda path: Image.new("RGB", (216, 384)).save(path), "is 216x384"),
    ("cnr", PICTURE, huge_picture, "is 100000x100000"),
    ("ipn", "splits/train_list.txt", "video\n", "line 1: expected a video's name"),
    ("ipn", f"landmarks_gt/{VIDEO}.json", None, f"has no landmarks_gt/{VIDEO}.json"),
    ("ipn", f"landmarks_gt/{VIDEO}.json", halve, "not valid JSON"),
    ("ipn", f"landmarks_gt/{VIDEO}.json", f'{{"{VIDEO}_000000.jpg": {{}}}}', f"lacks '{VIDEO}_000001.jpg'"),
    ("ipn", f"landmarks_gt/{VIDEO}.json", "{}", "never shows the right hand"),
    ("ipn", f"temporal_annotations/{VIDEO}.txt", "15, 1, 8\n", "line 1: expected a class from 0 to 14"),
    ("ipn", f"temporal_annotations/{VIDEO}.txt", "1, 1, 4\n2, 4, 8\n", "line 2: .* the first frame 5"),
    ("ipn", f"temporal_annotations/{VIDEO}.txt", "1, 1, 4\n", "covers 4 frames, but its video has 8"),
]


@pytest.mark.parametrize(
    ("name", "file", "content", "message"), FAULTS, ids=[f"{fault[0]}: {fault[-1]}" for fault in FAULTS]
)
def test_a_faulty_source_is_refused(source, name, file, content, message):
    folder, _ = source(name)
    with changed(folder, file, content), pytest.raises(HgrError, match=message):
        prepare(name, folder)


def test_a_matlab_file_cannot_inflate_without_bound(tmp_path, monkeypatch):
    path = tmp_path / "small.mat"
    scipy.io.savemat(path, {"skeleton": generated.cells([np.zeros(2**18)])}, do_compression=True)
    assert path.stat().st_size < 2**14
    monkeypatch.setattr(_matlab, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(HgrError, match="expands to more than 1 MiB"):
        _matlab.read_matlab(path, ["skeleton"], "")


@pytest.mark.parametrize("name", benchmarks.BENCHMARKS)
def test_a_wrong_folder_is_told_where_to_get_the_data(tmp_path, name):
    generated.write(tmp_path / "notes.txt", "")
    with pytest.raises(HgrError, match=r"holds no files of .*Get .* from http"):
        prepare(name, tmp_path)


TEMPORAL = {"width": 8, "stages": 1, "frames": 4, "branches": ("path+pose",), "dtype": "float32"}
TINY = {
    "streaming_shrec22": ("shrec22", {"width": 8, "layers": 1, "chunk": 1.0}),
    "temporal_dhg": ("dhg", TEMPORAL),
    "temporal_fpha": ("fpha", TEMPORAL),
    "temporal_lmdhg": ("lmdhg_streams", TEMPORAL),
}


@pytest.mark.parametrize("name", TINY)
def test_a_few_steps_lower_the_loss(source, name):
    """Plain descent on one unaugmented batch, since compiling a whole run takes several times as long."""
    benchmark, tiny = TINY[name]
    config = load_config(name, tiny | {"data": str(source(benchmark)[0])})
    dataset = datasets.load_dataset(config)
    method = get_method(config.method)(config, make_task(config, dataset))
    phase, key = method.phases()[0], jax.random.key(0, impl="rbg")

    @jax.jit
    def descend(data):
        batch = jax.vmap(lambda index, key: phase.sample(data, index, key, False))(
            jnp.arange(8), jax.random.split(key, 8)
        )
        variables = method.init(key)

        @jax.value_and_grad
        def loss(params):
            return phase.loss(variables | {"params": params}, batch, key, False)[0]["loss"].mean()

        def step(params, _):
            value, gradients = loss(params)
            return jax.tree.map(lambda weight, gradient: weight - 0.01 * gradient, params, gradients), value

        return jax.lax.scan(step, variables["params"], length=4)[1]

    assert (np.diff(descend(method.pack(dataset.train[:8], Room()))) < 0).all()


def test_real_sbu(real_data):
    dataset = load_benchmark("sbu", real_data / "sbu.tar.xz")
    assert [sum(clip.subject in fold for clip in dataset.train) for fold in dataset.folds] == [55, 52, 56, 54, 65]
    frames, joint = np.concatenate([clip.frames for clip in dataset.train]), dataset.skeleton.joints.index
    for body in ("first", "second"):
        height = np.median(frames[:, joint(f"{body}_head")] - frames[:, joint(f"{body}_left_foot")], axis=0)
        assert 1200 < height[1] < 1800 and abs(height[0]) < 200
