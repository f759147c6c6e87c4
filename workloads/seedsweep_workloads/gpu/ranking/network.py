"""The networks of `ranking/models/towers/network.py`, with a first axis for the replicas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from seedsweep_workloads.gpu.device import device, to_device
from seedsweep_workloads.gpu.ranking.sparse import SparseRows
from seedsweep_workloads.ranking.models.towers.network import Profiles, TwoTowers

_ACTIVATIONS_AT_ONCE = 1 << 27  # of the Q-network's hidden layer, for one replica
_EMBEDDINGS = "user.embeddings", "item.embeddings"


class StackedProfiles(NamedTuple):
    """The `Profiles` of every replica, with one replica's users after another's."""

    texts: SparseRows
    totals: SparseRows
    counts: Tensor
    offsets: Tensor  # [replicas, 1]: the row at which each one's users begin

    @classmethod
    def of(cls, texts: SparseRows, profiles: Sequence[Profiles], offsets: Tensor) -> Self:
        """Joins the replicas' profiles, and copies them to the device."""
        totals = sparse.csr_array(sparse.vstack([each.totals for each in profiles]))
        counts = np.concatenate([each.counts for each in profiles]).astype(np.float32)
        return cls(texts, SparseRows(totals), to_device(counts), offsets)


class Withheld(NamedTuple):
    """One item to leave out of each user's profile."""

    items: Tensor  # [replicas, users]
    mask: Tensor  # 1.0 where it is left out, and 0.0 where the item is only padding


class Lookup(NamedTuple):
    """Embeddings that a forward pass has read, and whose gradients the optimiser needs."""

    rows: Tensor
    vectors: Tensor


@dataclass
class StackedNetwork:
    """A `TwoTowers` or a `QNetwork` for each replica, with all their weights in two tensors."""

    shapes: dict[str, torch.Size]  # of the weights in `dense`, by their names on the CPU
    dense: Tensor  # [replicas, numbers]: every weight but the embeddings
    embeddings: Tensor  # [replicas, users and then items, width]; empty if ids aren't used
    first_item: int  # its row of the embeddings
    profiles: StackedProfiles | None
    lookups: list[Lookup] = field(default_factory=list)

    @classmethod
    def zeros_like(
        cls, single: TwoTowers, stack_size: int, profiles: StackedProfiles | None
    ) -> Self:
        """Returns a stack of networks with this one's shapes, and every weight 0."""
        shapes = {name: p.shape for name, p in single.named_parameters() if name not in _EMBEDDINGS}
        numbers = sum(map(math.prod, shapes.values()))
        users, width = single.user.embeddings.shape
        rows = users + len(single.item.embeddings)
        dense = torch.zeros(stack_size, numbers, dtype=torch.float32, device=device())
        embeddings = torch.zeros(stack_size, rows, width, dtype=torch.float32, device=device())
        return cls(shapes, dense, embeddings, users, profiles)

    @property
    def stack_size(self) -> int:
        """The number of places."""
        return len(self.dense)

    @property
    def is_q_network(self) -> bool:
        """Whether scores come from the DQN's head, and not from a dot product."""
        return "output" in self.shapes

    @cached_property
    def weights(self) -> dict[str, Tensor]:
        """Views of `dense` by name, each [replicas, rows, columns]."""
        parts = self.dense.split([math.prod(shape) for shape in self.shapes.values()], dim=1)
        views = {}
        for (name, shape), part in zip(self.shapes.items(), parts, strict=True):
            matrix_shape = (1,) * (2 - len(shape)) + tuple(shape)
            views[name] = part.unflatten(1, matrix_shape)
        return views

    def load(self, place: int, single: TwoTowers) -> None:
        """Sets one replica's weights to those of a network on the CPU."""
        weights = single.state_dict()
        self.dense[place].copy_(torch.cat([weights[name].flatten() for name in self.shapes]))
        self.embeddings[place].copy_(torch.cat([weights[name] for name in _EMBEDDINGS]))

    def copy_from(self, other: Self, place: int) -> None:
        """Sets one replica's weights to those that it has in another stack."""
        self.dense[place] = other.dense[place]
        self.embeddings[place] = other.embeddings[place]

    def copy(self) -> Self:
        """Returns a stack with its own copy of the weights."""
        return replace(self, dense=self.dense.clone(), embeddings=self.embeddings.clone())

    def replica(self, place: int) -> Self:
        """Returns a view of one replica, as a stack of one."""
        at = slice(place, place + 1)
        profiles = self.profiles
        if profiles is not None:
            profiles = profiles._replace(offsets=profiles.offsets[at])
        return replace(
            self, dense=self.dense[at], embeddings=self.embeddings[at], profiles=profiles
        )

    def with_gradients(self) -> Self:
        """Returns a view that tracks the gradients of `dense`, and of its `lookups`."""
        return replace(self, dense=self.dense.detach().requires_grad_(), lookups=[])

    def user_vectors(self, ids: Tensor, withheld: Sequence[Withheld] = ()) -> Tensor:
        """Returns [replicas, n, width] vectors for [replicas, n] users."""
        text = None
        if profiles := self.profiles:
            rows = profiles.offsets + ids
            totals = profiles.totals.dense(rows)
            counts = profiles.counts[rows]
            for items, mask in withheld:
                profiles.texts.add(totals, items, -mask)
                counts = counts - mask
            text = totals @ self.weights["user.text"] / counts.clamp(min=1)[..., None]
        vectors = self._tower("user", ids, text)
        if self.is_q_network:
            return vectors @ self.weights["user_part"] + self.weights["bias"]
        return vectors

    def item_vectors(self, ids: Tensor) -> Tensor:
        """Returns [replicas, n, width] vectors for [replicas, n] items."""
        text = None
        if self.profiles:
            text = self.profiles.texts.dense(ids) @ self.weights["item.text"]
        vectors = self._tower("item", self.first_item + ids, text)
        return vectors @ self.weights["item_part"] if self.is_q_network else vectors

    def score_pairs(self, users: Tensor, items: Tensor) -> Tensor:
        """Scores each of n users with m items of their own.

        [replicas, n, width], [replicas, n or 1, m, width] → [replicas, n, m]
        """
        weights = self.weights
        users = users[:, :, None]
        if self.is_q_network:
            hidden = (users + items).relu_()
            scores = (hidden.flatten(1, 2) @ weights["output"].mT).view(hidden.shape[:3])
        else:
            scores = (users * items).sum(dim=3)
        return weights["scale"] * scores + weights["shift"]

    def score_all(self, users: Tensor, items: Tensor) -> Tensor:
        """Scores each of n users with the same m items.

        [replicas, n, width], [replicas, m, width] → [replicas, n, m]
        """
        if not self.is_q_network:
            return torch.baddbmm(self.weights["shift"], self.weights["scale"] * users, items.mT)
        batches = users.split(max(1, _ACTIVATIONS_AT_ONCE // items[0].numel()), dim=1)
        return torch.cat([self.score_pairs(batch, items[:, None]) for batch in batches], dim=1)

    def _tower(self, name: str, rows: Tensor, text: Tensor | None) -> Tensor:
        """Computes `Tower.forward`, for these rows of the embeddings."""
        bias = self.weights[f"{name}.bias"]
        if self.embeddings.numel():
            width = self.embeddings.shape[2]
            embedded = self.embeddings.gather(1, rows[..., None].expand(-1, -1, width))
            if self.dense.requires_grad:
                self.lookups.append(Lookup(rows, embedded.requires_grad_()))
            if text is None:
                return embedded + bias
            text = text + embedded @ self.weights[f"{name}.mix"]
        assert text is not None
        return (text + bias).relu()
