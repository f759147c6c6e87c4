"""The mean reward."""

import numpy as np

from seedsweep.interface import Metric
from seedsweep_workloads.online.metrics.base import Columns, MetricSet
from seedsweep_workloads.online.metrics.windows import add_by_window, windows_of
from seedsweep_workloads.online.protocol import Trajectory

REWARD = Metric("reward", "higher", "mean a round")
FINAL_REWARD = Metric("final_reward", "higher", "mean over the last tenth of the rounds")


class Rewards(MetricSet):
    """The mean reward over all the rounds, over their last tenth, and in each window."""

    def __init__(self, replicas: int, rounds: int) -> None:
        self._rounds, self._windows = rounds, windows_of(rounds)
        self.totals = np.zeros((replicas, len(self._windows.ends)))

    def add(self, replica: int, trajectory: Trajectory) -> None:
        add_by_window(trajectory.rewards, trajectory.start, self._windows, self.totals[replica:])

    def curves(self) -> Columns:
        return {
            "round": np.tile(self._windows.ends, len(self.totals)),
            "reward": (self.totals / self._windows.lengths).ravel(),
        }

    def metrics(self) -> Columns:
        final = self.totals[:, self._windows.final]
        return {
            "reward": self.totals.sum(axis=1) / self._rounds,
            "final_reward": final.sum(axis=1) / self._windows.final_rounds,
        }
