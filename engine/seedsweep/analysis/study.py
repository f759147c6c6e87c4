"""A folder's results, and all that can be worked out from them without running anything."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seedsweep.analysis.best import best_subset
from seedsweep.analysis.comparisons import Axis, Contrasts, compare
from seedsweep.analysis.intervals import (
    METHOD_NAMES,
    Method,
    combine_intervals,
    intervals,
    values_by_seed,
)
from seedsweep.analysis.reading import cell_frame, read_groups, read_replicas
from seedsweep.analysis.skew import is_significantly_skewed
from seedsweep.core.cells import Key
from seedsweep.core.errors import UserError, unknown
from seedsweep.core.metrics import Metric
from seedsweep.storage.folder import Folder
from seedsweep.storage.manifest import Manifest
from seedsweep.storage.parquet import LABELS

SUMMARY_COLUMNS = [*LABELS, "metric", "n", "mean", "low", "high"]


class Leaderboard(NamedTuple):
    """The policies of one world and feature set, in order of their mean on the primary metric."""

    world: str
    features: str
    rows: pl.DataFrame  # of the summary, with the best first

    @property
    def policies(self) -> list[str]:
        """The labels of the policies that have results, with the best first."""
        return self.rows["policy"].to_list()

    def own_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Returns the rows of another frame that are of this world and feature set."""
        return frame.filter(world=self.world, features=self.features)


@dataclass
class Analysis:
    """A study's statistics at one confidence level, by one method, and against one baseline.

    It reads the replicas once, when they are first needed, and keeps what it has worked out.
    """

    folder: Folder
    manifest: Manifest
    level: float = 0.95
    method: Method = "hall"
    baseline: str | None = None  # a policy or a feature set, in place of the usual baseline
    primary: str | None = None  # a metric, in place of the study's
    margin: float | None = None  # the primary metric's, in place of the study's

    def __post_init__(self) -> None:
        self._labels = {
            column: list(dict.fromkeys(getattr(cell, column) for cell in self.manifest.cells))
            for column in LABELS
        }
        self._comparisons: dict[tuple[Metric, Axis], pl.DataFrame] = {}
        self._check_options()
        if self.is_resampled:
            self.method = "student"
        self.margins: dict[str, float] = dict(self.manifest.study["margin"])  # by metric
        if self.margin:
            self.margins[self.metric().name] = self.margin

    def _check_options(self) -> None:
        if not 0.5 <= self.level < 1:
            raise UserError(
                f"the level should be from 0.5 to below 1, such as 0.95, not {self.level:g}."
            )
        if self.method not in METHOD_NAMES:
            raise UserError(unknown("interval", self.method, METHOD_NAMES))
        if self.is_resampled and self.method == "bootstrap":
            raise UserError(
                "these intervals rest on resamples of the data, and are Student's only."
            )
        is_positive = isinstance(self.margin, int | float) and 0 < self.margin < math.inf
        if self.margin is not None and not is_positive:
            raise UserError(f"the margin should be one number above 0, not {self.margin!r}.")
        labels = [*self.labels("policy"), *self.labels("features")]
        if self.baseline is not None and self.baseline not in labels:
            grid_points = [label for label in labels if label.startswith(f"{self.baseline}(")]
            raise UserError(unknown("baseline", self.baseline, grid_points or labels))
        metric = self.metric()
        if not metric.is_score:
            raise UserError(f"policies aren't compared on {metric.name}. Choose another metric.")

    def with_options(self, **options: Any) -> Self:
        """Returns an analysis of the same replicas with other options, without reading again."""
        if all(getattr(self, name) == value for name, value in options.items()):
            return self
        other = replace(self, **options)
        other.replicas = self.replicas
        other.groups = self.groups
        return other

    def labels(self, column: str) -> list[str]:
        """Returns the study's labels in the column `world`, `features` or `policy`, in order."""
        return self._labels[column]

    def varies(self, column: str) -> bool:
        """Returns whether the study has more than one label in that column."""
        return len(self._labels[column]) > 1

    def metric(self, name: str | None = None) -> Metric:
        """Returns the metric of that name, in any letter case, or by default the primary one."""
        metrics = {metric.name: metric for metric in self.manifest.metrics}
        name = name or self.primary or str(self.manifest.study["metric"])
        if name.lower() not in metrics:
            raise UserError(unknown("metric", name, metrics))
        return metrics[name.lower()]

    @property
    def headline_metrics(self) -> list[Metric]:
        """The metrics to show when none is asked for, with the primary one first."""
        headlines = [metric for metric in self.manifest.metrics if metric.headline]
        return list(dict.fromkeys([self.metric(), *headlines]))

    @cached_property
    def replicas(self) -> pl.DataFrame:
        """A row for each finished replica.

        A cell with a failure is left out, since the seeds that survive are not a fair sample.
        """
        failed = cell_frame([failure.key for failure in self.manifest.failures])
        return read_replicas(self.folder, self.manifest).join(failed, on=LABELS, how="anti")

    @cached_property
    def groups(self) -> pl.DataFrame | None:
        """The scores of each group of users, in the worlds whose seeds all test the same users."""
        return read_groups(self.folder, self.manifest)

    @property
    def is_resampled(self) -> bool:
        """Whether every seed replays the same data, so that intervals rest on resamples of it."""
        return any(metric.is_resampled for metric in self.manifest.metrics)

    @property
    def is_partial(self) -> bool:
        """Whether any replica has failed or is still to be run."""
        manifest = self.manifest
        is_in_pilot = manifest.precision is not None and manifest.seeds_needed is None
        return is_in_pilot or len(self.replicas) < len(manifest.cells) * manifest.seeds

    @cached_property
    def summary(self) -> pl.DataFrame:
        """The mean and interval of every metric in every cell."""
        names = [metric.name for metric in self.manifest.metrics]
        return self._in_study_order(self.means(LABELS, names).select(SUMMARY_COLUMNS))

    def means(
        self,
        keys: Sequence[str],
        metrics: Sequence[str],
        reshape: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows,
    ) -> pl.DataFrame:
        """Returns each metric's mean and interval for each value of the keys: see `intervals`.

        `reshape` is applied to the replicas first. It must leave one row for each seed and each
        value of the keys.
        """

        def mean_intervals(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
            return intervals(values_by_seed(reshape(rows), keys, names), self.level, self.method)

        frame = mean_intervals(self.replicas, metrics)
        if self.groups is not None:
            grouped = [name for name in metrics if name in self.groups.columns]
            over_groups = mean_intervals(self.groups, grouped)
            frame = combine_intervals(frame, over_groups, [*keys, "metric"])
        if self.method == "hall":
            shares = [metric.name for metric in self.manifest.metrics if metric.is_share]
            is_share = pl.col("metric").is_in(shares)
            ends = pl.col("low", "high")
            frame = frame.with_columns(pl.when(is_share).then(ends.clip(0, 1)).otherwise(ends))
        return frame

    @cached_property
    def skewed_policies(self) -> list[str]:
        """The policies with a cell whose primary metric is too skewed for its number of seeds.

        That is Cochran's rule, n < 25·skew², where the skew is also too large to be chance.
        """
        cells = intervals(values_by_seed(self.replicas, LABELS, [self.metric().name]))
        n, skewness = cells["n"], cells["skewness"]
        is_skewed = (n < 25 * skewness**2) & is_significantly_skewed(n, skewness) & (n > 2)
        skewed = set(cells.filter(is_skewed)["policy"])
        return [policy for policy in self.labels("policy") if policy in skewed]

    def paired_worlds(self, axis: Axis) -> list[str]:
        """Returns the worlds in which cells that differ on the axis meet the same random draws."""
        worlds = self.manifest.worlds
        if axis == "policy":
            return list(worlds)
        return [name for name, about in worlds.items() if about.comparable_features]

    def contrasts(self, axis: Axis = "policy") -> Contrasts:
        """Returns which comparisons are made between policies, or between feature sets."""
        labels = self.labels(axis)
        if self.baseline in labels:
            baseline = self.baseline
        elif axis == "policy":
            baseline = self.manifest.study["baseline"]
        else:
            baseline = labels[0]
        worlds = set(self.paired_worlds(axis))
        cells = [cell for cell in self.manifest.cells if cell.world in worlds]
        size = sum(getattr(cell, axis) != baseline for cell in cells)
        return Contrasts(axis, baseline, size, self.level)

    def comparisons(self, metrics: Sequence[Metric] = (), axis: Axis = "policy") -> pl.DataFrame:
        """Returns each cell's difference from the baseline, by default on every score."""
        metrics = metrics or [metric for metric in self.manifest.metrics if metric.is_score]
        for metric in metrics:
            if (metric, axis) not in self._comparisons:
                self._comparisons[metric, axis] = self._compare(metric, axis)
        frames = [self._comparisons[metric, axis] for metric in metrics]
        return self._in_study_order(pl.concat(frames))

    def _compare(self, metric: Metric, axis: Axis) -> pl.DataFrame:
        precision = self.manifest.precision
        has_pilot = precision is not None and precision.metric == metric.name
        return compare(
            self.replicas.filter(pl.col("world").is_in(self.paired_worlds(axis))),
            self.contrasts(axis),
            metric,
            margin=self.margins.get(metric.name, 0.0),
            method=self.method,
            pilot=self.manifest.study["seeds"] if has_pilot else None,
            groups=self.groups,
        )

    @cached_property
    def leaderboards(self) -> list[Leaderboard]:
        """A leaderboard for each world and feature set that has results, in the study's order."""
        metric = self.metric()
        rows = self.summary.filter(metric=metric.name).with_row_index()
        study_order = pl.col("index").min().over("world", "features")
        ranked = rows.sort(
            study_order, "mean", "index", descending=[False, metric.better == "higher", False]
        )
        parts = ranked.partition_by("world", "features", as_dict=True)
        return [Leaderboard(world, features, part) for (world, features), part in parts.items()]

    @cached_property
    def best(self) -> set[Key]:
        """The cells whose policy can't be ruled out as the best in its world and feature set."""
        if not self.varies("policy"):
            return set()
        has_metric = pl.col(self.metric().name).is_not_null().all().over(LABELS)
        parts = self.replicas.filter(has_metric).group_by("world", "features")
        best = {
            (str(world), str(features), policy)
            for (world, features), rows in parts
            for policy in self._best_policies(world, rows)
        }
        # Those tests are one-sided, and must not settle what a table calls undecided.
        return best | self._undecided_with_a_leader()

    def _best_policies(self, world: str, replicas: pl.DataFrame) -> list[str]:
        """Returns the policies that may be the best, of one world and feature set's replicas."""
        metric = self.metric()
        sign = 1 if metric.better == "higher" else -1
        scores = sign * _by_policy(replicas, metric.name)
        resampled = groups = None
        if metric.is_resampled:
            resampled = sign * _by_policy(replicas, metric.resampled_column)
        if self.groups is not None and self.manifest.worlds[world].has_groups:
            own_groups = self.groups.join(replicas, on=LABELS, how="semi")
            groups = sign * _by_policy(own_groups, metric.name)
        is_kept = best_subset(scores, self.level, self.method, resampled, groups)
        return replicas["policy"].unique().sort().filter(is_kept).to_list()

    def _undecided_with_a_leader(self) -> set[Key]:
        """Returns both cells of each undecided comparison that one of the leaders is in."""
        leaders = {(board.world, board.features, board.policies[0]) for board in self.leaderboards}
        undecided = self.comparisons([self.metric()]).filter(verdict="undecided")
        cells: set[Key] = set()
        for world, features, policy, baseline in undecided.select(*LABELS, "baseline").rows():
            pair = {(world, features, policy), (world, features, baseline)}
            if pair & leaders:
                cells |= pair
        return cells

    def _in_study_order(self, frame: pl.DataFrame) -> pl.DataFrame:
        cells = cell_frame([cell.key for cell in self.manifest.cells])
        return cells.join(frame, on=LABELS, maintain_order="left_right")


def _by_policy(rows: pl.DataFrame, column: str) -> NDArray[np.float64]:
    """Returns the column as [policies, seeds], with the policies sorted by label."""
    numbered = rows.select(pl.col("policy").rank("dense"), "seed", column).sort("policy")
    return numbered.pivot("policy", index="seed", values=column).drop("seed").to_numpy().T
