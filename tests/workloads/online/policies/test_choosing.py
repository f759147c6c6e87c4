import numpy as np
import pytest

from seedsweep_workloads.online.policies.choosing import best_arm, draw_arm


def test_scores_that_differ_only_by_rounding_are_tied():
    rng, scores = np.random.default_rng(0), np.array([0.1 + 0.2, 0.29999, 0.3])
    assert {best_arm(scores, None, rng) for _ in range(50)} == {(0, 0.5), (2, 0.5)}


def test_a_tie_takes_no_more_from_the_stream_than_a_clear_winner():
    tied, clear = np.random.default_rng(0), np.random.default_rng(0)
    best_arm(np.array([1.0, 1.0]), None, tied)
    best_arm(np.array([1.0, 2.0]), None, clear)
    assert tied.random() == clear.random()


@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_a_probability_that_is_not_finite_is_an_error(broken):
    with pytest.raises(FloatingPointError):
        draw_arm(np.array([0.5, broken]), None, np.random.default_rng(0))
