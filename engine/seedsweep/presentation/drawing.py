"""The kinds of chart. Each is one small panel, so that it stays readable on a phone.

Nothing is told by colour alone: lines also differ in dashes, and points in shape.
"""

import io
import math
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
_VERDICT_STYLES: dict[str, dict[str, Any]] = {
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

_NO_DATE: dict[str, dict[str, Any]] = {  # so that the same chart is always the same bytes
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_MAX_COLUMNS_WITH_NUMBERS = 8  # in a heat map

MAX_LINES = len(_DASHES)
"""How many lines one chart can tell apart."""

MAX_DOTS = 60
"""How many of a row's values a strip plot draws as dots."""


class Chart(NamedTuple):
    """A chart that is drawn only when it is saved."""

    title: str
    height: float  # inches
    draw: Callable[[Axes], None]
    remark: str = ""  # what it leaves out, or averages over

    def save(self, format: str, standalone: bool = False) -> bytes:
        """Returns it as an `svg`, `pdf` or `png` file, whatever the user's Matplotlib settings.

        A standalone chart has no page around it to show its remark, so that is drawn in.
        """
        file = io.BytesIO()
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has other fonts
            figure = Figure((_WIDTH, self.height), dpi=200, layout="constrained")
            self.draw(figure.add_subplot())
            if standalone and self.remark:
                figure.suptitle(textwrap.fill(self.remark, 64), fontsize=8, color=_GREY)
            figure.savefig(file, format=format, metadata=_NO_DATE.get(format))
        return file.getvalue()


class Band(NamedTuple):
    """A line of means, with a confidence interval at each point."""

    x: ArrayLike
    mean: ArrayLike
    low: ArrayLike
    high: ArrayLike


def rows_height(labels: Sequence[str]) -> float:
    """Returns the height, in inches, of a chart with a row for each label."""
    extra_lines = max((_wrapped(label).count("\n") for label in labels), default=0)
    return 0.6 + len(labels) * (0.22 + 0.12 * extra_lines)


def legend_height(labels: Sequence[str]) -> float:
    """Returns the height, in inches, of a legend of these labels."""
    return 0.2 * math.ceil(len(labels) / _legend_columns(labels))


def forest(axes: Axes, rows: Sequence[Mapping[str, Any]], margin: float, label: str) -> None:
    """Draws a forest plot: each comparison's difference and interval, styled by its verdict."""
    axes.axvline(0, color="black", linewidth=0.8)
    if margin:
        axes.axvspan(-margin, margin, color=_GREY, alpha=0.15, linewidth=0)
    handles = {}
    for y, row in enumerate(rows):
        style = _VERDICT_STYLES[row["verdict"]]
        if row["low"] is not None:
            axes.plot([row["low"], row["high"]], [y, y], color=style["color"])
        (point,) = axes.plot(row["difference"], y, linestyle="", markersize=5.5, **style)
        handles[row["verdict"]] = point
    _label_rows(axes, [row["policy"] for row in rows], label)
    in_order = {verdict: handles[verdict] for verdict in _VERDICT_STYLES if verdict in handles}
    _legend(axes, in_order, columns=4)


def spread(axes: Axes, values: Mapping[str, ArrayLike], label: str) -> None:
    """Draws a strip plot: each row's first values as dots, and the quartiles and range of all."""
    for y, row in enumerate(map(np.asarray, values.values())):
        dots = row[:MAX_DOTS]
        # Steps of the golden ratio scatter the dots evenly, and the same way every time.
        jitter = (np.arange(len(dots)) * 0.618 % 1 - 0.5) * 0.5
        axes.plot(
            dots, y + jitter, ".", color=_COLOURS[0], alpha=0.45, markersize=4, markeredgewidth=0
        )
        lowest, q1, median, q3, highest = np.quantile(row, [0, 0.25, 0.5, 0.75, 1])
        axes.plot([lowest, highest], [y, y], color="black", linewidth=0.5)
        axes.plot([q1, q3], [y, y], color="black", linewidth=2.2, solid_capstyle="butt")
        axes.plot(median, y, "|", color="black", markersize=9)
    _label_rows(axes, list(values), label)


def curves(
    axes: Axes,
    bands: Mapping[str, Band],
    styles: Mapping[str, int],
    x_label: str,
    y_label: str,
    y_range: ArrayLike,
) -> None:
    """Draws each band as a line with shading, in the style of that number.

    The vertical axis includes `y_range`, so that charts side by side can share a scale.
    """
    axes.update_datalim(np.column_stack([[0, 0], y_range]), updatex=False)
    handles = {}
    for name, band in bands.items():
        colour = _COLOURS[styles[name]]
        dashes = _DASHES[styles[name]]
        marker = "o" if np.size(band.x) == 1 else ""  # a line of one point would be invisible
        (handles[name],) = axes.plot(
            band.x, band.mean, color=colour, linestyle=dashes, linewidth=1.4, marker=marker
        )
        axes.fill_between(band.x, band.low, band.high, color=colour, alpha=0.18, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _label_lines(axes, handles, x_label, y_label)


def effect(
    axes: Axes,
    bands: Mapping[str, Band],
    ticks: Sequence[str],
    x_label: str,
    y_label: str,
    is_numeric: bool,
) -> None:
    """Draws means with error bars at each value of a parameter.

    The values are evenly spaced, whatever their sizes. Only numeric ones are joined by lines.
    """
    handles = {}
    for index, (name, band) in enumerate(bands.items()):
        if is_numeric:
            dashes = _DASHES[index]
            offset = 0.0
        else:  # the points stand side by side
            dashes = ""
            offset = 0.08 * (index - (len(bands) - 1) / 2)
        x = np.add(band.x, offset)
        style: Any = {"color": _COLOURS[index], "linestyle": dashes, "marker": _MARKERS[index]}
        (handles[name],) = axes.plot(x, band.mean, linewidth=1.2, markersize=4, **style)
        axes.vlines(x, band.low, band.high, color=_COLOURS[index], linewidth=1)
    if not is_numeric:
        axes.set_xlim(-0.5, len(ticks) - 0.5)
    step = 1 + sum(len(tick) + 2 for tick in ticks) // 48  # about 48 characters fit on the axis
    axes.set_xticks(range(0, len(ticks), step), [_wrapped(tick, 12) for tick in ticks[::step]])
    _label_lines(axes, handles if len(handles) > 1 else {}, x_label, y_label)


def shares(axes: Axes, names: Sequence[str], values: Sequence[float]) -> None:
    """Draws a bar for each share, on an axis of percentages."""
    axes.barh(range(len(names)), values, 0.65, color=_COLOURS[0])
    _label_rows(axes, names, "")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def lines(
    axes: Axes,
    x: ArrayLike,
    series: Mapping[str, Sequence[float]],
    x_label: str,
    y_label: str,
    hide_zeros: bool,
) -> None:
    """Draws a line for each series. `hide_zeros` leaves out the parts that lie along y = 0."""
    handles = {}
    for index, (name, values) in enumerate(series.items()):
        y = np.array(values)
        if hide_zeros:
            # A zero beside another value stays, so that the line comes down to it.
            is_nonzero = np.pad(y != 0, 1)
            y = np.where(is_nonzero[:-2] | is_nonzero[1:-1] | is_nonzero[2:], y, np.nan)
        colour = _COLOURS[index % len(_COLOURS)]
        dashes = _DASHES[index % len(_DASHES)]
        (handles[name],) = axes.plot(x, y, color=colour, linestyle=dashes, linewidth=1.4)
    _label_lines(axes, handles, x_label, y_label)


def heat_map(
    axes: Axes,
    columns: Sequence[str],
    rows: Mapping[str, Sequence[float]],
    limits: tuple[float, float] | None,
) -> None:
    """Draws a table of values in shades of blue, over `limits` or else over their own range."""
    values = np.array(list(rows.values()))
    low, high = limits or (values.min(), values.max())
    span = high - low if high > low else 1.0
    darkest = low + 1.3 * span  # beyond every value, so that black text can be read on them all
    x, y = np.arange(len(columns)), np.arange(len(rows))
    axes.pcolor(x, y, values, cmap="Blues", vmin=low, vmax=darkest)
    if len(columns) <= _MAX_COLUMNS_WITH_NUMBERS:
        decimals = max(0, 2 - round(math.log10(span)))  # to about a hundredth of the span
        for (row, column), value in np.ndenumerate(values):
            axes.text(column, row, f"{value:.{decimals}f}", ha="center", va="center", fontsize=8)
    axes.set_xticks(x, map(_wrapped, columns), rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(y, map(_wrapped, rows))
    axes.invert_yaxis()


def _label_rows(axes: Axes, names: Sequence[str], x_label: str) -> None:
    """Sets up the axes of a chart that has a row for each name, with the first on top."""
    axes.set_yticks(range(len(names)), map(_wrapped, names))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_xlabel(_wrapped(x_label, 34))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.tick_params("y", length=0)
    axes.grid(axis="x", alpha=0.25)
    axes.set_axisbelow(True)


def _label_lines(axes: Axes, handles: Mapping[str, Any], x_label: str, y_label: str) -> None:
    """Sets up the axes of a chart of lines, with a legend of any `handles`."""
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(axis="y", alpha=0.25)
    if handles:
        _legend(axes, handles, _legend_columns(list(handles)))


def _legend(axes: Axes, handles: Mapping[str, Any], columns: int) -> None:
    axes.figure.legend(
        list(handles.values()),
        [_wrapped(name, 52) for name in handles],
        loc="outside lower center",
        ncols=columns,
        columnspacing=1,
        handletextpad=0.4,
        handlelength=1 if columns > 3 else 2.6,
    )


def _legend_columns(labels: Sequence[str]) -> int:
    """Returns how many fit, up to 3. A chart is 58 characters wide, and a line's sample takes 8."""
    longest = max(map(len, labels), default=0)
    return max(1, min(3, 58 // (8 + longest)))


def _wrapped(text: str, width: int = 24) -> str:
    return textwrap.fill(text, width, max_lines=3, placeholder="…")
