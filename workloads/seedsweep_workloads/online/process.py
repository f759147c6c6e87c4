"""A world with state: a small Markov decision process, whose returns are known exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seedsweep_workloads.numerics.arrays import Booleans, Floats
from seedsweep_workloads.numerics.variables import Variable
from seedsweep_workloads.online.environment import (
    Entrant,
    Environment,
    GpuPath,
    Played,
    block_sizes,
    error_of,
)
from seedsweep_workloads.online.policies.ties import TOLERANCE
from seedsweep_workloads.online.policy import OnlinePolicy, Problem
from seedsweep_workloads.online.returns import EpisodeScorecard, Walk
from seedsweep_workloads.online.rows import Row
from seedsweep_workloads.online.walks import Walker, walker_of


@dataclass(eq=False)
class Process(Environment):
    """An episode is one user's visit. Every step may be its last, so every return is finite."""

    arms: Sequence[str]
    variables: Sequence[Variable]
    states: Sequence[str]
    raw: Floats  # [states, raw features]
    arrivals: Floats  # [states]: where an episode starts
    clicks: Floats  # [states, arms]: the chance of a reward of 1
    moves: Floats  # [states, arms, clicked or not, states]: what is left over ends the episode
    rows: Sequence[Row] = ()  # of each state

    has_episodes = True
    seconds = 5e-8
    step_bytes = 3

    def gpu_path(self, policy: OnlinePolicy, problem: Problem) -> GpuPath | None:
        return GpuPath(policy.gpu_walks) if policy.gpu_walks else None

    def play(
        self,
        entrants: Sequence[Entrant],
        seeds: range,
        rounds: int,
        start: Callable[..., Walker] = walker_of,
    ) -> Played:
        """Each cell takes its own way through the states."""
        for place, (policy, problem, expansion) in enumerate(entrants):
            walker = start(policy, problem, seeds, self, expansion(self.raw))
            cards = [EpisodeScorecard(rounds, self.arms, self) for _ in seeds]
            for index, size in enumerate(block_sizes(rounds)):
                walk = Walk.blank(len(seeds), size)
                error = error_of(walker.play, index, walk)
                for replica, card in enumerate(cards):
                    card.record_walk(walk, replica)
                yield place, cards
                if error:
                    raise error

    def total(self, gains: Floats, choices: Booleans) -> float:
        """An episode's expected sum of `gains`, choosing evenly among each state's `choices`."""
        return float(self.arrivals @ self._state_values(gains, choices))

    @cached_property
    def optimal_values(self) -> Floats:
        """Q*, [states, arms], by policy iteration. Arms that tie for the best are exactly equal."""
        choices, worth = best(self.clicks), -np.inf
        while True:
            values = self._state_values(self.clicks, choices)
            q: Floats = self.clicks + self._transitions @ values
            choices = best(q)
            if values.sum() <= worth:
                return np.where(choices, q.max(axis=1, keepdims=True), q)
            worth = values.sum()

    def _state_values(self, gains: Floats, choices: Booleans) -> Floats:
        """Solves V = r + P·V."""
        policy = choices / choices.sum(axis=1, keepdims=True)
        p = np.einsum("sa,sat->st", policy, self._transitions)
        return np.linalg.solve(np.eye(len(p)) - p, (policy * gains).sum(axis=1))

    @cached_property
    def _transitions(self) -> Floats:
        """[states, arms, states]"""
        chance = self.clicks[..., None]
        return (1 - chance) * self.moves[:, :, 0] + chance * self.moves[:, :, 1]


def best(values: Floats) -> Booleans:
    """[states, arms] → whether each arm ties for its state's largest value."""
    top = values.max(axis=1, keepdims=True)
    is_best: Booleans = values >= top - TOLERANCE * np.maximum(1, np.abs(top))
    return is_best
