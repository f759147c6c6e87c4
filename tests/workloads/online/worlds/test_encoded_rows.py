"""A file's rows are the same whether or not it is small enough to encode once."""

import pickle

import numpy as np
import pytest

from seedsweep_workloads.numerics.variables import Category, Number
from seedsweep_workloads.online.worlds import encoded_rows


@pytest.mark.parametrize("most_kept", [0, 1e6])
def test_rows_come_in_the_order_asked_for_and_no_encoding_is_sent_to_workers(
    most_kept, monkeypatch
):
    monkeypatch.setattr(encoded_rows, "_MOST_KEPT", most_kept)
    variables = [Number("n", 1, 2, limits=(0, 5)), Category("c", ("x", "y", "z"))]
    values = {"n": np.array([3.0, 99, -1]), "c": np.array([2, 0, 1], np.int8)}
    rows = encoded_rows.EncodedRows(variables, values, 3)
    sent = pickle.dumps(rows)
    assert rows.at(np.array([1, 2, 1])).tolist() == [
        [1, 2, 1, 0, 0],
        [1, -0.5, 0, 1, 0],
        [1, 2, 1, 0, 0],
    ]
    assert len(pickle.dumps(rows)) == len(sent)
