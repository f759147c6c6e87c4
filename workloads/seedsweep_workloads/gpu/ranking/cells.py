"""Which ranking cells run on a GPU, and what they cost there. Planning needs no PyTorch."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seedsweep.interface import Cell, Estimate, Progress, Rows
from seedsweep_workloads.gpu.hardware import gpu
from seedsweep_workloads.ranking.experiment import RankingExperiment
from seedsweep_workloads.ranking.model import DataSize, ModelStack, Recommender, Task
from seedsweep_workloads.ranking.models.dqn.kind import DQN
from seedsweep_workloads.ranking.models.towers.kinds import Towers

# A step's memory counts six times over, since a step over a sixth of the memory keeps a GPU busy.
# A larger stack would be no faster, and its spare places would slow a study of few seeds.
_STEP_WEIGHT = 6
_SPEED_UP = 20  # over one core, roughly


class RankingCell(NamedTuple):
    """A cell of a ranking study, as the GPU sees it."""

    experiment: RankingExperiment
    cell: Cell

    def modules(self) -> Sequence[str]:
        """Returns the code that would compute it, or none if the GPU can't."""
        return [__name__] if isinstance(self.cell.parameters, Towers) else []

    def estimate(self) -> Estimate:
        """Returns a replica's rough cost, and the size of its stack."""
        settings = self.cell.parameters
        size = self.experiment.size
        assert isinstance(settings, Towers)
        on_cpu = self.experiment.estimate(self.cell)
        host = settings.cost(size).memory + 100 * size.ratings
        device = _kept_bytes(settings, size) + _STEP_WEIGHT * _step_bytes(settings, size)
        stack = gpu().stack_size(device, host)
        return Estimate(on_cpu.seconds / _SPEED_UP, host, on_cpu.disk, stack)

    def run(self, seeds: range) -> Iterator[Rows | Progress]:
        """Trains and scores the seeds, a stack at a time."""
        from seedsweep_workloads.gpu.ranking.training import TowerStack

        stack_size = self.estimate().stack

        def start(settings: Recommender, tasks: Sequence[Task]) -> ModelStack:
            assert isinstance(settings, Towers)
            return TowerStack(settings, tasks, stack_size)

        return self.experiment.run_in_stacks([self.cell], seeds, stack_size, start)


def _kept_bytes(settings: Towers, size: DataSize) -> float:
    """Returns what one replica keeps on the device from one step to the next."""
    terms = size.terms if settings.uses_texts else 0
    ids = size.users + size.items if settings.uses_ids else 0
    weights = settings.width * (ids + 2 * terms + 4 * settings.width)
    profiles = min(size.ratings * size.terms_per_text, size.users * terms)
    # Five copies: the weights, Adam's two moments, the best so far, and a target network's.
    return 20 * weights + 8 * profiles + 32 * size.ratings


def _step_bytes(settings: Towers, size: DataSize) -> float:
    """Returns what one replica needs besides, within a step."""
    terms = size.terms if settings.uses_texts else 0
    negatives = min(settings.negatives, size.items) if settings.objective == "softmax" else 0
    batch = min(settings.batch_size, size.ratings)
    width = settings.width
    rows = 2 * batch + negatives
    floats = rows * (terms + 24 * width) + 12 * batch * negatives + 4 * width * terms
    if negatives:
        floats += 8 * size.items
    if settings.uses_ids:
        floats += 640 * rows  # for adding up gradients by row
    if isinstance(settings, DQN):
        floats += 3 * width * batch * negatives
        if settings.episodes:
            candidates = settings.episode_batch_size * min(settings.candidates, size.items)
            floats += candidates * (terms + 6 * width)
    return 4 * floats
