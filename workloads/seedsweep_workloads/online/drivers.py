"""The loops of a one-step world, which feed blocks to a policy and keep the other arms' rewards."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, Self, cast

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Floats, Integers, frozen
from seedsweep_workloads.numerics.compiling import compilable, compiled
from seedsweep_workloads.online.backlog import Backlog, add, empty_backlog, slot
from seedsweep_workloads.online.environment import BLOCK
from seedsweep_workloads.online.policy import (
    CompiledPolicy,
    OnlinePolicy,
    Problem,
    RowAgents,
    StackedPolicy,
    Transition,
)
from seedsweep_workloads.online.rows import Row

NO_SUCH_ARM = "the policy chose an arm that doesn't exist"
NO_PROBABILITY = "the policy gave a probability that is not above 0 and at most 1"


class Choices(NamedTuple):
    """One replica's decisions in one block, or with a first axis, several replicas'."""

    arms: Integers  # −1 for the rounds not yet played
    probabilities: Floats  # NaN where the policy has none to give

    @classmethod
    def blank(cls, replicas: int, rounds: int) -> Self:
        return cls(np.full((replicas, rounds), -1), np.empty((replicas, rounds)))


@compilable
def require_valid(arm: int, probability: float, arms: int) -> None:
    """A policy that has no probability to give gives NaN."""
    if not 0 <= arm < arms:
        raise ValueError(NO_SUCH_ARM)
    if probability <= 0 or probability > 1 + 1e-9:
        raise ValueError(NO_PROBABILITY)


def rounds_played(arms: Integers) -> int:
    return int(np.count_nonzero(arms >= 0))


@contextmanager
def playing(policy: OnlinePolicy, seed: int, block: int, arms: Integers) -> Iterator[None]:
    """Around a policy's turn at a block. It adds the round to an error."""
    try:
        with policy.surroundings(seed, block):
            yield
    except Exception as error:
        error.add_note(f"(round {block * BLOCK + rounds_played(arms) + 1})")
        raise


class CompiledDriver:
    def __init__(self, policy: CompiledPolicy, problem: Problem, seeds: Sequence[int]) -> None:
        self._policy = policy
        self._replicas = [(s, policy.start(problem, s), empty_backlog(problem)) for s in seeds]

    def play(
        self,
        block: int,
        contexts: list[Floats],
        rewards: list[Floats],
        out: Choices,
        rows: Sequence[Row] = (),
    ) -> None:
        """Takes each replica's contexts, [rounds, dim], and rewards, [rounds, arms].

        `rows` are for a policy that wants them, which a compiled one never does.
        """
        for (seed, kernel, backlog), x, r, *own in zip(
            self._replicas, contexts, rewards, *out, strict=True
        ):
            loop, rng = (
                _loop(kernel.choose, kernel.learn, len(backlog.arms) > 1),
                stream(seed, "policy", block),
            )
            with playing(self._policy, seed, block, own[0]):
                loop(kernel.state, backlog, frozen(x), frozen(r), rng, *own)


@cache
def _loop(
    choose: Callable[..., Any], learn: Callable[..., None], is_late: bool
) -> Callable[..., None]:
    # A closure over plain functions is found in Numba's disk cache by a new process. One over
    # compiled functions, or a loop that takes them as arguments, is not.
    def loop(
        state: Any,
        backlog: Backlog,
        contexts: Floats,
        rewards: Floats,
        rng: np.random.Generator,
        arms: Integers,
        probabilities: Floats,
    ) -> None:
        for t in range(len(contexts)):
            context = contexts[t]
            arm, probability = choose(state, context, rng)
            require_valid(arm, probability, rewards.shape[1])
            reward = rewards[t, arm]
            if is_late:
                if not math.isnan(reward):
                    for number in add(backlog, context, arm, reward, probability):
                        i = slot(backlog, number)
                        told = backlog.arms[i], backlog.rewards[i], backlog.probabilities[i]
                        learn(state, backlog.contexts[i], told[0], told[1], told[2])
            elif not math.isnan(reward):
                learn(state, context, arm, reward, probability)
            arms[t], probabilities[t] = arm, probability

    return compiled(loop)


class StackedDriver:
    def __init__(self, policy: StackedPolicy, problem: Problem, seeds: Sequence[int]) -> None:
        self._policy, self._seed, self._agents = policy, seeds[0], policy.start(problem, seeds)
        self._backlog = empty_backlog(problem, len(seeds))
        self._rows: deque[Row] = deque()  # of the rounds that are still to be learnt

    def play(
        self,
        block: int,
        contexts: list[Floats],
        rewards: list[Floats],
        out: Choices,
        rows: Sequence[Row] = (),
    ) -> None:
        x, r = frozen(np.stack(contexts, axis=1)), np.stack(rewards, axis=1)
        rounds, replicas, arm_count = r.shape
        (arms, probabilities), backlog = out, self._backlog
        # A round is a whole episode: the next user is no consequence of this choice.
        each, terminal = np.arange(replicas), np.ones(replicas, bool)
        with playing(self._policy, self._seed, block, arms[0]):
            for t in range(rounds):
                if rows:
                    cast(RowAgents, self._agents).show(rows[t])
                arm, probability = self._agents.choose(x[t])
                if arm.min() < 0 or arm.max() >= arm_count:
                    raise ValueError(NO_SUCH_ARM)
                told: Any = x[t], arm, r[t, each, arm], probability
                if not math.isnan(told[2][0]):  # a world with such rounds has no stacks
                    self._rows.extend(rows[t : t + 1])
                    for due in _due(backlog, told) if len(backlog.arms) > 1 else [told]:
                        context, chosen, reward, chance = due
                        row = self._rows.popleft() if rows else None
                        self._agents.learn(
                            Transition(context, chosen, reward, chance, context, terminal, row=row)
                        )
                arms[:, t], probabilities[:, t] = arm, probability


def _due(backlog: Backlog, told: Any) -> Iterator[list[Any]]:
    for number in add(backlog, *told):
        yield [part[slot(backlog, number)].copy() for part in backlog[3:]]


def driver(
    policy: OnlinePolicy, problem: Problem, seeds: Sequence[int]
) -> CompiledDriver | StackedDriver:
    if isinstance(policy, StackedPolicy):
        return StackedDriver(policy, problem, seeds)
    assert isinstance(policy, CompiledPolicy)
    return CompiledDriver(policy, problem, seeds)
