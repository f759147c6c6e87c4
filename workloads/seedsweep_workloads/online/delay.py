"""Feedback on its way to a policy in a one-step world: it arrives late, and in batches."""

from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.vectors import copy_into
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Feedback, Observation
from seedsweep_workloads.online.rows import Row, row_at

_ADDED, _LEARNT = 0, 1


class DelayedFeedback(NamedTuple):
    """A ring buffer of the latest rounds."""

    delay: int
    update_every: int
    counts: Integers  # the rounds that have been added, and those that have been learnt
    contexts: Floats
    rows: list[Row | None] | None
    arms: Integers
    rewards: Floats
    probabilities: Floats


def empty_queue(problem: Problem, keeps_rows: bool) -> DelayedFeedback | None:
    """Returns a replica's queue, or None if it learns from each round at once."""
    if not problem.is_delayed:
        return None
    size = problem.delay + problem.update_every
    return DelayedFeedback(
        problem.delay,
        problem.update_every,
        counts=np.zeros(2, np.int64),
        contexts=np.zeros((size, problem.dim)),
        rows=[None] * size if keeps_rows else None,
        arms=np.zeros(size, np.int64),
        rewards=np.zeros(size),
        probabilities=np.zeros(size),
    )


@compilable
def enqueue(queue: DelayedFeedback, feedback: Feedback) -> range:
    """Adds a round, and returns the numbers of the rounds that are now due to be learnt."""
    slot = queue.counts[_ADDED] % len(queue.arms)
    copy_into(feedback.observation.context, queue.contexts[slot])
    _keep_row(queue.rows, slot, feedback.observation.row)
    queue.arms[slot] = feedback.arm
    queue.rewards[slot] = feedback.reward
    queue.probabilities[slot] = feedback.probability

    queue.counts[_ADDED] += 1
    first_due = queue.counts[_LEARNT]
    if queue.counts[_ADDED] % queue.update_every == 0:
        queue.counts[_LEARNT] = max(first_due, queue.counts[_ADDED] - queue.delay)
    return range(first_due, queue.counts[_LEARNT])


@compilable
def dequeue(queue: DelayedFeedback, number: int) -> Feedback:
    """Returns a round that is due. Its context is overwritten by a later `enqueue`."""
    slot = number % len(queue.arms)
    observation = Observation(queue.contexts[slot], row_at(queue.rows, slot), available=None)
    return Feedback(
        observation,
        queue.arms[slot],
        queue.rewards[slot],
        queue.probabilities[slot],
        next_observation=observation,
        terminal=True,
        truncated=False,
    )


@compilable
def _keep_row(rows: list[Row | None] | None, slot: int, row: Row | None) -> None:
    if rows is not None:  # Numba drops this branch only if `rows` is an argument
        rows[slot] = row
