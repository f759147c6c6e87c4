"""Returns and episode lengths, for a world with episodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from seedsweep.interface import Curve, Metric
from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers
from seedsweep_workloads.numerics.compiling import compiled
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


class _Tally(NamedTuple):
    """Each array has a row for each replica."""

    episodes: Floats  # that have ended in each window
    totals: Floats  # of those episodes' returns
    unfinished_return: Floats
    latest_return: Floats
    latest_end: Integers  # a round
    longest_episode: Integers


class Returns(MetricSet):
    """Means over finished episodes. A return belongs to the window in which its episode ends."""

    def __init__(self, replicas: int, rounds: int, states: Sequence[str] = ()) -> None:
        """`states` names the world's states for the step log, if it has a finite set of them."""
        self._rounds, self._windows, self._states = rounds, windows_of(rounds), states
        episodes, totals = np.zeros((2, replicas, len(self._windows.ends)))
        unfinished, latest = np.zeros((2, replicas))
        latest_end, longest = np.zeros((2, replicas), np.int64)
        self._tally = _Tally(episodes, totals, unfinished, latest, latest_end, longest)

    def add(self, replica: int, trajectory: Trajectory) -> None:
        rewards, ends = map(self._by_replica, (trajectory.rewards, trajectory.ends))
        _add(self._tally, replica, trajectory.start, rewards, ends, self._windows.ends)

    def steps(self, replica: int, trajectory: Trajectory) -> Columns:
        ends = self._by_replica(trajectory.ends)
        ended = self._tally.episodes[replica : replica + len(ends)].sum(axis=1).astype(np.int64)
        ended_before = ended - ends.sum(axis=1)
        episodes = 1 + ended_before[:, None] + ends.cumsum(axis=1) - ends
        columns: Columns = {"episode": episodes.ravel()}
        if trajectory.states is not None:
            codes = trajectory.states.astype(np.int16)
            columns["state"] = pa.DictionaryArray.from_arrays(codes, self._states)
        return columns | {"left": trajectory.ends}

    def _by_replica(self, values: NDArray[Any]) -> NDArray[Any]:
        """Returns a block's values with a row for each of its replicas."""
        replicas = max(1, len(values) // self._rounds)
        return np.ascontiguousarray(values).reshape(replicas, len(values) // replicas)

    def curves(self) -> Columns:
        tally = self._tally
        means = tally.totals / np.maximum(tally.episodes, 1)
        return {"return": pa.array(means.ravel(), mask=tally.episodes.ravel() == 0)}

    def metrics(self) -> Columns:
        """Returns null for a policy that has got stuck in one long episode.

        The episodes that it finished before then don't speak for it.
        """
        tally = self._tally
        unfinished = self._rounds - tally.latest_end
        is_stuck = unfinished > self._rounds / 2
        episodes = np.maximum(tally.episodes.sum(axis=1), 1)

        # If no episode ends in the last tenth, the latest one stands in, unless it is long past.
        final_episodes = tally.episodes[:, self._windows.final].sum(axis=1)
        final_mean = tally.totals[:, self._windows.final].sum(axis=1) / np.maximum(
            final_episodes, 1
        )
        final_return = np.where(final_episodes > 0, final_mean, tally.latest_return)
        lacks_final = (final_episodes == 0) & (unfinished > 2 * tally.longest_episode)
        return {
            "return": pa.array(tally.totals.sum(axis=1) / episodes, mask=is_stuck),
            "final_return": pa.array(final_return, mask=lacks_final),
            "episode_length": pa.array(tally.latest_end / episodes, mask=is_stuck),
        }


@compiled
def _add(
    tally: _Tally,
    first_replica: int,
    start: int,
    rewards: Floats,
    ends: Booleans,
    windows: Integers,
) -> None:
    """Takes [replicas, rounds] rewards and ends, from the round after `start` on."""
    for row in range(len(rewards)):
        replica, window = first_replica + row, 0
        earned = tally.unfinished_return[replica]
        for t, reward in enumerate(rewards[row]):
            earned += reward
            if ends[row, t]:
                end = start + t + 1
                while windows[window] < end:
                    window += 1
                tally.episodes[replica, window] += 1
                tally.totals[replica, window] += earned
                length = end - tally.latest_end[replica]
                tally.longest_episode[replica] = max(tally.longest_episode[replica], length)
                tally.latest_end[replica], tally.latest_return[replica], earned = end, earned, 0.0
        tally.unfinished_return[replica] = earned
