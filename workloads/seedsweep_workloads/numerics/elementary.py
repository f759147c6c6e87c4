"""tanh and exp for a whole vector. The C library's take one number at a time."""

import math
from typing import Any

import numpy as np

from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.simd import Lanes, broadcast, maximum, minimum, where_positive

# Lambert's continued fraction x/(1 + x²/(3 + x²/(5 + …))), cut off at a depth and multiplied out.
# The odd powers of x are its numerator's, and the even ones its denominator's.
_DEPTH = 11
_FRACTION = [2**k * math.comb(_DEPTH, k) / math.perm(2 * _DEPTH, k) for k in range(_DEPTH + 1)]
_NUMERATOR = tuple(map(np.float32, _FRACTION[1::2]))
_DENOMINATOR = tuple(map(np.float32, _FRACTION[::2]))
_SATURATED = np.float32(7.6)  # beyond which the fraction would pass 1

_TAYLOR = tuple(1 / math.factorial(power) for power in range(7))
_SQUARINGS = 8


@compilable
def tanh(x: Lanes) -> Lanes:
    """Returns the hyperbolic tangent of each float32, to within 10⁻⁶. NaN stays NaN."""
    x = minimum(broadcast(_SATURATED), maximum(broadcast(-_SATURATED), x))
    value: Lanes = x * _polynomial(_NUMERATOR, x * x) / _polynomial(_DENOMINATOR, x * x)
    return value


@compilable
def exp_of_negative(x: Lanes) -> Lanes:
    """Returns eˣ for each float64 up to 0, to within 10⁻¹³. Below −256, it gives 0.

    It is Taylor's series for a small part of x, squared again and again.
    """
    part = maximum(broadcast(-1.0), x * broadcast(0.5**_SQUARINGS))
    value = _polynomial(_TAYLOR, part)
    for _ in range(_SQUARINGS):
        value = value * value
    return where_positive(part + broadcast(1.0), value)


@compilable
def _polynomial(coefficients: tuple[Any, ...], x: Lanes) -> Lanes:
    """Takes the coefficients from the constant term up."""
    value = broadcast(coefficients[-1])
    for power in range(len(coefficients) - 2, -1, -1):
        value = value * x + broadcast(coefficients[power])
    return value
