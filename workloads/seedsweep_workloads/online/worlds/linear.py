"""A world whose truth is exactly linear, and known."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from seedsweep.interface import About, Whole, stream
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.counters import clicks, key, uniforms
from seedsweep_workloads.numerics.variables import MAX_ARMS, Number
from seedsweep_workloads.online.environment import BLOCK, block_sizes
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
        self.seconds = 2e-9 * (dim + 2 * arms)

    def truth(self, seed: int) -> Floats:
        """Returns [dim, arms] weights: a click's probability is the raw context times them.

        It is (1 + wᵀu)/2, where u is the context scaled to [−1, 1] and w is uniform in the unit
        L1 ball. So it lies in [0, 1] with no clipping, which would bend it.
        """
        rng, arms = stream(seed, "truth"), len(self.arms)
        sizes = rng.dirichlet(np.ones(self._dim + 1), arms)[:, :-1].T
        weights: Floats = sizes * rng.choice([-0.5, 0.5], sizes.shape)
        weights[0] += 0.5
        weights[1:] /= BOUND
        return weights

    def draws(self, seed: int, rounds: int) -> Iterator[Draws]:
        problem = self._drawn(seed)
        return (_draw(*problem, index, size) for index, size in enumerate(block_sizes(rounds)))

    def draw(self, seed: int, index: int, size: int) -> Draws:
        return _draw(*self._drawn(seed), index, size)

    def _drawn(self, seed: int) -> tuple[Floats, int, int]:
        """Returns all that decides a seed's rounds: its truth, and two keys of random numbers."""
        return self.truth(seed), key(seed, "contexts"), key(seed, "clicks")

    def draw_with_columns(self, seed: int, index: int, size: int) -> tuple[Draws, dict[str, Any]]:
        draws = self.draw(seed, index, size)
        names = [variable.name for variable in self.variables]
        return draws, dict(zip(names, draws.raw.T[1:], strict=True))


def _draw(truth: Floats, context_key: int, click_key: int, index: int, size: int) -> Draws:
    raw = uniforms(context_key, index * BLOCK, size, len(truth), -BOUND, BOUND)
    raw[:, 0] = 1
    expected = raw @ truth
    return Draws(raw, clicks(click_key, index * BLOCK, expected), expected)
