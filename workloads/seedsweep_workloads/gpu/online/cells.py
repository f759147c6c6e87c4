"""Which online cells run on a GPU, and what they cost there."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seedsweep.interface import Cell, Estimate, Progress, Rows
from seedsweep_workloads.online.experiment import OnlineExperiment


class OnlineCell(NamedTuple):
    experiment: OnlineExperiment
    cell: Cell

    def modules(self) -> Sequence[str]:
        return self.experiment.gpu_modules(self.cell)

    def estimate(self) -> Estimate:
        return self.experiment.estimate(self.cell)

    def run(self, seeds: range) -> Iterator[Rows | Progress]:
        return self.experiment.run([self.cell], seeds)
