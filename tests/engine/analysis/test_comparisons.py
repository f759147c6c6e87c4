import numpy as np
import polars as pl
import pytest
from scipy import stats

from harness import replicas_of
from seedsweep.analysis.best import best_subset
from seedsweep.analysis.comparisons import Contrasts, compare, stein_seeds
from seedsweep.interface import Metric

HIGHER, LOWER = Metric("score", "higher", ""), Metric("score", "lower", "")


def compared(studies, metric=HIGHER, **how):
    """Each study is a world of its own, with its first policy for the baseline."""
    contrasts = Contrasts("policy", "0", size=np.shape(studies)[1] - 1)
    return compare(replicas_of(studies), contrasts, metric, **how)


def share_of_studies(frame, condition):
    return frame.group_by("world").agg(hit=condition.any())["hit"].mean()


def equal_policies(rng, studies, policies, seeds):
    """Scores with equal means, unequal spreads, and noise that a seed's policies share."""
    own = rng.normal(size=(studies, policies, seeds)) * np.linspace(0.5, 2, policies)[:, None]
    return own + 10 * rng.normal(size=(studies, 1, seeds))


@pytest.mark.parametrize(("seeds", "method"), [(5, "student"), (30, "student"), (30, "hall")])
def test_twenty_equal_policies_seldom_have_a_winner(seeds, method):
    studies = equal_policies(np.random.default_rng(seeds), 3_000, 20, seeds)
    frame = compared(studies, method=method)
    assert 0.02 < share_of_studies(frame, pl.col("verdict") != "undecided") <= 0.058
    kept = np.array([best_subset(study, method=method) for study in studies[:600]])
    assert (kept.sum(axis=1) == 1).mean() <= 0.05
    assert kept.mean() >= 0.95  # each of them is a best one


def test_of_two_equal_policies_one_wins_5_times_in_100():
    studies = equal_policies(np.random.default_rng(0), 4_000, 2, 10)
    kept = np.array([best_subset(study, method="student") for study in studies])
    assert (kept.sum(axis=1) == 1).mean() == pytest.approx(0.05, abs=0.01)


def test_a_policy_that_seldom_but_badly_fails_is_not_often_taken_for_the_best():
    """Both have a mean of zero. Most studies miss the first one's tail, and so flatter it."""
    losses = np.exp(0.5) - np.random.default_rng(0).lognormal(size=(2_000, 30))
    studies = np.stack([losses, np.zeros_like(losses)], axis=1)
    for method, least, most in ("student", 0.09, 1), ("hall", 0, 0.06):
        assert least < np.mean([not best_subset(s, method=method)[1] for s in studies]) < most
        assert least < (compared(studies, method=method)["verdict"] == "worse").mean() < most


def test_only_policies_near_the_top_stay_in_the_running():
    (scores,) = equal_policies(np.random.default_rng(0), 1, 4, 200)
    scores += np.array([[0], [1], [-5], [0.99]])
    assert best_subset(scores).tolist() == [False, True, False, True]
    scores[2, 1:] = np.nan  # one seed rules nothing out
    assert best_subset(scores).tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    ("gap", "margin", "metric", "verdict"),
    [
        (1, 0, HIGHER, "better"),
        (1, 0, LOWER, "worse"),
        (-1, 0, LOWER, "better"),
        (0.1, 0, HIGHER, "undecided"),
        (0.1, 0.3, HIGHER, "undecided"),
        (0.1, 0.5, HIGHER, "equivalent"),
        (1, 2, HIGHER, "equivalent"),
        (1, 1.1, HIGHER, "better"),
    ],
)
def test_verdicts(gap, margin, metric, verdict):
    base, noise = np.arange(40) * 100.0, np.resize([1, -1], 40)  # the half-width is 0.32
    assert (
        compared([[base, base + gap + noise]], metric, margin=margin)["verdict"].item() == verdict
    )


@pytest.mark.parametrize(
    ("gap", "seeds", "verdict"),
    [
        (1, 1, "undecided"),
        (1, 5, "undecided"),
        (0.1, 6, "better"),
        (0, 1, "undecided"),
        (0, 2, "identical"),
        (0, 6, "identical"),
    ],
)
def test_a_gap_with_no_spread_has_no_interval_and_needs_a_sign_tests_seeds(gap, seeds, verdict):
    base = np.arange(seeds) / 7
    row = compared([[base, base + gap]]).select("low", "high", "verdict").row(0)
    assert row == (None, None, verdict)


def test_cells_are_paired_on_the_seeds_that_both_have():
    base, own = np.random.default_rng(0).normal(size=(2, 12))
    base[:2], own[8:] = np.nan, np.nan
    apart = np.where(np.isnan(base), 1, np.nan)
    (row,) = compared([[base, own, apart]], method="student").select("n", "low", "high").rows()
    assert row == pytest.approx(
        (6, *stats.ttest_rel(own[2:8], base[2:8]).confidence_interval(0.975))
    )


def test_the_seeds_that_are_said_to_be_needed_give_a_verdict_four_times_in_five():
    rng, first = np.random.default_rng(0), stats.zscore(np.arange(10), ddof=1) + 0.3
    needed = int(compared([[np.zeros(10), first]])["seeds_needed"].item())
    later = np.stack([np.zeros((3_000, needed)), rng.normal(0.3, 1, (3_000, needed))], axis=1)
    assert (compared(later)["verdict"] == "better").mean() == pytest.approx(0.8, abs=0.025)


@pytest.mark.parametrize(("policies", "cap"), [(2, 400), (2, 25), (4, 400)])
def test_the_precision_rule_keeps_its_coverage_and_its_width(policies, cap):
    pilot, half_width = 4, 0.9
    contrasts = Contrasts("policy", "0", policies - 1)
    studies = equal_policies(np.random.default_rng(policies), 2_000, policies, cap)
    for study in studies:
        needed = stein_seeds(replicas_of([study[:, :pilot]]), contrasts, "score", half_width)
        study[:, max(needed, pilot) :] = np.nan
    frame = compared(studies, pilot=pilot)
    missed = share_of_studies(frame, (pl.col("low") > 0) | (pl.col("high") < 0))
    assert 0.035 <= missed <= 0.062
    uncapped = frame.filter(pl.col("n") < cap)
    uncapped = uncapped.join(
        compared(studies, pilot=pilot, method="student"), on=["world", "policy"]
    )
    assert (uncapped["high_right"] - uncapped["difference"]).max() <= half_width
    assert (uncapped["high"] == uncapped["high_right"]).mean() > 0.99


def test_the_precision_rule_allows_for_a_tail_that_its_pilot_missed():
    gaps = np.random.default_rng(0).lognormal(0, 1.3, (2_000, 200)) - np.exp(1.3**2 / 2)
    studies = np.stack([np.zeros_like(gaps), gaps], axis=1)
    for method, least, most in ("student", 0.15, 1), ("hall", 0, 0.05):
        frame = compared(studies, pilot=10, method=method)
        assert least < (frame["verdict"] != "undecided").mean() < most
