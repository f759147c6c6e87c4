"""Plays an online policy on given contexts and rewards, with no study around it."""

import itertools

import numpy as np

from seedsweep_workloads.numerics.network import layer_weights
from seedsweep_workloads.online.loop import play_block
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Agent, Feedback, Observation, Trajectory
from seedsweep_workloads.online.replicas import PolicySetup, play_replicas
from seedsweep_workloads.online.worlds.one_step import DrawnBlock, Draws, OneStepEnvironment


def random_problem(seed, rounds, dim, arms):
    """Contexts with an intercept, and rewards in [0, 1] that depend on them."""
    rng = np.random.default_rng(seed)
    contexts = rng.normal(size=(rounds, dim))
    contexts[:, 0] = 1
    signal = contexts @ rng.normal(size=(dim, arms)) + rng.normal(size=(rounds, arms))
    return contexts, 1 / (1 + np.exp(-signal))


def play(policy, contexts, rewards, seed=0, **production):
    """One replica's trajectory, through the real loop."""
    problem = Problem(rewards.shape[1], contexts.shape[1], len(contexts), **production)
    setup = PolicySetup(policy, problem, np.asarray)
    ((_, trajectory),) = play_replicas(_Given(contexts, rewards), [setup], seed, len(contexts))
    return trajectory


class _Given(OneStepEnvironment):
    def __init__(self, contexts, rewards):
        self._draws = Draws(contexts, rewards, rewards)

    def draws_with_rows(self, seed, rounds):
        yield self._draws, ()


def play_agent(agent, problem, contexts, rewards):
    """The same for an agent that the caller has started, and can look into afterwards."""
    world = DrawnBlock(Draws(contexts, rewards, rewards), None).dynamics(np.asarray, False)
    trajectory = Trajectory.blank(0, len(contexts))
    play_block(world, agent, problem, None, np.random.default_rng(0), trajectory)
    return trajectory


def by_hand(agent):
    """An agent's state, and its two functions for one round of a one-step world, uncompiled."""

    def choose(context, rng):
        return agent.choose(agent.state, Observation(context, None, None), rng)

    def learn(context, arm, reward, probability):
        seen = Observation(context, None, None)
        agent.learn(agent.state, Feedback(seen, arm, reward, probability, seen, True, False))

    return agent.state, choose, learn


class PlainPolicy(OnlinePolicy):
    """A policy that is its own state, and runs in the Python loop."""

    def cost(self, problem):
        return Cost(0, 0)

    def start(self, problem, seed):
        return Agent(self, type(self).pick, type(self).hear, is_compilable=False)


def steps_of(policy, experiment, seed):
    """Plays one block of a world. Returns an untrained agent, the trained one, and what it met."""
    from rl_oracles import Step

    world, expansion = experiment.environments["raw"], experiment.expansions["raw"]
    scale = world.reward_range.scale(may_shift=False)
    problem = world.problem(expansion.width, experiment.rounds)._replace(reward_scale=scale)

    def play_one(agent):
        trajectory = Trajectory.blank(0, problem.rounds)
        for block in world.blocks(seed, problem.rounds, with_rows=False):
            rng = np.random.default_rng(seed)
            play_block(block.dynamics(expansion, False), agent, problem, None, rng, trajectory)
        return trajectory

    def seen(observation):
        return observation.context.copy(), np.isin(range(problem.arms), observation.available)

    def note(steps, feedback):
        observation, arm, reward, _, following, *ends = feedback
        steps.append(Step(*seen(observation), int(arm), reward, *seen(following), *ends))

    agent, steps = policy.start(problem, seed), []
    trajectory = play_one(agent)
    play_one(Agent(steps, lambda *_: (trajectory.arms[len(steps)], 1.0), note, False))
    return policy.start(problem, seed), agent, steps, trajectory


def layers_of(network):
    """A compiled network's weights and biases, as tensors that share its memory."""
    import torch

    layers = []
    for number, (inputs, outputs) in enumerate(itertools.pairwise(network.widths.tolist())):
        biases, matrix = map(torch.from_numpy, layer_weights(network, number))
        layers.append((matrix[:inputs, :outputs], biases[:outputs]))
    return layers
