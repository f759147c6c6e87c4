"""Linear algebra for compiled policies. At their sizes a BLAS call costs more than it saves."""

from typing import Any

from numpy.typing import NDArray

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import always_compiled, compilable


@compilable
def dot(a: Floats, b: Floats) -> float:
    """Returns aᵀb."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@always_compiled
def copy_into(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Copies a vector to the start of another, which may be longer or of another precision."""
    for i in range(len(source)):
        target[i] = source[i]
