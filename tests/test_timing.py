"""A file's times and frame numbers, in every command and in a training folder."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_folders import HEADER, fill
from test_recordings import FRAMES, HAND, NAMES, assert_frames, headed, make_frames, table

from hgr_jax.data.annotations import read_events
from hgr_jax.data.folders import load_folder
from hgr_jax.data.recordings import read_recording
from hgr_jax.data.simulator import simulate_recording
from hgr_jax.errors import HgrError
from hgr_jax.events import Event

LONG = make_frames(length=300)


def with_columns(frames, **columns):
    return headed([*columns, *NAMES], table(frames, before=lambda t: [values[t] for values in columns.values()]))


@pytest.fixture
def times_of(tmp_path):
    def times_of(text):
        (tmp_path / "take.csv").write_text(text)
        return read_recording(tmp_path / "take.csv", HAND).times

    return times_of


@given(
    name=st.sampled_from(["timestamp", "Time", "t", "captured_at", "Zeit", None]),
    per_second=st.sampled_from([1, 1e3, 1e6, 1e9]),
    fps=st.sampled_from([5, 15, 29.97, 60, 120]),
    origin=st.sampled_from([0, 3.5, 1.7e9]),
)
def test_a_time_without_a_unit_has_the_one_that_gives_a_frame_rate(tmp_path_factory, name, per_second, fps, origin):
    seconds = origin + np.arange(12) / fps
    text = table(LONG[:12], before=lambda t: [seconds[t] if per_second == 1 else round(seconds[t] * per_second)])
    (path := tmp_path_factory.mktemp("timed") / "take.csv").write_text(headed([name, *NAMES], text) if name else text)
    np.testing.assert_allclose(read_recording(path, HAND).times, seconds, rtol=0, atol=6e-4)


@pytest.mark.parametrize(
    "keys", [{"fps": 25}, {"frameRate": 25.0}, {"timestamps": [0, 40, 80, 120, 160, 200]}, {"fps": 25, "time": "noon"}]
)
def test_keys_give_times_too(tmp_path, keys):
    np.savez(tmp_path / "take.npz", landmarks=FRAMES, **keys)
    (tmp_path / "take.json").write_text(json.dumps({"frames": FRAMES.tolist()} | keys))
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(read_recording(path, HAND).times, np.arange(6) / 25)


@pytest.mark.parametrize("step", [0.5, 333_333])
def test_an_unnamed_column_that_rises_in_no_unit_of_time_is_refused(times_of, step):
    with pytest.raises(HgrError, match=f"a column with no name rises by {step} a frame"):
        times_of(table(FRAMES, before=lambda t: [t, 0.25 + t * step]))


def test_a_clock_of_whole_seconds_is_spread_over_the_frames(times_of):
    seconds = 100.5 + np.arange(300) / 60
    np.testing.assert_allclose(times_of(with_columns(LONG, timestamp=seconds.astype(int))), seconds)
    assert times_of(with_columns(FRAMES, timestamp=[7] * 6)) is None


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"timestamp": np.arange(6) / 2}, "`timestamp` rises by 0.5 a frame"),
        ({"time_ms": np.arange(6) / 30}, "30,000 frames a second"),
        ({"frame": 33 * np.arange(6)}, "rise by 33 a row"),
        ({"frame": np.arange(6) / 2}, "line 3: 0.5 is no frame number"),
        ({"frame": [f"1 00{row}" for row in range(6)]}, "line 2, column 1: '1 000' is not a number"),
        ({"time": [f"00:01.{row}" for row in range(6)]}, "'00:01.0' is not a number"),
        ({"frame": [0, 1, 2, 3, 4, 10**12]}, "over the limit"),
    ],
)
def test_counters_that_make_no_sense_are_refused(times_of, columns, message):
    with pytest.raises(HgrError, match=f"take.csv.*{message}"):
        times_of(with_columns(FRAMES, **columns))


@pytest.mark.parametrize("numbers", [[0, 1, 2, 7, 8, 9], [1, 2, 3, 4, 5, 6], [1000, 1002, 1004, 1006, 1010, 1012]])
def test_skipped_numbers_are_lost_frames(tmp_path, numbers):
    (tmp_path / "named.csv").write_text(with_columns(FRAMES, index=range(6), frame=numbers))
    (tmp_path / "bare.csv").write_text(table(FRAMES, before=lambda t: [numbers[t]]))
    np.savez(tmp_path / "take.npz", frames=FRAMES, frame_numbers=numbers)
    expected = np.full((numbers[-1] + 1, 21, 3), np.nan)
    expected[numbers] = FRAMES
    for path in tmp_path.iterdir():
        assert_frames(recording := read_recording(path, HAND), expected[numbers[0] :])
        assert (recording.numbers.tolist(), recording.times) == (list(range(numbers[0], numbers[-1] + 1)), None)


def test_a_clip_keeps_the_gaps_that_its_times_show(tmp_path):
    np.savez(tmp_path / "clip.npz", frames=FRAMES, times=np.array([0, 1, 2, 5, 6, 7]) / 30)
    expected = np.insert(FRAMES, [3, 3], np.nan, axis=0)
    np.testing.assert_allclose(read_recording(tmp_path / "clip.npz", HAND).evenly(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("first", "step", "fps", "timed"), [(1, 1, 30, False), (1000, 2, 30, False), (7, 2, 59, False), (1000, 2, 60, True)]
)
def test_detected_events_have_the_files_numbers(hgr_command, tmp_path, first, step, fps, timed):
    frames = simulate_recording(7, fps=fps, gestures=4).frames
    rows = np.arange(0, len(frames), step)
    np.save(tmp_path / "clean.npy", frames[rows])
    columns = {"frame": first + rows} | ({"timestamp": rows / fps} if timed else {})
    (tmp_path / "take.csv").write_text(with_columns(frames[rows], **columns))

    def detect(name, *options):
        out = hgr_command("detect", "webcam", tmp_path / name, "--format=jsonl", *options)[1]
        return list(map(json.loads, out.splitlines()))

    clean, found = detect("clean.npy", "--fps", fps / step), detect("take.csv", *([] if timed else ["--fps", fps]))
    assert len(clean) >= 3
    assert [event["label"] for event in found] == [event["label"] for event in clean]
    for key in ("start", "end", "decided"):
        np.testing.assert_allclose([e[key] - first for e in found], [e[key] * step for e in clean], atol=fps / 5)


@pytest.mark.parametrize("timed", [False, True])
def test_annotations_have_the_files_numbers(tmp_path, timed):
    rows = np.r_[0:100, 160:300]
    columns = {"frame": 1000 + rows} | ({"time_s": rows / 30} if timed else {})
    files = {"a.csv": with_columns(LONG[rows], **columns), "annotations.csv": HEADER + "a.csv,wave,1200,1230\n"}
    [recording] = load_folder(fill(tmp_path, files), HAND, 30).train
    [event] = recording.events
    np.testing.assert_allclose(recording.frames[event.start : event.end], LONG[200:230], atol=1e-5)
    with pytest.raises(HgrError, match="as the file has them, from 1000 to 1299"):
        load_folder(fill(tmp_path, {"annotations.csv": HEADER + "a.csv,wave,200,230\n"}), HAND, 30)


def test_render_takes_the_files_numbers(tmp_path, hgr_command):
    fill(tmp_path, {"a.csv": with_columns(LONG[:20], frame=range(1000, 1020)), "b.npy": LONG[:20]})

    def render(name, start):
        options = "--skeleton=mediapipe", "--size=32", "--force", "--output=out.gif"
        return hgr_command("render", tmp_path / name, *options, "--start", start, "--end", start + 5)

    assert "has frames 1000 to 1019" in render("a.csv", 5)[2]
    pictures = [(render(*case)[0], Path("out.gif").read_bytes()) for case in (("a.csv", 1005), ("b.npy", 5))]
    assert pictures[0] == pictures[1]


@pytest.mark.parametrize(
    "text",
    [
        "file,label,start_s,end_s\na,wave,2,3\na,tap,5.5E+00,7\n",
        "File;Label;Start (s);End (s)\na;wave;2,0;3,0\na;tap;5,5;7,0\n",
        "file,label,start_time_ms,end_time_ms\na,wave,2000,3000\na,tap,5500,7000\n",
        "file,label,start_s,end_s,start_frame,end_frame\na,wave,0,1,40,60\na,tap,1,2,110,140\n",
    ],
)
@pytest.mark.parametrize("origin", [None, 0, 1.7e9])
def test_annotations_are_seconds_if_the_header_says_so(tmp_path, text, origin):
    content = {"frames": LONG} | ({} if origin is None else {"times": origin + np.arange(300) / 20})
    [recording] = load_folder(fill(tmp_path, {"annotations.csv": text, "a.npz": content}), HAND, 20).train
    assert recording.events == (Event("wave", 40, 60), Event("tap", 110, 140))
    assert read_events(tmp_path / "annotations.csv", "strict", fps=20) == {"a": list(recording.events)}


def test_seconds_are_never_taken_for_frames(tmp_path, hgr_command):
    rows, found = "a,wave,2,3\na,tap,5,7\n", tmp_path / "found" / "events.csv"
    fill(tmp_path, {"found/events.csv": HEADER + "a,wave,60,90\na,tap,150,210\n"})
    data = fill(tmp_path / "data", {"annotations.csv": HEADER + rows, "a.npy": LONG})
    truth = data / "annotations.csv"
    with pytest.raises(HgrError, match=r"seem to be seconds.*start_s"):
        load_folder(data, HAND, 30)
    assert "different units" in hgr_command("score", truth, found)[2]
    options = "--skeleton=mediapipe", "--output=a.gif", "--events", truth
    assert "seem to be seconds" in hgr_command("render", data / "a.npy", *options)[2]

    truth.write_text("file,label,start_s,end_s\n" + rows)
    with pytest.raises(HgrError, match=r"in seconds.*--fps"):
        load_folder(data, HAND, None)
    assert "Add --fps" in hgr_command("score", truth, found)[2]
    assert json.loads(hgr_command("score", truth, found, "--fps=30", "--json")[1])["jaccard"] == 1
