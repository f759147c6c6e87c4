"""Epochs over the ratings, as in `neural/tower_training.py`. An update is one CUDA graph."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seedsweep.interface import stream
from seedsweep_workloads.gpu.counters import keys, uniforms
from seedsweep_workloads.gpu.device import Graph, device, to_device
from seedsweep_workloads.gpu.ranking.network import Network
from seedsweep_workloads.gpu.ranking.optimiser import Optimiser
from seedsweep_workloads.ranking.models.towers.validation import TrainValidationSplit


class Epochs:
    def __init__(self, network: Network, courses: Mapping[int, TrainValidationSplit]) -> None:
        """`courses` are by place in the stack."""
        first, stack = next(iter(courses.values())), len(network.dense)
        self._network, self._settings = network, first.settings
        self._catalogue = first.fitted.shape[1]
        self.optimiser, self._graph = Optimiser(network, first.settings.learning_rate), Graph()
        most = len(first.task.training.user)  # which is the same under every seed
        self._size = min(self._settings.batch_size, most)

        def zeros(*shape: int) -> Tensor:
            return torch.zeros(stack, *shape, dtype=torch.int64, device=device())

        self._examples = zeros(most, 3)  # the user, the item, and whether it is relevant
        self._lengths, self._done = zeros(1), zeros(1)
        self._rated = zeros(most + 1).fill_(math.prod(first.fitted.shape))  # user × items + item
        self._keys = {
            purpose: zeros() for purpose in ("negatives", "users' dropout", "items' dropout")
        }
        for place, course in courses.items():
            pairs = course.fitted.user * self._catalogue + course.fitted.item
            self._rated[place, : len(pairs)] = to_device(pairs)
        for purpose, own in self._keys.items():
            own[to_device(list(courses))] = keys(
                [each.task.seed for each in courses.values()], purpose
            )

    def run(self, epoch: int, courses: Mapping[int, TrainValidationSplit]) -> None:
        """Those with no course, or a shorter one, idle."""
        self._lengths.zero_()
        self._done.zero_()
        for place, course in courses.items():
            rows = stream(course.task.seed, "epoch", epoch).permutation(course.examples)
            parts = course.fitted.user, course.fitted.item, course.fitted.is_relevant
            self._examples[place, : len(rows)] = to_device(
                np.column_stack([p[rows] for p in parts])
            )
            self._lengths[place].fill_(len(rows))
        for _ in range(0, max(len(course.examples) for course in courses.values()), self._size):
            self._graph.run(self._update)

    def _update(self) -> None:
        rows = self._done + torch.arange(self._size, device=device())
        is_real = rows < self._lengths
        # A short batch is filled up with its first example, so that it moves no other embeddings.
        rows = rows.where(is_real, self._done)[..., None].expand(-1, -1, 3)
        network = self._network.learning()
        losses = self._losses(network, *self._examples.gather(1, rows).unbind(2))
        means = (losses * is_real).sum(dim=1) / is_real.sum(dim=1).clamp(min=1)
        self.optimiser.descend(network, means, is_real[:, 0])
        self._done.add_(self._size)

    def _losses(self, network: Network, user: Tensor, item: Tensor, is_relevant: Tensor) -> Tensor:
        """[replicas, batch]"""
        own = item, torch.ones_like(item, dtype=torch.float32)
        users = self._dropped(network.users(user, [own]), "users' dropout")
        if self._settings.objective == "observed":
            scores = network.paired(users, network.items(item)[:, :, None])[..., 0]
            if network.is_q:
                return (scores - is_relevant) ** 2
            return functional.softplus(scores) - scores * is_relevant

        others = self._negatives()
        items = self._dropped(network.items(torch.cat([item, others], dim=1)), "items' dropout")
        pairs = (user[..., None] * self._catalogue + others[:, None]).flatten(1)
        is_rated = self._rated.gather(1, torch.searchsorted(self._rated, pairs)) == pairs
        rivals = network.crossed(users, items[:, self._size :])
        rivals = rivals.masked_fill(is_rated.view(rivals.shape), -math.inf)
        logits = torch.cat([network.paired(users, items[:, : self._size, None]), rivals], dim=2)
        return -logits.log_softmax(dim=2)[..., 0]

    def _negatives(self) -> Tensor:
        """[replicas, negatives], without replacement."""
        shuffled = self._draws("negatives", self._catalogue).argsort(dim=1, stable=True)
        return shuffled[:, : self._settings.negatives]

    def _dropped(self, vectors: Tensor, purpose: str) -> Tensor:
        if not (rate := self._settings.dropout):
            return vectors
        stays = self._draws(purpose, vectors[0].numel()).view(vectors.shape) >= rate
        return vectors * (stays / (1 - rate))

    def _draws(self, purpose: str, count: int) -> Tensor:
        """New ones for each of a replica's own updates."""
        return uniforms(self._keys[purpose], self.optimiser.steps * ((count + 1) // 2), count)
