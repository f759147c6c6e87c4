"""A round's values by name, unscaled, for a policy of the user's that asks for them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.variables import Category, Values, Variable

Row = dict[str, float | str]


def columns_of(
    variables: Sequence[Variable], cells: Mapping[str, NDArray[Any]]
) -> dict[str, Values]:
    """Pairs each variable's cells, as `encode` takes them, with the names of its levels."""
    return {
        each.name: Values(cells[each.name], each.levels if isinstance(each, Category) else ())
        for each in variables
    }


def rows_at(columns: Mapping[str, Values], places: Integers) -> Iterator[Row]:
    """Yields the rows at those indices. It costs nothing until it is iterated."""
    lists = [
        [levels[int(code)] for code in cells[places]]
        if levels
        else cells[places].astype(np.float64).tolist()
        for cells, levels in columns.values()
    ]
    for index in range(len(places)):
        yield {name: values[index] for name, values in zip(columns, lists, strict=True)}


@compilable
def row_at(rows: Sequence[Row | None] | None, index: int) -> Row | None:
    """Returns that row, or None where no rows are kept, as is always so in compiled code."""
    if rows is None:
        return None
    return rows[index]
