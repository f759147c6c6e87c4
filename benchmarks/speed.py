"""seedsweep against JAX, its last release and bare loops, side by side on one core. Needs Linux.

Usage: python benchmarks/speed.py [dqn] [ppo] [linucb] [linprucb] [routes] [short] [ucb] [plain]
    [gym] [steps] [tiny]

seedsweep is timed through its command, with the world, the features, the Parquet files and the
report. The same command with next to no work gives the start-up, which is taken off.
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial

import command
import jax_peer
import plain
from jax_peer import Shape
from seedsweep.studies.study import load_study

REPEATS = 3

Rate = Callable[[], float]
"""Runs something, and returns its rounds a second."""


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f})"


def study_of(
    policy: object, world: object, rounds: int, seeds: int, **rest: object
) -> command.Study:
    return {"world": world, "rounds": rounds, "seeds": seeds, "policies": [policy], **rest}


def linear(dim: int = 16, arms: int = 5) -> dict[str, object]:
    return {"kind": "linear", "dim": dim, "arms": arms}


def rate_of(study: command.Study, release: bool = False) -> Rate:
    command.start_up(study, release=release)  # which may compile
    idle = statistics.mean(command.start_up(study, release=release) for _ in range(2))
    return lambda: study["rounds"] * study["seeds"] / (command.run(study, release=release) - idle)


def best_of_jax(policy: str, shape: Shape, stacks: tuple[int, ...]) -> Rate:
    """Each of the stack sizes shares the shape's rounds among its seeds."""
    tries = [(shape._replace(rounds=shape.rounds // seeds), seeds) for seeds in stacks]
    return lambda: max(jax_peer.rate(policy, *each) for each in tries)


def compare(title: str, ours: Rate, peers: dict[str, Rate]) -> None:
    """The sides take turns, so that a noisy spell hits them all."""
    rates = [[side() for side in (ours, *peers.values())] for _ in range(REPEATS)]
    print(f"{title}: {statistics.median(turn[0] for turn in rates):,.0f} rounds a second")
    for place, name in enumerate(peers, 1):
        theirs = statistics.median(turn[place] for turn in rates)
        ratios = [turn[0] / turn[place] for turn in rates]
        print(f"  {spread(ratios)} {name} ({theirs:,.0f} a second)", flush=True)


def with_release(title: str, study: command.Study, fewer: int, **peers: Rate) -> None:
    """The release runs `fewer` times fewer seeds, so that it takes about as long."""
    release = rate_of(study | {"seeds": study["seeds"] // fewer}, release=True)
    compare(title, rate_of(study), peers | {"the release": release})


@command.one_core()
def dqn() -> None:
    jax = best_of_jax("dqn", Shape(5, 32, 32_000, train_every=1), (1, 16))
    for seeds in 1, 16:
        study = study_of({"kind": "dqn", "train_every": 1}, linear(32), 640_000 // seeds, seeds)
        compare(f"DQN, an update every round, {seeds} seeds", rate_of(study), {"JAX": jax})


@command.one_core()
def ppo() -> None:
    import rejax_peer

    def rejax() -> float:
        return max(rejax_peer.rate(seeds) for seeds in (1, 1, 16))

    # No context of `linear` repeats, which is the slower case.
    for title, world, seeds in ("engagement", "engagement", 16), ("linear", linear(5, 6), 8):
        ours = rate_of(study_of("ppo", world, 1_000_000, seeds))
        compare(f"PPO, {title}", ours, {"rejax": rejax})


@command.one_core()
def linucb() -> None:
    for dim, seeds in (8, 500), (16, 350), (32, 200), (112, 24):
        jax = best_of_jax("linucb", Shape(5, dim, 1_500 * seeds), (1, 16, 128))
        study = study_of("linucb", linear(dim), 100_000, seeds)
        with_release(f"LinUCB, d = {dim}", study, 1, JAX=jax)


@command.one_core()
def linprucb() -> None:
    for features, seeds, fewer in ("raw", 1_000, 4), ("polynomial", 24, 2):
        study = study_of("linprucb", "routes", 10_000, seeds, features=features)
        with_release(f"LinPRUCB, routes, {features}", study, fewer)


@command.one_core()
def routes() -> None:
    study = load_study("routes").written
    for release in False, True:
        command.start_up(study, release=release)
    ours, theirs = (command.run(study, release=release) for release in (False, True))
    print(f"routes.yaml, start-up included: {ours:.0f} s, {theirs / ours:.2f} times the release")


@command.one_core()
def short() -> None:
    with_release("LinUCB, a million replicas", study_of("linucb", linear(), 100, 10**6), 10)


@command.one_core()
def ucb() -> None:
    for arms, seeds in (10, 1_500), (100, 300):
        with_release(f"ucb, {arms} arms", study_of("ucb", linear(arms=arms), 100_000, seeds), 2)


@command.one_core()
def plain_policy() -> None:
    ours = rate_of(study_of("plain:Greedy", linear(), 100_000, 20))
    compare("A plain policy", ours, {"a bare loop": partial(plain.policy_alone, 5, 16, 10**6)})


@command.one_core()
def gym() -> None:
    ours = rate_of(study_of("random", {"kind": "gym", "id": "CartPole-v1"}, 100_000, 12))
    alone = partial(plain.gymnasium_alone, "CartPole-v1", 600_000)
    compare("random on CartPole", ours, {"Gymnasium alone": alone})


@command.one_core()
def steps() -> None:
    study = study_of("linucb", linear(32), 100_000, 200)
    compare(
        "LinUCB, d = 32, log: steps", rate_of(study | {"log": "steps"}), {"without": rate_of(study)}
    )


def tiny() -> None:
    for world in "linear", "routes":
        study = study_of("linucb", world, 1_000, 4) | {"policies": ["ucb", "linucb"]}
        command.run(study)
        both = statistics.median(command.run(study, 2) for _ in range(REPEATS))
        with command.one_core():
            one = statistics.median(command.run(study) for _ in range(REPEATS))
        print(f"Tiny, {world}: {one:.1f} s on one core, {both:.1f} s on two", flush=True)


if __name__ == "__main__":
    every = dqn, ppo, linucb, linprucb, routes, short, ucb, plain_policy, gym, steps, tiny
    parts = {part.__name__.removesuffix("_policy"): part for part in every}
    for name in sys.argv[1:] or parts:
        parts[name]()
