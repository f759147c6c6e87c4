from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import seedsweep
from harness import plan_of, run_here, simulate
from playing import play
from seedsweep.analysis.intervals import intervals, values_by_seed
from seedsweep.core.errors import UserError
from seedsweep_workloads.online.policies.linucb import LinUCB
from seedsweep_workloads.online.policies.thompson import Thompson

RULE = """
class Rule:
    compiled = True
    def choose(self, context):
        return 0 if context[1] > 0 else 2
    def learn(self, context, arm, reward):
        pass
"""
CHANCES = np.array([[0.2, 0.5, 0.4], [0.7, 0.3, 0.1]])  # by kind of user, and action
SKEWED = np.array([[0.15, 0.15, 0.7], [0.15, 0.35, 0.5]])
UNIFORM = np.full((2, 3), 1 / 3)


def write_log(policy, events, seed=0, **options):
    rng = np.random.default_rng(seed)
    user = rng.integers(2, size=events)
    action = (rng.random((events, 1)) > policy[user].cumsum(axis=1)).sum(axis=1)
    click = rng.random(events) < CHANCES[user, action]
    columns = {"user": user, "shown": action, "click": click * 1, "p": policy[user, action]}
    pl.DataFrame(columns).write_csv("log.csv")
    roles = {"action": "shown", "reward": "click", "propensity": "p"}
    return {"kind": "logged", "path": Path("log.csv").absolute(), **roles, **options}


@pytest.mark.parametrize(
    ("logging", "options"), [(UNIFORM, {"propensity": None, "drop": "p"}), (SKEWED, {})]
)
def test_replay_recovers_known_values(logging, options, tmp_path):
    Path("rule.py").write_text(RULE)
    policies = ["random", f"{tmp_path}/rule.py:Rule", "linucb"]
    tables = simulate(world=write_log(logging, 200_000, **options), seeds=4, policies=policies)
    means = {
        row["policy"]: row
        for row in tables["replicas"].drop("world", "features").group_by("policy").mean().to_dicts()
    }
    assert means["random"]["reward"] == pytest.approx(CHANCES.mean(), abs=0.008)
    # Unweighted, the skewed log would give this rule 0.45.
    assert means["Rule"]["reward"] == pytest.approx((0.4 + 0.7) / 2, abs=0.008)
    assert means["linucb"]["reward"] == pytest.approx((0.5 + 0.7) / 2, abs=0.008)
    assert means["Rule"]["matched"] == pytest.approx(200_000 * logging.min(), rel=0.015)


def test_a_replicas_metrics_are_those_of_its_matched_steps_and_none_needs_the_truth():
    world = write_log(SKEWED, 5_000, delay=2)
    tables = simulate(
        world=world, seeds=2, policies=["exp3", {"kind": "dqn", "hidden": []}], log="steps"
    )
    assert not {"regret", "accuracy", "best"} & {
        c for table in tables.values() for c in table.columns
    }
    for row in tables["replicas"].to_dicts():
        rewards = tables["steps"].filter(policy=row["policy"], seed=row["seed"])["reward"]
        final = rewards[len(rewards) * 9 // 10 :].mean()
        assert (row["matched"], row["reward"], row["final_reward"]) == pytest.approx(
            (len(rewards), rewards.mean(), final)
        )


def test_intervals_hold_over_logs_where_the_seeds_spread_alone_would_not():
    """The truth is what each policy earns online, in as many rounds as it matches."""
    policies, rng = ["thompson", {"kind": "linucb", "alpha": 0.3}], np.random.default_rng(0)

    def online(policy, seed):
        user = rng.integers(2, size=300)
        clicks = (rng.random((300, 3)) < CHANCES[user]) * 1.0
        arms = play(policy, np.column_stack([np.ones(300), 2.0 * user - 1]), clicks, seed).arms
        return CHANCES[user, arms].mean()

    truth = [
        np.mean([online(p, seed) for seed in range(1500)]) for p in (LinUCB(alpha=0.3), Thompson())
    ]
    held = {"with": [], "without": []}
    for log in range(60):
        replicas = simulate(world=write_log(UNIFORM, 900, log), seeds=15, policies=policies)[
            "replicas"
        ]
        for name, rows in ("with", replicas), ("without", replicas.drop("reward_resampled")):
            found = intervals(values_by_seed(rows, ["policy"], ["reward"]), 0.95, "student").sort(
                "policy"
            )
            held[name] += list(
                (found["low"] < pl.Series(truth)) & (found["high"] > pl.Series(truth))
            )
    assert np.mean(held["with"]) >= 0.94
    assert np.mean(held["without"]) < 0.7


def test_words_and_a_continental_file_give_the_clean_files_result():
    world = write_log(SKEWED, 1_000)
    clean = simulate(world=world, seeds=1, policies="linucb")["replicas"]
    rows = pl.read_csv("log.csv").with_columns(pl.col("click").cast(pl.Boolean)).rename(str.upper)
    Path("log.csv").write_text("Export\r\n\r\n" + rows.write_csv(separator=";", decimal_comma=True))
    assert_frame_equal(simulate(world=world, seeds=1, policies="linucb")["replicas"], clean)


@pytest.mark.parametrize(
    ("options", "study", "edit", "message"),
    [
        ({"propensity": None}, {}, None, "weren't chosen uniformly"),
        ({}, {"rounds": 500}, None, "match about 75 of the 500 events .* which is 0.15"),
        ({}, {"rounds": 5000}, None, "has 2,000 events"),
        (
            {},
            {},
            (",0.7\n", ",70\n"),
            r"line \d+, column p: the propensity, '70', should be above 0",
        ),
        ({}, {}, (",1,0.7\n", ",,0.7\n"), "the reward, '', is missing"),
        ({}, {}, ("0.15", "0.9"), "chose among about 1.7. actions at an event, but it has 3"),
        ({"reward": "shown"}, {}, None, "both the action and the reward"),
        ({"reward": "clik"}, {}, None, "Did you mean 'click'"),
        ({"switch_every": 5}, {}, None, "unknown key"),
        ({}, {"precision": {"half_width": 0.1}}, None, "more seeds can't reach it"),
        ({}, {"policies": [{"kind": "ucb", "tune": {"c": [1, 2]}}]}, None, "would flatter"),
    ],
)
def test_a_log_that_would_mislead_is_refused(options, study, edit, message):
    world = write_log(SKEWED, 2_000, **options)
    if edit:
        Path("log.csv").write_text(Path("log.csv").read_text().replace(*edit))
    with pytest.raises(UserError, match=message):
        run_here(**{"world": world, "policies": ["ucb", "random"]} | study)


def open_bandit(folder, name):
    roles = {"action": "item_id", "reward": "click", "propensity": "propensity_score"}
    return {"kind": "logged", "path": folder / "open-bandit" / name, "drop": ["timestamp"], **roles}


def test_open_bandits_46_clicks_decide_nothing_however_many_seeds(real_data):
    policies = ["random", "ucb", "thompson", "epsilon_greedy"]
    run_here(
        report=True, world=open_bandit(real_data, "random_men.csv.gz"), seeds=60, policies=policies
    )
    results = seedsweep.open("out")
    assert set(results.comparisons()["verdict"]) == {"undecided"}
    assert results.replicas()["matched"].mean() == pytest.approx(10_000 / 34, rel=0.03)
    assert results.table().count("* 0.") == 4


def test_open_bandits_thompson_log_is_refused_with_the_reason(real_data):
    with pytest.raises(
        UserError, match=r"would match about \S+ of the 10,000 events.*smallest propensity"
    ):
        plan_of(world=open_bandit(real_data, "bts_men.csv.gz"), policies="ucb")
