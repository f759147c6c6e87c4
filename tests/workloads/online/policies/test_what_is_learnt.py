"""What the methods that look ahead reach, and how they fail."""

import polars as pl
import pytest

from harness import experiment_of, plan_of, simulate
from seedsweep.core.errors import UserError

CLIFF = {"kind": "gym", "id": "CliffWalking-v1"}
CARTPOLE = {"kind": "gym", "id": "CartPole-v1"}
LINEAR, GRADIENTS = ["q_learning", "sarsa"], ["reinforce", "a2c", "ppo"]


def means(metric, **study):
    replicas = simulate(**study)["replicas"]
    return dict(replicas.group_by("policy").agg(pl.mean(metric)).iter_rows())


@pytest.mark.parametrize(
    ("kind", "least"),
    [("ppo", 0.8), ("a2c", 0.8), ("reinforce", 0.8), ("sarsa", 0.7), ("q_learning", 0.7)],
)
def test_its_defaults_close_most_of_the_gap_that_planning_opens_but_not_with_gamma_0(kind, least):
    references = experiment_of("engagement", 1).about.references
    optimal, short_sighted = (each.values["raw"]["return"] for each in references)
    policies = [kind, {"kind": kind, "name": "myopic", "gamma": 0}]
    returns = means("final_return", world="engagement", rounds=1e6, seeds=1, policies=policies)
    closed = {
        name: (each - short_sighted) / (optimal - short_sighted) for name, each in returns.items()
    }
    assert closed[kind] >= least
    assert closed["myopic"] < 0.1


def test_on_the_cliff_q_learning_takes_the_edge_and_earns_less_than_sarsa():
    """Sutton and Barto's example 6.6 has about −50 and −25 an episode. The edge takes 13 steps."""
    book = {"learning_rate": 0.5, "anneal": False, "gamma": 1, "epsilon_start": 0.1, "epsilon": 0.1}
    policies = [{"kind": kind, **book} for kind in LINEAR]
    steps = simulate(world=CLIFF, rounds=13_000, seeds=20, policies=policies, log="steps")["steps"]
    episodes = (
        steps.filter(pl.col("episode").is_between(101, 500))
        .group_by("policy", "seed", "episode")
        .agg(pl.sum("reward"), pl.len())
    )
    q_learning, sarsa = (episodes.filter(policy=kind) for kind in LINEAR)
    assert q_learning["reward"].mean() == pytest.approx(-50, abs=7)
    assert sarsa["reward"].mean() == pytest.approx(-25, abs=5)
    assert q_learning["len"].mode().item() == 13
    assert sarsa["len"].mode().item() > 13


@pytest.mark.parametrize(
    ("policies", "features"), [([*GRADIENTS, "dqn"], "raw"), (LINEAR, "polynomial")]
)
def test_the_defaults_balance_a_pole_several_times_as_long_as_chance(policies, features):
    """Random play lasts 22 steps."""
    study = {"world": CARTPOLE, "rounds": 100_000, "seeds": 1, "features": features}
    assert min(means("final_return", policies=policies, **study).values()) > 100


def test_the_defaults_cross_a_frozen_lake():
    """Random play does so once in 70 episodes."""
    world = {"kind": "gym", "id": "FrozenLake-v1", "options": {"is_slippery": False}}
    policies = [*LINEAR, *GRADIENTS, "dqn"]
    returns = means("final_return", world=world, rounds=20_000, seeds=1, policies=policies)
    assert min(returns.values()) > 0.9


def test_a_large_constant_in_every_reward_does_not_stall_ppo():
    """Random play earns 10.5, and the best arm 10.8."""
    study = {"world": "environments:Salaried", "rounds": 20_000, "seeds": 2, "policies": "ppo"}
    assert means("final_reward", **study)["ppo"] > 10.7


@pytest.mark.parametrize("production", [{}, {"delay": 100, "update_every": 30}])
def test_they_learn_as_bandits_too_even_from_late_feedback(production):
    world, policies = {"kind": "linear", "dim": 4, **production}, ["random", *LINEAR, *GRADIENTS]
    regrets = means("regret", world=world, rounds=20_000, seeds=3, policies=policies)
    assert regrets.pop("random") > 2 * max(regrets.values())


@pytest.mark.parametrize(
    ("policy", "world", "message"),
    [
        ({"kind": "ppo", "rollout": 2048}, {}, "2,048 steps would end too late.* 1,000 rounds"),
        ({"kind": "a2c", "rollout": 400}, {"delay": 600}, "too late.* 400 rounds"),
        ({"kind": "ppo", "rollout": 3}, {}, "3 steps can't be cut into 4 minibatches"),
        ({"kind": "dqn", "warmup": 10_000}, {}, "warmup = 10,000 would never take effect"),
        ({"kind": "dqn", "tune": {"train_every": [1, 2000]}}, {}, "train_every = 2,000"),
    ],
)
def test_a_setting_that_could_never_learn_is_refused_before_the_run(policy, world, message):
    with pytest.raises(UserError, match=message):
        plan_of(world={"kind": "linear", **world}, rounds=1000, policies=[policy])


def test_a_target_network_that_would_never_be_copied_is_refused_where_it_matters():
    policies = [{"kind": "dqn", "target_every": 1000}]
    plan_of(world="linear", rounds=1000, policies=policies)
    with pytest.raises(UserError, match="target_every = 1,000"):
        plan_of(world="engagement", rounds=1000, policies=policies)


@pytest.mark.parametrize(
    "policy",
    [
        *({"kind": kind, "rollout": 10} for kind in GRADIENTS),
        {"kind": "dqn", "warmup": 10, "train_every": 1},
    ],
)
def test_a_network_that_runs_away_fails_its_replica_and_names_the_round(policy):
    """With no hidden layer, nothing would overflow."""
    policy = policy | {"learning_rate": 1e13, "hidden": []}
    with pytest.raises(FloatingPointError, match=r"(?s)diverged.*\(round 1[01]\)"):
        simulate(world="linear", rounds=100, seeds=1, policies=[policy])


def test_values_that_run_away_are_caught_before_they_overflow():
    """Off its own policy, a linear method can diverge (Sutton and Barto, section 11.3)."""
    policy = {"kind": "q_learning", "learning_rate": 1, "anneal": False, "gamma": 1, "epsilon": 1}
    with pytest.raises(FloatingPointError, match=r"(?s)diverged.*\(round \d+\)"):
        simulate(world="engagement", rounds=20_000, seeds=1, policies=[policy])
