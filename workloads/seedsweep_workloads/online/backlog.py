"""Feedback on its way to a policy: it arrives late, and is learnt in batches."""

from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.online.policy import Problem


class Backlog(NamedTuple):
    """A ring of the latest rounds. For a stack, each slot has a row for each replica."""

    delay: int
    update_every: int
    counts: Integers  # rounds added, and rounds learnt
    contexts: Floats
    arms: Integers
    rewards: Floats
    probabilities: Floats


def empty_backlog(problem: Problem, *replicas: int) -> Backlog:
    shape = problem.delay + problem.update_every, *replicas
    counts, contexts = np.zeros(2, np.int64), np.zeros((*shape, problem.dim))
    told = np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape)
    return Backlog(problem.delay, problem.update_every, counts, contexts, *told)


@compilable
def add(backlog: Backlog, context: Floats, arm: int, reward: float, probability: float) -> range:
    """Takes a round, and returns the numbers of those to learn from now. See `slot`."""
    added, learnt = backlog.counts[0], backlog.counts[1]
    place = slot(backlog, added)
    backlog.arms[place] = arm
    for i in range(len(context)):
        backlog.contexts[place, i] = context[i]
    backlog.rewards[place], backlog.probabilities[place] = reward, probability
    backlog.counts[0] = added + 1
    if (added + 1) % backlog.update_every == 0:
        backlog.counts[1] = max(learnt, added + 1 - backlog.delay)
    return range(learnt, backlog.counts[1])


@compilable
def slot(backlog: Backlog, number: int) -> int:
    return number % len(backlog.arms)
