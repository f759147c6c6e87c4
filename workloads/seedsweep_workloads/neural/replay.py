"""Each replica's latest transitions."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.lanes import LINE, padded
from seedsweep_workloads.online.policy import Transition


class Batch(NamedTuple):
    """Each is [replicas, batch, …]. The last two are None while every step has been terminal."""

    context: Tensor
    arm: Tensor
    reward: Tensor
    next_context: Tensor | None
    continues: Tensor | None


class Replay:
    def __init__(self, replicas: int, capacity: int, dim: int) -> None:
        self._capacity, self._dim = capacity, dim
        self._contexts = np.zeros((replicas, capacity, padded(dim, LINE)), np.float32)
        self._next_contexts = np.zeros(self._contexts.shape, np.float32)  # no memory until written
        self._arms = np.zeros((replicas, capacity, 1), np.int64)
        self._rewards = np.zeros((replicas, capacity, 1), np.float32)
        self._continues = np.zeros((replicas, capacity, 1), bool)
        self._any_continued = False
        self._first_rows = capacity * np.arange(replicas)[:, None]
        self.added = 0

    def add(self, transition: Transition) -> None:
        slot = self.added % self._capacity
        self._contexts[:, slot, : self._dim] = transition.context
        self._arms[:, slot, 0] = transition.arm
        self._rewards[:, slot, 0] = transition.reward
        self._continues[:, slot, 0] = ~transition.terminal
        if not transition.terminal.all():
            self._next_contexts[:, slot, : self._dim] = transition.next_context
            self._any_continued = True
        self.added += 1

    def sample(self, uniforms: Floats) -> Batch:
        """With replacement: one transition for each of the draws, [replicas, batch]."""
        slots = (uniforms * min(self.added, self._capacity)).astype(np.int64)
        rows = torch.from_numpy((self._first_rows + slots).ravel())

        def take(array: NDArray[Any]) -> Tensor:
            flat = torch.from_numpy(array.reshape(-1, array.shape[2]))
            return flat.index_select(0, rows).view(*slots.shape, -1)

        step = take(self._contexts), take(self._arms), take(self._rewards)
        if self._any_continued:
            return Batch(*step, take(self._next_contexts), take(self._continues))
        return Batch(*step, None, None)
