"""The tables of means, and the notes that go with them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from seedsweep.analysis.intervals import METHOD_NAMES
from seedsweep.analysis.study import Analysis
from seedsweep.core import units
from seedsweep.core.errors import listing
from seedsweep.core.metrics import Metric
from seedsweep.presentation.blocks import Block, Note, Row, TableItem, TextTable, text_row
from seedsweep.presentation.numbers import (
    format_level,
    format_mean,
    format_significant,
    partial_count,
)
from seedsweep.studies.entries import spell_point


def mean_tables(analysis: Analysis, metrics: Sequence[Metric]) -> Iterator[Block]:
    """Yields each world's tables of means, then the notes on them all."""
    notes: list[Note] = []
    for world in analysis.manifest.worlds:
        for block in _WorldTables(analysis, world).blocks(metrics):
            if isinstance(block, TextTable):
                yield block
            else:
                notes.append(block)
    yield from dict.fromkeys(notes)  # several worlds may have the same note
    yield from _interval_notes(analysis, shows_primary=analysis.metric() in metrics)
    yield from partial_note(analysis)


def _interval_notes(analysis: Analysis, shows_primary: bool) -> Iterator[Note]:
    level = format_level(analysis.level)
    if shows_primary and analysis.best:
        primary = analysis.metric().name
        yield Note(f"* can't be ruled out as the best on {primary}, at {level} confidence.")
    if analysis.manifest.seeds == 1:
        yield Note("One seed gives no interval. Use more seeds to learn how sure these are.")
    else:
        seeds = units.count(analysis.manifest.seeds, "seed")
        yield Note(f"Means over {seeds}, with {level} {METHOD_NAMES[analysis.method]} intervals.")
    skew_matters = analysis.method != "hall" and not analysis.is_resampled
    if shows_primary and skew_matters and analysis.skewed_policies:
        yield Note(
            f"A few seeds lie far from the rest for {listing(analysis.skewed_policies)}, so those "
            "intervals hold less often than stated. More seeds mend that.",
            is_warning=True,
        )


def partial_note(analysis: Analysis) -> Iterator[Note]:
    """Yields a warning if any replica has failed or is still to be run."""
    if not analysis.is_partial:
        return
    manifest = analysis.manifest
    text = "PARTIAL RESULTS."
    if manifest.failures:
        text += " A cell with a failed seed shows no figure."
    if not manifest.failures or (analysis.summary["n"] < manifest.seeds).any():
        text += " Seeds are still missing. Where a figure rests on fewer, n says how many."
    yield Note(text, is_warning=True)


def tuning_table(analysis: Analysis) -> Iterator[Block]:
    """Yields the table of the parameters that tuning chose, if it chose any, and its note."""
    choices = analysis.manifest.choices
    if not choices:
        return
    columns = ["policy", *(name for name in ("world", "features") if analysis.varies(name))]
    rows = []
    for choice in choices:
        labels = [getattr(choice, column) for column in columns]
        remark = f"{' and '.join(choice.edges)} at the edge of the grid" if choice.edges else ""
        rows.append(text_row([*labels, spell_point(choice.values), remark]))
    study = analysis.manifest.study
    seeds = units.count(study["tune_seeds"], "seed")
    subtitle = f"by {study['metric']}, on {seeds} that no result uses"
    yield TextTable("Tuned parameters", subtitle, [*columns, "chosen", ""], set(), rows)
    if any(choice.edges for choice in choices):
        yield Note("Beyond an edge there may be a better value. Widen 'tune' to find out.")


def _explanation(metric: Metric) -> str:
    return f"{metric.meaning}; {metric.better} is better" if metric.better else metric.meaning


class _Column(NamedTuple):
    """What one column of a table of means shows."""

    features: str
    metric: str


class _WorldTables:
    """One world's tables of means, which have a row for each policy, and their notes."""

    def __init__(self, analysis: Analysis, world: str) -> None:
        self._analysis = analysis
        self._world = world
        self._primary = analysis.metric().name
        self._about = analysis.manifest.worlds[world]
        self._note_prefix = f"In {world}, " if analysis.varies("world") else ""
        self._failed = {failure.key for failure in analysis.manifest.failures}
        self._summary: dict[tuple[str, str, str], dict[str, Any]] = {
            (row["policy"], row["features"], row["metric"]): row
            for row in analysis.summary.filter(world=world).iter_rows(named=True)
        }
        self._with_results = {(policy, features) for policy, features, _ in self._summary}
        self._alarms = [
            (metric, row)
            for metric in analysis.manifest.metrics
            if metric.alarm
            for row in self._rows_of(metric)
            if row["mean"] > 0
        ]
        self._alarmed = {(row["policy"], row["features"]) for _, row in self._alarms}

    def blocks(self, metrics: Sequence[Metric]) -> Iterator[Block]:
        """Yields the tables and notes for those metrics."""
        constants = [metric for metric in metrics if self._is_constant(metric)]
        yield from self._tables([metric for metric in metrics if metric not in constants])
        yield from self._warnings(metrics)
        for metric in constants:
            mean = self._rows_of(metric)[0]["mean"]
            value = f"{mean:,.0f}" if mean.is_integer() else f"{mean:,.1f} on average"
            yield Note(f"{self._note_prefix}{metric.name} is {value}: {metric.meaning}")
        for reference in self._about.references:
            yield Note(f"[{reference.label}] is a reference, not a policy: {reference.meaning}")
        yield from map(Note, self._about.caveats)

    def _tables(self, metrics: Sequence[Metric]) -> Iterator[Block]:
        """Yields a table for each metric, or one for them all if there is one feature set."""
        feature_sets = self._analysis.labels("features")
        if len(feature_sets) == 1 and len(metrics) > 1:
            (features,) = feature_sets
            columns = {metric.name: _Column(features, metric.name) for metric in metrics}
            yield self._table(self._world, f"{features} features", columns)
            for metric in metrics:
                yield Note(f"{metric.name}: {_explanation(metric)}")
        else:
            for metric in metrics:
                columns = {features: _Column(features, metric.name) for features in feature_sets}
                yield self._table(f"{self._world}: {metric.name}", _explanation(metric), columns)

    def _table(self, title: str, subtitle: str, columns: Mapping[str, _Column]) -> TextTable:
        """Returns one table. `columns` is keyed by their headings."""
        rows = [
            [TableItem(policy), *(self._item(policy, column) for column in columns.values())]
            for policy in self._analysis.labels("policy")
        ]
        numeric = set(range(1, len(columns) + 1))
        references = list(self._reference_rows(list(columns.values())))
        return TextTable(title, subtitle, ["policy", *columns], numeric, rows, references)

    def _item(self, policy: str, column: _Column) -> TableItem:
        analysis = self._analysis
        features, metric = column
        key = (self._world, features, policy)
        if self._lacks(policy, features, metric):
            return TableItem("none")
        row = self._summary.get((policy, features, metric))
        if row is None:
            return TableItem("failed" if key in self._failed else "unfinished")
        text = format_mean(row) + partial_count(row["n"], analysis.manifest.seeds)
        if (policy, features) in self._alarmed:
            text = f"! {text}"
        return TableItem(text, is_best=metric == self._primary and key in analysis.best)

    def _reference_rows(self, columns: Sequence[_Column]) -> Iterator[Row]:
        for reference in self._about.references:
            values = [reference.values[column.features].get(column.metric) for column in columns]
            if any(value is not None for value in values):
                texts = ["" if value is None else format_significant(value, 3) for value in values]
                yield text_row([f"[{reference.label}]", *texts])

    def _warnings(self, metrics: Sequence[Metric]) -> Iterator[Note]:
        """Yields a warning for each raised alarm, and for each metric that some cell lacks."""
        prefix = self._note_prefix
        for metric, row in self._alarms:
            seeds = f"{round(row['mean'] * row['n']):,} of {units.count(row['n'], 'seed')}"
            text = f"! {prefix}{row['policy']} {metric.name} under {seeds}: {metric.meaning}"
            yield Note(text, is_warning=True)
        for metric in metrics:
            if metric.lacking and any(
                self._lacks(policy, features, metric.name)
                for policy, features in self._with_results
            ):
                yield Note(f"{prefix}{metric.name} is none {metric.lacking}", is_warning=True)

    def _rows_of(self, metric: Metric) -> list[dict[str, Any]]:
        return [row for row in self._summary.values() if row["metric"] == metric.name]

    def _lacks(self, policy: str, features: str, metric: str) -> bool:
        """Returns whether the cell has results, but no mean of this metric."""
        has_mean = (policy, features, metric) in self._summary
        return (policy, features) in self._with_results and not has_mean

    def _is_constant(self, metric: Metric) -> bool:
        """Returns whether the metric is no score and is the same in every cell: a note will do."""
        return not metric.better and len({row["mean"] for row in self._rows_of(metric)}) == 1
