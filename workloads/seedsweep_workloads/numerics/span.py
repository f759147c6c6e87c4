"""An orthonormal basis for the contexts that a policy has met, found as they come.

A category's columns add up to the intercept, so contexts fill only part of their space. A ridge
model gives the same scores in any orthonormal basis of that part, and has less to do there.
"""

import math
from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable, subroutine
from seedsweep_workloads.numerics.simd import (
    LANES,
    Lanes,
    aligned_zeros,
    broadcast,
    fetch,
    load,
    padded,
    store,
    total,
)
from seedsweep_workloads.numerics.vectors import dot

_ROUNDING = 1e-11  # a smaller share of a context's length is no new direction


class Span(NamedTuple):
    """The basis so far. Its vectors are padded to whole SIMD vectors."""

    rank: Integers  # [1]
    basis: Floats  # [dim, columns]: `rank` rows, and then zeros
    transposed: Floats  # [dim, columns]: the same, with a column for each vector
    coordinates: Floats  # of the latest context. They are zero from `rank` on
    # Room to work in
    residual: Floats
    weights: Floats


def empty_span(dim: int) -> Span:
    """Returns the span of no context."""
    basis, transposed = aligned_zeros(2, dim, padded(dim))
    return Span(np.zeros(1, np.int64), basis, transposed, *aligned_zeros(3, padded(dim)))


@subroutine
def project(span: Span, x: Floats) -> None:
    """Sets `coordinates` to those of x. If x leaves the span, the basis grows (Gram-Schmidt)."""
    for i in range(len(x)):
        span.residual[i], span.coordinates[i] = x[i], 0.0
    negligible = _ROUNDING**2 * dot(x, x)
    for _ in range(2):  # the second time takes out the first's rounding
        square = _remove_projection(span)
        if square <= negligible or span.rank[0] == len(x):
            return
    length = math.sqrt(square)
    for i in range(len(x)):
        span.basis[span.rank[0], i] = span.transposed[i, span.rank[0]] = span.residual[i] / length
    span.coordinates[span.rank[0]] = length
    span.rank[0] += 1


@compilable
def _remove_projection(span: Span) -> float:
    """Moves what the basis explains of `residual` into `coordinates`. Returns the rest's square."""
    rank, columns = span.rank[0], len(span.residual)
    for j in range(0, rank, LANES):
        weights = _combination(span.residual, span.transposed, len(span.transposed), j)
        store(span.weights, j, weights)
        store(span.coordinates, j, load(span.coordinates, j) + weights)
    squares = broadcast(0.0)
    for j in range(0, columns, LANES):
        rest = load(span.residual, j) - _combination(span.weights, span.basis, rank, j)
        store(span.residual, j, rest)
        squares = squares + rest * rest
    return total(squares)


@compilable
def _combination(weights: Floats, matrix: Floats, rows: int, column: int) -> Lanes:
    """Returns one vector's worth of the weighted sum of the matrix's first rows."""
    sums = broadcast(0.0)
    for row in range(rows):
        sums = sums + broadcast(fetch(weights, row)) * load(matrix, row * matrix.shape[1] + column)
    return sums
