"""What `seedsweep table` shows, in each of its formats."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import polars as pl

from seedsweep.analysis.comparisons import COLUMNS, Axis
from seedsweep.analysis.study import Analysis
from seedsweep.core.errors import UserError, unknown
from seedsweep.core.metrics import Metric
from seedsweep.presentation.blocks import Block, Note
from seedsweep.presentation.differences import difference_tables
from seedsweep.presentation.formats import to_csv, to_latex, to_markdown
from seedsweep.presentation.tables import mean_tables, partial_note, tuning_table
from seedsweep.storage.parquet import LABELS

FORMATS = ("text", "markdown", "latex", "csv", "json")


@dataclass
class View:
    analysis: Analysis
    metrics: Sequence[Metric] = ()  # if none, the usual ones
    compare: Axis | None = None  # to show those differences alone

    def __post_init__(self) -> None:
        analysis, baseline = self.analysis, self.analysis.baseline
        names_features = baseline is not None and baseline not in analysis.labels("policy")
        self._axis: Axis = self.compare or ("features" if names_features else "policy")
        self._scores = [metric for metric in self.metrics if metric.is_score]
        what = "policy" if self._axis == "policy" else "feature set"
        if baseline and baseline not in analysis.labels(self._axis):
            raise UserError(f"the baseline {baseline!r} is no {what} of this study.")
        if self.compare or baseline:
            if len(analysis.labels(self._axis)) < 2:
                raise UserError(f"the study has only one {what}, so there is nothing to compare.")
            if not analysis.paired_worlds(self._axis):
                raise UserError(
                    "each feature set meets a world of its own, so they can't be compared."
                )
            if self.metrics and not self._scores:
                raise UserError(f"policies aren't compared on {self.metrics[0].name}.")

    def blocks(self) -> Iterator[Block]:
        analysis = self.analysis
        if not self.compare:
            yield from tuning_table(analysis)
            yield from mean_tables(analysis, self.metrics or analysis.headline)
        scores = self._scores if self.metrics else [analysis.metric()]
        yield from difference_tables(analysis, scores, self._axis)
        if self.compare:
            yield from map(Note, analysis.manifest.caveats)
            yield from partial_note(analysis)

    def text(self, kind: str) -> str:
        if kind == "csv":
            is_comparing = self.compare or self.analysis.baseline
            return to_csv(self.comparisons().select(COLUMNS) if is_comparing else self._summary())
        if kind == "json":
            return self._json()
        if kind not in ("markdown", "latex"):
            raise UserError(unknown("format", kind, FORMATS))
        return (to_markdown if kind == "markdown" else to_latex)(self.blocks())

    def _summary(self) -> pl.DataFrame:
        names = [metric.name for metric in self.metrics or self.analysis.manifest.metrics]
        return self.analysis.summary.filter(pl.col("metric").is_in(names))

    def comparisons(self) -> pl.DataFrame:
        return self.analysis.comparisons(self._scores, self._axis)

    def _json(self) -> str:
        def records(frame: pl.DataFrame) -> object:
            return json.loads(frame.write_json())  # which writes an infinity as null

        analysis = self.analysis
        values = {
            "level": analysis.level,
            "interval": analysis.method,
            "metric": analysis.metric().name,
            "partial": analysis.is_partial,
            "summary": records(self._summary()),
            "comparisons": records(self.comparisons()),
            "best": [dict(zip(LABELS, key, strict=True)) for key in sorted(analysis.best)],
            "references": {
                name: list(map(asdict, about.references))
                for name, about in analysis.manifest.worlds.items()
            },
            "tuned": [choice.model_dump() for choice in analysis.manifest.choices],
        }
        return json.dumps(values, indent=2) + "\n"
