"""Nearest neighbours by cosine, among items (Deshpande and Karypis, 2004) or among users."""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, vstack

from seedsweep.interface import Whole, stream
from seedsweep_workloads.numerics.arrays import Integers, Singles
from seedsweep_workloads.numerics.sparse import Sparse, row_sizes
from seedsweep_workloads.ranking.model import Cost, Model, Recommender, Shape, Task

_PAIRS_AT_ONCE = 4_000_000


class _Neighbours(Recommender):
    ties_mean_no_evidence = True

    neighbours: Whole = Field(default=100, ge=1)
    shrink: float = Field(default=10.0, ge=0)

    def _cost(self, rows: int, others: int, shape: Shape) -> Cost:
        pairs = min(rows * others, 10 * shape.ratings**2 / (shape.users + shape.items - others))
        kept = min(pairs, rows * self.neighbours)
        seconds = 5e-5 * rows + 3e-8 * pairs + 1e-9 * shape.scored * shape.items
        return Cost(seconds, memory=24 * kept + 60 * min(pairs, _PAIRS_AT_ONCE))


class ItemKNN(_Neighbours):
    """Each item that a user liked votes for the items most like it."""

    def cost(self, shape: Shape) -> Cost:
        return self._cost(shape.items, shape.items, shape)

    def start(self, task: Task) -> Model:
        liked = task.training.relevant
        nearest = _Nearest(self, liked.T.tocsr(), task.seed)
        return _ItemVotes(liked, nearest.of(np.arange(liked.shape[1])))


class UserKNN(_Neighbours):
    """The users most like this one vote for the items that they liked."""

    def cost(self, shape: Shape) -> Cost:
        return self._cost(shape.scored, shape.users, shape)

    def start(self, task: Task) -> Model:
        liked = task.training.relevant
        return _UserVotes(liked, _Nearest(self, liked, task.seed))


class _Nearest:
    """Rows a and b of a 0/1 matrix are as similar as a·b / (‖a‖·‖b‖ + shrink)."""

    def __init__(self, settings: _Neighbours, matrix: Sparse, seed: int) -> None:
        self._settings, self._matrix, self._transposed = settings, matrix, matrix.T.tocsr()
        self._sizes, self._rng = row_sizes(matrix), stream(seed, "policy")
        self._most_pairs = np.minimum(matrix @ row_sizes(self._transposed), matrix.shape[0])

    def of(self, rows: Integers) -> Sparse:
        """[rows, all rows]: the similarities of each one's nearest others, and zero elsewhere."""
        blocks = self._most_pairs[rows].cumsum() // _PAIRS_AT_ONCE
        parts = np.split(rows, np.flatnonzero(np.diff(blocks)) + 1)
        return csr_array(vstack([self._block(part) for part in parts], format="csr"))

    def _block(self, rows: Integers) -> Sparse:
        shared, most = self._matrix[rows] @ self._transposed, self._settings.neighbours
        owner = rows.repeat(row_sizes(shared))
        lengths = np.sqrt(self._sizes[owner] * self._sizes[shared.indices])
        shared.data[:] = (owner != shared.indices) * shared.data / (lengths + self._settings.shrink)
        for row in np.flatnonzero(row_sizes(shared) > most):
            values = shared.data[shared.indptr[row] : shared.indptr[row + 1]]
            cut = np.partition(values, -most)[-most]
            tied = self._rng.permutation(np.flatnonzero(values == cut))
            values[tied[most - np.count_nonzero(values > cut) :]] = 0
            values[values < cut] = 0
        shared.eliminate_zeros()
        return shared.copy()  # which frees the room of the zeros


class _ItemVotes(Model):
    def __init__(self, liked: Sparse, similarities: Sparse) -> None:
        self._liked, self._similarities = liked, similarities

    def scores(self, users: Integers) -> Singles:
        return (self._liked[users] @ self._similarities).toarray()


class _UserVotes(Model):
    def __init__(self, liked: Sparse, nearest: _Nearest) -> None:
        self._liked, self._nearest = liked, nearest

    def scores(self, users: Integers) -> Singles:
        return (self._nearest.of(users) @ self._liked).toarray()
