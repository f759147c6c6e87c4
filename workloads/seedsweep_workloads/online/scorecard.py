"""One replica's metrics, learning curve and step log."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from seedsweep.interface import Curve, Metric
from seedsweep_workloads.numerics.arrays import Floats, Integers, frozen
from seedsweep_workloads.numerics.compiling import compiled
from seedsweep_workloads.online.drivers import Choices, rounds_played
from seedsweep_workloads.online.environment import Card

METRICS = (
    Metric("accuracy", "higher", "share of rounds on a best arm", headline=True, is_share=True),
    Metric("regret", "lower", "total shortfall from the best arm", headline=True),
    Metric("reward", "higher", "mean a round"),
    Metric("final_accuracy", "higher", "over the last tenth of the rounds", is_share=True),
    Metric("final_reward", "higher", "mean over the last tenth of the rounds"),
)

CURVES = (
    Curve("Accuracy as it learns", "accuracy", "round", "round", points=25),
    Curve("Regret so far", "regret", "round", "round"),
)

CURVE_POINTS = 100


class Recorder(Card, Protocol):
    def record(self, rewards: Floats, expected: Floats, choices: Choices) -> None:
        """Takes the next block, as far as it was played. The first two are [rounds, arms]."""


class Scorecard:
    """Sums over a fixed number of windows of rounds, so its size doesn't depend on the rounds."""

    def __init__(self, rounds: int, arms: Sequence[str]) -> None:
        self._rounds, self._played, self._arms = rounds, 0, _names(tuple(arms))
        self.ends, self._lengths = _windows(rounds)
        self._is_final = self.ends > rounds * 9 // 10  # which is the end of a window, or zero
        self.sums = np.zeros((3, len(self.ends)))  # rewards, regrets, best choices

    def record(self, rewards: Floats, expected: Floats, choices: Choices) -> None:
        rounds = self.latest_rounds = rounds_played(choices.arms)
        choices = Choices(choices.arms[:rounds], choices.probabilities[:rounds])
        self.keep(choices, np.empty((2, rounds)))
        world = frozen(rewards), frozen(expected)
        _tally(*world, choices.arms, self._played, self.ends, self.sums, self._latest)
        self._played += rounds

    def advance(self, rounds: int) -> None:
        """Past a block that has been added to `sums` elsewhere."""
        self._played, self.latest_rounds = self._played + rounds, rounds

    def keep(self, choices: Choices, latest: Floats) -> None:
        """For `steps`. `latest` has the block's rewards, then its regrets."""
        self._choices, self._latest = choices, latest

    def steps(self) -> dict[str, Any]:
        """Every decision of the block that was recorded last."""
        (arms, chances), (reward, regret) = self._choices, self._latest
        return {
            "round": np.arange(self._played - len(reward), self._played) + 1,
            "arm": pa.DictionaryArray.from_arrays(arms.astype(np.int32), self._arms, safe=False),
            "probability": pa.array(chances, from_pandas=bool(np.isnan(chances).any())),
            "reward": reward,
            "regret": regret,
            "best": regret == 0,
        }

    def curve(self) -> dict[str, Any]:
        rewards, regrets, hits = self.sums
        return {
            "round": self.ends,
            "reward": rewards / self._lengths,
            "accuracy": hits / self._lengths,
            "regret": regrets.cumsum(),
        }

    def metrics(self) -> dict[str, Any]:
        rewards, regrets, hits = self.sums
        final_rounds = self._rounds - self._rounds * 9 // 10
        return {
            "accuracy": hits.sum() / self._rounds,
            "regret": regrets.cumsum()[-1],
            "reward": rewards.sum() / self._rounds,
            "final_accuracy": hits[self._is_final].sum() / final_rounds,
            "final_reward": rewards[self._is_final].sum() / final_rounds,
        }


@cache
def _windows(rounds: int) -> tuple[Integers, Integers]:
    """Their ends and lengths."""
    ends = np.unique(np.arange(CURVE_POINTS + 1) * rounds // CURVE_POINTS)
    return frozen(ends[1:]), frozen(np.diff(ends))


@cache
def _names(arms: tuple[str, ...]) -> pa.Array:
    return pa.array(arms)


@compiled
def _tally(
    rewards: Floats,
    expected: Floats,
    arms: Integers,
    played: int,
    ends: Integers,
    sums: Floats,
    latest: Floats,
) -> None:
    window = 0
    for t in range(len(arms)):
        while ends[window] <= played + t:
            window += 1
        regret = 0.0
        for other in range(expected.shape[1]):
            gap = expected[t, other] - expected[t, arms[t]]
            if gap > regret or gap != gap:  # NaN must reach the metric, which is then refused
                regret = gap
        latest[0, t], latest[1, t] = rewards[t, arms[t]], regret
        sums[0, window] += rewards[t, arms[t]]
        sums[1, window] += regret
        sums[2, window] += regret == 0
