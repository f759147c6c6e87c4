"""Rows of a sparse matrix, made dense on the device.

Dense rows give a step fixed shapes, which a CUDA graph needs, and a fixed order for its sums.
"""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from seedsweep_workloads.gpu.device import FUSED, device, to_device
from seedsweep_workloads.numerics.sparse import Sparse

TILES = {"ROWS": 32, "ENTRIES": 64}


class SparseRows:
    """A CSR matrix on the device. No column may be in a row twice."""

    def __init__(self, matrix: Sparse) -> None:
        self.width = matrix.shape[1]
        self._starts = to_device(matrix.indptr.astype(np.int64))
        self._columns = to_device(matrix.indices.astype(np.int32))
        self._values = to_device(matrix.data.astype(np.float32))

    def dense(self, ids: Tensor) -> Tensor:
        """Returns the rows with these numbers: [...] → [..., width]."""
        rows = torch.zeros(*ids.shape, self.width, dtype=torch.float32, device=device())
        self.add(rows, ids, torch.ones_like(ids, dtype=torch.float32))
        return rows

    def add(self, rows: Tensor, ids: Tensor, factors: Tensor) -> None:
        """Adds to each of the dense `rows` its factor times the matrix's row with its id."""
        count = ids.numel()
        matrix = self._starts, self._columns, self._values
        ids, factors = ids.contiguous(), factors.contiguous()
        grid = (triton.cdiv(count, TILES["ROWS"]),)
        kernel[grid](*matrix, ids, factors, rows, count, self.width, **TILES, **FUSED)


@triton.jit  # type: ignore[untyped-decorator]
def kernel(  # type: ignore[no-untyped-def]
    starts, columns, values, ids, factors, rows, count, width,
    ROWS: tl.constexpr, ENTRIES: tl.constexpr,
) -> None:  # fmt: skip
    """Computes `SparseRows.add` for a tile of rows, `ENTRIES` of their entries at a time."""
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    source = tl.load(ids + row, mask=row < count, other=0)
    factor = tl.load(factors + row, mask=row < count, other=0.0)
    start = tl.load(starts + source)
    length = tl.where(factor != 0, tl.load(starts + source + 1) - start, 0)
    for first in range(0, tl.max(length), ENTRIES):
        k = first + tl.arange(0, ENTRIES)[None, :]
        is_entry = k < length
        cell = rows + row * width + tl.load(columns + start + k, mask=is_entry, other=0)
        addend = factor * tl.load(values + start + k, mask=is_entry, other=0.0)
        tl.store(cell, tl.load(cell, mask=is_entry, other=0.0) + addend, mask=is_entry)
