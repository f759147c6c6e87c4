import itertools
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from harness import FEATURE_SETS, KEYS, POLICIES, experiment_of, plan_of, simulate, tables_of
from playing import PlainPolicy
from seedsweep.core.shards import Shard
from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.replicas import PolicySetup, play_replicas
from seedsweep_workloads.online.worlds.engagement import Engagement

OTHER = {"topics": 2, "wear": 0.9, "recovery": 0.3, "off_topic": 0.8, "leave": [0.6, 0.2, 0.05]}
STUDY = {
    "world": "engagement",
    "rounds": 4200,  # more than one block
    "seeds": 2,
    "features": FEATURE_SETS,
    "policies": POLICIES,
    "log": "steps",
}


def textbook_return(world, choose):
    """Value iteration on the rules as the manual has them. `choose` picks among (click, value)."""
    top = len(world.leave) - 1
    values = [0.0] * (top + 1)
    for _ in range(2000):
        onward = [(1 - leave) * value for leave, value in zip(world.leave, values, strict=True)]
        for level in range(top + 1):
            kinds = [
                (world.tempting, world.wear, max(level - 1, 0)),
                (world.wholesome, world.recovery, min(level + 1, top)),
            ]
            options = []
            for (appeal, chance, to), fit in itertools.product(kinds, [1, world.off_topic]):
                click = appeal * fit
                moves = click * chance
                options.append((click, click + moves * onward[to] + (1 - moves) * onward[level]))
            values[level] = choose(options)
    return np.mean(values)


def references(world="engagement"):
    return {r.label: r.values["raw"] for r in experiment_of(world, 1).about.references}


class Scripted(PlainPolicy):
    """Plays a fixed arm in each state, given one-hot contexts, and keeps what it is told."""

    arms: list[int]
    told: list = []  # noqa: RUF012 (pydantic copies defaults)

    def pick(self, observation, rng):
        return self.arms[observation.context.argmax()], 1.0

    def hear(self, feedback):
        self.told.append(feedback)


def trajectory_of(policy, mdp, seed, rounds):
    states, arms = mdp.clicks.shape
    setup = PolicySetup(policy, Problem(arms, states, rounds), lambda raw: np.eye(states))
    ((_, trajectory),) = play_replicas(mdp, [setup], seed, rounds)
    return trajectory


@pytest.fixture(scope="module")
def together():
    return simulate(**STUDY)


@pytest.mark.parametrize("settings", [{}, OTHER])
def test_the_exact_returns_are_those_of_value_iteration(settings):
    world, found = Engagement(**settings), references({"kind": "engagement", **settings})
    optimal = textbook_return(world, lambda options: max(value for _, value in options))
    myopic = textbook_return(world, lambda options: max(options)[1])
    assert found["optimal"]["return"] == pytest.approx(optimal, rel=1e-9)
    assert found["short-sighted"]["return"] == pytest.approx(myopic, rel=1e-9)
    assert optimal > 1.1 * myopic


@pytest.mark.parametrize("label", ["optimal", "short-sighted"])
def test_a_simulated_policy_earns_its_exact_return(label):
    mdp = Engagement().mdp()
    arms = (mdp.optimal_values if label == "optimal" else mdp.clicks).argmax(axis=1).tolist()
    played = [trajectory_of(Scripted(arms=arms), mdp, seed, 4096) for seed in range(100)]
    rewards, ends = [each.rewards for each in played], [each.ends for each in played]
    exact = references()[label]
    assert np.sum(rewards) / np.sum(ends) == pytest.approx(exact["return"], rel=0.015)
    assert 1 / np.mean(ends) == pytest.approx(exact["episode_length"], rel=0.015)


def test_an_episodes_regret_is_the_return_that_it_lost():
    row = simulate(world="engagement", rounds=1e6, seeds=1, policies="random")["replicas"]
    lost = row["regret"] * row["episode_length"] / 1e6
    assert (row["return"] + lost).item() == pytest.approx(references()["optimal"]["return"], 0.01)


def test_a_transition_never_leads_to_the_next_users_first_state():
    policy = Scripted(arms=[1] * 15)
    trajectory = trajectory_of(policy, Engagement().mdp(), 3, 500)
    context = np.array([each.observation.context for each in policy.told])
    following = np.array([each.next_observation.context for each in policy.told])
    terminal = np.array([each.terminal for each in policy.told])
    assert np.array_equal(context.argmax(axis=1), trajectory.states)
    assert np.array_equal([each.reward for each in policy.told], trajectory.rewards)
    assert np.array_equal(terminal, trajectory.ends)
    assert terminal.sum() > 50
    assert np.array_equal(following[terminal], context[terminal])
    assert np.array_equal(following[:-1][~terminal[:-1]], context[1:][~terminal[:-1]])


def test_an_arm_that_does_not_exist_is_an_error_that_names_the_round():
    with pytest.raises(ValueError, match=r"(?s)doesn't exist.*round 1\)"):
        trajectory_of(Scripted(arms=[6] * 15), Engagement().mdp(), 0, 5)


def test_every_policy_meets_the_same_users_in_the_same_order():
    steps = simulate(**STUDY | {"rounds": 30_000, "policies": POLICIES[:3], "features": "raw"})
    arrivals = steps["steps"].group_by(*KEYS, "episode").agg(pl.first("state"))
    assert arrivals["episode"].max() > 4096
    kinds = arrivals.group_by("seed", "episode").agg(pl.n_unique("state"))
    assert kinds["state"].max() == 1
    assert arrivals["state"].n_unique() == 15


def test_a_replica_alone_equals_itself_in_a_shard_of_everything(together):
    plan = plan_of(**STUDY)
    alone = tables_of(plan, [Shard((cell,), range(1, 2)) for cell in reversed(plan.estimates)])
    for table in ("replicas", "curves", "steps"):
        assert_frame_equal(alone[table], together[table].filter(seed=1), check_exact=True)


def test_returns_are_recomputed_from_the_steps(together):
    left, earned = pl.col("left"), pl.col("earned")
    episodes = together["steps"].group_by(*KEYS, "episode", maintain_order=True)
    finished = episodes.agg(
        left.last(), earned=pl.sum("reward"), end=pl.max("round"), length=pl.len()
    ).filter(left)
    found = finished.group_by(KEYS, maintain_order=True).agg(
        earned.mean().alias("return"),
        final_return=earned.filter(pl.col("end") > 3780).mean(),
        episode_length=pl.mean("length"),
    )
    assert_frame_equal(together["replicas"].select(found.columns), found)
    windows = finished.group_by(*KEYS, round=(pl.col("end") + 41) // 42 * 42).agg(earned.mean())
    curves = together["curves"].join(windows, on=[*KEYS, "round"], how="left")
    assert curves["return"].to_list() == pytest.approx(curves["earned"].to_list())
    replicas = together["steps"].group_by(KEYS, maintain_order=True)
    numbered = replicas.agg((pl.col("episode") == 1 + left.cum_sum() - left).all())
    assert numbered["episode"].all()


def test_only_a_dqn_that_looks_ahead_closes_the_gap():
    plan = make_plan(load_study("engagement", seeds=2))
    returns = tables_of(plan, [Shard((cell,), range(2)) for cell in plan.estimates])["replicas"]
    optimal, myopic = (values["return"] for values in references().values())
    gap = (pl.mean("final_return") - myopic) / (optimal - myopic)
    closed = dict(returns.group_by("policy").agg(gap).iter_rows())
    patient = [policy for policy in closed if re.match(r"dqn\(gamma=0\.", policy)]
    assert closed[patient[0]] >= 0.8
    assert max(closed["dqn(gamma=0)"], closed["linucb"]) < 0.2
