import numpy as np
import pytest
import torch
from scipy import stats

import oracles
from playing import layers_of, play, random_problem
from seedsweep_workloads.numerics import counters
from seedsweep_workloads.numerics.arrays import frozen
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.loop import play_block
from seedsweep_workloads.online.policies.dqn import DQN, ONE_STEP
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Dynamics, Observation, Outcome, Trajectory


def episodes(seed, rounds, dim, arms, ending):
    """Each step's context, rewards, next context and whether it is terminal."""
    contexts, rewards = random_problem(seed, rounds + 1, dim, arms)
    terminal = np.random.default_rng(seed).random(rounds) < ending
    return contexts[:-1], rewards[:-1], contexts[1:], terminal


def draws(seed, purpose, width):
    """A row starts at a whole pair of the counters' numbers."""
    return iter(
        counters.uniforms(counters.key(seed, purpose), 0, 999, width + width % 2)[:, :width]
    )


@compilable
def observe(steps, t):
    return Observation(steps[0][t], None, None)


@compilable
def step(steps, t, observation, arm):
    _, rewards, next_contexts, terminal = steps
    return Outcome(rewards[t, arm], Observation(next_contexts[t], None, None), terminal[t], False)


def train(agent, problem, *steps):
    """The compiled policy, in a world that gives the steps as `episodes` has them."""
    world = Dynamics(tuple(map(frozen, steps)), observe, step)
    trajectory = Trajectory.blank(0, problem.rounds)
    play_block(world, agent, problem, None, np.random.default_rng(0), trajectory)
    return trajectory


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
def test_it_learns_as_plain_pytorch_does(parameters, ending):
    settings, seed, dim, arms, rounds = DQN(**ONE_STEP._asdict() | parameters), 11, 6, 3, 160
    problem = Problem(arms, dim, rounds, has_episodes=ending < 1)
    untrained, agent = (
        layers_of(settings.start(problem, seed).state.online.network),
        settings.start(problem, seed),
    )
    oracle = oracles.DQN(settings, untrained)
    played = train(agent, problem, *episodes(seed, rounds, dim, arms, ending))

    exploration, batches = draws(seed, "exploration", 2), draws(seed, "replay", settings.batch_size)
    schedule = [0, settings.epsilon_decay * rounds], [settings.epsilon_start, settings.epsilon]
    steps = zip(*episodes(seed, rounds, dim, arms, ending), strict=True)
    for t, (x, rewards, following, terminal) in enumerate(steps):
        epsilon, (coin, pick) = np.interp(t, *schedule), next(exploration)
        probabilities = np.full(arms, epsilon / arms)
        probabilities[oracle.q(x).argmax()] += 1 - epsilon
        arm = int(pick * arms) if coin < epsilon else oracle.q(x).argmax()
        assert played.arms[t] == arm
        assert played.probabilities[t] == pytest.approx(probabilities[arm])
        oracle.learn((x, arm, rewards[arm], following, terminal), batches)

    trained = layers_of(agent.state.online.network)
    for (weight, bias), linear in zip(trained, oracle.online[::2], strict=True):
        torch.testing.assert_close(weight.double(), linear.weight.T, rtol=0, atol=2e-5)
        torch.testing.assert_close(bias.double(), linear.bias, rtol=0, atol=2e-5)
    assert (trained[0][0] - untrained[0][0]).abs().max() > 1e-2


@pytest.mark.parametrize(("terminal", "value"), [(True, 1.0), (False, 2.0)])
def test_an_episodes_end_stops_the_target_and_a_time_limit_does_not(terminal, value):
    """A state that pays 1 and leads to itself is worth 1 if that ends it, or else 1/(1 − γ)."""
    settings = DQN(
        hidden=[], gamma=0.5, learning_rate=0.01, warmup=1, train_every=1, target_every=20
    )
    problem, ones = Problem(2, 1, 3000, has_episodes=True), np.ones((3000, 2))
    agent = settings.model_copy(update={"epsilon": 1.0}).start(problem, 0)
    train(agent, problem, ones[:, :1], ones, ones[:, :1], np.full(3000, terminal))
    ((weight, bias),) = layers_of(agent.state.online.network)
    assert (weight[0] + bias).numpy() == pytest.approx([value, value], abs=0.01)


def test_the_next_user_never_enters_a_target_in_a_one_step_world():
    problem = random_problem(0, 400, 5, 3)
    myopic, patient = (play(DQN(gamma=gamma), *problem) for gamma in (0.0, 1.0))
    assert np.array_equal(myopic.arms, patient.arms)


@pytest.mark.parametrize("epsilon", [0.0, 1.0])
def test_first_choices_are_uniform_across_seeds(epsilon):
    settings = DQN(hidden=[8], epsilon_start=epsilon, epsilon=epsilon)
    arms = [play(settings, np.ones((1, 3)), np.ones((1, 4)), seed).arms[0] for seed in range(1000)]
    assert stats.chisquare(np.bincount(arms, minlength=4)).pvalue > 0.001


def test_a_network_that_diverges_is_an_error():
    with pytest.raises(FloatingPointError, match="learning_rate"):
        play(DQN(learning_rate=1e30), *random_problem(0, 200, 5, 3))
