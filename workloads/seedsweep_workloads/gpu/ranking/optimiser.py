"""The optimiser of `neural/tower_training.py`, for replicas that don't all learn at every step."""

import math

import torch
from torch import Tensor

from seedsweep_workloads.gpu.adam import Adam
from seedsweep_workloads.gpu.device import device
from seedsweep_workloads.gpu.ranking.network import Network


class Optimiser:
    def __init__(self, network: Network, learning_rate: float) -> None:
        self._dense, self._table = (Adam(p, learning_rate) for p in (network.dense, network.table))
        self.steps = torch.zeros(len(network.dense), dtype=torch.int64, device=device())
        self._totals = torch.zeros(len(network.dense), dtype=torch.float64, device=device())
        self._reported = [0] * len(network.dense)

    def descend(self, learning: Network, losses: Tensor, is_on: Tensor) -> None:
        """`losses` came from `learning`. They and `is_on` have a value for each replica."""
        embedded = [vectors for _, vectors in learning.looked_up]
        dense, *gradients = torch.autograd.grad(losses.sum(), [learning.dense, *embedded])
        self.steps.add_(is_on)
        self._totals.add_(losses.detach().where(is_on, 0.0))
        self._dense.step(dense, self.steps, is_on)
        if embedded:
            rows = torch.cat([rows for rows, _ in learning.looked_up], dim=1)
            gradient = torch.cat(gradients, dim=1)
            self._table.step_rows(rows, gradient, self.steps, is_on)

    def report(self, place: int) -> tuple[float, int]:
        """The sum of a replica's losses since it was last asked, and their number."""
        total, steps = self._totals[place].item(), int(self.steps[place])
        if not math.isfinite(total):
            raise FloatingPointError("the loss is not finite; try a lower learning rate")
        self._totals[place].zero_()
        updates, self._reported[place] = steps - self._reported[place], steps
        return total, updates
