"""The arms that a policy may choose in a round."""

from collections.abc import Collection
from typing import Any

import numba
from numba.extending import overload

from seedsweep_workloads.numerics.arrays import Booleans, Integers
from seedsweep_workloads.numerics.compiling import INLINED, compilable

Available = Integers | None
"""Their numbers in rising order, or None in a world where every arm always is available.

Compiled code knows which of the two it has, so such a world pays nothing.
"""


def each_available(available: Available, arms: int) -> Collection[int]:
    """Returns the available arms, of that many in all, for a loop or for `len`."""
    return range(arms) if available is None else available


@overload(each_available, strict=False, jit_options=INLINED)
def _compile_each_available(available: Any, arms: Any) -> Any:
    if available is numba.types.none:
        return lambda available, arms: range(arms)
    return lambda available, arms: available


@compilable
def any_available(available: Available, arms: int, draw: float) -> int:
    """Returns the available arm that a uniform draw between 0 and 1 picks."""
    if available is None:
        return int(draw * arms)
    return int(available[int(draw * len(available))])


@compilable
def is_available(available: Available, arm: int) -> bool:
    """Returns whether an arm that exists is available."""
    if available is None:
        return True
    is_found = False
    for other in available:
        is_found |= other == arm
    return is_found


@compilable
def fill_mask(available: Available, mask: Booleans) -> None:
    """Sets whether each arm is available. A mask of no length is left alone."""
    if len(mask):
        mask.fill(False)
        for arm in each_available(available, len(mask)):
            mask[arm] = True
