import json

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hgr_jax.data.annotations import read_event_files
from hgr_jax.errors import HgrError
from hgr_jax.events import Event
from hgr_jax.metrics.events import PROTOCOLS, match_strict, score_events
from hgr_jax.metrics.levenshtein import edit_distance

RATES = ("detection_rate", "false_positive_rate", "jaccard")
events = st.builds(
    lambda label, start, length: Event(label, start, start + length, start + length + 3),
    st.sampled_from(["V", "OK", "TWO"]),
    st.integers(0, 80),
    st.integers(1, 30),
)
recordings = st.fixed_dictionaries({name: st.lists(events, max_size=6) for name in "ab"})


def score(truth, predictions, protocol, **options):
    return score_events({"r": truth}, {"r": predictions}, protocol, **options)


@pytest.mark.parametrize(
    ("label", "start", "end", "strict", "shrec22", "shrec21"),
    [
        ("V", 100, 120, "hit", "hit", "hit"),
        ("V", 110, 120, "hit", "hit", "false"),  # Exactly half.
        ("V", 111, 120, "false", "excused", "false"),
        ("V", 120, 130, "false", "false", "false"),  # Touches, as the end is exclusive.
        ("V", 90, 130, "hit", "hit", "hit"),  # Exactly twice as long.
        ("V", 90, 131, "false", "false", "hit"),
        ("V", 115, 200, "false", "false", "false"),  # Too long to be excused.
        ("OK", 100, 120, "false", "false", "false"),
    ],
)
def test_the_edges_of_each_protocol(label, start, end, strict, shrec22, shrec21):
    counts = {"hit": (1, 0), "false": (0, 1), "excused": (0, 0)}
    for protocol, outcome in {"strict": strict, "shrec22": shrec22, "shrec21": shrec21}.items():
        scores = score([Event("V", 100, 120)], [Event(label, start, end)], protocol)
        assert (scores["hits"], scores["false_positives"]) == counts[outcome], protocol


def test_a_repeated_hit_is_false_except_under_shrec21():
    truth = [Event("V", 0, 10)]
    assert {p: score(truth, truth * 2, p, fps=30)["false_positives"] for p in PROTOCOLS} == {
        "onset": 1,
        "shrec21": 0,
        "shrec22": 1,
        "strict": 1,
    }


def test_match_strict_gives_pairs_and_false_events():
    truth, early, late = [Event("V", 0, 10)], Event("V", 1, 9), Event("V", 0, 10, 12)
    assert match_strict(truth, [early, late]) == ([(truth[0], early)], [late])
    assert len(truth) == 1


def test_a_worked_example():
    truth = [Event("V", 0, 10), Event("V", 20, 30), Event("OK", 40, 60)]
    predictions = [Event("V", 2, 10, 14), Event("OK", 20, 30, 33), Event("OK", 45, 60, 61), Event("Wink", 80, 90, 95)]
    scores = score(truth, predictions, "strict", frames={"r": 600}, fps=20)
    assert [scores[key] for key in RATES] == pytest.approx([(1 / 2 + 1) / 2, 2 / 3, (1 / 2 + 1 / 2 + 0) / 3])
    assert scores["frame_jaccard"] == pytest.approx((8 / 20 + 15 / 30 + 0) / 3)
    assert (scores["misclassified"], scores["spurious"]) == (1, 1)
    assert scores["delay"] == (12 + 16) / 2
    assert scores["false_events_per_minute"] == 4
    assert scores["latency_from_start"] == pytest.approx({"median": 17.5, "mean": 17.5, "p90": 20.3})
    assert scores["latency_from_end"]["mean"] == (4 + 1) / 2
    assert scores["per_class"]["Wink"]["detection_rate"] is None


def test_shrec21_charges_true_classes_and_divides_by_sixteen():
    truth = [Event("V", 0, 10), Event("OK", 40, 50), Event("TWO", 80, 90)]
    predictions = [Event("ONE", 0, 10), Event("V", 20, 30), Event("OK", 40, 50)]
    scores = score(truth, predictions, "shrec21")
    assert scores["per_class"]["V"]["misclassified"] == scores["per_class"]["TWO"]["spurious"] == 1
    assert [scores[key] for key in RATES] == pytest.approx([1 / 48, 2 / 48, 1 / 3])


def test_shrec22_counts_a_false_event_of_an_absent_class():
    assert score([Event("V", 0, 10)], [Event("WAVE", 50, 60)], "shrec22")["false_positive_rate"] == 1


@pytest.mark.parametrize(
    ("predictions", "protocol", "message"),
    [
        ({"r": [Event("Wink", 0, 9)]}, "shrec21", "'Wink'.*unknown"),
        ({"r": [Event("TAP", 0, 9)]}, "shrec22", "'TAP'.*unknown"),
        ({"r": [Event("swipeleft", 0, 9)]}, "strict", "case or spacing"),
        ({"other": [Event("Swipe Left", 0, 9)]}, "strict", "'other'.*not in the truth"),
        ({}, "loose", "no protocol named 'loose'"),
    ],
)
def test_refusals(predictions, protocol, message):
    with pytest.raises(HgrError, match=message):
        score_events({"r": [Event("Swipe Left", 0, 9)]}, predictions, protocol)


def test_a_truth_without_frames_is_refused():
    with pytest.raises(HgrError, match="no frames"):
        score([Event("V", 5, 5)], [], "strict")


@given(recordings, recordings, st.sampled_from(PROTOCOLS))
def test_counts_add_up_and_are_json(truth, predictions, protocol):
    scores = json.loads(json.dumps(score_events(truth, predictions, protocol, fps=30), allow_nan=False))
    assert scores["hits"] <= scores["truths"] == sum(map(len, truth.values()))
    assert scores["false_positives"] == scores["misclassified"] + scores["spurious"]
    excused = sum(map(len, predictions.values())) - scores["hits"] - scores["false_positives"]
    assert excused == 0 if protocol == "strict" else excused >= 0


@given(recordings, recordings)
def test_shrec22_only_excuses(truth, predictions):
    lenient, strict = (score_events(truth, predictions, protocol) for protocol in ("shrec22", "strict"))
    assert lenient["hits"] == strict["hits"]
    assert lenient["false_positives"] <= strict["false_positives"]


@given(st.lists(events, min_size=1))
def test_the_truth_is_a_perfect_prediction(truth):
    scores = score(truth, truth, "strict")
    assert [scores[key] for key in (*RATES, "frame_jaccard")] == [1, 0, 1, 1]


@given(st.text("abc", max_size=90), st.text("abcd", max_size=90))
@example("ab" * 40, "bca" * 30)
def test_the_edit_distance_is_that_of_the_whole_table(first, second):
    table = np.add.outer(np.arange(len(first) + 1), np.arange(len(second) + 1))
    for row, column in np.ndindex(len(first), len(second)):
        change = table[row, column] + (first[row] != second[column])
        table[row + 1, column + 1] = min(change, table[row, column + 1] + 1, table[row + 1, column] + 1)
    assert edit_distance(first, second) == table[-1, -1]


def test_levenshtein_accuracy_weighs_recordings_by_their_gestures_and_may_be_negative():
    def accuracy(*sides):
        listed = (
            {
                name: [Event(label, at, at + 1) for at, label in enumerate(labels)][::step]
                for name, labels in side.items()
            }
            for side, step in zip(sides, (1, -1), strict=True)
        )
        return score_events(*listed, "strict")["levenshtein_accuracy"]

    # The example of Köpüklü et al. 2019, whose measure IPN Hand takes.
    assert accuracy({"a": "123456789"}, {"a": "1274566789"}) == pytest.approx(7 / 9)
    assert accuracy({"a": "123", "b": "4"}, {"a": "123"}) == 0.75
    assert accuracy({"a": "1"}, {"a": "1222"}) == -2
    assert accuracy({"a": ""}, {"a": "1"}) is None


@given(st.lists(events, min_size=1), st.lists(events))
def test_frame_jaccard_agrees_with_binary_vectors(truth, predictions):
    for label, scores in score(truth, predictions, "strict")["per_class"].items():
        masks = np.zeros((2, 120), bool)
        for mask, side in zip(masks, (truth, predictions), strict=True):
            for event in side:
                mask[event.start : event.end] |= event.label == label
        assert scores["frame_jaccard"] == pytest.approx(masks.all(0).sum() / masks.any(0).sum())


@pytest.mark.parametrize(
    ("entry", "contest", "delay", "strict"),
    [
        ("Stronger", [0.7188, 0.3299, 0.5915], 14.84, [0.7188, 0.3403, 0.5894]),
        ("2ST-GCN 5F", [0.7378, 0.1042, 0.6720], 13.28, [0.7378, 0.2309, 0.6138]),
        ("Causal TCN", [0.8003, 0.2552, 0.6845], 19.00, [0.8003, 0.2917, 0.6758]),
        ("TN-FSM+JD", [0.7708, 0.1823, 0.6582], 9.99, [0.7708, 0.2326, 0.6328]),
    ],
)
def test_the_shrec22_contest_table(real_data, entry, contest, delay, strict):
    paths = [real_data / "shrec22_contest" / f"{name}.txt" for name in ("test_annotations_fixed", entry)]
    for protocol, expected in {"shrec22": contest, "strict": strict}.items():
        scores = score_events(*read_event_files(paths, protocol), protocol)
        assert [round(scores[key], 4) for key in RATES] == expected
        assert round(scores["delay"], 2) == delay
