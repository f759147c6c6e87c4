"""The windows of rounds over which curves are summed, so that no record grows with the rounds."""

from functools import cache
from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats, Integers, frozen
from seedsweep_workloads.numerics.compiling import compiled

CURVE_POINTS = 100


class Windows(NamedTuple):
    """Up to `CURVE_POINTS` stretches of nearly equal length."""

    ends: Integers  # the last round of each, counting from 1
    lengths: Integers
    final: slice  # those that make up the last tenth of the rounds
    final_rounds: int


@cache
def windows_of(rounds: int) -> Windows:
    """Cuts that many rounds into windows."""
    edges = np.unique(np.arange(CURVE_POINTS + 1) * rounds // CURVE_POINTS)
    before_final = rounds * 9 // 10  # which is one of the edges
    final = slice(int(np.searchsorted(edges, before_final)), None)
    return Windows(frozen(edges[1:]), frozen(np.diff(edges)), final, rounds - before_final)


def add_by_window(values: Floats, start: int, windows: Windows, totals: Floats) -> None:
    """Adds the values of the rounds after `start` to the first row of [replicas, windows] totals.

    Those that lie past the last round go on into the next row.
    """
    _add(values, start, windows.ends, totals)


@compiled
def _add(values: Floats, start: int, ends: Integers, totals: Floats) -> None:
    replica, window = 0, int(np.searchsorted(ends, start, "right"))
    total, number = totals[replica, window], start
    for value in values:
        if number == ends[window]:
            totals[replica, window] = total
            window += 1
            if window == len(ends):
                replica, window, number = replica + 1, 0, 0
            total = totals[replica, window]
        total, number = total + value, number + 1
    totals[replica, window] = total
