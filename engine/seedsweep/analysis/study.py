"""A folder's results, and all that can be worked out from them without running anything."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seedsweep.analysis.best import contenders
from seedsweep.analysis.comparisons import Axis, Question, compare, family_size
from seedsweep.analysis.intervals import METHOD_NAMES, Method, intervals, samples, widened
from seedsweep.analysis.reading import cell_frame, read_groups, read_replicas
from seedsweep.analysis.skew import is_plainly_skewed
from seedsweep.core.cells import Key
from seedsweep.core.errors import UserError, unknown
from seedsweep.core.metrics import RESAMPLED, Metric
from seedsweep.storage.folder import Folder
from seedsweep.storage.manifest import Manifest
from seedsweep.storage.parquet import LABELS

SUMMARY_COLUMNS = [*LABELS, "metric", "n", "mean", "low", "high"]


@dataclass
class Analysis:
    """At one level, by one method, and against one baseline."""

    folder: Folder
    manifest: Manifest
    level: float = 0.95
    method: Method = "hall"
    baseline: str | None = None  # a policy or a feature set; None for the study's and the first
    primary: str | None = None  # a metric, in place of the study's
    margin: float | None = None  # the primary metric's, in place of the study's

    def __post_init__(self) -> None:
        if not 0.5 <= self.level < 1:
            raise UserError(
                f"the level should be from 0.5 to below 1, such as 0.95, not {self.level:g}."
            )
        if self.method not in METHOD_NAMES:
            raise UserError(unknown("interval", self.method, METHOD_NAMES))
        if self.is_resampled and self.method == "hall":
            self.method = "student"
        if self.is_resampled and self.method == "bootstrap":
            raise UserError(
                "these intervals rest on resamples of the data, and are Student's only."
            )
        cells = self.manifest.cells
        self._labels = {n: list(dict.fromkeys(getattr(cell, n) for cell in cells)) for n in LABELS}
        labels = [*self.labels("policy"), *self.labels("features")]
        if self.margin is not None and not (
            isinstance(self.margin, int | float) and 0 < self.margin < math.inf
        ):
            raise UserError(f"the margin should be one number above 0, not {self.margin!r}.")
        if self.baseline is not None and self.baseline not in labels:
            labels = [each for each in labels if each.startswith(f"{self.baseline}(")] or labels
            raise UserError(unknown("baseline", self.baseline, labels))
        if not (metric := self.metric(self.primary)).is_score:
            raise UserError(f"policies aren't compared on {metric.name}. Choose another metric.")
        self.margins: dict[str, float] = self.manifest.study["margin"] | (
            {metric.name: self.margin} if self.margin else {}
        )

    def labels(self, name: str) -> list[str]:
        return self._labels[name]

    def metric(self, name: str | None = None) -> Metric:
        """By default the primary one."""
        metrics = {metric.name: metric for metric in self.manifest.metrics}
        name = name or self.primary or str(self.manifest.study["metric"])
        if name.lower() not in metrics:
            raise UserError(unknown("metric", name, metrics))
        return metrics[name.lower()]

    @property
    def headline(self) -> list[Metric]:
        """What to show when no metric is asked for."""
        return list(
            dict.fromkeys([self.metric(), *(m for m in self.manifest.metrics if m.headline)])
        )

    @cached_property
    def replicas(self) -> pl.DataFrame:
        """A cell with a failure is left out, as the seeds that survive are no fair sample."""
        failed = cell_frame([failure.key for failure in self.manifest.failures])
        return read_replicas(self.folder, self.manifest).join(failed, on=LABELS, how="anti")

    @cached_property
    def groups(self) -> pl.DataFrame | None:
        """The scores of each group of users, in the worlds whose seeds all test the same ones."""
        return read_groups(self.folder, self.manifest)

    @property
    def is_resampled(self) -> bool:
        return any(metric.is_resampled for metric in self.manifest.metrics)

    @property
    def is_partial(self) -> bool:
        manifest = self.manifest
        awaits_seeds = manifest.precision is not None and manifest.seeds_needed is None
        return awaits_seeds or len(self.replicas) < len(manifest.cells) * manifest.seeds

    @cached_property
    def summary(self) -> pl.DataFrame:
        names = [metric.name for metric in self.manifest.metrics]
        return self._in_order(self.means(LABELS, names).select(SUMMARY_COLUMNS))

    def means(
        self,
        keys: Sequence[str],
        metrics: Sequence[str],
        reshape: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows,
    ) -> pl.DataFrame:
        """As `intervals`. `reshape` must leave one row for each seed and each value of the keys."""
        frame = intervals(samples(reshape(self.replicas), keys, metrics), self.level, self.method)
        if self.groups is not None:
            lists = samples(
                reshape(self.groups), keys, [m for m in metrics if m in self.groups.columns]
            )
            frame = widened(frame, intervals(lists, self.level, self.method), [*keys, "metric"])
        if self.method != "hall":
            return frame
        is_share = pl.col("metric").is_in([m.name for m in self.manifest.metrics if m.is_share])
        ends = pl.col("low", "high")
        return frame.with_columns(pl.when(is_share).then(ends.clip(0, 1)).otherwise(ends))

    def skewed(self) -> list[str]:
        """The policies with a cell whose primary metric is too skewed for so few seeds.

        That is Cochran's rule, n < 25·skew², where the skew is also too large to be chance.
        """
        cells = intervals(samples(self.replicas, LABELS, [self.metric().name]))
        n, skew = cells["n"], cells["skewness"]
        is_bad = (n < 25 * skew**2) & is_plainly_skewed(n, skew) & (n > 2)
        found = set(cells.filter(is_bad)["policy"])
        return [policy for policy in self.labels("policy") if policy in found]

    def question(self, axis: Axis = "policy") -> Question:
        labels = self.labels(axis)
        usual = self.manifest.study["baseline"] if axis == "policy" else labels[0]
        baseline = self.baseline if self.baseline in labels else usual
        worlds = set(self.paired_worlds(axis))
        keys = [cell.key for cell in self.manifest.cells if cell.world in worlds]
        return Question(axis, baseline, family_size(keys, axis, baseline), self.level)

    def comparisons(self, metrics: Sequence[Metric] = (), axis: Axis = "policy") -> pl.DataFrame:
        """By default on every metric that is a score."""
        question, precision, frames = self.question(axis), self.manifest.precision, []
        replicas = self.replicas.filter(pl.col("world").is_in(self.paired_worlds(axis)))
        for metric in metrics or [metric for metric in self.manifest.metrics if metric.is_score]:
            is_staged = precision and precision.metric == metric.name
            pilot = self.manifest.study["seeds"] if is_staged else None
            margin = self.margins.get(metric.name, 0.0)
            frames.append(
                compare(replicas, question, metric, margin, self.method, pilot, self.groups)
            )
        return self._in_order(pl.concat(frames))

    def ranked(self) -> pl.DataFrame:
        """The primary metric's summary, with the best first in each world and feature set."""
        metric, place = self.metric(), pl.col("index").min().over("world", "features")
        rows = self.summary.filter(metric=metric.name).with_row_index()
        return rows.sort(
            place, "mean", "index", descending=[False, metric.better == "higher", False]
        )

    @cached_property
    def best(self) -> set[Key]:
        """In each world and feature set, the policies that can't be ruled out as the best."""
        found: set[Key] = set()
        if len(self.labels("policy")) < 2:
            return found
        metric = self.metric()
        sign = 1 if metric.better == "higher" else -1
        scored = self.replicas.filter(pl.col(metric.name).is_not_null().all().over(LABELS))
        for (world, features), rows in scored.group_by("world", "features"):
            policies, groups = rows["policy"].unique().sort(), None
            scores, resampled = sign * _by_policy(rows, metric.name), None
            if metric.is_resampled:
                resampled = sign * _by_policy(rows, metric.name + RESAMPLED)
            if self.groups is not None and self.manifest.worlds[world].has_groups:
                own = self.groups.join(rows, on=LABELS, how="semi")
                groups = sign * _by_policy(own, metric.name)
            kept = contenders(scores, self.level, self.method, resampled, groups)
            found |= {(str(world), str(features), policy) for policy in policies.filter(kept)}
        # The tests above are one-sided, and must not rule on what a table calls undecided.
        leaders = set(
            self.ranked().unique(["world", "features"], keep="first").select(LABELS).rows()
        )
        still_open = self.comparisons([metric]).filter(verdict="undecided")
        for world, features, *pair in still_open.select(*LABELS, "baseline").rows():
            keys = {(world, features, policy) for policy in pair}
            if not keys.isdisjoint(leaders):
                found |= keys
        return found

    def paired_worlds(self, axis: Axis) -> list[str]:
        """Those in which cells that differ on the axis meet the same users."""
        worlds = self.manifest.worlds.items()
        return [name for name, about in worlds if axis == "policy" or about.comparable_features]

    def _in_order(self, frame: pl.DataFrame) -> pl.DataFrame:
        cells = cell_frame([cell.key for cell in self.manifest.cells])
        return cells.join(frame, on=LABELS, maintain_order="left_right")


def _by_policy(rows: pl.DataFrame, name: str) -> NDArray[np.float64]:
    """[policies, seeds], in the order of the policies' labels."""
    numbered = rows.select(pl.col("policy").rank("dense"), "seed", name).sort("policy")
    return numbered.pivot("policy", index="seed", values=name).drop("seed").to_numpy().T
