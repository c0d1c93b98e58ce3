import dataclasses
import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgr_jax.data.recordings import as_frames, read_recording, text_table
from hgr_jax.data.recordings import read as recordings
from hgr_jax.errors import HgrError
from hgr_jax.skeletons import SKELETONS

HAND = SKELETONS["mediapipe"]
NAMES = [f"{axis}{joint}" for joint in range(21) for axis in "xyz"]


def make_frames(joints=21, length=6):
    return np.random.default_rng(0).normal(size=(length, joints, 3)).round(4)


def table(frames, separator=",", before=lambda t: [], after=lambda t: []):
    rows = ([*before(t), *frame.flat, *after(t)] for t, frame in enumerate(frames))
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def headed(names, text):
    return ",".join(names) + "\n" + text


FRAMES = make_frames()
CLEAN = table(FRAMES)
ROWS = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(content, skeleton=HAND, name="take.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_recording(tmp_path / name, skeleton)

    return read


def assert_frames(recording, expected=FRAMES):
    np.testing.assert_array_equal(recording.frames, expected.astype(np.float32), strict=True)


VARIANTS = {
    "clean": CLEAN,
    **{f"separator {separator!r}": table(FRAMES, separator) for separator in (";", "\t", " ", "   ", ", ", "|")},
    "trailing separator": table(FRAMES, ";", after=lambda t: [""]),
    "no last newline": CLEAN.rstrip(),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "separators at the end": CLEAN + ",,,\n" + "," * 62,
    **{f"decimal commas {s!r}": table(FRAMES, s).replace(".", ",") for s in ";\t "},
    "quoted decimal commas": "".join(f'"{row}"\n' for row in table(FRAMES, "|").replace(".", ",").split()).replace(
        "|", '","'
    ),
    "header": headed(NAMES, CLEAN),
    "header without joints": headed([f"c{n}" for n in range(63)], CLEAN),
    "commented header": "# " + headed(NAMES, CLEAN),
    "title": "Session 3, left camera\n" + "," * 62 + "\n" + headed(NAMES, CLEAN),
    "units": headed(NAMES, headed(["m"] * 63, CLEAN)),
    "few units": headed(NAMES, headed(["m"] + ["-"] * 62, CLEAN)),
    "no units": headed(NAMES, headed(["-"] * 63, CLEAN)),
    "no units, and none for text": headed([*NAMES, "a"], headed(["-"] * 63 + [""], table(FRAMES, after=lambda t: "x"))),
    "pandas": headed(["", *map(str, range(63))], table(FRAMES, before=lambda t: [t])),
    "frame": table(FRAMES, before=lambda t: [t + 1]),
    "rising confidence": headed([*NAMES, "score"], table(FRAMES, after=lambda t: [0.8 + t / 30])),
    "text column": headed([*NAMES, "hand"], table(FRAMES, after=lambda t: ["Right"])),
    "columns by axis": headed(sorted(NAMES, key=lambda name: name[0]), table(FRAMES.transpose(0, 2, 1))),
    "columns reversed": headed(NAMES[::-1], table(FRAMES[:, ::-1, ::-1])),
    "joints by name": headed([f"{j}.{a}" for j in HAND.joints[::-1] for a in "XYZ"], table(FRAMES[:, ::-1])),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_text_variants_read_like_a_clean_file(read, variant):
    recording = read(VARIANTS[variant])
    assert_frames(recording)
    assert recording.times is None


def test_clean_files_do_not_wait_for_pyarrow(read, monkeypatch):
    monkeypatch.delattr(text_table, "_parse_arrow")
    assert_frames(read(VARIANTS["header"]))
    assert_frames(read(VARIANTS["trailing separator"]))


@pytest.mark.parametrize("name", SKELETONS)
@pytest.mark.parametrize("length", [1, 2, 40])
def test_every_skeleton_with_a_frame_and_a_time(read, name, length):
    frames = make_frames(SKELETONS[name].num_joints, length)
    assert_frames(read(table(frames, before=lambda t: [t, t / 30]), SKELETONS[name]), frames)


def test_leap_quaternions_are_dropped(read):
    frames = make_frames(20)
    rows = np.concatenate([frames, np.full((6, 20, 4), 0.5) + np.arange(6)[:, None, None] / 1e3], -1)
    assert_frames(read(table(rows, ";", after=lambda t: [""]), SKELETONS["leap"]), frames)


def test_the_shrec22_prefix_gives_times(read):
    frames = make_frames(26)
    recording = read(table(frames, ";", lambda t: [t, 3 + t * t / 100], lambda t: [""]), SKELETONS["hololens2"])
    assert_frames(recording, frames)
    np.testing.assert_allclose(recording.times, 3 + np.arange(6) ** 2 / 100)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("seconds", lambda t: t / 25),
        ("Time (ms)", lambda t: 40 * t),
        ("timestampUs", lambda t: 40_000 * t),
        ("time", lambda t: f"12:00:00.{40 * t:03}"),
        ("when", lambda t: f"2024-05-01T12:00:00.{40 * t:03}Z"),
    ],
)
def test_times_with_a_certain_unit(read, name, cell):
    recording = read(headed([name, *NAMES], table(FRAMES, before=lambda t: [cell(t)])))
    np.testing.assert_allclose(recording.times - recording.times[0], np.arange(6) / 25, atol=1e-6)


@pytest.mark.parametrize(
    "lost", ["," * 62, ",,", "nan", ",".join(["0"] * 63), ",".join(["NaN"] * 63), "," + ROWS[0][7:]]
)
@pytest.mark.parametrize("at", [0, 2])
def test_a_lost_frame_keeps_its_number(read, lost, at):
    assert_frames(read("\n".join([*ROWS[:at], lost, *ROWS[at:], ""])), np.insert(FRAMES, at, np.nan, axis=0))


def test_a_lost_frame_gets_a_time(read):
    rows = table(FRAMES, before=lambda t: [t, t / 10]).splitlines()
    rows[0], rows[2], rows[3] = "," * 64, "," * 64, "3,0.3" + "," * 63
    recording = read(headed(["frame", "time_s", *NAMES], "\n".join(rows)))
    assert np.isnan(recording.frames).all(axis=(1, 2)).tolist() == [True, False, True, True, False, False]
    np.testing.assert_allclose(recording.times, np.arange(6) / 10, atol=1e-12)


def test_a_recording_that_is_nearly_all_lost(read):
    recording = read(("," * 62 + "\n") * 500 + ROWS[0] + "\n" + ("," * 62 + "\n") * 500 + ROWS[1] + "\n" + ",,\n" * 9)
    assert np.flatnonzero(np.isfinite(recording.frames[:, 0, 0])).tolist() == [500, 1001]


@pytest.mark.parametrize(
    ("text", "asked", "fitting"),
    [
        (CLEAN, "leap", "mediapipe"),
        (table(make_frames(22)), "mediapipe", "shrec17"),
        (table(np.linspace(1, 2, 6 * 66).reshape(6, 22, 3)), "mediapipe", "shrec17"),  # Every column rises.
        (table(make_frames(46), before=lambda t: [t, t / 30]), "leap", "lmdhg"),  # 140 columns, as with quaternions.
        (table(make_frames(20), before=lambda t: [t, t, t / 30]), "mediapipe", "leap"),
        (headed(NAMES, CLEAN), "shrec17", "mediapipe"),
    ],
    ids=range(6),
)
def test_another_skeleton_is_named_and_not_misread(read, text, asked, fitting):
    with pytest.raises(HgrError, match=f"take.csv, line .*fits the skeleton {fitting}"):
        read(text, SKELETONS[asked])


REFUSALS = {
    "no frames": "",
    "has no frames": headed(NAMES, ""),
    "line 6.*cut off": CLEAN[:-100],
    "line 6: the file is cut off": CLEAN[: CLEAN.rindex(",") + 1],
    "line 6: the file is cut": VARIANTS["trailing separator"][:-4],
    "line 2.*cut off": "\n".join([ROWS[0], ROWS[1][:50], *ROWS[2:], ""]),
    "line 7: 64 values": CLEAN + ROWS[0] + ",1\n",
    "line 1, column 1: '#DIV/0!'": "#DIV/0!" + CLEAN[CLEAN.index(",") :],
    "decimal mark": table(FRAMES, ";").replace(".", ",", 1),
    "line 4: frame 0 follows frame 2": headed(["frame", *NAMES], table(FRAMES, before=lambda t: [(1, 2, 0)[t % 3]])),
    "backwards at frame 1": headed(["seconds", *NAMES], table(FRAMES, before=lambda t: [9 - t])),
    "no built-in skeleton": table(FRAMES, after=lambda t: [(-1) ** t]),
    "first or the last": table(np.linspace(1.1, 2, 6 * 64).reshape(6, 64)),
    "far shorter than a frame": ("1," * 3999 + "1\n") * 3 + "nan\n" * 5000,
    "not UTF-8": CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_file(read, message):
    with pytest.raises(HgrError, match=f"take.csv.*{message}"):
        read(REFUSALS[message])


@pytest.mark.parametrize("name", ["take.csv", "take.npy", "take.json"])
def test_missing_empty_and_oversized_files(tmp_path, name):
    path = tmp_path / name
    with pytest.raises(HgrError, match="does not exist"):
        read_recording(path, HAND)
    path.touch()
    with pytest.raises(HgrError, match="no frames"):
        read_recording(path, HAND)
    os.truncate(path, text_table.MAX_BYTES + 1)
    with pytest.raises(HgrError, match="over the limit"):
        read_recording(path, HAND)


def test_numpy_files(tmp_path):
    np.save(tmp_path / "flat.npy", FRAMES.reshape(6, 63))
    np.savez(tmp_path / "one.npz", FRAMES)
    np.savez_compressed(tmp_path / "named.npz", frames=FRAMES, times=np.arange(6) / 2, other=[1])
    for name in ("flat.npy", "one.npz", "named.npz"):
        assert_frames(read_recording(tmp_path / name, HAND))
    assert read_recording(tmp_path / "named.npz", HAND).times[-1] == 2.5


def test_bad_numpy_files(tmp_path, monkeypatch):
    np.save(tmp_path / "pickled.npy", FRAMES.astype(object))
    np.savez(tmp_path / "two.npz", FRAMES, FRAMES)
    np.savez_compressed(tmp_path / "swells.npz", np.zeros((9000, 63)))
    for name, save in {"cut.npy": np.save, "cut.npz": np.savez}.items():
        save(tmp_path / name, FRAMES)
        os.truncate(tmp_path / name, 500)
    monkeypatch.setattr(recordings, "MAX_BYTES", 100_000)
    messages = {
        "pickled.npy": "pickled",
        "two.npz": "`frames`",
        "swells.npz": "limit",
        "cut.npy": "cut",
        "cut.npz": "cut",
    }
    for name, message in messages.items():
        with pytest.raises(HgrError, match=f"{name}.*{message}"):
            read_recording(tmp_path / name, HAND)


@pytest.mark.parametrize(
    "frames",
    [FRAMES.tolist(), FRAMES.reshape(6, 63).tolist(), [[dict(zip("xyz", j, strict=True)) for j in f] for f in FRAMES]],
)
def test_json(read, frames):
    assert_frames(read(json.dumps(frames), name="take.json"))
    recording = read(json.dumps({"frames": [None, [], *frames], "times": list(range(8))}), name="take.json")
    assert_frames(recording, np.insert(FRAMES, [0, 0], np.nan, axis=0))
    assert recording.times.tolist() == list(range(8))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(FRAMES.tolist())[:-9], "line 1.*cut off"),
        (json.dumps([FRAMES[0].tolist(), FRAMES[1, 1:].tolist()]), "frame 1 has shape"),
        (json.dumps(make_frames(20).tolist()), "fits the skeleton leap"),
        (json.dumps({"frames": FRAMES.tolist(), "times": [0]}), "one time a frame"),
        ('{"joints": []}', '"frames"'),
        ("[" * 100_000, "too deeply"),
    ],
    ids=range(6),
)
def test_bad_json(read, text, message):
    with pytest.raises(HgrError, match=f"take.json.*{message}"):
        read(text, name="take.json")


@given(st.integers(0, len(CLEAN)), st.text(',;\t \n"#0.-xe:', max_size=8), st.integers(0, 600))
def test_a_damaged_table_is_read_or_refused(tmp_path_factory, at, inserted, removed):
    path = tmp_path_factory.mktemp("damaged") / "take.csv"
    path.write_text(CLEAN[:at] + inserted + CLEAN[at + removed :])
    try:
        assert read_recording(path, HAND).frames.shape[1:] == (21, 3)
    except HgrError as error:
        assert str(path) in str(error)


@given(
    separator=st.sampled_from([",", ";", "\t", " ", "|"]),
    decimal_comma=st.booleans(),
    counters=st.lists(st.sampled_from(["frame", "time_s"]), unique=True),
    header=st.sampled_from([None, str, str.upper]),
    top=st.sampled_from(["", "\ufeff", "Größe, take 2\n", "# by hand\n\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    size=st.sampled_from([2, 3]),
)
def test_variants_may_be_combined(tmp_path_factory, separator, decimal_comma, counters, header, top, newline, size):
    text = table(FRAMES[..., :size], separator, lambda t: [t if name == "frame" else t / 25 for name in counters])
    text = text.replace(".", ",") if decimal_comma and separator != "," else text
    names = [*counters, *(name for name in NAMES if name[0] in "xyz"[:size])]
    path = tmp_path_factory.mktemp("combined") / "take.csv"
    path.write_bytes(
        (top + (header(separator.join(names)) + "\n" if header else "") + text).replace("\n", newline).encode()
    )
    recording = read_recording(path, dataclasses.replace(HAND, dimensions=size))
    assert_frames(recording, FRAMES * (1, 1, size == 3))
    assert (recording.times is not None) == ("time_s" in counters)


def test_as_frames():
    assert as_frames(FRAMES.reshape(6, 63).tolist(), HAND).shape == (6, 21, 3)
    assert as_frames([], HAND).shape == as_frames(np.zeros((0, 63)), HAND).shape == (0, 21, 3)
    refused = {"single frame": FRAMES[0], "skeleton leap": FRAMES[:, 1:], "real numbers": [[1], [1, 2]], "shape": 3}
    for message, value in refused.items():
        with pytest.raises(HgrError, match=f"clip 2.*{message}"):
            as_frames(value, HAND, "clip 2")


def test_a_skeleton_may_be_given_by_name(tmp_path):
    np.savetxt(tmp_path / "take.csv", np.arange(1.0, 121).reshape(2, 60) ** 0.5, delimiter=",")
    assert read_recording(tmp_path / "take.csv", "leap").frames.shape == (2, 20, 3)
