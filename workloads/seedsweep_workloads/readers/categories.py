"""A column of text as the levels of a category."""

import re
from typing import NamedTuple

import numpy as np

from seedsweep.interface import count, listing
from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.readers.cells import normalised, printable
from seedsweep_workloads.readers.raw_table import EncodedText

# Text is taken for an id, and not a category, when it has more than `MAX_LEVELS` values, or more
# than `FEW_LEVELS` and most rows have their own.
MAX_LEVELS = 500
FEW_LEVELS = 20


class Levels(NamedTuple):
    """A categorical column."""

    names: tuple[str, ...]  # sorted, so that the order of the rows doesn't change the encoding
    codes: Integers  # each row's index into them
    merged: int  # how many spellings were taken for another

    @property
    def is_mostly_unique(self) -> bool:
        """Whether so many rows have a level of their own that the column looks like an id."""
        return len(self.names) > max(FEW_LEVELS, len(self.codes) / 2)

    def describe(self, with_sizes: bool = False) -> str:
        """Returns a phrase that lists the levels, for the user."""
        names = list(self.names)
        if with_sizes:
            sizes = np.bincount(self.codes)
            names = [f"{name} ({size:,})" for name, size in zip(names, sizes, strict=True)]
        phrase = f"{count(len(names), 'level')}: {listing(names)}"
        if self.merged:
            phrase += f"; {count(self.merged, 'other spelling')} merged"
        return phrase


def level_key(text: str, case_sensitive: bool) -> str:
    """Returns a key that is equal for spellings of one level: 'Car' and 'car.', '2' and '2.0'."""
    key = normalised(text)
    if not case_sensitive:
        key = re.sub(r"(?<=\w)\.$", "", key.casefold())
    return re.sub(r"^\+?(-?\d+)([.,]0{1,2})?$", r"\1", key)


def read_levels(text: EncodedText, case_sensitive: bool) -> Levels:
    """Returns the column's levels, each named by its commonest spelling."""
    spellings = text.values.tolist()
    keys = [level_key(spelling, case_sensitive) for spelling in spellings]
    commonest: dict[str, str] = {}
    for index in np.argsort(-np.bincount(text.codes), kind="stable"):
        commonest.setdefault(keys[index], spellings[index])
    level_of = {key: level for level, key in enumerate(sorted(commonest, key=_natural_order))}
    return Levels(
        names=tuple(printable(commonest[key]) or "(blank)" for key in level_of),
        codes=np.array([level_of[key] for key in keys])[text.codes],
        merged=len(keys) - len(level_of),
    )


def _natural_order(key: str) -> tuple[float, str]:
    """Sorts whole numbers by value, and then other text by its characters."""
    value = float(key) if re.fullmatch(r"-?\d+", key) else np.inf
    return value, key
