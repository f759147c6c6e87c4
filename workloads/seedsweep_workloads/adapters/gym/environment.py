"""Stepping Gymnasium environments, one for each replica."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, cast

import numpy as np
from gymnasium import spaces

from seedsweep.interface import PREPARATION, UserError, stream
from seedsweep_workloads.adapters.code import Import
from seedsweep_workloads.adapters.gym.observations import levels_of, numbers_of
from seedsweep_workloads.adapters.opened import watching
from seedsweep_workloads.adapters.trial import ROUNDS, unrepeatable
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.scaling import number_like
from seedsweep_workloads.numerics.variables import MAX_ARMS, Category, Variable, encode
from seedsweep_workloads.online.drivers import NO_SUCH_ARM, playing
from seedsweep_workloads.online.environment import (
    Entrant,
    Environment,
    Played,
    block_sizes,
    error_of,
)
from seedsweep_workloads.online.features import MAX_FEATURES
from seedsweep_workloads.online.policy import Agents, RowAgents, Transition
from seedsweep_workloads.online.returns import EpisodeScorecard, Walk
from seedsweep_workloads.online.rewards import RewardRange
from seedsweep_workloads.online.rows import columns_of, rows_at
from seedsweep_workloads.online.stepping import agents

if TYPE_CHECKING:
    from seedsweep_workloads.adapters.gym.world import GymWorld

_SAMPLE = 2_048  # random steps, from which observations and rewards are scaled
_LONGEST_SAMPLE = 16 * _SAMPLE  # while no step has paid anything


class _Visits:
    """One replica's environment. Its nth episode starts from the same seed under every policy."""

    def __init__(self, world: "GymWorld", code: Import, seed: int) -> None:
        self.env, self._seed, self._episodes = world.make(code), seed, 0
        self.close, self._code = self.env.close, code
        # Any other may draw from its spaces or from a global generator, as a user's policy may too.
        self.keeps_to_itself = type(self.env.unwrapped).__module__.startswith("gymnasium.")

    def reset(self) -> Floats:
        self._episodes += 1
        self._rng = stream(self._seed, "episode", self._episodes)
        seed = int(self._rng.integers(1 << 31))
        if not self.keeps_to_itself:
            for space in (self.env.unwrapped.action_space, self.env.unwrapped.observation_space):
                space.seed(int(self._rng.integers(1 << 31)))
        self._seed_globals()
        observation = self.env.reset(seed=seed)[0]
        return numbers_of(self.env.observation_space, observation)

    def step(self, arm: int) -> tuple[Floats, float, bool, bool]:
        """The observation, the reward, and whether it is terminal or truncated."""
        self._seed_globals()
        seen, reward, terminal, truncated, _ = self.env.step(int(self.env.action_space.start + arm))
        if not math.isfinite(reward):
            raise ValueError(f"the environment gave a reward of {reward}")
        return (
            numbers_of(self.env.observation_space, seen),
            float(reward),
            bool(terminal),
            bool(truncated),
        )

    def wander(self, steps: int) -> Iterator[tuple[Floats, float]]:
        """Each observation and reward of random play."""
        yield self.reset(), math.nan
        for arm in stream(PREPARATION, "actions").integers(self.env.action_space.n, size=steps):
            seen, reward, *ends = self.step(arm)
            yield self.reset() if any(ends) else seen, reward

    def _seed_globals(self) -> None:
        """Before each of its turns, so that nothing that a policy draws can move its draws."""
        if not self.keeps_to_itself:
            self._code.seed(int(self._rng.integers(1 << 32)))


class GymEnvironment(Environment):
    seconds, step_bytes = 6e-5, 4
    has_episodes = True

    def __init__(self, world: "GymWorld") -> None:
        self._world = world
        with watching() as opened, self._sampled() as visits:
            self.stacks, declared = (
                visits.keeps_to_itself,
                RewardRange.declared(visits.env.unwrapped),
            )
            actions, levels = visits.env.action_space, list(levels_of(visits.env.observation_space))
            if not (isinstance(actions, spaces.Discrete) and 2 <= actions.n <= MAX_ARMS):
                raise UserError(
                    f"its actions are {actions}, and should be Discrete, 2 to {MAX_ARMS:,}."
                )
            if (width := sum(max(count, 1) for count in levels)) > MAX_FEATURES:
                raise UserError(
                    f"an observation has {width:,} columns; the limit is {MAX_FEATURES:,}."
                )
            steps = visits.wander(_LONGEST_SAMPLE)
            sample, paid = zip(*islice(steps, 1 + _SAMPLE), strict=True)
            rewards = np.array(paid[1:])
            if not (rewards.any() or declared):
                rewards = np.append(rewards, next((reward for _, reward in steps if reward), 0))
        self.own_files = world.files_used(opened)
        with self._sampled() as visits:
            again, paid_again = zip(*visits.wander(ROUNDS), strict=True)
        if (
            not np.array_equal(again, sample[: len(again)])
            or paid_again[1:] != paid[1 : len(again)]
        ):
            raise UserError(unrepeatable("the environment").replace("`rng`", "`np_random`"))
        source = "from random play" if rewards.any() else "assumed, as random play earned nothing"
        # A rare and large reward is usually the goal here, and so no tail to leave out.
        self.reward_range = declared or RewardRange.spanning(np.append(rewards, 0), source)
        self.arms = [str(actions.start + arm) for arm in range(actions.n)]
        self.variables: list[Variable] = [
            Category(f"x{i}", tuple(map(str, range(count))))
            if count
            else number_like(f"x{i}", column)
            for i, (count, column) in enumerate(zip(levels, np.transpose(sample), strict=True), 1)
        ]

    @contextmanager
    def _sampled(self) -> Iterator[_Visits]:
        code = self._world.code.unchanged()
        with (
            code.running(PREPARATION, 0),
            closing(_Visits(self._world, code, PREPARATION)) as visits,
        ):
            yield visits

    def play(self, entrants: Sequence[Entrant], seeds: range, rounds: int) -> Played:
        for place, entrant in enumerate(entrants):
            with ExitStack() as opened:
                with (code := self._world.code.unchanged()).running(seeds[0], -1):
                    visits = [
                        opened.enter_context(closing(_Visits(self._world, code, s))) for s in seeds
                    ]
                    seen = np.array([each.reset() for each in visits])
                stack = agents(entrant.policy, entrant.problem, seeds)
                cards = [EpisodeScorecard(rounds, self.arms) for _ in seeds]
                for index, size in enumerate(block_sizes(rounds)):
                    walk = Walk.blank(len(seeds), size)
                    turn = playing(entrant.policy, seeds[0], index, walk.arms[0])
                    with code.running(seeds[0], index):
                        error = error_of(turn(self._play), entrant, stack, visits, seen, walk)
                    for replica, card in enumerate(cards):
                        card.record_walk(walk, replica)
                    yield place, cards
                    if error:
                        raise error

    def _play(
        self, entrant: Entrant, stack: Agents, visits: list[_Visits], seen: Floats, walk: Walk
    ) -> None:
        """`seen` has each replica's observation, and is kept up to date."""

        def values() -> dict[str, Floats]:
            return {each.name: column for each, column in zip(self.variables, seen.T, strict=True)}

        def contexts() -> Floats:
            return entrant.expansion(encode(self.variables, values(), len(seen)))

        context, row, wants_rows = contexts(), None, entrant.policy.wants_rows
        for t in range(walk.arms.shape[1]):
            if wants_rows:
                (row,) = rows_at(columns_of(self.variables, values()), np.arange(1))
                cast(RowAgents, stack).show(row)
            arm, probability = stack.choose(context)
            if arm.min() < 0 or arm.max() >= len(self.arms):
                raise ValueError(NO_SUCH_ARM)
            steps = [each.step(own) for each, own in zip(visits, arm, strict=True)]
            seen[:], reward, terminal, truncated = map(np.array, zip(*steps, strict=True))
            following, learnt, ended = (
                contexts(),
                entrant.problem.reward_scale(reward),
                terminal | truncated,
            )
            stack.learn(
                Transition(context, arm, learnt, probability, following, terminal, truncated, row)
            )
            for replica in np.flatnonzero(ended):
                seen[replica] = visits[replica].reset()
            context = contexts() if ended.any() else following
            walk.arms[:, t], walk.probabilities[:, t] = arm, probability
            walk.rewards[:, t], walk.ends[:, t] = reward, ended
