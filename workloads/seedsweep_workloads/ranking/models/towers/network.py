"""Two towers: users and items become vectors, and a pair of them a score."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.numerics.sparse import Sparse, row_sizes
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.models.towers.pairs import all_pairs
from seedsweep_workloads.ranking.models.towers.settings import TowerSettings

_EMBEDDING_BOUND = 0.05


class Profiles:
    """The text vectors of items and of users. A user's is the mean over their rated items.

    That mean is kept as a sum and a count, so that an item can be taken out of it.
    """

    def __init__(self, interactions: Interactions, texts: Sparse) -> None:
        self.texts = texts  # [items, terms]
        self.totals = interactions.rated @ texts  # [users, terms]
        self.counts = row_sizes(interactions.rated)


class Tower(nn.Module):
    """An embedding of the id; or a ReLU layer on the text, with the embedding if there is one."""

    def __init__(self, settings: TowerSettings, name: str, ids: int, terms: int, seed: int) -> None:
        super().__init__()
        width = settings.width
        rows = ids if settings.uses_ids else 0
        self.embeddings = _uniform(seed, f"{name}/embeddings", (rows, width), _EMBEDDING_BOUND)
        self.text = _uniform(seed, f"{name}/text", (terms, width), 1 / math.sqrt(width))
        self.mix = _uniform(seed, f"{name}/mix", (width, width), math.sqrt(3 / width))
        # For an embedding alone, the bias is the part that all ids share.
        initial_bias = 0.1 if settings.uses_texts else 0.0
        self.bias = nn.Parameter(torch.full((width,), initial_bias, dtype=torch.float32))

    def forward(self, ids: Integers, text: Tensor | None) -> Tensor:
        """Returns [ids, width] vectors. `text` has already been multiplied by `self.text`."""
        if len(self.embeddings):
            embedded = functional.embedding(torch.tensor(ids), self.embeddings, sparse=True)
            if text is None:
                return embedded + self.bias
            text = text + embedded @ self.mix
        assert text is not None
        return (text + self.bias).relu()


class TwoTowers(nn.Module):
    """A user tower and an item tower. The score is an affine function of their dot product."""

    def __init__(
        self, settings: TowerSettings, shape: tuple[int, int], terms: int, seed: int
    ) -> None:
        super().__init__()
        users, items = shape
        self.user = Tower(settings, "user", users, terms, seed)
        self.item = Tower(settings, "item", items, terms, seed)
        self.scale = nn.Parameter(torch.ones((), dtype=torch.float32))
        self.shift = nn.Parameter(torch.zeros((), dtype=torch.float32))

    def user_vectors(
        self, ids: Integers, profiles: Profiles | None, withheld: Sparse | None = None
    ) -> Tensor:
        """Returns [ids, width] vectors.

        `withheld` is [ids, items], and marks rated items to leave out of each user's profile.
        """
        if profiles is None:
            return self.user.forward(ids, None)
        distinct, inverse = np.unique(ids, return_inverse=True)
        totals = _sparse_product(profiles.totals[distinct], self.user.text)
        totals = totals.index_select(0, torch.tensor(inverse))
        counts = profiles.counts[ids]
        if withheld is not None:
            totals = totals - _sparse_product(withheld @ profiles.texts, self.user.text)
            counts = counts - row_sizes(withheld)
        return self.user.forward(ids, totals / torch.tensor(counts).clamp(min=1)[:, None])

    def item_vectors(self, ids: Integers, profiles: Profiles | None) -> Tensor:
        """Returns [ids, width] vectors."""
        text = _sparse_product(profiles.texts[ids], self.item.text) if profiles else None
        return self.item.forward(ids, text)

    def score_pairs(self, users: Tensor, items: Tensor) -> Tensor:
        """Scores each user with the item in the same position: [..., width] twice → [...]."""
        return self.scale * (users * items).sum(dim=-1) + self.shift

    def score_all(self, users: Tensor, items: Tensor) -> Tensor:
        """Scores every user with every item: [users, width], [items, width] → [users, items]."""
        return torch.addmm(self.shift, self.scale * users, items.T)


class QNetwork(TwoTowers):
    """Two towers whose score is a ReLU layer on [user, item], and then a linear one.

    The ReLU's input is a user's part plus an item's part, so each is computed with its tower.
    """

    def __init__(
        self, settings: TowerSettings, shape: tuple[int, int], terms: int, seed: int
    ) -> None:
        super().__init__(settings, shape, terms, seed)
        width = settings.width
        bound = math.sqrt(3 / width)
        self.user_part = _uniform(seed, "head/user", (width, width), bound)
        self.item_part = _uniform(seed, "head/item", (width, width), bound)
        self.bias = nn.Parameter(torch.zeros(width, dtype=torch.float32))
        self.output = _uniform(seed, "head/output", (width,), bound)

    def user_vectors(
        self, ids: Integers, profiles: Profiles | None, withheld: Sparse | None = None
    ) -> Tensor:
        return torch.addmm(self.bias, super().user_vectors(ids, profiles, withheld), self.user_part)

    def item_vectors(self, ids: Integers, profiles: Profiles | None) -> Tensor:
        return super().item_vectors(ids, profiles) @ self.item_part

    def score_pairs(self, users: Tensor, items: Tensor) -> Tensor:
        return (users + items).relu_() @ (self.scale * self.output) + self.shift

    def score_all(self, users: Tensor, items: Tensor) -> Tensor:
        return all_pairs(users, items, self.scale * self.output).add_(self.shift)


def _uniform(seed: int, name: str, shape: tuple[int, ...], bound: float) -> nn.Parameter:
    """Returns weights drawn uniformly within ±bound, from a stream of their own."""
    draws = torch.as_tensor(stream(seed, f"weights/{name}").random(shape, np.float32))
    return nn.Parameter(draws.mul(2 * bound).sub_(bound))


def _sparse_product(matrix: Sparse, weights: Tensor) -> Tensor:
    """Returns matrix @ weights, with a gradient for the weights."""
    columns = torch.tensor(matrix.indices, dtype=torch.int64)
    row_starts = torch.tensor(matrix.indptr[:-1], dtype=torch.int64)
    values = torch.tensor(matrix.data)
    return functional.embedding_bag(
        columns, weights, row_starts, mode="sum", per_sample_weights=values
    )
