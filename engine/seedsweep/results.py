"""An output folder, as Polars frames, tables and a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from rich.console import Console

from seedsweep.analysis.comparisons import Axis
from seedsweep.analysis.reading import read_table
from seedsweep.analysis.study import Analysis
from seedsweep.core.errors import UserError, unknown
from seedsweep.core.tables import CURVES, STEPS
from seedsweep.presentation.formats import to_terminal
from seedsweep.presentation.terminal import console
from seedsweep.presentation.views import View
from seedsweep.storage.folder import REPORT, Folder
from seedsweep.storage.location import Location

_AXES: dict[str, Axis] = {"policies": "policy", "features": "features"}


def open(folder: str | Path) -> "Results":
    """A run's output folder or s3:// URI, finished or not."""
    return Results(Folder(folder))


class Results:
    """Each call reads the folder as it then is.

    Where a method takes `**how`, that is any of `level`, `interval` ("hall", "student" or
    "bootstrap"), `baseline` and `margin`, as on the command line.
    """

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        folder.read_results_manifest()

    def summary(self, **how: Any) -> pl.DataFrame:
        """As `summary.csv`, with labels as they were written."""
        return self._analysis(**how).summary

    def comparisons(self, compare: str = "policies", **how: Any) -> pl.DataFrame:
        """As `comparisons.csv`, and the `seeds_needed` where a verdict is undecided."""
        return self._view((), compare, **how).comparisons()

    def replicas(self) -> pl.DataFrame:
        return self._analysis().replicas

    def curves(self, **where: Any) -> pl.DataFrame:
        """`where` keeps the rows with those values, such as `policy="ucb"` or `seed=3`."""
        return read_table(self.folder, self.folder.read_manifest(), CURVES, where)

    def steps(self, **where: Any) -> pl.DataFrame:
        """Every decision. `where` is as for `curves`, and only the rows that it keeps are held."""
        if (manifest := self.folder.read_manifest()).study["log"] != "steps":
            raise UserError("the study kept no steps. Set 'log: steps', or use `seedsweep replay`.")
        return read_table(self.folder, manifest, STEPS, where)

    def table(
        self,
        format: str = "text",
        metrics: Sequence[str] = (),
        compare: str | None = None,
        **how: Any,
    ) -> str:
        """In `text`, `markdown`, `latex`, `csv` or `json`."""
        if format != "text":
            return self._view(metrics, compare, **how).text(format)
        out = console(plain=True)
        with out.capture() as text:
            self.print(out, metrics, compare, **how)
        return text.get()

    def print(
        self,
        out: Console | None = None,
        metrics: Sequence[str] = (),
        compare: str | None = None,
        **how: Any,
    ) -> None:
        out = out or console()
        for part in to_terminal(self._view(metrics, compare, **how).blocks()):
            out.print(part)

    def report(
        self,
        out: str | Path | None = None,
        figures: str | Path | None = None,
        format: str = "svg",
        metric: str | None = None,
        **how: Any,
    ) -> str:
        """Writes the page, and returns where. With `figures`, saves each chart in that folder."""
        from seedsweep.presentation.report import Report

        if out and Path(out).suffix.lower() not in (".html", ".htm"):
            raise UserError(f"the report is a web page, so name it {Path(out).stem}.html.")
        made = Report(self._analysis(primary=metric, **how))
        page = Location.of(out) if out else self.folder.root / REPORT
        page.write(made.html().encode())
        for name, chart in made.figures().items() if figures else ():
            (Location.of(str(figures)) / f"{name}.{format}").write(chart.save(format, alone=True))
        return str(page)

    @property
    def is_partial(self) -> bool:
        return self._analysis().is_partial

    def failure_report(self) -> str:
        """Empty if no replica has failed."""
        return self.folder.failure_report()

    def __repr__(self) -> str:
        return self.table()

    def _analysis(self, interval: Any = "hall", **how: Any) -> Analysis:
        return Analysis(self.folder, self.folder.read_manifest(), method=interval, **how)

    def _view(self, metrics: Sequence[str], compare: str | None, **how: Any) -> View:
        if compare and compare not in _AXES:
            raise UserError(unknown("comparison", compare, _AXES))
        analysis = self._analysis(**how)
        names = [metrics] if isinstance(metrics, str) else dict.fromkeys(metrics)
        asked = [analysis.metric(name) for name in names]
        if scores := [metric.name for metric in asked if metric.is_score]:
            analysis = replace(analysis, primary=scores[0])
        return View(analysis, asked, _AXES[compare] if compare else None)
