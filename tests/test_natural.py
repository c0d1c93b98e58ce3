"""The simulator's people before a webcam, and the real streams that the built-in model learns from."""

import numpy as np
import pytest

import hgr_jax as hgr
from hgr_jax.data import simulator, webcam
from hgr_jax.data.recordings import check_anatomy
from hgr_jax.ops.invariants import hand_size

HAND = hgr.get_skeleton("mediapipe")
SWIPES = {"Swipe Left": (-1, 0), "Swipe Right": (1, 0), "Swipe Up": (0, -1), "Swipe Down": (0, 1)}


@pytest.fixture(scope="module")
def people():
    return simulator.natural_recordings(train=80, test=0).train


def seen(frames):
    return frames[np.isfinite(frames).all((1, 2))]


def shown(people, *labels):
    return [seen(each.frames[e.start : e.end]) for each in people for e in each.events if e.label in labels]


def palms(frames, joint):
    """How far a joint went, in the picture."""
    return (frames[-1, joint, :2] - frames[0, joint, :2]) / hand_size(frames, HAND).max()


@pytest.mark.parametrize("label", SWIPES)
def test_the_fingertips_of_a_swipe_go_the_named_way_and_the_wrist_may_stay(people, label):
    tips, wrists = (np.array([palms(frames, joint) for frames in shown(people, label)]) for joint in (12, 0))
    assert np.mean(tips @ SWIPES[label] > 0.3) > 0.93
    assert 0.15 < np.mean(np.linalg.norm(wrists, axis=1) < 0.4) < 0.6


@pytest.mark.parametrize(("label", "fingers"), [("Fist", "0000"), ("Point", "1000"), ("Victory", "1100")])
def test_a_pose_stretches_its_own_fingers(people, label, fingers):
    middles = np.array([frames[len(frames) // 2] for frames in shown(people, label)])
    tips, joints = (np.linalg.norm(middles[:, first::4] - middles[:, :1], axis=-1) for first in (8, 6))
    assert np.mean(((tips > 1.1 * joints) == [finger == "1" for finger in fingers]).all(1)) > 0.85


def test_events_are_in_order_and_begin_and_end_on_a_seen_hand(people):
    assert {event.label for each in people for event in each.events} == set(simulator.LABELS)
    for each in people:
        check_anatomy(each.frames, HAND)
        edges = [edge for event in each.events for edge in (event.start, event.end)]
        assert edges == sorted(edges)
        assert all(np.isfinite(each.frames[[event.start, event.end - 1]]).all() for event in each.events)


def test_hands_come_and_go_and_often_perform_at_once(people):
    lost = [np.isnan(each.frames[:, 0, 0]) for each in people]
    assert 0.03 < np.concatenate(lost).mean() < 0.3
    sudden = [
        own[max(e.start - 30, 0) : e.start].sum() > 9
        for each, own in zip(people, lost, strict=True)
        for e in each.events
    ]
    assert 0.1 < np.mean(sudden) < 0.5


def test_a_seed_decides_the_recording_and_the_splits_share_no_one():
    one, again = (simulator.simulate_natural(3, seconds=5) for _ in range(2))
    np.testing.assert_array_equal(one.frames, again.frames)
    small, large = (simulator.natural_recordings(train=count, test=1) for count in (1, 2))
    np.testing.assert_array_equal(small.test[0].frames, large.test[0].frames)
    assert len({each.subject for each in (*large.train, *large.test)}) == 3


@pytest.mark.parametrize(("skeleton", "fps"), [("mediapipe", 10), ("leap", 60), ("lmdhg", 30)])
def test_any_hand_at_any_rate_and_only_the_labels_asked_for(skeleton, fps):
    made = simulator.simulate_natural(1, skeleton, fps=fps, seconds=40, labels=["Swipe Left"])
    assert made.frames.shape[1:] == (hgr.get_skeleton(skeleton).num_joints, 3)
    assert 40 <= len(made.frames) / fps < 80
    assert {event.label for event in made.events} == {"Swipe Left"}
    assert not simulator.simulate_natural(1, skeleton, fps=fps, seconds=5, labels=[]).events


@pytest.fixture
def cued(tmp_path):
    """Tidy gestures at 20 fps, each cued 0.3 s before it begins."""
    made = simulator.simulate_recording(0, fps=20, gestures=10, labels=[*SWIPES, "Fist", "Circle"], noise=0)
    np.savez(tmp_path / "p.npz", frames=made.frames, times=np.arange(len(made.frames)) / 20)
    rows = [f"p.npz,{event.label},{event.start / 20 - 0.3},p" for event in made.events]
    (tmp_path / "cues.csv").write_text("\n".join(["file,label,seconds,subject", *rows]))
    return tmp_path, made


def test_cues_become_bounds_and_other_cued_movements_are_no_gesture(cued):
    folder, made = cued
    truth = [hgr.Event(e.label, e.start * 3 // 2, e.end * 3 // 2) for e in made.events if e.label != "Circle"]
    found = webcam.labelled(*webcam.read_cued_streams(folder), 30.0).events
    assert [event.label for event in found] == [event.label for event in truth]
    assert all(a.start - 3 <= (b.start + b.end) / 2 < a.end for a, b in zip(truth, found, strict=True))


def test_the_first_two_cues_after_a_change_are_left_out(cued):
    (stream,) = webcam.read_cued_streams(cued[0])
    cues = [("Swipe Up" if at < 3 else "Swipe Left", 1 + 3 * at) for at in range(7)]
    recording = webcam.labelled(stream._replace(cues=cues), 20.0)
    assert [event.label for event in recording.events] == ["Swipe Up"] * 3 + ["Swipe Left"] * 2
    assert np.isnan(recording.frames[200:300]).all()


def test_real_streams_are_a_share_of_the_data_and_never_held_out(cued):
    data = webcam.webcam_recordings(webcam.read_cued_streams(cued[0]), simulated=20)
    real = sum(len(each.frames) for each in data.train if each.subject is None)
    assert 0.1 < real / sum(len(each.frames) for each in data.train) < 0.2


def test_a_folder_of_takes_is_sent_to_finetune(tmp_path, hgr_command):
    status, _, errors = hgr_command("train", "webcam", "--data", tmp_path, "--workdir", tmp_path / "run")
    assert (status, "hgr finetune webcam" in errors) == (1, True)
