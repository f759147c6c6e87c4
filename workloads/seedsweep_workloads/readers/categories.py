"""A column of text as the levels of a category."""

import re
from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.readers.sheet import Text, normalised, visible


class Levels(NamedTuple):
    names: tuple[str, ...]  # sorted, so that the order of the rows doesn't change the encoding
    codes: Integers  # each row's index into them
    merged: int  # spellings that were taken for another


def level_key(text: str, case_sensitive: bool) -> str:
    """Equal for spellings of one level, such as 'Car', 'car' and 'car.', or '2' and '2.0'."""
    key = (
        normalised(text)
        if case_sensitive
        else re.sub(r"(?<=\w)\.$", "", normalised(text).casefold())
    )
    return re.sub(r"^\+?(-?\d+)([.,]0{1,2})?$", r"\1", key)


def read_levels(cells: Text, case_sensitive: bool) -> Levels:
    texts, codes = cells.values.tolist(), cells.codes
    keys = [level_key(text, case_sensitive) for text in texts]
    spelling: dict[str, str] = {}  # the commonest for each level
    for index in np.argsort(-np.bincount(codes), kind="stable"):
        spelling.setdefault(keys[index], texts[index])
    order = {key: index for index, key in enumerate(sorted(spelling, key=_natural))}
    names = tuple(visible(spelling[key]) or "(blank)" for key in order)
    return Levels(names, np.array([order[key] for key in keys])[codes], len(keys) - len(order))


def _natural(key: str) -> tuple[float, str]:
    """Whole numbers by value, then other text by its characters."""
    return float(key) if re.fullmatch(r"-?\d+", key) else np.inf, key
