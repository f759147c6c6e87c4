"""Large sweeps on two cores. Needs Linux.

Usage: python benchmarks/sweeps.py [replicas] [rounds]
"""

import subprocess
import sys
import time

import command
import memory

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
    for count in (10_000, 1_000_000):
        measure(f"{count:,} replicas of 200 rounds", SHORT | {"seeds": count // 2})


def rounds() -> None:
    study = {"world": "linear", "rounds": 1_000_000, "seeds": 1_000, "policies": ["linucb"]}
    measure("A billion rounds of LinUCB, d = 16", study)


if __name__ == "__main__":
    parts = {"replicas": replicas, "rounds": rounds}
    for name in sys.argv[1:] or parts:
        parts[name]()
