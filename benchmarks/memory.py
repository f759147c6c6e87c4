"""A worker's peak memory at a hundred thousand rounds and at ten million. Needs Linux."""

import re
import time
from contextlib import suppress
from pathlib import Path
from subprocess import Popen

import psutil

import command


def peak_bytes(process: psutil.Process) -> int:
    """The kernel's own high-water mark, so no peak slips between two looks."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * max(map(int, re.findall(r"VmHWM:\s+(\d+)", status)), default=0)


def watch(process: Popen[str]) -> tuple[int, int]:
    """The peaks of a run's largest worker and of its driver, once it has ended."""
    worker = driver = 0
    while process.poll() is None:
        with suppress(psutil.Error, OSError):
            parent = psutil.Process(process.pid)
            driver = max(driver, peak_bytes(parent))
            for child in parent.children(recursive=True):
                if child.name().startswith("ray::"):
                    worker = max(worker, peak_bytes(child))
        time.sleep(0.2)
    return worker, driver


if __name__ == "__main__":
    for policy in ({"kind": "linucb"}, {"kind": "dqn"}):
        study = {"world": "routes", "seeds": 1, "policies": [policy], "log": "steps"}
        command.start_up(study)  # compiling takes memory of its own
        for rounds in (100_000, 10_000_000):
            with command.started(study | {"rounds": rounds}, workers=1) as (process, _):
                worker, driver = watch(process)
            print(
                f"{policy['kind']} on routes, log: steps, {rounds:,} rounds: "
                f"worker {worker / 1e6:,.0f} MB, driver {driver / 1e6:,.0f} MB",
                flush=True,
            )
