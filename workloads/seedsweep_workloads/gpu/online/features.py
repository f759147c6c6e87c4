"""Feature sets on the device, and linear functions of contexts. Rows are [replicas, rounds]."""

from collections.abc import Mapping, Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from seedsweep_workloads.gpu.device import FUSED, device, to_device
from seedsweep_workloads.numerics.variables import Number, Variable
from seedsweep_workloads.online.features import Expansion

TILES = {"ROWS": 32, "OUTPUTS": 8}


def encode(variables: Sequence[Variable], values: Mapping[str, Tensor], rows: torch.Size) -> Tensor:
    """Returns raw features, as `variables.encode` does."""
    parts = [torch.ones(*rows, 1, dtype=torch.float64, device=device())]
    for variable in variables:
        value = values[variable.name][..., None]
        if isinstance(variable, Number):
            value = value.clamp(*variable.limits) if variable.limits else value
            parts.append((value.double() - variable.mean) / variable.deviation)
        else:
            last = len(variable.levels)
            parts.append(value == torch.arange(last - variable.width, last, device=device()))
    return torch.cat(parts, dim=2)


def expand(expansion: Expansion, raw: Tensor) -> Tensor:
    """Returns a feature set's contexts, as calling the `Expansion` does."""
    if expansion.width == raw.shape[2]:
        return raw
    first, second = to_device(expansion.factors).T
    return raw[..., first].mul_(raw[..., second])


def times(contexts: Tensor, weights: Tensor) -> Tensor:
    """Multiplies by [replicas, dim, outputs]. A library's order of sums depends on the stack."""
    (replicas, rounds, dim), outputs = contexts.shape, weights.shape[2]
    result = contexts.new_empty(replicas, rounds, outputs)
    grid = replicas, triton.cdiv(rounds, TILES["ROWS"]), triton.cdiv(outputs, TILES["OUTPUTS"])
    factors = contexts.contiguous(), weights.contiguous()
    kernel[grid](*factors, result, rounds, dim, outputs, **TILES, **FUSED)
    return result


@triton.jit  # type: ignore[untyped-decorator]
def kernel(  # type: ignore[no-untyped-def]
    contexts, weights, result, rounds, dim, outputs, ROWS: tl.constexpr, OUTPUTS: tl.constexpr
) -> None:
    """Works out one tile of that product."""
    replica = tl.program_id(0).to(tl.int64)
    t = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    k = tl.program_id(2) * OUTPUTS + tl.arange(0, OUTPUTS)[None, :]
    row, total = replica * rounds + t, tl.zeros([ROWS, OUTPUTS], tl.float64)
    for i in range(dim):
        x = tl.load(contexts + row * dim + i, mask=t < rounds, other=0.0)
        total += x * tl.load(
            weights + (replica * dim + i) * outputs + k, mask=k < outputs, other=0.0
        )
    tl.store(result + row * outputs + k, total, mask=(t < rounds) & (k < outputs))
