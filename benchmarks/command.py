"""Running the real `seedsweep run`, as a user would, and timing it from outside."""

import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study

Study = dict[str, Any]


class Timed(NamedTuple):
    seconds: float
    regret: float  # the mean of the first cell


@contextmanager
def started(study: Study, workers: int) -> Iterator[tuple[subprocess.Popen[str], Path]]:
    """The running command, and its output folder."""
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "study.yaml"), Path(folder, "out")
        file.write_text(json.dumps(study))
        command = [sys.executable, "-m", "seedsweep", "run", file, "--out", out]
        with Path(folder, "log").open("w+") as log:
            process = subprocess.Popen(
                [*command, "--workers", str(workers)], stdout=log, stderr=log, text=True
            )
            try:
                yield process, out
            finally:
                if process.wait():
                    sys.exit(Path(log.name).read_text())


def run(study: Study, workers: int = 1) -> Timed:
    start = time.perf_counter()
    with started(study, workers) as (process, out):
        process.wait()
        seconds = time.perf_counter() - start
        with (out / "summary.csv").open() as file:
            regret = next(row["mean"] for row in csv.DictReader(file) if row["metric"] == "regret")
    return Timed(seconds, float(regret))


def start_up(study: Study, workers: int = 1) -> float:
    """Seconds for the same study with next to no work in it."""
    return run(study | {"rounds": 1, "seeds": workers}, workers).seconds


def regrets_here(study: Study) -> list[float]:
    """The first cell's, by seed, worked out in this process."""
    plan = make_plan(load_study(study))
    cell = next(iter(plan.estimates))
    events = plan.experiments[cell.world].run([cell], plan.seeds)
    batches = (event.batch for event in events if getattr(event, "table", "") == "replicas")
    return [regret for batch in batches for regret in batch["regret"].to_pylist()]
