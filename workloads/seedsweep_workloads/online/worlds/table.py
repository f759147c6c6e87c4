"""A world made from a labelled data file: the arms are its labels."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from seedsweep.interface import About, Name, Several, read_and_hash, stream
from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.online.environment import BLOCK, block_sizes
from seedsweep_workloads.online.features import FeatureSet
from seedsweep_workloads.online.rows import Row, rows_at
from seedsweep_workloads.online.workload import Built
from seedsweep_workloads.online.worlds.encoded_rows import EncodedRows
from seedsweep_workloads.online.worlds.one_step import Draws, OneStepEnvironment, OneStepWorld
from seedsweep_workloads.readers.options import Column, DataFile

if TYPE_CHECKING:
    from seedsweep_workloads.readers.labelled import LabelledTable


class Table(DataFile, OneStepWorld):
    """A labelled table, in a file or a frame: choosing a row's label earns 1."""

    label: Column = Field(description="The column to predict. Its values are the arms.")
    exclude_labels: Several[Name] = Field(default=[], description="Labels whose rows are left out.")

    def build(self, feature_sets: Sequence[FeatureSet], rounds: int | None) -> Built:
        from seedsweep_workloads.readers.labelled import read_labelled  # workers need no pandas

        read = partial(read_labelled, self, "label", self.label, excluded=self.exclude_labels)
        data, inputs = read_and_hash(read, self.path)
        environment = TableEnvironment(data)
        rows = len(data.label.codes)
        caveats = [
            f"On this data set ({self.path.name}): seeds vary the order of its rows, so the "
            "intervals say nothing of other data."
        ]
        if rounds and rounds > rows:
            caveats.append(f"Its {rows:,} rows repeat, so a policy can gain by memorising them.")
        about = About(inputs, data.notes, caveats)
        return Built(dict.fromkeys(feature_sets, environment), rounds or rows, about)


class TableEnvironment(OneStepEnvironment):
    """A table's rows as rounds, in an order of each seed's own."""

    step_bytes = 1

    def __init__(self, data: "LabelledTable") -> None:
        self.variables, self.values, self._columns = data.variables, data.values, data.columns
        self.arms, self.labels = data.label.names, data.label.codes
        self._raw = EncodedRows(self.variables, self.values, len(self.labels))
        self.cached_bytes = self._raw.bytes
        self.seconds = 5e-9 * (len(self.variables) + 2)
        self.seed_bytes = 8 * (len(self.labels) + BLOCK)

    def draws_with_rows(self, seed: int, rounds: int) -> Iterator[tuple[Draws, Iterable[Row]]]:
        for rows in self.rows(seed, rounds):
            yield self._draws_at(rows), rows_at(self._columns, rows)

    def stacked_draws(self, seeds: range, rounds: int) -> Draws:
        return self._draws_at(np.concatenate([next(self.rows(seed, rounds)) for seed in seeds]))

    def _draws_at(self, rows: Integers) -> Draws:
        rewards = np.zeros((len(rows), len(self.arms)))
        rewards[np.arange(len(rows)), self.labels[rows]] = 1
        return Draws(self._raw.at(rows), rewards, rewards)

    def rows(self, seed: int, rounds: int) -> Iterator[Integers]:
        """Yields each block's row numbers: every row once, then again in a new order, and so on."""
        passes = itertools.count()
        upcoming = np.empty(0, np.int64)
        for size in block_sizes(rounds):
            while len(upcoming) < size:
                order = stream(seed, "order", next(passes)).permutation(len(self.labels))
                upcoming = np.concatenate([upcoming, order])
            rows, upcoming = upcoming[:size], upcoming[size:]
            yield rows
