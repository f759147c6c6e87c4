"""The tables of means, and the notes that go with them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from seedsweep.analysis.intervals import METHOD_NAMES
from seedsweep.analysis.study import Analysis
from seedsweep.core import units
from seedsweep.core.errors import listing
from seedsweep.core.metrics import Metric
from seedsweep.presentation.blocks import Block, Entry, Note, Table
from seedsweep.presentation.numbers import format_level, format_mean, significant
from seedsweep.studies.entries import spell_point

_Columns = Mapping[str, tuple[str, str]]  # by heading: a feature set and a metric


def mean_tables(analysis: Analysis, metrics: Sequence[Metric]) -> Iterator[Block]:
    """Each world's tables, then the notes that apply to them all."""
    notes: dict[Note, None] = {}
    for world in analysis.manifest.worlds:
        for block in _World(analysis, world).blocks(metrics):
            if isinstance(block, Table):
                yield block
            else:
                notes[block] = None
    yield from notes
    primary, level = analysis.metric(), format_level(analysis.level)
    if primary in metrics and analysis.best:
        yield Note(f"* can't be ruled out as the best on {primary.name}, at {level} confidence.")
    if analysis.manifest.seeds == 1:
        yield Note("One seed gives no interval. Use more seeds to learn how sure these are.")
    else:
        seeds = units.count(analysis.manifest.seeds, "seed")
        yield Note(f"Means over {seeds}, with {level} {METHOD_NAMES[analysis.method]} intervals.")
    if (
        analysis.method != "hall"
        and not analysis.is_resampled
        and primary in metrics
        and (skewed := analysis.skewed())
    ):
        yield Note(
            f"A few seeds lie far from the rest for {listing(skewed)}, so those intervals hold "
            "less often than stated. More seeds mend that.",
            is_warning=True,
        )
    yield from partial_note(analysis)


def partial_note(analysis: Analysis) -> Iterator[Note]:
    if analysis.is_partial:
        reasons = ["A cell with a failed seed shows no figure."] * bool(analysis.manifest.failures)
        if (analysis.summary["n"] < analysis.manifest.seeds).any() or not reasons:
            reasons.append(
                "Seeds are still missing. Where a figure rests on fewer, n says how many."
            )
        yield Note(f"PARTIAL RESULTS. {' '.join(reasons)}", is_warning=True)


def tuning_table(analysis: Analysis) -> Iterator[Block]:
    if not (choices := analysis.manifest.choices):
        return
    study = analysis.manifest.study
    varying = [name for name in ("world", "features") if len(analysis.labels(name)) > 1]
    rows = []
    for choice in choices:
        edge = f"{' and '.join(choice.edges)} at the edge of the grid" * bool(choice.edges)
        labels = [getattr(choice, name) for name in ("policy", *varying)]
        rows.append([*map(Entry, [*labels, spell_point(choice.values), edge])])
    how = f"by {study['metric']}, on {units.count(study['tune_seeds'], 'seed')} that no result uses"
    yield Table("Tuned parameters", how, ["policy", *varying, "chosen", ""], set(), rows)
    if any(choice.edges for choice in choices):
        yield Note("Beyond an edge there may be a better value. Widen 'tune' to find out.")


def explained(metric: Metric) -> str:
    return f"{metric.meaning}; {metric.better} is better" if metric.better else metric.meaning


class _World:
    def __init__(self, analysis: Analysis, world: str) -> None:
        self._analysis, self._world = analysis, world
        self._about = analysis.manifest.worlds[world]
        self._rows: dict[tuple[str, str, str], dict[str, Any]] = {
            (row["policy"], row["features"], row["metric"]): row
            for row in analysis.summary.filter(world=world).iter_rows(named=True)
        }
        self._finished = {(policy, features) for policy, features, _ in self._rows}
        self._alarms = [
            (row, metric)
            for metric in analysis.manifest.metrics
            for row in self._rows.values()
            if metric.alarm and row["metric"] == metric.name and row["mean"] > 0
        ]

    def blocks(self, metrics: Sequence[Metric]) -> Iterator[Block]:
        """A table of policies by feature sets for each metric, or one by metrics if it can be."""
        shared = {metric: value for metric in metrics if (value := self._shared_value(metric))}
        tabled = [metric for metric in metrics if metric not in shared]
        feature_sets = self._analysis.labels("features")
        if len(feature_sets) == 1 and len(tabled) > 1:
            columns = {metric.name: (feature_sets[0], metric.name) for metric in tabled}
            yield self._table(self._world, f"{feature_sets[0]} features", columns)
            yield from (Note(f"{metric.name}: {explained(metric)}") for metric in tabled)
        else:
            for metric in tabled:
                columns = {features: (features, metric.name) for features in feature_sets}
                yield self._table(f"{self._world}: {metric.name}", explained(metric), columns)

        where = f"In {self._world}, " * (len(self._analysis.manifest.worlds) > 1)
        for row, metric in self._alarms:
            seeds = f"{round(row['mean'] * row['n']):,} of {units.count(row['n'], 'seed')}"
            text = f"! {where}{row['policy']} {metric.name} under {seeds}: {metric.meaning}"
            yield Note(text, is_warning=True)
        for metric in metrics:
            if metric.lacking and any(self._lacks(*cell, metric.name) for cell in self._finished):
                yield Note(f"{where}{metric.name} is none {metric.lacking}", is_warning=True)
        for metric, value in shared.items():
            yield Note(f"{where}{metric.name} is {value}: {metric.meaning}")
        for reference in self._about.references:
            yield Note(f"[{reference.label}] is a reference, not a policy: {reference.meaning}")
        yield from map(Note, self._about.caveats)

    def _lacks(self, policy: str, features: str, metric: str) -> bool:
        return (policy, features) in self._finished and (policy, features, metric) not in self._rows

    def _shared_value(self, metric: Metric) -> str | None:
        """A figure that is no score, and the same in every cell, needs no table."""
        means = {row["mean"] for row in self._rows.values() if row["metric"] == metric.name}
        if metric.better or len(means) != 1:
            return None
        (mean,) = means
        return f"{mean:,.0f}" if mean.is_integer() else f"{mean:,.1f} on average"

    def _table(self, title: str, subtitle: str, columns: _Columns) -> Table:
        analysis, primary = self._analysis, self._analysis.metric().name
        failed = {failure.key for failure in analysis.manifest.failures}
        alarmed = {(row["policy"], row["features"]) for row, _ in self._alarms}

        def entry(policy: str, features: str, metric: str) -> Entry:
            key = self._world, features, policy
            if self._lacks(policy, features, metric):
                return Entry("none")
            if not (row := self._rows.get((policy, features, metric))):
                return Entry("failed" if key in failed else "unfinished")
            mark = "! " * ((policy, features) in alarmed)
            count = f" (n = {row['n']:,})" * (1 < row["n"] < analysis.manifest.seeds)
            return Entry(
                mark + format_mean(row) + count, metric == primary and key in analysis.best
            )

        rows = [
            [Entry(policy), *(entry(policy, *column) for column in columns.values())]
            for policy in analysis.labels("policy")
        ]
        table = Table(title, subtitle, ["policy", *columns], set(range(1, len(columns) + 1)), rows)
        for reference in self._about.references:
            values = [reference.values[features].get(name) for features, name in columns.values()]
            if any(value is not None for value in values):
                texts = ["" if value is None else significant(value, 3) for value in values]
                table.references.append([*map(Entry, [f"[{reference.label}]", *texts])])
        return table
