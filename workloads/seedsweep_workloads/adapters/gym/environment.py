"""A Gymnasium world, with its scales found from a sample of random play."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import Any, Protocol

import numpy as np

from seedsweep.interface import PREPARATION, UserError
from seedsweep_workloads.adapters.code import PrivateImport, UsersCode
from seedsweep_workloads.adapters.gym.episodes import GymBlock, GymEpisodes
from seedsweep_workloads.adapters.gym.seeded import SeededEnv
from seedsweep_workloads.adapters.opened import OpenedFiles, watching
from seedsweep_workloads.adapters.trial import ROUNDS, unrepeatable
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.scaling import number_like
from seedsweep_workloads.numerics.variables import Category, Number, Variable
from seedsweep_workloads.online.environment import Block, Environment, block_sizes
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

    @property
    def honours_mask(self) -> bool:
        """Whether an `action_mask` limits the choices."""

    @property
    def scales_numbers(self) -> bool:
        """Whether an observation's numbers are standardised."""

    def make(self, code: PrivateImport) -> Any:
        """Makes a `gymnasium.Env`, while `code` is running."""

    def files_used(self, opened: OpenedFiles) -> UsedFiles:
        """Returns the data files that it rests on, given those that a sample has opened."""


class GymEnvironment(Environment):
    """Gives each replica a `gymnasium.Env` of its own."""

    seconds, step_bytes = 1e-5, 4
    has_episodes = True
    has_masks = True  # one may come at any step, even if the sample had none
    runs_users_code = True

    def __init__(self, source: EnvSource) -> None:
        self._source = source
        with watching() as opened, self._sample_env() as env:
            declared_range = RewardRange.declared(env.env.unwrapped)
            self.arms, levels = env.arms, env.levels
            steps = env.play_at_random(_LONGEST_SAMPLE)
            observations, paid = zip(*islice(steps, 1 + _SAMPLE), strict=True)
            rewards = np.array(paid[1:])
            if not (rewards.any() or declared_range):
                rewards = np.append(rewards, next((reward for _, reward in steps if reward), 0))
        self.sample_had_mask = env.masks.has_met_one
        self.used_files = source.files_used(opened)
        if not self._repeats(observations[: 1 + ROUNDS], paid, seeds_each_step=True):
            raise UserError(unrepeatable("the environment").replace("`rng`", "`np_random`"))
        # Seeding the global generators takes several times as long as a simple step. So it is left
        # to the start of each episode, if the sample shows that no step draws from them.
        self._seeds_each_step = env.is_foreign and not self._repeats(
            observations, paid, seeds_each_step=False
        )
        self.reward_range = declared_range or _sampled_range(rewards)
        columns = zip(levels, np.transpose(observations), strict=True)
        self.variables = [
            _variable(f"x{i}", *column, source.scales_numbers)
            for i, column in enumerate(columns, 1)
        ]

    def blocks(self, seed: int, rounds: int, with_rows: bool) -> Generator[Block, None, None]:
        code = self._source.code.unchanged()
        with ExitStack() as closing_env:
            with code.running(seed, -1):
                env = closing_env.enter_context(closing(self._source.make(code)))
                seeded = SeededEnv(
                    env, code, seed, self._seeds_each_step, self._source.honours_mask
                )
                episodes = GymEpisodes(seeded, self.variables)
            for index, size in enumerate(block_sizes(rounds)):
                yield GymBlock(episodes, code, seed, index, size)

    def metric_sets(self, seeds: range, rounds: int) -> Sequence[MetricSet]:
        return Rewards(len(seeds), rounds), Returns(len(seeds), rounds)

    def _repeats(
        self, observations: Sequence[Floats], paid: Sequence[float], seeds_each_step: bool
    ) -> bool:
        """Returns whether playing the sample again gives these observations, and their rewards."""
        with self._sample_env(seeds_each_step) as env:
            again = env.play_at_random(len(observations) - 1)
            return all(
                np.array_equal(seen, observations[step]) and (not step or reward == paid[step])
                for step, (seen, reward) in enumerate(again)
            )

    @contextmanager
    def _sample_env(self, seeds_each_step: bool = True) -> Iterator[SeededEnv]:
        code = self._source.code.unchanged()
        with (
            code.running(PREPARATION, 0),
            closing(self._source.make(code)) as env,
        ):
            yield SeededEnv(env, code, PREPARATION, seeds_each_step, self._source.honours_mask)


def _variable(name: str, levels: int, sample: Floats, is_scaled: bool) -> Variable:
    if levels:
        return Category(name, tuple(map(str, range(levels))))
    return number_like(name, sample) if is_scaled else Number(name)


def _sampled_range(rewards: Floats) -> RewardRange:
    """Keeps the tails, since a rare and large reward is usually the goal here."""
    source = "from random play" if rewards.any() else "assumed, as random play earned nothing"
    return RewardRange.spanning(np.append(rewards, 0), source)
