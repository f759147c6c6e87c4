"""Replay of a log by rejection sampling (Li, Chu, Langford and Wang, 2011)."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import ndtri, stdtrit

from seedsweep.interface import (
    TUNING,
    About,
    Reference,
    UserError,
    Workload,
    count,
    listing,
    read_and_hash,
    stream,
)
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.online.environment import BLOCK, block_sizes
from seedsweep_workloads.online.features import FeatureSet
from seedsweep_workloads.online.metrics.base import MetricSet
from seedsweep_workloads.online.metrics.replay import MatchedRewards
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.reward_range import RewardRange
from seedsweep_workloads.online.rows import Row, rows_at
from seedsweep_workloads.online.workload import Built, Replay
from seedsweep_workloads.online.worlds.encoded_rows import EncodedRows
from seedsweep_workloads.online.worlds.logged.soundness import Soundness
from seedsweep_workloads.online.worlds.one_step import DelayedWorld, Draws, OneStepEnvironment
from seedsweep_workloads.readers.options import LogFile

if TYPE_CHECKING:
    from seedsweep_workloads.readers.log import Log

FEWEST_MATCHES = 100


class Logged(LogFile, DelayedWorld):
    """A log of real decisions. An event counts when the policy chooses what was logged."""

    workload: ClassVar[type[Workload]] = Replay

    def build(self, feature_sets: Sequence[FeatureSet], rounds: int | None) -> Built:
        from seedsweep_workloads.readers.log import read_log  # workers need no pandas

        read = partial(read_log, self, has_reward_range=bool(self.reward_range))
        log, inputs = read_and_hash(read, self.path)
        events, name = len(log.data.label.codes), self.path.name
        if rounds and rounds > events:
            raise UserError(
                f"rounds is {rounds:,}, but {name} has {events:,} events. Leave it out."
            )
        uniform = np.full(events, 1 / len(log.data.label.names))
        propensities = log.data.outcomes.get("propensity", uniform)
        soundness = Soundness(log, propensities, name)
        soundness.require_uniform_or_stated()
        rounds = rounds or events
        matches, least = rounds * propensities.min(), f"{propensities.min():.3g}"
        if matches < FEWEST_MATCHES:
            raise UserError(
                f"a policy would match about {matches:.2g} of the {rounds:,} events of {name}, and "
                f"{FEWEST_MATCHES} are the fewest to judge on. A fair replay keeps events at the "
                f"rate of the smallest propensity, which is {least}. Use a longer log, or one that "
                "explores more evenly.",
                "path",
            )
        soundness.require_every_arm_possible()
        soundness.require_balance()

        notes = list(log.data.notes)
        if log.times:
            notes.append(f"Its actions were checked over time by {listing(list(log.times))}")
        notes.append(f"A policy matches about {matches:,.0f} of {count(rounds, 'event')}")
        earned = float(log.data.outcomes["reward"].mean())
        unit = "its events taken as independent"
        if log.users is not None:
            unit = f"the events of each of its {count(log.users.max() + 1, 'user')} taken together"
        caveats = [
            f"Replayed from {name}, whose own policy earned {earned:.4g} an event. The intervals "
            f"include the log's sampling error, with {unit}. More seeds don't reduce it.",
            *soundness.caveats(),
        ]
        values = {str(each): {"reward": earned, "final_reward": earned} for each in feature_sets}
        logged = Reference("logged", "what the policy that made the log earned.", values)
        environments = dict.fromkeys(feature_sets, LogEnvironment(log, propensities))
        return Built(environments, rounds, About(inputs, notes, caveats, [logged]))


class LogEnvironment(OneStepEnvironment):
    """A log's events, in an order of each seed's own, thinned until the actions are uniform."""

    can_stack = False  # its metrics take one replica at a time

    def __init__(self, log: "Log", propensities: Floats) -> None:
        data, self._columns = log.data, log.data.columns
        self.variables, self.arms = data.variables, data.label.names
        self._raw = EncodedRows(self.variables, data.values, len(propensities))
        self.cached_bytes = self._raw.bytes
        self._actions, self._rewards = data.label.codes, data.outcomes["reward"]
        self.users = np.arange(len(propensities)) if log.users is None else log.users
        self._inflation = _inflation(np.bincount(self.users))
        self.reward_range = RewardRange.usual(self._rewards, "from the log")
        self._rate = float(propensities.min())
        self._kept = self._rate / propensities  # after which every arm is as likely as any other
        self._likeliest = float(np.bincount(self._actions, self._kept).max()) / len(self._kept)
        self.seconds = 5e-9 * (len(self.variables) + len(self.arms))
        self.step_bytes = 4 * self._rate

    def problem(self, dim: int, rounds: int) -> Problem:
        expected = rounds * self._rate
        # An arm may have more than its share, and a policy's matches vary as a count does.
        likeliest = max(expected, self._likeliest * rounds)
        most = min(rounds, math.ceil(likeliest + 7 * likeliest**0.5))
        return super().problem(dim, rounds)._replace(rounds=round(expected), max_rewards=most)

    def check(self, seeds: range) -> None:
        if seeds.start >= TUNING:
            raise UserError(
                "every seed replays the same events, so tuning would flatter its winner. Choose "
                "parameters with a grid on another log, or another part of this one."
            )

    def metric_sets(self, seeds: range, rounds: int) -> Sequence[MetricSet]:
        return [MatchedRewards(seeds, rounds, partial(_resample, self), self._inflation)]

    def draws_with_rows(self, seed: int, rounds: int) -> Iterator[tuple[Draws, Iterable[Row]]]:
        order = _order(len(self._actions), seed)
        for index, size in enumerate(block_sizes(rounds)):
            rows = order[index * BLOCK :][:size]
            is_kept = stream(seed, "rejection", index).random(size) < self._kept[rows]
            rewards = np.full((size, len(self.arms)), np.nan)
            rewards[is_kept, self._actions[rows[is_kept]]] = self._rewards[rows[is_kept]]
            yield Draws(self._raw.at(rows), rewards, rewards), rows_at(self._columns, rows)


@lru_cache(maxsize=1)  # a seed's weights and its blocks both follow it
def _order(events: int, seed: int) -> Integers:
    return stream(seed, "order").permutation(events)


@lru_cache(maxsize=1)  # every cell of a shard asks for the same seed's in turn
def _resample(environment: LogEnvironment, seed: int) -> Floats:
    """Returns the weights of Rubin's (1981) bootstrap of users, for the seed's order of events."""
    users = environment.users[_order(len(environment.users), seed)]
    weights: Floats = stream(seed, "resample").exponential(size=users.max() + 1)
    return weights[users]


def _inflation(events_by_user: Integers) -> float:
    """Returns how far a bootstrap of these users falls short of Student's 95% interval.

    That is next to 1, unless a few users have many of the events. With n events each, they count
    as (Σn)²/Σn² users in the mean, and give its variance (Σn²)²/Σn⁴ degrees of freedom.
    """
    n = events_by_user.astype(np.float64)
    users = max(2.0, n.sum() ** 2 / (n**2).sum())
    freedom = max(3.0, (n**2).sum() ** 2 / (n**4).sum())
    return float(stdtrit(freedom, 0.975) / ndtri(0.975) * math.sqrt((users + 1) / (users - 1)))
