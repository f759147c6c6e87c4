"""The lists of `ranking/top_k.py`, from scores that stay on the device."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seedsweep_workloads.gpu.counters import uniforms
from seedsweep_workloads.gpu.device import to_device
from seedsweep_workloads.numerics.sparse import Sparse
from seedsweep_workloads.ranking.top_k import FLAT_TOLERANCE, TieSeeds, TopK


def top_k(scores: Tensor, rated: Sparse, k: int, tie_seeds: TieSeeds) -> TopK:
    """Returns each user's best unrated items, from [users, items] scores."""
    if not scores.isfinite().all():
        raise FloatingPointError("an item's score is not finite")
    scores = scores + 0.0  # −0 becomes 0
    rows, columns = (to_device(axis.astype(np.int64)) for axis in rated.nonzero())
    scores[rows, columns] = -math.inf

    items = _sort_keys(scores, tie_seeds).topk(min(k, scores.shape[1])).indices
    best = scores.gather(1, items).double()
    nearly_best = (best[:, :1] - FLAT_TOLERANCE * best[:, :1].abs()).float()
    tied = (scores >= nearly_best).sum(dim=1)
    unrated = scores.isfinite().sum(dim=1)
    is_flat = (unrated > 1) & (2 * tied > unrated)

    padding = 0, k - items.shape[1]
    items = functional.pad(items.masked_fill(best.isinf(), -1), padding, value=-1)
    best = functional.pad(best, padding, value=-math.inf)
    return TopK(items.cpu().numpy(), best.cpu().numpy(), is_flat.cpu().numpy())


def _sort_keys(scores: Tensor, tie_seeds: TieSeeds) -> Tensor:
    """Returns an integer for each score, whose order is that of the lists.

    Its high 32 bits are the score's. Its low 32 are the high half of the CPU's tie-breaker.
    """
    bits = scores.view(torch.int32)
    ordered_bits = torch.where(bits < 0, bits ^ 0x7FFFFFFF, bits)  # negative floats sort backwards
    seeds = to_device(tie_seeds.view(np.int64))
    halves = uniforms(seeds, -1, 2 * scores.shape[1], -(2**31), 2**31)
    tie_breakers = halves[:, 1::2].floor().long() & 0xFFFFFFFF
    return (ordered_bits.long() << 32) | tie_breakers
