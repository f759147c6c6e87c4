"""Plays an online policy on given contexts and rewards, with no study around it."""

import numpy as np

from seedsweep_workloads.online.drivers import Choices, driver
from seedsweep_workloads.online.policy import Problem


def random_problem(seed, rounds, dim, arms):
    """Contexts with an intercept, and rewards in [0, 1] that depend on them."""
    rng = np.random.default_rng(seed)
    contexts = rng.normal(size=(rounds, dim))
    contexts[:, 0] = 1
    signal = contexts @ rng.normal(size=(dim, arms)) + rng.normal(size=(rounds, arms))
    return contexts, 1 / (1 + np.exp(-signal))


def play(policy, contexts, rewards, seed=0, **production):
    """One replica's arms and probabilities, through the policy's real driver."""
    problem = Problem(rewards.shape[1], contexts.shape[1], len(contexts), **production)
    choices = Choices.blank(1, len(contexts))
    driver(policy, problem, [seed]).play(0, [contexts], [rewards], choices)
    return Choices(*(part[0] for part in choices))
