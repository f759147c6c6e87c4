"""From a world's rewards, in any units, to those that a built-in policy learns on."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.compiling import compilable

_TAIL = 0.01


class RewardScale(NamedTuple):
    """The linear map from a world's rewards to a policy's."""

    zero: float = 0.0  # the reward that becomes 0
    unit: float = 1.0  # the distance that becomes 1


@compilable
def scaled(scale: RewardScale, reward: Any) -> Any:
    """Maps a reward, or a tensor of them."""
    if scale.zero == 0 and scale.unit == 1:
        return reward
    return (reward - scale.zero) / scale.unit


class RewardRange(NamedTuple):
    """The rewards that built-in policies take for 0 and 1."""

    low: float = 0.0
    high: float = 1.0
    source: str = ""  # where it comes from, in words, unless the world is known to keep to it

    @classmethod
    def spanning(cls, sample: Floats, source: str) -> Self:
        """Finds the range from a sample's least and greatest rewards.

        Scores that span at least half of 0 to 1 are taken to run from 0 to 1.
        """
        low, high = float(sample.min()), float(sample.max())
        if low == high:
            low, high = min(low, 0.0), max(high, 0.0)
        are_scores = low >= 0 and high <= 1 and high - low >= 0.5 and len(np.unique(sample)) > 2
        if low == high or are_scores:
            return cls(0.0, 1.0, source)
        return cls(low, high, source)

    @classmethod
    def usual(cls, sample: Floats, source: str) -> Self:
        """Finds the range of a sample without its long tails.

        Otherwise one huge order would shrink all the others to nothing.
        """
        whole = cls.spanning(sample, source)
        middle = np.quantile(sample, 0.5, method="lower")
        others = sample[sample != middle]  # most may be 0, which says nothing of the scale
        if (whole.low, whole.high) == (0, 1) or not len(others):
            return whole
        low = min(middle, np.quantile(others, _TAIL, method="lower"))
        high = max(middle, np.quantile(others, 1 - _TAIL, method="higher"))
        span = high - low
        if whole.low >= low - span:
            low = whole.low
        if whole.high <= high + span:
            high = whole.high
        if (low, high) == (whole.low, whole.high):
            return whole
        return cls.spanning(sample.clip(low, high), f"{source}, less a long tail")

    @classmethod
    def declared(cls, world: object) -> Self | None:
        """Returns the `reward_range` attribute of a user's class, if it has a usable one."""
        ends = getattr(world, "reward_range", None)
        if not (isinstance(ends, tuple | list) and len(ends) == 2):
            return None
        low, high = ends
        if not (low < high and math.isfinite(high - low)):
            return None
        return cls(float(low), float(high), "as its class says")

    def scale(self, may_shift: bool) -> RewardScale:
        """Returns the map to a policy's rewards.

        In episodes it may only stretch them, as a shift would favour longer or shorter episodes.
        """
        if may_shift:
            return RewardScale(self.low, self.high - self.low)
        return RewardScale(0.0, max(abs(self.low), abs(self.high)))

    def note(self, has_episodes: bool) -> str:
        """Says what the range is, and what is done with it."""
        text = f"reward_range: [{self.low:.6g}, {self.high:.6g}]"
        if self.source:
            text += f", {self.source}"
        scale = self.scale(may_shift=not has_episodes)
        if scale == RewardScale():
            return text
        how = f"divided by {scale.unit:.6g}" if has_episodes else "mapped to 0..1"
        return f"{text}. Built-in policies learn on rewards {how}; metrics are in your units"


@compilable
def clipped(reward: float) -> float:
    """Clips a scaled reward to 0..1. It may lie outside a range that came from a sample."""
    return min(max(reward, 0.0), 1.0)
