"""Pictures of a described world's populations, segments and fuzzy sets, for the report."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from seedsweep.interface import Picture
from seedsweep_workloads.online.worlds.routes.description import Description, matches


def pictures(description: Description) -> Iterator[Picture]:
    """Yields the pictures, in the order of the report."""
    for name, shares in _level_shares(description).items():
        levels = list(description.attributes[name])
        yield Picture("Populations", name, "shares", levels, {name: shares.tolist()})

    segments, arms = description.segments, description.arms
    names = [segment.name for segment in segments]
    sizes = {"segment": _segment_shares(description)}
    yield Picture("Segments", "share of users", "shares", names, sizes)
    means = {segment.name: [segment.means[arm] for arm in arms] for segment in segments}
    yield Picture("Segments", "mean preference", "grid", arms, means, value_range=(0.0, 1.0))

    yield from _fuzzy_sets(description)


def _level_shares(description: Description) -> dict[str, NDArray[np.float64]]:
    """Returns the share of users at each level of each attribute."""
    return {
        name: np.array(list(weights.values())) / sum(weights.values())
        for name, weights in description.attributes.items()
    }


def _segment_shares(description: Description) -> list[float]:
    """Returns the share of users in each segment. A user is in the first one that matches."""
    # The share of users with each combination of levels, with an axis for each attribute.
    unplaced = reduce(np.multiply.outer, _level_shares(description).values())
    shares = []
    for segment in description.segments:
        members = matches(segment.when, description.attributes)
        shares.append(float(unplaced[members].sum()))
        unplaced = np.where(members, 0, unplaced)
    return shares


def _fuzzy_sets(description: Description) -> Iterator[Picture]:
    """Yields each condition's membership functions, which are straight between their corners."""
    from skfuzzy import trapmf

    for name, condition in description.conditions.items():
        x = condition.corners()
        sets = {key: trapmf(np.array(x), shape).tolist() for key, shape in condition.sets.items()}
        yield Picture("Fuzzy sets", name, "lines", x, sets, y_label="membership", hide_zeros=True)
