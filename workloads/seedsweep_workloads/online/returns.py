"""What a world with episodes adds to a replica's metrics, learning curve and step log."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from seedsweep.interface import Metric
from seedsweep_workloads.arrays import Booleans, Floats, Integers
from seedsweep_workloads.online.drivers import Choices, rounds_played
from seedsweep_workloads.online.scorecard import Scorecard

if TYPE_CHECKING:
    from seedsweep_workloads.online.process import Process

NEED_TRUTH = ("accuracy", "final_accuracy", "regret", "best", "state")
"""The columns that only a world with known values can give."""

METRICS = (
    Metric("return", "higher", "reward an episode", headline=True),
    Metric("final_return", "higher", "over the last tenth of the rounds", headline=True),
    Metric("episode_length", None, "rounds an episode"),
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

    def record_walk(self, walk: Walk, replica: int) -> None:
        played = replica, slice(rounds_played(walk.arms[replica]))
        self._states, arms, probabilities, rewards, ends = Walk._make(part[played] for part in walk)
        self._left = ends
        self._numbers = int(self._episodes.sum()) + 1 + np.cumsum(ends) - ends
        windows = np.searchsorted(self.ends, self._played + np.flatnonzero(ends), "right")
        self._episodes += np.bincount(windows, minlength=len(self.ends))
        values = np.zeros((len(arms), len(self._arms)))
        if self._process:
            values = self._process.optimal_values[self._states]
        self.record(
            np.broadcast_to(rewards[:, None], values.shape), values, Choices(arms, probabilities)
        )

    def steps(self) -> dict[str, Any]:
        states = self._process and pa.DictionaryArray.from_arrays(
            self._states.astype(np.int16), self._process.states
        )
        own = {"episode": self._numbers, "state": states, "left": self._left}
        return self._known(super().steps() | own)

    def curve(self) -> dict[str, Any]:
        return self._known(super().curve() | {"return": _each(self.sums[0], self._episodes)})

    def metrics(self) -> dict[str, Any]:
        rewards, episodes, final = self.sums[0], self._episodes, self._is_final
        own = {
            "return": _each(rewards.sum(), episodes.sum()),
            "final_return": _each(rewards[final].sum(), episodes[final].sum()),
            "episode_length": _each(np.array(self._rounds), episodes.sum()),
        }
        return self._known(own | super().metrics())

    def _known(self, columns: dict[str, Any]) -> dict[str, Any]:
        return {name: columns[name] for name in columns if self._process or name not in NEED_TRUTH}


def _each(total: Floats, episodes: Floats) -> Floats:
    """Counting only whole episodes would leave out the long ones, so all reward counts."""
    return total / np.maximum(episodes, 1)
