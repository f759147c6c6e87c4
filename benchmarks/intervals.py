"""How often the 95% intervals hold, how wide they are, and how long they take.

    python benchmarks/intervals.py [coverage] [width] [time]

A large run's seeds are the population. Small studies are drawn from it with replacement, so its
means are exactly their truth. The large runs are kept in outputs/, and resume.
"""

import json
import math
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

import seedsweep
from seedsweep.analysis.comparisons import Contrasts, paired_differences
from seedsweep.analysis.intervals import intervals, values_by_seed
from seedsweep.studies import registry

STUDIES = 10_000
ROUNDS = 10_000
LABELS = ["world", "features", "policy"]
METHODS = ("student", "hall")
WORLDS = {
    "routes": ("routes", ["accuracy", "regret"]),
    "linear": ({"kind": "linear", "dim": 1}, ["accuracy", "regret"]),
    "engagement": ("engagement", ["return", "regret"]),
}
LOOKING_AHEAD = ["q_learning", "sarsa", "dqn", "reinforce", "a2c", "ppo"]
BANDITS = [
    kind for kind in registry.kinds("seedsweep.online_policies") if kind not in LOOKING_AHEAD
]
POPULATIONS = {  # the seeds and policies of each large run
    "bandits": (3_000, [*BANDITS, {"kind": "linucb", "grid": {"alpha": [0.1]}}]),
    "rl": (1_000, ["ucb", *LOOKING_AHEAD]),  # a network's seeds cost a hundred times as much
}


def intervals_of(studies: np.ndarray, method: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns the lower and upper ends of the 95% interval of each row of [studies, seeds]."""
    lists = pl.DataFrame({"values": studies}).cast(pl.List(pl.Float64))
    found = intervals(lists, 0.95, method)
    return found["low"].to_numpy(), found["high"].to_numpy()


def coverage_of(population: np.ndarray, seeds: int, method: str) -> float:
    """Returns the share of small studies whose interval holds the population's mean.

    A study whose seeds all agree has no interval, and counts as a miss.
    """
    studies = np.random.default_rng(seeds).choice(population, (STUDIES, seeds))
    low, high = intervals_of(studies, method)
    return np.mean((low <= population.mean()) & (population.mean() <= high))


def print_coverage(populations: pl.DataFrame, suffix: str = "") -> None:
    """Prints a line for each policy and metric, with each method's coverage at 10 and 30 seeds."""
    for policy, metric, values in populations.select("policy", "metric", "values").rows():
        population = np.array(values)
        shares = [coverage_of(population, n, method) for method in METHODS for n in (10, 30)]
        label = f"  {policy}{suffix}: {metric}"
        print(f"{label:44}", *(f"{share:9.1%}" for share in shares), flush=True)


def coverage() -> None:
    """Prints how often the intervals hold, for means and for differences from `ucb`."""
    for name, (world, metrics) in WORLDS.items():
        print(f"{name:44}Student: 10 seeds, 30    the default: 10, 30")
        for part, (seeds, policies) in POPULATIONS.items():
            study = {"world": world, "rounds": ROUNDS, "seeds": seeds, "policies": policies}
            out = f"outputs/intervals-{name}-{part}"
            replicas = seedsweep.run(study, out, quiet=True).replicas()
            scores = values_by_seed(replicas, LABELS, metrics)
            if part == "rl":  # ucb is there only as the baseline
                scores = scores.filter(pl.col("policy") != "ucb")
            print_coverage(scores)
            differences = paired_differences(replicas, Contrasts("policy", "ucb", 1), metrics)
            print_coverage(values_by_seed(differences, LABELS, metrics), " minus ucb")


def width() -> None:
    """Prints how much wider the default interval is than Student's, where there is no skew."""
    for seeds in (5, 10, 30, 100):
        normal = np.random.default_rng(seeds).normal(size=(STUDIES, seeds))
        widths = {}
        for method in METHODS:
            low, high = intervals_of(normal, method)
            widths[method] = np.mean(high - low)
        ratio = widths["hall"] / widths["student"]
        print(f"On normal data at {seeds} seeds: {ratio:.2f} times Student's width")


def large_results(folder: Path, policies: int, seeds: int) -> seedsweep.Results:
    """Runs one seed of that many policies, then fills the folder with random metrics for more."""
    ucb = {"kind": "ucb", "grid": {"c": list(range(min(policies, 1_000)))}}
    entries = [ucb | {"name": f"ucb{number}"} for number in range(math.ceil(policies / 1_000))]
    study = {"world": "linear", "rounds": 1, "seeds": 1, "policies": entries}
    seedsweep.run(study, folder, quiet=True)

    rng = np.random.default_rng(0)
    for file in list(folder.glob("replicas/*.parquet")):
        metadata = json.loads(pq.read_metadata(file).metadata[b"seedsweep"]) | {"stop": seeds}
        real = pl.read_parquet(file)
        metrics = real.drop(*LABELS, "seed").columns
        rows = real.select(LABELS).join(pl.DataFrame({"seed": range(seeds)}), how="cross")
        rows = rows.with_columns(pl.Series(name, rng.gamma(4, size=len(rows))) for name in metrics)
        rows.write_parquet(file, metadata={"seedsweep": json.dumps(metadata)})
        # A replicas file's name ends with its checksum.
        shard, _, _ = file.stem.partition("-")
        file.rename(file.with_stem(f"{shard}-{zlib.crc32(file.read_bytes()):08x}"))
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"seeds": seeds}))
    return seedsweep.open(folder)


def timing() -> None:
    """Prints how long a table takes, with very many cells and with very many seeds."""
    for policies, seeds in (5_000, 30), (3, 1_000_000):
        seconds = {method: [] for method in METHODS}
        with tempfile.TemporaryDirectory() as folder:
            results = large_results(Path(folder), policies, seeds)
            for _ in range(3):
                for method in METHODS:
                    start = time.perf_counter()
                    results.table(interval=method)
                    seconds[method].append(time.perf_counter() - start)
        student, hall = np.median(seconds["student"]), np.median(seconds["hall"])
        print(
            f"A table of {policies:,} cells × {seeds:,} seeds: {hall:.1f} s, "
            f"{hall / student:.2f} times Student's"
        )


if __name__ == "__main__":
    parts = {"coverage": coverage, "width": width, "time": timing}
    for name in sys.argv[1:] or parts:
        parts[name]()
