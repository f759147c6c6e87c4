"""The policies that choose at random, against their textbook versions, and against theory."""

import numpy as np
import pytest
from scipy import stats

import oracles
import seedsweep
from harness import simulate
from playing import by_hand, play, random_problem
from seedsweep.studies import registry
from seedsweep_workloads.online.policy import Problem

GROUP = "seedsweep.online_policies"


def both(kind, parameters, arms, dim):
    policy = registry.load(GROUP, kind)
    return policy(**parameters), getattr(oracles, policy.__name__)(arms, dim, **parameters)


@pytest.mark.parametrize(("delay", "update_every"), [(0, 1), (3, 4)])
@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("epsilon_greedy", {}),
        ("epsilon_greedy", {"epsilon": 0.9, "halved_after": 30.0, "ridge": 4.0}),
        ("exp3", {}),
        ("exp3", {"gamma": 0.4}),
        ("squarecb", {}),
        ("squarecb", {"gamma": 3.0, "power": 0.2, "ridge": 0.1}),
    ],
)
def test_each_choice_is_drawn_with_the_textbooks_probability(kind, parameters, delay, update_every):
    (policy, oracle), (contexts, rewards) = (
        both(kind, parameters, 4, 5),
        random_problem(1, 200, 5, 4),
    )
    played = play(policy, contexts, rewards, delay=delay, update_every=update_every)
    arms, probabilities = played.arms, played.probabilities
    learnt, chances = 0, []
    for t, x in enumerate(contexts):
        chances.append(oracle.chances(x))
        while (t + 1) % update_every == 0 and learnt <= t - delay:
            oracle.learn(
                contexts[learnt], arms[learnt], rewards[learnt, arms[learnt]], probabilities[learnt]
            )
            learnt += 1
    chances = np.array(chances)
    assert probabilities == pytest.approx(chances[np.arange(200), arms], rel=1e-8)
    # Spread over its arm's stretch of [0, 1], a draw with these chances is uniform.
    spread = chances.cumsum(axis=1)[np.arange(200), arms] - probabilities * np.random.default_rng(
        0
    ).random(200)
    assert stats.kstest(spread, "uniform").pvalue > 0.001


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("thompson", {}),
        ("thompson", {"successes": 0.5, "failures": 9.0}),
        ("lints", {}),
        ("lints", {"alpha": 2.0, "ridge": 5.0}),
        ("logistic_ts", {}),
        ("logistic_ts", {"alpha": 0.4, "ridge": 0.02}),
    ],
)
def test_sampled_scores_have_the_textbooks_posterior(kind, parameters):
    (policy, oracle), (contexts, rewards) = (
        both(kind, parameters, 3, 4),
        random_problem(2, 31, 4, 3),
    )
    state, choose, learn = by_hand(policy.start(Problem(3, 4, 30), 0))
    for t, x in enumerate(contexts[:30]):
        learn(x, t % 3, rewards[t, t % 3], np.nan)
        oracle.learn(x, t % 3, rewards[t, t % 3])
    rng, scores = np.random.default_rng(0), []
    for _ in range(3_000):
        arm, probability = choose(contexts[30], rng)
        assert (arm, np.isnan(probability)) == (state.scores.argmax(), True)
        scores.append(state.scores.copy())
    for own, textbook in zip(
        np.transpose(scores), oracle.draws(contexts[30], rng, 50_000), strict=True
    ):
        assert stats.ks_2samp(own, textbook).pvalue > 0.001
    if kind == "logistic_ts":
        assert (state.means, state.precisions) == (
            pytest.approx(oracle.m, abs=1e-5),
            pytest.approx(oracle.q, rel=1e-4),
        )


@pytest.mark.parametrize("kind", ["thompson", "exp3", "logistic_ts"])
def test_a_policy_for_shares_takes_a_reward_beyond_the_range_for_its_end(kind):
    policy, (contexts, rewards) = registry.load(GROUP, kind)(), random_problem(0, 200, 2, 3)
    wide = 3 * rewards - 1
    assert np.array_equal(
        play(policy, contexts, wide).arms, play(policy, contexts, wide.clip(0, 1)).arms
    )


@pytest.mark.parametrize("kind", [kind for kind in registry.kinds(GROUP) if kind != "faulty"])
def test_every_built_in_policy_keeps_the_contract(kind):
    assert seedsweep.check(kind) is None


def growth(dim, policy):
    """The power of the rounds that regret follows, from round 20,000 to round 200,000."""
    world = {"kind": "linear", "dim": dim}
    curves = simulate(world=world, rounds=200_000, seeds=8, policies=[policy])["curves"]
    early, late = (curves.filter(round=end)["regret"].mean() for end in (20_000, 200_000))
    return np.log10(late / early)


@pytest.mark.parametrize(
    ("dim", "policy"),
    [
        *[(4, "linucb"), (4, "lints"), (1, "ucb"), (1, "thompson")],
        (4, {"kind": "epsilon_greedy", "epsilon": 1, "halved_after": 200}),
    ],
)
def test_regret_grows_sublinearly(dim, policy):
    assert growth(dim, policy) < 0.6


@pytest.mark.parametrize("dim", [1, 4])
def test_a_fixed_epsilon_has_linear_regret(dim):
    assert growth(dim, "epsilon_greedy") > 0.9


def test_a_step_log_has_a_probability_wherever_a_policy_has_one():
    policies = ["thompson", "lints", "exp3", "squarecb"]
    steps = simulate(world="linear", rounds=9, seeds=1, policies=policies, log="steps")["steps"]
    assert set(steps.drop_nulls()["policy"]) == {"exp3", "squarecb"}
    assert steps.drop_nulls()["probability"].is_between(0, 1).all()
