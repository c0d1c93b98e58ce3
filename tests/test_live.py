"""`hgr live` with a scripted hand in place of MediaPipe, and its failures."""

import contextlib
import functools
import http.server
import json
import shutil
import sys
import threading
import types
import zipfile
from pathlib import Path

import numpy as np
import pytest
from webcam import film, need_extra, path, pretend, write_video

need_extra()

import hgr_jax as hgr  # noqa: E402
from hgr_jax.apps import download, drawing, landmarks, native, sources  # noqa: E402

FORMATS = Path(__file__).parent / "formats"
SWIPE = film(path((0.7, 0.45), 1, (0.4, (0.3, 0.45)), 1), "left")


@pytest.fixture
def video(tmp_path, monkeypatch):
    pretend(monkeypatch, SWIPE)
    return write_video(tmp_path / "my clip.avi", len(SWIPE))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A server on loopback that stands in for Google's. Yields its folder, its address and the paths asked for."""
    folder, asked = tmp_path / "served", []
    folder.mkdir()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_error(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{running.server_port}"
        monkeypatch.setattr(download, "URL", f"{address}/hand.task")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder, address, asked
        running.shutdown()


def write_bundle(file):
    with zipfile.ZipFile(file, "w") as bundle:
        for name in ("hand_detector.tflite", "hand_landmarks_detector.tflite"):
            bundle.writestr(name, "not a network")
    return file


def test_events_are_json_lines_and_the_annotated_video_has_every_frame(quickstart, video, tmp_path, hgr_command):
    command = "live", quickstart / "model", "--source", video, "--no-window", "--output", tmp_path / "seen.mp4"
    status, out, err = hgr_command(*command)
    [event] = map(json.loads, out.splitlines())
    assert status == 0 and f"{len(SWIPE)} frames" in err and "0 dropped" in err
    assert list(event) == ["file", "label", "start", "end", "decided", "score", "hand", "time"]
    assert (event["file"], event["label"], event["hand"]) == (str(video), "Swipe Left", "right")
    assert 27 <= event["start"] < 36 < event["end"] <= 46 and event["time"] == round(event["decided"] / 30, 3)
    with sources.open_source(str(tmp_path / "seen.mp4")) as seen:
        assert sum(1 for _ in seen.shots) == len(SWIPE)
    assert "already exists" in hgr_command(*command)[2]


def test_with_no_model_the_built_in_one_runs(quickstart, video, tmp_path, monkeypatch, hgr_command):
    shutil.copytree(quickstart / "model", tmp_path / "webcam")
    shutil.copytree(FORMATS / "1_temporal", "webcam")  # The user's own does not stand in for it.
    monkeypatch.setattr("hgr_jax.pretrained.FOLDER", tmp_path)
    status, out, _ = hgr_command("live", "--source", video, "--no-window")
    assert (status, json.loads(out)["label"]) == (0, "Swipe Left")


def test_e2eet_shows_its_views_and_names_a_detectors_segments(quickstart, video, tmp_path, hgr_command):
    status, out, _ = hgr_command(
        *("live", FORMATS / "1_e2eet", "--detector", quickstart / "model", "--source", video),
        *("--no-window", "--min-score", 0, "--output", tmp_path / "seen.avi"),
    )
    [event] = map(json.loads, out.splitlines())
    assert status == 0 and event["label"] in ("a", "b") and 27 <= event["start"] < 36 < event["end"] <= 46
    with sources.open_source(str(tmp_path / "seen.avi")) as seen:
        first, *_, last = (shot.picture[200:305, -320:] for shot in seen.shots)
    assert first.max() < 80 < 150 < last.max()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{model} --source 99", "Camera 99 cannot be opened"),
        ("{model} --source {tmp}/none.mp4", "none.mp4 is not a file"),
        ("{model} --source {model}/model.json", "model.json is damaged, cut off or not a video"),
        ("{model} --source {tmp}/cut.avi", "cut.avi breaks off at frame"),
        ("{model} --source {video} --output {video} --force", "is the source"),
        ("{model} --source {video} --output {tmp}/seen.txt", "does not name a kind of video"),
        ("{model} --source {video} --font {video}", "not a TrueType"),
        ("{model} --source {video} --min-score nan", "--min-score must be from 0 to 1"),
        ("{model} --source {video} --detector {model}", "Leave out --detector"),
        ("{formats}/1_temporal --source {video} --detector {formats}/1_temporal", "is a classifier"),
        ("{tmp}/paws --source {video}", "mediapipe lacks paw"),
    ],
)
def test_a_fault_is_one_clear_message(video, tmp_path, hgr_command, arguments, message):
    (tmp_path / "cut.avi").write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    description = shutil.copytree(FORMATS / "1_streaming", tmp_path / "paws") / "model.json"
    description.write_text(description.read_text().replace('"thumb_ip"', '"paw"'))
    places = {"model": FORMATS / "1_streaming", "formats": FORMATS, "tmp": tmp_path, "video": video}
    status, _, err = hgr_command("live", "--no-window", *(word.format(**places) for word in arguments.split()))
    assert status == 1 and message in err.splitlines()[-1]


def test_no_hand_in_view_is_said(tmp_path, monkeypatch, hgr_command):
    pretend(monkeypatch, [[]] * 5)
    video = write_video(tmp_path / "empty.avi", 5)
    status, out, err = hgr_command("live", FORMATS / "1_streaming", "--source", video, "--no-window")
    assert (status, out) == (1, "") and f"No hand was seen in {video}" in err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_is_said(video, monkeypatch, hgr_command):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    status, _, err = hgr_command("live", FORMATS / "1_streaming", "--source", video)
    assert status == 1 and "no display" in err and "--no-window" in err


@pytest.mark.parametrize("command", [("live", "model"), ("record", "takes", "wave")])
def test_a_missing_extra_is_said(monkeypatch, hgr_command, command):
    for name in [name for name in sys.modules if name.startswith("hgr_jax.apps")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr(hgr, "apps")
    monkeypatch.setitem(sys.modules, "cv2", None)
    status, _, err = hgr_command(*command)
    assert status == 1 and "`live` extra" in err


def test_no_address_is_opened_even_from_a_playlist(server, tmp_path):
    folder, address, asked = server
    write_video(folder / "clip.avi", 5)
    playlist = tmp_path / "list.m3u8"
    playlist.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}/clip.avi\n#EXT-X-ENDLIST\n")
    for name in (f"{address}/clip.avi", str(playlist)):
        with pytest.raises(hgr.HgrError), sources.open_source(name) as source:
            next(source.shots)
    assert asked == []


def test_the_landmarker_is_downloaded_once_announced_and_whole(server, tmp_path, caplog):
    folder, address, asked = server
    for _ in range(2):  # First it is missing, and then a portal's page comes in its place.
        with pytest.raises(hgr.HgrError, match=r"could not be downloaded.*--landmarker"):
            landmarks.landmarker_file(None)
        assert not any((tmp_path / "cache" / "hgr_jax").iterdir())
        (folder / "hand.task").write_text("<html>Please sign in</html>")
    content = write_bundle(folder / "hand.task").read_bytes()
    caplog.clear()
    with caplog.at_level("INFO", "hgr_jax"):
        assert [landmarks.landmarker_file(None).read_bytes() for _ in range(2)] == [content] * 2
    assert len(asked) == 3 and caplog.text.count(address) == 1


def test_a_wrong_landmarker_is_refused_without_noise(tmp_path, capfd):
    (tmp_path / "text.task").write_text("text")
    for file in (tmp_path / "text.task", write_bundle(tmp_path / "hollow.task")):
        with pytest.raises(hgr.HgrError, match="not a hand landmarker"), contextlib.ExitStack() as stack:
            stack.enter_context(landmarks.open_landmarker(landmarks.landmarker_file(file), 1))
    assert capfd.readouterr().err == ""


def test_a_video_has_its_own_times_and_can_be_mirrored(tmp_path):
    video = str(write_video(tmp_path / "clip.avi", 6, fps=25))
    with sources.open_source(video) as plain, sources.open_source(video, mirror=True) as mirrored:
        pairs = list(zip(plain.shots, mirrored.shots, strict=True))
    np.testing.assert_allclose([shot.time for shot, _ in pairs], np.arange(6) / 25)
    assert all((shot.picture[:, ::-1] == image.picture).all() for shot, image in pairs)


def test_a_slow_consumer_gets_the_newest_shot_and_then_the_cameras_failure():
    taken, filmed = threading.Event(), threading.Event()

    def camera():
        yield 0
        taken.wait()
        yield from range(1, 10)
        filmed.set()
        raise hgr.HgrError("unplugged")

    shots = sources.newest(camera())
    assert next(shots) == 0
    taken.set()
    filmed.wait()
    assert next(shots) == 9
    with pytest.raises(hgr.HgrError, match="unplugged"):
        next(shots)


@pytest.mark.parametrize("label", ["<script>", "Привет", "你好 👍", "a\0b\nc", "\udcff!", "wide " * 500])
def test_any_label_is_drawn_inside_its_width(label):
    picture = np.zeros((60, 400, 3), np.uint8)
    drawing.Pen().write(picture, label, 10, 40, 20, drawing.WHITE, 200)
    assert picture[:, :215].any() and not picture[:, 215:].any()


def test_a_missing_system_library_is_said(monkeypatch):
    def fail(name):
        raise ImportError("libGL.so.1: cannot open shared object file")

    monkeypatch.setattr(native, "importlib", types.SimpleNamespace(import_module=fail))
    with pytest.raises(hgr.HgrError, match=r"libGL\.so\.1.*apt install"):
        native.require("cv2")
