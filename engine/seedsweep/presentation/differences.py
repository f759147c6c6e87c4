"""The tables of differences from a baseline, and the notes that go with them."""

from collections.abc import Iterator, Sequence

import polars as pl

from seedsweep.analysis.comparisons import Axis, Contrasts
from seedsweep.analysis.study import Analysis
from seedsweep.core import units
from seedsweep.core.metrics import Metric
from seedsweep.presentation.blocks import Block, Note, TextTable, text_row
from seedsweep.presentation.numbers import (
    format_difference,
    format_level,
    format_seeds,
    partial_count,
)
from seedsweep.storage.manifest import CellRecord
from seedsweep.storage.parquet import LABELS


def difference_tables(analysis: Analysis, metrics: Sequence[Metric], axis: Axis) -> Iterator[Block]:
    """Yields a table of differences and verdicts for each world and metric, then their notes."""
    contrasts = analysis.contrasts(axis)
    if not (contrasts.size and metrics):
        return
    by_metric = [_MetricTables(analysis, contrasts, metric) for metric in metrics]
    for world in analysis.paired_worlds(axis):
        for tables in by_metric:
            yield tables.of_world(world)

    text = "Differences are taken seed by seed."
    if contrasts.size > 1:
        which = "intervals of a metric" if len(metrics) > 1 else "intervals"
        level = format_level(analysis.level)
        text += f" The {contrasts.size:,} {which} hold together, at {level} confidence."
    yield Note(text)
    if analysis.comparisons(metrics, axis)["seeds_needed"].is_not_null().any():
        yield Note(
            "The seeds needed, in all, give an 80% chance of a verdict if the gap is as it seems."
        )
    if axis == "policy":
        yield from precision_note(analysis)


def precision_note(analysis: Analysis) -> Iterator[Note]:
    """Yields whether the study reached its `precision`, if it has one and its pilot is done."""
    manifest = analysis.manifest
    precision = manifest.precision
    if not (precision and manifest.seeds_needed):
        return
    goal = (
        f"each difference in {precision.metric} from {manifest.study['baseline']} "
        f"to ± {precision.half_width:g}, at 95% confidence"
    )
    seeds = units.count(manifest.seeds, "seed")
    if manifest.seeds_needed > manifest.seeds:
        yield Note(
            f"PRECISION NOT REACHED: max_seeds stopped the study at {seeds}. "
            f"To know {goal}, takes {format_seeds(manifest.seeds_needed)}.",
            is_warning=True,
        )
    elif _largest_half_width(analysis, precision.metric) > precision.half_width * (1 + 1e-9):
        yield Note(
            "PRECISION NOT REACHED: the seeds are skewed, and the pilot understated their spread. "
            f"To know {goal}, raise 'seeds' above {manifest.seeds:,}.",
            is_warning=True,
        )
    else:
        yield Note(f"The study ran {seeds}, to know {goal}.")


def _largest_half_width(analysis: Analysis, metric: str | None) -> float:
    """Returns that of the metric's differences, at the options that `precision` promises it for."""
    if analysis.is_partial:
        return 0.0
    usual = analysis.with_options(level=0.95, method="hall", baseline=None)
    frame = usual.comparisons([usual.metric(metric)]).drop_nulls("low")
    return float((frame["high"] - frame["low"]).to_numpy().max(initial=0)) / 2


class _MetricTables:
    """One metric's tables of differences."""

    def __init__(self, analysis: Analysis, contrasts: Contrasts, metric: Metric) -> None:
        self._analysis = analysis
        self._contrasts = contrasts
        self._metric = metric
        self._comparisons = {
            (row["world"], row["features"], row["policy"]): row
            for row in analysis.comparisons([metric], contrasts.axis).iter_rows(named=True)
        }
        self._failed = {failure.key for failure in analysis.manifest.failures}
        without_value = analysis.replicas.filter(pl.col(metric.name).is_null())
        self._lacking = set(without_value.select(LABELS).rows())

    def of_world(self, world: str) -> TextTable:
        """Returns the world's table, with a row for each cell but the baseline's."""
        analysis, metric = self._analysis, self._metric
        axis, baseline = self._contrasts.axis, self._contrasts.baseline
        cells = [
            cell
            for cell in analysis.manifest.cells
            if cell.world == world and getattr(cell, axis) != baseline
        ]
        if axis == "features":
            cells.sort(key=lambda cell: analysis.labels("policy").index(cell.policy))
        columns = ["policy", "features"] if analysis.varies("features") else ["policy"]
        rows = []
        for cell in cells:
            labels = [getattr(cell, column) for column in columns]
            rows.append(text_row([*labels, *self._difference_and_verdict(cell)]))

        subtitle = f"{metric.better} is better"
        if margin := analysis.margins.get(metric.name):
            subtitle += f"; the margin is {margin:g}"
        return TextTable(
            title=f"{world}: {metric.name} against {baseline}",
            subtitle=subtitle,
            headings=[*columns, "difference", "verdict"],
            numeric={len(columns)},
            rows=rows,
        )

    def _difference_and_verdict(self, cell: CellRecord) -> tuple[str, str]:
        baseline = cell.model_copy(update={self._contrasts.axis: self._contrasts.baseline})
        pair = {cell.key, baseline.key}
        if pair & self._failed:
            return "", "none: a replica failed"
        if pair & self._lacking:
            return "", f"none: a replica has no {self._metric.name}"
        row = self._comparisons.get(cell.key)
        if row is None:
            return "no finished seed in common", "undecided"
        difference = format_difference(row) + partial_count(row["n"], self._analysis.manifest.seeds)
        verdict = row["verdict"]
        if row["seeds_needed"]:
            verdict += f": needs {format_seeds(row['seeds_needed'])}"
        return difference, verdict
