"""What every online world provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from seedsweep_workloads.numerics.variables import Variable
from seedsweep_workloads.online.features import Expansion
from seedsweep_workloads.online.policy import OnlinePolicy, Problem
from seedsweep_workloads.online.rewards import RewardRange
from seedsweep_workloads.readers.used_files import UsedFiles

BLOCK = 4096
"""Rounds in a block. Random streams are keyed by block, so changing this changes results."""


class Entrant(NamedTuple):
    """A cell, as a world sees it."""

    policy: OnlinePolicy
    problem: Problem
    expansion: Expansion


class Card(Protocol):
    """One replica's record. Each method gives the columns of one table."""

    latest_rounds: int

    def steps(self) -> dict[str, Any]:
        """Every decision of the latest block."""

    def curve(self) -> dict[str, Any]: ...

    def metrics(self) -> dict[str, Any]: ...


Played = Iterator[tuple[int, Sequence[Card]]]
"""After each block that an entrant has played: its index, and a card for each seed."""


class GpuPath(NamedTuple):
    """How a cell runs on a GPU. Its code is named by import path, as it needs PyTorch."""

    play: str
    others: Sequence[str] = ()  # what that function finds by name
    copies: bool = False  # whether the world's rounds are drawn by the host
    room: float = 1.0  # the memory that a block takes there, over what it takes on a processor


class Environment(ABC):
    arms: Sequence[str]
    variables: Sequence[Variable]
    seconds: float  # the rough cost of generating a round
    step_bytes: float  # the rough size of a round in the step log
    seed_bytes = 0  # the memory that it holds for each seed, besides a block
    stacks = True  # whether several replicas can step together
    own_files = UsedFiles()  # those that a user's world reads by itself
    has_episodes = False
    reward_range = RewardRange()

    def problem(self, dim: int, rounds: int) -> Problem:
        return Problem(len(self.arms), dim, rounds, has_episodes=self.has_episodes)

    def gpu_path(self, policy: OnlinePolicy, problem: Problem) -> GpuPath | None:
        return None

    def check(self, seeds: range) -> None:  # noqa: B027 (most worlds suit every seed)
        """As `Experiment.check`."""

    @abstractmethod
    def play(self, entrants: Sequence[Entrant], seeds: range, rounds: int) -> Played: ...


def block_sizes(rounds: int) -> Iterator[int]:
    return (min(BLOCK, rounds - start) for start in range(0, rounds, BLOCK))


def error_of(play: Callable[..., None], *arguments: object) -> Exception | None:
    """A policy's error waits until the rounds before it are logged, for `seedsweep replay`."""
    try:
        play(*arguments)
    except Exception as error:
        return error
    return None
