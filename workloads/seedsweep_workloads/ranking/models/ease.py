"""EASE (Steck, 2019): a ridge regression of each item on all the others, in closed form."""

import numpy as np
from pydantic import Field
from scipy import linalg

from seedsweep_workloads.numerics.arrays import Floats, Integers, Singles
from seedsweep_workloads.numerics.sparse import Sparse
from seedsweep_workloads.ranking.model import Cost, Model, Recommender, Shape, Task

_ROWS_AT_ONCE = 512


class EASE(Recommender):
    """A linear model from a user's items to their items, with no item allowed to predict itself.

    With X the relevant ratings and P = (XᵀX + λI)⁻¹, the scores are X − X·P / diag(P).
    """

    ties_mean_no_evidence = True

    ridge: float = Field(default=100.0, ge=1e-3)

    def cost(self, shape: Shape) -> Cost:
        side = min(shape.users, shape.items)
        return Cost(2e-11 * side**3 + 2e-9 * side * shape.ratings, 8 * side * shape.items)

    def start(self, task: Task) -> Model:
        return _Regression(task.training.relevant, self.ridge)


class _Regression(Model):
    """Inverts whichever Gram matrix is smaller, since X·P = (XXᵀ + λI)⁻¹·X."""

    def __init__(self, liked: Sparse, ridge: float) -> None:
        self._liked, self._by_users = liked, liked.shape[0] < liked.shape[1]
        self._inverse = _inverse_gram(liked if self._by_users else liked.T.tocsr(), ridge)
        self._diagonal = self._inverse.diagonal()
        if self._by_users:  # λP = I − Xᵀ·X·P
            fitted = np.zeros(liked.shape[1])
            for rows in _blocks(liked.shape[0]):
                fitted += (liked[rows].toarray() * self._product(rows)).sum(axis=0)
            self._diagonal = (1 - fitted) / ridge

    def scores(self, users: Integers) -> Singles:
        scores = self._liked[users].toarray() - self._product(users) / self._diagonal
        return scores.astype(np.float32)

    def _product(self, users: Integers) -> Floats:
        """These rows of X·P."""
        if self._by_users:
            return np.asarray(self._inverse[users] @ self._liked)
        return np.asarray(self._liked[users] @ self._inverse)


def _inverse_gram(matrix: Sparse, ridge: float) -> Floats:
    """(M·Mᵀ + λI)⁻¹, without ever holding two matrices of that size."""
    side, transposed = matrix.shape[0], matrix.T.tocsr()
    gram = np.empty((side, side))
    for rows in _blocks(side):
        gram[rows] = (matrix[rows] @ transposed).toarray()
    gram[np.diag_indices(side)] += ridge
    return linalg.inv(gram.T, overwrite_a=True, check_finite=False).T


def _blocks(rows: int) -> list[Integers]:
    return np.split(np.arange(rows), range(_ROWS_AT_ONCE, rows, _ROWS_AT_ONCE))
