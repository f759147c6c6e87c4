"""w·relu(a + b) for every pair of rows of a and b, without holding a vector for each pair."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from seedsweep_workloads.numerics.arrays import Singles
from seedsweep_workloads.numerics.compiling import compiled

_TILE = 64  # rows of b that stay in the fastest cache while every row of a meets them


def all_pairs(a: Tensor, b: Tensor, w: Tensor) -> Tensor:
    """[m, width], [n, width], [width] → [m, n]"""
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
    def backward(ctx: Any, error: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        a, b, w = ctx.saved_tensors
        at_a, at_b = torch.zeros_like(a), torch.zeros_like(b)
        _backward(*map(_array, (a, b, error, at_a, at_b)))
        return at_a * w, at_b * w, (at_a * a).sum(dim=0) + (at_b * b).sum(dim=0)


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
def _backward(a: Singles, b: Singles, error: Singles, at_a: Singles, at_b: Singles) -> None:
    """Adds up, for each row and unit, the errors of the pairs in which that unit is active."""
    zero = np.float32(0)
    for i in range(len(a)):
        for j in range(len(b)):
            pair = error[i, j]
            for h in range(a.shape[1]):
                passed = pair if a[i, h] + b[j, h] > zero else zero
                at_a[i, h] += passed
                at_b[j, h] += passed
