"""Settings that change in a straight line as a policy learns."""

from typing import NamedTuple

from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policy import Problem


class Schedule(NamedTuple):
    """A value that goes from `start` to `end` over the first `rounds` rewards, and stays there."""

    start: float
    end: float
    rounds: float


def annealed(start: float, anneal: bool, problem: Problem) -> Schedule:
    """Returns a value that is constant, or with `anneal` falls to 0 by the last reward."""
    return Schedule(start, 0.0 if anneal else start, float(problem.most_rewards))


@compilable
def value_after(schedule: Schedule, rewards: int) -> float:
    """Returns the value once that many rewards have been learnt."""
    if rewards >= schedule.rounds:
        return schedule.end
    return schedule.start + (schedule.end - schedule.start) * rewards / schedule.rounds
