import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_curve

from penward.models.evaluation.rates import UNSCORED, Scores, equal_error_rate, error_rate

tied_scores = st.lists(st.integers(0, 12), min_size=1, max_size=30)


def scores_of(*rows):
    """Each row is a writer, a draw, the genuine scores and the skilled ones."""
    trials = [
        (writer, draw, kind, float(score))
        for writer, draw, *both in rows
        for kind, scores in zip(("genuine", "skilled"), both, strict=True)
        for score in scores
    ]
    return Scores(*map(np.array, zip(*trials, strict=True)))


@given(tied_scores, tied_scores)
def test_the_equal_error_rate_is_where_scikit_learns_curve_crosses(genuine, forged):
    accepted, passed, _ = roc_curve([1] * len(genuine) + [0] * len(forged), genuine + forged)
    assert equal_error_rate(genuine, forged) == pytest.approx(np.interp(0, accepted + passed - 1, accepted))


def test_a_retry_counts_as_a_rejection():
    assert equal_error_rate([1, 1, 1, UNSCORED], [0, 0, 0, 0]) == 0.25


def test_one_threshold_serves_all_writers_but_each_draw_has_its_own():
    assert scores_of(("ann", 0, [2], [1]), ("bo", 0, [4], [3])).eer("skilled").percent == 50
    assert scores_of(("ann", 0, [2], [1]), ("ann", 1, [4], [3])).eer("skilled").percent == 0


def test_intervals_resample_writers_and_not_trials():
    writer = np.repeat(range(10), 100)
    spread, lumped = error_rate(writer, np.arange(1000) % 10 == 0), error_rate(writer, writer == 0)
    assert (spread.percent, spread.low, spread.high) == pytest.approx((10, 10, 10))
    assert (lumped.percent, lumped.errors, lumped.trials) == (10, 100, 1000)
    assert (lumped.low, lumped.high) == pytest.approx((0, 30))  # binomial: 10 writers, one in ten


def test_an_equal_error_rates_interval_spans_what_resampled_writers_give():
    rate = scores_of(("ann", 0, [1, 1], [0, 0]), ("bo", 0, [0, 1], [0, 1])).eer("skilled")
    assert (rate.low, rate.percent, rate.high) == pytest.approx((0, 25, 50))


def test_one_writer_gives_no_interval():
    assert scores_of(("ann", 0, [1], [0])).eer("skilled").to_json()["interval"] is None


def test_a_writer_without_forgeries_does_not_spoil_the_interval():
    rate = scores_of(("ann", 0, [1], [1]), ("bo", 0, [1], [])).eer("skilled")
    assert (rate.low, rate.percent, rate.high) == (50, 50, 50)


def test_no_errors_is_not_reported_as_certainty():
    rate = error_rate(np.arange(100) % 5, np.zeros(100))
    assert (rate.percent, rate.high) == pytest.approx((0, 100 * binomtest(0, 100).proportion_ci().high))
