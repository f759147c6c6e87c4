"""From a world's rewards, in any units, to those that a built-in policy learns on."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats

_TAIL = 0.01


class RewardScale(NamedTuple):
    zero: float = 0.0
    unit: float = 1.0

    def __call__(self, rewards: Any) -> Any:
        """Of an array or a tensor."""
        return rewards if self == (0, 1) else (rewards - self.zero) / self.unit


class RewardRange(NamedTuple):
    low: float = 0.0
    high: float = 1.0
    source: str = ""  # where it comes from, in words, unless the world is known to keep to it

    @classmethod
    def spanning(cls, sample: Floats, source: str) -> Self:
        """Scores that span at least half of 0 to 1 are taken to run from 0 to 1."""
        low, high = float(sample.min()), float(sample.max())
        if low == high:
            low, high = min(low, 0), max(high, 0)
        are_scores = low >= 0 and high <= 1 and high - low >= 0.5 and len(np.unique(sample)) > 2
        return cls(0.0, 1.0, source) if low == high or are_scores else cls(low, high, source)

    @classmethod
    def usual(cls, sample: Floats, source: str) -> Self:
        """Without a long tail, in which one huge order would shrink all the others to nothing."""
        whole, middle = cls.spanning(sample, source), np.quantile(sample, 0.5, method="lower")
        others = sample[sample != middle]  # most may be 0, which says nothing of the scale
        if whole[:2] == (0, 1) or not len(others):
            return whole
        low = min(middle, np.quantile(others, _TAIL, method="lower"))
        high = max(middle, np.quantile(others, 1 - _TAIL, method="higher"))
        span = high - low
        low, high = (
            low if whole.low < low - span else whole.low,
            high if whole.high > high + span else whole.high,
        )
        if (low, high) == whole[:2]:
            return whole
        return cls.spanning(sample.clip(low, high), f"{source}, less a long tail")

    @classmethod
    def declared(cls, world: object) -> Self | None:
        """A user's class may have the attribute, as Gym's environments once did."""
        ends = getattr(world, "reward_range", None)
        low, high = ends if isinstance(ends, tuple | list) and len(ends) == 2 else (0, 0)
        is_usable = low < high and math.isfinite(high - low)
        return cls(float(low), float(high), "as its class says") if is_usable else None

    def scale(self, may_shift: bool) -> RewardScale:
        """Adding to every step's reward would favour longer or shorter episodes."""
        if may_shift:
            return RewardScale(self.low, self.high - self.low)
        return RewardScale(0.0, max(abs(self.low), abs(self.high)))

    def note(self, has_episodes: bool) -> str:
        text = f"reward_range: [{self.low:.6g}, {self.high:.6g}]"
        if self.source:
            text += f", {self.source}"
        if (scale := self.scale(not has_episodes)) == (0, 1):
            return text
        how = f"divided by {scale.unit:.6g}" if has_episodes else "mapped to 0..1"
        return f"{text}. Built-in policies learn on rewards {how}; metrics are in your units"
