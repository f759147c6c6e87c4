"""`seedsweep generate`: a world's own rows, run and stored as the replicas of slices of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from seedsweep.interface import (
    ROWS,
    SLICE,
    About,
    Cell,
    Estimate,
    Experiment,
    Policy,
    Progress,
    Rows,
    Synthesis,
    replica_row,
)
from seedsweep.planning.plan import Pairing, Plan, plan_cells, prepare
from seedsweep.planning.sources import Sources
from seedsweep.studies.entries import Entry
from seedsweep.studies.study import Study

_MOST_SLICES = 1_000


class _Slice(Policy):
    start: int
    stop: int


@dataclass
class _Generation(Experiment):
    by_features: dict[str, Synthesis]
    about: About

    remedy = ""

    def __post_init__(self) -> None:
        self.features, self.facts = list(self.by_features), {}

    def estimate(self, cell: Cell) -> Estimate:
        synthesis, rows = self.by_features[cell.features], len(_rows(cell))
        seconds = 5e-4 + rows * (synthesis.seconds + 3e-8 * synthesis.numbers)
        memory = 32 * synthesis.numbers * min(rows, 4096)
        return Estimate(seconds, memory, rows * 7 * synthesis.numbers, alone=True)

    def run(self, cells: Sequence[Cell], seeds: range) -> Iterator[Rows | Progress]:
        (cell,) = cells
        for seed in seeds:
            for batch in self.by_features[cell.features].batches(seed, _rows(cell)):
                yield Rows(ROWS, cell, seed, batch)
                yield Progress(batch.num_rows / len(_rows(cell)) / len(seeds))
            yield replica_row(cell, seed, {"rows": len(_rows(cell))})


def plan_generation(study: Study) -> Plan:
    study = replace(study, workload=study.workload.model_copy(update={"log": "curves"}))
    experiments, pairings, sources = {}, [], Sources()
    for world, experiment in zip(study.worlds, prepare(study, sources).values(), strict=True):
        with world.place.blamed():
            syntheses = experiment.syntheses()
        experiments[world.label] = _Generation(syntheses, experiment.about)
        for features, synthesis in syntheses.items():
            size = SLICE * -(-synthesis.rows // (SLICE * _MOST_SLICES))
            for start in range(0, synthesis.rows, size):
                part = _Slice(start=start, stop=min(start + size, synthesis.rows))
                entry: Entry[Policy] = Entry(f"rows from {start + 1:,}", "slice", part, world.place)
                pairings.append(Pairing(world, features, entry))
    return plan_cells(study, experiments, sources, range(study.seeds), pairings)


def _rows(cell: Cell) -> range:
    assert isinstance(cell.parameters, _Slice)
    return range(cell.parameters.start, cell.parameters.stop)
