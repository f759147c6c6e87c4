"""Epochs over the ratings, as in `ranking/models/towers/training.py`.

One update of every replica is one CUDA graph.
"""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seedsweep.interface import stream
from seedsweep_workloads.gpu.counters import keys, uniforms
from seedsweep_workloads.gpu.device import Graph, device, to_device
from seedsweep_workloads.gpu.ranking.network import StackedNetwork, Withheld
from seedsweep_workloads.gpu.ranking.optimiser import Optimiser
from seedsweep_workloads.ranking.models.towers.validation import TrainValidationSplit


class Epochs:
    """Trains a stack on its ratings, an epoch at a time. `splits` has each replica's, by place."""

    def __init__(self, network: StackedNetwork, splits: Mapping[int, TrainValidationSplit]) -> None:
        first = next(iter(splits.values()))
        max_examples = len(first.task.training.user)  # which is the same under every seed
        self._network = network
        self._settings = first.settings
        self._catalogue = first.train.shape[1]
        self._batch_size = min(self._settings.batch_size, max_examples)
        self._graph = Graph()
        self.optimiser = Optimiser(network, self._settings.learning_rate)

        def zeros(*shape: int) -> Tensor:
            return torch.zeros(network.stack_size, *shape, dtype=torch.int64, device=device())

        self._examples = zeros(max_examples, 3)  # the user, the item, and whether it is relevant
        self._lengths = zeros(1)  # how many examples this epoch has
        self._position = zeros(1)  # the first example of the next batch

        # Each rated pair as user × catalogue + item: sorted, and padded with a larger number.
        self._rated_pairs = zeros(max_examples + 1).fill_(math.prod(first.train.shape))
        for place, split in splits.items():
            pairs = split.train.user * self._catalogue + split.train.item
            self._rated_pairs[place, : len(pairs)] = to_device(pairs)

        seeds = [split.task.seed for split in splits.values()]
        self._keys = {}
        for purpose in "negatives", "users' dropout", "items' dropout":
            self._keys[purpose] = zeros()
            self._keys[purpose][to_device(list(splits))] = keys(seeds, purpose)

    def run(self, epoch: int, splits: Mapping[int, TrainValidationSplit]) -> None:
        """Runs one epoch of these replicas. One with fewer examples idles at the end of it."""
        self._lengths.zero_()
        self._position.zero_()
        for place, split in splits.items():
            train = split.train
            rows = stream(split.task.seed, "epoch", epoch).permutation(split.examples)
            examples = np.column_stack(
                [train.user[rows], train.item[rows], train.is_relevant[rows]]
            )
            self._examples[place, : len(rows)] = to_device(examples)
            self._lengths[place].fill_(len(rows))
        longest = max(len(split.examples) for split in splits.values())
        for _ in range(0, longest, self._batch_size):
            self._graph.run(self._update)

    def _update(self) -> None:
        rows = self._position + torch.arange(self._batch_size, device=device())
        is_real = rows < self._lengths
        # A short batch is padded with its first example, so that it moves no other embeddings.
        rows = rows.where(is_real, self._position)[..., None].expand(-1, -1, 3)
        user, item, is_relevant = self._examples.gather(1, rows).unbind(2)
        network = self._network.with_gradients()
        losses = self._losses(network, user, item, is_relevant)
        means = (losses * is_real).sum(dim=1) / is_real.sum(dim=1).clamp(min=1)
        self.optimiser.step(network, means, is_active=is_real[:, 0])
        self._position.add_(self._batch_size)

    def _losses(
        self, network: StackedNetwork, user: Tensor, item: Tensor, is_relevant: Tensor
    ) -> Tensor:
        """Returns the loss of each example, [replicas, batch]."""
        own_item = Withheld(item, torch.ones_like(item, dtype=torch.float32))
        users = self._dropout(network.user_vectors(user, [own_item]), "users' dropout")
        if self._settings.objective == "observed":
            scores = network.score_pairs(users, network.item_vectors(item)[:, :, None])[..., 0]
            if network.is_q_network:
                return (scores - is_relevant) ** 2
            return functional.softplus(scores) - scores * is_relevant  # binary cross-entropy

        negatives = self._negatives()
        items = network.item_vectors(torch.cat([item, negatives], dim=1))
        items = self._dropout(items, "items' dropout")
        is_rated = self._is_rated(user, negatives)
        negative_scores = network.score_all(users, items[:, self._batch_size :])
        negative_scores = negative_scores.masked_fill(is_rated, -math.inf)
        positive_scores = network.score_pairs(users, items[:, : self._batch_size, None])
        logits = torch.cat([positive_scores, negative_scores], dim=2)
        return -logits.log_softmax(dim=2)[..., 0]

    def _is_rated(self, users: Tensor, items: Tensor) -> Tensor:
        """Returns whether each user has rated each item, [replicas, users, items]."""
        pairs = users[..., None] * self._catalogue + items[:, None]
        flat = pairs.flatten(1)
        nearest = self._rated_pairs.gather(1, torch.searchsorted(self._rated_pairs, flat))
        return (nearest == flat).view(pairs.shape)

    def _negatives(self) -> Tensor:
        """Returns [replicas, negatives] items, drawn without replacement."""
        shuffled = self._uniforms("negatives", self._catalogue).argsort(dim=1, stable=True)
        return shuffled[:, : self._settings.negatives]

    def _dropout(self, vectors: Tensor, purpose: str) -> Tensor:
        rate = self._settings.dropout
        if not rate:
            return vectors
        is_kept = self._uniforms(purpose, vectors[0].numel()).view(vectors.shape) >= rate
        return vectors * (is_kept / (1 - rate))

    def _uniforms(self, purpose: str, count: int) -> Tensor:
        """Returns [replicas, count] draws, which are new for each of a replica's own updates."""
        words_per_update = (count + 1) // 2  # a random word gives two draws
        return uniforms(self._keys[purpose], self.optimiser.steps * words_per_update, count)
