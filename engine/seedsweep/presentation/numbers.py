"""Figures in words, with as many digits as their intervals support."""

import math
from collections.abc import Mapping
from typing import Any

from seedsweep.studies.study import MAX_SEEDS


def format_interval(
    mean: float, low: float | None, high: float | None, n: int, sign: str = ""
) -> str:
    """The half-width has two significant digits, and the mean as many decimals."""
    if low is None or high is None or low == high:
        return f"{significant(mean, 4, sign)} ({'one seed' if n == 1 else 'no spread'})"
    if math.isinf(high - low):
        return f"{significant(mean, 4, sign)} (too few seeds)"
    decimals = _decimals((high - low) / 2, 2)
    if math.isclose(high - mean, mean - low, rel_tol=1e-6):
        return f"{mean:{sign},.{decimals}f} ± {high - mean:,.{decimals}f}"
    return "{} [{}, {}]".format(*(f"{each:{sign},.{decimals}f}" for each in (mean, low, high)))


def format_mean(row: Mapping[str, Any]) -> str:
    return format_interval(row["mean"], row["low"], row["high"], row["n"])


def format_difference(row: Mapping[str, Any]) -> str:
    if row["low"] is None and row["difference"] == 0 and row["n"] > 1:
        return "0 on every seed"
    return format_interval(row["difference"], row["low"], row["high"], row["n"], "+")


def format_seeds(needed: float) -> str:
    """An estimate, so two digits are plenty."""
    if needed > MAX_SEEDS:
        return f"over {MAX_SEEDS:,} seeds"
    step = 10 ** max(0, len(str(int(needed))) - 2)
    return f"about {math.ceil(needed / step) * step:,} seeds"


def format_level(level: float) -> str:
    return f"{100 * level:.10g}%"


def significant(value: float, digits: int, sign: str = "") -> str:
    return f"{value:{sign},.{_decimals(value, digits)}f}"


def _decimals(value: float, digits: int) -> int:
    rounded = float(f"{abs(value):.{digits}g}")
    return max(0, digits - 1 - math.floor(math.log10(rounded))) if value else 0
