"""The steps of a rollout that have the same observation, so that a network works on each only once.

A world with few states repeats them in every batch. A loss is a sum over the steps, so adding up
the repeats' errors before the backward pass gives the same gradient.
"""

from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Booleans, Integers, Singles
from seedsweep_workloads.numerics.compiling import compilable, subroutine
from seedsweep_workloads.numerics.simd import LINE, broadcast, load, total

_SLOTS = 4093  # a prime


class Repeats(NamedTuple):
    """Those of a rollout, and of its latest batch."""

    originals: Integers  # for each row, the earliest that is known to be the same
    # A hash table. A collision or an entry from an earlier rollout only hides a repeat.
    hash_weights: Singles
    latest_rows: Integers
    # The batch
    size: Integers  # [1]: how many originals it has
    distinct: Integers  # starts with those
    places: Integers  # for each row in the batch, where its original is among those


def no_repeats(contexts: Singles) -> Repeats:
    """Returns room for those of a table of that shape."""
    rows, columns = contexts.shape
    hash_weights = np.sqrt(np.arange(columns, dtype=np.float32) + np.float32(np.pi))
    originals, distinct, places = np.zeros((3, rows), np.int64)
    latest_rows, size = np.zeros(_SLOTS, np.int64), np.zeros(1, np.int64)
    return Repeats(originals, hash_weights, latest_rows, size, distinct, places)


@subroutine
def find_originals(repeats: Repeats, contexts: Singles, masks: Booleans, rows: int) -> None:
    """Fills `originals` for the first rows of a rollout."""
    for row in range(rows):
        sums = broadcast(np.float32(0))
        for column in range(0, contexts.shape[1], LINE):
            sums = sums + load(contexts[row], column) * load(repeats.hash_weights, column)
        slot = int(total(sums) * 2**24) % _SLOTS
        other, repeats.latest_rows[slot] = repeats.latest_rows[slot], row
        is_repeat = other < row and _same(contexts, row, other) and _same(masks, row, other)
        repeats.originals[row] = repeats.originals[other] if is_repeat else row


@subroutine
def select(repeats: Repeats, rows: Integers) -> None:
    """Makes those rows the batch."""
    count = 0
    for row in rows:
        original = repeats.originals[row]
        place = repeats.places[original]  # which may be left over from another batch
        if place >= count or repeats.distinct[place] != original:
            place, repeats.distinct[count], count = count, original, count + 1
        repeats.places[row] = repeats.places[original] = place
    repeats.size[0] = count


@compilable
def _same(table: Singles | Booleans, row: int, other: int) -> bool:
    is_same = True
    for column in range(table.shape[1]):
        is_same &= table[row, column] == table[other, column]
    return is_same
