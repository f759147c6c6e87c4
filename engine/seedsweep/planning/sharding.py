"""Cutting a plan into shards that keep every worker busy to the end."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from seedsweep.core.cells import AnyCell
from seedsweep.core.seed_sets import SeedSet, spans
from seedsweep.core.shards import Estimate, Shard

_SHARDS_PER_WORKER = 24  # so that the last shard leaves the other workers idle only briefly
_SHORTEST_SECONDS = 0.1  # below this, a shard's call and files cost more than they balance
_LONGEST_SECONDS = 15.0  # above this, an interruption would lose too much
# From all the workers together: in a long study, and in one so short that balance matters more.
_USUAL_SHARDS_A_SECOND, _MOST_SHARDS_A_SECOND = 100, 200
_LIKE_COST = 4  # cells share a shard when their costs are within this factor
_SHARED_MEMORY = 256e6  # bytes, for all the cells that share a shard


def make_shards(
    estimates: Mapping[AnyCell, Estimate], missing: Mapping[AnyCell, SeedSet], workers: int
) -> list[Shard]:
    """Returns shards that hold every missing replica exactly once, the longest first."""
    total = total_seconds(estimates, missing)
    target = _target_seconds(total, workers)
    by_span: dict[range, dict[AnyCell, Estimate]] = defaultdict(dict)
    for cell, gaps in missing.items():
        for span in spans(gaps):
            by_span[span][cell] = estimates[cell]
    shards = []
    for seeds, cell_estimates in by_span.items():
        for cells in _groups(cell_estimates, target):
            seconds = sum(estimates[cell].seconds for cell in cells)  # of one seed
            stack = estimates[cells[0]].stack
            stacks_in_a_shard = max(1, target // (seconds * stack))
            pieces = math.ceil(len(seeds) / (stack * stacks_in_a_shard))
            # Stacks can be far longer than the target, so give an equal number of them to each of
            # the workers that this group's part of the study would fill.
            filled = max(1, math.ceil(workers * seconds * len(seeds) / total - 1e-9))
            pieces = min(len(seeds), math.ceil(pieces / filled) * filled)
            shards += [Shard(cells, piece) for piece in _even_pieces(seeds, pieces)]
    return sorted(shards, key=lambda shard: -shard.seconds(estimates))


def total_seconds(
    estimates: Mapping[AnyCell, Estimate], missing: Mapping[AnyCell, SeedSet]
) -> float:
    """Returns the estimated time of the missing replicas, on one worker."""
    return sum(estimates[cell].seconds * seeds.bit_count() for cell, seeds in missing.items())


def _target_seconds(total: float, workers: int) -> float:
    """Returns how long a shard should be. A large pool's are longer, for the driver's sake."""
    longest = max(_LONGEST_SECONDS, workers / _USUAL_SHARDS_A_SECOND)
    shortest = max(_SHORTEST_SECONDS, min(workers / _MOST_SHARDS_A_SECOND, total / workers))
    return min(max(total / (workers * _SHARDS_PER_WORKER), shortest), longest)


def _even_pieces(seeds: range, count: int) -> list[range]:
    edges = [len(seeds) * index // count for index in range(count + 1)]
    return [seeds[start:stop] for start, stop in itertools.pairwise(edges)]


def _groups(estimates: Mapping[AnyCell, Estimate], target: float) -> Iterator[tuple[AnyCell, ...]]:
    """Yields cells that run together, so that a seed's world is generated once for all of them."""
    by_world = defaultdict(list)
    for cell, estimate in estimates.items():
        if estimate.stack > 1 or estimate.alone:
            yield (cell,)
        else:
            by_world[cell.world].append(cell)
    for cells in by_world.values():
        group: list[AnyCell] = []
        seconds = memory = 0.0
        for cell in sorted(cells, key=lambda cell: estimates[cell].seconds):
            estimate = estimates[cell]
            if group and (
                estimate.seconds > _LIKE_COST * estimates[group[0]].seconds
                or seconds + estimate.seconds > target
                or memory + estimate.memory > _SHARED_MEMORY
            ):
                yield tuple(group)
                group = []
                seconds = memory = 0.0
            group.append(cell)
            seconds += estimate.seconds
            memory += estimate.memory
        yield tuple(group)
