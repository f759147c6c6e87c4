"""A world whose truth is exactly linear, and known."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from seedsweep.interface import About, Whole, stream
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.numerics.counters import key, uniforms
from seedsweep_workloads.numerics.variables import MAX_ARMS, Number
from seedsweep_workloads.online.environment import BLOCK, block_sizes
from seedsweep_workloads.online.features import MAX_FEATURES, FeatureSet
from seedsweep_workloads.online.one_step import Block
from seedsweep_workloads.online.synthesis import SyntheticEnvironment
from seedsweep_workloads.online.workload import Built, OneStepWorld, require_rounds

BOUND = math.sqrt(3)  # uniform within ±√3 has variance 1


class Linear(OneStepWorld):
    """Uniform contexts, and clicks whose probability is linear in them."""

    dim: Whole = Field(default=16, ge=1, le=MAX_FEATURES)  # counting the intercept
    arms: Whole = Field(default=5, ge=2, le=MAX_ARMS)

    def build(self, feature_sets: Sequence[FeatureSet], rounds: int | None) -> Built:
        environments = dict.fromkeys(feature_sets, LinearEnvironment(self.dim, self.arms))
        return Built(environments, require_rounds(rounds), About())


class LinearEnvironment(SyntheticEnvironment):
    step_bytes = 4
    gpu_blocks = "seedsweep_workloads.gpu.worlds.linear:blocks"

    def __init__(self, dim: int, arms: int) -> None:
        self._dim = dim
        self.arms = [str(arm) for arm in range(arms)]
        self.variables = [Number(f"x{column}") for column in range(1, dim)]
        self.seconds = 2e-9 * (dim + 2 * arms)

    def truth(self, seed: int) -> Floats:
        """[dim, arms]: a click's probability is the raw context times this.

        It is (1 + wᵀu)/2, where u is the context scaled to [−1, 1] and w is uniform in the unit
        L1 ball. So it lies in [0, 1] with no clipping, which would bend it.
        """
        rng, arms = stream(seed, "truth"), len(self.arms)
        sizes = rng.dirichlet(np.ones(self._dim + 1), arms)[:, :-1].T
        weights: Floats = sizes * rng.choice([-0.5, 0.5], sizes.shape)
        weights[0] += 0.5
        weights[1:] /= BOUND
        return weights

    def blocks(self, seed: int, rounds: int) -> Iterator[Block]:
        problem = self._drawn(seed)
        return (_draw(*problem, index, size) for index, size in enumerate(block_sizes(rounds)))

    def block(self, seed: int, index: int, size: int) -> Block:
        return _draw(*self._drawn(seed), index, size)

    def _drawn(self, seed: int) -> tuple[Floats, int, int]:
        """All that decides a seed's rounds: its truth, and the keys of its contexts and clicks."""
        return self.truth(seed), key(seed, "contexts"), key(seed, "clicks")

    def with_columns(self, seed: int, index: int, size: int) -> tuple[Block, dict[str, Any]]:
        block, names = self.block(seed, index, size), [variable.name for variable in self.variables]
        return block, dict(zip(names, block.raw.T[1:], strict=True))


def _draw(truth: Floats, contexts: int, clicks: int, index: int, size: int) -> Block:
    raw = uniforms(contexts, index * BLOCK, size, len(truth), -BOUND, BOUND)
    raw[:, 0] = 1
    expected, luck = raw @ truth, uniforms(clicks, index * BLOCK, size, truth.shape[1])
    return Block(raw, np.less(luck, expected, out=luck), expected)
