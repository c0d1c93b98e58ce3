"""What every detector promises, shown on briefly trained models."""

import dataclasses
import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hgr_jax as hgr
from hgr_jax.data import simulator
from hgr_jax.metrics.events import score_events

RECORDINGS = [simulator.simulate_recording(seed, hand="right") for seed in range(10_000, 10_006)]
FRAMES = RECORDINGS[0].frames
RECIPE = {"epochs": 1, "steps_per_epoch": 600, "batch_size": 32, "learning_rate": 4e-3, "schedule": "cosine"}
RECIPE |= {"clip_norm": 1.0}
BRIEF = {"recognizer_width": 32, "near_gestures": 0.7, "score_test": False, "validation_fraction": 0.05}
BRIEF |= {f"recognizer.{key}": value for key, value in RECIPE.items()}
LOCALIZER = {"localizer_width": 32, "taught_frames": 10} | {f"localizer.{key}": value for key, value in RECIPE.items()}


@pytest.fixture(scope="module", params=["streaming", "two_model", "one_model"])
def detector(request, tmp_path_factory):
    if request.param == "streaming":
        return hgr.load(request.getfixturevalue("quickstart") / "model")
    workdir = tmp_path_factory.mktemp(request.param)
    hgr.train(hgr.load_config(request.param, BRIEF | (LOCALIZER if request.param == "two_model" else {})), workdir)
    return hgr.load(workdir / "model")


@pytest.fixture(scope="module")
def streaming(quickstart):
    return hgr.load(quickstart / "model")


def pushed(stream, frames, times=None):
    events = []
    for number, frame in enumerate(frames):
        new = stream.push(frame, time=None if times is None else times[number])
        assert all(event.decided == number for event in new)
        events += new
    return events


def outline(events):
    return [(event.label, event.start, event.end) for event in events]


def held_pose(detector):
    """The surest of the events that last a second or more."""
    return max(
        (event for event in detector.detect(FRAMES) if event.end - event.start >= 30), key=lambda event: event.score
    )


def jaccard(detect, recordings=RECORDINGS):
    truth = {recording.name: recording.events for recording in recordings}
    return score_events(truth, {recording.name: detect(recording.frames) for recording in recordings}, "strict")[
        "jaccard"
    ]


def test_it_has_learned(detector):
    assert jaccard(detector.detect) > 0.25


@pytest.mark.parametrize("clock", ["model's", "other rate", "timestamps"])
def test_frame_by_frame_equals_whole_file_to_the_last_bit(detector, clock):
    fps = 24.0 if clock == "other rate" else None
    times = np.random.default_rng(0).uniform(0.02, 0.045, len(FRAMES)).cumsum() if clock == "timestamps" else None
    stream = detector.stream(fps=fps)
    events = pushed(stream, FRAMES, times) + stream.flush()
    assert len(events) >= 3
    assert events == detector.detect(FRAMES, fps=fps, times=times)
    assert all(0 <= event.start < event.end <= event.decided + 1 <= len(FRAMES) for event in events)
    assert all(0 <= event.score <= 1 for event in events)


@pytest.mark.parametrize("fps", [None, 24.0])
def test_later_frames_never_change_an_emitted_event(detector, fps):
    events = detector.detect(FRAMES, fps=fps)
    for count, event in enumerate(events[:-1], 1):
        changed = np.concatenate([FRAMES[: event.decided + 1], RECORDINGS[1].frames[:100] * 2])
        assert detector.detect(changed, fps=fps)[:count] == events[:count]


def test_labels_do_not_reach_the_detector(detector):
    renamed = [hgr.Event(detector.labels[0], event.start, event.end) for event in RECORDINGS[0].events]
    for events in (RECORDINGS[0].events, renamed):
        scores = hgr.evaluate(detector, [dataclasses.replace(RECORDINGS[0], events=tuple(events))])
        assert scores["hits"] + scores["false_positives"] == len(detector.detect(FRAMES))


def test_the_pure_step_batches_under_scan_and_vmap(detector):
    def run(frames):
        step = jax.tree_util.Partial(detector.step, detector.variables)
        return jax.lax.scan(step, detector.init_state(), frames)[1]

    batch = np.stack([recording.frames[:400] for recording in RECORDINGS[:2]])
    outputs = jax.device_get(jax.jit(jax.vmap(run))(batch))
    for frames, label, start, end in zip(batch, *outputs[:3], strict=True):
        found = [(detector.labels[label[time]], start[time], end[time]) for time in np.flatnonzero(label >= 0)]
        assert found == outline(detector.stream().extend(frames)) != []


def test_apply_has_a_gradient_with_respect_to_the_joints(detector):
    def total(frames):
        return sum(jnp.square(leaf).sum() for leaf in jax.tree.leaves(detector.apply(detector.variables, frames)))

    gradient = jax.jit(jax.grad(total))(np.nan_to_num(FRAMES[:50], nan=0.5))
    assert np.isfinite(gradient).all()
    assert np.abs(gradient).max() > 0


def test_origin_and_unit_do_not_matter(detector):
    assert outline(detector.detect((FRAMES + 1) * 1000)) == outline(detector.detect(FRAMES))


def test_a_long_gap_ends_a_gesture_and_poisons_nothing(detector):
    held = held_pose(detector)
    cut = held.end - 3
    events = detector.detect(np.concatenate([FRAMES[:cut], np.full((40, 21, 3), np.nan), FRAMES]))
    before = [event for event in events if event.start < cut]
    assert before[-1].start == held.start
    assert before[-1].end <= cut
    after = [(label, start - cut - 40, end - cut - 40) for label, start, end in outline(events[len(before) :])]
    assert after == outline(detector.detect(FRAMES))


def test_flush_ends_an_open_gesture_and_the_stream_goes_on(detector):
    held = held_pose(detector)
    stream = detector.stream()
    stream.extend(FRAMES[: held.end - 3])
    (last,) = stream.flush()
    assert (last.start, last.decided) == (held.start, held.end - 4)
    assert stream.flush() == []
    assert stream.extend(FRAMES)[0].start == held.end - 3 + detector.detect(FRAMES)[0].start


def test_nothing_compiles_after_the_first_frame_and_memory_stays_flat(detector, caplog):
    stream = detector.stream()
    stream.push(FRAMES[0])
    gc.collect()
    arrays = len(jax.live_arrays())
    with jax.log_compiles():
        pushed(detector.stream(), FRAMES[:200])
        for length in (1, 153, 256, 257, 333):
            detector.detect(FRAMES[:length], fps=25)
        assert not caplog.records
        jax.jit(lambda: 1)()
        assert caplog.records
    assert len(jax.live_arrays()) <= arrays


def test_bad_input_leaves_the_stream_as_it_was(streaming):
    stream, times = streaming.stream(), np.arange(len(FRAMES)) / 30
    events = stream.extend(FRAMES[:100], times=times[:100])
    for frame, time, cause in [
        (FRAMES[0, :20], 9, "21 joints"),
        (FRAMES[0], 0, "back"),
        (FRAMES[0], None, "every frame"),
    ]:
        with pytest.raises(hgr.HgrError, match=cause):
            stream.push(frame, time)
    events += stream.extend(FRAMES[100:], times=times[100:]) + stream.flush()
    assert events == streaming.detect(FRAMES, times=times)


def test_no_frames_and_no_hand_give_no_events(streaming):
    assert streaming.detect(np.zeros((0, 21, 3))) == streaming.detect(np.zeros((99, 63))) == []
    assert streaming.stream().push(None) == []


def test_the_provisional_label_comes_while_a_pose_is_held(streaming):
    held = held_pose(streaming)
    stream = streaming.stream()
    stream.extend(FRAMES[: held.end - 5])
    assert stream.current == held.label
    stream.extend(FRAMES[held.end - 5 : held.decided + 1])
    assert stream.current is None


@pytest.mark.parametrize("fps", [15.0, 60.0])
def test_another_frame_rate_is_reported_in_the_users_frames(streaming, fps):
    recordings = [simulator.simulate_recording(seed, fps=fps) for seed in range(10_000, 10_006)]
    assert jaccard(lambda frames: streaming.detect(frames, fps=fps), recordings) > 0.7


def test_another_sensor_is_mapped_by_joint_name(streaming):
    recordings = [simulator.simulate_recording(seed, "hololens2") for seed in range(10_000, 10_006)]
    assert jaccard(lambda frames: streaming.detect(frames, skeleton="hololens2"), recordings) > 0.7
    recordings = [simulator.simulate_recording(seed, "leap") for seed in range(10_000, 10_006)]
    assert jaccard(lambda frames: streaming.detect(frames, skeleton="leap"), recordings) > 0.7


def test_the_other_hand_is_mirrored_and_directions_stay_true(quickstart):
    right_handed = hgr.load(quickstart / "model", overrides={"hand": "right"})
    frames = np.concatenate([recording.frames for recording in RECORDINGS])
    swap = {"Swipe Left": "Swipe Right", "Swipe Right": "Swipe Left"}
    expected = [
        dataclasses.replace(event, label=swap.get(event.label, event.label)) for event in right_handed.detect(frames)
    ]
    assert swap.keys() <= {event.label for event in expected}
    assert right_handed.detect(frames * (-1, 1, 1), hand="left") == expected


def test_one_threshold_trades_false_events_against_misses(quickstart):
    frames = np.concatenate([recording.frames for recording in RECORDINGS])
    lax, strict = (
        hgr.load(quickstart / "model", overrides={"threshold": value}).detect(frames) for value in (0.0, 0.95)
    )
    assert strict == [event for event in lax if event.score >= 0.95] != lax


def test_a_still_open_hand_is_idle(streaming):
    for seed in range(5):
        hand = simulator.simulate_clip(seed, "Swipe Up", noise=0).frames[0]
        frames = hand + np.random.default_rng(seed).normal(0, 0.001, (3000, 21, 3))
        assert streaming.detect(frames) == []
