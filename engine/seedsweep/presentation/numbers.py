"""Numbers as text, with as many digits as their intervals support."""

import math
from collections.abc import Mapping
from typing import Any

from seedsweep.studies.study import MAX_SEEDS


def format_interval(
    mean: float, low: float | None, high: float | None, n: int, sign: str = ""
) -> str:
    """Returns "mean ± half-width", or "mean [low, high]" if the interval isn't symmetric.

    The half-width has two significant digits, and the other numbers as many decimals as it has.
    With a `sign` of "+", positive numbers show theirs.
    """
    if low is None or high is None or low == high:
        reason = "one seed" if n == 1 else "no spread"
        return f"{format_significant(mean, 4, sign)} ({reason})"
    if math.isinf(high - low):
        return f"{format_significant(mean, 4, sign)} (too few seeds)"
    decimals = _decimals((high - low) / 2, 2)
    spec = f"{sign},.{decimals}f"
    if math.isclose(high - mean, mean - low, rel_tol=1e-6):
        return f"{mean:{spec}} ± {high - mean:,.{decimals}f}"
    return f"{mean:{spec}} [{low:{spec}}, {high:{spec}}]"


def format_mean(row: Mapping[str, Any]) -> str:
    """Returns the mean and interval of a row of the summary."""
    return format_interval(row["mean"], row["low"], row["high"], row["n"])


def format_difference(row: Mapping[str, Any]) -> str:
    """Returns the difference and interval of a row of the comparisons."""
    if row["low"] is None and row["difference"] == 0 and row["n"] > 1:
        return "0 on every seed"
    return format_interval(row["difference"], row["low"], row["high"], row["n"], "+")


def partial_count(n: int, seeds: int) -> str:
    """Returns " (n = 3)" to put after a figure that rests on only some of the seeds, or else "".

    A figure from one seed already says so.
    """
    return f" (n = {n:,})" if 1 < n < seeds else ""


def format_seeds(needed: float) -> str:
    """Returns an estimated number of seeds in words, rounded up to two significant digits."""
    if needed > MAX_SEEDS:
        return f"over {MAX_SEEDS:,} seeds"
    step = 10 ** max(0, len(str(int(needed))) - 2)
    return f"about {math.ceil(needed / step) * step:,} seeds"


def format_level(level: float) -> str:
    """Returns a confidence level as a percentage."""
    return f"{100 * level:.10g}%"


def format_significant(value: float, digits: int, sign: str = "") -> str:
    """Returns the value with at least that many significant digits, and no exponent."""
    return f"{value:{sign},.{_decimals(value, digits)}f}"


def _decimals(value: float, digits: int) -> int:
    """Returns how many decimals show that many significant digits of the value."""
    if value == 0:
        return 0
    rounded = float(f"{abs(value):.{digits}g}")
    return max(0, digits - 1 - math.floor(math.log10(rounded)))
