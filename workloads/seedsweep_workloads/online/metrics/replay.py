"""The mean reward in the replay of a log, where only the matched events count."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from seedsweep.interface import Curve, Metric
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.online.metrics.base import Columns, MetricSet
from seedsweep_workloads.online.protocol import Trajectory

MATCHED_REWARD = Metric(
    "reward", "higher", "mean over the matched events", headline=True, is_resampled=True
)
FINAL_MATCHED_REWARD = Metric(
    "final_reward", "higher", "over the last tenth of them", is_resampled=True
)
MATCHED = Metric("matched", None, "events on which the policy chose as the log did", headline=True)

MATCHED_REWARD_CURVE = Curve("Reward as it learns", "reward", "round", "event")

_WINDOWS = 10  # few events match, so more would be mostly noise


class MatchedRewards(MetricSet):
    """The mean reward of the matched events, and the same on a bootstrap resample of the log."""

    def __init__(
        self, seeds: range, rounds: int, weights: Callable[[int], Floats], inflation: float
    ) -> None:
        """`weights` gives a seed's bootstrap weight for each event, in the order of its replay.

        `inflation` multiplies the distance by which those weights move a mean.
        """
        self._seeds, self._rounds = seeds, rounds
        self._weights, self._inflation = weights, inflation
        self._matches: list[list[Floats]] = [[] for _ in seeds]  # [rounds, rewards, weights] blocks

    def add(self, replica: int, trajectory: Trajectory) -> None:
        matched = np.flatnonzero(~np.isnan(trajectory.rewards))
        events = trajectory.start + matched
        weights = self._weights(self._seeds[replica])[events]
        self._matches[replica].append(np.stack([events + 1, trajectory.rewards[matched], weights]))

    def curves(self) -> Columns:
        ends = np.arange(1, _WINDOWS + 1) * self._rounds // _WINDOWS
        counts, totals = [], []
        for blocks in self._matches:
            rounds, rewards, _ = np.concatenate(blocks, axis=1)
            windows = np.searchsorted(ends, rounds)
            counts.append(np.bincount(windows, minlength=_WINDOWS))
            totals.append(np.bincount(windows, rewards, _WINDOWS))
        matched = np.concatenate(counts)
        means = np.concatenate(totals) / np.maximum(matched, 1)
        return {
            "round": np.tile(ends, len(self._seeds)),
            "reward": pa.array(means, mask=matched == 0),
            "matched": matched,
        }

    def metrics(self) -> Columns:
        columns = defaultdict(list)
        for blocks in self._matches:
            _, rewards, weights = np.concatenate(blocks, axis=1)
            for metric, first in (
                (MATCHED_REWARD, 0),
                (FINAL_MATCHED_REWARD, len(rewards) * 9 // 10),
            ):
                mean = rewards[first:].mean()
                shift = np.average(rewards[first:] - mean, weights=weights[first:])
                columns[metric.name].append(mean)
                columns[metric.resampled_column].append(mean + self._inflation * shift)
            columns[MATCHED.name].append(float(len(rewards)))
        return columns
