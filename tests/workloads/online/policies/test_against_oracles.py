import numpy as np
import pytest
from scipy import stats

import oracles
from playing import by_hand, play, play_agent, random_problem
from seedsweep_workloads.online.policies.linprucb import LinPRUCB
from seedsweep_workloads.online.policies.linucb import LinUCB
from seedsweep_workloads.online.policies.random import Random
from seedsweep_workloads.online.policies.ucb import UCB
from seedsweep_workloads.online.policy import Problem

CASES = [
    (UCB, oracles.UCB, {}),
    (UCB, oracles.UCB, {"c": 0.2}),
    (UCB, oracles.UCB, {"c": 0.0}),
    (LinUCB, oracles.LinUCB, {}),
    (LinUCB, oracles.LinUCB, {"alpha": 0.3, "ridge": 7.0}),
    (LinUCB, oracles.LinUCB, {"alpha": 2.5, "ridge": 0.05}),
    (LinUCB, oracles.LinUCB, {"alpha": 0.0}),
    (LinUCB, oracles.LinUCB, {"window": 25, "ridge": 0.3}),
    (LinUCB, oracles.LinUCB, {"window": 1}),
    (LinPRUCB, oracles.LinPRUCB, {}),
    (LinPRUCB, oracles.LinPRUCB, {"alpha": 0.4, "beta": 1.2, "eta": 0.8, "ridge": 3.0}),
    (LinPRUCB, oracles.LinPRUCB, {"beta": 0.0, "eta": 0.0, "ridge": 0.2}),
    (LinPRUCB, oracles.LinPRUCB, {"eta": 1.0}),
]


@pytest.mark.parametrize(("dim", "arms"), [(1, 2), (8, 4), (19, 9)])
@pytest.mark.parametrize(("policy", "textbook", "parameters"), CASES)
def test_every_choice_is_one_the_textbook_would_make(policy, textbook, parameters, dim, arms):
    contexts, rewards = random_problem(dim, 200, dim, arms)
    contexts[:, 2:] *= (
        np.random.default_rng(0).random((200, 1)) < np.linspace(1, 0.2, dim)[2:]
    )  # zeros
    choices = play(policy(**parameters), contexts, rewards)

    oracle = textbook(arms, dim, **parameters)
    for x, reward, arm, probability in zip(
        contexts, rewards, choices.arms, choices.probabilities, strict=True
    ):
        scores = oracle.scores(x)
        best = np.flatnonzero(scores >= scores.max() - 1e-9)
        assert arm in best
        assert probability == 1 / len(best)
        oracle.learn(x, arm, reward[arm])


@pytest.mark.parametrize(("policy", "textbook", "parameters"), CASES)
def test_scores_match_a_direct_solve_when_learning_comes_late(policy, textbook, parameters):
    contexts, rewards = random_problem(0, 60, 6, 5)
    state, choose, learn = by_hand(policy(**parameters).start(Problem(5, 6, 60), 0))
    oracle, rng = textbook(5, 6, **parameters), np.random.default_rng(0)
    for batch in np.split(np.arange(60), 6):
        for t in batch:
            choose(contexts[t], rng)
            if t >= 10:
                assert state.scores == pytest.approx(oracle.scores(contexts[t]), abs=1e-10)
        for t in reversed(batch):
            learn(contexts[t], t % 5, rewards[t, t % 5], 1.0)
            oracle.learn(contexts[t], t % 5, rewards[t, t % 5])


def test_random_is_uniform_and_independent_from_round_to_round():
    played = play(Random(), *random_problem(0, 20_000, 2, 5))
    arms, probabilities = played.arms, played.probabilities
    pairs = np.bincount(5 * arms[::2] + arms[1::2])
    assert len(pairs) == 25
    assert stats.chisquare(pairs).pvalue > 0.001
    assert set(probabilities) == {0.2}


@pytest.mark.parametrize("policy", [Random(), UCB(), LinUCB(), LinUCB(alpha=0.0), LinPRUCB()])
def test_first_choices_are_uniform_across_seeds(policy):
    contexts, rewards = random_problem(0, 1, 6, 4)
    first = [play(policy, contexts, rewards, seed).arms[0] for seed in range(1000)]
    assert stats.chisquare(np.bincount(first, minlength=4)).pvalue > 0.001


@pytest.mark.parametrize("policy", [UCB(), LinUCB(), LinPRUCB()])
def test_scores_are_finite_with_unseen_arms_and_constant_columns(policy):
    state, choose, learn = by_hand(policy.start(Problem(3, 4, 10), 0))
    x, rng = np.array([1.0, 0.0, 5.0, 5.0]), np.random.default_rng(0)
    for arm in (0, 1, 2, 0):
        choose(x, rng)
        assert np.isfinite(state.scores).all()
        learn(x, arm, 0.0, 1.0)


def test_a_million_collinear_updates_still_match_a_direct_solve():
    rng, rounds = np.random.default_rng(0), 1_000_000
    base = rng.normal(size=(rounds, 2))
    nearly = base[:, 0] + 1e-6 * rng.normal(size=rounds)
    contexts = np.column_stack([np.ones(rounds), base, nearly, 100 * base.sum(axis=1)])
    rewards = np.column_stack([rng.random(rounds), np.full(rounds, -1e3)])
    agent = LinUCB(ridge=0.5).start(Problem(2, 5, rounds), 0)
    choices = play_agent(agent, Problem(2, 5, rounds), contexts, rewards)

    X, y = contexts[choices.arms == 0], rewards[choices.arms == 0, 0]
    assert len(X) > 0.999 * rounds
    # Through QR, because forming XᵀX would itself lose the digits that are being checked.
    q, r = np.linalg.qr(np.vstack([X, np.sqrt(0.5) * np.eye(5)]))
    half = agent.state.model.half[0, :5, :5]
    theta, inverse = np.linalg.solve(r, q[: len(y)].T @ y), half + half.T
    assert np.linalg.eigvalsh(inverse).min() > 0
    for x in contexts[:20]:
        assert x @ agent.state.model.theta[0, :5] == pytest.approx(x @ theta, abs=1e-6)
        assert x @ inverse @ x == pytest.approx((np.linalg.solve(r.T, x) ** 2).sum(), rel=1e-3)


@pytest.mark.parametrize("policy", [LinUCB(), LinPRUCB()])
def test_a_score_that_is_not_finite_is_an_error_with_its_round(policy):
    contexts, rewards = random_problem(0, 10, 3, 2)
    contexts[6, 1] = 1e200
    with pytest.raises(FloatingPointError, match=r"(?s)not finite.*round 7"):
        play(policy, contexts, rewards)
