"""The numbers of `numerics/counters.py`, for many sequences at once."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from seedsweep_workloads.gpu.device import FUSED, device
from seedsweep_workloads.numerics.counters import FIRST_FACTOR, SECOND_FACTOR, STEP
from seedsweep_workloads.numerics.counters import keys as keys_on_host

CONSTANTS = {"STEP": STEP, "FIRST": FIRST_FACTOR, "SECOND": SECOND_FACTOR, "TILE": 2048}


def keys(seeds: Sequence[int], purpose: str) -> Tensor:
    """Returns each seed's key for one purpose."""
    return torch.tensor(keys_on_host(tuple(seeds), purpose).tolist(), device=device())


def table(
    keys: Tensor, first_row: int, rows: int, columns: int, low: float = 0.0, high: float = 1.0
) -> Tensor:
    """Returns [sequences, rows, columns]: for each key, what `counters.uniforms` gives."""
    numbers = uniforms(keys, first_row * columns // 2, rows * columns, low, high)
    return numbers.view(-1, rows, columns)


def uniforms(
    keys: Tensor, first_word: int | Tensor, count: int, low: float = 0.0, high: float = 1.0
) -> Tensor:
    """Returns [sequences, count] numbers, from that word of each sequence on."""
    if isinstance(first_word, int):
        starts = keys + _signed(first_word * STEP)
    else:
        starts = keys + first_word * _signed(STEP)
    numbers = torch.empty(len(keys), count, dtype=torch.float64, device=device())
    grid = len(keys), triton.cdiv(count, CONSTANTS["TILE"])
    middle, scale = (low + high) / 2, (high - low) / 2**32
    kernel[grid](starts, numbers, count, middle, scale, **CONSTANTS, **FUSED)
    return numbers


def _signed(word: int) -> int:
    return (word + 2**63) % 2**64 - 2**63


@triton.jit  # type: ignore[untyped-decorator]
def kernel(  # type: ignore[no-untyped-def]
    starts, numbers, count, MIDDLE: tl.constexpr, SCALE: tl.constexpr,
    STEP: tl.constexpr, FIRST: tl.constexpr, SECOND: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """Fills one tile of one sequence with SplitMix64's numbers."""
    sequence, n = tl.program_id(0).to(tl.int64), tl.program_id(1) * TILE + tl.arange(0, TILE)
    z = tl.load(starts + sequence).to(tl.uint64) + (n // 2 + 1).to(tl.uint64) * STEP
    z = (z ^ (z >> 30)) * FIRST
    z = (z ^ (z >> 27)) * SECOND
    z = z ^ (z >> 31)
    half = tl.where(n % 2 == 0, z, z >> 32).to(tl.int32).to(tl.float64)
    middle, scale = tl.full([1], MIDDLE, tl.float64), tl.full([1], SCALE, tl.float64)
    tl.store(numbers + sequence * count + n, middle + (half + 0.5) * scale, mask=n < count)
