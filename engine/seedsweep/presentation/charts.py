"""Which charts a report has, and what goes into each."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from seedsweep.analysis.effects import Effect, are_numbers, effects
from seedsweep.analysis.intervals import critical_values
from seedsweep.analysis.reading import read_curves
from seedsweep.analysis.study import Analysis, Leaderboard
from seedsweep.core.about import Picture
from seedsweep.core.metrics import Curve
from seedsweep.presentation import drawing
from seedsweep.presentation.drawing import MAX_LINES, Band, Chart, legend_height, rows_height
from seedsweep.presentation.findings import distinguishing_phrase
from seedsweep.studies.entries import spell

T = TypeVar("T")

MAX_LEADERBOARDS = 6
"""This many combinations of world and feature set get charts, spaced evenly through the study."""

_MAX_ROWS = 20
_MAX_EFFECTS = 12


class PolicyCharts:
    """The charts that compare the policies of one world and feature set at a time."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._metric = analysis.metric().name
        self._baseline = analysis.contrasts().baseline
        self._boards = _evenly_spaced(analysis.leaderboards, MAX_LEADERBOARDS)

    def differences(self) -> Iterator[Chart]:
        """Yields forest plots of the policies' differences from the baseline."""
        comparisons = self._analysis.comparisons([self._analysis.metric()])
        margin = self._analysis.margins.get(self._metric, 0)
        label = f"{self._metric} minus {self._baseline}'s"
        for board in self._boards:
            by_policy = {row["policy"]: row for row in board.own_rows(comparisons).to_dicts()}
            policies, remark = self._shortlist(board.policies, _MAX_ROWS)
            policies = [policy for policy in policies if policy in by_policy]
            if policies:
                rows = [by_policy[policy] for policy in policies]
                draw = partial(drawing.forest, rows=rows, margin=margin, label=label)
                title = self._title(f"Against {self._baseline}", board)
                yield Chart(title, rows_height(policies) + 0.3, draw, remark)

    def spreads(self) -> Iterator[Chart]:
        """Yields strip plots of the primary metric under each seed."""
        for board in self._boards:
            policies, remark = self._shortlist(board.policies, _MAX_ROWS)
            replicas = board.own_rows(self._analysis.replicas)
            values = {
                policy: replicas.filter(policy=policy)[self._metric].to_numpy()
                for policy in policies
            }
            draw = partial(drawing.spread, values=values, label=self._metric)
            yield Chart(self._title("Each seed", board), rows_height(policies), draw, remark)

    def curves(self) -> Iterator[Chart]:
        """Yields charts of each of the workload's curves, with a line for each policy."""
        manifest = self._analysis.manifest
        frames = read_curves(self._analysis.folder, manifest)
        for curve, points in zip(manifest.curves, frames, strict=True):
            for board in self._boards:
                if chart := self._curve_chart(curve, points, board):
                    yield chart

    def _curve_chart(self, curve: Curve, points: pl.DataFrame, board: Leaderboard) -> Chart | None:
        """Returns None if no policy of the leaderboard has the curve."""
        own_points = board.own_rows(points)
        with_points = set(own_points["policy"].unique())
        ranked = [policy for policy in board.policies if policy in with_points]
        policies, remark = self._shortlist(ranked, MAX_LINES)
        if not policies:
            return None
        # A policy keeps its style from chart to chart, if there are enough styles to go round.
        order = self._analysis.labels("policy")
        if len(order) > MAX_LINES:
            order = policies
        draw = partial(
            drawing.curves,
            bands={policy: self._band(own_points.filter(policy=policy)) for policy in policies},
            styles={policy: order.index(policy) for policy in policies},
            x_label=curve.x_label,
            y_label=curve.y,
            y_range=np.quantile(points.filter(world=board.world)["mean"], [0, 1]),
        )
        return Chart(self._title(curve.title, board), 2.5 + legend_height(policies), draw, remark)

    def _band(self, points: pl.DataFrame) -> Band:
        """Returns one policy's mean curve and its intervals, as far as every seed went.

        Beyond that, the seeds that are left are not a fair sample.
        """
        points = points.filter(pl.col("n") == pl.col("n").max())
        n = points["n"].to_numpy()
        mean = points["mean"].to_numpy()
        standard_error = points["std"].to_numpy() / np.sqrt(n)
        analysis = self._analysis
        below, above = critical_values(n, points["skewness"], analysis.level, analysis.method)
        low = mean - below * standard_error
        high = mean + above * standard_error
        return Band(points["x"].to_numpy(), mean, low, high)

    def _shortlist(self, ranked: list[str], limit: int) -> tuple[list[str], str]:
        """Returns the best policies and the baseline, and a remark if that isn't all of them."""
        if len(ranked) <= limit:
            return ranked, ""
        if self._baseline in ranked[limit:]:
            remark = f"The best {limit - 1} of {len(ranked):,}, and the baseline."
            return [*ranked[: limit - 1], self._baseline], remark
        return ranked[:limit], f"The best {limit} of {len(ranked):,}."

    def _title(self, title: str, board: Leaderboard) -> str:
        where = distinguishing_phrase(self._analysis, board)
        return f"{title}, {where}" if where else title


def effect_charts(analysis: Analysis) -> Iterator[Chart]:
    """Yields a chart of the primary metric against each parameter of the study's grids."""
    for effect in itertools.islice(effects(analysis), _MAX_EFFECTS):
        lines, remark_on_lines = _effect_lines(analysis, effect)
        if not lines:
            continue
        bands = {}
        for line in lines:
            rows = effect.rows.filter(line=line).select("x", "mean", "low", "high")
            bands[line] = Band(*rows.to_numpy().T)
        draw = partial(
            drawing.effect,
            bands=bands,
            ticks=[spell(value) for value in effect.values],
            x_label=effect.parameter,
            y_label=analysis.metric().name,
            is_numeric=are_numbers(effect.values),
        )
        remarks = []
        if effect.world:
            remarks.append(f"In {effect.world}.")
        if effect.averaged:
            remarks.append(f"Averaged over {' and '.join(effect.averaged)}.")
        if remark_on_lines:
            remarks.append(remark_on_lines)
        title = f"{effect.family}: {effect.parameter}"
        yield Chart(title, 2.3 + legend_height(lines), draw, " ".join(remarks))


def _effect_lines(analysis: Analysis, effect: Effect) -> tuple[list[str], str]:
    """Returns the lines to draw, and a remark if that isn't all of them."""
    means = effect.rows.group_by("line", maintain_order=True).agg(pl.mean("mean"))
    lines = means["line"].to_list()
    policies = analysis.labels("policy")
    if set(lines) <= set(policies):
        ranked = means.sort("mean", "line", descending=analysis.metric().better == "higher")
        best = ranked["line"].head(MAX_LINES).to_list()
        shown = [policy for policy in policies if policy in best]
        remark = f"The best {len(shown)} of {len(lines):,}."
    else:  # the lines are worlds, and no world is better than another
        shown = _evenly_spaced(lines, MAX_LINES)
        remark = f"Lines for {len(shown)} of {len(lines):,}."
    return shown, remark if len(shown) < len(lines) else ""


def picture_chart(picture: Picture) -> Chart:
    """Returns the chart of a picture that a world has described."""
    names = [str(x) for x in picture.x]
    series = dict(itertools.islice(picture.series.items(), _MAX_ROWS))
    if picture.kind == "shares":
        (values,) = series.values()
        row_count = len(names)
        height = rows_height(names[:_MAX_ROWS]) - 0.2
        draw = partial(drawing.shares, names=names[:_MAX_ROWS], values=values[:_MAX_ROWS])
    elif picture.kind == "lines":
        row_count = len(picture.series)
        height = 1.5 + legend_height(list(series))
        draw = partial(
            drawing.lines,
            x=picture.x,
            series=series,
            x_label=picture.title,
            y_label=picture.y_label,
            hide_zeros=picture.hide_zeros,
        )
    else:
        row_count = len(picture.series)
        height = rows_height(list(series)) + 0.3
        draw = partial(drawing.heat_map, columns=names, rows=series, limits=picture.value_range)
    remark = f"The first {_MAX_ROWS}." if row_count > _MAX_ROWS else ""
    return Chart(picture.title, height, draw, remark)


def _evenly_spaced(items: Sequence[T], limit: int) -> list[T]:
    """Returns up to `limit` of the items, from the first to the last."""
    indices = np.linspace(0, len(items) - 1, min(len(items), limit)).round().astype(int)
    return [items[index] for index in indices]
