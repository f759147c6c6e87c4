"""What `seedsweep table` shows, in each of its formats."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import polars as pl
from rich.console import Console

from seedsweep.analysis.comparisons import COMPARISON_COLUMNS, Axis
from seedsweep.analysis.study import Analysis
from seedsweep.core.errors import UserError, unknown
from seedsweep.presentation.blocks import Block, Note
from seedsweep.presentation.differences import difference_tables
from seedsweep.presentation.formats import to_csv, to_latex, to_markdown, to_terminal
from seedsweep.presentation.tables import mean_tables, partial_note, tuning_table
from seedsweep.presentation.terminal import console
from seedsweep.storage.parquet import LABELS

FORMATS = ("text", "markdown", "latex", "csv", "json")

_AXES: dict[str, Axis] = {"policies": "policy", "features": "features"}  # by `--compare`


class View:
    """The tables of an analysis that a user has asked for.

    With no `metrics`, it shows the usual ones. Otherwise the first score among them becomes the
    primary metric. With `compare`, "policies" or "features", it shows those differences alone.
    """

    def __init__(
        self, analysis: Analysis, metrics: Sequence[str] = (), compare: str | None = None
    ) -> None:
        if compare and compare not in _AXES:
            raise UserError(unknown("comparison", compare, _AXES))
        names = [metrics] if isinstance(metrics, str) else dict.fromkeys(metrics)
        self._metrics = [analysis.metric(name) for name in names]
        self._scores = [metric for metric in self._metrics if metric.is_score]
        if self._scores:
            analysis = replace(analysis, primary=self._scores[0].name)
        self.analysis = analysis

        self._differences_only = bool(compare)
        self._asks_to_compare = bool(compare or analysis.baseline)
        self._axis: Axis = "policy"
        if compare:
            self._axis = _AXES[compare]
        elif analysis.baseline and analysis.baseline not in analysis.labels("policy"):
            self._axis = "features"
        if self._asks_to_compare:
            self._require_comparable()

    def _require_comparable(self) -> None:
        analysis = self.analysis
        what = "policy" if self._axis == "policy" else "feature set"
        if analysis.baseline and analysis.baseline not in analysis.labels(self._axis):
            raise UserError(f"the baseline {analysis.baseline!r} is no {what} of this study.")
        if not analysis.varies(self._axis):
            raise UserError(f"the study has only one {what}, so there is nothing to compare.")
        if not analysis.paired_worlds(self._axis):
            raise UserError("each feature set meets a world of its own, so they can't be compared.")
        if self._metrics and not self._scores:
            raise UserError(f"policies aren't compared on {self._metrics[0].name}.")

    def print(self, out: Console) -> None:
        """Prints the tables and their notes."""
        for part in to_terminal(self._blocks()):
            out.print(part)

    def text(self, format: str) -> str:
        """Returns the tables in one of the `FORMATS`."""
        match format:
            case "text":
                out = console(plain=True)
                with out.capture() as printed:
                    self.print(out)
                return printed.get()
            case "markdown":
                return to_markdown(self._blocks())
            case "latex":
                return to_latex(self._blocks())
            case "csv" if self._asks_to_compare:
                return to_csv(self.comparisons().select(COMPARISON_COLUMNS))
            case "csv":
                return to_csv(self._summary())
            case "json":
                return self._json()
        raise UserError(unknown("format", format, FORMATS))

    def comparisons(self) -> pl.DataFrame:
        """Returns the differences on the scores that were asked for, or else on all of them."""
        return self.analysis.comparisons(self._scores, self._axis)

    def _blocks(self) -> Iterator[Block]:
        analysis = self.analysis
        scores = self._scores if self._metrics else [analysis.metric()]
        if self._differences_only:
            yield from difference_tables(analysis, scores, self._axis)
            yield from map(Note, analysis.manifest.caveats)
            yield from partial_note(analysis)
        else:
            yield from tuning_table(analysis)
            yield from mean_tables(analysis, self._metrics or analysis.headline_metrics)
            yield from difference_tables(analysis, scores, self._axis)

    def _summary(self) -> pl.DataFrame:
        names = [metric.name for metric in self._metrics or self.analysis.manifest.metrics]
        return self.analysis.summary.filter(pl.col("metric").is_in(names))

    def _json(self) -> str:
        def records(frame: pl.DataFrame) -> object:
            return json.loads(frame.write_json())  # Polars writes an infinity as null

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
                name: [asdict(reference) for reference in about.references]
                for name, about in analysis.manifest.worlds.items()
            },
            "tuned": [choice.model_dump() for choice in analysis.manifest.choices],
        }
        return json.dumps(values, indent=2) + "\n"
