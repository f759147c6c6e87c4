"""Sets of seeds as the bits of an integer: a million seeds take 125 kB, and `&` and `|` work."""

import re
from collections.abc import Iterator

SeedSet = int


def seed_set(seeds: range) -> SeedSet:
    """Returns the set of the seeds in a range."""
    return ((1 << len(seeds)) - 1) << seeds.start


def spans(seeds: SeedSet) -> Iterator[range]:
    """Returns a set's runs of consecutive seeds, in order."""
    bits = f"{seeds:b}"[::-1]  # seed 0 first
    return (range(*run.span()) for run in re.finditer("1+", bits))
