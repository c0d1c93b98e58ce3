"""`hgr record` with a scripted hand in place of MediaPipe."""

import json

import numpy as np
import pytest
from webcam import film, need_extra, path, pretend, write_video

need_extra()

import hgr_jax as hgr  # noqa: E402
from hgr_jax.apps.drawing import Pen  # noqa: E402
from hgr_jax.apps.recording import Prompter, record  # noqa: E402
from hgr_jax.apps.sources import Shot, Source  # noqa: E402
from hgr_jax.apps.takes import Takes, check_labels  # noqa: E402
from hgr_jax.apps.trails import Moment  # noqa: E402
from hgr_jax.data.folders import load_folder  # noqa: E402

LEFT, RIGHT = (0.3, 0.45), (0.7, 0.45)
SWIPE = film(path(LEFT, 1, (0.5, RIGHT), 1))
TINY = {"width": 16, "stages": 1, "branches": "path+pose", "trims": 0, "dtype": "float32", "fit.batch_size": 8}
TINY |= {"fit.epochs": 1, "fit.steps_per_epoch": 200, "validation_fraction": 0}


def moments(seed):
    frames = np.random.default_rng(seed).random((6, 21, 3), np.float32)
    return [Moment(number, 5 + number / 25, frame) for number, frame in enumerate(frames)]


def names(folder):
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.npz"))


def prompt(folder, labels, keys, count=2):
    """Runs the window's loop on a still hand. A take is 15 frames of countdown and 16 of recording."""
    pictures = film(path(LEFT, 8))
    shots = (Shot(np.zeros((48, 64, 3), np.uint8), number, number / 30, 0.0) for number in range(len(pictures)))
    prompter = Prompter(Takes(folder, mirror=False), labels, count, countdown=0.49, seconds=0.49)
    presses = (keys.get(number, "") for number in range(len(pictures)))
    source = Source("camera 0", 30, True, False, shots)
    record(source, lambda shot: pictures[shot.number], prompter, Pen(), lambda picture: next(presses))
    return prompter


def test_record_train_and_live_are_three_commands(tmp_path, monkeypatch, hgr_command):
    # A right hand in an unmirrored picture has a left hand's shape, and these names do not say which way they go.
    turn = [0.4, (0.4, RIGHT), 0.8, (0.4, LEFT), 1.6]
    pictures = film(path(LEFT, 0.3, *turn * 4, 1), "left")
    pretend(monkeypatch, pictures)
    video, takes = write_video(tmp_path / "me.avi", len(pictures)), tmp_path / "takes"
    options = "--source", video, "--no-window"
    timing = "--takes", 4, "--countdown", 0.2, "--no-background"
    assert hgr_command("record", takes, "next", "<b>/previous", *options, *timing)[0] == 0
    assert names(takes) == [f"{label}/00{take}.npz" for label in ("gesture_1", "next") for take in (1, 2, 3, 4)]
    settings = (f"--config.{key}={value}" for key, value in TINY.items())
    assert hgr_command("train", "temporal", "--data", takes, "--workdir", tmp_path / "run", *settings)[0] == 0
    status, out, _ = hgr_command("live", tmp_path / "run" / "model", *options, "--return-time", 0)
    assert status == 0
    assert [json.loads(line)["label"] for line in out.splitlines()] == ["next", "<b>/previous"] * 4


def test_two_hands_are_both_kept_or_the_loss_of_one_is_said(tmp_path, monkeypatch, hgr_command):
    left, right = path((0.4, 0.5), 1, (0.4, (0.15, 0.5)), 1.2), path((0.6, 0.5), 1.2, (0.4, (0.85, 0.5)), 1)
    pictures = [other + one for one, other in zip(film(left, "left"), film(right, "right"), strict=True)]
    pretend(monkeypatch, pictures)
    video = write_video(tmp_path / "videos" / "apart" / "1.avi", len(pictures))
    prompted = "apart", "--source", video, "--no-window", "--takes", 1, "--countdown", 0, "--no-background"
    for name, words in {"prompted": prompted, "converted": ("--videos", tmp_path / "videos")}.items():
        assert "Two hands moved" in hgr_command("record", name, *words)[2]
        assert "recorded without --two-handed" in hgr_command("record", name, *words, "--two-handed")[2]
        status, _, err = hgr_command("record", tmp_path / name, *words, "--two-handed")
        assert status == 0 and "Two hands moved" not in err
        dataset = load_folder(tmp_path / name, None, None)
        assert dataset.skeleton.name == "mediapipe_two_hands"
        np.testing.assert_allclose(
            dataset.train[0].frames[[0, -1]][:, [9, 30], 0], [[0.4, 0.6], [0.15, 0.85]], atol=0.01
        )


def test_quitting_keeps_finished_takes_and_a_second_run_goes_on(tmp_path):
    prompt(tmp_path, ["a", "b"], {50: "q"})
    assert names(tmp_path) == ["a/001.npz"]
    first = (tmp_path / "a" / "001.npz").read_bytes()
    assert not prompt(tmp_path, ["a", "b"], {}).queue
    assert names(tmp_path) == ["a/001.npz", "a/002.npz", "b/001.npz", "b/002.npz"]
    assert (tmp_path / "a" / "001.npz").read_bytes() == first


def test_redo_discards_only_the_last_take_of_this_run(tmp_path):
    prompt(tmp_path, ["a", "b"], {35: "q"})
    prompter = prompt(tmp_path, ["a", "b"], {35: "r", 36: "r", 37: "q"})
    assert names(tmp_path) == ["a/001.npz"] and prompter.queue[0] == ("b", 1)


def test_skip_and_pause(tmp_path):
    prompt(tmp_path, ["a", "b"], {3: "s", 40: " ", 200: "q"})
    assert names(tmp_path) == ["b/001.npz"]


def test_a_take_without_a_hand_is_repeated(tmp_path, monkeypatch, hgr_command):
    pretend(monkeypatch, [[]] * 40)
    options = "--source", write_video(tmp_path / "v.avi", 40), "--no-window", "--countdown", 0, "--seconds", 0.5
    status, _, err = hgr_command("record", tmp_path / "takes", "wave", *options)
    assert status == 1 and err.count("No hand was seen") == 2 and not (tmp_path / "takes").exists()


def test_any_label_comes_back_from_the_folder_and_stays_inside_it(tmp_path):
    labels = check_labels(["Swipe Left", "wave", "Wave", "../up", "=1+1", ".dot", "CON", "test", "你好", "gesture_1"])
    takes = Takes(tmp_path / "takes", mirror=False)
    for seed, label in enumerate(labels * 2):
        takes.save(label, moments(seed))
    dataset = load_folder(tmp_path / "takes", None, None)
    assert sorted(clip.label for clip in dataset.train) == sorted(labels * 2)
    assert (dataset.skeleton.name, dataset.fps) == ("mediapipe", 25)
    assert [file.name for file in tmp_path.iterdir()] == ["takes"]
    assert [takes.count(label) for label in labels] == [2] * len(labels)


def test_a_take_follows_the_highest_number_and_a_mirror_is_not_mixed_in(tmp_path):
    (tmp_path / "wave").mkdir()
    (tmp_path / "wave" / "007.csv").write_text("mine")
    assert Takes(tmp_path, mirror=False).save("wave", moments(0)).name == "008.npz"
    with pytest.raises(hgr.HgrError, match="recorded without --mirror"):
        Takes(tmp_path, mirror=True)


def test_videos_become_clips_once_and_a_broken_one_costs_no_other(tmp_path, monkeypatch, hgr_command):
    pretend(monkeypatch, [sightings if number != 37 else [] for number, sightings in enumerate(SWIPE)])
    for name in ("swipe/one.avi", "background/idle.avi", "whole.avi"):
        write_video(tmp_path / "videos" / name, len(SWIPE))
    (tmp_path / "videos" / "swipe" / "broken.mp4").write_text("broken")
    command = "record", tmp_path / "takes", "--videos", tmp_path / "videos"
    status, _, err = hgr_command(*command)
    assert status == 1 and "broken.mp4 is damaged" in err and "1 of 4 videos" in err
    clip, idle, whole = (
        hgr.read_recording(tmp_path / "takes" / f"{name}.avi.npz", hgr.get_skeleton("mediapipe"))
        for name in ("swipe/one", "background/idle", "whole")
    )
    assert 14 <= len(clip.frames) <= 22 and np.nanmax(np.ptp(clip.frames[[0, -1], :, 0], axis=0)) > 0.38
    assert len(idle.frames) == len(whole.frames) == len(SWIPE)
    assert np.flatnonzero(np.isnan(whole.frames[:, 0, 0])).tolist() == [37]
    np.testing.assert_array_equal(whole.frames[0], SWIPE[0][0].frame)
    np.testing.assert_allclose(whole.times, np.arange(len(SWIPE)) / 30)
    assert "Two hands" not in err
    assert hgr_command(*command)[2].count("is kept") == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((), "Name either"), (("wave", "--takes", 0), "--takes must be"), ((" ",), "cannot be a label")],
)
def test_bad_requests_are_refused(tmp_path, hgr_command, arguments, message):
    status, _, err = hgr_command("record", tmp_path / "takes", *arguments, "--source", tmp_path / "none.mp4")
    assert status == 1 and message in err
