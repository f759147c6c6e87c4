"""Gymnasium's spaces: actions as arms, and an observation as a row of numbers."""

import math
import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from seedsweep.interface import UserError
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.variables import MAX_ARMS
from seedsweep_workloads.online.features import MAX_FEATURES


def arms_of(actions: Any) -> list[str]:
    """Returns the actions' names, or raises a UserError if they can't be arms."""
    if not (isinstance(actions, spaces.Discrete) and 2 <= actions.n <= MAX_ARMS):
        raise UserError(f"its actions are {actions}, and should be Discrete, 2 to {MAX_ARMS:,}.")
    return [str(actions.start + arm) for arm in range(actions.n)]


def usable_levels(observations: Any) -> list[int]:
    """Returns `levels_of` the space, or raises a UserError if it is too large."""
    levels = list(levels_of(observations))
    width = sum(max(count, 1) for count in levels)
    if width > MAX_FEATURES:
        raise UserError(f"an observation has {width:,} columns; the limit is {MAX_FEATURES:,}.")
    return levels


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


def reader_of(space: Any, numbers: Floats) -> Callable[[Any], None]:
    """Returns a function that flattens an observation into `numbers`.

    A level that the space lacks is an error; a Box's bounds aren't.
    """
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return _parts_reader(space, numbers)
    if isinstance(space, spaces.Box):
        return _box_reader(space, numbers)
    return _levels_reader(space, numbers)


def _parts_reader(space: Any, numbers: Floats) -> Callable[[Any], None]:
    readers, start = {}, 0
    for key, part in _parts(space):
        stop = start + len(list(levels_of(part)))
        readers[key], start = reader_of(part, numbers[start:stop]), stop

    def read(observation: Any) -> None:
        for key, read_part in readers.items():
            read_part(observation[key])

    return read


def _box_reader(space: Any, numbers: Floats) -> Callable[[Any], None]:
    zeros = np.zeros_like(numbers)

    def read(observation: Any) -> None:
        values = np.asarray(observation).ravel()
        if len(values) != len(numbers):
            raise _outside(space, observation)
        numbers[:] = values
        if numbers.dot(zeros) != 0:  # the quickest test for NaN and infinity
            raise _outside(space, observation)

    return read


def _levels_reader(space: Any, numbers: Floats) -> Callable[[Any], None]:
    counts = list(levels_of(space))
    starts = np.broadcast_to(np.ravel(getattr(space, "start", 0)), len(counts)).tolist()
    levels = [range(start, start + count) for start, count in zip(starts, counts, strict=True)]

    def read(observation: Any) -> None:
        values = np.asarray(observation).ravel().tolist()
        if len(values) != len(levels):
            raise _outside(space, observation)
        for index, value in enumerate(values):
            if value not in levels[index]:
                raise _outside(space, observation)
            numbers[index] = value - starts[index]

    return read


def _outside(space: Any, observation: Any) -> ValueError:
    shown = reprlib.repr(np.asarray(observation).tolist())
    return ValueError(f"the environment gave the observation {shown}, which is outside {space}")


def _parts(space: Any) -> Iterator[tuple[Any, Any]]:
    return iter(space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces))
