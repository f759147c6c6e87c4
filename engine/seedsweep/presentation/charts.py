"""Which charts a report has, and what goes into each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from seedsweep.analysis.effects import are_numbers, effects
from seedsweep.analysis.intervals import reaches
from seedsweep.analysis.reading import read_curves
from seedsweep.analysis.study import Analysis
from seedsweep.core.about import Picture
from seedsweep.presentation import drawing
from seedsweep.presentation.drawing import MOST_LINES, Band, Chart, legend_height, rows_height
from seedsweep.presentation.findings import setting
from seedsweep.studies.entries import spell

T = TypeVar("T")

MOST_SETTINGS = 6
"""Of the worlds and feature sets, this many get charts of their own, taken evenly."""

_MOST_ROWS = 20
_MOST_EFFECTS = 12


class Charts:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._metric = analysis, analysis.metric().name
        self._baseline = analysis.question().baseline
        every = analysis.ranked().partition_by("world", "features", maintain_order=True)
        self._settings, self.settings_in_all = _evenly(every, MOST_SETTINGS), len(every)

    def differences(self) -> Iterator[Chart]:
        frame = self._analysis.comparisons([self._analysis.metric()])
        margin, label = (
            self._analysis.margins.get(self._metric, 0),
            f"{self._metric} minus {self._baseline}'s",
        )
        for ranked in self._settings:
            found = {row["policy"]: row for row in _within(frame, ranked).iter_rows(named=True)}
            names, remark = self._leading(ranked, _MOST_ROWS)
            if rows := [found[name] for name in names if name in found]:
                draw = partial(drawing.forest, rows=rows, margin=margin, label=label)
                height = rows_height([row["policy"] for row in rows]) + 0.3
                yield Chart(self._title(f"Against {self._baseline}", ranked), height, draw, remark)

    def spreads(self) -> Iterator[Chart]:
        for ranked in self._settings:
            names, remark = self._leading(ranked, _MOST_ROWS)
            rows = _within(self._analysis.replicas, ranked)
            values = {name: rows.filter(policy=name)[self._metric].to_numpy() for name in names}
            draw = partial(drawing.spread, values=values, label=self._metric)
            yield Chart(self._title("Each seed", ranked), rows_height(names), draw, remark)

    def curves(self) -> Iterator[Chart]:
        analysis, policies = self._analysis, self._analysis.labels("policy")
        for curve, frame in zip(
            analysis.manifest.curves, read_curves(analysis.folder, analysis.manifest), strict=True
        ):
            for ranked in self._settings:
                rows = _within(frame, ranked)
                names, remark = self._leading(
                    ranked.filter(pl.col("policy").is_in(rows["policy"].to_list())), MOST_LINES
                )
                if not names:
                    continue
                # A policy keeps its line from chart to chart, if there are lines enough.
                order = policies if len(policies) <= MOST_LINES else names
                styles = {name: order.index(name) for name in names}
                bands = {name: self._band(rows.filter(policy=name)) for name in names}
                ends = np.quantile(frame.filter(world=ranked["world"][0])["mean"], [0, 1])
                labels: dict[str, Any] = {"x": curve.x_label, "y": curve.y}
                draw = partial(drawing.curves, bands=bands, styles=styles, ends=ends, **labels)
                yield Chart(
                    self._title(curve.title, ranked), 2.5 + legend_height(names), draw, remark
                )

    def _band(self, rows: pl.DataFrame) -> Band:
        """As far as every seed went: those that stopped early are not like the others."""
        rows = rows.filter(pl.col("n") == pl.col("n").max())
        n, mean = rows["n"].to_numpy(), rows["mean"].to_numpy()
        below, above = reaches(n, rows["skewness"], self._analysis.level, self._analysis.method)
        error = rows["deviation"].to_numpy() / np.sqrt(n)
        return Band(rows["x"].to_numpy(), mean, mean - below * error, mean + above * error)

    def _leading(self, ranked: pl.DataFrame, most: int) -> tuple[list[str], str]:
        """The best policies and the baseline, and a remark if that isn't all of them."""
        names = ranked["policy"].to_list()
        if len(names) <= most:
            return names, ""
        late = [self._baseline] * (self._baseline in names[most:])
        best = names[: most - len(late)]
        return (
            best + late,
            f"The best {len(best)} of {len(names):,}{', and the baseline' * len(late)}.",
        )

    def _title(self, title: str, ranked: pl.DataFrame) -> str:
        where = " ".join(setting(self._analysis, ranked["world"][0], ranked["features"][0]))
        return f"{title}, {where}" if where else title


def effect_charts(analysis: Analysis) -> Iterator[Chart]:
    metric = analysis.metric()
    for _, effect in zip(range(_MOST_EFFECTS), effects(analysis), strict=False):
        means = effect.rows.group_by("line", maintain_order=True).agg(pl.mean("mean"))
        lines = means["line"].to_list()
        if set(lines) <= set(analysis.labels("policy")):
            best = means.sort("mean", "line", descending=metric.better == "higher")["line"]
            shown = [name for name in analysis.labels("policy") if name in best[:MOST_LINES]]
            which = f"The best {len(shown)}"
        else:  # no world is better than another
            shown = _evenly(lines, MOST_LINES)
            which = f"Lines for {len(shown)}"
        columns = ("x", "mean", "low", "high")
        bands = {
            name: Band(*effect.rows.filter(line=name).select(columns).to_numpy().T)
            for name in shown
        }
        remarks = [f"In {effect.world}."] if effect.world else []
        remarks += [f"Averaged over {' and '.join(effect.averaged)}."] * bool(effect.averaged)
        remarks += [f"{which} of {len(lines):,}."] * (len(shown) < len(lines))
        ticks = [spell(value) for value in effect.values]
        draw = partial(
            drawing.effect,
            bands=bands,
            ticks=ticks,
            x=effect.parameter,
            y=metric.name,
            is_joined=are_numbers(effect.values),
        )
        if bands:
            yield Chart(
                f"{effect.family}: {effect.parameter}",
                2.3 + legend_height(shown),
                draw,
                " ".join(remarks),
            )


def world_charts(pictures: Sequence[Picture]) -> dict[str, list[Chart]]:
    """By section."""
    found = defaultdict(list)
    for picture in pictures:
        names, series = [str(x) for x in picture.x], dict(list(picture.series.items())[:_MOST_ROWS])
        draw: Any
        if picture.kind == "shares":
            (values,) = series.values()
            height = rows_height(names[:_MOST_ROWS]) - 0.2
            draw = partial(drawing.shares, names=names[:_MOST_ROWS], values=values[:_MOST_ROWS])
        elif picture.kind == "lines":
            height = 1.5 + legend_height(list(series))
            draw = partial(drawing.memberships, x=picture.x, sets=series, label=picture.title)
        else:
            height = rows_height(list(series)) + 0.3
            draw = partial(drawing.grid, columns=names, rows=series)
        is_cut = len(picture.x if picture.kind == "shares" else picture.series) > _MOST_ROWS
        found[picture.section].append(
            Chart(picture.title, height, draw, f"The first {_MOST_ROWS}." * is_cut)
        )
    return found


def _evenly(items: Sequence[T], most: int) -> list[T]:
    places = np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)
    return [items[place] for place in places]


def _within(frame: pl.DataFrame, ranked: pl.DataFrame) -> pl.DataFrame:
    return frame.filter(world=ranked["world"][0], features=ranked["features"][0])
