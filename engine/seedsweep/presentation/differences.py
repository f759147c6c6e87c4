"""The tables of differences from a baseline, and the notes that go with them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from seedsweep.analysis.comparisons import Axis
from seedsweep.analysis.study import Analysis
from seedsweep.core import units
from seedsweep.core.metrics import Metric
from seedsweep.presentation.blocks import Block, Entry, Note, Table
from seedsweep.presentation.numbers import format_difference, format_level, format_seeds
from seedsweep.storage.manifest import CellRecord
from seedsweep.storage.parquet import LABELS


def difference_tables(analysis: Analysis, metrics: Sequence[Metric], axis: Axis) -> Iterator[Block]:
    question, manifest = analysis.question(axis), analysis.manifest
    if not (question.family and metrics):
        return
    frame = analysis.comparisons(metrics, axis)
    found = {tuple(row[k] for k in (*LABELS, "metric")): row for row in frame.iter_rows(named=True)}
    shown = ["policy", "features"][: 1 + (len(analysis.labels("features")) > 1)]
    failed = {failure.key for failure in manifest.failures}

    lacking = {
        metric.name: set(
            analysis.replicas.filter(pl.col(metric.name).is_null()).select(LABELS).rows()
        )
        for metric in metrics
    }

    def obstacle(cell: CellRecord, metric: Metric) -> str:
        sides = {cell.key, cell.model_copy(update={axis: question.baseline}).key}
        if sides & failed:
            return "a replica failed"
        return f"a replica has no {metric.name}" if sides & lacking[metric.name] else ""

    for world in analysis.paired_worlds(axis):
        cells = [
            c for c in manifest.cells if c.world == world and getattr(c, axis) != question.baseline
        ]
        if axis == "features":
            cells.sort(key=lambda cell: analysis.labels("policy").index(cell.policy))
        for metric in metrics:
            rows = [
                [getattr(cell, name) for name in shown]
                + _judged(
                    found.get((*cell.key, metric.name)), manifest.seeds, obstacle(cell, metric)
                )
                for cell in cells
            ]
            margin = analysis.margins.get(metric.name)
            yield Table(
                f"{world}: {metric.name} against {question.baseline}",
                f"{metric.better} is better" + (f"; the margin is {margin:g}" if margin else ""),
                [*shown, "difference", "verdict"],
                {len(shown)},
                [[*map(Entry, row)] for row in rows],
            )
    level, each = format_level(analysis.level), " of a metric" * (len(metrics) > 1)
    together = f"The {question.family:,} intervals{each} hold together, at {level} confidence."
    yield Note(f"Differences are taken seed by seed. {together * (question.family > 1)}".strip())
    if frame["seeds_needed"].count():
        yield Note(
            "The seeds needed, in all, give an 80% chance of a verdict if the gap is as it seems."
        )
    if axis == "policy":
        yield from precision_note(analysis)


def precision_note(analysis: Analysis) -> Iterator[Note]:
    manifest = analysis.manifest
    if not ((precision := manifest.precision) and manifest.seeds_needed):
        return
    goal = f"each difference in {precision.metric} from {manifest.study['baseline']}"
    goal += f" to ± {precision.half_width:g}, at 95% confidence"
    seeds = units.count(manifest.seeds, "seed")
    if manifest.seeds_needed > manifest.seeds:
        needed = format_seeds(manifest.seeds_needed)
        text = f"PRECISION NOT REACHED: max_seeds stopped the study at {seeds}."
        yield Note(f"{text} To know {goal}, takes {needed}.", is_warning=True)
    elif _widest(analysis, precision.metric) > precision.half_width * (1 + 1e-9):
        text = (
            "PRECISION NOT REACHED: the seeds are skewed, and the pilot understated their spread."
        )
        yield Note(
            f"{text} To know {goal}, raise 'seeds' above {manifest.seeds:,}.", is_warning=True
        )
    else:
        yield Note(f"The study ran {seeds}, to know {goal}.")


def _widest(analysis: Analysis, metric: str | None) -> float:
    """The largest half-width of the differences that the study's precision is about."""
    if analysis.is_partial:
        return 0.0
    usual = replace(analysis, level=0.95, method="hall", baseline=None)
    frame = usual.comparisons([usual.metric(metric)]).drop_nulls("low")
    return float((frame["high"] - frame["low"]).to_numpy().max(initial=0)) / 2


def _judged(row: Mapping[str, Any] | None, seeds: int, obstacle: str) -> list[str]:
    if obstacle:
        return ["", f"none: {obstacle}"]
    if not row:
        return ["no finished seed in common", "undecided"]
    count = f" (n = {row['n']:,})" * (1 < row["n"] < seeds)
    needs = f": needs {format_seeds(row['seeds_needed'])}" if row["seeds_needed"] else ""
    return [format_difference(row) + count, row["verdict"] + needs]
