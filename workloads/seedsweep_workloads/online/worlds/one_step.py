"""Worlds that no choice changes: a seed's rounds are drawn ahead, and every cell plays them."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field

from seedsweep.interface import About, UserError, Whole
from seedsweep_workloads.numerics.arrays import Floats, frozen
from seedsweep_workloads.numerics.compiling import compilable
from seedsweep_workloads.numerics.counters import Clicks, Keys, uniform_at
from seedsweep_workloads.online.environment import Block, Environment
from seedsweep_workloads.online.features import Expansion
from seedsweep_workloads.online.metrics.base import MetricSet
from seedsweep_workloads.online.metrics.regret import Regret, regrets_of
from seedsweep_workloads.online.metrics.rewards import Rewards
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Dynamics, Observation, Outcome, Trajectory
from seedsweep_workloads.online.rows import Row, row_at
from seedsweep_workloads.online.workload import OnlineWorld
from seedsweep_workloads.online.worlds.drift import Drift

_NEVER = 10**18  # rounds. More would overflow
# With fewer arms, drawing all their clicks at once is quicker than waiting for one in each round.
_MANY_ARMS = 40
_NO_KEYS = frozen(np.empty(0, np.uint64))


class Draws(NamedTuple):
    """One block's contexts, and what every arm would pay in them."""

    raw: Floats  # [rounds, raw features]
    rewards: Floats | Clicks  # [rounds, arms]. NaN where the arm's choice voids the round
    expected: Floats  # [rounds, arms]: what regret and accuracy are measured against


class OneStepEnvironment(Environment):
    """A world in which each round is a whole episode. It only has to say how to draw them."""

    is_drawn_ahead = can_stack = True
    delay = 0
    update_every = 1
    drift: Drift | None = None

    @abstractmethod
    def draws_with_rows(self, seed: int, rounds: int) -> Iterator[tuple[Draws, Iterable[Row]]]:
        """Yields blocks of the sizes in `block_sizes`. More rounds only add to them."""

    def draws(self, seed: int, rounds: int) -> Iterator[Draws]:
        """Yields the same blocks without their rows, which a world may do more quickly."""
        return (draws for draws, _ in self.draws_with_rows(seed, rounds))

    def drifted(self, draws: Draws, seeds: range, index: int) -> Draws:
        """Returns the block with that index as it is once its preferences have moved."""
        if not self.drift:
            return draws
        moved = self.drift.apply(np.asarray(draws.rewards), draws.expected, seeds, index)
        return Draws(draws.raw, *moved)

    def blocks(self, seed: int, rounds: int, with_rows: bool) -> Generator[Block, None, None]:
        seeds = range(seed, seed + 1)
        if with_rows:
            for index, (draws, rows) in enumerate(self.draws_with_rows(seed, rounds)):
                yield DrawnBlock(self.drifted(draws, seeds, index), list(rows))
        else:
            for index, draws in enumerate(self.draws(seed, rounds)):
                yield DrawnBlock(self.drifted(draws, seeds, index), None)

    def stacked_draws(self, seeds: range, rounds: int) -> Draws:
        """Returns the only block of each seed in turn, which a world may draw more quickly."""
        each = (next(self.draws(seed, rounds)) for seed in seeds)
        return Draws(*map(np.concatenate, zip(*each, strict=True)))

    def stacked_block(self, seeds: range, rounds: int) -> Block:
        return DrawnBlock(self.drifted(self.stacked_draws(seeds, rounds), seeds, 0), None)

    def metric_sets(self, seeds: range, rounds: int) -> Sequence[MetricSet]:
        return Rewards(len(seeds), rounds), Regret(len(seeds), rounds)

    def problem(self, dim: int, rounds: int) -> Problem:
        delay, update_every = min(self.delay, rounds), min(self.update_every, rounds)
        return super().problem(dim, rounds)._replace(delay=delay, update_every=update_every)


class DrawnBlock(Block):
    """A block whose next round ignores the choice. It reveals only the chosen arm's reward."""

    def __init__(self, draws: Draws, rows: Sequence[Row] | None) -> None:
        self.rounds, self._draws, self._rows = len(draws.raw), draws, rows
        self._expansion: Expansion | None = None  # the feature set that `_contexts` is in
        clicks, has_many_arms = draws.rewards, draws.expected.shape[1] >= _MANY_ARMS
        if isinstance(clicks, Clicks) and len(clicks.keys) == 1 and has_many_arms:
            self._rewards = frozen(clicks.probabilities), clicks.keys, clicks.first_row
        else:
            self._rewards = frozen(np.asarray(draws.rewards)), _NO_KEYS, 0

    def dynamics(self, expansion: Expansion, with_rows: bool) -> Dynamics:
        if expansion is not self._expansion:
            self._expansion, self._contexts = expansion, frozen(expansion(self._draws.raw))
        rows = self._rows if with_rows else None
        return Dynamics(_State(self._contexts, rows, *self._rewards), _observe, _step)

    def scored(self, trajectory: Trajectory) -> Trajectory:
        return trajectory._replace(regrets=regrets_of(self._draws.expected, trajectory.arms))


class _State(NamedTuple):
    contexts: Floats
    rows: Sequence[Row] | None
    rewards: Floats  # or, if there is a key, the probabilities of `Clicks`
    click_keys: Keys
    first_row: int


@compilable
def _observe(state: _State, t: int) -> Observation:
    return Observation(state.contexts[t], row_at(state.rows, t), available=None)


@compilable
def _step(state: _State, t: int, observation: Observation, arm: int) -> Outcome:
    reward, arms = state.rewards[t, arm], state.rewards.shape[1]
    if len(state.click_keys):
        draw = uniform_at(state.click_keys[0], (state.first_row + t) * arms + arm)
        reward = 1.0 if draw < reward else 0.0
    return Outcome(reward, observation, terminal=True, truncated=False)


class DelayedWorld(OnlineWorld):
    """The settings of a one-step world, whose feedback may come late and in batches."""

    delay: Whole = Field(
        default=0, ge=0, le=_NEVER, description="Rounds that pass before a reward is known."
    )
    update_every: Whole = Field(
        default=1,
        ge=1,
        le=_NEVER,
        description="Rounds between the times at which the policy learns from known rewards.",
    )

    def apply_settings(self, environment: Environment, about: About) -> None:
        super().apply_settings(environment, about)
        assert isinstance(environment, OneStepEnvironment)
        environment.delay, environment.update_every = self.delay, self.update_every


class OneStepWorld(DelayedWorld):
    """The settings of one that knows every arm's reward, and so can move them among the arms."""

    switch_every: Whole | None = Field(
        default=None,
        ge=1,
        le=_NEVER,
        description="Rounds between sudden moves of the preferences among the arms.",
    )
    drift_over: Whole | None = Field(
        default=None,
        ge=1,
        le=_NEVER,
        description="Rounds over which the same move happens gradually.",
    )

    def apply_settings(self, environment: Environment, about: About) -> None:
        super().apply_settings(environment, about)
        assert isinstance(environment, OneStepEnvironment)
        if self.switch_every and self.drift_over:
            raise UserError(
                "preferences either switch or drift. Keep one of the two.", "drift_over"
            )
        if self.switch_every:
            environment.drift = Drift(self.switch_every, is_gradual=False)
        elif self.drift_over:
            environment.drift = Drift(self.drift_over, is_gradual=True)
            about.references.clear()  # they are of a world with one set of preferences
