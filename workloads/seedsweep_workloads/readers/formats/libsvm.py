"""The sparse text of libsvm and SVMlight."""

import io
import itertools
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from seedsweep.interface import UserError
from seedsweep_workloads.readers.opening import Source
from seedsweep_workloads.readers.sheet import Contents


def read_libsvm(source: Source, blocks: Iterable[tuple[int, str]], most_cells: int) -> Contents:
    """The column `label`, then `x1` for the index 1, and so on. An index never used has none."""
    from sklearn.datasets import load_svmlight_file

    matrices, labels, indices = [], [], np.empty(0, np.int64)
    for line, text in blocks:
        try:
            matrix, label = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
        except (ValueError, OverflowError) as error:
            problem = f"{source.name} starts as libsvm does, but from line {line} on: {error}"
            raise UserError(problem, "path") from None
        matrices.append(matrix.tocoo())
        labels.append(pa.array(label))
        indices = np.union1d(indices, matrix.indices)
        cells = sum(map(len, labels)) * len(indices)
        source.require_within(cells, most_cells, "cells in use", source.share_read)
    dense, start = np.zeros((len(indices), sum(map(len, labels)))), 0
    for matrix in matrices:
        dense[np.searchsorted(indices, matrix.col), start + matrix.row] = matrix.data
        start += matrix.shape[0]
    part = dict(enumerate([pa.concat_arrays(labels), *map(pa.array, dense)])), itertools.count(1)
    return Contents(["label", *(f"x{i}" for i in indices)], iter([part]), ["libsvm"], "row")
