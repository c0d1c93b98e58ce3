"""`hgr live` with MediaPipe itself, on real footage."""

import itertools
import json
import re
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from webcam import need_extra, real_landmarker

need_extra()

import cv2  # noqa: E402

import hgr_jax as hgr  # noqa: E402
from hgr_jax.apps.landmarks import open_landmarker  # noqa: E402
from hgr_jax.apps.screen import open_video  # noqa: E402
from hgr_jax.apps.sources import open_source  # noqa: E402

BRIEF = {"width": 32, "branches": "path+pose", "dtype": "float32", "fit.epochs": 20, "refit.epochs": 0}
BRIEF |= {"validation_fraction": 0, "num_classes": 0}
SWIPES = {7: "Swipe Right", 8: "Swipe Left", 9: "Swipe Up", 10: "Swipe Down"}


def shrec17_swipes(archive):
    """Straight from the archive, since preparing the whole benchmark takes longer than training on these."""
    clips = []
    with tarfile.open(archive, "r|xz") as members:
        for member in members:
            named = re.search(r"gesture_(\d+)/finger_2/.*world.txt", member.name)
            if named and int(named[1]) in SWIPES:
                frames = np.loadtxt(members.extractfile(member).readlines(), np.float32).reshape(-1, 22, 3)
                clips.append(hgr.Clip(member.name, frames, SWIPES[int(named[1])]))
    return hgr.Dataset("swipes", hgr.get_skeleton("shrec17"), 30.0, tuple(SWIPES.values()), clips)


@pytest.fixture(scope="module")
def videos(real_data):
    real_landmarker()
    return real_data / "video"


@pytest.fixture(scope="module", params=["quickstart", "shrec17 swipes"])
def model(request, videos, real_data, tmp_path_factory):
    if request.param == "quickstart":
        return request.getfixturevalue("quickstart") / "model"
    workdir = tmp_path_factory.mktemp("swipes")
    hgr.train(
        hgr.load_config("temporal_shrec17_swipes", BRIEF), workdir, dataset=shrec17_swipes(real_data / "shrec17.tar.xz")
    )
    return workdir / "model"


def arguments(model, video):
    return ["live", str(model), "--source", str(video), "--landmarker", str(real_landmarker())]


@pytest.mark.parametrize(
    ("video", "options", "label"),
    [("swipe_left", [], "Swipe Left"), ("swipe_up", [], "Swipe Up"), ("swipe_left", ["--mirror"], "Swipe Right")],
)
def test_each_swipe_is_one_event(model, videos, hgr_command, video, options, label):
    options = [*options, "--no-window"]
    status, out, _ = hgr_command(*arguments(model, videos / f"{video}.mp4"), *options)
    assert (status, [json.loads(line)["label"] for line in out.splitlines()]) == (0, [label])


@pytest.mark.parametrize(("video", "label"), [("swipe_left", "Swipe Left"), ("swipe_up", "Swipe Up")])
def test_a_swipe_is_one_early_event(quickstart, videos, hgr_command, video, label):
    command = [*arguments(quickstart / "model", videos / f"{video}.mp4"), "--no-window"]
    [early], [final] = (map(json.loads, hgr_command(*command, *more)[1].splitlines()) for more in (["--early"], []))
    assert early["label"] == label
    assert early["end"] == early["decided"] + 1 <= final["decided"]


def test_a_camera_on_its_side_is_turned_upright(quickstart, videos, tmp_path, hgr_command):
    with open_source(str(videos / "swipe_left.mp4")) as source:
        pictures = [cv2.rotate(shot.picture, cv2.ROTATE_90_COUNTERCLOCKWISE) for shot in source.shots]
    with open_video(tmp_path / "side.avi", source.fps) as write:
        for number, picture in enumerate(pictures):
            write(picture, number / source.fps)
    out = hgr_command(*arguments(quickstart / "model", tmp_path / "side.avi"), "--no-window", "--rotate", 90)[1]
    assert json.loads(out)["label"] == "Swipe Left"


@pytest.mark.parametrize("mirror", [False, True])
def test_a_right_hand_has_a_right_hands_shape_only_in_a_mirror(videos, mirror):
    video = str(videos / "handpose3d_cam0_test.mp4")
    with open_source(video, mirror=mirror) as source, open_landmarker(real_landmarker(), 1) as find:
        sightings = [hand for shot in itertools.islice(source.shots, 20, 50) for hand in find(shot)]
    frames = np.array([sighting.frame for sighting in sightings]) * hgr.get_skeleton("mediapipe").axes
    wrist, index, little, tip = frames[:, [0, 5, 17, 16]].swapaxes(0, 1)
    # In the common axes, a right hand's fingers curl to this side of its palm.
    curl = (np.cross(index - wrist, little - wrist) * (tip - wrist)).sum(-1)
    assert (np.median(curl) > 0) == (np.mean([sighting.rightness for sighting in sightings]) > 0.5) == mirror


@pytest.mark.skipif(not (shutil.which("strace") and shutil.which("xvfb-run")), reason="needs strace and Xvfb")
def test_a_run_with_a_window_makes_no_network_call_and_no_noise(quickstart, videos, tmp_path):
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=network", "-o", tmp_path / "trace"]
    command = [sys.executable, "-m", "hgr_jax", *arguments(quickstart / "model", videos / "swipe_up.mp4")]
    errors = ["sh", "-c", '"$@" 2>errors', "sh"]
    subprocess.run(
        ["xvfb-run", "-a", "-s", "-noreset -screen 0 1280x720x24", *trace, *errors, *command],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    assert re.fullmatch(r".*swipe_up.mp4: \d+ frames .* dropped\.\n", (tmp_path / "errors").read_text())
    calls = (tmp_path / "trace").read_text()
    assert "X11-unix" in calls, "the trace sees the window's own local socket"
    assert not re.findall(r".*AF_INET.*", calls)
