"""Names for the array types, and a guard for arrays that several policies share."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]

T = TypeVar("T", bound=np.generic)


def frozen(array: NDArray[T]) -> NDArray[T]:
    """Returns a read-only view in row order. Compiled code refuses to write to it."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
