"""`--device cuda`: it hands each cell to the GPU code of its workload."""

from collections.abc import Iterator, Sequence

from seedsweep.interface import Cell, Device, Estimate, Experiment, Progress, Rows
from seedsweep_workloads.gpu.hardware import gpu
from seedsweep_workloads.gpu.online.cells import OnlineCell
from seedsweep_workloads.gpu.ranking.cells import RankingCell
from seedsweep_workloads.online.experiment import OnlineExperiment
from seedsweep_workloads.ranking.experiment import RankingExperiment


class Cuda(Device):
    """Runs LinUCB, both DQNs and the towers on an NVIDIA GPU."""

    @property
    def label(self) -> str:
        return gpu().label

    def count(self) -> int:
        return gpu().count()

    def modules(self, experiment: Experiment, cell: Cell) -> Sequence[str]:
        if isinstance(experiment, OnlineExperiment | RankingExperiment):
            return _on_gpu(experiment, cell).modules()
        return ()

    def estimate(self, experiment: Experiment, cell: Cell) -> Estimate:
        return _on_gpu(experiment, cell).estimate()

    def run(self, experiment: Experiment, cell: Cell, seeds: range) -> Iterator[Rows | Progress]:
        return _on_gpu(experiment, cell).run(seeds)


def _on_gpu(experiment: Experiment, cell: Cell) -> OnlineCell | RankingCell:
    if isinstance(experiment, OnlineExperiment):
        return OnlineCell(experiment, cell)
    assert isinstance(experiment, RankingExperiment)
    return RankingCell(experiment, cell)
