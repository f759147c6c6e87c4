"""The sparse matrices of ranking studies. Online studies are spared the import."""

import numpy as np
from scipy.sparse import csr_array

from seedsweep_workloads.numerics.arrays import Integers

Sparse = csr_array[np.float32, tuple[int, int]]


def row_sizes(matrix: Sparse) -> Integers:
    """Returns the number of stored entries in each row."""
    return np.diff(matrix.indptr).astype(np.int64)
