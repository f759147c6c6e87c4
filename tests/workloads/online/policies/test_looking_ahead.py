"""Q-learning, SARSA and the policy gradients against their oracles, step by step."""

import itertools

import numpy as np
import pytest
import torch
from scipy import stats

import rl_oracles
from harness import experiment_of
from playing import layers_of, steps_of
from seedsweep_workloads.numerics.counters import key
from seedsweep_workloads.online.policies import ppo
from seedsweep_workloads.online.policies.a2c import A2C
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policies.q_learning import QLearning
from seedsweep_workloads.online.policies.reinforce import Reinforce
from seedsweep_workloads.online.policies.sarsa import SARSA

SEED, ROUNDS = 3, 240


def played(policy, **options):
    """Its agent before and after some rounds of the corridor, their steps and their trajectory."""
    experiment = experiment_of({"kind": "environments:Corridor", **options}, ROUNDS)
    return steps_of(policy, experiment, SEED)


def assert_same_probabilities(oracle, steps, trajectory, tolerance):
    theirs = [each[step.arm] for each, step in zip(oracle.follow(steps), steps, strict=True)]
    assert trajectory.probabilities == pytest.approx(theirs, abs=tolerance)


@pytest.mark.parametrize("kind", [QLearning, SARSA])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"anneal": False, "learning_rate": 0.5, "gamma": 0.8, "epsilon": 0.3, "epsilon_decay": 0.1},
    ],
)
def test_a_linear_method_learns_as_the_textbook_loop_does(kind, parameters):
    policy = kind(**parameters)
    _, agent, steps, trajectory = played(policy)
    assert sum(step.terminal for step in steps) > 5
    assert sum(step.truncated and not step.terminal for step in steps) > 5

    oracle = rl_oracles.LinearTD(policy, arms=4, dim=4, is_sarsa=kind is SARSA)
    assert_same_probabilities(oracle, steps, trajectory, 1e-12)
    model = agent.state.model if kind is SARSA else agent.state
    assert model.weights == pytest.approx(oracle.weights, abs=1e-12)


@pytest.mark.parametrize("kind", [QLearning, SARSA])
def test_a_linear_method_is_tabular_on_one_hot_states(kind):
    policy = kind(anneal=False, learning_rate=0.5)
    experiment = experiment_of({"kind": "gym", "id": "CliffWalking-v1"}, ROUNDS)
    _, agent, steps, _ = steps_of(policy, experiment, SEED)
    table = np.zeros((48, 4))
    for step, following in itertools.pairwise([*steps, None]):
        state, next_values = step.context[1:].argmax(), table[step.next_context[1:].argmax()]
        if kind is QLearning or following:
            future = next_values.max() if kind is QLearning else next_values[following.arm]
            table[state, step.arm] += 0.5 * (step.reward + 0.99 * future - table[state, step.arm])
    assert not any(step.terminal for step in steps)
    model = agent.state.model if kind is SARSA else agent.state
    assert pytest.approx(table, abs=1e-12) == model.weights.T


def networks_of(agent):
    model = getattr(agent.state, "model", agent.state)
    return [layers_of(trainer.network) for trainer in (model.actor, model.critic)]


def assert_learns_as(oracle_type, policy, *arguments, **options):
    untrained, agent, steps, trajectory = played(policy, **options)
    oracle = oracle_type(policy, *networks_of(untrained), *arguments)
    assert_same_probabilities(oracle, steps, trajectory, 2e-4)
    for first, ours, theirs in zip(
        networks_of(untrained), networks_of(agent), (oracle.actor, oracle.critic), strict=True
    ):
        for (weight, bias), linear in zip(ours, theirs[::2], strict=True):
            torch.testing.assert_close(weight.double(), linear.weight.T, rtol=0, atol=2e-4)
            torch.testing.assert_close(bias.double(), linear.bias, rtol=0, atol=2e-4)
        assert (ours[0][0] - first[0][0]).abs().max() > 4e-3
    return oracle


def assert_meets_every_sort_of_edge(oracle):
    inside = [step for rollout in oracle.rollouts for step in rollout[:-1]]
    assert any(step.terminal for step in inside)
    assert any(step.truncated and not step.terminal for step in inside)
    assert any(not (each[-1].terminal or each[-1].truncated) for each in oracle.rollouts)


USUAL = {"rollout": 21, "learning_rate": 0.003}
UNUSUAL = {
    "rollout": 14,
    "hidden": [20, 7, 5],
    "learning_rate": 0.01,
    "anneal": False,
    "gamma": 0.8,
    "entropy": 0.3,
    "anneal_entropy": False,
    "max_grad_norm": 0.1,
}


@pytest.mark.parametrize(
    "parameters",
    [USUAL | {"normalise": True}, UNUSUAL | {"gae_lambda": 0.6, "normalise": False}],
)
def test_a2c_learns_as_autograd_does(parameters):
    assert_meets_every_sort_of_edge(assert_learns_as(rl_oracles.A2C, A2C(**parameters)))


@pytest.mark.parametrize(
    ("parameters", "limit"), [(USUAL, 9), (UNUSUAL | {"hidden": []}, 9), (USUAL, 70)]
)
def test_reinforce_learns_as_autograd_does(parameters, limit):
    longest, ending = parameters["rollout"] + ROUNDS // 10, 0.9 / limit
    oracle = assert_learns_as(
        rl_oracles.Reinforce, Reinforce(**parameters), longest, limit=limit, ending=ending
    )
    lasts = [rollout[-1] for rollout in oracle.rollouts]
    ends = {(step.terminal, step.truncated) for step in lasts}
    if limit < longest:
        assert ends - {(True, True)} == {(True, False), (False, True)}
    else:  # it has to update in mid-episode
        assert (False, False) in ends


def orders(steps):
    rows = np.arange(steps)
    for epoch in itertools.count():
        with np.errstate(over="ignore"):
            ppo.shuffle(rows, np.uint64(key(SEED, "minibatches")), epoch * steps)
        yield rows.copy()


@pytest.mark.parametrize(
    "parameters",
    [USUAL, UNUSUAL | {"clip": 0.05, "epochs": 3, "minibatches": 1, "normalise": False}],
)
def test_ppo_learns_as_autograd_does(parameters):
    oracle = assert_learns_as(rl_oracles.PPO, ppo.PPO(**parameters), orders(parameters["rollout"]))
    assert_meets_every_sort_of_edge(oracle)
    assert oracle.clipped > 10


def test_repeated_observations_count_as_often_as_they_come():
    oracle = assert_learns_as(rl_oracles.PPO, ppo.PPO(**USUAL), orders(21), is_coarse=True)
    first = oracle.rollouts[0]
    contexts = {step.context.tobytes() for step in first}
    with_masks = {step.context.tobytes() + step.mask.tobytes() for step in first}
    assert len(contexts) < len(with_masks) < len(first)


def test_ppos_minibatches_come_in_every_order_alike():
    _, counts = np.unique(list(itertools.islice(orders(3), 3000)), axis=0, return_counts=True)
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("double", [True, False])
def test_the_dqn_values_only_the_next_steps_available_arms(double):
    """With room for one transition, a batch is the latest step."""
    policy = DQN(
        hidden=[9],
        buffer_size=1,
        batch_size=1,
        warmup=1,
        train_every=1,
        double=double,
        learning_rate=0.01,
    )
    untrained, agent, steps, _ = played(policy)
    layers = layers_of(untrained.state.online.network)
    online, target = (rl_oracles.mlp(layers, torch.nn.ReLU) for _ in range(2))
    optimiser = torch.optim.Adam(online.parameters(), 0.01)
    for step in steps:
        following, arms = torch.tensor(step.next_context), np.flatnonzero(step.next_mask)
        best = arms[(online if double else target)(following)[arms].argmax()]
        future = 0 if step.terminal else target(following)[best].item()
        optimiser.zero_grad()
        q = online(torch.tensor(step.context))[step.arm]
        ((q - step.reward - policy.gamma * future) ** 2).backward()
        optimiser.step()
    (weight, _), _ = layers_of(agent.state.online.network)
    torch.testing.assert_close(weight.double(), online[0].weight.T, rtol=0, atol=2e-4)
