import heapq
import itertools
from collections import Counter

import numpy as np
import pytest

from seedsweep.core.seed_sets import seed_set
from seedsweep.core.shards import Shard
from seedsweep.interface import Cell, Estimate, Policy
from seedsweep.planning.plan import make_plan
from seedsweep.planning.sharding import make_shards
from seedsweep.studies.study import load_study


def cell(name, world="w"):
    return Cell(world, "raw", str(name), Policy())


def shards_of(estimates, seeds, workers):
    return make_shards(estimates, dict.fromkeys(estimates, seed_set(range(seeds))), workers)


def replicas(shards):
    return Counter(pair for s in shards for pair in itertools.product(s.cells, s.seeds))


def utilisation(estimates, seeds, workers):
    """The busy share of the workers' time when each takes the next shard as it comes free."""
    clocks = [0.0] * workers
    for shard in shards_of(estimates, seeds, workers):
        heapq.heapreplace(clocks, clocks[0] + shard.seconds(estimates))
    return sum(clocks) / (workers * max(clocks))


@pytest.mark.parametrize("seed", range(40))
def test_each_missing_replica_is_in_exactly_one_shard_among_cells_of_its_world_and_cost(seed):
    rng = np.random.default_rng(seed)
    estimates = {
        cell(n, f"w{rng.integers(3)}"): Estimate(
            10 ** rng.uniform(-4, 2), 1e6, 0, rng.choice([1, 16])
        )
        for n in range(rng.integers(1, 30))
    }
    seeds = range(rng.integers(1, 200))
    wanted = [(each, s) for each in estimates for s in seeds if seed % 2 or rng.random() < 0.9]
    missing = {each: sum(1 << s for other, s in wanted if other == each) for each in estimates}
    shards = make_shards(estimates, missing, int(rng.integers(1, 65)))
    assert replicas(shards) == Counter(wanted)
    for shard in shards:
        costs = [estimates[each].seconds for each in shard.cells]
        assert shard.seeds
        assert len({each.world for each in shard.cells}) == 1
        assert max(costs) <= 4 * min(costs)


@pytest.mark.parametrize("workers", [2, 8, 32])
def test_the_route_study_keeps_every_worker_busy(workers):
    assert utilisation(make_plan(load_study("routes")).estimates, 64, workers) > 0.95


def test_stacks_stay_whole_unless_that_would_leave_a_worker_idle():
    stacked = {cell("net"): Estimate(2.0, 1e6, 0, 16)}
    assert [len(shard.seeds) for shard in shards_of(stacked, 64, 2)] == [16] * 4
    assert utilisation(stacked, 16, 2) == utilisation(stacked, 48, 2) == 1
    on_a_gpu = {cell("net"): Estimate(0.004, 1e6, 0, 2048)}  # where half a stack costs a whole one
    assert {len(shard.seeds) for shard in shards_of(on_a_gpu, 40 * 2048, 1)} == {2048}


def test_cheap_cells_share_shards_and_make_few_files():
    shards = shards_of({cell(n): Estimate(0.001, 1e3, 0) for n in range(5)}, 20_000, 2)
    assert len(shards) <= 50
    assert {len(shard.cells) for shard in shards} == {5}


def test_splitting_ends_in_single_replicas():
    whole = Shard((cell("a"), cell("b")), range(3, 10))
    shards = [whole]
    for _ in range(4):
        shards = [part for s in shards for part in (s.split() if s.replicas > 1 else [s])]
    assert len(shards) == 14
    assert replicas(shards) == replicas([whole])


@pytest.mark.parametrize("hours", [2, 200])
def test_a_large_pool_is_kept_busy_with_few_enough_shards_for_its_driver(hours):
    estimates, seeds = {cell("a"): Estimate(0.5, 1e3, 0)}, 7200 * hours
    assert len(shards_of(estimates, seeds, 2000)) <= max(2 * 2000, 1.1 * 200 * 3600 * hours / 2000)
    assert utilisation(estimates, seeds, 2000) > 0.85
