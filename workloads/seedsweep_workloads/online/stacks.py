"""Short replicas, played as a stack: one call of the loop plays many seeds, one after another.

On its own, a replica of a hundred rounds would take far longer to start than to play. In a stack,
it gives the very same numbers.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedsweep_workloads.numerics.callbacks import Callback
from seedsweep_workloads.numerics.streams import streams
from seedsweep_workloads.online.delay import empty_queue
from seedsweep_workloads.online.environment import BLOCK, Block, Environment
from seedsweep_workloads.online.loop import play_block
from seedsweep_workloads.online.protocol import Trajectory
from seedsweep_workloads.online.replicas import PolicySetup

_NUMBERS = 1 << 18  # in a stack's draws, so that they stay in the CPU's caches


def stack_size(environment: Environment, setups: Sequence[PolicySetup], rounds: int) -> int:
    """Returns how many seeds a stack of those policies may have. 1 means that there is none."""
    if rounds >= BLOCK or not environment.can_stack or not all(map(_is_stackable, setups)):
        return 1
    dim, arms = max(setup.problem.dim for setup in setups), setups[0].problem.arms
    for_a_seed = rounds * (dim + arms) + dim * arms + environment.seed_bytes // 8
    return max(1, _NUMBERS // for_a_seed)


def play_stack(
    block: Block, setups: Sequence[PolicySetup], seeds: range
) -> Iterator[tuple[int, Trajectory]]:
    """Yields each policy's trajectory through a stacked block, with the index of its setup."""
    rng_states = [bits.state for bits in streams(seeds, "policy")]
    for number, setup in enumerate(setups):
        yield number, _play(block, setup, seeds, rng_states)


def _play(block: Block, setup: PolicySetup, seeds: range, rng_states: Sequence[Any]) -> Trajectory:
    policy, problem, expansion = setup
    agent, delayed = policy.start(problem, seeds.start), empty_queue(problem, keeps_rows=False)
    at_start = [(array, array.copy()) for array in _arrays_in((agent.state, delayed)) if array.size]
    bits = np.random.PCG64DXSM(0)

    def restart(place: int) -> None:
        bits.state = rng_states[place]
        for array, values in at_start:
            array[...] = values

    restart(0)
    world, trajectory = block.dynamics(expansion, False), Trajectory.blank(0, block.rounds)
    rng = np.random.Generator(bits)
    play_block(world, agent, problem, delayed, rng, trajectory, len(seeds), Callback(restart))
    return block.scored(trajectory)


def _is_stackable(setup: PolicySetup) -> bool:
    return setup.policy.is_built_in and setup.policy.starts_alike


def _arrays_in(state: Any) -> Iterator[NDArray[Any]]:
    if isinstance(state, np.ndarray):
        yield state
    elif isinstance(state, tuple):
        for part in state:
            yield from _arrays_in(part)
