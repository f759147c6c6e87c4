"""The kinds of chart. Each is one small panel, so that it stays readable on a phone.

Nothing is told by colour alone: lines also differ in dashes, and points in shape.
"""

import io
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

# Okabe and Ito's palette, less its yellow, which is faint on white.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_DASHES: list[Any] = [
    "-",
    (0, (5, 2)),
    (0, (1, 1.3)),
    (0, (6, 1.5, 1, 1.5)),
    (0, (2.5, 1.2)),
    (0, (9, 2)),
]
_MARKERS = "osD^vP"
_GREY = "#666666"
_VERDICTS = {
    "better": {"color": _COLOURS[0], "marker": "o"},
    "worse": {"color": _COLOURS[1], "marker": "X"},
    "equivalent": {"color": _COLOURS[2], "marker": "s"},
    "identical": {"color": _COLOURS[6], "marker": "D"},
    "undecided": {"color": _GREY, "marker": "o", "markerfacecolor": "white"},
}
_WIDTH = 4.0  # inches: a phone's screen, or one column of a paper
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a label with two dollar signs is no formula
    "svg.fonttype": "none",
    "svg.hashsalt": "seedsweep",
    "pdf.fonttype": 42,
}

MOST_LINES = len(_DASHES)


class Chart(NamedTuple):
    title: str
    height: float  # inches
    draw: Callable[[Axes], None]
    remark: str = ""

    def save(self, kind: str, alone: bool = False) -> bytes:
        """As `svg`, `pdf` or `png`. The settings of the user's own plots have no effect on it.

        One that is to stand `alone`, with no page around it, carries its remark.
        """
        file = io.BytesIO()
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has other fonts
            figure = Figure((_WIDTH, self.height), dpi=200, layout="constrained")
            self.draw(figure.add_subplot())
            if alone and self.remark:
                figure.suptitle(textwrap.fill(self.remark, 64), fontsize=8, color=_GREY)
            undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
            figure.savefig(file, format=kind, metadata=undated)
        return file.getvalue()


class Band(NamedTuple):
    x: ArrayLike
    mean: ArrayLike
    low: ArrayLike
    high: ArrayLike


def rows_height(labels: Sequence[str]) -> float:
    lines = max((_wrapped(label).count("\n") for label in labels), default=0)
    return 0.6 + len(labels) * (0.22 + 0.12 * lines)


def legend_height(labels: Sequence[str]) -> float:
    return 0.2 * -(-len(labels) // _legend_columns(labels))


def forest(axes: Axes, rows: Sequence[Mapping[str, Any]], margin: float, label: str) -> None:
    axes.axvline(0, color="black", linewidth=0.8)
    if margin:
        axes.axvspan(-margin, margin, color=_GREY, alpha=0.15, linewidth=0)
    handles = {}
    for place, row in enumerate(rows):
        style: dict[str, Any] = _VERDICTS[row["verdict"]]
        if row["low"] is not None:
            axes.plot([row["low"], row["high"]], [place, place], color=style["color"])
        (handles[row["verdict"]],) = axes.plot(
            row["difference"], place, linestyle="", markersize=5.5, **style
        )
    _name_rows(axes, [row["policy"] for row in rows], label)
    _legend(axes, {verdict: handles[verdict] for verdict in _VERDICTS if verdict in handles}, 4)


def spread(axes: Axes, values: Mapping[str, ArrayLike], label: str) -> None:
    for place, each in enumerate(map(np.asarray, values.values())):
        least, first, median, third, most = np.quantile(each, [0, 0.25, 0.5, 0.75, 1])
        jitter = (np.arange(len(each[:60])) * 0.618 % 1 - 0.5) * 0.5
        axes.plot(
            each[:60],
            place + jitter,
            ".",
            color=_COLOURS[0],
            alpha=0.45,
            markersize=4,
            markeredgewidth=0,
        )
        axes.plot([least, most], [place, place], color="black", linewidth=0.5)
        axes.plot(
            [first, third], [place, place], color="black", linewidth=2.2, solid_capstyle="butt"
        )
        axes.plot(median, place, "|", color="black", markersize=9)
    _name_rows(axes, list(values), label)


def curves(
    axes: Axes,
    bands: Mapping[str, Band],
    styles: Mapping[str, int],
    x: str,
    y: str,
    ends: ArrayLike,
) -> None:
    """The vertical axis takes in `ends`, so that charts side by side can share a scale."""
    axes.update_datalim(np.column_stack([[0, 0], ends]), updatex=False)
    handles = {}
    for name, band in bands.items():
        colour, is_point = _COLOURS[styles[name]], np.size(band.x) == 1
        line = {"color": colour, "linestyle": _DASHES[styles[name]], "marker": "o" * is_point}
        (handles[name],) = axes.plot(band.x, band.mean, linewidth=1.4, **line)
        axes.fill_between(band.x, band.low, band.high, color=colour, alpha=0.18, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _finish_lines(axes, handles, x, y)


def effect(
    axes: Axes, bands: Mapping[str, Band], ticks: Sequence[str], x: str, y: str, is_joined: bool
) -> None:
    """The values are evenly spaced, whatever their sizes. Names have nothing between them."""
    handles = {}
    for index, (name, band) in enumerate(bands.items()):
        dashes = _DASHES[index] if is_joined else ""
        places = np.add(band.x, 0 if is_joined else 0.08 * (index - (len(bands) - 1) / 2))
        line: Any = {"color": _COLOURS[index], "linestyle": dashes, "marker": _MARKERS[index]}
        (handles[name],) = axes.plot(places, band.mean, linewidth=1.2, markersize=4, **line)
        axes.vlines(places, band.low, band.high, color=_COLOURS[index], linewidth=1)
    if not is_joined:
        axes.set_xlim(-0.5, len(ticks) - 0.5)
    step = 1 + sum(len(tick) + 2 for tick in ticks) // 48
    axes.set_xticks(range(len(ticks))[::step], [_wrapped(tick, 12) for tick in ticks[::step]])
    _finish_lines(axes, handles if len(handles) > 1 else {}, x, y)


def shares(axes: Axes, names: Sequence[str], values: Sequence[float]) -> None:
    axes.barh(range(len(names)), values, 0.65, color=_COLOURS[0])
    _name_rows(axes, names, "")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def memberships(axes: Axes, x: ArrayLike, sets: Mapping[str, list[float]], label: str) -> None:
    handles = {}
    for index, (name, y) in enumerate(sets.items()):
        colour, dashes = _COLOURS[index % len(_COLOURS)], _DASHES[index % len(_DASHES)]
        near = np.convolve(np.pad(y, 1), np.ones(3), "valid") > 0  # no line along the floor
        (handles[name],) = axes.plot(
            x, np.where(near, y, np.nan), color=colour, linestyle=dashes, linewidth=1.4
        )
    _finish_lines(axes, handles, label, "membership")


def grid(axes: Axes, columns: Sequence[str], rows: Mapping[str, Sequence[float]]) -> None:
    values = np.array(list(rows.values()))
    axes.pcolor(
        np.arange(len(columns)), np.arange(len(rows)), values, cmap="Blues", vmin=0, vmax=1.3
    )
    for (row, column), value in np.ndenumerate(values if len(columns) <= 8 else values[:0]):
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=8)
    axes.set_xticks(
        range(len(columns)), map(_wrapped, columns), rotation=35, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(range(len(rows)), map(_wrapped, rows))
    axes.invert_yaxis()


def _name_rows(axes: Axes, names: Sequence[str], label: str) -> None:
    axes.set_yticks(range(len(names)), map(_wrapped, names))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_xlabel(_wrapped(label, 34))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.tick_params("y", length=0)
    axes.grid(axis="x", alpha=0.25)
    axes.set_axisbelow(True)


def _finish_lines(axes: Axes, handles: Mapping[str, Any], x: str, y: str) -> None:
    axes.set(xlabel=x, ylabel=y)
    axes.grid(axis="y", alpha=0.25)
    if handles:
        _legend(axes, handles, _legend_columns(list(handles)))


def _legend(axes: Axes, handles: Mapping[str, Any], columns: int) -> None:
    names = [_wrapped(name, 52) for name in handles]
    spacing = {"columnspacing": 1, "handletextpad": 0.4, "handlelength": 1 if columns > 3 else 2.6}
    axes.figure.legend(
        list(handles.values()), names, loc="outside lower center", ncols=columns, **spacing
    )


def _legend_columns(labels: Sequence[str]) -> int:
    return max(1, min(3, 58 // (8 + max(map(len, labels), default=0))))


def _wrapped(text: str, width: int = 24) -> str:
    return textwrap.fill(text, width, max_lines=3, placeholder="…")
