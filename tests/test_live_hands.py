"""From sightings to events. Nothing here needs the `live` extra."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from webcam import FLOOR, HAND, film, path

import hgr_jax as hgr
from hgr_jax.apps.geometry import SKELETON, Sighting, floor_of, size_of, to_pixels, to_square
from hgr_jax.apps.hands import Hands
from hgr_jax.apps.recognition import Recognizer
from hgr_jax.apps.segments import Segmenter
from hgr_jax.apps.sides import hand_for
from hgr_jax.apps.trails import Moment, Trail, evenly
from hgr_jax.config import override
from hgr_jax.data.clock import Clock
from hgr_jax.data.simulator import simulate_clip, simulate_recording
from hgr_jax.data.task import Task, make_task
from hgr_jax.methods.temporal import Temporal

LEFT, RIGHT, HIGH, LOW, BELOW = (0.3, 0.45), (0.7, 0.45), (0.5, 0.3), (0.5, 0.65), (0.6, 1.1)


@pytest.fixture(scope="module")
def detector(quickstart):
    return hgr.load(quickstart / "model")


def segments(places, fps=30, arrived=False):
    trail = Trail(FLOOR, arrived=arrived)
    segmenter, found = Segmenter(trail), []
    pictures = film(places)
    for number, sightings in enumerate(pictures):
        for sighting in sightings:
            trail.add(Moment(number, number / fps, sighting.frame))
            found.append(segmenter.step())
    found.append(segmenter.finish(left=not pictures[-1]))
    return [(segment[0].time, segment[-1].time) for segment in found if segment]


def recognize(model, pictures, fps=30, kept=None, **options):
    recognizer = Recognizer(model, **options)
    numbers = range(len(pictures)) if kept is None else kept
    found = [each for n in numbers for each in recognizer.push(pictures[n], n, n / fps, FLOOR)]
    return found + recognizer.flush()


def labels(found):
    return [each.event.label for each in found]


@pytest.mark.parametrize("shape", [(480, 640), (1080, 1920), (1280, 720)])
def test_a_hand_has_one_shape_in_any_picture(shape):
    height, width = shape
    pixels = 500 * HAND + (300, 250, 0)
    frame = to_square(pixels / (width, height, width), shape)
    np.testing.assert_allclose((frame - frame[9]) * max(shape), 500 * HAND, atol=1e-2)
    np.testing.assert_allclose(to_pixels(frame, shape), pixels[:, :2], atol=1e-2)
    assert to_pixels(np.array([0.5, floor_of(shape), 0]), shape)[1] == pytest.approx(height)
    bones = [np.linalg.norm(frame[child] - frame[parent]) for parent, child in SKELETON.bones]
    assert size_of(frame) == pytest.approx(3 * np.mean(bones), rel=1e-5)


def test_two_hands_that_cross_keep_their_histories_in_any_order():
    first, second = film(path(LEFT, (0.6, RIGHT)), "left"), film(path((0.7, 0.52), (0.6, (0.3, 0.52))), "right")
    hands, rng, owners = Hands(), np.random.default_rng(0), set()
    for number, (one, other) in enumerate(zip(first, second, strict=True)):
        sightings = [] if number in (5, 6) else [(one + other)[index] for index in rng.permutation(2)]
        frames = hands.update(sightings, number / 30)
        assert len(frames) == 2
        owners |= {(hand, frame is one[0].frame, hand.side) for hand, frame in frames.items() if frame is not None}
    assert sorted(owner[1:] for owner in owners) == [(False, "right"), (True, "left")]


def test_a_short_gap_keeps_a_fast_hand_and_a_long_one_does_not():
    pictures = film(path((0.1, 0.5), (0.4, (0.9, 0.5)), 1))
    hands = Hands()
    seen = {hand for n in (0, 1, 2, 3, 4, 8, 9) for hand in hands.update(pictures[n], n / 30)}
    assert len(seen) == 1
    assert seen.isdisjoint(hands.update(pictures[25], 25 / 30))


def test_a_few_wrong_sides_and_a_doubled_sighting_change_nothing():
    hands = Hands()
    for number, [sighting] in enumerate(film(path(LEFT, 1))):
        doubted = sighting._replace(rightness=0.02) if number % 10 > 6 else sighting
        [hand] = hands.update([doubted, Sighting(doubted.frame + 0.004, 0.5)], number / 30)
        assert hand.side == "right"


@pytest.mark.parametrize("fps", [10, 25, 60])
def test_a_segment_covers_each_movement_at_any_rate(fps):
    found = segments(path(LEFT, 1, (0.5, RIGHT), 1.5, (0.5, LOW), 1, fps=fps), fps)
    np.testing.assert_allclose(found, [(1, 1.5), (3, 3.5)], atol=0.16)


def test_strokes_with_a_brief_pause_are_one_segment_and_an_endless_wave_is_cut():
    assert len(segments(path(LEFT, 1, (0.4, LOW), 0.1, (0.4, RIGHT), 1))) == 1
    waves = segments(path(LEFT, *[(0.4, RIGHT), (0.4, LEFT)] * 15))
    assert len(waves) == 3 and all(end - start < 5.3 for start, end in waves)


@pytest.mark.parametrize(
    "places",
    [
        path(LEFT, 3),
        path(LEFT, (6, RIGHT)),
        path(LEFT, 1, (0.15, (0.33, 0.45)), 1),
        path(BELOW, (0.6, HIGH), 1, (0.6, BELOW)),
    ],
    ids=["still", "drifting", "twitching", "raised and lowered"],
)
def test_idle_hands_make_no_segment(places):
    assert segments(places, arrived=True) == []


def test_a_swipe_between_raising_and_lowering_needs_no_pause():
    [(start, end)] = segments(path((0.3, 1.1), (0.6, LEFT), (0.5, RIGHT), (0.6, (0.7, 1.1))), arrived=True)
    assert 0.45 < start < 0.75 and 0.95 < end < 1.25


def test_uneven_moments_become_an_even_clip():
    moments = [Moment(0, time, np.full((21, 3), 2 * time)) for time in (1.0, 1.1, 1.7, 2.0)]
    np.testing.assert_allclose(evenly(moments, 5)[:, 0, 0], [2, 2.5, 3, 3.5, 4], rtol=1e-6)


@pytest.mark.parametrize(("fps", "early"), [(30, False), (30, True), (23, False)])
def test_a_detector_reports_what_detect_finds_as_hands_come_return_and_go(detector, fps, early):
    legs = 0.5, (0.4, RIGHT), 0.6, (0.4, LEFT), 0.3, (0.5, RIGHT), 0.5, (0.4, (0.7, 1.1))
    visits = [seen[0].frame if seen else np.nan * HAND for seen in film(path((0.7, 1.1), *legs * 2, 1, fps=fps))]
    poses = simulate_recording(10_001, fps=fps, hand="right", labels=("Fist", "Victory", "Pinch"), gestures=3).frames
    frames = np.concatenate([visits, poses], dtype=np.float32)
    pictures = [[Sighting(frame, 1.0)] if np.isfinite(frame).all() else [] for frame in frames]
    expected = detector.detect(frames, times=np.arange(len(frames)) / fps, early=early)
    assert [each.event for each in recognize(detector, pictures, fps, early=early)] == expected
    assert len(expected) >= 4


def test_dropped_frames_keep_the_sources_numbers(detector):
    pictures = film(path(LEFT, 3, (0.5, RIGHT), 1))
    [whole], [thinned] = (recognize(detector, pictures, kept=range(0, len(pictures), step)) for step in (1, 2))
    assert whole.event.label == thinned.event.label == "Swipe Right"
    np.testing.assert_allclose(dataclasses.astuple(thinned.event)[1:4], dataclasses.astuple(whole.event)[1:4], atol=3)


class Directions(hgr.Classifier):
    """Names a clip by where its hand goes, and finds it familiar unless told otherwise."""

    margin = 1.0

    def __init__(self, skeleton):
        task = Task(hgr.get_skeleton(skeleton), 30.0, *[("left", "right", "up", "down")] * 2)
        super().__init__(Temporal(hgr.load_config("temporal"), task), {})

    def judge(self, clips):
        x, y = np.nan_to_num(clips[0][-1] - clips[0][0]).mean(0)[:2]
        return [(np.eye(4)[np.argmax([-x, x, -y, y])], self.margin)]


def test_raising_returning_and_lowering_are_no_segments_for_a_classifier():
    places = path((0.7, 1.1), 0.2, (0.6, RIGHT), 1, (0.4, LEFT), 0.5, (0.5, RIGHT), 1, (0.6, (0.7, 1.1)), 1)
    assert labels(recognize(Directions("mediapipe"), film(places))) == ["left"]
    assert labels(recognize(Directions("mediapipe"), film(places), return_seconds=0)) == ["left", "right"]


def test_an_unknown_movement_is_no_event_unless_it_is_asked_for():
    classifier, pictures = Directions("mediapipe"), film(path(RIGHT, 1, (0.4, LEFT), 1))
    classifier.margin = -1.0
    assert labels(recognize(classifier, pictures)) == []
    assert labels(recognize(classifier, pictures, keep_unknown=True)) == ["unknown"]


def test_a_classifier_of_two_hands_gets_one_clip_until_both_rest():
    first, second = path((0.2, 0.65), 1, (0.4, (0.2, 0.3)), 1.3), path((0.8, 0.65), 1.3, (0.4, (0.8, 0.3)), 1)
    pictures = [other + one for one, other in zip(film(first, "left"), film(second, "right"), strict=True)]
    pictures[36] = pictures[36][:1]
    [(event, side, clip)] = recognize(Directions("mediapipe_two_hands"), pictures)
    assert (event.label, side) == ("up", "both") and event.start <= 31 and event.end >= 50
    np.testing.assert_allclose(clip[[0, -1]][:, [9, 21 + 9], :2], np.stack([first, second], 1)[[0, -1]], atol=0.01)
    assert np.isfinite(clip).all(), "A hand that is lost for a moment stays."
    [alone] = recognize(Directions("mediapipe_two_hands"), film(second, "right"))
    assert np.isnan(alone.clip[:, :21]).all() and np.isfinite(alone.clip[:, 21:]).all()


@pytest.fixture(scope="module")
def right_handed(detector):
    task = dataclasses.replace(detector.method.task, hand="right")
    return hgr.Detector(type(detector.method)(override(detector.config, {"hand": "right"}), task), detector.variables)


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_swipe_is_one_event_whenever_the_vote_on_its_side_turns(right_handed, side, early):
    pictures = film(path(RIGHT, 1, (0.4, LEFT), 1), side)
    [(event, _, _)] = recognize(right_handed, pictures, early=early)
    sides = set()
    for turn in range(event.start - 2, event.decided + 4):
        # A faint vote for the wrong side, which one sure sighting overturns.
        votes = [0.501 if side == "left" else 0.499] * turn + [float(side == "right")] * (len(pictures) - turn)
        doubted = [[seen._replace(rightness=vote)] for [seen], vote in zip(pictures, votes, strict=True)]
        [found] = recognize(right_handed, doubted, early=early)
        assert found.event.label == "Swipe Left" and (not early or found.event.end == found.event.decided + 1)
        sides.add(found.side)
    assert sides == {"left", "right"}


@pytest.mark.parametrize(
    ("hands", "stated", "mirrored"),
    [("right", "right", True), ("left", "left", True), ("left", "right", False), (None, "right", False)],
)
def test_the_other_hand_is_mirrored_only_if_the_data_showed_the_stated_one(hands, stated, mirrored):
    names = ("Fist", "Pinch")
    clips = [
        simulate_clip(seed, label, hand=hands or ("left", "right")[seed % 2]) for seed in range(4) for label in names
    ]
    for source in ("folder", "shrec17"):
        config = hgr.load_config("temporal", {"hand": stated, "dataset": source, "mirrors": "*:*"})
        task = make_task(config, hgr.Dataset("own", SKELETON, 30.0, names, clips))
        assert task.hand == (hands or "both")
        assert hand_for(hgr.Classifier(Temporal(config, task), {}), "left") == ("left" if mirrored else None)


@pytest.mark.parametrize("degrees", [90, 180, 270, -90])
def test_frames_turn_as_their_picture_does(degrees):
    picture = np.arange(12.0).reshape(3, 4)
    turned = np.rot90(picture, -degrees // 90)

    def centres(picture):
        rows, columns = np.unravel_index(np.argsort(picture, None)[np.arange(21) % 12], picture.shape)
        landmarks = np.stack([columns + 0.5, rows + 0.5, np.zeros(21)], -1) / (*picture.shape[::-1], 1)
        return to_square(landmarks, picture.shape)[None]

    np.testing.assert_allclose(hgr.rotate_frames(centres(picture), degrees), centres(turned), atol=1e-6)
    upright = hgr.convert_frames(hgr.rotate_frames(centres(picture), degrees), SKELETON, "leap")
    other = hgr.rotate_frames(hgr.convert_frames(centres(picture), SKELETON, "leap"), degrees, "leap")
    np.testing.assert_allclose(other - other[:, :1], upright - upright[:, :1], atol=1e-6)


def test_a_file_from_a_camera_on_its_side_is_turned_upright(quickstart, hgr_command):
    frames = np.stack([seen.frame for [seen] in film(path(RIGHT, 1, (0.4, LEFT), 1))])
    np.save("upright.npy", frames)
    np.save("turned.npy", hgr.rotate_frames(frames, -90))
    for command, model in (
        ("detect", quickstart / "model"),
        ("classify", Path(__file__).parent / "formats/2_temporal"),
    ):
        upright, turned, restored = (
            json.loads(hgr_command(command, model, *words, "--skeleton", "mediapipe", "--format", "jsonl")[1] or "{}")
            for words in (["upright.npy"], ["turned.npy"], ["turned.npy", "--rotate", 90])
        )
        assert (
            restored == upright | {"file": "turned.npy", "score": pytest.approx(upright["score"], abs=1e-4)} != turned
        )


def test_a_hand_that_comes_into_view_is_not_mixed_with_its_absence():
    frames = np.zeros((4, 42, 3), np.float32)
    frames[:, :21], frames[2:, 21:] = HAND + 0.2, HAND + 0.7
    ticks, _ = Clock(30.0).resample(frames, np.arange(4) / 13)
    assert {round(float(x), 4) for x in ticks[:, 21 + 9, 0]} == {0, 0.7}


def test_each_hand_has_its_own_events(detector):
    up, down = path((0.25, 0.65), 1, (0.4, (0.25, 0.3)), 1), path((0.75, 0.3), 1, (0.4, (0.75, 0.65)), 1)
    pictures = [one + other for one, other in zip(film(up, "left"), film(down, "right"), strict=True)]
    found = {(each.side, each.event.label) for each in recognize(detector, pictures)}
    assert found == {("left", "Swipe Up"), ("right", "Swipe Down")}
