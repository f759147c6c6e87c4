"""What every online world provides: its arms, its variables, and its rounds in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from seedsweep.interface import RowGenerator
from seedsweep_workloads.numerics.variables import Variable, one_hot_columns
from seedsweep_workloads.online.features import Expansion
from seedsweep_workloads.online.metrics.base import MetricSet
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Dynamics, Trajectory
from seedsweep_workloads.online.reward_range import RewardRange
from seedsweep_workloads.readers.used_files import UsedFiles

BLOCK = 4096
"""Rounds in a block. Random streams are keyed by block, so changing this changes results."""


class Block(ABC):
    """Up to `BLOCK` rounds of a world under one seed, ready to be played."""

    rounds: int

    @abstractmethod
    def dynamics(self, expansion: Expansion, with_rows: bool) -> Dynamics:
        """Returns its rounds as a policy with that feature set meets them."""

    def running(self) -> AbstractContextManager[None]:
        """Returns the context in which it must be played."""
        return nullcontext()

    def scored(self, trajectory: Trajectory) -> Trajectory:
        """Adds what only the world knows of the rounds that were played, such as their regrets."""
        return trajectory


class Environment(ABC):
    """A world that has read its inputs. It is built once for a study, and serves every seed."""

    arms: Sequence[str]
    variables: Sequence[Variable]
    reward_range = RewardRange()
    has_episodes = False
    has_masks = False  # an arm may be unavailable
    is_drawn_ahead = False  # then no choice changes a block, and many cells can play the same one
    can_stack = False  # it has a `stacked_block`, and its metric sets take several replicas at once
    runs_users_code = False
    used_files = UsedFiles()  # those that the user's code reads by itself

    # Rough costs
    seconds: float  # of generating a round
    step_bytes: float  # of a round in the step log
    seed_bytes = 0  # of memory for each seed, besides a block
    cached_bytes = 0  # that it keeps in a worker, for all seeds

    @abstractmethod
    def blocks(self, seed: int, rounds: int, with_rows: bool) -> Generator[Block, None, None]:
        """Yields blocks of the sizes in `block_sizes`. Each is played before the next is made."""

    def stacked_block(self, seeds: range, rounds: int) -> Block:
        """Returns one block with all the rounds of each seed in turn, which are under `BLOCK`."""
        raise NotImplementedError

    @abstractmethod
    def metric_sets(self, seeds: range, rounds: int) -> Sequence[MetricSet]:
        """Returns what the recorder measures here. They give the workload's metrics."""

    def problem(self, dim: int, rounds: int) -> Problem:
        """Returns what a policy is told of it."""
        return Problem(
            len(self.arms),
            dim,
            rounds,
            has_episodes=self.has_episodes,
            has_masks=self.has_masks,
            one_hot=one_hot_columns(self.variables),
        )

    def check(self, seeds: range) -> None:  # noqa: B027 (most worlds suit every seed)
        """Raises a UserError if it can't be run on those seeds."""

    def row_generator(self, rounds: int) -> RowGenerator | None:
        """Returns its rounds as a table for `seedsweep generate`, if it draws them itself."""
        return None


def block_sizes(rounds: int) -> Iterator[int]:
    """Yields the number of rounds in each block."""
    return (min(BLOCK, rounds - start) for start in range(0, rounds, BLOCK))
