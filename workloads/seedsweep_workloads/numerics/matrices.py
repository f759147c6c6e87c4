"""Products of float32 matrices, at sizes where a BLAS call would mostly pack and dispatch.

Columns are padded to whole cache lines. No sum's order depends on the width of a strip, so CPUs
with and without AVX-512 get the same bits.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import lower_builtin, type_callable
from numba.np.arrayobj import populate_array

from seedsweep_workloads.numerics.arrays import Singles
from seedsweep_workloads.numerics.compiling import compilable, has_avx512, subroutine
from seedsweep_workloads.numerics.simd import LINE, broadcast, load, store, transpose_square

# Eight rows of this many sums take half of the CPU's vector registers.
_WIDE, _NARROW = (2 * LINE, LINE) if has_avx512() else (LINE // 2, LINE // 2)


@subroutine
def multiply(a: Singles, b: Singles, product: Singles) -> None:
    """Sets `product` to a·b. Rows and columns of `a` beyond those that are needed are ignored."""
    columns = product.shape[1]
    in_wide_strips = columns - columns % _WIDE
    for column in range(0, in_wide_strips, _WIDE):
        _wide_strip(a, b, product, column)
    for column in range(in_wide_strips, columns, _NARROW):
        _narrow_strip(a, b, product, column)


def _strip_of(width: int) -> Callable[[Singles, Singles, Singles, int], None]:
    """Returns a function that works out so many of a product's columns, from a given one on."""

    def strip(a: Singles, b: Singles, product: Singles, column: int) -> None:
        rows, columns = product.shape
        zero = broadcast(np.float32(0), width)
        for group in range(rows // 8):
            i = 8 * group
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = zero
            for k in range(len(b)):
                lanes = load(b, k * columns + column, width)
                s0 = s0 + broadcast(a[i, k], width) * lanes
                s1 = s1 + broadcast(a[i + 1, k], width) * lanes
                s2 = s2 + broadcast(a[i + 2, k], width) * lanes
                s3 = s3 + broadcast(a[i + 3, k], width) * lanes
                s4 = s4 + broadcast(a[i + 4, k], width) * lanes
                s5 = s5 + broadcast(a[i + 5, k], width) * lanes
                s6 = s6 + broadcast(a[i + 6, k], width) * lanes
                s7 = s7 + broadcast(a[i + 7, k], width) * lanes
            at = i * columns + column
            store(product, at, s0)
            store(product, at + columns, s1)
            store(product, at + 2 * columns, s2)
            store(product, at + 3 * columns, s3)
            store(product, at + 4 * columns, s4)
            store(product, at + 5 * columns, s5)
            store(product, at + 6 * columns, s6)
            store(product, at + 7 * columns, s7)
        for i in range(rows - rows % 8, rows):  # a row alone has four sums, so that none waits
            s0 = s1 = s2 = s3 = zero
            for group in range(len(b) // 4):
                k, at = 4 * group, 4 * group * columns + column
                s0 = s0 + broadcast(a[i, k], width) * load(b, at, width)
                s1 = s1 + broadcast(a[i, k + 1], width) * load(b, at + columns, width)
                s2 = s2 + broadcast(a[i, k + 2], width) * load(b, at + 2 * columns, width)
                s3 = s3 + broadcast(a[i, k + 3], width) * load(b, at + 3 * columns, width)
            for k in range(len(b) - len(b) % 4, len(b)):
                s0 = s0 + broadcast(a[i, k], width) * load(b, k * columns + column, width)
            store(product, i * columns + column, (s0 + s1) + (s2 + s3))

    return compilable(strip)


_wide_strip, _narrow_strip = _strip_of(_WIDE), _strip_of(_NARROW)


@compilable
def transpose(matrix: Singles, transposed: Singles) -> None:
    """Sets `transposed` to the transpose of `matrix`. The rows of both are padded too."""
    rows, columns = matrix.shape
    for row in range(0, rows, LINE):
        for column in range(0, columns, LINE):
            transpose_square(
                matrix, row * columns + column, columns, transposed, column * rows + row, rows
            )


def matrix_at(vector: Singles, start: int, rows: int, columns: int) -> Singles:
    """Returns a part of a vector as a matrix. Numba's `reshape` takes longer than a small layer."""
    return vector[start : start + rows * columns].reshape(rows, columns)


def _view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector, start, rows, columns = arguments
    source = context.make_array(signature.args[0])(context, builder, vector)
    matrix = context.make_array(signature.return_type)(context, builder)
    data, size = builder.gep(source.data, [start]), source.itemsize
    populate_array(matrix, data, [rows, columns], [builder.mul(columns, size), size], size, None)
    return matrix._getvalue()


type_callable(matrix_at)(lambda _: lambda vector, start, rows, columns: vector.copy(ndim=2))
lower_builtin(matrix_at, numba.types.Array, *3 * [numba.types.Integer])(_view)
