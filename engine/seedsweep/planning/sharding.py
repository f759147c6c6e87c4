"""Cutting a plan into shards that keep every worker busy to the end."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from seedsweep.core.cells import Cell
from seedsweep.core.seed_sets import SeedSet, spans
from seedsweep.core.shards import Estimate, Shard

_SHARDS_PER_WORKER = 24  # so that the last shard leaves the other workers idle only briefly
_SHORTEST_SECONDS = 0.1  # below this, a shard's call and files cost more than they balance
_LONGEST_SECONDS = 15.0  # above this, an interruption would lose too much
_LIKE_COST = 4  # cells share a shard when their costs are within this factor
_SHARED_MEMORY = 256e6


def make_shards(
    estimates: Mapping[Cell, Estimate], missing: Mapping[Cell, SeedSet], workers: int
) -> list[Shard]:
    """Every missing replica exactly once, in shards ordered from the longest to the shortest."""
    total = sum(estimates[cell].seconds * seeds.bit_count() for cell, seeds in missing.items())
    target = min(max(total / (workers * _SHARDS_PER_WORKER), _SHORTEST_SECONDS), _LONGEST_SECONDS)
    by_span: dict[range, dict[Cell, Estimate]] = defaultdict(dict)
    for cell, gaps in missing.items():
        for span in spans(gaps):
            by_span[span][cell] = estimates[cell]
    shards = []
    for seeds, lacking in by_span.items():
        for cells in _groups(lacking, target):
            seconds = sum(estimates[cell].seconds for cell in cells)
            stack = estimates[cells[0]].stack
            pieces = math.ceil(len(seeds) / (stack * max(1, target // (seconds * stack))))
            # Stacks can be far longer than the target, so give an equal number of them to each of
            # the workers that this group's part of the study would fill.
            filled = max(1, math.ceil(workers * seconds * len(seeds) / total - 1e-9))
            pieces = min(len(seeds), math.ceil(pieces / filled) * filled)
            edges = [len(seeds) * piece // pieces for piece in range(pieces + 1)]
            shards += [Shard(cells, seeds[start:stop]) for start, stop in itertools.pairwise(edges)]
    return sorted(shards, key=lambda shard: -shard.seconds(estimates))


def _groups(estimates: Mapping[Cell, Estimate], target: float) -> Iterator[tuple[Cell, ...]]:
    """Cells that run together, so that a seed's world is generated once for all of them."""
    by_world = defaultdict(list)
    for cell, estimate in estimates.items():
        if estimate.stack > 1 or estimate.alone:
            yield (cell,)
        else:
            by_world[cell.world].append(cell)
    for cells in by_world.values():
        group: list[Cell] = []
        seconds = memory = 0.0
        for cell in sorted(cells, key=lambda cell: estimates[cell].seconds):
            estimate = estimates[cell]
            if group and (
                estimate.seconds > _LIKE_COST * estimates[group[0]].seconds
                or seconds + estimate.seconds > target
                or memory + estimate.memory > _SHARED_MEMORY
            ):
                yield tuple(group)
                group, seconds, memory = [], 0.0, 0.0
            group.append(cell)
            seconds += estimate.seconds
            memory += estimate.memory
        yield tuple(group)
