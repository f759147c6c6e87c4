"""One-step worlds that make their rounds up, and those rounds as a table."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from seedsweep.interface import PREPARATION, RowGenerator, UserError
from seedsweep_workloads.online.environment import BLOCK, block_sizes
from seedsweep_workloads.online.one_step import Block, OneStepEnvironment
from seedsweep_workloads.online.rows import Row


class SyntheticEnvironment(OneStepEnvironment):
    """Any block can be drawn without those before it."""

    @abstractmethod
    def block(self, seed: int, index: int, size: int) -> Block: ...

    @abstractmethod
    def with_columns(self, seed: int, index: int, size: int) -> tuple[Block, dict[str, Any]]:
        """A block, and its users and conditions as they were drawn, hidden ones included."""

    def blocks(self, seed: int, rounds: int) -> Iterator[Block]:
        return (self.block(seed, index, size) for index, size in enumerate(block_sizes(rounds)))

    def blocks_with_rows(self, seed: int, rounds: int) -> Iterator[tuple[Block, Iterable[Row]]]:
        for index, size in enumerate(block_sizes(rounds)):
            block, columns = self.with_columns(seed, index, size)
            visible = pa.table({each.name: columns[each.name] for each in self.variables})
            yield block, visible.to_pylist() or [{}] * size


class Rounds(RowGenerator):
    alignment = BLOCK

    def __init__(self, environment: SyntheticEnvironment, rounds: int) -> None:
        self._environment, self.rows, self.seconds = environment, rounds, 2 * environment.seconds
        (sample,) = self.batches(PREPARATION, range(1))
        self.numbers = sum(map(pa.types.is_floating, sample.schema.types))
        names = ["world", "features", "seed", *sample.schema.names]
        if taken := next((name for name in names if names.count(name) > 1), None):
            raise UserError(f"the rows would have two columns called {taken!r}. Rename yours.")

    def batches(self, seed: int, rows: range) -> Iterator[pa.RecordBatch]:
        arms = self._environment.arms
        for index, size in enumerate(block_sizes(len(rows)), rows.start // BLOCK):
            block, columns = self._environment.with_columns(seed, index, size)
            block = self._environment.production.shifted(block, seed, index)
            names, arrays = zip(
                ("round", np.arange(size) + index * BLOCK + 1),
                *columns.items(),
                *zip((f"preference_{arm}" for arm in arms), block.expected.T, strict=True),
                *zip((f"reward_{arm}" for arm in arms), block.rewards.T, strict=True),
                strict=True,
            )
            yield pa.record_batch(list(arrays), names=list(names))
