"""One round: the world shows an observation, the policy chooses, the world answers, it learns.

A policy takes part as an `Agent`, and a world as its `Dynamics`. Each is some state and two plain
functions, so that `loop.py` can run them either compiled or in Python.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers
from seedsweep_workloads.online.availability import Available
from seedsweep_workloads.online.rows import Row


class Observation(NamedTuple):
    """What the world shows before a choice."""

    context: Floats  # [dim], read-only, since other policies meet the same array
    row: Row | None  # the unscaled values by name, for a Python policy that asks for them
    available: Available  # read-only too, and never empty


Choice = tuple[int, float]
"""An arm, and the probability that it had, or NaN if the policy can't say."""


class Outcome(NamedTuple):
    """How the world answers a choice."""

    reward: float  # in the world's units. NaN if the round doesn't count, as in a replayed log
    next_observation: Observation  # what the step led to, never the start of a new episode
    terminal: bool  # nothing follows. Always so in a one-step world
    truncated: bool  # the episode ran out of time


class Feedback(NamedTuple):
    """What a policy learns from. It never holds the rewards of the other arms."""

    observation: Observation
    arm: int
    reward: float  # mapped by the problem's `reward_scale`
    probability: float
    next_observation: Observation
    terminal: bool
    truncated: bool


class Agent(NamedTuple):
    """One replica of a policy.

    `learn` may be called late, or not at all, so it must not assume that it follows `choose`.
    """

    state: Any  # if compilable, a NamedTuple of numbers and arrays, which are changed in place
    choose: Callable[[Any, Observation, np.random.Generator], Choice]
    learn: Callable[[Any, Feedback], None]
    is_compilable: bool = True  # both functions are marked `@compilable`, and it takes no rows
    takes_available: bool = True  # if not, the world decides what an unavailable arm does


class Dynamics(NamedTuple):
    """One block of a world's rounds, as one policy meets them. `t` counts from its start.

    Both functions are marked `@compilable`.
    """

    state: Any
    observe: Callable[[Any, int], Observation]  # state, t
    step: Callable[[Any, int, Observation, int], Outcome]  # state, t, observation, arm


class Trajectory(NamedTuple):
    """What happened in one block of one replica. Each array is [rounds]."""

    start: int  # how many rounds came before it
    arms: Integers
    probabilities: Floats
    rewards: Floats  # in the world's units
    ends: Booleans  # whether the round ended its episode
    # The world adds these after the block, if it knows them.
    regrets: Floats | None = None
    states: Integers | None = None

    @classmethod
    def blank(cls, start: int, rounds: int) -> Self:
        """Makes one for the loop to fill. An arm of −1 marks a round that hasn't been played."""
        return cls(
            start,
            arms=np.full(rounds, -1),
            probabilities=np.empty(rounds),
            rewards=np.empty(rounds),
            ends=np.empty(rounds, bool),
        )

    def played(self) -> Self:
        """Returns the rounds that the loop finished, for a block that an error cut short."""
        rounds = np.count_nonzero(self.arms >= 0)
        return self._replace(
            arms=self.arms[:rounds],
            probabilities=self.probabilities[:rounds],
            rewards=self.rewards[:rounds],
            ends=self.ends[:rounds],
        )
