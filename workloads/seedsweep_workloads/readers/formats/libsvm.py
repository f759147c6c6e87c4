"""The sparse text of libsvm and SVMlight."""

import io
import itertools
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from seedsweep.interface import UserError
from seedsweep_workloads.readers.formats.contents import Contents, RowBatch
from seedsweep_workloads.readers.opening import OpenFile, TextBlock


def read_libsvm(file: OpenFile, blocks: Iterable[TextBlock], max_cells: int) -> Contents:
    """Reads it as dense columns: `label`, then `x1` for the index 1, and so on.

    An index that no row uses has no column.
    """
    from sklearn.datasets import load_svmlight_file

    matrices = []
    labels = []
    indices = np.empty(0, np.int64)
    rows = 0
    for line, text in blocks:
        try:
            matrix, label = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
        except (ValueError, OverflowError) as error:
            problem = f"{file.name} starts as libsvm does, but from line {line} on: {error}"
            raise UserError(problem, "path") from None
        matrices.append((rows, matrix.tocoo()))
        labels.append(pa.array(label))
        indices = np.union1d(indices, matrix.indices)
        rows += len(label)
        file.require_within(rows * len(indices), max_cells, "cells in use", file.share_read)

    dense = np.zeros((len(indices), rows))
    for first_row, matrix in matrices:
        dense[np.searchsorted(indices, matrix.col), first_row + matrix.row] = matrix.data
    names = ["label", *(f"x{index}" for index in indices)]
    columns = [pa.concat_arrays(labels), *map(pa.array, dense)]
    batch = RowBatch(dict(enumerate(columns)), itertools.count(1))
    return Contents(names, iter([batch]), ["libsvm"], unit="row")
