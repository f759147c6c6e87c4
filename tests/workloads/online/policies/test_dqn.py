import itertools

import numpy as np
import pytest
import torch
from scipy import stats

import oracles
from playing import play, random_problem
from seedsweep.core.streams import stream
from seedsweep_workloads.neural.double_dqn import DRAW_BLOCK
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policy import Problem, Transition


def layers(agents, replica):
    """One replica's weights and biases, without their padding."""
    shapes = itertools.pairwise(agents.online.widths)
    return [
        (weight[replica, :inputs, :outputs], bias[replica, 0, :outputs])
        for (weight, bias), (inputs, outputs) in zip(agents.online.layers, shapes, strict=True)
    ]


def draws(seed, purpose, width):
    for block in itertools.count():
        yield from stream(seed, purpose, block).random((DRAW_BLOCK, width))


def episodes(seed, rounds, dim, arms, ending):
    """Each step's context, rewards, next context and whether it is terminal."""
    contexts, rewards = random_problem(seed, rounds + 1, dim, arms)
    terminal = np.random.default_rng(seed).random(rounds) < ending
    return contexts[:-1], rewards[:-1], contexts[1:], terminal


def train(settings, seeds, dim, arms, rounds, ending):
    agents = settings.start(Problem(arms, dim, rounds), seeds)
    parts = zip(*(episodes(seed, rounds, dim, arms, ending) for seed in seeds), strict=True)
    history = []
    for x, rewards, following, terminal in zip(*(np.stack(p, axis=1) for p in parts), strict=True):
        arm, probability = agents.choose(x)
        agents.learn(
            Transition(x, arm, rewards[np.arange(len(seeds)), arm], None, following, terminal)
        )
        history.append((arm, probability))
    return agents, history


@pytest.mark.parametrize(
    ("parameters", "ending"),
    [
        ({}, 1.0),
        ({"hidden": [9], "batch_size": 5, "warmup": 3, "train_every": 1, "buffer_size": 20}, 0.2),
        ({"hidden": [20, 7, 5], "batch_size": 8, "gamma": 0.6, "target_every": 7}, 0.2),
        ({"hidden": [], "batch_size": 8, "learning_rate": 0.05, "target_every": 30}, 0.0),
        ({"hidden": [], "batch_size": 8, "learning_rate": 0.05, "double": False}, 0.0),
        ({"epsilon_start": 0.7, "epsilon": 0.3, "epsilon_decay": 0.5, "batch_size": 4}, 0.5),
    ],
)
def test_a_replica_in_a_stack_learns_as_plain_pytorch_does(parameters, ending):
    settings, seed, dim, arms, rounds = DQN(**parameters), 11, 6, 3, 160
    untrained = settings.start(Problem(arms, dim, rounds), [seed])
    oracle = oracles.DQN(settings, layers(untrained, 0))
    agents, history = train(settings, [4, seed, 2], dim, arms, rounds, ending)

    exploration, batches = draws(seed, "exploration", 2), draws(seed, "replay", settings.batch_size)
    schedule = [0, settings.epsilon_decay * rounds], [settings.epsilon_start, settings.epsilon]
    steps = zip(*episodes(seed, rounds, dim, arms, ending), strict=True)
    for t, (x, rewards, following, terminal) in enumerate(steps):
        epsilon, (coin, pick) = np.interp(t, *schedule), next(exploration)
        probabilities = np.full(arms, epsilon / arms)
        probabilities[oracle.q(x).argmax()] += 1 - epsilon
        arm = int(pick * arms) if coin < epsilon else oracle.q(x).argmax()
        assert history[t][0][1] == arm
        assert history[t][1][1] == pytest.approx(probabilities[arm])
        oracle.learn((x, arm, rewards[arm], following, terminal), batches)

    for (weight, bias), linear in zip(layers(agents, 1), oracle.online[::2], strict=True):
        torch.testing.assert_close(weight.double(), linear.weight.T, rtol=0, atol=2e-5)
        torch.testing.assert_close(bias.double(), linear.bias, rtol=0, atol=2e-5)
    assert (layers(agents, 1)[0][0] - layers(untrained, 0)[0][0]).abs().max() > 1e-2


@pytest.mark.parametrize(
    ("parameters", "dim", "arms", "ending"),
    [
        ({}, 17, 5, 1.0),
        ({}, 125, 5, 0.3),
        ({"hidden": [13, 7], "batch_size": 5}, 3, 2, 0.9),
        ({"hidden": [200], "batch_size": 1}, 33, 19, 0.3),
    ],
)
def test_weights_are_bit_identical_at_every_stack_size_and_position(parameters, dim, arms, ending):
    settings = DQN(warmup=2, train_every=1, target_every=5, **parameters)

    def weights(seeds):
        agents, _ = train(settings, seeds, dim, arms, 25, ending)
        return [
            b"".join(part.numpy().tobytes() for layer in layers(agents, index) for part in layer)
            for index in range(len(seeds))
        ]

    alone = [weights([seed])[0] for seed in range(16)]
    assert len(set(alone)) == 16
    for size in range(2, 17):
        assert weights(range(size)) == alone[:size]


@pytest.mark.parametrize(("terminal", "value"), [(True, 1.0), (False, 2.0)])
def test_an_episodes_end_stops_the_target_and_a_time_limit_does_not(terminal, value):
    """A state that pays 1 and leads to itself is worth 1 if that ends it, or else 1/(1 − γ)."""
    settings = DQN(
        hidden=[], gamma=0.5, learning_rate=0.01, warmup=1, train_every=1, target_every=20
    )
    agents, x = settings.start(Problem(2, 1, 1500), [0]), np.ones((1, 1))
    for t in range(1500):
        agents.learn(Transition(x, np.array([t % 2]), np.ones(1), None, x, np.array([terminal])))
    ((weight, bias),) = layers(agents, 0)
    assert (weight[0] + bias).numpy() == pytest.approx([value, value], abs=0.01)


def test_the_next_user_never_enters_a_target_in_a_one_step_world():
    problem = random_problem(0, 400, 5, 3)
    myopic, patient = (play(DQN(gamma=gamma), *problem) for gamma in (0.0, 1.0))
    assert np.array_equal(myopic.arms, patient.arms)


@pytest.mark.parametrize("epsilon", [0.0, 1.0])
def test_first_choices_are_uniform_across_seeds(epsilon):
    settings = DQN(hidden=[8], epsilon_start=epsilon, epsilon=epsilon)
    arms, _ = settings.start(Problem(4, 3, 1), range(1000)).choose(np.ones((1000, 3)))
    assert stats.chisquare(np.bincount(arms, minlength=4)).pvalue > 0.001


def test_a_network_that_diverges_is_an_error():
    with pytest.raises(FloatingPointError, match="learning_rate"):
        play(DQN(learning_rate=1e30), *random_problem(0, 200, 5, 3))
