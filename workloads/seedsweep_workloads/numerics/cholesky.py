"""Cholesky's factorisation Q = UᵀU, for matrices of a size at which LAPACK is mostly overhead.

A matrix is the upper triangle, in strips of eight columns: [strips, rows, lanes]. A strip is used
from row 0 down to the diagonal. On the diagonal, U holds the reciprocals of its values.
"""

import math

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.simd import LANES, broadcast, load, store

ROWS = 4
"""Taken at once. Their sums fill the registers, and a matrix has a multiple of this many."""


@compilable
def factorise(u: Floats) -> None:
    """Replaces Q by U. Row i of U is (Qᵢ − Σ Uₖᵢ·Uₖ) / Uᵢᵢ, over the rows k above it."""
    strips, rows, _ = u.shape
    for i in range(0, rows, ROWS):
        own, lane = i // LANES, i % LANES
        for strip in range(own, strips):
            top = LANES * rows * strip
            at = top + LANES * i
            a, b = load(u, at), load(u, at + LANES)
            c, d = load(u, at + 2 * LANES), load(u, at + 3 * LANES)
            for k in range(i):
                above = load(u, top + LANES * k)
                a = a - broadcast(u[own, k, lane]) * above
                b = b - broadcast(u[own, k, lane + 1]) * above
                c = c - broadcast(u[own, k, lane + 2]) * above
                d = d - broadcast(u[own, k, lane + 3]) * above
            for k, done in enumerate((a, b, c, d)):
                store(u, at + LANES * k, done)
        for row in range(i, i + ROWS):  # now the four among themselves
            pivot = u[own, row, row % LANES]
            for k in range(i, row):
                pivot -= u[own, k, row % LANES] ** 2
            scale = 1 / math.sqrt(pivot)
            for strip in range(own, strips):
                top = LANES * rows * strip
                rest = load(u, top + LANES * row)
                for k in range(i, row):
                    rest = rest - broadcast(u[own, k, row % LANES]) * load(u, top + LANES * k)
                store(u, top + LANES * row, rest * broadcast(scale))
            u[own, row, row % LANES] = scale


@compilable
def solve(u: Floats, x: Floats) -> None:
    """Replaces x by U⁻ᵀx, by forward substitution. x is padded to whole strips, with zeros."""
    strips, rows, _ = u.shape
    for strip in range(strips):
        first, top = LANES * strip, LANES * rows * strip
        even, odd = load(x, first), broadcast(0.0)
        for k in range(0, first, 2):
            even = even - broadcast(x[k]) * load(u, top + LANES * k)
            odd = odd - broadcast(x[k + 1]) * load(u, top + LANES * (k + 1))
        store(x, first, even + odd)
        for i in range(first, min(first + LANES, rows)):
            rest = x[i]
            for k in range(first, i):
                rest -= x[k] * u[strip, k, i - first]
            x[i] = rest * u[strip, i, i - first]
