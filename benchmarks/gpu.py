"""Each kind of work on a GPU, beside one core. It needs neither Ray nor Polars.

Usage: python benchmarks/gpu.py [linucb] [short] [routes] [dqn] [episodes] [towers]

A time is that of a whole shard: drawing the world, playing, scoring and encoding Parquet. With
TRITON_INTERPRET=1 it runs a tiny version on the CPU, which shows only that it works.
"""

import io
import sys
import time
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow.parquet as pq
from scipy import stats
from threadpoolctl import threadpool_limits

from seedsweep.core.errors import UserError
from seedsweep.core.shards import Shard
from seedsweep.core.tables import Chunk
from seedsweep.execution.shard import run_shard
from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study
from seedsweep_workloads.gpu.hardware import SimulatedGpu, gpu
from seedsweep_workloads.online.policies.dqn import ONE_STEP

IS_TINY = isinstance(gpu(), SimulatedGpu)


class Work(NamedTuple):
    title: str
    world: Any
    policy: Any
    rounds: int | None  # None for a ranking study, whose unit is a replica
    metric: str
    compared: int = 16  # the seeds that one core runs


LINEAR, DQN = {"kind": "linear", "dim": 32}, {"kind": "dqn", "train_every": 1, "warmup": 0}
CATALOGUE = {"kind": "catalogue"} | ({"users": 30, "items": 20, "ratings": 8} if IS_TINY else {})
HYBRID = {"kind": "hybrid"} | ({"epochs": 1} if IS_TINY else {})
WORK = {
    "linucb": Work("LinUCB, d = 32: rounds", LINEAR, "linucb", 400_000, "regret"),
    "short": Work("The same, in short replicas: rounds", LINEAR, "linucb", 10_000, "regret", 1_000),
    "routes": Work("LinUCB on routes: rounds", "routes", "linucb", 400_000, "regret"),
    "dqn": Work("DQN, 32 inputs: updates", LINEAR, DQN, 10_000, "regret"),
    "episodes": Work(
        "DQN on engagement: updates", "engagement", DQN | ONE_STEP._asdict(), 10_000, "regret"
    ),
    "towers": Work("Hybrid towers: replicas", CATALOGUE, HYBRID, None, "ndcg@10", 6),
}


def measure(work: Work, device: str, repeats: int) -> tuple[list[float], list[float]]:
    """Rates over at least one whole stack, and the metric by seed."""
    rounds = {"rounds": 8 if IS_TINY else work.rounds} if work.rounds else {}
    study = load_study({"world": work.world, "policies": [work.policy], **rounds})
    plan = make_plan(replace(study, device=device))
    ((cell, estimate),), (experiment,) = plan.estimates.items(), plan.experiments.values()
    assert cell.device == device
    rates, results = [], []
    for seeds in (1, *repeats * [max(2 if IS_TINY else work.compared, estimate.stack)]):
        start, file = time.perf_counter(), io.BytesIO()
        for event in run_shard(experiment, Shard((cell,), range(seeds))):
            if isinstance(event, Chunk) and event.table == "replicas":
                file.write(event.data)
        rates.append(seeds * rounds.get("rounds", 1) / (time.perf_counter() - start))
        results.append(pq.read_table(file).sort_by("seed")[work.metric].to_pylist())
    assert all(each == results[-1][: len(each)] for each in results), "a seed's result changed"
    return sorted(rates[1:]), results[-1]  # the first run compiles


def compare(work: Work) -> None:
    (least, fast, most), ours = measure(work, "cuda", 3)
    (slow,), theirs = measure(work, "cpu", 1)
    speed = (
        f"{fast:,.1f} ({least:,.1f} to {most:,.1f}) over {len(ours):,} seeds, "
        f"{fast / slow:,.1f} times one core"
    )
    ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
    low, high = stats.ttest_rel(ours, theirs).confidence_interval()
    print(f"{work.title} a second: {'not timed in simulation' if IS_TINY else speed}")
    print(
        f"  {work.metric} on {len(theirs):,} seeds: {stats.tmean(theirs):.4g} on the CPU, "
        f"and the GPU's differs by {low:+.2g} to {high:+.2g}",
        flush=True,
    )


if __name__ == "__main__":
    try:
        gpu().count()
    except UserError as error:
        sys.exit(str(error))
    threadpool_limits(1)
    for name in sys.argv[1:] or WORK:
        compare(WORK[name])
