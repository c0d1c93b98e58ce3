"""The built-in model: what it must get right, and how it learns more."""

import dataclasses
import json
import tarfile
from pathlib import Path

import jax
import numpy as np
import pytest

import hgr_jax as hgr
from hgr_jax import pretrained
from hgr_jax.data import simulator
from hgr_jax.data.simulator import poses
from hgr_jax.data.simulator.hand import PITCH, POSE, POSITION, STATE_SIZE, joint_positions
from hgr_jax.data.simulator.motion import Move, change_of, duration, play
from hgr_jax.data.simulator.sensor import observe
from hgr_jax.data.simulator.subjects import random_sitting, random_subject
from hgr_jax.experiments.held_out import select
from hgr_jax.experiments.keeping import extended_task

FORMATS = Path(__file__).parent / "formats"
HORNS = poses.with_curls(poses.SPREAD, [1, 0, 1, 1, 0])
SWIPE, PINCH = change_of(0, -0.25), change_of(POSE, poses.PINCHED - poses.SPREAD)


@pytest.fixture(scope="module")
def model():
    return hgr.load("webcam")


def scripted(seed, *moves, aside=0.0):
    """An open hand at 30 fps, which rests for a second before and after the moves. `aside` is a share of its reach."""
    rng = np.random.default_rng(seed)
    sitting = random_sitting(rng, random_subject(rng))
    first = np.zeros(STATE_SIZE) + change_of(POSE, poses.SPREAD) + change_of(PITCH, 10)
    moves = [Move(1.0), *(move(sitting) if callable(move) else move for move in moves), Move(1.0)]
    states = play(first + change_of(0, aside * sitting.reach), moves, range(round(duration(moves) * 30)), 30)
    return observe(rng, joint_positions(sitting.subject.hand, states), hgr.get_skeleton("mediapipe"), sitting, 30, 0.5)


def holding(pose, seconds):
    change = change_of(POSE, pose - poses.SPREAD)
    return Move(0.3, change), Move(seconds), Move(0.3, -change)


def labels(model, frames, **options):
    return [event.label for event in model.detect(frames, **options)]


def test_it_is_small_and_is_what_its_recipe_describes(model):
    assert sum(path.stat().st_size for path in pretrained.locate("webcam").rglob("*")) < 2_000_000
    assert model.labels == simulator.LABELS
    recipe = hgr.load_config("webcam").to_dict()
    assert {key: model.config.to_dict()[key] for key in recipe} == recipe


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("moves", "aside", "expected"),
    [
        ([Move(0.4, SWIPE), Move(0.45, -SWIPE)] * 3, 0.3, ["Swipe Left"] * 3),
        ([Move(0.3, PINCH), Move(0.1), Move(0.3, -PINCH), Move(0.1)] * 3, 0, ["Pinch"] * 3),
        ([lambda sitting: Move(0.5, change_of(POSITION, [0, 0, sitting.distance]))], 0.7, []),
        (holding(HORNS, 1.5), 0, []),
    ],
    ids=["three swipes", "three pinches", "pulled back", "never taught"],
)
def test_repeats_are_counted_and_other_movements_are_no_gesture(model, seed, moves, aside, expected):
    assert labels(model, scripted(seed, *moves, aside=aside)) == expected


def test_a_long_pose_is_reported_once_and_early_if_asked(model):
    frames = scripted(0, *holding(poses.HELD["Victory"], 12))
    (final,), (early,) = model.detect(frames), model.detect(frames, early=True)
    assert (final.label, early.label) == ("Victory", "Victory")
    assert early.decided < 60 < 390 < final.decided


def test_it_names_most_gestures_of_real_drivers(model, real_data, tmp_path):
    """NVGesture's training part, which it never learned from. docs/webcam-model.md reports the test part."""
    with tarfile.open(real_data / "nvgesture.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for names, least in ((set(model.labels), 0.72), ({"Three", "OK", "Push"}, 0.82)):
        paths = [path for path in tmp_path.glob("**/train/*/*.npy") if path.parent.name in names]
        right = [labels(model, np.load(path)) == [*{path.parent.name} & {*model.labels}] for path in paths]
        assert np.mean(right) > least


def test_three_takes_add_a_gesture_and_the_others_stay(model, tmp_path, hgr_command):
    (folder := tmp_path / "takes" / "horns").mkdir(parents=True)
    for seed in range(3):
        np.save(folder / str(seed), scripted(seed, *holding(HORNS, 1.2))[33:-33])
    assert hgr_command("finetune", "webcam", "--data", folder.parent, "--config.fit.epochs=1")[0] == 0
    taught = hgr.load("runs/finetuned/model")
    assert taught.labels == (*model.labels, "horns")
    assert [labels(taught, scripted(seed, *holding(HORNS, 1.5))) for seed in range(3, 8)] == [["horns"]] * 5

    frames = simulator.simulate_natural(10**6, seconds=20).frames
    before, after = (jax.jit(each.apply)(each.variables, frames) for each in (model, taught))
    for old, new in zip(before[:3], after[:3], strict=True):
        np.testing.assert_allclose(np.delete(new, -2, -1), old, atol=1e-4)
    assert taught.variables["decoder"] == model.variables["decoder"]
    stream = taught.stream()
    assert [event for frame in frames for event in stream.push(frame)] + stream.flush() == taught.detect(frames)
    assert json.loads(Path("runs/finetuned/model/model.json").read_text())["config"]["keeps_classes"]


@pytest.mark.parametrize(
    ("source", "label", "message"),
    [
        (FORMATS / "2_temporal", "new", "Only a streaming detector"),
        (FORMATS / "2_streaming", "new", "of release 0.3"),
        ("webcam", "swipe left", "already answers 'Swipe Left'"),
    ],
)
def test_what_cannot_be_kept_is_refused(source, label, message, tmp_path):
    clips = [hgr.Clip("take", scripted(0), label)]
    with pytest.raises(hgr.HgrError, match=message):
        hgr.finetune(
            source, hgr.Dataset("own", hgr.get_skeleton("mediapipe"), 30.0, (label,), clips), tmp_path, keep=True
        )


def test_it_is_scored_on_a_users_folder_and_on_nothing_unasked(model, tmp_path):
    np.save(tmp_path / "own", scripted(0))
    (tmp_path / "annotations.csv").write_text("file,label,start,end\nown.npy,Fist,10,40\n")
    chosen = select(model.method, None, str(tmp_path), None, skeleton=None, fps=None)
    assert (chosen.split, [len(each.events) for each in chosen.examples], chosen.note) == ("test", [1], "")
    with pytest.raises(hgr.HgrError, match="Give a folder with --data"):
        select(model.method, None, "", None, skeleton=None, fps=None)


def test_takes_of_the_other_hand_are_not_passed_off_as_the_models_own(model, tmp_path):
    data = hgr.Dataset("own", model.skeleton, 30.0, ("new",), [hgr.Clip("take", scripted(0), "new")])
    hgr.save(hgr.load("webcam", overrides={"hand": "right"}), tmp_path / "right")
    with pytest.raises(hgr.HgrError, match="knows the right hand"):
        hgr.finetune(tmp_path / "right", data, tmp_path / "run", overrides={"hand": "left"})
    left, right = (dataclasses.replace(model.method.task, hand=hand) for hand in ("left", "right"))
    assert [extended_task(old, right, data).hand for old in (left, right)] == ["both", "right"]


def test_it_says_that_it_learns_from_one_hand_of_two(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("hgr_jax.experiments.finetune.train", lambda *_, **__: {})
    clip = hgr.Clip("take", np.concatenate([scripted(0), scripted(1)], axis=1), "clap")
    hgr.finetune(
        "webcam", hgr.Dataset("own", hgr.get_skeleton("mediapipe_two_hands"), 30.0, ("clap",), [clip]), tmp_path
    )
    assert "the right one of the two" in caplog.text
