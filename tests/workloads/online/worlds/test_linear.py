import numpy as np
import polars as pl
import pytest
from scipy import stats

from harness import simulate
from seedsweep_workloads.online.worlds.linear import LinearEnvironment


def whole(environment, seed, rounds):
    return map(np.concatenate, zip(*environment.draws(seed, rounds), strict=True))


def test_contexts_are_standardised_uniforms_and_regression_finds_the_truth():
    environment = LinearEnvironment(dim=4, arms=3)
    raw, clicks, _ = whole(environment, 0, 200_000)
    assert np.all(raw[:, 0] == 1)
    assert stats.kstest(raw[:, 1:].ravel(), stats.uniform(-(3**0.5), 12**0.5).cdf).pvalue > 0.001
    assert set(np.unique(clicks)) == {0, 1}
    assert np.linalg.lstsq(raw, clicks)[0] == pytest.approx(
        environment.truths(range(1))[0], abs=0.005
    )


@pytest.mark.parametrize("dim", [1, 2, 32])
def test_probabilities_stay_within_zero_and_one_at_every_corner(dim):
    for seed in range(50):
        truth = LinearEnvironment(dim, 5).truths(range(seed, seed + 1))[0]
        assert np.all(np.abs(truth[0] - 0.5) + 3**0.5 * np.abs(truth[1:]).sum(axis=0) <= 0.5)


def test_a_random_policys_regret_matches_the_closed_form():
    """With no context the arms' means are uniform, so the best of K averages K/(K + 1)."""
    world = {"kind": "linear", "dim": 1, "arms": 4}
    replicas = simulate(world=world, rounds=100, seeds=1000, policies="random")["replicas"]
    assert stats.ttest_1samp(replicas["regret"], 100 * (4 / 5 - 1 / 2)).pvalue > 0.001


def test_linucb_learns_what_ucb_cannot():
    replicas = simulate(world="linear", rounds=20_000, seeds=4, policies=["ucb", "linucb"])[
        "replicas"
    ]
    accuracy = dict(replicas.group_by("policy").agg(pl.mean("final_accuracy")).rows())
    assert accuracy["ucb"] < 0.5 < 0.7 < accuracy["linucb"]
