"""A worker writes a shard's files itself where it can reach the driver's disk."""

import errno
from pathlib import Path

import pytest

from harness import plan_of
from seedsweep.core.shards import Shard
from seedsweep.core.tables import Chunk
from seedsweep.execution.worker import events
from seedsweep.storage.drafts import Drafts


@pytest.fixture
def run():
    plan = plan_of(world="linear", rounds=50, seeds=3, policies="ucb", log="steps")
    shard = Shard(tuple(plan.estimates), plan.seeds)
    return lambda drafts: list(events(plan.experiments["linear"], shard, 99, drafts))


def test_it_writes_the_very_bytes_that_it_would_otherwise_send(run, tmp_path):
    sent, by_driver = run(Drafts(tmp_path / "on another machine")), Drafts(tmp_path)
    for chunk in sent:
        assert isinstance(chunk, Chunk)
        by_driver.append(chunk)
    (written,) = run(Drafts(tmp_path))
    assert (written.tables, written.checksum) == (
        {"replicas", "curves", "steps"},
        by_driver.checksum,
    )
    for table in written.tables:
        assert written.path(table).read_bytes() == by_driver.path(table).read_bytes()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")
def test_a_full_disk_is_no_replicas_failure(run, tmp_path):
    drafts = Drafts(tmp_path)
    drafts.path("steps").symlink_to("/dev/full")
    assert run(drafts)[-1].error.errno == errno.ENOSPC
