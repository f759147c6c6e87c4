import numpy as np
import polars as pl
import pytest
from scipy import stats

from harness import replicas_of
from oracles import hall_interval
from seedsweep.analysis.intervals import intervals, values_by_seed


def summary_of(values, *how):
    """One row for each row of values."""
    return intervals(values_by_seed(replicas_of([values]), ["policy"], ["score"]), *how)


def coverage(summary, truth):
    return ((summary["low"] < truth) & (summary["high"] > truth)).mean()


@pytest.mark.parametrize(("seeds", "level"), [(2, 0.95), (5, 0.8), (64, 0.99)])
def test_intervals_are_students(seeds, level):
    values = np.random.default_rng(seeds).lognormal(size=seeds)
    row = summary_of([values], level, "student").select("n", "mean", "low", "high").row(0)
    interval = stats.ttest_1samp(values, 0).confidence_interval(level)
    assert row == pytest.approx((seeds, values.mean(), *interval), rel=1e-12)


@pytest.mark.parametrize("method", ["student", "bootstrap"])
@pytest.mark.parametrize("seeds", [5, 10, 30])
def test_intervals_cover_94_to_96_in_100_on_normal_data(seeds, method):
    values = np.random.default_rng(seeds).normal(3, 2, (8_000, seeds))
    assert 0.94 <= coverage(summary_of(values, 0.95, method), 3) <= 0.96


@pytest.mark.parametrize(("seeds", "level"), [(3, 0.95), (10, 0.999), (40, 0.95), (500, 0.8)])
def test_the_default_inverts_halls_transformation_on_the_side_of_the_tail(seeds, level):
    values = np.random.default_rng(0).gamma(2, size=(6, seeds)) * np.resize([1, -1], (6, 1))
    for row, found in zip(
        values, summary_of(values, level).select("low", "high").rows(), strict=True
    ):
        assert found == pytest.approx(hall_interval(row, level))


def test_the_default_covers_skewed_data_and_costs_normal_data_little():
    rng = np.random.default_rng(0)
    assert coverage(summary_of(rng.lognormal(size=(4_000, 30))), np.exp(0.5)) >= 0.94
    normal = rng.normal(size=(4_000, 30))
    own, student = summary_of(normal), summary_of(normal, 0.95, "student")
    assert ((own["low"] <= student["low"]) & (own["high"] >= student["high"])).all()
    assert (own["high"] - own["low"]).mean() < 1.2 * (student["high"] - student["low"]).mean()


def test_the_bootstrap_is_the_textbook_one():
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=20)
    drawn = rng.choice(values, (200_000, 20))
    t = (drawn.mean(axis=1) - values.mean()) / stats.sem(drawn, axis=1)
    expected = values.mean() - np.quantile(t, [0.95, 0.05]) * stats.sem(values)
    found = summary_of([values], 0.9, "bootstrap").select("low", "high").row(0)
    assert found == pytest.approx(expected, abs=0.08 * stats.sem(values))


def test_the_bootstrap_covers_skewed_data_better():
    values, truth = np.random.default_rng(0).lognormal(size=(3_000, 30)), np.exp(0.5)
    assert coverage(summary_of(values, 0.95, "student"), truth) < 0.90
    assert coverage(summary_of(values, 0.95, "bootstrap"), truth) > 0.915


@pytest.mark.parametrize("method", ["hall", "student", "bootstrap"])
@pytest.mark.parametrize("values", [[0.3], [0.1, 0.1, 0.1], [0.3, 0.1 + 0.2], [0, 0]])
def test_one_seed_or_no_spread_gives_no_interval(values, method):
    row = summary_of([values], 0.95, method).select("mean", "low", "high").row(0)
    assert row == (pytest.approx(values[0]), None, None)


def test_the_bootstrap_of_two_seeds_bounds_nothing():
    assert summary_of([[1, 2]], 0.95, "bootstrap").select("low", "high").row(0) == (-np.inf, np.inf)


def test_a_cells_summary_depends_on_neither_row_order_nor_other_cells():
    def summary(rows):
        return intervals(values_by_seed(rows, ["policy"], ["score"])).filter(policy="3")

    everything = replicas_of(np.random.default_rng(0).lognormal(0, 5, (1, 7, 30_001)))
    for seed in range(3):
        parts = everything.sample(fraction=1, shuffle=True, seed=seed).iter_slices(10_000 + seed)
        assert summary(pl.concat(parts)).equals(summary(everything.filter(policy="3")))
