"""Large sweeps on two cores, and what a shard costs the driver. Needs Linux.

Usage: python benchmarks/sweeps.py [replicas] [rounds] [driver]
"""

import io
import subprocess
import sys
import tempfile
import time
from unittest import mock

from rich.console import Console

import command
import memory
from seedsweep.execution.dispatch import Compute, Dispatcher
from seedsweep.planning import sharding
from seedsweep.planning.plan import make_plan
from seedsweep.runner import run_plan
from seedsweep.storage.folder import Folder
from seedsweep.studies.study import load_study

SHORT = {"world": {"kind": "linear", "dim": 8}, "rounds": 200, "policies": ["ucb", "linucb"]}


def measure(title: str, study: command.Study) -> None:
    command.start_up(study)  # compiles whatever isn't cached yet
    start = time.perf_counter()
    with command.started(study, workers=2) as (process, out):
        _, driver = memory.watch(process)
        seconds, files = time.perf_counter() - start, sum(f.is_file() for f in out.rglob("*"))
        start = time.perf_counter()
        subprocess.run(process.args, check=True, capture_output=True)
        again = time.perf_counter() - start
    print(
        f"{title}: {seconds:.0f} s, {files:,} files, driver {driver / 1e6:,.0f} MB; "
        f"the same command again: {again:.1f} s",
        flush=True,
    )


def replicas() -> None:
    for count in (10_000, 100_000):
        measure(f"{count:,} replicas of 200 rounds", SHORT | {"seeds": count // 2})


def rounds() -> None:
    study = {"world": "linear", "rounds": 1_000_000, "seeds": 1_000, "policies": ["linucb"]}
    measure("A billion rounds of LinUCB, d = 16", study)


def driver() -> None:
    """The CPU time of all the driver's threads, while shards come and go."""

    def seconds(study: command.Study, length: float) -> tuple[float, int, int]:
        spent, run = [], Dispatcher.run

        def timed(*arguments: object) -> None:
            start = time.process_time()
            run(*arguments)
            spent.append(time.process_time() - start)

        with (
            tempfile.TemporaryDirectory() as out,
            mock.patch.object(Dispatcher, "run", timed),
            mock.patch.multiple(sharding, _SHORTEST_SECONDS=length, _LONGEST_SECONDS=length),
        ):
            plan, folder = make_plan(load_study(study)), Folder(out)
            run_plan(plan, folder, Compute(workers=1), Console(file=io.StringIO()))
            parts = folder.store.contents("").shards
            return spent[0], len(parts), sum(file.size for part in parts for file in part.files)

    cost, shards, _ = seconds(SHORT | {"policies": "ucb", "seeds": 3_000}, 1e-9)
    print(f"The driver's CPU time: {1e3 * cost / shards:.1f} ms a shard, over {shards:,}")
    logged = {"world": "linear", "rounds": 10**6, "seeds": 60, "policies": "linucb", "log": "steps"}
    for log in ("curves", "steps"):
        start = time.perf_counter()
        cost, _, size = seconds(logged | {"log": log}, 15)
        share = cost / (time.perf_counter() - start)
        print(f"  a LinUCB worker, log: {log}: {share:.1%} of a core, for {size / 1e6:,.0f} MB")


if __name__ == "__main__":
    parts = {"replicas": replicas, "rounds": rounds, "driver": driver}
    for name in sys.argv[1:] or parts:
        parts[name]()
