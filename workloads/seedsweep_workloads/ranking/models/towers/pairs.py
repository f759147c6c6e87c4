"""w·relu(a + b) for every pair of rows of a and b, without holding a vector for each pair."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from seedsweep_workloads.numerics.arrays import Singles
from seedsweep_workloads.numerics.compiling import compiled

_TILE = 64  # rows of b that stay in the fastest cache while every row of a is added to them


def all_pairs(a: Tensor, b: Tensor, w: Tensor) -> Tensor:
    """Returns w·relu(a[i] + b[j]) at [i, j]: [m, width], [n, width], [width] → [m, n]."""
    result: Tensor = _AllPairs.apply(a, b, w)  # type: ignore[no-untyped-call]
    return result


class _AllPairs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, w: Tensor) -> Tensor:
        ctx.save_for_backward(a, b, w)
        result = a.new_empty(len(a), len(b))
        _forward(*map(_array, (a, b, w, result)))
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        a, b, w = ctx.saved_tensors
        sums_a, sums_b = torch.zeros_like(a), torch.zeros_like(b)
        _backward(*map(_array, (a, b, upstream, sums_a, sums_b)))
        # Since relu(z) is z where a unit is active, the same two sums give the gradient of w.
        return sums_a * w, sums_b * w, (sums_a * a).sum(dim=0) + (sums_b * b).sum(dim=0)


def _array(tensor: Tensor) -> Singles:
    return tensor.detach().contiguous().numpy()


@compiled
def _forward(a: Singles, b: Singles, w: Singles, result: Singles) -> None:
    zero = np.float32(0)
    for start in range(0, len(b), _TILE):
        tile = b[start : start + _TILE]
        for i in range(len(a)):
            for j in range(len(tile)):
                total = zero
                for h in range(len(w)):
                    z = a[i, h] + tile[j, h]
                    total += w[h] * (zero if z < zero else z)  # in this order, NaN stays NaN
                result[i, start + j] = total


@compiled
def _backward(a: Singles, b: Singles, upstream: Singles, sums_a: Singles, sums_b: Singles) -> None:
    """Sums, for each row and unit, the upstream gradients of the pairs in which it is active."""
    zero = np.float32(0)
    for i in range(len(a)):
        for j in range(len(b)):
            gradient = upstream[i, j]
            for h in range(a.shape[1]):
                passed = gradient if a[i, h] + b[j, h] > zero else zero
                sums_a[i, h] += passed
                sums_b[j, h] += passed
