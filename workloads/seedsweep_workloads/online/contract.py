"""What every online policy must do, the built-in ones and users' own alike."""

from collections.abc import Callable, Iterator

import numpy as np

from seedsweep.interface import PREPARATION, stream
from seedsweep_workloads.numerics.seeding import ADVICE
from seedsweep_workloads.numerics.variables import Values
from seedsweep_workloads.online.drivers import NO_PROBABILITY, Choices, driver
from seedsweep_workloads.online.policy import OnlinePolicy, Problem
from seedsweep_workloads.online.rows import rows_at

_ROUNDS = 300
_USUAL = Problem(arms=4, dim=5, rounds=_ROUNDS)


def clauses(policy: OnlinePolicy) -> Iterator[tuple[str, Callable[[], object]]]:
    def play(problem: Problem, seed: int = 0, spread: float = 1, paid: float = 1) -> Choices:
        rng = stream(PREPARATION, "contract", seed)
        contexts = spread * rng.standard_normal((_ROUNDS, problem.dim))
        contexts[:, 0] = 1
        signal = contexts @ rng.standard_normal((problem.dim, problem.arms))
        rewards = paid * (signal > rng.logistic(size=signal.shape))
        choices = Choices.blank(1, _ROUNDS)
        names = ["intercept", *(f"x{number}" for number in range(1, problem.dim))]
        columns = {name: Values(contexts[:, place]) for place, name in enumerate(names) if place}
        rows = list(rows_at(columns, np.arange(_ROUNDS))) if policy.wants_rows else ()
        started = driver(policy, problem._replace(columns=names), [seed])
        started.play(0, [contexts], [rewards * 1.0], choices, rows)
        if np.any((choices.probabilities <= 0) | (choices.probabilities > 1 + 1e-9)):
            raise ValueError(NO_PROBABILITY)
        return choices

    def repeats_itself() -> None:
        first, _, again = play(_USUAL), play(_USUAL, seed=1), play(_USUAL)
        if len(differ := np.flatnonzero(first.arms != again.arms)):
            raise ValueError(f"two runs of one seed part ways in round {differ[0] + 1}. {ADVICE}")

    yield "chooses arms that exist", lambda: play(_USUAL)
    yield "repeats itself under one seed, whatever ran before", repeats_itself
    yield "copes with two arms and no context", lambda: play(Problem(2, 1, _ROUNDS))
    yield "copes with constant contexts and no reward", lambda: play(_USUAL, spread=0, paid=0)
    yield (
        "copes with late feedback in batches",
        lambda: play(_USUAL._replace(delay=7, update_every=5)),
    )
