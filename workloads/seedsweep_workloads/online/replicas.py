"""Playing one seed's replicas from their first block to their last."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from seedsweep.interface import stream
from seedsweep_workloads.online.delay import empty_queue
from seedsweep_workloads.online.environment import BLOCK, Block, Environment
from seedsweep_workloads.online.features import Expansion
from seedsweep_workloads.online.loop import play_block
from seedsweep_workloads.online.policy import OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Trajectory


class PolicySetup(NamedTuple):
    """A cell's policy, with its problem and its feature set."""

    policy: OnlinePolicy
    problem: Problem
    expansion: Expansion


def play_replicas(
    environment: Environment, setups: Sequence[PolicySetup], seed: int, rounds: int
) -> Iterator[tuple[int, Trajectory]]:
    """Yields each policy's trajectory through each block, with the index of its setup.

    There may be several setups only if the environment `is_drawn_ahead`. If a policy fails, the
    rounds before the error are yielded first, so that `seedsweep replay` can keep them.
    """
    replicas = [_Replica(setup, seed) for setup in setups]
    with_rows = any(setup.policy.wants_rows for setup in setups)
    with closing(environment.blocks(seed, rounds, with_rows)) as blocks:
        for index, block in enumerate(blocks):
            for number, replica in enumerate(replicas):
                trajectory = Trajectory.blank(index * BLOCK, block.rounds)
                try:
                    replica.play(block, index, trajectory)
                except Exception as error:
                    trajectory = trajectory.played()
                    error.add_note(f"(round {trajectory.start + len(trajectory.arms) + 1})")
                    yield number, block.scored(trajectory)
                    raise
                yield number, block.scored(trajectory)


class _Replica:
    """What one policy carries from block to block."""

    def __init__(self, setup: PolicySetup, seed: int) -> None:
        self._setup, self._seed = setup, seed
        self._agent = setup.policy.start(setup.problem, seed)
        self._delayed = empty_queue(setup.problem, setup.policy.wants_rows)
        self._rng = stream(seed, "policy")

    def play(self, block: Block, index: int, trajectory: Trajectory) -> None:
        policy, problem, expansion = self._setup
        world = block.dynamics(expansion, policy.wants_rows)
        # Numba takes longer over a generator that it hasn't met, so there is one for all blocks.
        if index > 0:
            self._rng.bit_generator.state = stream(self._seed, "policy", index).bit_generator.state
        with block.running(), policy.running(self._seed, index):
            play_block(world, self._agent, problem, self._delayed, self._rng, trajectory)
