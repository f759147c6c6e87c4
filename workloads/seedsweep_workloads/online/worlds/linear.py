"""A world whose truth is exactly linear, and known."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import Field

from seedsweep.interface import About, Whole
from seedsweep_workloads.numerics.arrays import Floats, frozen
from seedsweep_workloads.numerics.counters import Clicks, keys, uniforms
from seedsweep_workloads.numerics.streams import streams
from seedsweep_workloads.numerics.variables import MAX_ARMS, Number
from seedsweep_workloads.online.environment import BLOCK
from seedsweep_workloads.online.features import MAX_FEATURES, FeatureSet
from seedsweep_workloads.online.workload import Built, require_rounds
from seedsweep_workloads.online.worlds.one_step import Draws, OneStepWorld
from seedsweep_workloads.online.worlds.synthetic import SyntheticEnvironment

BOUND = math.sqrt(3)  # uniform within ±√3 has variance 1


class Linear(OneStepWorld):
    """Uniform contexts, and clicks whose probability is linear in them."""

    dim: Whole = Field(
        default=16,
        ge=1,
        le=MAX_FEATURES,
        description="The columns of a context, counting the intercept.",
    )
    arms: Whole = Field(default=5, ge=2, le=MAX_ARMS, description="The number of arms.")

    def build(self, feature_sets: Sequence[FeatureSet], rounds: int | None) -> Built:
        environments = dict.fromkeys(feature_sets, LinearEnvironment(self.dim, self.arms))
        return Built(environments, require_rounds(rounds), About())


class LinearEnvironment(SyntheticEnvironment):
    """The rounds of `linear`. Each seed has true weights of its own."""

    step_bytes = 4

    def __init__(self, dim: int, arms: int) -> None:
        self._dim = dim
        self.arms = [str(arm) for arm in range(arms)]
        self.variables = [Number(f"x{column}") for column in range(1, dim)]
        self.seconds = 1e-8 + 1e-9 * (dim + 2 * arms)

    def truths(self, seeds: range) -> Floats:
        """Returns [seeds, dim, arms] weights. A raw context times them is a click's chance."""
        return _truths(seeds, self._dim, len(self.arms))

    def draw(self, seeds: range, index: int, size: int) -> Draws:
        raw = uniforms(keys(seeds, "contexts"), index * BLOCK, size, self._dim, -BOUND, BOUND)
        raw[:, 0] = 1
        expected = raw.reshape(len(seeds), size, self._dim) @ self.truths(seeds)
        expected = expected.reshape(len(raw), -1)
        return Draws(raw, Clicks(keys(seeds, "clicks"), index * BLOCK, expected), expected)

    def draw_with_columns(self, seed: int, index: int, size: int) -> tuple[Draws, dict[str, Any]]:
        draws = self.draw(range(seed, seed + 1), index, size)
        names = [variable.name for variable in self.variables]
        return draws, dict(zip(names, draws.raw.T[1:], strict=True))


@lru_cache(maxsize=1)  # each block asks again
def _truths(seeds: range, dim: int, arms: int) -> Floats:
    """A probability is (1 + wᵀu)/2, where u is the context scaled to [−1, 1].

    w is uniform in the unit L1 ball: its sizes are Dirichlet's, and its signs are a coin's. So the
    probability lies in [0, 1] with no clipping, which would bend it.
    """
    sizes = np.empty((len(seeds), arms, dim + 1))
    words = np.empty((len(seeds), (dim * arms + 1) // 2), np.uint64)
    for place, bits in enumerate(streams(seeds, "truth")):
        np.random.Generator(bits).standard_exponential(out=sizes[place])
        words[place] = bits.random_raw(words.shape[1])
    sizes *= 1 / sizes.cumsum(axis=2)[..., -1:]
    is_positive = words.view(np.int32)[:, : dim * arms].reshape(-1, dim, arms) < 0
    weights = np.ascontiguousarray(sizes[..., :-1].mT) * (is_positive - 0.5)
    weights[:, 0] += 0.5
    weights[:, 1:] /= BOUND
    return frozen(weights)
