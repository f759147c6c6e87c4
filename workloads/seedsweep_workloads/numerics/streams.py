"""The engine's random streams, for many seeds at once and at a fraction of the cost.

Most of the time that NumPy takes to start a generator goes to `SeedSequence`. This works out the
same words, by the same hash (O'Neill's `seed_seq_fe`), in one compiled loop.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray

from seedsweep.interface import stream_entropy
from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.numerics.compiling import compilable, compiled

_POOL = 4  # words of 32 bits
_MASK = 0xFFFFFFFF
# Each hash's first key, and the factor from one key to the next
_ABSORBING, _EMITTING = (0x43B0D7E5, 0x931E8875), (0x8B51F9DD, 0x58F38DED)
_MIX_LEFT, _MIX_RIGHT = 0xCA01F9DD, 0x4973F715


def streams(seeds: Sequence[int], purpose: str) -> list[np.random.PCG64DXSM]:
    """Returns the bit generator of `stream(seed, purpose)` for each seed."""
    entropies = [stream_entropy(seed, purpose) for seed in seeds]
    numbers = np.frombuffer(b"".join(entropies), ">u4").reshape(-1, 8)[:, ::-1]  # lowest first
    words = np.empty(numbers.shape, np.uint32)
    _hash_all(np.ascontiguousarray(numbers, np.int64), np.empty(_POOL, np.int64), words)
    sequences: list[Any] = [_Known(each) for each in words.view(np.uint64)]
    return [np.random.PCG64DXSM(each) for each in sequences]


class _Known(ISeedSequence):
    def __init__(self, words: NDArray[np.uint64]) -> None:
        self._words = words

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> NDArray[np.uint64]:
        return self._words


@compiled
def _hash_all(numbers: Integers, pool: Integers, words: NDArray[np.uint32]) -> None:
    for row, number in enumerate(numbers):
        length = len(number)
        while length > _POOL and number[length - 1] == 0:  # as NumPy drops leading zeros
            length -= 1
        key, factor = _ABSORBING
        for place in range(_POOL):
            pool[place], key = _hashed(number[place], key, factor)
        for source in range(length):
            for place in range(_POOL):
                if source != place:
                    word = pool[source] if source < _POOL else number[source]
                    word, key = _hashed(word, key, factor)
                    pool[place] = _folded(
                        _low_half(_MIX_LEFT, pool[place]) - _low_half(_MIX_RIGHT, word)
                    )
        key, factor = _EMITTING
        for place in range(words.shape[1]):
            words[row, place], key = _hashed(pool[place % _POOL], key, factor)


@compilable
def _hashed(word: int, key: int, factor: int) -> tuple[int, int]:
    """Returns the word's hash, and the next key."""
    next_key = _low_half(key, factor)
    return _folded(_low_half(word ^ key, next_key)), next_key


@compilable
def _folded(word: int) -> int:
    word &= _MASK
    return word ^ (word >> 16)


@compilable
def _low_half(a: int, b: int) -> Any:
    """Returns the low 32 bits of a product, which may overflow a signed number."""
    return np.int64(np.uint64(a) * np.uint64(b) & np.uint64(_MASK))
