"""EASE (Steck, 2019): a ridge regression of each item on all the others, in closed form."""

import numpy as np
from pydantic import Field
from scipy import linalg

from seedsweep_workloads.numerics.arrays import Floats, Integers, Singles
from seedsweep_workloads.numerics.sparse import Sparse
from seedsweep_workloads.ranking.model import Cost, DataSize, Model, Recommender, Task

_ROWS_AT_ONCE = 512


class EASE(Recommender):
    """A linear model from a user's items to their items, with no item allowed to predict itself.

    With X the relevant ratings and P = (XᵀX + λI)⁻¹, the scores are X − X·P / diag(P).
    """

    ties_mean_no_evidence = True

    ridge: float = Field(default=100.0, ge=1e-3, description="λ, the strength of the L2 penalty.")

    def cost(self, size: DataSize) -> Cost:
        side = min(size.users, size.items)
        seconds = 2e-11 * side**3 + 2e-9 * side * size.ratings
        return Cost(seconds, memory=8 * side * size.items)

    def start(self, task: Task) -> Model:
        return _EASEModel(task.training.relevant, self.ridge)


class _EASEModel(Model):
    """Inverts whichever Gram matrix is smaller, since X·P = (XXᵀ + λI)⁻¹·X."""

    def __init__(self, relevant: Sparse, ridge: float) -> None:
        users, items = relevant.shape
        self._relevant = relevant
        self._has_fewer_users = users < items
        if self._has_fewer_users:
            self._inverse = _inverse_gram(relevant, ridge)
            # P itself is never formed. Its diagonal follows from λP = I − Xᵀ·X·P.
            fitted = np.zeros(items)
            for rows in _row_blocks(users):
                fitted += (relevant[rows].toarray() * self._x_times_p(rows)).sum(axis=0)
            self._diagonal: Floats = (1 - fitted) / ridge
        else:
            self._inverse = _inverse_gram(relevant.T.tocsr(), ridge)
            self._diagonal = self._inverse.diagonal()

    def scores(self, users: Integers) -> Singles:
        scores = self._relevant[users].toarray() - self._x_times_p(users) / self._diagonal
        return scores.astype(np.float32)

    def _x_times_p(self, users: Integers) -> Floats:
        """Returns these users' rows of X·P."""
        if self._has_fewer_users:
            return np.asarray(self._inverse[users] @ self._relevant)
        return np.asarray(self._relevant[users] @ self._inverse)


def _inverse_gram(matrix: Sparse, ridge: float) -> Floats:
    """Returns (M·Mᵀ + λI)⁻¹, without ever holding two matrices of that size."""
    side = matrix.shape[0]
    transposed = matrix.T.tocsr()
    gram = np.empty((side, side))
    for rows in _row_blocks(side):
        gram[rows] = (matrix[rows] @ transposed).toarray()
    gram[np.diag_indices(side)] += ridge
    return linalg.inv(gram.T, overwrite_a=True, check_finite=False).T


def _row_blocks(rows: int) -> list[Integers]:
    return np.split(np.arange(rows), range(_ROWS_AT_ONCE, rows, _ROWS_AT_ONCE))
