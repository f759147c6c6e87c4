"""The windows of rounds over which curves are summed, so that no record grows with the rounds."""

from functools import cache
from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Integers, frozen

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
