"""Nearest neighbours by cosine, among items (Deshpande and Karypis, 2004) or among users."""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, vstack

from seedsweep.interface import Whole, stream
from seedsweep_workloads.numerics.arrays import Integers, Singles
from seedsweep_workloads.numerics.sparse import Sparse, row_sizes
from seedsweep_workloads.ranking.model import Cost, DataSize, Model, Recommender, Task

_PAIRS_AT_ONCE = 4_000_000


class _KNN(Recommender):
    ties_mean_no_evidence = True

    neighbours: Whole = Field(
        default=100, ge=1, description="How many nearest neighbours are kept for each item or user."
    )
    shrink: float = Field(
        default=10.0,
        ge=0,
        description="Added to the cosine's denominator, to discount a similarity of few ratings.",
    )

    def _cost(self, queries: int, rows: int, columns: int, size: DataSize) -> Cost:
        """Returns the cost of finding the neighbours of `queries` rows of a matrix of ratings."""
        pairs = min(queries * rows, 10 * size.ratings**2 / columns)
        kept = min(pairs, queries * self.neighbours)
        seconds = 5e-5 * queries + 3e-8 * pairs + 1e-9 * size.scored_users * size.items
        return Cost(seconds, memory=24 * kept + 60 * min(pairs, _PAIRS_AT_ONCE))


class ItemKNN(_KNN):
    """Each item that a user liked votes for the items most like it."""

    def cost(self, size: DataSize) -> Cost:
        return self._cost(size.items, size.items, size.users, size)

    def start(self, task: Task) -> Model:
        relevant = task.training.relevant
        search = _NeighbourSearch(self, relevant.T.tocsr(), task.seed)
        return _ItemKNNModel(relevant, search.similarities(np.arange(relevant.shape[1])))


class UserKNN(_KNN):
    """The users most like this one vote for the items that they liked."""

    def cost(self, size: DataSize) -> Cost:
        return self._cost(size.scored_users, size.users, size.items, size)

    def start(self, task: Task) -> Model:
        relevant = task.training.relevant
        return _UserKNNModel(relevant, _NeighbourSearch(self, relevant, task.seed))


class _NeighbourSearch:
    """Finds similar rows of a 0/1 matrix. Rows a and b score a·b / (‖a‖·‖b‖ + shrink)."""

    def __init__(self, settings: _KNN, matrix: Sparse, seed: int) -> None:
        self._settings = settings
        self._matrix = matrix
        self._transposed = matrix.T.tocsr()
        self._sizes = row_sizes(matrix)
        self._rng = stream(seed, "policy")
        # For each row, a bound on how many others share a column with it.
        self._max_pairs = np.minimum(matrix @ row_sizes(self._transposed), matrix.shape[0])

    def similarities(self, rows: Integers) -> Sparse:
        """Returns [rows, all rows]: each one's similarity to its neighbours, and 0 to the rest."""
        block_numbers = self._max_pairs[rows].cumsum() // _PAIRS_AT_ONCE
        blocks = np.split(rows, np.flatnonzero(np.diff(block_numbers)) + 1)
        return csr_array(vstack([self._block(block) for block in blocks], format="csr"))

    def _block(self, rows: Integers) -> Sparse:
        pairs = self._matrix[rows] @ self._transposed
        a, b = rows.repeat(row_sizes(pairs)), pairs.indices
        norms = np.sqrt(self._sizes[a] * self._sizes[b])
        pairs.data[:] = np.where(a == b, 0, pairs.data) / (norms + self._settings.shrink)
        for row in np.flatnonzero(row_sizes(pairs) > self._settings.neighbours):
            self._keep_largest(pairs.data[pairs.indptr[row] : pairs.indptr[row + 1]])
        pairs.eliminate_zeros()
        return pairs.copy()  # which frees the memory that the zeros took

    def _keep_largest(self, values: Singles) -> None:
        """Sets all but the largest `neighbours` values to 0. Ties are broken at random."""
        keep = self._settings.neighbours
        cutoff = np.partition(values, -keep)[-keep]
        tied = self._rng.permutation(np.flatnonzero(values == cutoff))
        places_left = keep - np.count_nonzero(values > cutoff)
        values[tied[places_left:]] = 0
        values[values < cutoff] = 0


class _ItemKNNModel(Model):
    def __init__(self, relevant: Sparse, similarities: Sparse) -> None:
        self._relevant = relevant
        self._similarities = similarities

    def scores(self, users: Integers) -> Singles:
        return (self._relevant[users] @ self._similarities).toarray()


class _UserKNNModel(Model):
    def __init__(self, relevant: Sparse, search: _NeighbourSearch) -> None:
        self._relevant = relevant
        self._search = search

    def scores(self, users: Integers) -> Singles:
        return (self._search.similarities(users) @ self._relevant).toarray()
