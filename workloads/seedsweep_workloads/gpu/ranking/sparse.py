"""Rows of a sparse matrix, made dense. Then a step's shapes are fixed, and its sums ordered."""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from seedsweep_workloads.gpu.device import FUSED, device, to_device
from seedsweep_workloads.numerics.sparse import Sparse

TILES = {"ROWS": 32, "ENTRIES": 64}


class SparseRows:
    def __init__(self, matrix: Sparse) -> None:
        """No column is twice in a row."""
        self.width = matrix.shape[1]
        parts = (matrix.indptr, np.int64), (matrix.indices, np.int32), (matrix.data, np.float32)
        self._parts = [to_device(part.astype(kind)) for part, kind in parts]

    def dense(self, ids: Tensor) -> Tensor:
        """[...] → [..., width]"""
        rows = torch.zeros(*ids.shape, self.width, dtype=torch.float32, device=device())
        self.add(rows, ids, torch.ones_like(ids, dtype=torch.float32))
        return rows

    def add(self, rows: Tensor, ids: Tensor, factors: Tensor) -> None:
        """rows[…] += factors[…] × the matrix's row ids[…]"""
        count, which = ids.numel(), (ids.contiguous(), factors.contiguous())
        grid = (triton.cdiv(count, TILES["ROWS"]),)
        kernel[grid](*self._parts, *which, rows, count, self.width, **TILES, **FUSED)


@triton.jit  # type: ignore[untyped-decorator]
def kernel(  # type: ignore[no-untyped-def]
    starts, columns, values, ids, factors, rows, count, width,
    ROWS: tl.constexpr, ENTRIES: tl.constexpr,
) -> None:  # fmt: skip
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    source = tl.load(ids + row, mask=row < count, other=0)
    factor = tl.load(factors + row, mask=row < count, other=0.0)
    start = tl.load(starts + source)
    length = tl.where(factor != 0, tl.load(starts + source + 1) - start, 0)
    for first in range(0, tl.max(length), ENTRIES):
        k = first + tl.arange(0, ENTRIES)[None, :]
        is_entry = k < length
        cell = rows + row * width + tl.load(columns + start + k, mask=is_entry, other=0)
        more = factor * tl.load(values + start + k, mask=is_entry, other=0.0)
        tl.store(cell, tl.load(cell, mask=is_entry, other=0.0) + more, mask=is_entry)
