"""How many workers one driver can feed, by simulation. Needs Linux, and about 12 GB of memory.

Usage: python benchmarks/driver.py [pool] [bytes]

`pool` runs real Ray actors that sleep in place of playing. There are fewer than in the cluster that
they stand for, and their shards are shorter in proportion, so the driver meets as many shards and
reports in a second. `bytes` finds what a real worker's step log costs the driver.
"""

import io
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pyarrow as pa
from rich.console import Console

from seedsweep.execution import dispatch
from seedsweep.execution.progress import ProgressBar
from seedsweep.interface import About, Cell, Progress, Rows
from seedsweep.planning import sharding
from seedsweep.planning.plan import Plan, make_plan
from seedsweep.runner import generate_plan
from seedsweep.storage.drafts import Drafts
from seedsweep.storage.folder import Folder
from seedsweep.studies.study import load_study

STAND_INS = 48
REPLICA_SECONDS = 0.05


@dataclass
class Sleeper:
    """Stands in for an experiment, and writes next to nothing to its tables."""

    tables: Sequence[str]
    about: About

    def run(self, cells: Sequence[Cell], seeds: range) -> Iterator[Rows | Progress]:
        start = time.time()
        for count in range(1, len(seeds) + 1):
            time.sleep(max(0, start + count * REPLICA_SECONDS - time.time()))
            yield Progress(1 / len(seeds))
        batch = pa.record_batch({"ended": np.full(len(seeds), time.time())})
        for table in self.tables:
            yield Rows(table, cells[0], np.array(seeds), batch)


class Load(NamedTuple):
    """Over the middle half of a run, when all its workers are up."""

    core: float  # the share of one that the driver uses, with all its threads
    replicas: float  # that finish in a second
    shards: float
    bytes: float  # that are stored in a second, over the whole run


def load_of(plan: Plan, workers: int, shares_disk: bool = True) -> Load:
    marks, finish = [], ProgressBar.finish

    def note(bar: ProgressBar, shard: object) -> None:
        marks.append((time.perf_counter(), time.process_time(), shard.replicas))
        finish(bar, shard)

    with tempfile.TemporaryDirectory() as out, ExitStack() as patches:
        patches.enter_context(mock.patch.object(ProgressBar, "finish", note))
        if not shares_disk:
            elsewhere = Drafts(Path(out, "absent"))
            patches.enter_context(
                mock.patch.object(dispatch._ShardFiles, "drafts", return_value=elsewhere)
            )
        generate_plan(plan, Folder(out), dispatch.Compute(workers), Console(file=io.StringIO()))
        size = sum(file.stat().st_size for file in Path(out).rglob("*.parquet"))
    times, cpu, replicas = np.transpose(marks[len(marks) // 3 : 5 * len(marks) // 6])
    seconds = times[-1] - times[0]
    rate = replicas[1:].sum() / seconds
    return Load(
        (cpu[-1] - cpu[0]) / seconds, rate, (len(times) - 1) / seconds, rate * size / plan.replicas
    )


def pool() -> None:
    for cores, log in (2_000, "curves"), (200, "steps"):
        scale = STAND_INS / cores
        seeds = int(60 * STAND_INS / REPLICA_SECONDS)
        study = {"world": "linear", "rounds": 1, "seeds": seeds, "policies": "ucb", "log": log}
        plan = make_plan(load_study(study))
        ((cell, estimate),) = plan.estimates.items()
        tables = ["steps", "curves", "replicas"] if log == "steps" else ["curves", "replicas"]
        estimates = {cell: estimate._replace(seconds=REPLICA_SECONDS)}
        plan = replace(plan, experiments={"linear": Sleeper(tables, About())}, estimates=estimates)
        with mock.patch.object(sharding, "_LONGEST_SECONDS", scale * sharding._LONGEST_SECONDS):
            load = load_of(plan, STAND_INS)
        busy = load.replicas * REPLICA_SECONDS / STAND_INS
        print(
            f"{STAND_INS} stand-ins for {cores:,} cores, log: {log}: {load.shards:.0f} shards a "
            f"second; workers {busy:.0%} busy; the driver uses {load.core:.0%} of a core",
            flush=True,
        )


def bytes_() -> None:
    def load(rounds: int, log: str, shares_disk: bool) -> Load:
        study = {"world": "linear", "rounds": rounds, "seeds": 10**8 // rounds, "log": log}
        with (  # its shards and reports are as far apart as in a pool of 200
            mock.patch.object(sharding, "_SHORTEST_SECONDS", 4),
            mock.patch("seedsweep.execution.pool.Pool._report_interval", return_value=2),
        ):
            return load_of(make_plan(load_study(study | {"policies": "linucb"})), 1, shares_disk)

    for rounds in 10**6, 10**4:
        without = load(rounds, "curves", shares_disk=True)
        written, sent = (load(rounds, "steps", shares_disk) for shares_disk in (True, False))
        print(
            f"A LinUCB worker, replicas of {rounds:,} rounds, logs {written.bytes / 1e6:.0f} MB a "
            f"second. That adds {written.core - without.core:.2%} of a core to the driver's "
            f"{without.core:.2%} on a shared disk, and {sent.core - without.core:.2%} otherwise",
            flush=True,
        )


if __name__ == "__main__":
    parts = {"pool": pool, "bytes": bytes_}
    for name in sys.argv[1:] or parts:
        parts[name]()
