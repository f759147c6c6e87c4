"""Reading and preparing large files, each beside PyArrow's bare parse of it on one thread.

    python benchmarks/readers.py [ratings] [table] [reviews] [--release FOLDER]

Each file is timed at its size and at a tenth of it, in a process of its own, and the quickest of
three counts. With `--release`, a checkout of another version reads the table too.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

_CHUNK = 1_000_000
_TRIES = 3
_MEASURED = """
import json, re, sys, time
import pandas, pyarrow.csv, pyarrow.json, sklearn.feature_extraction.text
from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

world = json.loads(sys.argv[2])
study = load_study({"world": world, "seeds": 2, "policies": ["random"]})
start = time.perf_counter()
if sys.argv[1] == "ours":
    make_plan(study)
elif world["path"].endswith(".csv"):
    pyarrow.csv.read_csv(world["path"], pyarrow.csv.ReadOptions(use_threads=False))
else:
    for _ in pyarrow.json.open_json(world["path"], pyarrow.json.ReadOptions(use_threads=False)):
        pass
print(time.perf_counter() - start, peak())
"""


class Cost(NamedTuple):
    """The time that reading took, and the peak memory in bytes."""

    seconds: float
    memory: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.memory / 1e9:.2f} GB"


def measured(reader: str, world: dict[str, Any], release: Path | None = None) -> Cost:
    """Returns the quickest of a few reads, by "ours" or by "pyarrow" alone."""
    paths = {"PYTHONPATH": f"{release}/engine:{release}/workloads"} if release else {}
    command = [sys.executable, "-c", _MEASURED, reader, json.dumps(world)]
    outputs = (subprocess.check_output(command, env=os.environ | paths) for _ in range(_TRIES))
    return min(Cost(*map(float, output.split())) for output in outputs)


def ratings(rows: int, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    """Yields rows like MovieLens 32M's: 160 for each user in turn, with few films rated often."""
    for start in range(0, rows, _CHUNK):
        size = min(_CHUNK, rows - start)
        yield pl.DataFrame(
            {
                "userId": 1 + np.arange(start, start + size) // 160,
                "movieId": 1 + (87_585 * rng.random(size) ** 2).astype(int),
                "rating": rng.integers(1, 11, size) / 2,
                "timestamp": rng.integers(800_000_000, 1_700_000_000, size),
            }
        )


def table(rows: int, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    """Yields rows of six measurements, three counts, three categories and a label."""
    columns: dict[str, Any] = {f"x{i}": rng.normal(0, 10**i, rows).round(4) for i in range(6)}
    columns |= {f"n{i}": rng.poisson(5 * 10**i, rows) for i in range(3)}
    for name, levels in ("city", 40), ("plan", 4), ("device", 7), ("label", 5):
        names = np.array([f"{name} {i}" for i in range(levels)])
        columns[name] = names[rng.integers(levels, size=rows)]
    yield pl.DataFrame(columns)


def reviews(rows: int, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    """Yields rows like Amazon Reviews 2023's: two for each user, of about 450 bytes a line."""
    for start in range(0, rows, _CHUNK):
        size = min(_CHUNK, rows - start)
        numbers = {
            "user": rng.integers(rows // 2, size=size),
            "item": (rows // 20 * rng.random(size) ** 2).astype(int),
            "rating": rng.integers(1, 6, size) * 1.0,
            "timestamp": rng.integers(1_300_000_000_000, 1_690_000_000_000, size),
        }
        item = "B" + pl.col("item").cast(str).str.zfill(9)
        yield pl.DataFrame(numbers).select(
            "rating",
            title=pl.lit("Does what it says"),
            text=pl.lit("It came on time, and I\u2019d buy it again. " * 6),
            images=pl.lit([], pl.List(str)),
            asin=item,
            parent_asin=item,
            user_id="A" + pl.col("user").cast(str).str.zfill(27),
            timestamp="timestamp",
            helpful_vote=0,
            verified_purchase=True,
        )


FILES: dict[str, tuple[Callable[..., Iterator[pl.DataFrame]], int, dict[str, str]]] = {
    "ratings": (ratings, 32_000_000, {"kind": "ratings"}),
    "table": (table, 1_000_000, {"kind": "table", "label": "label"}),
    "reviews": (reviews, 20_000_000, {"kind": "ratings"}),
}


def compare(name: str, folder: Path, release: Path | None) -> None:
    """Generates one of the files at two sizes, and prints what reading each costs."""
    make, full, settings = FILES[name]
    path = folder / f"{name}.{'jsonl' if name == 'reviews' else 'csv'}"
    world = settings | {"path": str(path)}
    costs = []
    for rows in full // 10, full:
        with path.open("wb") as file:
            for index, frame in enumerate(make(rows, np.random.default_rng(0))):
                if path.suffix == ".csv":
                    frame.write_csv(file, include_header=not index)
                else:
                    frame.write_ndjson(file)
        parse = measured("pyarrow", world)
        ours = measured("ours", world)
        line = f"{name}, {rows:,} rows: {ours}, which is {ours.seconds / parse.seconds:.1f} times"
        line += f" the bare parse's {parse.seconds:.1f} s"
        if release and name == "table":
            other = measured("ours", world, release)
            line += f", and {other.seconds / ours.seconds:.1f} times as fast as {release} ({other})"
        print(line, flush=True)
        costs.append(ours)
    time, memory = np.divide(costs[1], costs[0])
    print(f"  at ten times the size: {time:.1f} times the time, {memory:.1f} times the memory")
    path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--release", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for each in options.files or FILES:
            compare(each, Path(scratch), options.release)
