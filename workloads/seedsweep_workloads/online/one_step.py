"""Worlds that no choice changes: a seed's rounds are made once, and every cell plays them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.counters import key, uniforms
from seedsweep_workloads.online.drivers import Choices, driver
from seedsweep_workloads.online.environment import (
    BLOCK,
    Entrant,
    Environment,
    GpuPath,
    Played,
    error_of,
)
from seedsweep_workloads.online.policy import OnlinePolicy, Problem
from seedsweep_workloads.online.rows import Row
from seedsweep_workloads.online.scorecard import Recorder, Scorecard


class Block(NamedTuple):
    raw: Floats  # [rounds, raw features]
    rewards: Floats  # [rounds, arms]: what each arm would pay; NaN if the round then doesn't count
    expected: Floats  # [rounds, arms]: what regret and accuracy are measured against


class Production(NamedTuple):
    """The conditions under which a real system learns."""

    delay: int = 0
    update_every: int = 1
    period: int | None = None  # rounds from one assignment of preferences to arms to the next
    is_gradual: bool = False

    def shifted(self, block: Block, seed: int, index: int) -> Block:
        """Each period, every arm takes over the preferences of the next in the seed's own cycle.

        In a gradual change, the share of users who have the coming preferences rises evenly.
        """
        if not self.period:
            return block
        rounds, arms = block.rewards.shape
        (periods, share), cycle = self.stage(index, rounds), cycle_of(seed, arms)

        def moved(values: Floats, steps: Integers) -> Floats:
            return np.take_along_axis(values, cycle[(cycle.argsort() + steps[:, None]) % arms], 1)

        is_early = uniforms(key(seed, "drift"), index * BLOCK, rounds, 1)[:, 0] < share
        now, coming = moved(block.expected, periods), moved(block.expected, periods + 1)
        expected = now + share[:, None] * (coming - now)
        return Block(block.raw, moved(block.rewards, periods + is_early), expected)

    def stage(self, index: int, rounds: int) -> tuple[Integers, Floats]:
        """For each round of a block: the changes so far, and the share of users a change ahead."""
        assert self.period
        periods, along = np.divmod(index * BLOCK + np.arange(rounds), self.period)
        return periods, along / self.period * self.is_gradual


def cycle_of(seed: int, arms: int) -> Integers:
    return stream(seed, "cycle").permutation(arms)


class OneStepEnvironment(Environment):
    production = Production()
    gpu_blocks: ClassVar[str | None] = None  # the import path of `blocks` for many seeds on a GPU
    gpu_room: ClassVar[float] = 1.3  # see `GpuPath`

    @abstractmethod
    def blocks_with_rows(self, seed: int, rounds: int) -> Iterator[tuple[Block, Iterable[Row]]]:
        """Blocks of the sizes in `block_sizes`. More rounds extend them, and change none."""

    def blocks(self, seed: int, rounds: int) -> Iterator[Block]:
        return (block for block, _ in self.blocks_with_rows(seed, rounds))

    def card(self, seed: int, rounds: int) -> Recorder:
        return Scorecard(rounds, self.arms)

    def gpu_path(self, policy: OnlinePolicy, problem: Problem) -> GpuPath | None:
        player, is_prompt = policy.gpu_player(problem), self.production[:2] == (0, 1)
        if not (player and self.stacks and is_prompt):
            return None
        others = [player, *filter(None, [self.gpu_blocks])]
        room = self.gpu_room + 1.5 * bool(self.production.period)
        return GpuPath("seedsweep_workloads.gpu.playing:play", others, not self.gpu_blocks, room)

    def problem(self, dim: int, rounds: int) -> Problem:
        delay, update_every = (min(each, rounds) for each in self.production[:2])
        return Problem(len(self.arms), dim, rounds, delay, update_every)

    def play(self, entrants: Sequence[Entrant], seeds: range, rounds: int) -> Played:
        drivers = [driver(policy, problem, seeds) for policy, problem, _ in entrants]
        cards = [[self.card(seed, rounds) for seed in seeds] for _ in entrants]
        wants_rows = any(entrant.policy.wants_rows for entrant in entrants)
        worlds = [
            self.blocks_with_rows(seed, rounds)
            if wants_rows
            else ((block, ()) for block in self.blocks(seed, rounds))
            for seed in seeds
        ]
        for index, drawn in enumerate(zip(*worlds, strict=True)):
            blocks = [
                self.production.shifted(block, seed, index)
                for (block, _), seed in zip(drawn, seeds, strict=True)
            ]
            rows = list(drawn[0][1])  # a policy that wants them has no stack
            for expansion in dict.fromkeys(entrant.expansion for entrant in entrants):
                contexts = [expansion(block.raw) for block in blocks]
                for place in (p for p, each in enumerate(entrants) if each.expansion is expansion):
                    policy, problem, _ = entrants[place]
                    rewards = [problem.reward_scale(block.rewards) for block in blocks]
                    choices = Choices.blank(len(seeds), len(rewards[0]))
                    shown = rows if policy.wants_rows else ()
                    error = error_of(drivers[place].play, index, contexts, rewards, choices, shown)
                    for card, block, *own in zip(cards[place], blocks, *choices, strict=True):
                        card.record(block.rewards, block.expected, Choices(*own))
                    yield place, cards[place]
                    if error:
                        raise error
