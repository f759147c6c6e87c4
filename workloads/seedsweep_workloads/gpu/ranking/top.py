"""The lists of `ranking/top.py`, from scores that stay on the device."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seedsweep_workloads.gpu.counters import uniforms
from seedsweep_workloads.gpu.device import to_device
from seedsweep_workloads.numerics.sparse import Sparse
from seedsweep_workloads.ranking.top import FLAT, Salts, Top


def top(scores: Tensor, rated: Sparse, k: int, salts: Salts) -> Top:
    if not scores.isfinite().all():
        raise FloatingPointError("an item's score is not finite")
    scores = scores + 0.0  # −0 becomes 0
    scores[tuple(to_device(part.astype(np.int64)) for part in rated.nonzero())] = -math.inf

    # One whole number orders the items: the score's bits, and then the upper half of the lot.
    bits, items = scores.view(torch.int32), scores.shape[1]
    halves = uniforms(to_device(salts.view(np.int64)), -1, 2 * items, -(2**31), 2**31)
    lots = halves[:, 1::2].floor().long() & 0xFFFFFFFF
    order = (torch.where(bits < 0, bits ^ 0x7FFFFFFF, bits).long() << 32) | lots
    found = order.topk(min(k, items)).indices
    best = scores.gather(1, found).double()

    tied = (scores >= (best[:, :1] - FLAT * best[:, :1].abs()).float()).sum(dim=1)
    unrated, short = scores.isfinite().sum(dim=1), (0, k - found.shape[1])
    parts = (
        functional.pad(found.masked_fill(best.isinf(), -1), short, value=-1),
        functional.pad(best, short, value=-math.inf),
        (unrated > 1) & (2 * tied > unrated),
    )
    return Top._make(part.cpu().numpy() for part in parts)
