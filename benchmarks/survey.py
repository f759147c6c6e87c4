"""Every built-in policy on every kind of world, small and large, and the slowest among them.

Usage: python benchmarks/survey.py [--rows-only] [--policy KIND ...] [WORD ...]

With words, it times only the worlds whose titles have one. It needs Linux and an idle core.

Each row is timed as a worker runs it, up to its Parquet bytes, beside a peer on the same core: JAX
on a world of the same shape, or a bare loop over the user's code. Then a world's policies all run
as one study, through the command and through the Python API, beside the sum of their rows.

A new feature adds its worlds to `worlds`, and a new policy its peer to `jax_peer.py`.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import command
import jax_peer
import plain
from seedsweep.core.shards import Shard
from seedsweep.execution.shard import run_shard
from seedsweep.planning.plan import Plan, make_plan
from seedsweep.studies.study import load_study
from seedsweep_workloads.online.policies.actor_critic import ActorCriticPolicy
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policy import OnlinePolicy, Problem

ONLINE = [each.name for each in entry_points(group="seedsweep.online_policies")]
_BRIEFLY = {  # the neural recommenders' defaults would take minutes
    **{kind: {"epochs": 2} for kind in ("collaborative", "content", "hybrid")},
    "dqn": {"epochs": 2, "episodes": 20},
}
RANKING = [
    {"kind": each.name} | _BRIEFLY.get(each.name, {})
    for each in entry_points(group="seedsweep.recommenders")
]
GOAL = {"JAX": 2.0, "a bare loop": 0.8, "the world alone": 0.6}  # times the peer
_SECONDS = 0.2  # that one timing should last
_MOST_JAX_NUMBERS = 50_000_000  # in its worlds


class World(NamedTuple):
    title: str
    study: command.Study
    alone: Callable[[], float] | None = None  # its own rounds a second, if it is the user's code


class Row(NamedTuple):
    world: str
    policy: str
    seconds: float  # for a replica
    peer: str = ""
    ratio: float = math.nan  # our speed over the peer's

    def __str__(self) -> str:
        against = f"{self.ratio:7.2f} times {self.peer}" if self.peer else ""
        return f"{self.world:<32}{self.policy:<16}{1e3 * self.seconds:>10.3f} ms {against}"


def worlds(folder: Path) -> Iterator[World]:
    shop = partial(plain.world_alone, 30_000)
    for size, rounds, dim, arms, rows in (
        ("small", 200, 6, 3, 200),
        ("large", 8_000, 48, 24, 200_000),
    ):
        table, log = _files(folder, rows, dim, arms)
        features = "raw" if size == "small" else "polynomial"
        gym = "CartPole-v1" if size == "small" else "Taxi-v4"
        online = {
            "linear": {"world": {"kind": "linear", "dim": dim, "arms": arms}},
            "linear, late": {
                "world": {
                    "kind": "linear",
                    "dim": dim,
                    "arms": arms,
                    "delay": 20,
                    "drift_over": 500,
                }
            },
            "routes": {"world": "routes", "features": features},
            "described": {
                "world": {"kind": "described", "description": _REMINDERS},
                "features": features,
            },
            "table": {"world": table},
            "logged": {"world": log},
            "engagement": {"world": "engagement"},
        }
        for name, study in online.items():
            lasts = {} if name == "logged" else {"rounds": rounds}
            yield World(f"{name}, {size}", study | lasts)
        alone = partial(plain.gymnasium_alone, gym, 20_000)
        yield World(f"gym, {size}", {"world": {"kind": "gym", "id": gym}, "rounds": rounds}, alone)
        yield World(f"a user's world, {size}", {"world": "plain:Shop", "rounds": rounds}, shop)
        users = 200 if size == "small" else 2_000
        yield World(f"catalogue, {size}", {"world": {"kind": "catalogue", "users": users}})


_REMINDERS = str(Path(__file__).parents[1] / "configs/worlds/reminders.yaml")


def _files(folder: Path, rows: int, dim: int, arms: int) -> tuple[command.Study, command.Study]:
    """A labelled table, and a log of uniform choices on a tenth of it, or 2,000 rows at least."""
    rng, events = np.random.default_rng(0), max(2_000, rows // 10)
    contexts = rng.normal(size=(max(rows, events), dim - 1))
    best = (contexts @ rng.normal(size=(dim - 1, arms))).argmax(axis=1)
    frame = pl.DataFrame(contexts).with_columns(best=pl.Series(best))
    table, log = folder / f"table-{rows}.parquet", folder / f"log-{rows}.parquet"
    frame.head(rows).write_parquet(table)
    shown = pl.Series(rng.integers(arms, size=events))
    frame.head(events).with_columns(shown=shown, paid=(pl.col("best") == shown).cast(int)).drop(
        "best"
    ).write_parquet(log)
    return (
        {"kind": "table", "path": str(table), "label": "best"},
        {"kind": "logged", "path": str(log), "action": "shown", "reward": "paid"},
    )


def policies_of(world: World) -> list[object]:
    if "catalogue" in world.title:
        return RANKING
    if world.title == "gym, large":  # 500 columns, at which LinPRUCB takes a millisecond a round
        return [policy for policy in ONLINE if policy != "linprucb"]
    return ONLINE if world.alone else [*ONLINE, "plain:Greedy"]


def rows_of(world: World, only: list[str] | None) -> Iterator[Row]:
    plan = make_plan(load_study(world.study | {"policies": policies_of(world), "seeds": 1}))
    for cell in plan.estimates:
        if only and cell.policy not in only:
            continue
        seconds = _replica_seconds(plan, cell)
        policy = cell.policy
        if "catalogue" in world.title:
            yield Row(world.title, policy, seconds)
            continue
        experiment = plan.experiments[cell.world]
        problem, rate = experiment.setup(cell).problem, experiment.rounds / seconds
        if policy == "Greedy":
            peer, theirs = "a bare loop", plain.policy_alone(problem.arms, problem.dim, 30_000)
        else:
            shape = _shape_of(cell.parameters, problem, experiment.rounds)
            peer, theirs = "JAX", _jax_rate(policy, shape, rate)
        if world.alone:  # JAX can't run that world, so at best it would take both times
            peer, theirs = "the world alone", 1 / (1 / world.alone() + 1 / theirs)
        yield Row(world.title, policy, seconds, peer, rate / theirs)


def _shape_of(policy: OnlinePolicy, problem: Problem, rounds: int) -> jax_peer.Shape:
    shape = jax_peer.Shape(problem.arms, problem.dim, rounds, has_episodes=problem.has_episodes)
    if isinstance(policy, DQN):
        return shape._replace(batch_size=policy.pace(problem).batch_size)
    if isinstance(policy, ActorCriticPolicy):
        return shape._replace(rollout=policy.rollout_steps(problem))
    return shape


def _replica_seconds(plan: Plan, cell: object) -> float:
    def timed(seeds: int) -> float:
        start = time.perf_counter()
        for _ in run_shard(plan.experiments[cell.world], Shard((cell,), range(seeds))):
            pass
        return (time.perf_counter() - start) / seeds

    timed(1)  # which may compile
    seconds = timed(1)
    for _ in range(2):
        if seconds < _SECONDS:
            seconds = timed(math.ceil(_SECONDS / seconds))
    return seconds


def _jax_rate(policy: str, shape: jax_peer.Shape, our_rate: float) -> float:
    """At its better stack size, on about as much work as one of our timings."""
    work = min(our_rate * _SECONDS / 4, _MOST_JAX_NUMBERS / (shape.arms + shape.dim))
    if policy == "thompson":  # whose Beta draws are very slow there
        work /= 20
    many = max(16, min(1024, int(work / shape.rounds)))
    tries = {(seeds, 4 * int(max(16, min(shape.rounds, work / seeds)) / 4)) for seeds in (1, many)}
    return max(
        jax_peer.rate(policy, shape._replace(rounds=rounds), seeds)
        for seeds, rounds in tries
        for _ in range(2)
    )


def whole_study(world: World, rows: list[Row]) -> str:
    seconds = sum(row.seconds for row in rows)
    seeds = max(2, round(5 / seconds))
    study = world.study | {"policies": policies_of(world), "seeds": seeds}
    by_command, by_api = (command.run(study, from_python=api) for api in (False, True))
    return (
        f"{world.title}, {seeds:,} seeds: its rows add up to {seeds * seconds:.1f} s; the command "
        f"takes {by_command:.1f} s, and the API {by_api:.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rows-only", action="store_true")
    parser.add_argument("--policy", action="append", help="times only the rows of this one")
    options, every = parser.parse_args(), []
    with command.one_core(), threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        for world in worlds(Path(scratch)):
            if any(word in world.title for word in options.words or [""]):
                rows = list(rows_of(world, options.policy))
                print(*rows, sep="\n", flush=True)
                every += rows
                if not (options.rows_only or options.policy):
                    print(whole_study(world, rows), flush=True)
    compared = sorted(
        (row for row in every if row.peer), key=lambda row: row.ratio / GOAL[row.peer]
    )
    missed = sum(row.ratio < GOAL[row.peer] for row in compared)
    print(f"\n{missed} of {len(compared)} rows miss their goal, of {GOAL}. The furthest:")
    print(*compared[:15], sep="\n")
