import io

import polars as pl
import pyarrow as pa
import pytest

from seedsweep.interface import Cell, Rows
from seedsweep.storage.parquet import LABELS, RowStream


@pytest.mark.parametrize("count", [1, 128, 129, 300])
def test_rows_keep_their_labels_however_many_cells_share_a_file(count):
    cells = [Cell("w", "raw", f"p{index}", None) for index in range(count)]
    stream, data = RowStream(cells, LABELS), b""
    for index, cell in enumerate(cells):
        batch = pa.record_batch({"value": [index / 2], "constant": [0.2], "flag": [index % 3 == 0]})
        data += stream.append(Rows("steps", cell, index, batch))

    assert pl.read_parquet(io.BytesIO(data + stream.close())).rows() == [
        ("w", "raw", f"p{index}", index, index / 2, 0.2, index % 3 == 0) for index in range(count)
    ]
