"""The packaged tools and NumPy loops: their speed beside ours, and that they have our regret.

Usage: python benchmarks/peers.py

Each gets its world ready-made, outside the timed part. seedsweep's time includes drawing it.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import coba
import gymnasium
import numpy as np
import torch
import vowpalwabbit
from scipy import stats
from stable_baselines3 import DQN
from threadpoolctl import threadpool_limits

import command
from command import Study
from seedsweep.interface import stream
from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study
from seedsweep_workloads.online.policies import dqn
from seedsweep_workloads.online.policies.choosing import best_arm
from seedsweep_workloads.online.worlds.one_step import Draws

Peer = Callable[[Draws], Iterator[int]]
"""Yields its choices."""

Best = Callable[[np.ndarray], int]
"""From scores to an arm."""


class Timed(NamedTuple):
    seconds: float
    regret: float


def timed(peer: Peer, study: Study, seed: int, rounds: int) -> Timed:
    """On the contexts and rewards that the study's first cell meets under that seed."""
    (experiment,) = make_plan(load_study(study)).experiments.values()
    features = experiment.features[0]
    blocks = experiment.environments[features].draws(seed, rounds)
    raw, rewards, expected = map(np.concatenate, zip(*blocks, strict=True))
    world = Draws(experiment.expansions[features](raw), rewards, expected)
    start = time.perf_counter()
    arms = list(peer(world))
    seconds = time.perf_counter() - start
    return Timed(seconds, float((expected.max(axis=1) - expected[np.arange(rounds), arms]).sum()))


def ties_as_seedsweep(seed: int) -> Best:
    """At random, by the draws of a replica's first block of rounds."""
    rng = stream(seed, "policy")
    return lambda scores: best_arm(scores, None, rng)[0]


def numpy_linucb(world: Draws, best: Best) -> Iterator[int]:
    """One replica, all arms in one product, and Sherman-Morrison updates."""
    arms, dim = world.rewards.shape[1], world.raw.shape[1]
    inverse, (b, theta) = np.tile(np.eye(dim), (arms, 1, 1)), np.zeros((2, arms, dim))
    for x, rewards in zip(world.raw, world.rewards, strict=True):
        v = inverse @ x
        variance = v @ x
        yield (arm := best(theta @ x + np.sqrt(variance)))
        inverse[arm] -= np.outer(v[arm], v[arm] / (1 + variance[arm]))
        b[arm] += rewards[arm] * x
        theta[arm] = inverse[arm] @ b[arm]


def numpy_linprucb(world: Draws, best: Best) -> Iterator[int]:
    """With seedsweep's defaults, and one batched direct solve a round."""
    arms, dim = world.rewards.shape[1], world.raw.shape[1]
    v, v_hat = np.tile(np.eye(dim), (arms, 1, 1)), np.zeros((arms, dim, dim))
    z, z_hat = np.zeros((2, arms, dim))
    for x, rewards in zip(world.raw, world.rewards, strict=True):
        solved = np.linalg.solve(v + v_hat, x)
        estimate, width = ((z + z_hat) * solved).sum(axis=1), np.sqrt(solved @ x)
        yield (chosen := best(estimate + width))
        square = np.outer(x, x)
        v[chosen] += square
        z[chosen] += rewards[chosen] * x
        for arm in (arm for arm in range(arms) if arm != chosen):
            v_hat[arm] *= 0.9
            v_hat[arm] += square
            z_hat[arm] = 0.9 * z_hat[arm] + min(estimate[arm] + 0.5 * width[arm], 1) * x


def coba_linucb(world: Draws) -> Iterator[int]:
    """With one-hot actions crossed with the context, its LinUCB is the disjoint one."""
    learner = coba.LinUCBLearner(alpha=1, features=["ax"])
    actions = [tuple(row) for row in np.eye(world.rewards.shape[1], dtype=int).tolist()]
    for x, rewards in zip(world.raw.tolist(), world.rewards, strict=True):
        action, probability = learner.predict(x, actions)
        yield (arm := actions.index(action))
        learner.learn(x, action, rewards[arm], probability)


def vowpal_wabbit(world: Draws) -> Iterator[int]:
    """ε-greedy on gradient steps, a cheaper algorithm, driven online from Python."""
    arms, rng = world.rewards.shape[1], np.random.default_rng(0)
    model = vowpalwabbit.Workspace(f"--cb_explore {arms} --epsilon 0.05 --quiet")
    for x, rewards in zip(world.raw.tolist(), world.rewards, strict=True):
        features = "| " + " ".join(f"{column}:{value:.5f}" for column, value in enumerate(x))
        chances = model.predict(features)
        yield (arm := min(int(np.searchsorted(np.cumsum(chances), rng.random())), arms - 1))
        model.learn(f"{arm + 1}:{-rewards[arm]}:{chances[arm]} {features}")


class _OneStepEpisodes(gymnasium.Env):
    def __init__(self, world: Draws) -> None:
        self.observation_space = gymnasium.spaces.Box(-2, 2, world.raw.shape[1:])
        self.action_space = gymnasium.spaces.Discrete(world.rewards.shape[1])
        self._contexts, self._rewards = world.raw.astype(np.float32), world.rewards
        self.arms: list[int] = []

    def reset(self, **_: Any) -> tuple[np.ndarray, dict]:
        return self._contexts[len(self.arms) % len(self._contexts)], {}

    def step(self, arm: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        t = len(self.arms)
        self.arms.append(arm)
        return self._contexts[t], self._rewards[t, arm], True, False, {}


def stable_baselines_dqn(settings: dict[str, Any], world: Draws) -> Iterator[int]:
    """`settings` are seedsweep's, with every default written out."""
    episodes = _OneStepEpisodes(world)
    DQN(
        "MlpPolicy",
        episodes,
        policy_kwargs={"net_arch": settings["hidden"]},
        learning_rate=settings["learning_rate"],
        batch_size=settings["batch_size"],
        buffer_size=settings["buffer_size"],
        learning_starts=settings["warmup"],
        train_freq=settings["train_every"],
        target_update_interval=settings["target_every"],
        exploration_fraction=settings["epsilon_decay"],
        exploration_final_eps=settings["epsilon"],
        device="cpu",
        seed=0,
    ).learn(len(world.raw))
    yield from episodes.arms


def ours(study: Study) -> list[Timed]:
    """For each seed, worked out in this process."""
    plan = make_plan(load_study(study))
    ((cell, _),) = plan.estimates.items()
    for _ in range(2):  # the first may compile
        start = time.perf_counter()
        events = list(plan.experiments[cell.world].run([cell], plan.seeds))
    seconds = (time.perf_counter() - start) / len(plan.seeds)
    batches = (event.batch for event in events if getattr(event, "table", "") == "replicas")
    return [Timed(seconds, regret) for batch in batches for regret in batch["regret"].to_pylist()]


def compare(title: str, study: Study, peer_for: Callable[[int], Peer]) -> None:
    study = study | {"rounds": 2_000, "seeds": 20}
    seconds, regrets = np.transpose(ours(study))
    theirs = [timed(peer_for(seed), study, seed, 2_000) for seed in range(20)]
    their_seconds, their_regrets = np.transpose(theirs)
    if (gap := np.abs(regrets - their_regrets).max()) < 1e-6:
        difference = f"no seed differs by more than {gap:.0e}"
    else:
        low, high = stats.ttest_rel(regrets, their_regrets).confidence_interval()
        difference = f"difference {low:+.1f} to {high:+.1f}"
    print(
        f"{title}: {their_seconds.sum() / seconds.sum():,.0f} times as fast; regret "
        f"{regrets.mean():.1f} against {their_regrets.mean():.1f}; {difference}",
        flush=True,
    )


def with_our_ties(loop: Callable[..., Iterator[int]]) -> Callable[[int], Peer]:
    return lambda seed: partial(loop, best=ties_as_seedsweep(seed))


if __name__ == "__main__":
    linear = {"world": {"kind": "linear", "dim": 32}, "policies": "linucb"}
    polynomial = {"world": "routes", "features": "polynomial", "policies": "linucb"}
    sb3 = partial(stable_baselines_dqn, dqn.DQN(**dqn.ONE_STEP._asdict()).model_dump())
    torch.set_num_threads(1)
    with command.one_core(), threadpool_limits(1):
        compare("LinUCB, d = 32, and NumPy", linear, with_our_ties(numpy_linucb))
        compare("LinUCB, polynomial routes, and NumPy", polynomial, with_our_ties(numpy_linucb))
        for features in "raw", "polynomial":
            study = {"world": "routes", "features": features, "policies": "linprucb"}
            compare(f"LinPRUCB, {features} routes, and NumPy", study, with_our_ties(numpy_linprucb))
        compare("LinUCB, d = 32, and coba", linear, lambda _: coba_linucb)
        compare("LinUCB, d = 32, and Vowpal Wabbit's ε-greedy", linear, lambda _: vowpal_wabbit)
        compare("DQN and Stable-Baselines3", linear | {"policies": "dqn"}, lambda _: sb3)
