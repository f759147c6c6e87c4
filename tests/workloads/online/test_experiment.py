"""Same study, same numbers; and fair comparisons."""

import pickle
import random
import tracemalloc

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

from harness import FEATURE_SETS, POLICIES, plan_of, simulate, tables_of
from playing import play, random_problem
from seedsweep.core.shards import Shard
from seedsweep.core.streams import PREPARATION, stream
from seedsweep.execution.shard import run_shard
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policies.linprucb import LinPRUCB
from seedsweep_workloads.online.policies.linucb import LinUCB
from seedsweep_workloads.online.policies.ucb import UCB

STUDY = {
    "world": {"kind": "routes", "hide": ["age", "income"]},
    "rounds": 4200,  # more than one block
    "seeds": 3,
    "features": FEATURE_SETS,
    "policies": POLICIES,
    "log": "steps",
}


@pytest.fixture(scope="module")
def together():
    return simulate(**STUDY)


def test_a_replica_alone_equals_itself_in_a_shard_of_everything(together):
    plan = plan_of(**STUDY)
    alone = tables_of(plan, [Shard((cell,), range(2, 3)) for cell in reversed(plan.estimates)])
    for table in ("replicas", "curves", "steps"):
        assert_frame_equal(alone[table], together[table].filter(seed=2), check_exact=True)


def test_names_order_company_and_logging_change_nothing(together):
    policies = [
        {"kind": "dqn", "name": "b"},
        {"kind": "ucb", "c": 3},
        {"kind": "linucb", "name": "a"},
    ]
    changes = {"policies": policies, "features": ["polynomial"], "seeds": 2, "log": "curves"}
    other = simulate(**STUDY | changes | {"world": STUDY["world"] | {"name": "elsewhere"}})
    assert "steps" not in other
    for name, kind in (("a", "linucb"), ("b", "dqn")):
        before = together["replicas"].filter(pl.col("seed") < 2, policy=kind, features="polynomial")
        after = other["replicas"].filter(policy=name)
        assert before.drop("world", "policy").equals(after.drop("world", "policy"))


def test_policies_that_choose_alike_are_paid_alike(together):
    decisions = together["steps"].group_by("seed", "round", "arm")
    outcomes = decisions.agg(pl.len(), pl.col("reward", "regret").n_unique())
    assert outcomes["len"].max() == 15
    assert outcomes.select(pl.max("reward", "regret")).row(0) == (1, 1)


@pytest.mark.parametrize("policy", ["random", "ucb"])
def test_blind_policies_are_identical_across_feature_sets(together, policy):
    first, *others = (
        together["steps"].filter(policy=policy).partition_by("features", include_key=False)
    )
    assert len(others) == 2
    assert all(first.equals(other) for other in others)


def test_a_policy_explores_alike_under_every_feature_set():
    policy = {"kind": "dqn", "epsilon": 1}
    steps = simulate(**STUDY | {"policies": [policy], "rounds": 300})["steps"]
    assert len({tuple(part["arm"]) for part in steps.partition_by("features")}) == 1


def test_seeds_and_blocks_never_repeat(together):
    assert together["replicas"].filter(features="raw")["regret"].n_unique() == 15
    keys = [
        (s, p, b) for s in (PREPARATION, 0, 1, 11, 2**32) for p in ("a", "1/a") for b in (0, 1, 11)
    ]
    assert len({stream(*key).random() for key in keys}) == len(keys)
    arms = together["steps"].filter(policy="random", features="raw", seed=0)["arm"]
    assert (arms[:100] == arms[4096:4196]).mean() < 0.5


@pytest.mark.parametrize("policy", [UCB(), LinUCB(), LinPRUCB(), DQN()])
def test_the_rewards_of_unchosen_arms_never_reach_a_policy(policy):
    contexts, rewards = random_problem(0, 300, 5, 3)
    arms = play(policy, contexts, rewards).arms
    blanked = np.where(np.arange(3) == arms[:, None], rewards, np.nan)
    assert np.array_equal(play(policy, contexts, blanked).arms, arms)


def test_no_global_random_state_is_read_or_changed():
    def states():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return pickle.dumps((random.getstate(), numpy_state, torch.get_rng_state().tolist()))

    results = []
    for seed in (1, 2):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch.manual_seed(seed)
        before = states()
        world = {"kind": "routes", "truth": "fitted"}
        results.append(simulate(world=world, rounds=100, seeds=1, policies=POLICIES)["replicas"])
        assert states() == before
    assert results[0].equals(results[1])


def test_a_shard_holds_no_more_arrays_for_more_rounds():
    def peak(rounds):
        plan = plan_of(world="linear", rounds=rounds, seeds=1, policies="ucb", log="steps")
        tracemalloc.start()
        for _ in run_shard(plan.experiments["linear"], Shard(tuple(plan.estimates), range(1))):
            pass
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(3_000_000) < 1.2 * peak(600_000)


def test_the_disk_estimate_is_near_the_truth():
    plan = plan_of(world="routes", rounds=10_000, seeds=8, policies=["ucb", "linucb"], log="steps")
    events = run_shard(plan.experiments["routes"], Shard(tuple(plan.estimates), range(8)))
    written = sum(len(getattr(event, "data", b"")) for event in events)
    assert written == pytest.approx(plan.disk, rel=0.3)
