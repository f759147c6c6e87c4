"""What a world with episodes adds to a replica's metrics, learning curve and step log."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from seedsweep.interface import Metric
from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers
from seedsweep_workloads.online.drivers import Choices, rounds_played
from seedsweep_workloads.online.scorecard import Scorecard

if TYPE_CHECKING:
    from seedsweep_workloads.online.process import Process

NEED_TRUTH = ("accuracy", "final_accuracy", "regret", "best", "state")
"""The columns that only a world with known values can give."""

_UNENDED = (
    "where, under some seed, no episode ends, or the last outlasts the others by far. Use more "
    "rounds, give episodes a time limit, or compare on reward."
)

METRICS = (
    Metric("return", "higher", "reward a finished episode", headline=True, lacking=_UNENDED),
    Metric(
        "final_return",
        "higher",
        "of those that end in the last tenth of the rounds",
        headline=True,
        lacking=_UNENDED,
    ),
    Metric("episode_length", None, "rounds a finished episode", lacking=_UNENDED),
)


class Walk(NamedTuple):
    """What came of one block. Each is [replicas, rounds]."""

    states: Integers
    arms: Integers
    probabilities: Floats
    rewards: Floats
    ends: Booleans

    @classmethod
    def blank(cls, *shape: int) -> Self:
        states, arms = np.full((2, *shape), -1)
        return cls(states, arms, np.empty(shape), np.empty(shape), np.empty(shape, bool))


class EpisodeScorecard(Scorecard):
    """In a process, an arm is worth its optimal Q*, so an episode's regret is its lost return."""

    def __init__(self, rounds: int, arms: Sequence[str], process: "Process | None" = None) -> None:
        super().__init__(rounds, arms)
        self._process = process
        self._episodes = np.zeros(len(self.ends))  # that ended in each window
        self._returns = np.zeros(len(self.ends))  # their total
        self._earned = 0.0  # so far, in the episode under way
        self._latest_return = 0.0
        self._last_end = self._longest = 0  # in rounds

    def record_walk(self, walk: Walk, replica: int) -> None:
        played = replica, slice(rounds_played(walk.arms[replica]))
        self._states, arms, probabilities, rewards, ends = Walk._make(part[played] for part in walk)
        self._left = ends
        self._numbers = int(self._episodes.sum()) + 1 + np.cumsum(ends) - ends
        self._count_episodes(rewards, ends)
        values = np.zeros((len(arms), len(self._arms)))
        if self._process:
            values = self._process.optimal_values[self._states]
        self.record(
            np.broadcast_to(rewards[:, None], values.shape), values, Choices(arms, probabilities)
        )

    def _count_episodes(self, rewards: Floats, ends: Booleans) -> None:
        """A return belongs, whole, to the window in which its episode ends."""
        last_rounds = self._played + np.flatnonzero(ends) + 1
        totals = np.bincount(np.cumsum(ends) - ends, rewards, len(last_rounds) + 1).astype(
            np.float64
        )
        totals[0] += self._earned
        returns, self._earned = totals[:-1], totals[-1]
        if len(returns):
            windows = np.searchsorted(self.ends, last_rounds)
            self._episodes += np.bincount(windows, minlength=len(self.ends))
            self._returns += np.bincount(windows, returns, len(self.ends))
            self._longest = max(self._longest, np.diff(last_rounds, prepend=self._last_end).max())
            self._last_end, self._latest_return = last_rounds[-1], returns[-1]

    def steps(self) -> dict[str, Any]:
        states = self._process and pa.DictionaryArray.from_arrays(
            self._states.astype(np.int16), self._process.states
        )
        own = {"episode": self._numbers, "state": states, "left": self._left}
        return self._known(super().steps() | own)

    def curve(self) -> dict[str, Any]:
        means = pa.array(self._returns / np.maximum(self._episodes, 1), mask=self._episodes == 0)
        return self._known(super().curve() | {"return": means})

    def metrics(self) -> dict[str, Any]:
        """The finished episodes don't speak for a policy that has since got stuck in one."""
        returns, episodes, final = self._returns, self._episodes, self._is_final
        own: dict[str, Any] = dict.fromkeys(metric.name for metric in METRICS)
        unfinished = self._rounds - self._last_end
        if unfinished <= self._rounds / 2:
            own["return"] = returns.sum() / episodes.sum()
            own["episode_length"] = self._last_end / episodes.sum()
        if episodes[final].any():
            own["final_return"] = returns[final].sum() / episodes[final].sum()
        elif unfinished <= 2 * self._longest:
            own["final_return"] = self._latest_return
        return self._known(own | super().metrics())

    def _known(self, columns: dict[str, Any]) -> dict[str, Any]:
        return {name: columns[name] for name in columns if self._process or name not in NEED_TRUTH}
