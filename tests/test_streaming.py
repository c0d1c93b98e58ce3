"""The streaming detector's decoder on made-up heads, and its samples and targets on made-up recordings."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hgr_jax as hgr
from hgr_jax.data.feed.timeline import make_timeline
from hgr_jax.data.splits import hold_out, with_performers
from hgr_jax.experiments.plan import Plan
from hgr_jax.methods.streaming import Streaming, calibration, decoder, early, samples
from hgr_jax.methods.streaming.targets import targets
from hgr_jax.models.streaming import Heads

FPS, DELAY, VERDICT, IDLE, FRAMES = 50.0, 10, 20, 2, 800
TIMES = {"idle": IDLE, "fps": FPS, "delay": DELAY, "verdict": VERDICT}


def flawless(gestures):
    """The heads of a network that says just what it was taught."""
    label, run = np.full(FRAMES, IDLE), np.zeros(FRAMES, int)
    for number, (own, start, end) in enumerate(gestures, 1):
        label[start:end], run[start:end] = own, number
    wanted, _ = targets(samples.Stretch(None, label, run, np.ones(FRAMES), run < 0, run + FRAMES, run >= 0), **TIMES)
    return Heads(*(np.array(10 * jax.nn.one_hot(head, IDLE + 1)) for head in wanted[:3]), np.array(wanted.bounds))


@jax.jit
def decode(heads, shortest):
    def step(state, inputs):
        now, time = inputs
        stop, rules = time == FRAMES - 1, {"fps": FPS, "delay": DELAY, "patience": 40}
        fitted = decoder.uncalibrated() | {"shortest": shortest}
        decoding, final = decoder.step(fitted, state[0], now, time, time == 0, stop, **rules)
        onset, first = early.step(state[1], jax.nn.softmax(now.now)[:-1], final, time, stop, fps=FPS, threshold=0.85)
        return (decoding, onset), (final, first)

    return jax.lax.scan(step, (decoder.start_decoder(IDLE), early.no_onset(IDLE)), (heads, jnp.arange(FRAMES)))[1]


def events(heads, shortest=1.0):
    """The final and the early ones, as (label, start, end)."""
    outputs = jax.device_get(decode(heads, shortest))
    return [[tuple(row) for row in np.stack(each[:3], 1)[each.label >= 0].tolist()] for each in outputs]


@pytest.mark.parametrize("seed", range(8))
def test_flawless_heads_give_each_gesture_once_however_close_they_are(seed):
    rng = np.random.default_rng(seed)
    edges = 20 + np.cumsum(np.stack([rng.choice([5, 10, 30], 6), rng.choice([15, 25, 90], 6)], 1)).reshape(-1, 2)
    gestures = [(int(rng.integers(2)), *span) for span in edges.tolist()]
    final, first = events(flawless(gestures))
    assert final == gestures
    assert [label for label, _, _ in first] == [label for label, _, _ in gestures]
    assert all(0 < end - start <= 12 for (_, _, end), (_, start, _) in zip(first, gestures, strict=True))


def test_a_pose_that_falters_is_one_gesture_unless_the_verdict_says_that_it_ended():
    whole, parted = flawless([(0, 50, 700)]), flawless([(0, 50, 300), (0, 320, 700)])
    final, first = events(parted._replace(verdict=whole.verdict))
    assert (final, len(first)) == ([(0, 50, 700)], 1)
    assert [len(each) for each in events(parted)] == [2, 2]


def test_a_brief_segment_moves_halfway_to_the_learned_bounds():
    taught, seen = flawless([(1, 100, 140)]), flawless([(1, 120, 140)])
    assert events(taught._replace(frame=seen.frame))[0] == [(1, 110, 140)]


def test_a_brief_event_is_widened_mostly_backwards_and_a_longer_one_is_not():
    assert events(flawless([(0, 100, 110), (1, 200, 230)]), 20.0)[0] == [(0, 92, 112), (1, 200, 230)]


@pytest.mark.parametrize(("lengths", "expected"), [([10] * 5 + [50] * 95, 18), ([30] * 100, 30), ([1] + [40] * 99, 40)])
def test_widening_makes_no_usual_gesture_too_long_for_a_hit(lengths, expected):
    recording = hgr.Recording("r", None, tuple(hgr.Event("a", 0, length) for length in lengths))
    assert calibration.shortest_event([recording]) == expected


def test_a_pose_that_turns_into_another_is_two_gestures_with_no_verdict():
    heads = flawless([(0, 50, 200), (1, 200, 400)])
    final, _ = events(heads._replace(verdict=flawless([]).verdict))
    assert final == [(0, 50, 200), (1, 201, 400)]


def numbered(skeleton, drift=0.15):
    """A hand that drifts right, and whose last joint lies higher the higher its frame's label is."""
    gestures = tuple(hgr.Event("ab"[number % 2], 100 * number, 100 * number + 20) for number in range(1, 6))
    rng = np.random.default_rng(0)
    frames = rng.normal(size=(1, skeleton.num_joints, 3)) + np.arange(700)[:, None, None] * np.array([drift, 0, 0])
    frames[:, -1, 1] = frames[:, 0, 1] + IDLE / 100
    for gesture in gestures:
        frames[gesture.start : gesture.end, -1, 1] += ("ab".index(gesture.label) - IDLE) / 100
    frames[:, list(sum(skeleton.parts[:-1], ()))] = 0  # Only the last hand is there.
    return jax.device_put(make_timeline([hgr.Recording("r", np.float32(frames), gestures)], "ab", FPS))


def splices(skeleton, drift=0.15, **values):
    config = hgr.load_config("streaming", {f"samples.{key}": value for key, value in values.items()}).samples
    one = functools.partial(samples.spliced, config=config, skeleton=skeleton, fps=FPS, idle=IDLE)
    keys = jax.random.split(jax.random.key(0), 64)
    return jax.device_get(jax.jit(jax.vmap(one, (0, None, None)))(keys, numbered(skeleton, drift), jnp.arange(200.0)))


@pytest.mark.parametrize("repeated", [0.0, 1.0])
def test_a_splice_keeps_each_frames_label_and_the_hand_never_jumps(repeated):
    frames, labels, runs, _, links, *_ = splices(
        hgr.get_skeleton("leap"), repeated=repeated, gap=(0.2, 0.2), way_back=(0.2, 0.2), returns=0.0
    )
    shown = 100 * (frames[:, :, -1, 1] - frames[:, :, 0, 1])
    inner = ~links & (np.roll(labels, 1, 1) == labels) & (np.roll(labels, -1, 1) == labels)  # Edges are interpolated.
    assert np.mean(np.abs(shown - labels)[inner] < 0.1) > 0.995
    assert (labels[links] == IDLE).all()
    assert np.abs(np.diff(frames[:, :, 0], axis=1)).max() < 1.5
    assert np.ptp(frames[:, :, 0, 2], axis=1).max() < 1e-5  # The sensor never showed it moving in depth.
    begins = (np.diff(runs, axis=1, prepend=-2) != 0) & (labels != IDLE)
    orders = [own[first] for own, first in zip(labels, begins, strict=True)]
    assert np.mean(list(map(len, orders))) > 2
    assert all(len(set(order[:2])) == 1 for order in orders) == bool(repeated)


def test_a_movement_may_end_with_its_way_back_but_a_pose_is_never_repeated():
    skeleton, values = hgr.get_skeleton("leap"), {"repeated": 1.0, "returns": 1.0, "way_back": (0.2, 0.2)}
    moving, still = (splices(skeleton, drift, **values) for drift in (0.15, 0.0))
    assert (moving.label[:, -20:] == IDLE).all()
    assert not np.ptp(moving.frames[:, -20:], axis=1).any()
    assert np.mean([len(set(labels.tolist()) - {IDLE}) for labels in still.label]) > 1.3


def test_an_absent_hand_stays_absent_in_a_splice():
    frames = splices(hgr.get_skeleton("lmdhg")).frames
    assert not frames[:, :, :23].any()
    assert frames[:, :, 23:].any(-1).all()


def test_a_busy_pause_shows_no_gesture_and_is_played_both_ways():
    timeline, times = numbered(hgr.get_skeleton("leap")), jnp.arange(-80.0, 80)

    def draw(key):
        return samples.recorded(timeline, *samples.busy_pause(key, timeline, times, FPS))

    stretch = jax.jit(jax.vmap(draw))(jax.random.split(jax.random.key(0), 32))
    assert (stretch.label == IDLE).all()
    assert {-1, 1} <= set(np.sign(stretch.frames[:, -1, 0, 0] - stretch.frames[:, 0, 0, 0]).tolist())


def test_neither_a_way_back_whose_way_there_is_unseen_nor_a_hand_that_has_left_is_taught():
    timeline = numbered(hgr.get_skeleton("leap"))

    def taught(first, count):
        weights = targets(samples.recorded(timeline, jnp.arange(count, dtype=float), first), **TIMES)[1].now
        return (first + np.flatnonzero(weights)).tolist()

    assert taught(130, 70) == list(range(180, 200))  # A gesture ended at 120.
    assert taught(0, 70) == list(range(70))
    assert taught(90, 70) == list(range(90, 160))
    assert taught(680, 70) == list(range(680, 700))


@pytest.mark.parametrize("name", ["leap", "mediapipe"])
def test_a_visit_rises_performs_as_recorded_and_sinks(name):
    skeleton = hgr.get_skeleton(name)
    timeline = numbered(skeleton, drift=0.0)

    def draw(draws):
        visit = samples.visit(draws[:8], timeline, jnp.arange(250.0), FPS, IDLE)
        stretch = samples.recorded(timeline, visit.times, visit.anchor)
        moved = samples.carried_away(draws[8:], stretch.frames, visit.away, skeleton) - stretch.frames
        return moved, stretch.label, visit.times, visit.tracked

    moved, label, times, tracked = jax.jit(jax.vmap(draw))(np.random.default_rng(0).random((64, 12)))
    height = np.array(moved[:, :, 0, 1]) * skeleton.axes[1]
    assert (height[:, [0, -1]] < 0).all()
    own = (label != IDLE) & (times >= 0) & (times < 19)
    assert own.any(1).mean() > 0.7
    assert not np.abs(moved[own]).any()
    assert not tracked[:, -1].any()
    assert not moved[:, :, 0, 2].any()


def test_shrec21_is_validated_on_whole_blocks_of_recordings():
    recordings = [hgr.Recording(str(n), np.ones((9, 20, 3)), (hgr.Event("V", 1, 5),)) for n in range(1, 109)]
    dataset = with_performers(hgr.Dataset("shrec21", hgr.get_skeleton("leap"), FPS, ("V",), recordings))
    folds = [[int(each.name) for each in hold_out(dataset.train, 0.2, fold)[1]] for fold in range(5)]
    assert sorted(folds) == [list(range(*ends)) for ends in [(1, 13), (13, 37), (37, 61), (61, 85), (85, 109)]]


@pytest.mark.parametrize(("performers", "blocks"), [(True, 1), (False, 5)])
def test_shrec21_that_is_given_in_python_is_validated_on_a_block_too(performers, blocks):
    recordings = [hgr.Recording(str(n), np.ones((9, 20, 3)), (hgr.Event("V", 1, 5),)) for n in range(1, 109)]
    dataset = hgr.Dataset("shrec21", hgr.get_skeleton("leap"), FPS, ("V",), recordings)
    config = hgr.load_config("streaming_shrec21", {"performers": performers})
    tuning = Plan(config, Streaming, dataset).splits["tuning"]
    assert len({np.searchsorted([13, 37, 61, 85], int(each.name), "right") for each in tuning}) == blocks
