"""An output folder, as Polars frames, tables and a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
from rich.console import Console

from seedsweep.analysis.reading import read_table
from seedsweep.analysis.study import Analysis
from seedsweep.core.errors import UserError
from seedsweep.core.tables import CURVES, STEPS
from seedsweep.presentation.terminal import console
from seedsweep.presentation.views import View
from seedsweep.storage.folder import REPORT, Folder
from seedsweep.storage.location import Location


def open(folder: str | Path) -> "Results":
    """Returns the results in a run's output folder or s3:// URI, finished or not."""
    return Results(Folder(folder))


class Results:
    """The results in an output folder. Each call reads the folder as it then is.

    Where a method takes `**options`, they are any of `level`, `interval` ("hall", "student" or
    "bootstrap"), `baseline` and `margin`, as on the command line.
    """

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        folder.read_results_manifest()  # raises unless the folder holds results

    def summary(self, **options: Any) -> pl.DataFrame:
        """Returns each cell's means and intervals: `summary.csv`, with its labels unescaped."""
        return self._analysis(**options).summary

    def comparisons(self, compare: str = "policies", **options: Any) -> pl.DataFrame:
        """Returns the differences between "policies" or between "features", with their verdicts.

        The columns are those of `comparisons.csv`, and `seeds_needed` for an undecided verdict.
        """
        return View(self._analysis(**options), compare=compare).comparisons()

    def replicas(self) -> pl.DataFrame:
        """Returns the metrics of each finished replica, except in cells that have a failure."""
        return self._analysis().replicas

    def curves(self, **where: Any) -> pl.DataFrame:
        """Returns each replica's curves.

        `where` keeps only the rows with those values, such as `policy="mine"` or `seed=[0, 3]`.
        """
        return read_table(self.folder, self.folder.read_manifest(), CURVES, where)

    def steps(self, **where: Any) -> pl.DataFrame:
        """Returns every decision of a study that has `log: steps`.

        `where` is as for `curves`. Only the rows that it keeps are held in memory.
        """
        manifest = self.folder.read_manifest()
        if manifest.study["log"] != "steps":
            raise UserError("the study kept no steps. Set 'log: steps', or use `seedsweep replay`.")
        return read_table(self.folder, manifest, STEPS, where)

    def table(
        self,
        format: str = "text",
        metrics: Sequence[str] = (),
        compare: str | None = None,
        **options: Any,
    ) -> str:
        """Returns what `seedsweep table` prints, as text, markdown, latex, csv or json."""
        return View(self._analysis(**options), metrics, compare).text(format)

    def print(
        self,
        out: Console | None = None,
        metrics: Sequence[str] = (),
        compare: str | None = None,
        **options: Any,
    ) -> None:
        """Prints the tables to a Rich console, or by default to standard output."""
        View(self._analysis(**options), metrics, compare).print(out or console())

    def report(
        self,
        out: str | Path | None = None,
        figures: str | Path | None = None,
        format: str = "svg",
        metric: str | None = None,
        **options: Any,
    ) -> str:
        """Writes the report, and returns its path.

        With `figures`, it also saves each chart in that folder, in that `format`.
        """
        from seedsweep.presentation.report import Report  # Matplotlib is slow to import

        if out and Path(out).suffix.lower() not in (".html", ".htm"):
            raise UserError(f"the report is a web page, so name it {Path(out).stem}.html.")
        report = Report(self._analysis(primary=metric, **options))
        page = Location.of(out) if out else self.folder.root / REPORT
        page.write(report.html().encode())
        if figures:
            for name, chart in report.figures().items():
                file = Location.of(str(figures)) / f"{name}.{format}"
                file.write(chart.save(format, standalone=True))
        return str(page)

    @property
    def is_partial(self) -> bool:
        """Whether any replica has failed or is still to be run."""
        return self._analysis().is_partial

    def failure_report(self) -> str:
        """Returns which replicas have failed and why, or "" if none has."""
        return self.folder.failure_report()

    def __repr__(self) -> str:
        return self.table()

    def _analysis(self, interval: Any = "hall", **options: Any) -> Analysis:
        return Analysis(self.folder, self.folder.read_manifest(), method=interval, **options)
