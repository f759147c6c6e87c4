"""Uniform numbers that are a function of their place, so that a GPU can make the very same ones.

Word n of a sequence is SplitMix64's (Steele, Lea and Flood, 2014), started from the sequence's key.
Each half of a word gives one number. `gpu/counters.py` is this file's twin.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from seedsweep_workloads.numerics.arrays import Floats, frozen
from seedsweep_workloads.numerics.compiling import compilable, compiled
from seedsweep_workloads.numerics.streams import streams

STEP, FIRST_FACTOR, SECOND_FACTOR = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_CHUNK = 1024  # numbers whose words are made together, and stay in the first-level cache


Keys = NDArray[np.uint64]


@lru_cache(maxsize=16)  # a world asks again for each block
def keys(seeds: range | tuple[int, ...], purpose: str) -> Keys:
    """Returns the key of each seed's sequence for one purpose."""
    words = [bits.random_raw() >> 1 for bits in streams(seeds, purpose)]
    return frozen(np.array(words, np.uint64))


def key(seed: int, purpose: str) -> int:
    """Returns one seed's."""
    return int(keys(range(seed, seed + 1), purpose)[0])


def uniforms(
    keys: Keys | int, first_row: int, rows: int, columns: int, low: float = 0.0, high: float = 1.0
) -> Floats:
    """Returns some rows of a key's endless table of numbers between `low` and `high`.

    With several keys, each one's rows follow the last's. `first_row` must be even. No number is
    `low` or `high` itself.
    """
    starts = np.array(keys, np.uint64, ndmin=1) + np.uint64(first_row * columns // 2 * STEP % 2**64)
    values, words = np.empty((len(starts), rows * columns)), np.empty(_CHUNK // 2, np.uint64)
    middle, scale = (low + high) / 2, (high - low) / 2**32
    _fill(starts, words, words.view(np.int32), middle, scale, values)
    return values.reshape(len(starts) * rows, columns)


@compilable
def mixed(z: np.uint64) -> np.uint64:
    """Returns SplitMix64's word for a key plus some multiple of `STEP`."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(FIRST_FACTOR)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(SECOND_FACTOR)
    return z ^ (z >> np.uint64(31))


@compiled
def _fill(
    starts: Keys,
    words: NDArray[np.uint64],
    halves: NDArray[np.int32],
    middle: float,
    scale: float,
    values: Floats,
) -> None:
    for row, state in enumerate(starts):
        for first in range(0, values.shape[1], _CHUNK):
            chunk = values[row, first : first + _CHUNK]
            for n in range((len(chunk) + 1) // 2):
                state = state + np.uint64(STEP)
                words[n] = mixed(state)
            for n in range(len(chunk)):
                chunk[n] = middle + (halves[n] + 0.5) * scale


@compilable
def uniform_at(key: np.uint64, index: int) -> float:
    """Returns one number of the table that `uniforms` gives, counting along its rows."""
    word = mixed(key + np.uint64(index // 2 + 1) * np.uint64(STEP))
    half = np.int32(word >> np.uint64(32 * (index % 2)))
    return float(0.5 + (half + 0.5) / 2**32)


@dataclass(frozen=True)
class Clicks:
    """Rewards of 1 with some probabilities, and otherwise 0. NumPy takes it for an array of them.

    A policy sees only one arm's in each round, so the loop may draw only that, with `uniform_at`.
    """

    keys: Keys
    first_row: int
    probabilities: Floats  # [rows of each key in turn, arms]

    def __array__(self, dtype: object = None, copy: object = None) -> Floats:
        rows, arms = self.probabilities.shape
        draws = uniforms(self.keys, self.first_row, rows // len(self.keys), arms)
        return np.less(draws, self.probabilities, out=draws)
