"""Late feedback, batches, and preferences that change."""

import numpy as np
import polars as pl
import pytest

import oracles
from harness import experiment_of, plan_of, simulate
from playing import PlainPolicy, play, random_problem
from seedsweep.core.errors import UserError
from seedsweep_workloads.online.policies.linucb import LinUCB

LINEAR = {"kind": "linear", "dim": 3, "arms": 4}


class Listener(PlainPolicy):
    """Notes, at each choice, the rounds that it has been told of."""

    heard: list

    def pick(self, observation, rng):
        self.heard.append([*self.heard[-1]])
        return 0, 1.0

    def hear(self, feedback):
        assert feedback.observation.context[0] == feedback.reward
        self.heard[-1].append(feedback.reward)


@pytest.mark.parametrize(
    ("delay", "update_every"), [(0, 1), (5, 1), (0, 4), (3, 7), (7, 3), (40, 1)]
)
def test_each_reward_is_learnt_once_in_order_and_as_soon_as_it_may_be(delay, update_every):
    rounds, listener = np.arange(30.0)[:, None], Listener(heard=[[]])
    play(listener, rounds, rounds.repeat(2, axis=1), delay=delay, update_every=update_every)
    for played, heard in enumerate(listener.heard):
        assert heard == [*range(played // update_every * update_every - delay)]


def test_a_compiled_policy_acts_on_just_what_has_arrived():
    (contexts, rewards), oracle, learnt = random_problem(0, 120, 4, 3), oracles.LinUCB(3, 4), 0
    arms = play(LinUCB(), contexts, rewards, delay=9, update_every=4).arms
    for t, x in enumerate(contexts):
        for old in range(learnt, learnt := max(0, t // 4 * 4 - 9)):
            oracle.learn(contexts[old], arms[old], rewards[old, arms[old]])
        assert oracle.scores(x)[arms[t]] == pytest.approx(oracle.scores(x).max())


def test_feedback_waits_across_blocks_and_costs_regret():
    world = LINEAR | {"grid": {"delay": [0, 5000, 10**9]}}
    tables = simulate(world=world, rounds=9000, seeds=3, policies=["linucb"], log="steps")
    late = tables["steps"].filter(world="linear(delay=5000)", seed=0)["probability"].to_numpy()
    assert set(late[:5001]) == {0.25}
    assert late[5100:].min() == 1
    regrets = dict(tables["replicas"].group_by("world").agg(pl.mean("regret")).rows())
    assert sorted(regrets, key=regrets.get) == [f"linear(delay={d})" for d in (0, 5000, 10**9)]


def blocks_of(world, seed=0):
    environment = experiment_of(world, 9000).environments["raw"]
    blocks = enumerate(environment.draws(seed, 9000))
    shifted = [environment.drifted(block, range(seed, seed + 1), index) for index, block in blocks]
    return map(np.concatenate, zip(*shifted, strict=True))


@pytest.mark.parametrize("world", [LINEAR, {"kind": "routes"}])
def test_at_a_switch_every_arm_takes_anothers_preferences(world):
    raw, rewards, expected = blocks_of(world)
    same_raw, moved_rewards, moved = blocks_of(world | {"switch_every": 3000})
    assert np.array_equal(raw, same_raw)
    previous = None
    for period in np.split(np.arange(9000), 3):
        source = np.array(
            [(arm == expected[period].T).all(axis=1).argmax() for arm in moved[period].T]
        )
        assert np.array_equal(moved[period], expected[period][:, source])
        assert np.array_equal(moved_rewards[period], rewards[period][:, source])
        assert sorted(source) == list(range(len(source)))
        assert (source == sorted(source)).all() if previous is None else (source != previous).all()
        previous = source


def test_a_drift_goes_evenly_from_one_set_of_preferences_to_the_next():
    (_, _, first), (_, _, switched) = blocks_of(LINEAR), blocks_of(LINEAR | {"switch_every": 1})
    _, rewards, expected = blocks_of(LINEAR | {"drift_over": 9000})
    source = [np.flatnonzero(first[1] == value)[0] for value in switched[1]]
    share = np.arange(9000)[:, None] / 9000
    assert np.allclose(expected, (1 - share) * first + share * first[:, source])
    assert np.polyfit(expected.ravel(), rewards.ravel(), 1) == pytest.approx([1, 0], abs=0.05)


def test_forgetting_pays_when_preferences_switch():
    policies = ["linucb", {"kind": "linucb", "name": "window", "window": 800}]
    study = {
        "world": LINEAR | {"switch_every": 4000},
        "rounds": 20_000,
        "seeds": 6,
        "policies": policies,
    }
    regrets = simulate(**study)["replicas"].pivot("policy", index="seed", values="regret")
    assert (regrets["window"] < regrets["linucb"]).all()


def test_a_window_stays_exact_after_half_a_million_rounds_in_and_out():
    contexts, rewards = random_problem(0, 500_000, 4, 2)
    policy = LinUCB(window=20, ridge=0.01)
    arms, oracle = play(policy, contexts, rewards).arms, oracles.LinUCB(2, 4, window=20, ridge=0.01)
    for t in range(499_780, 500_000):
        if t >= 499_800:
            assert oracle.scores(contexts[t])[arms[t]] == pytest.approx(
                oracle.scores(contexts[t]).max()
            )
        oracle.learn(contexts[t], arms[t], rewards[t, arms[t]])


def test_conditions_that_make_no_sense_are_refused():
    with pytest.raises(UserError, match="either switch or drift"):
        plan_of(world=LINEAR | {"switch_every": 5, "drift_over": 5}, rounds=9, policies="ucb")
    with pytest.raises(UserError, match="unknown key 'delay'"):
        plan_of(world={"kind": "engagement", "delay": 5}, rounds=9, policies="ucb")
