"""Following the hand, the run rules, the timeline and the clock."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgr_jax import Event, HgrError, Recording
from hgr_jax.data.clock import Clock
from hgr_jax.data.feed.timeline import make_timeline
from hgr_jax.events import gap_frames
from hgr_jax.ops import decode, tracking

HAND = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32) * 0.03


@jax.jit
def follow(frames):
    return jax.lax.scan(
        lambda track, frame: (tracking.follow(track, frame, fps=10.0),) * 2, tracking.no_track(20), frames
    )[1]


@jax.jit
def segments(positives):
    def step(segment, inputs):
        return (decode.extend(segment, *inputs, onset=5, offset=10),) * 2

    return jax.lax.scan(step, decode.no_segment(), (jnp.arange(len(positives)), positives))[1]


@given(st.lists(st.integers(1, 14), min_size=1, max_size=14))
def test_run_rules_match_a_regular_expression(runs):
    text = "".join("10"[index % 2] * length for index, length in enumerate(runs)).ljust(220, "0")
    expected = [(*match.span(1), match.end() - 1) for match in re.finditer("(1{5}[01]*?)0{10}", text)]
    found = jax.device_get(segments(np.array(list(text)) == "1"))
    assert [(found.start[time], found.end[time], time) for time in np.flatnonzero(found.closed)] == expected


@pytest.mark.parametrize(
    "bad", [np.nan, np.inf, 0.0, 1e30, HAND + 16, HAND * 1000, np.where(HAND > 0.05, np.nan, HAND)]
)
def test_a_lost_or_wild_frame_is_bridged(bad):
    frames = np.stack([HAND + 0.01 * time for time in range(8)])
    frames[3] = bad
    track = follow(frames)
    np.testing.assert_array_equal(track.frame, frames[[0, 1, 2, 2, 4, 5, 6, 7]])
    assert track.fresh.tolist() == [True] + [False] * 7
    assert not track.absent.any()


@pytest.mark.parametrize("gone", [np.nan, HAND + 16])
def test_after_a_long_gap_or_a_lasting_jump_the_hand_is_followed_afresh(gone):
    frames = np.stack([HAND] * 6 + [HAND + 16] * 2)
    frames[2:6] = gone
    track = follow(frames)
    assert np.flatnonzero(track.absent).tolist() == [5]
    assert np.flatnonzero(track.fresh).tolist() == [0, 6]


def test_no_sample_crosses_from_one_recording_to_the_next():
    def recording(base, events):
        return Recording("r", np.stack([HAND + base + 0.001 * time for time in range(10)]), events)

    first, second = recording(0, (Event("a", 2, 5), Event("a", 5, 30))), recording(0.1, (Event("b", 0, 3),))
    timeline = make_timeline([first, second], ["a", "b"], 10.0)
    assert timeline.label.tolist() == [2, 2] + [0] * 8 + [1] * 3 + [2] * 7
    assert timeline.run[timeline.gestures].tolist() == [[2, 5], [5, 10], [10, 13]]
    np.testing.assert_allclose(
        timeline.read(jnp.array([-5, 0.5, 50]), 11)[:, 0, 0] - HAND[0, 0], [0.1, 0.1015, 0.109], atol=1e-6
    )


@given(st.lists(st.floats(0.005, 0.1), min_size=2, max_size=40), st.integers(1, 39))
def test_the_clock_interpolates_as_numpy_does_however_the_stream_is_cut(pauses, cut):
    times = 100 + np.cumsum(pauses)
    frames = (np.sin(5 * times)[:, None, None] + HAND).astype(np.float32)
    whole, numbers = Clock(50.0).resample(frames, times)
    ticks = times[0] + np.arange(len(whole)) / 50
    assert times[-1] - 0.02 < ticks[-1] < times[-1] + 1e-5
    np.testing.assert_allclose(whole[:, 0, 0], np.interp(ticks, times, frames[:, 0, 0]), atol=1e-4)
    assert (times[numbers] > ticks - 1e-5).all()
    clock, cut = Clock(50.0), min(cut, len(times) - 1)
    parts = [clock.resample(frames[part], times[part])[0] for part in (slice(cut), slice(cut, None))]
    np.testing.assert_array_equal(np.concatenate(parts), whole)


def test_a_day_long_pause_is_a_short_run_of_lost_ticks():
    ticks, _ = Clock(50.0).resample(np.stack([HAND, HAND]), np.array([0, 86400.0]))
    assert gap_frames(50.0) < np.isnan(ticks[:, 0, 0]).sum() < 50


@pytest.mark.parametrize(
    ("times", "cause"),
    [([0, 1, 0.5], "never go back"), ([0, np.nan], "nan"), (range(0, 999, 33), "seconds"), ([5] * 20, "0 s apart")],
)
def test_the_clock_refuses_times_that_are_not_seconds(times, cause):
    with pytest.raises(HgrError, match=cause):
        clock = Clock(50.0)
        for time in np.array(times, float)[:, None]:
            clock.check(time)
            clock.resample(HAND[None], time)
