"""A replica's latest transitions, for a compiled policy to learn from again."""

from typing import NamedTuple

import numpy as np

from seedsweep_workloads.numerics.arrays import Booleans, Integers, Singles
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.counters import uniform_at
from seedsweep_workloads.numerics.simd import LINE, aligned_zeros, padded
from seedsweep_workloads.numerics.vectors import copy_into
from seedsweep_workloads.online.availability import fill_mask
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Feedback


class ReplayBuffer(NamedTuple):
    """A ring with a slot for each transition."""

    added: Integers  # [1]: how many there have been
    contexts: Singles  # padded, as a network's inputs are
    arms: Integers
    rewards: Singles
    next_contexts: Singles  # it has no slots in a one-step world
    next_masks: Booleans  # [slots, arms]. It has no columns in a world without masks
    terminal: Booleans


def empty_buffer(capacity: int, problem: Problem) -> ReplayBuffer:
    """Returns a buffer with that many slots, or with one for each round if that is fewer."""
    slots, columns = min(capacity, problem.rounds), padded(problem.dim, LINE)
    return ReplayBuffer(
        added=np.zeros(1, np.int64),
        contexts=aligned_zeros(slots, columns, dtype=np.float32),
        arms=np.zeros(slots, np.int64),
        rewards=np.zeros(slots, np.float32),
        next_contexts=aligned_zeros(
            slots if problem.has_episodes else 0, columns, dtype=np.float32
        ),
        next_masks=np.zeros((slots, problem.mask_columns), bool),
        terminal=np.zeros(slots, bool),
    )


@compilable
def remember(buffer: ReplayBuffer, feedback: Feedback) -> None:
    """Stores a transition in place of the oldest."""
    slot = buffer.added[0] % len(buffer.arms)
    copy_into(feedback.observation.context, buffer.contexts[slot])
    if len(buffer.next_contexts):
        copy_into(feedback.next_observation.context, buffer.next_contexts[slot])
        fill_mask(feedback.next_observation.available, buffer.next_masks[slot])
    buffer.arms[slot] = feedback.arm
    buffer.rewards[slot] = feedback.reward
    buffer.terminal[slot] = feedback.terminal
    buffer.added[0] += 1


@compilable
def sample(buffer: ReplayBuffer, key: np.uint64, first_draw: int, slots: Integers) -> None:
    """Fills `slots` uniformly and with replacement, by the key's numbers from `first_draw` on."""
    filled = min(buffer.added[0], len(buffer.arms))
    for row in range(len(slots)):
        slots[row] = int(uniform_at(key, first_draw + row) * filled)
