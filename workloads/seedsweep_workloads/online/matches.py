"""The record of a replica that replays a log, in which only the matched events count."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from seedsweep.interface import Curve, Metric
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.online.drivers import Choices, rounds_played

METRICS = (
    Metric("reward", "higher", "mean over the matched events", headline=True, is_resampled=True),
    Metric("final_reward", "higher", "over the last tenth of them", is_resampled=True),
    Metric("matched", None, "events on which the policy chose as the log did", headline=True),
)
CURVES = (Curve("Reward as it learns", "reward", "round", "event"),)

_WINDOWS = 10  # few events match, so more would be mostly noise


class Matches:
    def __init__(self, rounds: int, arms: Sequence[str], weights: Floats, stretch: float) -> None:
        """`weights` resample the events, and `stretch` multiplies what that does to a mean."""
        self._rounds, self._arms, self._played = rounds, arms, 0
        self._weights, self._stretch = weights, stretch
        self._found: list[Floats] = []  # for each block: rounds, rewards and weights

    def record(self, rewards: Floats, expected: Floats, choices: Choices) -> None:
        rounds = self.latest_rounds = rounds_played(choices.arms)
        paid = rewards[np.arange(rounds), choices.arms[:rounds]]
        rows = np.flatnonzero(~np.isnan(paid))
        events = self._played + rows
        self._found.append(np.stack([events + 1, paid[rows], self._weights[events]]))
        self._choices = Choices(choices.arms[rows], choices.probabilities[rows])
        self._played += rounds

    def steps(self) -> dict[str, Any]:
        (rounds, rewards, _), (arms, probabilities) = self._found[-1], self._choices
        return {
            "round": rounds.astype(np.int64),
            "arm": pa.DictionaryArray.from_arrays(arms.astype(np.int16), self._arms),
            "probability": pa.array(probabilities, from_pandas=True),
            "reward": rewards,
        }

    def curve(self) -> dict[str, Any]:
        rounds, rewards, _ = np.concatenate(self._found, axis=1)
        ends = np.arange(1, _WINDOWS + 1) * self._rounds // _WINDOWS
        windows = np.searchsorted(ends, rounds)
        matched = np.bincount(windows, minlength=_WINDOWS)
        means = np.bincount(windows, rewards, _WINDOWS) / np.maximum(matched, 1)
        return {"round": ends, "reward": pa.array(means, mask=matched == 0), "matched": matched}

    def metrics(self) -> dict[str, Any]:
        _, rewards, weights = np.concatenate(self._found, axis=1)
        found = {}
        for metric, first in zip(METRICS, (0, len(rewards) * 9 // 10), strict=False):
            name = metric.name
            found[name] = rewards[first:].mean()
            moved = np.average(rewards[first:] - found[name], weights=weights[first:])
            found[metric.resampled_column] = found[name] + self._stretch * moved
        return found | {"matched": len(rewards)}
