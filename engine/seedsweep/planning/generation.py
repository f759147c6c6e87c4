"""`seedsweep generate`: a world's own rows, run and stored as the replicas of slices of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from seedsweep.core.about import About
from seedsweep.core.cells import Cell
from seedsweep.core.kinds import Policy
from seedsweep.core.shards import Estimate, Progress
from seedsweep.core.sources import Sources
from seedsweep.core.tables import ROWS, Rows
from seedsweep.core.workloads import Experiment, RowGenerator
from seedsweep.planning.plan import CellSpec, Plan, plan_cells, prepare
from seedsweep.studies.entries import Entry
from seedsweep.studies.study import Study

SLICE = 1 << 20  # rows
_MOST_SLICES = 1_000


class _Slice(Policy):
    start: int
    stop: int


@dataclass
class _Generation(Experiment):
    by_features: dict[str, RowGenerator]
    about: About

    memory_advice = ""

    def __post_init__(self) -> None:
        self.features, self.facts = list(self.by_features), {}

    def estimate(self, cell: Cell) -> Estimate:
        generator, rows = self.by_features[cell.features], len(_rows(cell))
        seconds = 5e-4 + rows * (generator.seconds + 3e-8 * generator.numbers)
        memory = 32 * generator.numbers * min(rows, 4096)
        return Estimate(seconds, memory, rows * 7 * generator.numbers, alone=True)

    def run(self, cells: Sequence[Cell], seeds: range) -> Iterator[Rows | Progress]:
        (cell,) = cells
        for seed in seeds:
            for batch in self.by_features[cell.features].batches(seed, _rows(cell)):
                yield Rows(ROWS, cell, seed, batch)
                yield Progress(batch.num_rows / len(_rows(cell)) / len(seeds))
            yield Rows.of_replica(cell, seed, {"rows": len(_rows(cell))})


def plan_generation(study: Study) -> Plan:
    study = replace(study, workload=study.workload.model_copy(update={"log": "curves"}))
    experiments, specs, sources = {}, [], Sources()
    for world, experiment in zip(study.worlds, prepare(study, sources).values(), strict=True):
        with world.place.blamed():
            row_generators = experiment.row_generators()
        experiments[world.label] = _Generation(row_generators, experiment.about)
        for features, generator in row_generators.items():
            size = _slice_size(generator)
            for start in range(0, generator.rows, size):
                part = _Slice(start=start, stop=min(start + size, generator.rows))
                entry: Entry[Policy] = Entry(f"rows from {start + 1:,}", "slice", part, world.place)
                specs.append(CellSpec(world, features, entry))
    return plan_cells(study, experiments, sources, range(study.seeds), specs)


def _slice_size(generator: RowGenerator) -> int:
    size = SLICE * math.ceil(generator.rows / (SLICE * _MOST_SLICES))
    return generator.alignment * math.ceil(size / generator.alignment)


def _rows(cell: Cell) -> range:
    assert isinstance(cell.parameters, _Slice)
    return range(cell.parameters.start, cell.parameters.stop)
