"""A user's policy, world and Gymnasium environment, and the bare loops that are their limits."""

import time

import gymnasium
import numpy as np


class Greedy:
    """ε-greedy on a linear model that takes gradient steps."""

    def __init__(self, arms, dim, rng):
        self.weights, self.rng = np.zeros((arms, dim)), rng

    def choose(self, context):
        if self.rng.random() < 0.1:
            return self.rng.integers(len(self.weights))
        return (self.weights @ context).argmax()

    def learn(self, context, arm, reward):
        self.weights[arm] += 0.01 * (reward - self.weights[arm] @ context) * context


class Shop:
    """Clicks whose log-odds are linear in six features."""

    def __init__(self, rng):
        self.tastes = rng.normal(size=(4, 6))

    def draw(self, rng):
        user = rng.normal(size=6)
        return user, 1 / (1 + np.exp(-self.tastes @ user))


def policy_alone(arms: int, dim: int, rounds: int) -> float:
    """Rounds a second of `Greedy`, on contexts and rewards that are ready."""
    rng = np.random.default_rng(0)
    contexts, rewards = rng.normal(size=(rounds, dim)), rng.random((rounds, arms))
    policy, start = Greedy(arms, dim, rng), time.perf_counter()
    for context, paid in zip(contexts, rewards, strict=True):
        arm = policy.choose(context)
        policy.learn(context, arm, paid[arm])
    return rounds / (time.perf_counter() - start)


def world_alone(rounds: int) -> float:
    """Rounds a second that `Shop` draws."""
    rng = np.random.default_rng(0)
    world, start = Shop(rng), time.perf_counter()
    for _ in range(rounds):
        world.draw(rng)
    return rounds / (time.perf_counter() - start)


def gymnasium_alone(name: str, steps: int) -> float:
    """Steps a second, on random actions that are ready."""
    env = gymnasium.make(name)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()
    start = time.perf_counter()
    env.reset(seed=0)
    for action in actions:
        _, _, terminal, truncated, _ = env.step(action)
        if terminal or truncated:
            env.reset()
    return steps / (time.perf_counter() - start)
