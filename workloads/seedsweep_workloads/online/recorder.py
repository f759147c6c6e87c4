"""The recorder: it turns trajectories into the rows of `steps`, `curves` and `replicas`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from seedsweep.interface import Cell, Metric, Rows
from seedsweep_workloads.online.metrics.base import Columns, MetricSet
from seedsweep_workloads.online.protocol import Trajectory


class Recorder:
    """Records a batch of one cell's replicas, with whichever metric sets the world has chosen."""

    def __init__(
        self,
        cell: Cell,
        seeds: range,
        arms: Sequence[str],
        metrics: Sequence[Metric],
        metric_sets: Sequence[MetricSet],
    ) -> None:
        """`metrics` are the workload's, in the order of their columns."""
        self._cell, self._seeds, self._arms = cell, seeds, pa.array(arms)
        self._metrics, self._metric_sets = metrics, metric_sets

    def record(self, seeds: range, trajectory: Trajectory) -> Iterator[Rows]:
        """Takes a seed's next block, or a stack of whole replicas. Yields any steps to log."""
        for metric_set in self._metric_sets:
            metric_set.add(seeds.start - self._seeds.start, trajectory)
        if self._cell.logs_steps and len(trajectory.arms):
            yield self.steps(seeds, trajectory)

    def steps(self, seeds: range, trajectory: Trajectory) -> Rows:
        """Returns a row for each of the block's rounds that counted."""
        arms, probabilities = trajectory.arms.astype(np.int32), trajectory.probabilities
        rounds = trajectory.start + np.arange(1, len(arms) // len(seeds) + 1)
        columns = {
            "round": np.tile(rounds, len(seeds)),
            "arm": pa.DictionaryArray.from_arrays(arms, self._arms, safe=False),
            "probability": pa.array(probabilities, from_pandas=bool(np.isnan(probabilities).any())),
            "reward": trajectory.rewards,
        }
        for metric_set in self._metric_sets:
            columns |= metric_set.steps(seeds.start - self._seeds.start, trajectory)
        batch = pa.record_batch(columns)
        row_seeds = np.repeat(seeds, len(rounds))
        if (is_uncounted := np.isnan(trajectory.rewards)).any():
            batch, row_seeds = batch.filter(~is_uncounted), row_seeds[~is_uncounted]
        return Rows("steps", self._cell, row_seeds, batch)

    def results(self) -> Iterator[Rows]:
        """Yields the curves and then the metrics of all the replicas, once they have ended."""
        curves: Columns = {}
        values: Columns = {}
        for metric_set in self._metric_sets:
            curves |= metric_set.curves()
            values |= metric_set.metrics()
        seeds = np.array(self._seeds)
        points = pa.record_batch(curves)
        yield Rows("curves", self._cell, seeds.repeat(len(points) // len(seeds)), points)
        ordered = {column: values[column] for metric in self._metrics for column in metric.columns}
        yield Rows("replicas", self._cell, seeds, pa.record_batch(ordered))
