"""A Gymnasium observation as a row of numbers."""

import math
import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from seedsweep.interface import UserError
from seedsweep_workloads.numerics.arrays import Floats


def levels_of(space: Any) -> Iterator[int]:
    """Yields how many levels each number of an observation has, or 0 if it is continuous."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for _, part in _parts(space):
            yield from levels_of(part)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        yield from np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        yield from [0 if isinstance(space, spaces.Box) else 2] * math.prod(space.shape)
    else:
        raise UserError(f"observations of the form {space} can't be made into features.")


def numbers_of(space: Any, observation: Any) -> Floats:
    """Flattens an observation. A level that the space lacks is an error; a Box's bounds aren't."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return np.concatenate(
            [[], *(numbers_of(part, observation[key]) for key, part in _parts(space))]
        )
    numbers: Floats = np.ravel(np.array(observation, np.float64))
    is_within = len(numbers) == math.prod(space.shape)
    if is_within and isinstance(space, spaces.Box):
        is_within = math.isfinite(numbers.sum())
    elif is_within:
        numbers -= np.ravel(getattr(space, "start", 0))
        levels = zip(numbers.tolist(), levels_of(space), strict=True)
        is_within = all(number.is_integer() and 0 <= number < count for number, count in levels)
    if not is_within:
        shown = reprlib.repr(np.asarray(observation).tolist())
        raise ValueError(f"the environment gave the observation {shown}, which is outside {space}")
    return numbers


def _parts(space: Any) -> Iterator[tuple[Any, Any]]:
    return iter(space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces))
