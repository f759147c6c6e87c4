"""Cholesky's factorisation Q = LLᵀ, for matrices of a size at which LAPACK is mostly overhead.

A matrix is cut into panels of eight rows. Each column of a panel is one SIMD vector, and they lie
one after another, up to the diagonal. Below the last panel is a border: one more panel, each of
whose rows b becomes L⁻¹b.
"""

import math

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable, subroutine
from seedsweep_workloads.numerics.simd import LANES, Lanes, broadcast, fetch, load, store


@compilable
def panel_start(panel: int) -> int:
    """Returns where a panel starts, which is also the size of a matrix of so many panels."""
    return LANES * LANES * panel * (panel + 1) // 2


@subroutine
def factorise(matrices: Floats, reciprocals: Floats, panels: int, first_panel: int) -> None:
    """Replaces each Q by L, whose column j is (Qⱼ − Σ Lₖ·Lⱼₖ) / Lⱼⱼ over the columns k before it.

    Both arrays have a row for each matrix, and `reciprocals` gets each 1 / Lⱼⱼ. Panels before
    `first_panel` must be done already. So with `panels` for that, this only solves a new border.
    """
    for diagonal in range(panels):
        if diagonal >= first_panel:
            _finish_diagonal(matrices, reciprocals, diagonal)
        for each in range(len(matrices)):
            for panel in range(max(diagonal + 1, first_panel), panels + 1):
                _finish_square(matrices[each], reciprocals[each], panel, diagonal)


@compilable
def _finish_diagonal(matrices: Floats, reciprocals: Floats, diagonal: int) -> None:
    """Finishes a square on each matrix's diagonal. They take turns, so none waits for a pivot."""
    square = panel_start(diagonal) + LANES * LANES * diagonal
    if diagonal > 0:
        for matrix in matrices:
            for j, column in enumerate(_less_earlier_columns(matrix, diagonal, diagonal)):
                store(matrix, square + LANES * j, column)
    for j in range(LANES):
        at = square + LANES * j
        for each in range(len(matrices)):
            matrix = matrices[each]
            column, pivot = load(matrix, at), fetch(matrix, at + j)
            for k in range(j):
                factor = fetch(matrix, square + LANES * k + j)
                column = column - load(matrix, square + LANES * k) * broadcast(factor)
                pivot -= factor * factor
            reciprocal = reciprocals[each, LANES * diagonal + j] = 1 / math.sqrt(pivot)
            store(matrix, at, column * broadcast(reciprocal))


@compilable
def _finish_square(matrix: Floats, reciprocals: Floats, panel: int, diagonal: int) -> None:
    """Finishes the panel's square that lies below a finished one on the diagonal."""
    c0, c1, c2, c3, c4, c5, c6, c7 = _less_earlier_columns(matrix, panel, diagonal)
    for j in range(LANES):  # each column in turn is c0. What moves up behind the last is unused
        number = LANES * diagonal + j
        column = c0 * broadcast(fetch(reciprocals, number))
        store(matrix, panel_start(panel) + LANES * number, column)
        pivot = panel_start(diagonal) + LANES * number + j
        c0 = c1 - column * broadcast(fetch(matrix, pivot + 1))
        c1 = c2 - column * broadcast(fetch(matrix, pivot + 2))
        c2 = c3 - column * broadcast(fetch(matrix, pivot + 3))
        c3 = c4 - column * broadcast(fetch(matrix, pivot + 4))
        c4 = c5 - column * broadcast(fetch(matrix, pivot + 5))
        c5 = c6 - column * broadcast(fetch(matrix, pivot + 6))
        c6 = c7 - column * broadcast(fetch(matrix, pivot + 7))


@compilable
def _less_earlier_columns(matrix: Floats, panel: int, diagonal: int) -> tuple[Lanes, ...]:
    """Returns a square's eight columns, less the terms from the columns to the left of it."""
    own, pivots = panel_start(panel), panel_start(diagonal)
    at = own + LANES * LANES * diagonal
    c0, c1 = load(matrix, at), load(matrix, at + LANES)
    c2, c3 = load(matrix, at + 2 * LANES), load(matrix, at + 3 * LANES)
    c4, c5 = load(matrix, at + 4 * LANES), load(matrix, at + 5 * LANES)
    c6, c7 = load(matrix, at + 6 * LANES), load(matrix, at + 7 * LANES)
    for k in range(LANES * diagonal):
        column, row = load(matrix, own + LANES * k), pivots + LANES * k
        c0 = c0 - column * broadcast(fetch(matrix, row))
        c1 = c1 - column * broadcast(fetch(matrix, row + 1))
        c2 = c2 - column * broadcast(fetch(matrix, row + 2))
        c3 = c3 - column * broadcast(fetch(matrix, row + 3))
        c4 = c4 - column * broadcast(fetch(matrix, row + 4))
        c5 = c5 - column * broadcast(fetch(matrix, row + 5))
        c6 = c6 - column * broadcast(fetch(matrix, row + 6))
        c7 = c7 - column * broadcast(fetch(matrix, row + 7))
    return c0, c1, c2, c3, c4, c5, c6, c7
