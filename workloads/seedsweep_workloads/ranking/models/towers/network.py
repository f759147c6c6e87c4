"""Two towers: users and items become vectors, and a pair of them a score."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.numerics.sparse import Sparse, row_sizes
from seedsweep_workloads.ranking.feedback import Feedback
from seedsweep_workloads.ranking.models.towers.pairs import all_pairs
from seedsweep_workloads.ranking.models.towers.settings import Towers

_EMBEDDING_BOUND = 0.05


class Profiles:
    """The texts of items, and of users: the mean over the items that they rated. All sparse."""

    def __init__(self, feedback: Feedback, texts: Sparse) -> None:
        self.texts, self.totals = texts, feedback.rated @ texts
        self.counts = row_sizes(feedback.rated)


def _uniform(seed: int, name: str, shape: tuple[int, ...], bound: float) -> nn.Parameter:
    draws = torch.as_tensor(stream(seed, f"weights/{name}").random(shape, np.float32))
    return nn.Parameter(draws.mul(2 * bound).sub_(bound))


def _times(matrix: Sparse, weights: Tensor) -> Tensor:
    columns, starts = (
        torch.tensor(part, dtype=torch.int64) for part in (matrix.indices, matrix.indptr)
    )
    values = torch.tensor(matrix.data)
    return functional.embedding_bag(
        columns, weights, starts[:-1], mode="sum", per_sample_weights=values
    )


class Tower(nn.Module):
    """An embedding of the id; or a ReLU layer on the text, with the embedding if there is one."""

    def __init__(self, settings: Towers, name: str, rows: int, terms: int, seed: int) -> None:
        super().__init__()
        width = settings.width
        ids = rows * settings.uses_ids, width
        self.embeddings = _uniform(seed, f"{name}/embeddings", ids, _EMBEDDING_BOUND)
        self.text = _uniform(seed, f"{name}/text", (terms, width), 1 / math.sqrt(width))
        self.mix = _uniform(seed, f"{name}/mix", (width, width), math.sqrt(3 / width))
        # For an embedding alone, the bias is the part that all ids share.
        self.bias = nn.Parameter(
            torch.full((width,), 0.1 * settings.uses_texts, dtype=torch.float32)
        )

    def forward(self, ids: Integers, text: Tensor | None) -> Tensor:
        """`text` is already multiplied by this tower's weights for it."""
        if len(self.embeddings):
            embedded = functional.embedding(torch.tensor(ids), self.embeddings, sparse=True)
            if text is None:
                return embedded + self.bias
            text = text + embedded @ self.mix
        assert text is not None
        return (text + self.bias).relu()


class TwoTowers(nn.Module):
    """The score is an affine function of the two vectors' dot product."""

    def __init__(self, settings: Towers, shape: tuple[int, int], terms: int, seed: int) -> None:
        super().__init__()
        self.user = Tower(settings, "user", shape[0], terms, seed)
        self.item = Tower(settings, "item", shape[1], terms, seed)
        self.scale = nn.Parameter(torch.ones((), dtype=torch.float32))
        self.shift = nn.Parameter(torch.zeros((), dtype=torch.float32))

    def users(
        self, ids: Integers, profiles: Profiles | None, withheld: Sparse | None = None
    ) -> Tensor:
        """`withheld` is [ids, items]: rated items to leave out of each one's profile."""
        if profiles is None:
            return self.user.forward(ids, None)
        distinct, inverse = np.unique(ids, return_inverse=True)
        totals = _times(profiles.totals[distinct], self.user.text).index_select(
            0, torch.tensor(inverse)
        )
        counts = profiles.counts[ids]
        if withheld is not None:
            totals = totals - _times(withheld @ profiles.texts, self.user.text)
            counts = counts - row_sizes(withheld)
        return self.user.forward(ids, totals / torch.tensor(counts).clamp(min=1)[:, None])

    def items(self, ids: Integers, profiles: Profiles | None) -> Tensor:
        text = _times(profiles.texts[ids], self.item.text) if profiles else None
        return self.item.forward(ids, text)

    def paired(self, users: Tensor, items: Tensor) -> Tensor:
        """[..., width] twice → [...]"""
        return self.scale * (users * items).sum(dim=-1) + self.shift

    def crossed(self, users: Tensor, items: Tensor) -> Tensor:
        """[users, width], [items, width] → [users, items]"""
        return torch.addmm(self.shift, self.scale * users, items.T)


class QNetwork(TwoTowers):
    """The score is a ReLU layer on [user, item], then a linear one.

    That layer is a sum of a user's part and an item's, so each part is computed with its tower.
    """

    def __init__(self, settings: Towers, shape: tuple[int, int], terms: int, seed: int) -> None:
        super().__init__(settings, shape, terms, seed)
        width, bound = settings.width, math.sqrt(3 / settings.width)
        self.user_part = _uniform(seed, "head/user", (width, width), bound)
        self.item_part = _uniform(seed, "head/item", (width, width), bound)
        self.bias = nn.Parameter(torch.zeros(width, dtype=torch.float32))
        self.output = _uniform(seed, "head/output", (width,), bound)

    def users(
        self, ids: Integers, profiles: Profiles | None, withheld: Sparse | None = None
    ) -> Tensor:
        return torch.addmm(self.bias, super().users(ids, profiles, withheld), self.user_part)

    def items(self, ids: Integers, profiles: Profiles | None) -> Tensor:
        return super().items(ids, profiles) @ self.item_part

    def paired(self, users: Tensor, items: Tensor) -> Tensor:
        return (users + items).relu_() @ (self.scale * self.output) + self.shift

    def crossed(self, users: Tensor, items: Tensor) -> Tensor:
        return all_pairs(users, items, self.scale * self.output).add_(self.shift)
