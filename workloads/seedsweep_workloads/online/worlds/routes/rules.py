"""Fuzzy inference: from the conditions to how much each arm is favoured.

This is Mamdani inference. A rule fires as strongly as the least of its memberships, each verdict
takes its strongest rule, and the result is the centroid of the verdicts, placed at −1, 0 and 1.
scikit-fuzzy gives the memberships, but its control systems can't hold thousands of rules.
"""

import itertools
from typing import Any

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats, Integers, frozen
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.numerics.simd import LANES, broadcast, load, maximum, padded, store
from seedsweep_workloads.online.worlds.routes.description import Condition, Description, matches


class Rules:
    """A description's statements, as a table with a rule for each combination of fuzzy sets."""

    def __init__(self, description: Description) -> None:
        from skfuzzy import trapmf  # slow to import, and a worker needs only its results

        conditions = list(description.conditions.values())
        self.sizes = np.array([len(condition.sets) for condition in conditions])
        # Between two corners, a few of a condition's sets hold, each along a straight line.
        stretches = [_stretches(condition, trapmf) for condition in conditions]
        longest = max(map(len, stretches))
        self.ends = np.full((len(conditions), longest), np.inf)
        self.counts = np.zeros((len(conditions), longest), np.int64)
        self.lines = np.zeros((len(conditions), longest, self.sizes.max(), 4))
        for index, found in enumerate(stretches):
            for place, (end, lines) in enumerate(found):
                self.ends[index, place], self.counts[index, place] = end, len(lines)
                self.lines[index, place, : len(lines)] = lines
        self.verdicts = _verdicts(description)
        table = self.verdicts.reshape(-1, len(description.arms))
        self._table = np.zeros((len(table), padded(table.shape[1])))
        self._table[:, : table.shape[1]] = table

    def __call__(self, conditions: Floats) -> Floats:
        """Returns [rows, arms] from −1 to 1, for [rows, conditions] that are within range."""
        favour = np.empty((len(conditions), self.verdicts.shape[-1]))
        sets = frozen(self.sizes), frozen(self.ends), frozen(self.counts), frozen(self.lines)
        _infer(frozen(conditions), *sets, frozen(self._table), favour)
        return favour


def _stretches(condition: Condition, trapmf: Any) -> list[tuple[float, list[Any]]]:
    """Returns the stretches between a condition's corners.

    Each has its end, and for each set that holds there: its number, a start, a degree and a slope.
    """
    found = []
    for start, end in itertools.pairwise(condition.corners()):
        degrees = (trapmf(np.array([start, end]), shape) for shape in condition.sets.values())
        lines = [
            (n, start, a, (b - a) / (end - start)) for n, (a, b) in enumerate(degrees) if a or b
        ]
        found.append((end, lines))
    return found


def _verdicts(description: Description) -> Integers:
    """Returns each arm's verdict for each combination of sets: the sign of the statements' vote."""
    sets = {name: condition.sets for name, condition in description.conditions.items()}
    votes = np.zeros([*map(len, sets.values()), len(description.arms)], np.int64)
    for statement in description.rules:
        vote = [
            (arm in statement.favour) - (arm in statement.disfavour) for arm in description.arms
        ]
        votes[matches(statement.when, sets)] += vote
    return np.sign(votes)


@compiled
def _infer(
    conditions: Floats,
    sizes: Integers,
    ends: Floats,
    counts: Integers,
    lines: Floats,
    verdicts: Floats,
    favour: Floats,
) -> None:
    # The combinations that fire, grown one condition at a time, alternately in each of two rows.
    combinations = np.zeros((2, len(verdicts)), np.int64)
    strengths, centroids = np.zeros((2, len(verdicts))), np.zeros(verdicts.shape[1])
    for row in range(len(conditions)):
        old, firing = 0, 1
        combinations[old, 0], strengths[old, 0] = 0, 1.0
        for c in range(len(sizes)):
            value, k = conditions[row, c], 0
            for place in range(ends.shape[1]):
                k += ends[c, place] < value
            new, grown = 1 - old, 0
            for s in range(counts[c, k]):
                number, start = int(lines[c, k, s, 0]), lines[c, k, s, 1]
                degree = lines[c, k, s, 2] + lines[c, k, s, 3] * (value - start)
                for i in range(firing):
                    combinations[new, grown] = combinations[old, i] * sizes[c] + number
                    strengths[new, grown] = min(strengths[old, i], degree)
                    grown += 1
            old, firing = new, grown

        for first in range(0, len(centroids), LANES):  # the arms, whose verdicts are −1, 0 or 1
            down = neither = up = zero = broadcast(0.0)
            for i in range(firing):
                verdict = load(verdicts, combinations[old, i] * len(centroids) + first)
                strength = broadcast(strengths[old, i])
                signed = strength * verdict
                down, up = maximum(down, zero - signed), maximum(up, signed)
                neither = maximum(neither, strength - signed * verdict)
            store(centroids, first, (up - down) / (down + neither + up))
        for arm in range(favour.shape[1]):
            favour[row, arm] = centroids[arm]
