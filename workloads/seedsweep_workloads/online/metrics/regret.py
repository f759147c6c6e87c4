"""Regret and accuracy, for a world that knows what each arm is worth."""

import math

import numpy as np

from seedsweep.interface import Curve, Metric
from seedsweep_workloads.numerics.arrays import Floats, Integers, frozen
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.online.metrics.base import Columns, MetricSet
from seedsweep_workloads.online.metrics.windows import add_by_window, windows_of
from seedsweep_workloads.online.protocol import Trajectory

ACCURACY = Metric(
    "accuracy", "higher", "share of rounds on a best arm", headline=True, is_share=True
)
REGRET = Metric("regret", "lower", "total shortfall from the best arm", headline=True)
FINAL_ACCURACY = Metric(
    "final_accuracy", "higher", "over the last tenth of the rounds", is_share=True
)

ACCURACY_CURVE = Curve("Accuracy as it learns", "accuracy", "round", "round", points=25)
REGRET_CURVE = Curve("Regret so far", "regret", "round", "round")


class Regret(MetricSet):
    """The total regret, and accuracy: the share of rounds that have none."""

    def __init__(self, replicas: int, rounds: int) -> None:
        self._rounds, self._windows = rounds, windows_of(rounds)
        self.totals = np.zeros((replicas, len(self._windows.ends)))
        self.best_choices = np.zeros_like(self.totals)

    def add(self, replica: int, trajectory: Trajectory) -> None:
        assert trajectory.regrets is not None
        start, is_best = trajectory.start, (trajectory.regrets == 0).astype(np.float64)
        add_by_window(trajectory.regrets, start, self._windows, self.totals[replica:])
        add_by_window(is_best, start, self._windows, self.best_choices[replica:])

    def steps(self, replica: int, trajectory: Trajectory) -> Columns:
        return {"regret": trajectory.regrets, "best": trajectory.regrets == 0}

    def curves(self) -> Columns:
        return {
            "accuracy": (self.best_choices / self._windows.lengths).ravel(),
            "regret": self.totals.cumsum(axis=1).ravel(),
        }

    def metrics(self) -> Columns:
        final = self.best_choices[:, self._windows.final]
        return {
            "accuracy": self.best_choices.sum(axis=1) / self._rounds,
            "regret": self.totals.cumsum(axis=1)[:, -1],
            "final_accuracy": final.sum(axis=1) / self._windows.final_rounds,
        }


def regrets_of(values: Floats, arms: Integers) -> Floats:
    """Returns how far each chosen arm falls short of the best. `values` is [rounds, arms]."""
    regrets = np.empty(len(arms))
    _shortfalls(frozen(values), arms, regrets)
    return regrets


@compiled
def _shortfalls(values: Floats, arms: Integers, regrets: Floats) -> None:
    for t, arm in enumerate(arms):
        best, total = values[t, 0], 0.0
        for value in values[t]:
            best, total = value if value > best else best, total + value
        # NaN must reach the metric, which is then refused.
        regrets[t] = math.nan if math.isnan(total) else best - values[t, arm]
