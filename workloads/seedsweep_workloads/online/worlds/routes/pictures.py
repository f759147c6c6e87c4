"""A described world's populations and fuzzy sets, for the report."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from seedsweep.interface import Picture
from seedsweep_workloads.online.worlds.routes.description import Description, matches


def pictures(description: Description) -> Iterator[Picture]:
    from skfuzzy import trapmf

    shares = []
    for name, weights in description.attributes.items():
        shares.append(np.array(list(weights.values())) / sum(weights.values()))
        yield Picture("Populations", name, "shares", list(weights), {name: shares[-1].tolist()})

    unplaced, sizes = reduce(np.multiply.outer, shares), []
    for segment in description.segments:
        members = matches(segment.when, description.attributes)
        sizes.append(float(unplaced[members].sum()))
        unplaced = np.where(members, 0, unplaced)
    names = [segment.name for segment in description.segments]
    yield Picture("Segments", "share of users", "shares", names, {"segment": sizes})
    means = {s.name: [s.means[arm] for arm in description.arms] for s in description.segments}
    yield Picture("Segments", "mean preference", "grid", description.arms, means)

    for name, condition in description.conditions.items():
        corners = condition.corners()
        sets = {
            key: trapmf(np.array(corners), shape).tolist() for key, shape in condition.sets.items()
        }
        yield Picture("Fuzzy sets", name, "lines", corners, sets)
