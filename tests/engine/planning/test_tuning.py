"""Studies in stages: tuning before the study's seeds, and precision after them."""

import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from harness import plan_of, ranking_of, read_table, run_here, seedsweep, simulate, write_study
from seedsweep.analysis.study import Analysis
from seedsweep.cli.replay import replay_replica
from seedsweep.core.errors import UserError
from seedsweep.core.kinds import Kind
from seedsweep.interface import TUNING
from seedsweep.storage.folder import Folder
from seedsweep.studies import entries
from seedsweep.studies.study import load_study
from seedsweep_workloads.online.policy import Cost, OnlinePolicy
from seedsweep_workloads.online.protocol import Agent

ALPHAS = [30, 0.3, 0.01]
STUDY = {
    "world": {"kind": "linear", "grid": {"dim": [2, 6]}},
    "rounds": 400,
    "seeds": 4,
    "features": ["raw", "polynomial"],
    "policies": ["ucb", {"kind": "linucb", "tune": {"alpha": ALPHAS}}],
    "tune_seeds": 3,
    "metric": "regret",
}


def test_each_world_and_feature_set_gets_the_best_candidate_on_seeds_that_are_never_reported():
    run_here(**STUDY | {"log": "steps"})
    trials, results = read_table("out/tuning", "replicas"), read_table("out", "replicas")
    assert set(trials["seed"]) == {TUNING, TUNING + 1, TUNING + 2}
    assert set(results["seed"]) == {0, 1, 2, 3}
    assert not Path("out/tuning/steps").exists()
    choices = Folder("out").read_manifest().choices
    assert len(choices) == 4
    for choice in choices:
        here = {"world": choice.world, "features": choice.features}
        regrets = [
            trials.filter(policy=f"linucb(alpha={a})", **here)["regret"].mean() for a in ALPHAS
        ]
        assert choice.values == {"alpha": ALPHAS[np.argmin(regrets)]}
        assert choice.edges == ["alpha"] * (choice.values["alpha"] != 0.3)
        fixed = simulate(**STUDY | {"policies": [{"kind": "linucb", **choice.values}]})["replicas"]
        assert results.filter(policy="linucb", **here).equals(fixed.filter(**here))
    labels = {"world": "linear(dim=6)", "features": "raw", "policy": "linucb"}
    assert "to the bit" in "".join(replay_replica(Folder("out"), labels, 0, None))


def test_tuning_resumes_and_extends():
    run_here(**STUDY)
    assert run_here(**STUDY) == []
    assert {seed for _, seed in run_here(**STUDY | {"seeds": 5})} == {4}
    wider = STUDY | {
        "seeds": 5,
        "policies": ["ucb", {"kind": "linucb", "tune": {"alpha": [*ALPHAS, 99]}}],
    }
    assert {cell.policy for cell, _ in run_here(**wider)} == {"linucb(alpha=99)"}


class Guesser(OnlinePolicy):
    """Uniform choices. Its parameters change its random draws, and nothing else."""

    study: int = 0
    stream: int = 0

    def cost(self, problem):
        return Cost(1e-6, 0)

    def start(self, problem, seed):
        own = np.random.default_rng([self.study, self.stream, seed])
        return Agent(own, lambda own, *_: (own.integers(2), 1.0), lambda *_: None, False)


def test_tuning_among_equal_candidates_gives_no_upward_bias(monkeypatch):
    load = entries.registry.load
    monkeypatch.setattr(
        entries.registry, "load", lambda *a: Guesser if "guesser" in a else load(*a)
    )
    monkeypatch.setattr(Guesser, "modules", lambda _: [])
    policy = {"kind": "guesser", "grid": {"study": [*range(100)]}, "tune": {"stream": [*range(6)]}}
    run_here(
        world={"kind": "linear", "arms": 2}, rounds=10, seeds=2, tune_seeds=2, policies=[policy]
    )
    analysis = Analysis(Folder("out"), Folder("out").read_manifest())
    error = math.sqrt(0.25 / 20 / 100)
    assert np.mean([choice.mean for choice in analysis.manifest.choices]) > 0.5 + 8 * error
    assert analysis.replicas["accuracy"].mean() == pytest.approx(0.5, abs=2.5 * error)


def test_a_candidate_is_planned_once_and_logs_steps_only_if_it_is_chosen(monkeypatch):
    tried = []
    monkeypatch.setattr(Kind, "inputs", lambda kind: tried.append(getattr(kind, "c", 0)) or {})
    policy = {"kind": "ucb", "tune": {"c": [1, 2]}}
    plan = plan_of(world="linear", rounds=400, policies=[policy], log="steps")
    assert tried.count(2) == 1
    for as_tuned, as_chosen in zip(plan.tuning.estimates, plan.candidates.estimates, strict=True):
        assert (as_tuned.logs_steps, as_chosen.logs_steps) == (False, True)
        assert plan.tuning.estimates[as_tuned].disk < plan.candidates.estimates[as_chosen].disk


def test_a_split_by_time_hides_its_test_ratings_from_tuning():
    experiment = ranking_of(
        {"kind": "catalogue", "users": 40, "items": 30, "ratings": 9, "split": "time"}
    )
    (_, test), (training, validation) = experiment.split(0), experiment.split(TUNING)
    assert (
        training.order.max() < validation.order.min() <= validation.order.max() < test.order.min()
    )


def test_on_real_ray_a_failed_candidate_is_passed_over_and_reported():
    policies = [
        {"kind": "faulty", "name": "some", "tune": {"bad_seeds": [[TUNING], []]}},
        {"kind": "faulty", "name": "all", "bad_seeds": [TUNING], "tune": {"seconds": [1e-6, 2e-6]}},
        {"kind": "ucb", "tune": {"c": [0.1, 1]}},
    ]
    precision = {"half_width": 1e-3, "max_seeds": 6}
    study = write_study(
        world="linear", rounds=20, seeds=3, tune_seeds=2, policies=policies, precision=precision
    )
    assert "tuning: 6 candidates × 2 seeds" in seedsweep("run", study, "--dry-run").stdout
    result = seedsweep("run", study, "--out", "out")
    assert result.returncode == 1
    assert "all on linear with raw features, seed 1000000: every candidate failed" in result.stderr
    for text in ("bad_seeds=[]", "c at the edge of the grid", "PRECISION NOT REACHED"):
        assert text in result.stdout
    assert set(pl.read_csv("out/summary.csv")["policy", "n"].rows()) == {("some", 6), ("ucb", 6)}


PRECISE = {"world": "linear", "rounds": 100, "seeds": 6, "policies": ["random", "ucb", "linucb"]}


def test_precision_runs_every_cell_on_the_seeds_that_steins_rule_asks_for():
    study = PRECISE | {"precision": {"metric": "reward", "half_width": 0.02}}
    run_here(**study)
    rewards = read_table("out", "replicas").pivot("policy", index="seed", values="reward")
    gaps = [rewards[name] - rewards["random"] for name in ("ucb", "linucb")]
    pilots = [stats.t.ppf(1 - 0.05 / 4, 5) * gap[:6].std() for gap in gaps]
    seeds = math.ceil((max(pilots) / 0.02) ** 2)
    assert rewards.drop_nulls()["seed"].to_list() == [*range(seeds)] != [*range(6)]
    found = pl.read_csv("out/comparisons.csv").filter(metric="reward")
    assert (found["high"] - found["difference"]).to_list() == pytest.approx(
        np.divide(pilots, seeds**0.5)
    )
    assert run_here(**study) == []
    assert not Path("out/superseded").exists()

    assert run_here(**PRECISE | {"precision": {"metric": "reward", "half_width": 1}}) == []
    assert len(read_table("out", "replicas")) == 3 * 6
    assert run_here(**study) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metric": "regert"}, "unknown metric 'regert'. Did you mean 'regret'"),
        ({"policies": [{"kind": "ucb", "c": [1, 2]}]}, "To try several, write grid"),
        ({"policies": [{"ucb": {"c": 1}}]}, "write this as {kind: ucb"),
        ({"policies": [{"kind": "ucb", "grid": {"c": [1]}}], "baseline": "ucb"}, "has a grid"),
        ({"margin": -1}, "margin should be greater than 0"),
        ({"margin": {"acuracy": 1}}, "Did you mean 'accuracy'"),
        ({"precision": {"halfwidth": 1}}, "Did you mean 'half_width'"),
        ({"precision": {"half_width": 1, "metric": "x"}}, "unknown metric 'x'"),
        (
            {"precision": {"half_width": 1, "max_seeds": 3}},
            "max_seeds is 3, but the study starts with 6",
        ),
        ({"precision": {"half_width": 1}, "seeds": 1}, "Use 2 or more"),
        ({"precision": {"half_width": 1}, "policies": "ucb"}, "Add another policy"),
        ({"world": {"kind": "linear", "tune": {"dim": [2]}}}, "only a policy can be tuned"),
        ({"policies": [{"kind": "ucb", "c": 1, "tune": {"c": [2]}}]}, "both fixed and tuned"),
        ({"policies": [{"kind": "ucb", "tune": {"c": [2, -1]}}]}, "c should be greater"),
        ({"policies": [{"kind": "linucb", "tune": {"alfa": [2]}}]}, "Did you mean 'alpha'"),
    ],
)
def test_a_mistake_is_named(change, message):
    with pytest.raises(UserError, match=message):
        plan_of(**PRECISE | change)


def test_the_command_line_can_fix_what_was_tuned_and_tune_what_was_fixed():
    write_study(**STUDY | {"policies": [{"kind": "ucb", "c": 2}, STUDY["policies"][1]]})
    changes = ["policies.linucb.alpha=2", "policies.ucb.tune={c: [1, 3]}", "precision.half_width=5"]
    study = load_study("study.yaml", changes)
    assert [len(policy.candidates) for policy in study.policies] == [2, 0]
    assert (study.precision.metric, study.precision.half_width) == ("regret", 5)
