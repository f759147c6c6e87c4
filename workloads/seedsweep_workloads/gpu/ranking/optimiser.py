"""The optimiser of `ranking/models/towers/training.py`, for a stack of replicas."""

import math

import torch
from torch import Tensor

from seedsweep_workloads.gpu.adam import Adam
from seedsweep_workloads.gpu.device import device
from seedsweep_workloads.gpu.ranking.network import StackedNetwork


class Optimiser:
    """Adam, with a count of steps for each replica, since not all of them learn at every step."""

    def __init__(self, network: StackedNetwork, learning_rate: float) -> None:
        size = network.stack_size
        self._dense = Adam(network.dense, learning_rate)
        self._embeddings = Adam(network.embeddings, learning_rate)
        self.steps = torch.zeros(size, dtype=torch.int64, device=device())
        self._total_losses = torch.zeros(size, dtype=torch.float64, device=device())
        self._steps_reported = [0] * size

    def step(self, network: StackedNetwork, losses: Tensor, is_active: Tensor) -> None:
        """Takes a gradient step for each active replica.

        `network` is the view from `with_gradients` that computed `losses`, which is [replicas].
        """
        looked_up = [lookup.vectors for lookup in network.lookups]
        dense, *sparse = torch.autograd.grad(losses.sum(), [network.dense, *looked_up])
        self.steps.add_(is_active)
        self._total_losses.add_(losses.detach().where(is_active, 0.0))
        self._dense.step(dense, self.steps, is_active)
        if looked_up:
            rows = torch.cat([lookup.rows for lookup in network.lookups], dim=1)
            self._embeddings.step_rows(rows, torch.cat(sparse, dim=1), self.steps, is_active)

    def take_losses(self, place: int) -> tuple[float, int]:
        """Returns the sum and the number of a replica's losses since the last call."""
        total = self._total_losses[place].item()
        if not math.isfinite(total):
            raise FloatingPointError("the loss is not finite; try a lower learning rate")
        self._total_losses[place].zero_()
        steps = int(self.steps[place])
        updates = steps - self._steps_reported[place]
        self._steps_reported[place] = steps
        return total, updates
