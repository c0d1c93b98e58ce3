import pytest

from hgr_jax.errors import HgrError
from hgr_jax.metrics.labels import calibration_error, score_labels


def test_a_worked_example():
    scores = score_labels(["b", "b", "b", "a"], ["b", "a", "b", "a"], ["b", "a", "c"])
    assert scores["accuracy"] == 0.75
    assert scores["labels"] == ["b", "a", "c"]
    assert scores["confusion"] == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert scores["per_class"]["a"] == {"accuracy": 1, "precision": 0.5, "truths": 1, "hits": 1}
    assert scores["per_class"]["c"]["accuracy"] is None


def test_no_clips_give_no_figures():
    assert score_labels([], [], ["a"])["accuracy"] is None
    assert calibration_error([], []) is None


@pytest.mark.parametrize(("predictions", "message"), [(["z"], "'z' is unknown"), (["a", "a"], "2 predictions")])
def test_bad_labels_are_refused(predictions, message):
    with pytest.raises(HgrError, match=message):
        score_labels(["a"], predictions, ["a"])


def test_calibration_error():
    assert calibration_error([0.75] * 4, [True, True, True, False]) == 0
    # Too sure in one bin and too unsure in another must not cancel.
    assert calibration_error([1.0, 1.0, 0.25, 0.25], [True, False, True, True]) == pytest.approx((0.5 + 0.75) / 2)


@pytest.mark.parametrize("scores", [[1.5], [float("nan")], [0.5, 0.5]])
def test_bad_scores_are_refused(scores):
    with pytest.raises(HgrError):
        calibration_error(scores, [True])
