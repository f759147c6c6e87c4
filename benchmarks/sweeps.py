"""Large sweeps on two cores. Needs Linux."""

import subprocess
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


if __name__ == "__main__":
    for count in (10_000, 1_000_000):
        measure(f"{count:,} replicas of 200 rounds", SHORT | {"seeds": count // 2})
