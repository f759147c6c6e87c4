from collections import Counter

from seedsweep.core.shards import Shard
from seedsweep.execution.queue import ShardQueue
from seedsweep.execution.retries import Retries
from seedsweep.execution.shard import Failed, Lost, Stalled
from seedsweep.interface import Cell, Policy

GOOD, BAD = (Cell("w", "raw", name, Policy()) for name in ("good", "bad"))


def sweep(is_bad, event, seeds=1000):
    queue, done, alone = ShardQueue([Shard((GOOD, BAD), range(seeds))]), Counter(), Counter()
    retries = Retries(queue, set())
    while queue:
        shard = queue.by_device["cpu"].popleft()
        if BAD in shard.cells and any(map(is_bad, shard.seeds)):
            alone[shard.seeds[0]] += shard.replicas == 1
            retries.note_failure(shard, event)
        else:
            done.update(dict.fromkeys(shard.cells, len(shard.seeds)))
            retries.note_success(shard)
    return retries.failures, done, +alone


def test_scattered_failures_are_each_named_and_every_other_replica_finishes():
    failures, done, alone = sweep(lambda seed: seed % 50 == 1, Failed("no"))
    assert [failure.seed for failure in failures] == list(alone.elements()) == [*range(1, 1000, 50)]
    assert done == {GOOD: 1000, BAD: 980}


def test_a_replica_that_kills_its_worker_is_tried_three_times():
    (failure,), done, alone = sweep(lambda seed: seed == 7, Lost("died"))
    assert (failure.seed, alone, done[BAD]) == (7, {7: 3}, 999)


def test_a_cell_that_only_fails_or_fails_too_often_is_given_up():
    for is_bad, count in ((lambda seed: True, 5), (lambda seed: seed % 2, 100)):
        failures, done, _ = sweep(is_bad, Failed("no"))
        assert [failure.ends_cell for failure in failures] == [False] * (count - 1) + [True]
        assert done[GOOD] == 1000


def test_a_stalled_replica_goes_last_once_and_its_cell_is_given_up_only_without_hope():
    running, stuck = Shard((BAD,), range(5)), Shard((BAD,), range(2, 3))
    queue = ShardQueue([Shard((BAD,), range(5, 9)), Shard((GOOD,), range(9))])
    retries = Retries(queue, set())
    assert retries.note_stall(running, Stalled(stuck, 30, "", False))
    order = [(shard.cells[0].policy, *shard.seeds) for shard in queue]
    assert order[0][0] == "good"
    assert order[1:] == [("bad", 5, 6, 7, 8), ("bad", 0, 1), ("bad", 3, 4), ("bad", 2)]

    queue.by_device["cpu"].pop()
    assert not retries.note_stall(stuck, Stalled(stuck, 30, "", False))
    assert (list(retries.stalls), retries.failures) == ([stuck], [])
    assert retries.note_stall(stuck, Stalled(stuck, 600, "", True))
    assert [(failure.seed, failure.ends_cell) for failure in retries.failures] == [(2, True)]
    assert ([shard.cells for shard in queue], retries.stalls) == ([(GOOD,)], {})
