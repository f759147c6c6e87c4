"""A return belongs to a finished episode."""

from pathlib import Path

import numpy as np
import pytest

import seedsweep
from harness import run_here, simulate
from seedsweep.analysis.reading import read_curves
from seedsweep_workloads.online.metrics.returns import Returns
from seedsweep_workloads.online.protocol import Trajectory

CAR = {"kind": "gym", "id": "MountainCar-v0"}  # −1 a step, and time is up after 200


@pytest.mark.parametrize("rounds", [1_000, 1_040, 1_190, 4_500])
def test_episodes_that_all_return_the_same_show_that_in_every_figure(rounds):
    tables = simulate(world=CAR, rounds=rounds, seeds=1, policies="random")
    row = tables["replicas"].select("return", "final_return", "episode_length").row(0)
    assert row == (-200, -200, 200)
    assert tables["curves"]["return"].drop_nulls().to_list() == [-200] * (rounds // 200)


def test_the_drawn_curve_holds_a_return_until_the_next():
    run_here(world=CAR, rounds=1_000, seeds=2, policies="random")
    folder = seedsweep.open("out").folder
    (curve,) = read_curves(folder, folder.read_manifest())
    assert curve.select("x", "n", "mean").rows() == [(x, 2, -200) for x in range(200, 1_001, 40)]


@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        ([], (None, None)),
        ([10, 20], (None, None)),
        ([*range(10, 70, 10)], (10, None)),
        ([50, 80], (40, 30)),
    ],
)
def test_early_episodes_do_not_speak_for_a_policy_that_has_since_got_stuck(ends, expected):
    returns, ones = Returns(1, 100), np.ones(100, np.int64)
    returns.add(0, Trajectory(0, ones, ones / 2, ones * 1.0, np.isin(ones.cumsum(), ends)))
    found = returns.metrics()
    assert (found["return"][0].as_py(), found["final_return"][0].as_py()) == expected


def test_where_no_episode_ends_there_is_no_return_and_the_other_metrics_stand():
    world = CAR | {"grid": {"options": [{}, {"max_episode_steps": 50}]}}
    policies = [{"kind": "ucb", "grid": {"c": [1, 2]}}]
    run_here(report=True, world=world, rounds=150, seeds=2, policies=policies)
    results = seedsweep.open("out")
    summary = results.summary()
    assert summary.filter(metric="return")["mean"].to_list() == [-50, -50]
    assert summary.filter(metric="reward")["mean"].to_list() == [-1] * 4
    for text in (results.table(), Path("out/report.html").read_text()):
        assert "return is none where, under some seed, no episode ends" in text
        assert "none: a replica has no return" in text
