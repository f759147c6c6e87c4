"""A Gymnasium world, with its scales found from a sample of random play."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from seedsweep.interface import PREPARATION, UserError
from seedsweep_workloads.adapters.code import PrivateImport, UsersCode
from seedsweep_workloads.adapters.gym.episodes import GymBlock, GymEpisodes, SeededEnv
from seedsweep_workloads.adapters.gym.observations import levels_of
from seedsweep_workloads.adapters.opened import OpenedFiles, watching
from seedsweep_workloads.adapters.trial import ROUNDS, unrepeatable
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.scaling import number_like
from seedsweep_workloads.numerics.variables import MAX_ARMS, Category, Variable
from seedsweep_workloads.online.environment import Block, Environment, block_sizes
from seedsweep_workloads.online.features import MAX_FEATURES
from seedsweep_workloads.online.metrics.base import MetricSet
from seedsweep_workloads.online.metrics.returns import Returns
from seedsweep_workloads.online.metrics.rewards import Rewards
from seedsweep_workloads.online.reward_range import RewardRange
from seedsweep_workloads.readers.used_files import UsedFiles

_SAMPLE = 2_048  # random steps, from which observations and rewards are scaled
_LONGEST_SAMPLE = 16 * _SAMPLE  # while no step has paid anything


class EnvSource(Protocol):
    """What it needs of a world's settings."""

    @property
    def code(self) -> UsersCode:
        """The user's code behind the environment, if there is any."""

    def make(self, code: PrivateImport) -> Any:
        """Makes a `gymnasium.Env`, while `code` is running."""

    def files_used(self, opened: OpenedFiles) -> UsedFiles:
        """Returns the data files that it rests on, given those that a sample has opened."""


class GymEnvironment(Environment):
    """Gives each replica a `gymnasium.Env` of its own."""

    seconds, step_bytes = 3e-5, 4
    has_episodes = True
    runs_users_code = True

    def __init__(self, source: EnvSource) -> None:
        self._source = source
        with watching() as opened, self._sample_env() as env:
            declared_range = RewardRange.declared(env.env.unwrapped)
            self.arms = _arms(env.env.action_space)
            levels = _levels(env.env.observation_space)
            steps = env.play_at_random(_LONGEST_SAMPLE)
            observations, paid = zip(*islice(steps, 1 + _SAMPLE), strict=True)
            rewards = np.array(paid[1:])
            if not (rewards.any() or declared_range):
                rewards = np.append(rewards, next((reward for _, reward in steps if reward), 0))
        self.used_files = source.files_used(opened)
        self._require_repeatable(observations, paid)
        self.reward_range = declared_range or _sampled_range(rewards)
        columns = zip(levels, np.transpose(observations), strict=True)
        self.variables = [_variable(f"x{i}", *column) for i, column in enumerate(columns, 1)]

    def blocks(self, seed: int, rounds: int, with_rows: bool) -> Generator[Block, None, None]:
        code = self._source.code.unchanged()
        with ExitStack() as closing_env:
            with code.running(seed, -1):
                env = SeededEnv(self._source.make(code), code, seed)
                closing_env.callback(env.close)
                episodes = GymEpisodes(env, self.variables)
            for index, size in enumerate(block_sizes(rounds)):
                yield GymBlock(episodes, code, seed, index, size)

    def metric_sets(self, seeds: range, rounds: int) -> Sequence[MetricSet]:
        return Rewards(len(seeds), rounds), Returns(len(seeds), rounds)

    def _require_repeatable(self, observations: Sequence[Floats], paid: Sequence[float]) -> None:
        with self._sample_env() as env:
            seen_again, paid_again = zip(*env.play_at_random(ROUNDS), strict=True)
        steps = len(seen_again)
        if not np.array_equal(seen_again, observations[:steps]) or paid_again[1:] != paid[1:steps]:
            raise UserError(unrepeatable("the environment").replace("`rng`", "`np_random`"))

    @contextmanager
    def _sample_env(self) -> Iterator[SeededEnv]:
        code = self._source.code.unchanged()
        with (
            code.running(PREPARATION, 0),
            closing(SeededEnv(self._source.make(code), code, PREPARATION)) as env,
        ):
            yield env


def _arms(actions: Any) -> list[str]:
    if not (isinstance(actions, spaces.Discrete) and 2 <= actions.n <= MAX_ARMS):
        raise UserError(f"its actions are {actions}, and should be Discrete, 2 to {MAX_ARMS:,}.")
    return [str(actions.start + arm) for arm in range(actions.n)]


def _levels(observations: Any) -> list[int]:
    levels = list(levels_of(observations))
    width = sum(max(count, 1) for count in levels)
    if width > MAX_FEATURES:
        raise UserError(f"an observation has {width:,} columns; the limit is {MAX_FEATURES:,}.")
    return levels


def _variable(name: str, levels: int, sample: Floats) -> Variable:
    if levels:
        return Category(name, tuple(map(str, range(levels))))
    return number_like(name, sample)


def _sampled_range(rewards: Floats) -> RewardRange:
    """Keeps the tails, since a rare and large reward is usually the goal here."""
    source = "from random play" if rewards.any() else "assumed, as random play earned nothing"
    return RewardRange.spanning(np.append(rewards, 0), source)
