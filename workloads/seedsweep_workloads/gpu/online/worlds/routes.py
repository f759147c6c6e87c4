"""The rounds of `worlds/routes`, by the same steps as there."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from seedsweep_workloads.gpu.counters import keys, table
from seedsweep_workloads.gpu.device import to_device
from seedsweep_workloads.gpu.online.draws import DeviceDraws, clicked
from seedsweep_workloads.gpu.online.features import encode, expand, times
from seedsweep_workloads.gpu.online.worlds.rules import Favour
from seedsweep_workloads.numerics.quantiles import PIECE_SHIFT, PIECES
from seedsweep_workloads.online.environment import BLOCK, block_sizes
from seedsweep_workloads.online.worlds.routes.environment import RoutesEnvironment


def draws(world: RoutesEnvironment, seeds: range, rounds: int) -> Iterator[DeviceDraws]:
    """Yields the seeds' blocks, drawn on the device."""
    return itertools.starmap(_Routes(world, seeds).block, enumerate(block_sizes(rounds)))


class _Routes:
    def __init__(self, world: RoutesEnvironment, seeds: range) -> None:
        self._world, population = world, world.population
        self._keys = {
            name: keys(seeds, name) for name in ("population", "tastes", "noise", "clicks")
        }
        self._users, self._days = (
            to_device(categorical.totals) for categorical in population.categoricals
        )
        self._tables, self._distributions, self._numbers = map(
            to_device, population.condition_model[:3]
        )
        self._means, self._reach = to_device(population.means), to_device(population.reach)
        self._favour = Favour(population.rules)
        levels = population.levels(np.arange(len(population.means)))
        self._levels = {name: to_device(level) for name, level in levels.items()}

    def block(self, index: int, size: int) -> DeviceDraws:
        world, description = self._world, self._world.population.description
        kinds, conditions = self._people(index, size)
        values = {name: level[kinds] for name, level in self._levels.items()}
        values |= dict(zip(description.conditions, conditions, strict=True))
        raw = encode(world.variables, values, kinds.shape)
        if model := world.model:
            weights = to_device(model.fit.weights).expand(len(raw), -1, -1)
            truth = times(expand(model.expansion, raw), weights)
            truth += model.noise * self._normals("noise", index, size)
        else:
            truth = self._means[kinds] + description.spread * self._normals("tastes", index, size)
            truth.clamp_(0, 1).addcmul_(self._reach[kinds][..., None], self._favour(conditions))
        truth.clamp_(0, 1)
        rewards = clicked(self._keys["clicks"], index, truth) if world.pays_clicks else truth
        return DeviceDraws(raw, rewards, truth)

    def _people(self, index: int, size: int) -> tuple[Tensor, list[Tensor]]:
        """Returns the kinds of user, and each condition."""
        ranges = self._world.population.condition_model.ranges.tolist()
        draws = table(self._keys["population"], index * BLOCK, size, 2 + 2 * len(ranges))
        kinds = torch.searchsorted(self._users, draws[..., 0].contiguous(), right=True)
        days = torch.searchsorted(self._days, draws[..., 1].contiguous(), right=True)
        conditions = []
        for c, (low, high) in enumerate(ranges):
            chance, shift, scale = self._numbers[:, c][days].unbind(2)
            value = shift + scale * self._quantile(
                self._distributions[:, c][days], draws[..., 3 + 2 * c]
            )
            conditions.append(value.mul_(draws[..., 2 + 2 * c] < chance).clamp_(low, high))
        return kinds, conditions

    def _normals(self, purpose: str, index: int, size: int) -> Tensor:
        draws = table(self._keys[purpose], index * BLOCK, size, len(self._world.arms))
        return self._quantile(0, draws)

    def _quantile(self, distribution: Tensor | int, uniform: Tensor) -> Tensor:
        p = torch.minimum(uniform, 1 - uniform)
        piece = (p.view(torch.int64) >> PIECE_SHIFT) & (PIECES - 1)
        row = (2 * distribution + (uniform > 0.5)) * PIECES + piece
        # One coefficient at a time, since PyTorch gathers rows this short very slowly.
        a, b, c, d = (part[row] for part in self._tables.view(-1, 4).unbind(1))
        return a.addcmul(p, b.addcmul(p, c.addcmul(p, d)))
