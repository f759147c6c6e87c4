"""The base class of online policies, and what they are told of a study."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple

from seedsweep.interface import Cell, Policy
from seedsweep_workloads.numerics.seeding import seeded_unless_built_in
from seedsweep_workloads.online.protocol import Agent
from seedsweep_workloads.online.reward_range import RewardScale
from seedsweep_workloads.readers.used_files import UsedFiles


class Problem(NamedTuple):
    """What a policy knows of a cell before its first round."""

    arms: int
    dim: int  # columns of a context. The first is the intercept
    rounds: int  # how many rewards it will learn from. Under replay, their expected number
    delay: int = 0  # rounds that pass before a reward is known
    update_every: int = 1  # rounds between the times at which known rewards are learnt
    max_rewards: int | None = None  # under replay, a bound on their number
    has_episodes: bool = False
    has_masks: bool = False  # whether an arm may be unavailable
    one_hot: Sequence[slice] = ()  # the columns of each category that has one for every level
    columns: Sequence[str] = ()  # the context's names, for a user's class
    reward_scale: RewardScale = RewardScale()  # the loop applies it before the policy learns

    @property
    def learnt(self) -> int:
        """How many rewards arrive before the end."""
        return max(0, self.rounds // self.update_every * self.update_every - self.delay)

    @property
    def most_rewards(self) -> int:
        """How many rewards it may have to learn from, under replay or not."""
        return self.max_rewards or self.rounds

    @property
    def mask_columns(self) -> int:
        """The length of a policy's own mask of the arms, which is 0 in a world without masks."""
        return self.arms if self.has_masks else 0

    @property
    def is_delayed(self) -> bool:
        """Whether any feedback is held back."""
        return self.delay > 0 or self.update_every > 1


class Cost(NamedTuple):
    """Rough figures for one replica. They size shards and workers, and never change a result."""

    seconds: float  # for one round
    memory: float  # bytes of state


class Trial(NamedTuple):
    """What a short run of a user's class has shown."""

    seconds: float = 0.0  # for one round
    files: UsedFiles = UsedFiles()


PlayRounds = Callable[["OnlinePolicy", int], None]
"""Plays a policy for so many rounds of a cell's world, and keeps nothing."""


class OnlinePolicy(Policy):
    """A policy's settings, as fields, and the way to start a replica of it."""

    group = "seedsweep.online_policies"
    needs_unit_rewards: ClassVar[bool] = False  # from 0 to 1, even in a world with episodes
    starts_alike: ClassVar[bool] = False  # `start` ignores the seed, so replicas can be stacked
    is_users_class: ClassVar[bool] = False  # then it gets rewards unscaled, and a trial

    def model_post_init(self, _: Any) -> None:
        self.refuse_uncalled("start", "choose", "learn")

    @abstractmethod
    def cost(self, problem: Problem) -> Cost:
        """Estimates a replica's time and memory."""

    @abstractmethod
    def start(self, problem: Problem, seed: int) -> Agent:
        """Returns a replica that has learnt nothing yet."""

    def require_fit(self, problem: Problem) -> None:
        """Raises a UserError, before the run, if a setting can't work on this problem."""

    # The rest is for the adapter of users' classes. A built-in policy overrides none of it.

    @property
    def wants_rows(self) -> bool:
        """Whether its observations must have a `row`."""
        return False

    def running(self, seed: int, block: int) -> AbstractContextManager[None]:
        """Returns the context in which it plays a block, with the global generators seeded."""
        return seeded_unless_built_in(self, seed, block)

    def try_out(
        self, cell: Cell, problem: Problem, play_rounds: PlayRounds, is_timed: bool
    ) -> None:
        """Runs it briefly before the study, and raises a UserError if it doesn't repeat itself."""

    def trial(self, cell: Cell) -> Trial:
        """Returns what `try_out` found for the cell."""
        return Trial()
