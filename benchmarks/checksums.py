"""What it costs to check every byte of a finished folder, beside reading it and resuming it."""

import subprocess
import time
from collections.abc import Callable

from command import started
from seedsweep.storage.folder import Folder
from seedsweep.storage.store import CURRENT

WORLD = {"kind": "routes", "feedback": "score"}
STUDIES = {
    "100,000 replicas": {"world": "linear", "rounds": 200, "seeds": 100_000, "policies": "ucb"},
    "200 million steps": {
        "world": WORLD,
        "rounds": 2_000_000,
        "seeds": 100,
        "policies": "random",
        "log": "steps",
    },
}


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(name: str, study: dict[str, object]) -> None:
    with started(study, 2) as (process, out):
        process.wait()
        files = list(out.glob("*/*.parquet"))
        size = sum(file.stat().st_size for file in files)
        listing = seconds(lambda: Folder(out).store.contents(CURRENT))
        checking = seconds(lambda: Folder(out).store.contents(CURRENT, verify=lambda *_: True))
        reading = seconds(lambda: [len(file.read_bytes()) for file in files])
        whole = seconds(lambda: subprocess.run(process.args, capture_output=True, check=True))
    check = checking - listing
    print(
        f"{name}, {size / 1e6:,.0f} MB: the check takes {check:.2f} s, which is "
        f"{check / reading:.1f} times a bare read, and {check / whole:.0%} of the {whole:.1f} s "
        "of the same command again"
    )


if __name__ == "__main__":
    for each in STUDIES.items():
        measure(*each)
