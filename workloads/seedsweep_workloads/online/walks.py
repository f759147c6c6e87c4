"""The round-by-round loops for a world with state, in which each choice leads to the next round."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Floats, Integers, frozen
from seedsweep_workloads.numerics.compiling import compilable, compiled
from seedsweep_workloads.online.drivers import playing, require_valid
from seedsweep_workloads.online.environment import BLOCK, block_sizes
from seedsweep_workloads.online.policy import (
    CompiledPolicy,
    OnlinePolicy,
    Problem,
    RowAgents,
    StackedPolicy,
    Transition,
)
from seedsweep_workloads.online.returns import Walk

if TYPE_CHECKING:
    from seedsweep_workloads.online.process import Process


class Draws(NamedTuple):
    """The process, and one block's draws for each replica."""

    clicks: Floats
    moves: Floats  # cumulative
    luck: Floats  # [replicas, rounds, 2]: decides the click, and the move
    users: Integers  # [replicas, rounds]: the first states of the episodes to come
    arrived: Integers  # how many of those have begun
    state: Integers


class Walker(ABC):
    """Some replicas of a policy. The nth user and the nth round's luck depend on the seed alone."""

    def __init__(self, seeds: Sequence[int], process: "Process") -> None:
        self._seeds, self._process = seeds, process
        self._state = np.array([self._users(seed, 0, 1)[0] for seed in seeds])
        self._arrived = np.ones(len(seeds), np.int64)

    def play(self, block: int, walk: Walk) -> None:
        rounds = walk.arms.shape[1]
        arrivals = zip(self._seeds, self._arrived.tolist(), strict=True)
        world = Draws(
            frozen(self._process.clicks),
            self._process.moves.cumsum(axis=-1),
            np.stack([stream(seed, "luck", block).random((rounds, 2)) for seed in self._seeds]),
            np.stack([self._users(seed, first, rounds) for seed, first in arrivals]),
            np.zeros_like(self._arrived),
            self._state,
        )
        self._play(block, world, walk)
        self._arrived += world.arrived

    def _users(self, seed: int, first: int, count: int) -> Integers:
        block, skip = divmod(first, BLOCK)
        sizes = enumerate(block_sizes(skip + count), block)
        luck = np.concatenate([stream(seed, "users", index).random(size) for index, size in sizes])
        totals = self._process.arrivals.cumsum()
        return np.searchsorted(totals / totals[-1], luck[skip:], "right")

    @abstractmethod
    def _play(self, block: int, world: Draws, walk: Walk) -> None:
        """Fills `walk`, and brings the world's `arrived` and `state` up to date."""


def walker_of(
    policy: OnlinePolicy,
    problem: Problem,
    seeds: Sequence[int],
    process: "Process",
    contexts: Floats,
) -> Walker:
    """`contexts` has a row for each state."""
    if isinstance(policy, StackedPolicy):
        return _Stacked(policy, problem, seeds, process, contexts)
    assert isinstance(policy, CompiledPolicy)
    return _Compiled(policy, problem, seeds, process, contexts)


class _Compiled(Walker):
    def __init__(
        self,
        policy: CompiledPolicy,
        problem: Problem,
        seeds: Sequence[int],
        process: "Process",
        contexts: Floats,
    ) -> None:
        super().__init__(seeds, process)
        self._policy, self._contexts = policy, frozen(contexts)
        self._kernels = [policy.start(problem, seed) for seed in seeds]
        self._learnt = problem.reward_scale(np.array([0.0, 1.0]))  # of no click, and of one

    def _play(self, block: int, world: Draws, walk: Walk) -> None:
        for replica, (seed, kernel) in enumerate(zip(self._seeds, self._kernels, strict=True)):
            loop = _loop(kernel.choose, kernel.learn, self._policy.looks_ahead)
            rng = stream(seed, "policy", block)
            with playing(self._policy, seed, block, walk.arms[replica]):
                loop(kernel.state, self._contexts, self._learnt, world, walk, replica, rng)


class _Stacked(Walker):
    def __init__(
        self,
        policy: StackedPolicy,
        problem: Problem,
        seeds: Sequence[int],
        process: "Process",
        contexts: Floats,
    ) -> None:
        super().__init__(seeds, process)
        self._policy, self._contexts = policy, frozen(contexts)
        self._agents, self._reward_scale = policy.start(problem, seeds), problem.reward_scale

    def _play(self, block: int, world: Draws, walk: Walk) -> None:
        row, wants_rows = None, self._policy.wants_rows
        with playing(self._policy, self._seeds[0], block, walk.arms[0]):
            for t in range(walk.arms.shape[1]):
                context = self._contexts[world.state]
                if wants_rows:
                    cast(RowAgents, self._agents).show(row := self._process.rows[world.state[0]])
                arm, probability = self._agents.choose(context)
                _step_all(world, walk, t, frozen(arm), frozen(probability))
                reward, ends = self._reward_scale(walk.rewards[:, t].copy()), walk.ends[:, t].copy()
                following = np.where(ends[:, None], context, self._contexts[world.state])
                self._agents.learn(
                    Transition(context, arm, reward, probability, following, ends, row=row)
                )


@compilable
def _step(world: Draws, walk: Walk, replica: int, t: int, arm: int, probability: float) -> None:
    """Pays the arm and moves the user on. If they leave, the next one arrives."""
    require_valid(arm, probability, world.clicks.shape[1])
    state = world.state[replica]
    click = int(world.luck[replica, t, 0] < world.clicks[state, arm])
    following = np.searchsorted(world.moves[state, arm, click], world.luck[replica, t, 1], "right")
    walk.states[replica, t], walk.arms[replica, t] = state, arm
    walk.probabilities[replica, t], walk.rewards[replica, t] = probability, click
    walk.ends[replica, t] = following == len(world.clicks)
    if walk.ends[replica, t]:
        following = world.users[replica, world.arrived[replica]]
        world.arrived[replica] += 1
    world.state[replica] = following


@compiled
def _step_all(world: Draws, walk: Walk, t: int, arms: Integers, probabilities: Floats) -> None:
    for replica in range(len(arms)):
        _step(world, walk, replica, t, arms[replica], probabilities[replica])


@cache
def _loop(
    choose: Callable[..., Any], learn: Callable[..., None], looks_ahead: bool
) -> Callable[..., None]:
    def loop(
        state: Any,
        contexts: Floats,
        learnt: Floats,
        world: Draws,
        walk: Walk,
        replica: int,
        rng: np.random.Generator,
    ) -> None:
        for t in range(walk.arms.shape[1]):
            context = contexts[world.state[replica]]
            arm, probability = choose(state, context, rng)
            _step(world, walk, replica, t, arm, probability)
            reward = learnt[int(walk.rewards[replica, t])]
            if looks_ahead:
                has_left = walk.ends[replica, t]
                following = context if has_left else contexts[world.state[replica]]
                learn(state, context, arm, reward, probability, following, has_left, False)
            else:
                learn(state, context, arm, reward, probability)

    return compiled(loop)
