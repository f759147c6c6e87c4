"""Adam (Kingma and Ba, 2015) inside a CUDA graph, where its count of steps must be a tensor."""

from collections.abc import Sequence

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from seedsweep_workloads.gpu.device import FUSED, to_device
from seedsweep_workloads.numerics.training import BETA1, BETA2, EPSILON

CONSTANTS = {"MEAN_RATE": 1 - BETA1, "SQUARE_RATE": 1 - BETA2, "TILE": 1024}
_ROWS_AT_ONCE = 512


class Adam:
    """The optimiser of a flat tensor of weights.

    `steps` counts this step too. It and `is_on` have one number, or one for each replica.
    """

    def __init__(self, values: Tensor, learning_rate: float) -> None:
        self._state = values, torch.zeros_like(values), torch.zeros_like(values)
        self._learning_rate = learning_rate
        self._logs = to_device(np.log([BETA1, BETA2])).float()

    def step(self, gradient: Tensor, steps: Tensor, is_on: Tensor) -> None:
        """Moves all the weights of the replicas that are on."""
        self._move(self._state, gradient, steps, is_on, is_sparse=False)

    def step_rows(self, rows: Tensor, gradient: Tensor, steps: Tensor, is_on: Tensor) -> None:
        """Moves only [replicas, n] rows of [replicas, rows, width], as `torch.optim.SparseAdam`."""
        at = rows[..., None].expand(gradient.shape)
        parts = [whole.gather(1, at) for whole in self._state]
        self._move(parts, _merged(rows, gradient), steps, is_on, is_sparse=True)
        for whole, part in zip(self._state, parts, strict=True):
            whole.scatter_(1, at, part)

    def _move(
        self,
        state: Sequence[Tensor],
        gradient: Tensor,
        steps: Tensor,
        is_on: Tensor,
        is_sparse: bool,
    ) -> None:
        """Takes the step in one kernel, since its passes over memory are the whole cost."""
        biases, size = (steps[:, None] * self._logs).expm1_(), gradient.numel() // len(steps)
        grid = triton.cdiv(size, int(CONSTANTS["TILE"])), len(steps)
        tensors = *state, gradient.contiguous(), biases, is_on.contiguous()
        numbers = size, self._learning_rate, EPSILON, is_sparse
        kernel[grid](*tensors, *numbers, **CONSTANTS, **FUSED)


def _merged(rows: Tensor, gradient: Tensor) -> Tensor:
    """Gives a row that occurs several times the very same sum of its gradients each time.

    It is a product, since PyTorch's own ways to add by index may use atomic operations.
    """
    ordered = rows.sort(dim=1).values
    parts = ordered[..., None].split(_ROWS_AT_ONCE, dim=1)
    sums = torch.cat([(part == rows[:, None]).float() @ gradient for part in parts], dim=1)
    return sums.gather(1, torch.searchsorted(ordered, rows)[..., None].expand(sums.shape))


@triton.jit  # type: ignore[untyped-decorator]
def kernel(  # type: ignore[no-untyped-def]
    values, means, squares, gradients, biases, is_on, size, learning_rate, epsilon,
    IS_SPARSE: tl.constexpr, MEAN_RATE: tl.constexpr, SQUARE_RATE: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """Takes one step. `biases` are βᵗ − 1. The sparse form adds ε before correcting the bias."""
    replica, n = tl.program_id(1).to(tl.int64), tl.program_id(0) * TILE + tl.arange(0, TILE)
    if tl.load(is_on + replica) == 0:
        return
    at, moves = replica * size + n, n < size
    gradient = tl.load(gradients + at, mask=moves, other=0.0)
    mean = tl.load(means + at, mask=moves, other=0.0)
    square = tl.load(squares + at, mask=moves, other=0.0)
    value = tl.load(values + at, mask=moves, other=0.0)
    mean += MEAN_RATE * (gradient - mean)
    square += SQUARE_RATE * (gradient * gradient - square)
    root_bias = tl.sqrt_rn(-tl.load(biases + 2 * replica + 1))
    rate = tl.div_rn(learning_rate * root_bias, -tl.load(biases + 2 * replica))
    root = tl.sqrt_rn(square) + (epsilon if IS_SPARSE else epsilon * root_bias)
    tl.store(means + at, mean, mask=moves)
    tl.store(squares + at, square, mask=moves)
    tl.store(values + at, value - rate * tl.div_rn(mean, root), mask=moves)
