import json
import shutil
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgr_jax.data.checks import check_classes, with_checked_frames
from hgr_jax.data.folders import contents, load_folder
from hgr_jax.data.splits import hold_out
from hgr_jax.data.types import Clip, Dataset, Recording, digest
from hgr_jax.errors import HgrError
from hgr_jax.events import Event
from hgr_jax.skeletons import SKELETONS

HAND = SKELETONS["mediapipe"]
HEADER = "file,label,start,end\n"


def frames(seed, length=40, joints=21):
    return np.random.default_rng(seed).normal(size=(length, joints, 3)).astype(np.float32)


def fill(root, files):
    """Writes text as it is, an array as a recording, and a number as the random recording of that seed."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = frames(content) if isinstance(content, int) else content
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        elif isinstance(content, dict):
            np.savez(path, **content)
        elif path.suffix.lower() == ".npy":
            with path.open("wb") as file:
                np.save(file, content)
        else:
            np.savetxt(path, content.reshape(len(content), -1), delimiter=",")
    return root


@pytest.fixture
def load(tmp_path):
    return lambda files, skeleton=HAND, fps=30: load_folder(fill(tmp_path / "data", files), skeleton, fps)


def listed(examples):
    return [(each.name, getattr(each, "label", None) or each.events, each.subject) for each in examples]


def test_clips_with_labels_subjects_and_strays(load, caplog):
    clips = {"Zoom/Ann/1.NPY": 0, "tap/ann/2.csv": 1, "tap/b.npy": 2, "BackGround/1.npy": 3}
    litter = ".DS_Store tap/._b.npy tap/Thumbs.db __MACOSX/tap/b.npy README.md tap/notes.txt tap/~$2.csv .git/a.json"
    results = {"runs/one/run.json": "{}", "runs/one/model/model.json": "{}"}
    data = load(clips | dict.fromkeys([*litter.split(), "tap/b.mp4", "loose.csv"], "x") | results)
    assert data.labels == ("background", "tap", "Zoom")
    assert listed(data.train) == [
        ("BackGround/1.npy", "background", None),
        ("Zoom/Ann/1.NPY", "Zoom", "ann"),
        ("tap/ann/2.csv", "tap", "ann"),
        ("tap/b.npy", "tap", None),
    ]
    np.testing.assert_array_equal(data.train[2].frames, frames(1))
    assert not data.test
    assert "loose.csv, tap/b.mp4 passed over" in caplog.text


def test_an_accent_is_one_label_however_it_is_stored(load):
    apart = unicodedata.normalize("NFD", "café")
    assert load({f"train/{apart}/1.npy": 0, "test/café/1.npy": 1}).labels == ("café",)


def test_splits(load, caplog):
    data = load({"Train/a/1.npy": 0, "val/a/1.npy": 1, "test/a/1.npy": 2, "test/background/1.npy": 3})
    assert [len(data.train), len(data.test)] == [2, 2]
    assert "pooled" in caplog.text


def test_a_gesture_may_be_called_train(load):
    assert load({"train/1.npy": 0, "test/1.npy": 1, "car/1.npy": 2}).labels == ("car", "test", "train")


def test_the_description_gives_skeleton_rate_and_labels(load):
    described = {"skeleton": "flat.json", "fps": 25, "labels": {"up_down": "up/down", "a2": "A"}}
    files = {"dataset.json": json.dumps(described), "flat.json": '{"like": "mediapipe", "dimensions": 2}'}
    data = load(files | {"up_down/1.npy": frames(0)[..., :2], "a/1.npy": 1, "a2/1.npy": 2}, None, None)
    assert (data.skeleton.dimensions, data.fps, data.labels) == (2, 25, ("A", "a", "up/down"))


def test_annotated_recordings(load, caplog):
    table = "File;Label;Start;End;Subject\nB.NPY;wave;30;45;Bo\nb;tap;3;9;\nday\\a.npy;Background;0;5;Al\nidle;;;;Al\n"
    data = load({"Annotations.CSV": table, "b.npy": 0, "day/a.npy": 1, "idle.csv": 2, "README.txt": "x"})
    assert data.labels == ("tap", "wave")
    events = (Event("tap", 3, 9), Event("wave", 30, 40))
    assert listed(data.train) == [("b.npy", events, "bo"), ("day/a.npy", (), "al"), ("idle.csv", (), "al")]
    assert "wave from 30 to 45 is cut" in caplog.text


@pytest.mark.parametrize(
    "tables",
    [
        {"annotations.csv": HEADER + "train/a.npy,x,1,2\ntest/a.npy,x,3,4\n"},
        {"train/annotations.csv": HEADER + "a.npy,x,1,2\n", "test/annotations.csv": HEADER + "a.npy,x,3,4\n"},
    ],
)
def test_split_recordings(load, tables):
    data = load(tables | {"train/a.npy": 0, "test/a.npy": 1})
    assert [each.events for each in (*data.train, *data.test)] == [(Event("x", 1, 2),), (Event("x", 3, 4),)]


def test_times_set_the_rate_and_move_the_events(load):
    times = np.arange(121) / 60
    moving = {"frames": frames(0, 1) + np.float32(times)[:, None, None], "times": 7 + times}
    files = {"annotations.csv": HEADER + "a.npz,x,30,90\n", "a.npz": moving}
    assert load(files, fps=None).fps == 60
    [recording] = load(files, fps=20).train
    assert recording.events == (Event("x", 10, 30),)
    np.testing.assert_allclose(recording.frames, moving["frames"][::3], atol=1e-5)


def test_what_is_assumed_is_said(load, caplog):
    data = load({"a/1.npy": frames(0, joints=20)}, None, None)
    assert (data.skeleton.name, data.fps) == ("leap", 30)
    assert "read as leap" in caplog.text
    assert "30 fps is assumed" in caplog.text


def test_21_joints_need_a_name(load):
    with pytest.raises(HgrError, match=r"mediapipe and fpha and leapc.*--skeleton"):
        load({"a/1.npy": 50 * frames(0)}, None)
    assert load({"a/1.npy": frames(0) / 10}, None).skeleton == HAND  # Too small for millimetres.


def test_a_copy_is_read_once(load, caplog):
    assert len(load({"a/1.npy": 0, "a/1 (copy).csv": 0, "a/2.npy": 1}).train) == 2
    assert "is a copy of" in caplog.text


def annotated(rows):
    return {"annotations.csv": HEADER + rows, "a.npy": 0}


REFUSALS = {
    "neither clips nor annotations.csv": {"1.npy": 0},
    "2.csv.* no frames": {"a/1.npy": 0, "a/2.csv": "recorded on Monday"},
    "2.npy has no tracked frame": {"a/1.npy": 0, "a/2.npy": np.zeros((5, 21, 3))},
    "2.npy has shape.*leap": {"a/1.npy": 0, "a/2.npy": frames(1, joints=20)},
    "'Tap' and 'tap' differ only in case": annotated("a.npy,tap,1,2\na.npy,Tap,3,4\n"),
    "in both training and test": {"train/a/1.npy": 0, "test/a/2.npy": 0},
    "labelled differently": {"a/1.npy": 0, "b/1.npy": 0},
    "b is only in the test split": {"train/a/1.npy": 0, "test/b/1.npy": 1},
    "old beside train/": {"train/a/1.npy": 0, "old/a/1.npy": 1},
    "no gesture to train on": {"background/1.npy": 0},
    "same layout": {"train/a/1.npy": 0, "test/annotations.csv": HEADER + "a,a,1,2\n", "test/a.npy": 1},
    "does not mention b.npy": annotated("a.npy,x,1,2\n") | {"b.npy": 1},
    "names 'c.npy', which is not in": annotated("a.npy,x,1,2\nc.npy,x,1,2\n"),
    "could be .*a.csv or .*a.npy": annotated("a,x,1,2\n") | {"a.csv": 1},
    "x from 1 to 9 overlaps y from 8 to 12": annotated("a.npy,y,8,12\na.npy,x,1,9\n"),
    "has 40 frames, but annotations.csv has x from 900": annotated("a.npy,x,900,1400\n"),
    "1.npz: The first frames are 33 s apart": {"a/1.npz": {"frames": frames(0), "times": 33 * np.arange(40)}},
    "dataset.json: expected": {"dataset.json": '{"fps": "fast"}', "a/1.npy": 0},
    "dataset.json: There is no skeleton named 'kinect'": {"dataset.json": '{"skeleton": "kinect"}', "a/1.npy": 0},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(load, message):
    with pytest.raises(HgrError, match=message):
        load(REFUSALS[message])


def test_too_much_data_is_refused(load, monkeypatch):
    monkeypatch.setattr(contents, "MAX_TOTAL_BYTES", frames(0).nbytes)
    with pytest.raises(HgrError, match="over the limit"):
        load({"a/1.npy": 0, "a/2.npy": 1})


def test_a_link_back_is_not_followed_for_ever(tmp_path):
    (fill(tmp_path, {"a/1.npy": 0}) / "a" / "up").symlink_to(tmp_path)
    assert len(load_folder(tmp_path, HAND, 30).train) == 1


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_reads_like_its_folder(tmp_path, kind):
    folder = fill(tmp_path / "packed" / "mine", {"a/1.npy": 0, "b/1.npy": 1})
    fill(tmp_path / "packed", {"__MACOSX/mine/._a": "x"})
    archive = shutil.make_archive(tmp_path / "good", kind, tmp_path / "packed")
    assert listed(load_folder(archive, HAND, 30).train) == listed(load_folder(folder, HAND, 30).train)
    fill(folder, {"b/2.npy": "broken"})
    archive = shutil.make_archive(tmp_path / "bad", kind, tmp_path / "packed")
    with pytest.raises(HgrError, match=f"^{archive}/mine/b/2.npy is cut off"):
        load_folder(archive, HAND, 30)


@given(
    bounds=st.lists(st.integers(0, 40), min_size=2, max_size=8, unique=True).map(sorted),
    label=st.text('aZé挥👍,;"=-/ ', min_size=1, max_size=6).map(lambda text: " ".join(text.split())).filter(bool),
    separator=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    top=st.sampled_from(["", "\ufeff", "My gestures\n"]),
    order=st.permutations(range(5)),
    spell=st.sampled_from([str, str.upper, str.title]),
    form=st.sampled_from(["NFC", "NFD"]),
)
def test_any_spelling_of_the_annotations_gives_the_same_events(
    tmp_path_factory, bounds, label, separator, newline, top, order, spell, form
):
    events = tuple(Event(label, start, end) for start, end in zip(bounds[::2], bounds[1::2], strict=False))
    quoted = '"' + label.replace('"', '""') + '"'
    rows = [[spell(name) for name in ("file", "label", "start", "end", "remark")], ["idle.npy", "", "", "", "none"]]
    rows += [[spell("été.npy"), quoted, event.start, event.end, "good"] for event in reversed(events)]
    text = top + "".join(separator.join(str(row[column]) for column in order) + newline for row in rows)
    files = {"annotations.csv": unicodedata.normalize(form, text), "été.npy": 0, "idle.npy": 1}
    data = load_folder(fill(tmp_path_factory.mktemp("spelled"), files), HAND, 30)
    assert [recording.events for recording in data.train] == [(), events]


GESTURES = {"tap/1.npy": 0, "tap/2.npy": 1, "wave/1.npy": 2}


@pytest.mark.parametrize(
    "files",
    [
        GESTURES | {"dataset.json": "{}"},
        {f"train/{name}": seed for name, seed in GESTURES.items()},
        annotated("a.npy,tap,5,20\na.npy,wave,22,39\n"),
    ],
)
def test_a_data_set_one_level_down_is_found(load, files):
    data = load({f"export/mine/{name}": content for name, content in files.items()} | {"scripts/run.py": "pass"})
    assert data.labels == ("tap", "wave")


def test_a_folder_of_gestures_is_never_one_class(load):
    files = {f"mine/{name}": seed for name, seed in GESTURES.items()}
    with pytest.raises(HgrError, match=r"one class, 'mine'. If tap, wave are the gestures, name .*mine as the data"):
        load(files)
    data = load(files | {"dataset.json": "{}"})
    check_classes(data, Recording)
    with pytest.raises(HgrError, match="only one class, 'mine'"):
        check_classes(data, Clip)


def test_a_stray_clip_leaves_validation_by_subject(load):
    names = [f"{label}/{person}/{take}.npy" for label in "ab" for person in ("al", "bo", "cy", "di") for take in "123"]
    files = {name: seed for seed, name in enumerate(names)}
    clean = hold_out(load(files).train, 0.2)
    train, validation = hold_out(load(files | {"a/extra.npy": 99}).train, 0.2)
    assert listed(validation) == listed(clean[1])
    assert listed(train) == [*listed(clean[0]), ("a/extra.npy", "a", None)]


def test_a_few_known_subjects_stay_on_one_side():
    clips = [Clip(str(n), frames(0), "ab"[n % 2], f"s{n % 3}" if n < 12 else None) for n in range(60)]
    for fold in range(5):
        train, validation = ({clip.subject for clip in side} for side in hold_out(clips, 0.2, fold))
        assert train & validation <= {None}


def test_a_clip_may_have_the_name_of_a_run_or_a_note(load):
    names = ["run/al/run.json", "model/model.json", "sweep/sweep.json", "wave/skeleton.json"]
    clips = {name: json.dumps({"frames": frames(seed).tolist()}, indent=1) for seed, name in enumerate(names)}
    results = {"runs/a/run.json": '{"frames": 32, "trims": [0.0]}', "runs/a/metrics.json": "{}"}
    data = load(clips | results | {"notes/notes-1.txt": 9, "notes/notes.txt": "Recorded on 12.03.2024"})
    assert {clip.name for clip in data.train} == {*names, "notes/notes-1.txt"}


def test_a_data_set_from_python_is_checked_as_files_are():
    lost = frames(0)
    lost[3] = -999
    data = Dataset("mine", HAND, 30, ("a",), [Clip("0", lost, "a")])
    [clip] = with_checked_frames(data).train
    assert np.flatnonzero(np.isnan(clip.frames).all((1, 2))).tolist() == [3]
    assert digest(clip) == digest(data.train[0])
