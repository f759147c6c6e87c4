"""Uniform numbers that are a function of their place, so that a GPU can make the very same ones.

Word n of a sequence is SplitMix64's (Steele, Lea and Flood, 2014), started from the sequence's key.
Each half of a word gives one number. `gpu/counters.py` is this file's twin.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable, compiled

STEP, FIRST_FACTOR, SECOND_FACTOR = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


@lru_cache(maxsize=256)  # a world asks again for each block
def key(seed: int, purpose: str) -> int:
    """Returns the key of a seed's sequence for one purpose."""
    return int(stream(seed, purpose).integers(1 << 63))


def uniforms(
    key: int, first_row: int, rows: int, columns: int, low: float = 0.0, high: float = 1.0
) -> Floats:
    """Returns some rows of the key's endless table of numbers between `low` and `high`.

    `first_row` must be even. No number is `low` or `high` itself.
    """
    values = np.empty((rows, columns))
    words = np.empty(-(-rows * columns // 2), np.uint64)
    start = np.uint64((key + first_row * columns // 2 * STEP) % 2**64)
    middle, scale = (low + high) / 2, (high - low) / 2**32
    _fill(start, words, words.view(np.int32), middle, scale, values.ravel())
    return values


@compilable
def mixed(z: np.uint64) -> np.uint64:
    """Returns SplitMix64's word for a key plus some multiple of `STEP`."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(FIRST_FACTOR)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(SECOND_FACTOR)
    return z ^ (z >> np.uint64(31))


@compiled
def _fill(
    state: np.uint64,
    words: NDArray[np.uint64],
    halves: NDArray[np.int32],
    middle: float,
    scale: float,
    out: Floats,
) -> None:
    for n in range(len(words)):
        state = state + np.uint64(STEP)
        words[n] = mixed(state)
    for n in range(len(out)):
        out[n] = middle + (halves[n] + 0.5) * scale


@compilable
def uniform_at(key: np.uint64, index: int) -> float:
    """Returns one number of the table that `uniforms` gives, counting along its rows."""
    word = mixed(key + np.uint64(index // 2 + 1) * np.uint64(STEP))
    half = np.int32(word >> np.uint64(32 * (index % 2)))
    return float(0.5 + (half + 0.5) / 2**32)


def clicks(key: int, first_row: int, probabilities: Floats) -> Floats:
    """Returns 1 with each of the [rows, columns] probabilities, and otherwise 0."""
    draws = uniforms(key, first_row, *probabilities.shape)
    return np.less(draws, probabilities, out=draws)
