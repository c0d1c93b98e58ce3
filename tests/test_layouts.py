"""Long tables, two hands, Holistic's rows, a file a frame, and the exports of BORIS and ELAN give the clean result."""

import io
import json
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from test_anatomy import MEDIAPIPE
from test_folders import HEADER, fill, frames, listed
from test_recordings import HAND, NAMES, assert_frames

from hgr_jax.data import lazy
from hgr_jax.data.annotations import read_events
from hgr_jax.data.folders import load_folder
from hgr_jax.data.recordings import read_recording, table, text_table
from hgr_jax.data.simulator import simulate_clip, simulate_recording
from hgr_jax.data.splits import hold_out
from hgr_jax.errors import HgrError
from hgr_jax.events import Event


def hand_of(label, shift=0.0, length=12):
    clip = simulate_clip(0, label, noise=0).frames[:length].astype(float) + np.array([shift, 0, 0])
    return clip.round(5)


RIGHT, LEFT = hand_of("Swipe Left"), hand_of("Fist", -0.4)
RIGHT[4] = LEFT[7:9] = np.nan
UNSEEN = np.full_like(RIGHT, np.nan)


def is_seen(frame):
    return not np.isnan(frame).any()


def sightings(left, right):
    for t, pair in enumerate(zip(left, right, strict=True)):
        yield from ((t, side, frame) for side, frame in zip(("Left", "Right"), pair, strict=True) if is_seen(frame))


def kaggle(left, right, face=5):
    names = ["frame", "row_id", "type", "landmark_index", "x", "y", "z"]
    body = np.full((len(left), 33, 3), 0.25)
    parts = {"face": np.full((len(left), face, 3), 0.5), "left_hand": left, "pose": body, "right_hand": right}
    return names, [
        [t, f"{t}-{part}-{joint}", part, joint, *point]
        for t in range(len(left))
        for part, points in parts.items()
        for joint, point in enumerate(points[t].tolist())
    ]


def long(left, right, joints=range(21)):
    names = ["Frame", "hand_index", "Handedness", "Landmark", "X", "Y", "Z", "visibility"]
    return names, [
        [t, int(side == "Right" and is_seen(left[t])), side, joint, *point, 0.9]
        for t, side, frame in sightings(left, right)
        for joint, point in zip(joints, frame.tolist(), strict=True)
    ]


def melted(left, right):
    names, rows = long(left, right, MEDIAPIPE)
    return names, sorted(rows, key=lambda row: row[3])


def rows_of_hands(left, right):
    rows = [[n, t, side, *frame.flat] for n, (t, side, frame) in enumerate(sightings(left, right))]
    return ["", "frame", "handedness", *NAMES], rows


def fingerspelling(left, right):
    parts = {
        "face": np.ones((len(left), 21, 3)),
        "left_hand": left,
        "pose": np.ones((len(left), 33, 3)),
        "right_hand": right,
    }
    names = [f"{axis}_{part}_{joint}" for axis in "xyz" for part, own in parts.items() for joint in range(own.shape[1])]
    values = np.concatenate([*parts.values()], 1).swapaxes(1, 2).reshape(len(left), -1)
    return ["frame", *names], [[t, *row] for t, row in enumerate(values.tolist())]


def named_columns(left, right):
    joints = [
        "nose",
        "left_shoulder",
        "left_index",
        *(f"{side}Hand.{j}" for side in ("Right", "Left") for j in MEDIAPIPE),
    ]
    values = np.concatenate([np.ones((len(left), 3, 3)), right, left], 1).reshape(len(left), -1)
    return [f"{joint}.{axis}" for joint in joints for axis in "xyz"], values.tolist()


def holistic(left, right, width=1662):
    body = np.random.default_rng(0).random((len(left), width - 126)).round(3)
    return np.concatenate([body, *(np.nan_to_num(hand).reshape(len(left), -1) for hand in (left, right))], 1)


TABLES = {each.__name__: each for each in (kaggle, long, melted, rows_of_hands, fingerspelling, named_columns)}
TABLES["holistic"] = lambda left, right: (None, holistic(left, right, 258).tolist())


def text_of(names, rows, separator=",", missing="", mark=".", quote=""):
    def cell(value):
        if isinstance(value, str):
            return quote + value + quote
        return missing if value != value else str(value).replace(".", mark)

    return "".join(separator.join(map(cell, row)) + "\n" for row in [*filter(None, [names]), *rows])


def write(path, layout, left, right):
    """Any layout, in the format that `path` ends in."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, holistic(left, right))
    elif path.suffix == ".json":
        path.write_text(json.dumps(holistic(left, right, 258).tolist()))
    elif not path.suffix:
        path.mkdir(exist_ok=True)
        for number, row in enumerate(holistic(left, right)):
            np.save(path / f"{number}.npy", row)
    elif path.suffix == ".parquet":
        names, rows = TABLES[layout](left, right)
        columns = [pa.array(column, from_pandas=True) for column in zip(*rows, strict=True)]
        parquet.write_table(pa.table(columns, names=names or [*map(str, range(len(columns)))]), path, 500)
    else:
        path.write_text(text_of(*TABLES[layout](left, right)))
    return path


FILES = [(layout, suffix) for layout in TABLES for suffix in (".csv", ".parquet")]
FILES += [("holistic", suffix) for suffix in (".npy", ".json", "")]


@pytest.mark.parametrize(("layout", "suffix"), FILES)
def test_a_hand_is_chosen_only_where_two_are_seen(tmp_path, layout, suffix, caplog):
    path = write(tmp_path / f"take{suffix}", layout, LEFT, RIGHT)
    for hand, expected in (("left", LEFT), ("right", RIGHT)):
        assert_frames(read_recording(path, HAND, hand=hand), expected)
    assert_frames(read_recording(path, "mediapipe_two_hands"), np.nan_to_num(np.concatenate([LEFT, RIGHT], 1)))
    with pytest.raises(HgrError, match=r"take.*two hands.*Choose one with --hand"):
        read_recording(path, HAND)
    assert_frames(read_recording(write(path, layout, UNSEEN, RIGHT), HAND), RIGHT)
    assert not caplog.text
    assert_frames(read_recording(write(path, layout, LEFT, UNSEEN), HAND), LEFT)
    assert "add --hand left" in caplog.text


@given(
    layout=st.sampled_from(list(TABLES)),
    separator=st.sampled_from(",;\t| "),
    missing=st.sampled_from(["", "NA", "nan"]),
    mark=st.sampled_from(".,"),
    quote=st.sampled_from(["", '"']),
    top=st.sampled_from(["", "\ufeff", "Größe\n", "# by hand\n\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    hand=st.sampled_from(["left", "right"]),
    chunk=st.sampled_from([5000, 2**20]),
)
def test_every_layout_may_be_saved_any_way(
    tmp_path_factory, layout, separator, missing, mark, quote, top, newline, hand, chunk
):
    names, rows = TABLES[layout](LEFT, RIGHT)
    names = names and [name or "row" for name in names]
    text = text_of(
        names, rows, separator, missing or "nan" * (separator == " "), "." if separator == "," else mark, quote
    )
    (path := tmp_path_factory.mktemp("saved") / "take.csv").write_bytes((top + text).replace("\n", newline).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_table, "_CHUNK", chunk)
        assert_frames(read_recording(path, HAND, hand=hand), {"left": LEFT, "right": RIGHT}[hand])


@given(st.randoms(use_true_random=False), st.sampled_from([range(21), range(1, 22), MEDIAPIPE]))
def test_a_long_table_may_have_its_rows_and_columns_in_any_order(tmp_path_factory, random, joints):
    names, rows = long(LEFT, RIGHT, joints)
    order = random.sample(range(len(names)), len(names))
    names, *rows = ([row[column] for column in order] for row in [names, *rows])
    np.random.default_rng(random.getrandbits(8)).shuffle(rows)
    (path := tmp_path_factory.mktemp("shuffled") / "take.csv").write_text(text_of(names, rows))
    assert_frames(read_recording(path, HAND, hand="right"), RIGHT)


@pytest.fixture
def read(tmp_path):
    def read(names, rows, skeleton=HAND, **options):
        (tmp_path / "take.csv").write_text(text_of(names, rows))
        return read_recording(tmp_path / "take.csv", skeleton, **options)

    return read


@pytest.mark.parametrize("layout", [long, rows_of_hands])
def test_times_tell_the_frames_of_several_rows_apart(read, layout):
    names, rows = layout(LEFT, RIGHT)
    at = [name.lower() for name in names].index("frame")
    timed = [[*row[:at], 500 + 40 * row[at], *row[at + 1 :]] for row in rows]
    recording = read([*names[:at], "timestamp", *names[at + 1 :]], timed, hand="left")
    assert_frames(recording, LEFT)
    np.testing.assert_allclose(recording.times, 0.5 + np.arange(12) / 25)


def test_rows_in_turn_need_no_frame_column(read):
    names, rows = rows_of_hands(LEFT[:4], RIGHT[:4])
    assert_frames(read(names[2:], [row[2:] for row in rows], hand="right"), RIGHT[:4])
    assert_frames(read(names[2:], [row[2:] for row in rows[::-1]], hand="left"), LEFT[3::-1])
    flickering = np.where(np.arange(12)[:, None, None] % 2, RIGHT, np.nan)  # Lost frames are no second hand.
    assert_frames(read(names[2:], [["Right" * is_seen(frame), *frame.flat] for frame in flickering]), flickering)


def test_hands_that_follow_one_another_are_two(read):
    left, right = UNSEEN.copy(), UNSEEN.copy()
    left[:6], right[6:] = LEFT[:6], RIGHT[6:]
    assert_frames(read(*rows_of_hands(left, right), hand="left"), left)
    left[:6] = RIGHT[:6]  # One hand, whose side the tracker mistook.
    assert_frames(read(*rows_of_hands(left, right)), RIGHT)


def test_the_other_hand_in_the_same_place_is_no_flicker(read):
    left, right = UNSEEN.copy(), UNSEEN.copy()
    left[:6], right[6:] = RIGHT[:6] * (-1, 1, 1) + (2 * RIGHT[5, :, 0].mean(), 0, 0), RIGHT[6:]
    assert_frames(read(*rows_of_hands(left, right), hand="right"), right)


WIDE = [[*frame.flat] for frame in RIGHT]
POSED = [f"{joint}_{kind}{axis}" for joint in MEDIAPIPE for kind in ("Pos", "Rot") for axis in "XYZ"]
LONG, KAGGLE, TWO = long(LEFT, RIGHT), kaggle(LEFT, RIGHT), rows_of_hands(LEFT, RIGHT)
VARIANTS = {
    "a palm beside numbered joints": ([*NAMES, "palm_x", "palm_y", "palm_z"], [[*row, 1, 2, 3] for row in WIDE]),
    "a side that flickers in every row": (["hand", *NAMES], [["LR"[t % 2], *row] for t, row in enumerate(WIDE)]),
    "Euler angles": (POSED, np.concatenate([RIGHT, 90 * RIGHT], 2).reshape(12, -1).tolist()),
    "a sign that is called face": ([*LONG[0], "label"], [[*row, "face" * (row[0] > 8)] for row in LONG[1]]),
    "the names of MediaPipe's tasks": (["frame", "hand_id", "category_name", "hand_landmark", *"xyzv"], LONG[1]),
    "the names of Holistic's results": (
        ["video_frame", "id", "landmark_type", *KAGGLE[0][3:]],
        [[*row[:2], f"{row[2]}_landmarks", *row[3:]] for row in KAGGLE[1]],
    ),
    "another name for the frame": (["", "video_frame", *TWO[0][2:]], TWO[1]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_further_columns_and_other_names_change_nothing(read, variant):
    assert_frames(read(*VARIANTS[variant], hand="right"), RIGHT)


def test_a_long_table_is_timed_as_a_wide_one_is(read):
    recording = read([*LONG[0], "video_time"], [[*row, row[0] / 60] for row in LONG[1]], hand="right")
    np.testing.assert_allclose(recording.times, np.arange(12) / 60)


def test_parquet_may_hold_pictures_but_not_lists_of_landmarks(tmp_path):
    path, pictures = tmp_path / "take.parquet", [b"\xff\xd8"] * len(WIDE)
    parquet.write_table(pa.table([pictures, *np.transpose(WIDE)], names=["image", *NAMES]), path)
    assert_frames(read_recording(path, HAND), RIGHT)
    parquet.write_table(pa.table({"frame": range(len(WIDE)), "landmarks": WIDE}), path)
    with pytest.raises(HgrError, match="cells of `landmarks` are no single numbers"):
        read_recording(path, HAND)


def test_an_archive_with_a_password_or_in_place_of_a_recording_says_so(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
        archive.writestr("wave/1.npy", b"\xff")
        archive.filelist[0].flag_bits |= 1
    with pytest.raises(HgrError, match="has a password"):
        load_folder(path, HAND, 30)
    with pytest.raises(HgrError, match="is packed, or binary"):
        read_recording(path, HAND)


def test_a_label_in_an_archive_may_look_like_a_drive(tmp_path):
    root = fill(tmp_path / "data", {"1.npy": 0, "2.npy": 1})
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
        archive.write(root / "1.npy", "A: wave/1.npy")
        archive.write(root / "2.npy", "B: tap/1.npy")
    assert load_folder(path, HAND, 30).labels == ("A: wave", "B: tap")


def test_a_frame_has_the_last_number_in_its_name(tmp_path):
    files = {f"take7_{t:03}_keypoints.npy": frame for t, frame in enumerate(RIGHT) if is_seen(frame)}
    assert_frames(read_recording(fill(tmp_path, files), HAND), RIGHT)


def test_a_frame_with_two_right_hands_is_lost(read):
    names, rows = rows_of_hands(LEFT, RIGHT)
    rows[2][2], expected = "RIGHT", RIGHT.copy()
    expected[1] = np.nan
    assert_frames(read(names, rows, hand="right"), expected)


WEBXR = ["wrist", "thumb-metacarpal", "thumb-phalanx-proximal", "thumb-phalanx-distal", "thumb-tip"] + [
    f"{finger}-finger-{joint}"
    for finger in ("index", "middle", "ring", "pinky")
    for joint in ("metacarpal", "phalanx-proximal", "phalanx-intermediate", "phalanx-distal", "tip")
]
OPENXR = ["palm", *(name.replace("-finger", "").replace("-phalanx", "").replace("pinky", "little") for name in WEBXR)]
OPENXR = [f"XR_HAND_JOINT_{name.upper().replace('-', '_')}_EXT" for name in OPENXR]


@pytest.mark.parametrize(("skeleton", "joints"), [("webxr", WEBXR), ("openxr", OPENXR)])
def test_the_standards_names_have_the_standards_order(read, skeleton, joints):
    clip = simulate_clip(0, "Fist", skeleton, noise=0).frames[:3]
    rows = [
        [t, joint, *point] for t, frame in enumerate(clip.tolist()) for joint, point in zip(joints, frame, strict=True)
    ]
    assert_frames(read(["frame", "joint", *"xyz"], sorted(rows), skeleton), clip)


def without(layout, *dropped):
    names, rows = layout
    kept = [at for at, name in enumerate(names) if name not in dropped]
    return [names[at] for at in kept], [[row[at] for at in kept] for row in rows]


ONE = long(UNSEEN, RIGHT)
REFUSALS = {
    "one row a landmark, but no frame numbers": without(ONE, "Frame"),
    "one row a landmark, but does not say which": without(ONE, "Landmark"),
    "no column z. It is 2-D": without(ONE, "Z"),
    "`hand_index` shows two hands, '0' and '1'. Call one left": without(long(LEFT, RIGHT), "Handedness"),
    "line 23: an earlier row has the same frame and landmark": without(long(LEFT, RIGHT), "Handedness", "hand_index"),
    "line 233: an earlier row .* one recording a file": (ONE[0], ONE[1] * 2),
    "has 20 landmarks.*fits the skeleton leap": (ONE[0], [row for row in ONE[1] if row[3] < 20]),
    "has 33 landmarks.*A column `type`": without(kaggle(LEFT, RIGHT), "type"),
    "line 3, column 6: 'oops' is not a number": (
        ONE[0],
        [ONE[1][0], [0, 0, "Right", 1, 0.5, "oops", 0.5, 1], *ONE[1][2:]],
    ),
    "has no frames of a hand": (kaggle(LEFT, RIGHT)[0], kaggle(LEFT, RIGHT)[1][:5]),
    "126 values a row.*fits the skeleton mediapipe_two_hands": (None, holistic(LEFT, RIGHT, 126).tolist()),
    "78 values a row.*hololens2 or openxr: name your sensor's": (None, frames(0, 5, 26).reshape(5, -1).tolist()),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(read, message):
    with pytest.raises(HgrError, match=f"take.csv.*{message}"):
        read(*REFUSALS[message])


def test_a_table_past_a_limit_is_refused_from_its_first_rows(tmp_path, monkeypatch):
    path = write(tmp_path / "take.csv", "long", LEFT, RIGHT)
    monkeypatch.setattr(text_table, "_CHUNK", 1000)
    monkeypatch.setattr(text_table, "_parse", None)
    monkeypatch.setattr(table, "MAX_LONG_ROWS", 300)
    for file in (path, write(tmp_path / "take.parquet", "long", LEFT, RIGHT)):
        with pytest.raises(HgrError, match="over the limit of 300 such rows"):
            read_recording(file, HAND)


def workbook():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", workbook(), "is an Excel.*CSV UTF-8"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "is an Excel.*CSV UTF-8"),
        ("a.rar", b"Rar!\x1a\x07\x01\x00\xff", "is a RAR archive.*Unpack it"),
    ],
)
def test_foreign_files_are_named_as_what_they_are(tmp_path, name, content, message):
    (fill(tmp_path, {"1.npy": 0}) / name).write_bytes(content)
    for attempt in (
        lambda: read_recording(tmp_path / name, HAND),
        lambda: read_events(tmp_path / name, "strict"),
        lambda: load_folder(tmp_path / name, HAND, 30),
        lambda: load_folder(tmp_path, HAND, 30),
    ):
        with pytest.raises(HgrError, match=f"{name} {message}"):
            attempt()


def test_a_folder_takes_every_layout(tmp_path):
    for number, (layout, suffix) in enumerate(FILES):
        write(tmp_path / "ab"[number % 2] / f"{number:02}{suffix}", layout, LEFT + number, RIGHT + number)
    for hand, expected in (("left", LEFT), ("right", RIGHT)):
        clips = sorted(load_folder(tmp_path, HAND, 30, hand=hand).train, key=lambda clip: clip.name[2:])
        assert [(clip.label, clip.subject) for clip in clips] == [("ab"[n % 2], None) for n in range(len(FILES))]
        for number, clip in enumerate(clips):
            assert_frames(clip, expected + number)


def test_a_clip_may_be_a_folder_of_frames(tmp_path, monkeypatch):
    files = {f"wave/ann/1/frame_{t}.npy": frame for t, frame in enumerate(RIGHT) if is_seen(frame)}
    files["wave/ann/1/frame_4.npy"] = np.zeros(0)
    root = fill(tmp_path / "data", files | {"wave/bo/1.npy": 0, "wave/bo/2.npy": 1, "tap/1.npy": 2})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(lazy, "LARGE", 1)
    clips = load_folder(root, HAND, 30).train
    assert listed(clips)[1:3] == [("wave/ann/1", "wave", "ann"), ("wave/bo/1.npy", "wave", "bo")]
    np.testing.assert_array_equal(clips[1].frames, np.float32(RIGHT))
    fill(root, {"wave/ann/1/frame_3.npy": RIGHT[3, 1:]})  # The cache notices a change inside the folder.
    with pytest.raises(HgrError, match=r"frame_3.npy has shape \[20, 3\]"):
        load_folder(root, HAND, 30)


def test_a_lone_recording_is_validated_on_a_stretch():
    whole = simulate_recording(0, labels=("Fist", "Tap"), gestures=12)
    validated = []
    for fold in range(5):
        train, validation = hold_out([whole], 0.2, fold)
        assert len(validation) == 1
        assert sum(len(each.frames) for each in (*train, *validation)) == len(whole.frames)
        validated += [each.frames[event.start : event.end].tobytes() for each in validation for event in each.events]
    assert sorted(validated) == sorted(whole.frames[event.start : event.end].tobytes() for event in whole.events)


def test_commands_choose_a_hand(quickstart, hgr_command, tmp_path):
    right = simulate_recording(7, gestures=3).frames.astype(float)
    left = right[::-1] - (0.4, 0, 0)
    clean, both = fill(tmp_path, {"clean.npy": right}) / "clean.npy", write(tmp_path / "a/both.npy", None, left, right)

    def detect(file, *options):
        status, out, error = hgr_command("detect", quickstart / "model", file, "--format=csv", *options)
        return error if status else out.replace(str(file), "")

    assert detect(both, "--hand=right") == detect(clean) != detect(both, "--hand=left")
    assert "--hand" in detect(both)
    truth = hgr_command("detect", quickstart / "model", both, "--format=csv", "--hand=right")[1]
    (tmp_path / "a/annotations.csv").write_text(truth.replace(str(both), "both"))
    options = "evaluate", quickstart / "model", "--data", tmp_path / "a", "--json"
    assert json.loads(hgr_command(*options, "--hand=right")[1])["jaccard"] == 1


BORIS = "Observation id|Observation date|Source|Time offset (s)|FPS|Subject|Behavior|Behavioral category|Behavior type|"
SEEN = "obs 1|2024-05-01 10:00:00|player #1:C:/v/a.mp4|0.000|20.000|No focal subject|"
ELAN = "Begin Time - hh:mm:ss.ms|Begin Time - ss.msec|End Time - hh:mm:ss.ms|End Time - ss.msec|Duration - ss.msec|"
EXPORTS = {
    "BORIS, aggregated": f"{BORIS}Start (s)|Stop (s)|Duration (s)|Media file name|Image index start|Comment start\n"
    f"{SEEN}tap||STATE|5.500|7.000|1.500|C:/v/a.mp4|NA|\n{SEEN}wave||STATE|2.000|3.000|1.000|C:/v/a.mp4|NA|\n",
    "BORIS, offset": "Behavior|Time offset (s)|Start (s)|Stop (s)\nwave|-2.5|-0.5|0.5\ntap|-2.5|3.0|4.5\n",
    "BORIS 7, offset": "Time offset (s)|10.0\n\nTime|Behavior|Status\n"
    "12|wave|START\n13|wave|STOP\n15.5|tap|START\n17|tap|STOP\n",
    "BORIS, live": "Observation id|Behavior|Start (s)|Stop (s)|Media file name\na|wave|2|3|NA\na|tap|5.5|7|NA\n",
    "BORIS, tabular": f"{BORIS}Time|Media file name|Image index|Comment\n"
    + "".join(
        f"{SEEN}{row}|C:/v/a.mp4|NA|\n"
        for row in ("wave||START|2.0", "wave||STOP|3.0", "tap||START|5.5", "tap||STOP|7")
    ),
    "BORIS 7": "Observation id|obs 1\n\nPlayer #1|a.mp4\n\nTime offset (s)|0.0\n\n"
    "Time|Media file path|Total length|FPS|Subject|Behavior|Behavioral category|Comment|Status\n"
    "2.000|a.mp4|15|20||wave|||START\n3.000|a.mp4|15|20||wave|||STOP\n"
    "5.500|a.mp4|15|20||tap|||START\n7.000|a.mp4|15|20||tap|||STOP\n",
    "ELAN, a column a tier": f"{ELAN}default|Right hand|File|File Path\n"
    "00:00:02.000|2.0|00:00:03.000|3.0|1.0||wave|a.eaf|/v/a.eaf\n"
    "00:00:05.500|5.5|00:00:07.000|7.0|1.5||tap|a.eaf|/v/a.eaf\n",
    "ELAN, one file": '"#file:///v/a.mp4 -- offset: 0"\n'
    "Begin Time - msec|End Time - msec|G\n2000|3000|wave\n5500|7000|tap\n",
    "ELAN, PAL": "Begin Time - PAL-50|End Time - PAL-50|G\n00:00:02:00|00:00:03:00|wave\n00:00:05:25|00:00:07:00|tap\n",
    "ELAN, plain": "G||00:00:02.000|2.0|00:00:03.000|3.0|00:00:01.000|1.0|wave\n"
    "G||00:00:05.500|5.5|00:00:07.000|7.0|00:00:01.500|1.5|tap\n",
    "clock": "file|label|start|end\na|wave|0:02|0:03\na|tap|00:00:05,5|0:07.000\n",
    "remarks left out": "file|label|start|end|status\na|wave|40|60|checked\na|tap|110|140\n",
    "SMPTE": "file|label|start|end\na|wave|00:00:02:00|00:00:03:00\na|tap|00:00:05:10|00:00:07:00\n",
}


@pytest.mark.parametrize("export", EXPORTS)
def test_exports_give_the_same_events(tmp_path, hgr_command, export):
    events, text = (Event("wave", 40, 60), Event("tap", 110, 140)), EXPORTS[export].replace("|", "\t")
    root = fill(tmp_path / "data", {"annotations.tsv": text, "a.npy": frames(0, 300), "a.mp4": ""})
    assert [each.events for each in load_folder(root, HAND, 20).train] == [events]
    found = fill(tmp_path, {"found.csv": HEADER + "a.npy,wave,40,60\na.npy,tap,110,140\n"}) / "found.csv"
    assert json.loads(hgr_command("score", root / "annotations.tsv", found, "--fps=20", "--json")[1])["jaccard"] == 1


def test_point_events_are_warned_of(tmp_path, caplog):
    (path := tmp_path / "a.tsv").write_text("Time\tBehavior\tStatus\n1\ttap\tPOINT\n")
    assert read_events(path, "strict", fps=20) == {"a": [Event("tap", 20, 20)]}
    assert "1 point events" in caplog.text


@given(st.lists(st.integers(0, 10**6), min_size=2, max_size=2, unique=True).map(sorted), st.sampled_from([24, 25, 60]))
def test_any_frame_survives_any_time_code(tmp_path_factory, span, fps):
    forms = (
        lambda n: f"{n / fps:.3f}",
        lambda n: f"{n // fps // 60}:{n / fps % 60:06.3f}" if n < 9999 * fps else f"{n / fps}",
        lambda n: f"{n // fps // 3600}:{n // fps // 60 % 60:02}:{n / fps % 60:06.3f}",
        lambda n: f"{n // fps // 3600:02}:{n // fps // 60 % 60:02}:{n // fps % 60:02}:{n % fps:02}",
    )
    rows = "".join(f"a,x,{form(span[0])},{form(span[1])}\n" for form in forms)
    (path := tmp_path_factory.mktemp("coded") / "a.csv").write_text("file,label,Start time,Stop time\n" + rows)
    assert read_events(path, "strict", fps=fps) == {"a": [Event("x", *span)] * 4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{ELAN}Gesture 1|Speech\n0:01|1|0:02|2|1|wave|hello\n", "the tiers gesture 1, speech"),
        ("Time|Behavior|Status\n1|wave|START\n", "line 2: wave has no STOP"),
        (
            f"{BORIS}Time|Media file name\n{SEEN.replace('a.mp4', 'a.mp4;b.mp4')}tap||POINT|70|b.mp4\n",
            "line 2: the time counts from an earlier video",
        ),
        ("G||2.0|3.0|1.0|wave\n", "from ELAN with hh:mm:ss.ms"),
        ("Time|Behavior|Status\n1|wave|STOP\n", "line 2: wave must START and STOP in turn"),
        ("label|start|end\nx|00:00:01:29|00:00:02:00\n", "count of frames.*--fps"),
        ("label|start|end\nx|0:01|0:02\nx|70|80\n", "line 3: start is '70'"),
        ("label|start|end\nx|0:03|0:02\n", "ends at 0:02, before its start"),
        ("label|start|end\nx|0:01|0:02\n", "no column `file`.*there are 2"),
    ],
)
def test_exports_that_cannot_be_read_say_why(tmp_path, text, message):
    with pytest.raises(HgrError, match=f"annotations.txt.*{message}"):
        load_folder(fill(tmp_path, {"annotations.txt": text.replace("|", "\t"), "a.npy": 0, "b.npy": 1}), HAND, 20)
