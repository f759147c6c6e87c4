"""seedsweep against its peers, on the same work in one run. Needs Linux and two idle cores.

Usage: python benchmarks/speed.py [linucb] [linprucb] [dqn] [steps] [routes] [tiny] [workers]
    [regret]

seedsweep is timed through its command, with the world, the features, the Parquet files and the
report. The same command with next to no work gives the start-up, which is taken off.
"""

import os
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy import stats
from threadpoolctl import threadpool_limits

import command
import peers
import seedsweep_workloads
from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study
from seedsweep_workloads.online.loop import play_block
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Trajectory
from seedsweep_workloads.online.worlds.one_step import DrawnBlock, Draws

REPEATS = 3


@contextmanager
def one_core() -> Iterator[None]:
    """For this process and all that it starts: the driver, Ray and the worker share the core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f})"


def study_of(
    policy: object, rounds: int, seeds: int, dim: int = 0, **rest: object
) -> command.Study:
    world = {"kind": "linear", "dim": dim, "arms": 5} if dim else "routes"
    return {"world": world, "rounds": rounds, "seeds": seeds, "policies": [policy], **rest}


def start_up(study: command.Study) -> float:
    """The quicker of two, since the first may compile."""
    return min(command.start_up(study) for _ in range(2))


def compare(
    title: str, study: command.Study, rivals: dict[str, tuple[peers.Peer, int]]
) -> list[float]:
    """Each rival comes with its rounds. The sides take turns, so that a noisy spell hits both."""
    idle, ours, theirs = start_up(study), [], {name: [] for name in rivals}
    for seed in range(REPEATS):
        ours.append(study["rounds"] * study["seeds"] / (command.run(study).seconds - idle))
        for name, (peer, rounds) in rivals.items():
            theirs[name].append(peers.timed(peer, study, seed, rounds))
    print(f"{title}: {statistics.median(ours):,.0f} rounds a second; start-up {idle:.1f} s")
    medians = []
    for name, (_, rounds) in rivals.items():
        rates = [rounds / each.seconds for each in theirs[name]]
        medians.append(statistics.median(rates))
        ratios = spread(list(np.divide(ours, rates)))
        print(f"  {ratios} {name} ({medians[-1]:,.0f} a second)", flush=True)
    return [statistics.median(ours), *medians]


def arithmetic_limit() -> float:
    """Operations a second, in a large product of float64 matrices."""
    matrix, times = np.ones((1500, 1500)), []
    for _ in range(5):
        start = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - start)
    return 2 * len(matrix) ** 3 / min(times)


@one_core()
def linucb() -> None:
    limit, loop = arithmetic_limit(), {"the NumPy loop": (peers.numpy_linucb, 50_000)}
    others = {"coba": (peers.coba_linucb, 3_000), "Vowpal Wabbit": (peers.vowpal_wabbit, 10_000)}
    for dim, seeds, rivals in (16, 300, loop), (32, 150, loop | others), (112, 15, loop):
        rate = compare(f"LinUCB, d = {dim}", study_of("linucb", 100_000, seeds, dim), rivals)[0]
        print(f"  {8 * dim**2 * rate / limit:.0%} of the limit: 8d² at {limit / 1e9:.0f} GFLOP/s")
    compare(
        "LinUCB, routes, polynomial", study_of("linucb", 50_000, 40, features="polynomial"), loop
    )


@one_core()
def linprucb() -> None:
    for features, rounds, seeds in ("raw", 10_000, 200), ("polynomial", 2_000, 30):
        study = study_of("linprucb", rounds, seeds, features=features)
        compare(f"LinPRUCB, routes, {features}", study, {"NumPy": (peers.numpy_linprucb, rounds)})


def learner_rate(settings: DQN, dim: int, rounds: int) -> float:
    """Rounds a second, when it is told that there are episodes and so values every next state."""
    rng, problem = np.random.default_rng(0), Problem(5, dim, rounds, has_episodes=True)
    rewards = rng.random((rounds, 5))
    block = DrawnBlock(Draws(rng.random((rounds, dim)), rewards, rewards), None)
    for _ in range(2):  # the first may compile
        world, agent = block.dynamics(np.asarray, False), settings.start(problem, 0)
        start = time.perf_counter()
        play_block(world, agent, problem, None, rng, Trajectory.blank(0, rounds))
    return rounds / (time.perf_counter() - start)


@one_core()
def dqn() -> None:
    dim, rounds = 32, 4_000
    for train_every, seeds in (4, 96), (1, 32):
        settings = DQN(train_every=train_every)
        study = study_of({"kind": "dqn", **settings.model_dump()}, rounds, seeds, dim, log="steps")
        peer = partial(peers.stable_baselines_dqn, settings.model_dump())
        title = f"DQN, train_every = {train_every}, log: steps"
        _, peer_rate = compare(title, study, {"Stable-Baselines3": (peer, rounds)})

        # In a one-step world seedsweep leaves out the next state's value, which the peer computes
        # and multiplies by zero. This is the learner alone, when it has to compute that too.
        rate = learner_rate(settings, dim, rounds)
        print(f"  the learner alone, valuing every next state: {rate / peer_rate:.1f} times")


@one_core()
def steps() -> None:
    study = study_of("linucb", 100_000, 200, 32)
    idle, ratios = start_up(study), []
    for _ in range(REPEATS):
        without, logged = (command.run(study | {"log": log}).seconds for log in ("curves", "steps"))
        ratios.append((logged - idle) / (without - idle))
    print(f"LinUCB, d = 32, with log: steps: {spread(ratios)} as long", flush=True)


@one_core()
def routes() -> None:
    rows, rates = 5_000_000, []
    world = (
        make_plan(load_study(study_of("random", rows, 1))).experiments["routes"].environments["raw"]
    )
    next(world.draws(0, 1))
    for seed in range(REPEATS):
        start = time.perf_counter()
        rates.append(
            sum(len(b.raw) for b in world.draws(seed, rows)) / (time.perf_counter() - start)
        )
    print(f"Route generation: {statistics.median(rates):,.0f} rows a second", flush=True)


def tiny() -> None:
    def compiled() -> dict[Path, int]:
        files = Path(seedsweep_workloads.__file__).parent.rglob("*.nb[ic]")
        return {file: file.stat().st_mtime_ns for file in files}

    for dim in (16, 0):
        study = study_of("linucb", 1_000, 4, dim) | {"policies": ["ucb", "linucb"]}
        command.run(study)
        before, both = (
            compiled(),
            statistics.median(command.run(study, 2).seconds for _ in range(REPEATS)),
        )
        with one_core():
            one = statistics.median(command.run(study).seconds for _ in range(REPEATS))
        again = len(compiled().items() - before.items())
        print(
            f"Tiny, {study['world']}: {one:.1f} s on one core, {both:.1f} s on two; "
            f"{again} files compiled again",
            flush=True,
        )


def workers() -> None:
    study = load_study("routes").written
    command.start_up(study)
    one, two = np.transpose(
        [[command.run(study, count).seconds for count in (1, 2)] for _ in range(REPEATS)]
    )
    print(
        f"Two workers against one, on routes.yaml, start-up included: {spread(list(one / two))} "
        f"({np.median(one):.0f} s and {np.median(two):.0f} s)",
        flush=True,
    )


def regret() -> None:
    """Untimed. The NumPy peers can be given seedsweep's draws, and the others have their own."""
    rounds, seeds, sb3 = 2_000, 20, partial(peers.stable_baselines_dqn, DQN().model_dump())
    linucb = study_of("linucb", rounds, seeds, 32)
    polynomial = study_of("linucb", rounds, seeds, features="polynomial")
    for title, study, loop in (
        ("LinUCB, d = 32", linucb, peers.numpy_linucb),
        ("LinUCB, polynomial routes", polynomial, peers.numpy_linucb),
        ("LinPRUCB, raw routes", study_of("linprucb", rounds, seeds), peers.numpy_linprucb),
    ):
        ours, theirs = command.regrets_here(study), []
        for seed in range(seeds):
            peer = partial(loop, best=peers.ties_as_seedsweep(seed))
            theirs.append(peers.timed(peer, study, seed, rounds).regret)
        gap = np.abs(np.subtract(ours, theirs)).max()
        print(f"{title}, and NumPy: {means(ours, theirs)}; no seed differs by more than {gap:.0e}")
    for title, study, peer in (
        ("LinUCB, d = 32, and coba", linucb, peers.coba_linucb),
        ("DQN and Stable-Baselines3", study_of("dqn", rounds, seeds, 32), sb3),
    ):
        ours = command.regrets_here(study)
        theirs = [peers.timed(peer, study, seed, rounds).regret for seed in range(seeds)]
        low, high = stats.ttest_rel(ours, theirs).confidence_interval()
        print(f"{title}: {means(ours, theirs)}; difference {low:+.1f} to {high:+.1f}", flush=True)


def means(ours: list[float], theirs: list[float]) -> str:
    return f"regret {np.mean(ours):.1f} against {np.mean(theirs):.1f}"


if __name__ == "__main__":
    every = linucb, linprucb, dqn, steps, routes, tiny, workers, regret
    parts = {part.__name__: part for part in every}
    for name in sys.argv[1:] or parts:
        parts[name]()
