"""What an online policy provides: a way to choose and, as a separate step, a way to learn.

It is told the reward of the arm that it chose, and nothing of the others.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from seedsweep.interface import Policy
from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers, frozen
from seedsweep_workloads.numerics.seeding import seeded_unless_built_in
from seedsweep_workloads.online.rewards import RewardScale
from seedsweep_workloads.online.rows import Row
from seedsweep_workloads.readers.used_files import UsedFiles


class Problem(NamedTuple):
    arms: int
    dim: int  # columns of a context
    rounds: int
    delay: int = 0  # rounds that pass before a reward is known
    update_every: int = 1  # rounds between the times at which known rewards are learnt
    most_rewards: int | None = None  # a bound on how many it learns, if `rounds` is only their mean
    has_episodes: bool = False
    columns: Sequence[str] = ()  # their names
    reward_scale: RewardScale = RewardScale()  # the loops apply it before the policy learns


class Cost(NamedTuple):
    """Rough figures for one replica."""

    seconds: float  # a round
    memory: float  # bytes of state


class Trial(NamedTuple):
    """What a short run of a user's policy has shown."""

    seconds: float = 0.0  # a round
    files: UsedFiles = UsedFiles()


class OnlinePolicy(Policy):
    group = "seedsweep.online_policies"
    stack: ClassVar[int] = 1  # the most replicas that step together
    is_users: ClassVar[bool] = False  # then its cost is a guess, and it shares no shard
    needs_shares: ClassVar[bool] = False  # rewards from 0 to 1, even in a world with episodes
    gpu_walks: ClassVar[str | None] = None  # the import path of its `play` for a `Process` on a GPU

    def model_post_init(self, _: Any) -> None:
        self.refuse_uncalled("start", "choose", "learn")

    @abstractmethod
    def cost(self, problem: Problem) -> Cost: ...

    def try_out(
        self, play: Callable[["OnlinePolicy", int], None], problem: Problem, seconds: float
    ) -> Trial:
        """If it `is_users`. `play` runs a policy for some rounds. With no `seconds`, be brief.

        Raises a UserError if it doesn't repeat itself.
        """
        return Trial()

    @property
    def wants_rows(self) -> bool:
        """If so, it starts `RowAgents`."""
        return False

    def gpu_player(self, problem: Problem) -> str | None:
        """The import path of its `Player` for a GPU, if it has one for this problem."""
        return None

    def surroundings(self, seed: int, block: int) -> AbstractContextManager[None]:
        """Entered around its turn at each block."""
        return seeded_unless_built_in(self, seed, block)


class Kernel(NamedTuple):
    """One replica of a compiled policy. Both functions are `@compilable`."""

    state: Any  # a NamedTuple of numbers and arrays
    choose: Callable[[Any, Floats, np.random.Generator], tuple[int, float]]  # → arm, probability
    learn: Callable[[Any, Floats, int, float, float], None]  # context, arm, reward, probability


class CompiledPolicy(OnlinePolicy):
    """Runs one replica at a time, inside a compiled loop over the rounds."""

    @property
    def looks_ahead(self) -> bool:
        """If so, in episodes `learn` also takes `next_context`, `terminal` and `truncated`."""
        return False

    @abstractmethod
    def start(self, problem: Problem, seed: int) -> Kernel: ...


class Transition(NamedTuple):
    """One step of every replica in a stack."""

    context: Floats  # [replicas, dim]
    arm: Integers
    reward: Floats
    probability: Floats  # that the arm had
    next_context: Floats  # what the step led to, never the first context of a new episode
    terminal: Booleans  # nothing follows; False where an episode only ran out of time
    truncated: Booleans = frozen(np.zeros(1, bool))  # the episode ran out of time
    row: Row | None = None  # for a policy that wants rows


class Agents(Protocol):
    """Several replicas of a policy, each with its own streams, that step together."""

    def choose(self, contexts: Floats) -> tuple[Integers, Floats]:
        """[replicas, dim] → each replica's arm, and the probability that it had."""

    def learn(self, transition: Transition) -> None: ...


class RowAgents(Agents, Protocol):
    """One replica."""

    def show(self, row: Row) -> None:
        """Before each choice."""


class StackedPolicy(OnlinePolicy):
    """Runs many replicas at once, so that they share the interpreter's cost for a round."""

    stack = 16  # more are no faster

    @abstractmethod
    def start(self, problem: Problem, seeds: Sequence[int]) -> Agents: ...
