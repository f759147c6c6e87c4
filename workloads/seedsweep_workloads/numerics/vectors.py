"""Linear algebra for compiled policies. At their sizes a BLAS call costs more than it saves."""

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable


@compilable
def dot(a: Floats, b: Floats) -> float:
    """Returns aᵀb."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
