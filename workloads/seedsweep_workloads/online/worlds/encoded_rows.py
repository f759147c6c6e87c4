"""A data file's rows as raw features, in whatever order a seed meets them."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.variables import Variable, encode

_MOST_KEPT = 100e6  # bytes, in each worker


class EncodedRows:
    """Encodes a file once if that fits, since a row gathered from its columns misses the cache."""

    def __init__(
        self, variables: Sequence[Variable], values: Mapping[str, NDArray[Any]], rows: int
    ) -> None:
        self._variables, self._values, self._rows = variables, values, rows
        size = 8 * rows * (1 + sum(variable.width for variable in variables))
        self._is_kept = size <= _MOST_KEPT
        self.bytes = size if self._is_kept else 0
        self._all: Floats | None = None

    def at(self, rows: Integers) -> Floats:
        """Returns the raw features of those rows."""
        if not self._is_kept:
            values = {name: column[rows] for name, column in self._values.items()}
            return encode(self._variables, values, len(rows))
        if self._all is None:
            self._all = encode(self._variables, self._values, self._rows)
        return self._all.take(rows, axis=0)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what a worker can make again."""
        return vars(self) | {"_all": None}
