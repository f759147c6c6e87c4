import pytest

from seedsweep.core.shards import Shard
from seedsweep.execution.heartbeat import Heartbeat
from seedsweep.execution.watchdog import Watchdog
from seedsweep.interface import Cell, Estimate, Policy

CELL = Cell("w", "raw", "p", Policy())


@pytest.mark.parametrize(
    ("estimate", "cpu", "moves", "expected"),
    [
        (0.1, 0.01, False, [(30, False), (610, True)]),
        (0.1, 1.0, False, [(30, False)]),
        (10, 1.0, False, [(200, False)]),
        (0.1, 0.01, True, []),
    ],
    ids=["asleep", "busy", "long by its estimate", "slow"],
)
def test_when_a_replica_is_named_and_when_it_is_given_up(estimate, cpu, moves, expected):
    watchdog, found = Watchdog(wait=60), []
    for second in range(10, 620, 10):
        watchdog.advance(10)
        watchdog.note_heartbeat(Heartbeat(cpu * second, finished=2, has_moved=moves))
        if stall := watchdog.stall(Shard((CELL,), range(5, 9)), {CELL: Estimate(estimate, 0, 0)}):
            assert stall.suspects.seeds == range(7, 8)
            found.append((stall.seconds, stall.is_hopeless))
    assert found == expected
