"""The networks of `neural/towers.py`. Every tensor's first axis is the replicas'."""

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

_PAIRS_HELD = 1 << 27  # numbers of the Q-network's hidden layer, for a replica
_TABLES = "user.embeddings", "item.embeddings"


class Histories(NamedTuple):
    """The `Profiles` of every replica, one after another."""

    texts: SparseRows
    totals: SparseRows
    counts: Tensor
    firsts: Tensor  # [replicas, 1]: where each one's users begin

    @classmethod
    def of(cls, texts: SparseRows, profiles: Sequence[Profiles], firsts: Tensor) -> Self:
        totals = sparse.csr_array(sparse.vstack([each.totals for each in profiles]))
        counts = np.concatenate([each.counts for each in profiles]).astype(np.float32)
        return cls(texts, SparseRows(totals), to_device(counts), firsts)


@dataclass
class Network:
    shapes: dict[str, torch.Size]  # of what `dense` holds, by the processor's names
    dense: Tensor  # [replicas, numbers]
    table: Tensor  # [replicas, users and then items, width]: the embeddings, if there are any
    first_item: int
    histories: Histories | None
    looked_up: list[tuple[Tensor, Tensor]] = field(default_factory=list)  # see `learning`

    @classmethod
    def like(cls, one: TwoTowers, stack: int, histories: Histories | None) -> Self:
        """All zero."""
        shapes = {name: p.shape for name, p in one.named_parameters() if name not in _TABLES}
        (users, width), items = one.user.embeddings.shape, len(one.item.embeddings)
        dense, table = (
            torch.zeros(stack, *shape, dtype=torch.float32, device=device())
            for shape in ([sum(map(math.prod, shapes.values()))], [users + items, width])
        )
        return cls(shapes, dense, table, users, histories)

    def put(self, place: int, one: TwoTowers) -> None:
        weights = one.state_dict()
        self.dense[place].copy_(torch.cat([weights[name].flatten() for name in self.shapes]))
        self.table[place].copy_(torch.cat([weights[name] for name in _TABLES]))

    def take(self, place: int, other: Self) -> None:
        self.dense[place], self.table[place] = other.dense[place], other.table[place]

    def copy(self) -> Self:
        return replace(self, dense=self.dense.clone(), table=self.table.clone())

    def one(self, place: int) -> Self:
        """A view of one replica."""
        at, histories = slice(place, place + 1), self.histories
        histories = histories and histories._replace(firsts=histories.firsts[at])
        return replace(self, dense=self.dense[at], table=self.table[at], histories=histories)

    def learning(self) -> Self:
        """A view whose gradients are those of `dense`, and of the embeddings in `looked_up`."""
        return replace(self, dense=self.dense.detach().requires_grad_(), looked_up=[])

    @cached_property
    def weights(self) -> dict[str, Tensor]:
        """Each is [replicas, rows, columns]."""
        parts = self.dense.split([math.prod(shape) for shape in self.shapes.values()], dim=1)
        return {
            name: part.unflatten(1, (1, 1, *shape)[-2:])
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }

    def users(self, ids: Tensor, withheld: Sequence[tuple[Tensor, Tensor]] = ()) -> Tensor:
        """[replicas, n] → [replicas, n, width]. Withheld items come with a 1 where they count."""
        text = None
        if self.histories:
            texts, totals, counts, firsts = self.histories
            rows, count = totals.dense(firsts + ids), counts[firsts + ids]
            for items, share in withheld:
                texts.add(rows, items, -share)
                count = count - share
            text = rows @ self.weights["user.text"] / count.clamp(min=1)[..., None]
        vectors = self._tower("user", ids, text)
        if self.is_q:
            return vectors @ self.weights["user_part"] + self.weights["bias"]
        return vectors

    def items(self, ids: Tensor) -> Tensor:
        text = None
        if self.histories:
            text = self.histories.texts.dense(ids) @ self.weights["item.text"]
        vectors = self._tower("item", self.first_item + ids, text)
        return vectors @ self.weights["item_part"] if self.is_q else vectors

    def paired(self, users: Tensor, items: Tensor) -> Tensor:
        """[replicas, n, width], [replicas, n or 1, m, width] → [replicas, n, m]"""
        users, weights = users[:, :, None], self.weights
        if self.is_q:
            hidden = (users + items).relu_()
            scores = (hidden.flatten(1, 2) @ weights["output"].mT).view(hidden.shape[:3])
        else:
            scores = (users * items).sum(dim=3)
        return weights["scale"] * scores + weights["shift"]

    def crossed(self, users: Tensor, items: Tensor) -> Tensor:
        """[replicas, n, width], [replicas, m, width] → [replicas, n, m]"""
        if not self.is_q:
            return torch.baddbmm(self.weights["shift"], self.weights["scale"] * users, items.mT)
        parts = users.split(max(1, _PAIRS_HELD // items[0].numel()), dim=1)
        return torch.cat([self.paired(part, items[:, None]) for part in parts], dim=1)

    @property
    def is_q(self) -> bool:
        return "output" in self.shapes

    def _tower(self, name: str, rows: Tensor, text: Tensor | None) -> Tensor:
        bias = self.weights[f"{name}.bias"]
        if self.table.numel():
            embedded = self.table.gather(1, rows[..., None].expand(-1, -1, self.table.shape[2]))
            if self.dense.requires_grad:
                self.looked_up.append((rows, embedded.requires_grad_()))
            if text is None:
                return embedded + bias
            text = text + embedded @ self.weights[f"{name}.mix"]
        assert text is not None
        return (text + bias).relu()
