"""How often the 95% intervals hold, how wide they are, and how long they take.

    python benchmarks/intervals.py [coverage] [width] [time]

A large run's seeds are the population. Small studies are drawn from it with replacement, so its
means are exactly their truth. The large runs are kept in outputs/, and resume.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

import seedsweep
from seedsweep.analysis.comparisons import Question, differences
from seedsweep.analysis.intervals import intervals, samples
from seedsweep.studies import registry

STUDIES, ROUNDS = 10_000, 10_000
METHODS = ("student", "hall")
WORLDS = {
    "routes": ("routes", ["accuracy", "regret"]),
    "linear": ({"kind": "linear", "dim": 1}, ["accuracy", "regret"]),
    "engagement": ("engagement", ["return", "regret"]),
}
BANDITS = [kind for kind in registry.kinds("seedsweep.online_policies") if kind != "dqn"]
POPULATIONS = {
    "bandits": (3_000, [*BANDITS, {"kind": "linucb", "grid": {"alpha": [0.1]}}]),
    "dqn": (1_000, ["ucb", "dqn"]),  # its seeds cost a hundred times as much
}


def drawn_intervals(values: np.ndarray, method: str) -> tuple[np.ndarray, np.ndarray]:
    lists = pl.DataFrame({"values": values}).cast(pl.List(pl.Float64))
    found = intervals(lists, 0.95, method)
    return found["low"].to_numpy(), found["high"].to_numpy()


def held(population: np.ndarray, seeds: int, method: str) -> float:
    """A study whose seeds all agree has no interval, and counts as a miss."""
    drawn = np.random.default_rng(seeds).choice(population, (STUDIES, seeds))
    low, high = drawn_intervals(drawn, method)
    return np.mean((low <= population.mean()) & (population.mean() <= high))


def coverage() -> None:
    for name, (world, metrics) in WORLDS.items():
        print(f"{name:44}Student: 10 seeds, 30    the default: 10, 30")
        for part, (seeds, policies) in POPULATIONS.items():
            study = {"world": world, "rounds": ROUNDS, "seeds": seeds, "policies": policies}
            out = f"outputs/intervals-{name}-{part}"
            replicas = seedsweep.run(study, out, quiet=True).replicas()
            means = samples(replicas, ["world", "features", "policy"], metrics)
            means = means.filter(pl.col("policy") != "ucb") if part == "dqn" else means
            gaps = [differences(replicas, Question("policy", "ucb", 1), each) for each in metrics]
            for lists, suffix in (means, ""), (pl.concat(gaps), " minus ucb"):
                for policy, metric, values in lists.select("policy", "metric", "values").rows():
                    shares = [held(np.array(values), n, m) for m in METHODS for n in (10, 30)]
                    label = f"  {policy}{suffix}: {metric}"
                    print(f"{label:44}", *(f"{share:9.1%}" for share in shares), flush=True)


def width() -> None:
    for seeds in (5, 10, 30, 100):
        normal = np.random.default_rng(seeds).normal(size=(STUDIES, seeds))
        student, own = (np.mean(np.diff(drawn_intervals(normal, m), axis=0)) for m in METHODS)
        print(f"On normal data at {seeds} seeds: {own / student:.2f} times Student's width")


def enlarged(folder: Path, policies: int, seeds: int) -> seedsweep.Results:
    """A real folder, whose one shard is made up to that many seeds with random figures."""
    ucb = {"kind": "ucb", "grid": {"c": list(range(min(policies, 1_000)))}}
    entries = [ucb | {"name": f"ucb{number}"} for number in range(-(-policies // 1_000))]
    seedsweep.run(
        {"world": "linear", "rounds": 1, "seeds": 1, "policies": entries}, folder, quiet=True
    )
    rng = np.random.default_rng(0)
    for file in folder.glob("replicas/*.parquet"):
        receipt = json.loads(pq.read_metadata(file).metadata[b"seedsweep"]) | {"stop": seeds}
        first = pl.read_parquet(file)
        rows = first[:, :3].join(pl.DataFrame({"seed": range(seeds)}), how="cross")
        rows = rows.with_columns(
            pl.Series(name, rng.gamma(4, size=len(rows))) for name in first.columns[4:]
        )
        rows.write_parquet(file, metadata={"seedsweep": json.dumps(receipt)})
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"seeds": seeds}))
    return seedsweep.open(folder)


def timing() -> None:
    for policies, seeds in (5_000, 30), (3, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            results, seconds = enlarged(Path(folder), policies, seeds), {m: [] for m in METHODS}
            for method in METHODS * 3:
                start = time.perf_counter()
                results.table(interval=method)
                seconds[method].append(time.perf_counter() - start)
        student, own = (np.median(seconds[method]) for method in METHODS)
        print(
            f"A table of {policies:,} cells × {seeds:,} seeds: {own:.1f} s, "
            f"{own / student:.2f} times Student's"
        )


if __name__ == "__main__":
    parts = {"coverage": coverage, "width": width, "time": timing}
    for name in sys.argv[1:] or parts:
        parts[name]()
