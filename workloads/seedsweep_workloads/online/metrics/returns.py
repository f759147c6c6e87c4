"""Returns and episode lengths, for a world with episodes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from seedsweep.interface import Curve, Metric
from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.online.metrics.base import Columns, MetricSet
from seedsweep_workloads.online.metrics.windows import windows_of
from seedsweep_workloads.online.protocol import Trajectory

_UNENDED = (
    "where, under some seed, no episode ends, or the last outlasts the others by far. Use more "
    "rounds, give episodes a time limit, or compare on reward."
)

RETURN = Metric("return", "higher", "reward a finished episode", headline=True, lacking=_UNENDED)
FINAL_RETURN = Metric(
    "final_return",
    "higher",
    "of those that end in the last tenth of the rounds",
    headline=True,
    lacking=_UNENDED,
)
EPISODE_LENGTH = Metric("episode_length", None, "rounds a finished episode", lacking=_UNENDED)

RETURN_CURVE = Curve("Return as it learns", "return", "round", "round", points=25)


class Returns(MetricSet):
    """Means over finished episodes. A return belongs to the window in which its episode ends."""

    def __init__(self, replicas: int, rounds: int, states: Sequence[str] = ()) -> None:
        """`states` names the world's states for the step log, if it has a finite set of them."""
        self._rounds, self._windows, self._states = rounds, windows_of(rounds), states
        self._episodes = np.zeros((replicas, len(self._windows.ends)))
        self._totals = np.zeros_like(self._episodes)  # of those episodes' returns
        self._unfinished_return = np.zeros(replicas)
        self._latest_return = np.zeros(replicas)
        self._latest_end = np.zeros(replicas, np.int64)  # a round
        self._longest_episode = np.zeros(replicas, np.int64)

    def add(self, replica: int, trajectory: Trajectory) -> None:
        last_rounds = trajectory.start + np.flatnonzero(trajectory.ends) + 1
        earned = np.bincount(_episode_indices(trajectory), trajectory.rewards, len(last_rounds) + 1)
        earned = earned.astype(np.float64)  # which it isn't if no round was played
        earned[0] += self._unfinished_return[replica]
        returns, self._unfinished_return[replica] = earned[:-1], earned[-1]
        if not len(returns):
            return

        windows, size = np.searchsorted(self._windows.ends, last_rounds), len(self._windows.ends)
        self._episodes[replica] += np.bincount(windows, minlength=size)
        self._totals[replica] += np.bincount(windows, returns, size)
        lengths = np.diff(last_rounds, prepend=self._latest_end[replica])
        self._longest_episode[replica] = max(self._longest_episode[replica], lengths.max())
        self._latest_end[replica], self._latest_return[replica] = last_rounds[-1], returns[-1]

    def steps(self, replica: int, trajectory: Trajectory) -> Columns:
        ended_before = int(self._episodes[replica].sum()) - np.count_nonzero(trajectory.ends)
        columns: Columns = {"episode": ended_before + 1 + _episode_indices(trajectory)}
        if trajectory.states is not None:
            codes = trajectory.states.astype(np.int16)
            columns["state"] = pa.DictionaryArray.from_arrays(codes, self._states)
        return columns | {"left": trajectory.ends}

    def curves(self) -> Columns:
        means = self._totals / np.maximum(self._episodes, 1)
        return {"return": pa.array(means.ravel(), mask=self._episodes.ravel() == 0)}

    def metrics(self) -> Columns:
        """Returns null for a policy that has got stuck in one long episode.

        The episodes that it finished before then don't speak for it.
        """
        unfinished = self._rounds - self._latest_end
        is_stuck = unfinished > self._rounds / 2
        episodes = np.maximum(self._episodes.sum(axis=1), 1)

        # If no episode ends in the last tenth, the latest one stands in, unless it is long past.
        final_episodes = self._episodes[:, self._windows.final].sum(axis=1)
        final_mean = self._totals[:, self._windows.final].sum(axis=1) / np.maximum(
            final_episodes, 1
        )
        final_return = np.where(final_episodes > 0, final_mean, self._latest_return)
        lacks_final = (final_episodes == 0) & (unfinished > 2 * self._longest_episode)
        return {
            "return": pa.array(self._totals.sum(axis=1) / episodes, mask=is_stuck),
            "final_return": pa.array(final_return, mask=lacks_final),
            "episode_length": pa.array(self._latest_end / episodes, mask=is_stuck),
        }


def _episode_indices(trajectory: Trajectory) -> Integers:
    """Numbers each round's episode, from 0 for the one that the block starts in."""
    return np.cumsum(trajectory.ends) - trajectory.ends
