"""Adam (Kingma and Ba, 2015) inside a CUDA graph, where its count of steps must be a tensor."""

import math

import torch
from torch import Tensor

from seedsweep_workloads.neural.adam import BETA1, BETA2, EPSILON

_ROWS_AT_ONCE = 512


class Adam:
    """`steps` counts this one too. It and `is_on` have one number, or one for each replica."""

    def __init__(self, values: Tensor, learning_rate: float) -> None:
        self._state = values, torch.zeros_like(values), torch.zeros_like(values)
        self._learning_rate = learning_rate

    def step(self, gradient: Tensor, steps: Tensor, is_on: Tensor | float = 1.0) -> None:
        """Spoils `gradient`."""
        rate, root_bias = self._rates(steps)
        _move(*self._state, gradient, rate, EPSILON * root_bias, is_on)

    def step_rows(self, rows: Tensor, gradient: Tensor, steps: Tensor, is_on: Tensor) -> None:
        """Moves only [replicas, n] rows of [replicas, rows, width], as `torch.optim.SparseAdam`."""
        at = rows[..., None].expand(gradient.shape)
        values, mean, square = (whole.gather(1, at) for whole in self._state)
        _move(values, mean, square, _merged(rows, gradient), self._rates(steps)[0], EPSILON, is_on)
        for whole, part in zip(self._state, (values, mean, square), strict=True):
            whole.scatter_(1, at, part)

    def _rates(self, steps: Tensor) -> tuple[Tensor, Tensor]:
        steps = steps.double().clamp(min=1)
        mean_bias, square_bias = (-(steps * math.log(beta)).expm1() for beta in (BETA1, BETA2))
        root_bias = square_bias.sqrt()
        return (self._learning_rate * root_bias / mean_bias).float(), root_bias.float()


def _merged(rows: Tensor, gradient: Tensor) -> Tensor:
    """A row that is there several times gets the very same sum of its gradients each time.

    It is a product, since PyTorch's own ways to add by index may use atomic operations.
    """
    ordered = rows.sort(dim=1).values
    parts = ordered[..., None].split(_ROWS_AT_ONCE, dim=1)
    sums = torch.cat([(part == rows[:, None]).float() @ gradient for part in parts], dim=1)
    return sums.gather(1, torch.searchsorted(ordered, rows)[..., None].expand(sums.shape))


def _move(
    values: Tensor,
    mean: Tensor,
    square: Tensor,
    gradient: Tensor,
    rate: Tensor,
    epsilon: Tensor | float,
    is_on: Tensor | float,
) -> None:
    mean.lerp_(gradient, (1 - BETA1) * is_on)
    square.lerp_(gradient.square_(), (1 - BETA2) * is_on)
    root = torch.sqrt(square, out=gradient).add_(epsilon)
    values.addcmul_(torch.div(mean, root, out=root), rate * is_on, value=-1)
