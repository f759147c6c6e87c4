"""One-step worlds that make their rounds up, and those rounds as a table."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from seedsweep.interface import PREPARATION, RowGenerator, UserError
from seedsweep_workloads.online.environment import BLOCK, block_sizes
from seedsweep_workloads.online.rows import Row
from seedsweep_workloads.online.worlds.one_step import Draws, OneStepEnvironment


class SyntheticEnvironment(OneStepEnvironment):
    """A world that can draw any block without those before it."""

    @abstractmethod
    def draw(self, seeds: range, index: int, size: int) -> Draws:
        """Draws the first `size` rounds of the block with that index, for each seed in turn."""

    @abstractmethod
    def draw_with_columns(self, seed: int, index: int, size: int) -> tuple[Draws, dict[str, Any]]:
        """Draws one seed's, with its users and conditions unscaled, hidden ones included."""

    def draws(self, seed: int, rounds: int) -> Iterator[Draws]:
        for index, size in enumerate(block_sizes(rounds)):
            yield self.draw(range(seed, seed + 1), index, size)

    def stacked_draws(self, seeds: range, rounds: int) -> Draws:
        return self.draw(seeds, 0, rounds)

    def draws_with_rows(self, seed: int, rounds: int) -> Iterator[tuple[Draws, Iterable[Row]]]:
        for index, size in enumerate(block_sizes(rounds)):
            draws, columns = self.draw_with_columns(seed, index, size)
            visible = pa.table({each.name: columns[each.name] for each in self.variables})
            yield draws, visible.to_pylist() or [{}] * size

    def row_generator(self, rounds: int) -> RowGenerator:
        return _RoundsAsRows(self, rounds)


class _RoundsAsRows(RowGenerator):
    alignment = BLOCK

    def __init__(self, environment: SyntheticEnvironment, rounds: int) -> None:
        self._environment, self.rows = environment, rounds
        self.seconds = 2 * environment.seconds
        (sample,) = self.batches(PREPARATION, range(1))
        self.numbers = sum(map(pa.types.is_floating, sample.schema.types))
        names = ["world", "features", "seed", *sample.schema.names]
        for name in names:
            if names.count(name) > 1:
                raise UserError(f"the rows would have two columns called {name!r}. Rename yours.")

    def batches(self, seed: int, rows: range) -> Iterator[pa.RecordBatch]:
        environment = self._environment
        for index, size in enumerate(block_sizes(len(rows)), rows.start // BLOCK):
            draws, columns = environment.draw_with_columns(seed, index, size)
            draws = environment.drifted(draws, range(seed, seed + 1), index)
            # Lists, since a mapping would hide a user's column that has one of these names.
            names = ["round", *columns]
            names += [f"preference_{arm}" for arm in environment.arms]
            names += [f"reward_{arm}" for arm in environment.arms]
            rounds = index * BLOCK + np.arange(1, size + 1)
            arrays = [rounds, *columns.values(), *draws.expected.T, *np.asarray(draws.rewards).T]
            yield pa.record_batch(arrays, names=names)
