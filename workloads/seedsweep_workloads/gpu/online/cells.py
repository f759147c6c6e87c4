"""Which online cells run on a GPU, and what they cost there. Planning needs no PyTorch."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from seedsweep.interface import Cell, Estimate, Progress, Rows
from seedsweep_workloads.gpu.hardware import gpu
from seedsweep_workloads.numerics.network import weight_count
from seedsweep_workloads.numerics.simd import LINE, padded
from seedsweep_workloads.online.experiment import OnlineExperiment
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policies.linucb import LinUCB
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.worlds.mdp import TabularMDP
from seedsweep_workloads.online.worlds.one_step import OneStepEnvironment

_MOST_ON_CHIP = 16_384  # numbers of LinUCB's inverses: half of a multiprocessor's registers
_MOST_ARMS_ON_CHIP = 128  # each of its kernel's threads looks at every arm's score


class _Drawing(NamedTuple):
    module: str  # whose `draws` makes a one-step world's blocks for a stack
    room: float  # the memory that a block takes on the device, over what it takes on a CPU


_WORLDS = "seedsweep_workloads.online.worlds"
_COPIED = _Drawing("draws", 1.3)
_DRAWN_ON_DEVICE = {  # by the module of the environment
    f"{_WORLDS}.linear": _Drawing("worlds.linear", 1.3),
    f"{_WORLDS}.routes.environment": _Drawing("worlds.routes", 2.2),
    f"{_WORLDS}.table": _Drawing("worlds.table", 1.3),
}


class OnlineCell:
    """A cell of an online study, as the GPU sees it.

    Its modules go by name, so that it loads, and its fingerprint covers, only those that it uses.
    """

    def __init__(self, experiment: OnlineExperiment, cell: Cell) -> None:
        self._experiment, self._cell = experiment, cell
        self._world = experiment.environments[cell.features]
        self._policy, self._problem, _ = experiment.setup(cell)
        self._drawing = _DRAWN_ON_DEVICE.get(type(self._world).__module__, _COPIED)

    def modules(self) -> Sequence[str]:
        """Returns the code that would compute it, or none if the GPU can't."""
        if isinstance(self._world, TabularMDP) and type(self._policy) is DQN:
            names = ["mdp"]
        elif self._is_prompt_one_step() and (player := self._player()):
            names = ["one_step", player, self._drawing.module]
        else:
            return []
        return [__name__, *(f"{__package__}.{name}" for name in names)]

    def estimate(self) -> Estimate:
        """Returns a replica's rough cost, and the size of its stack."""
        world, cost = self._world, self._policy.cost(self._problem)
        block = self._experiment.block_bytes(self._problem)
        room, host = 1.0, 5e5 + world.seed_bytes
        # The GPU's part of the time is rough: it can be three times too long on an H100.
        state, round_seconds = cost.memory, cost.seconds / 45
        if isinstance(self._policy, DQN):
            state, round_seconds = dqn_bytes(self._policy, self._problem), cost.seconds / 14
        if isinstance(world, OneStepEnvironment):
            room = self._drawing.room + (1.5 if world.drift else 0)
            if self._drawing is _COPIED:
                host += block
                round_seconds += world.seconds
        seconds = 3e-4 + self._experiment.rounds * round_seconds
        disk = self._experiment.estimate(self._cell).disk
        return Estimate(seconds, host, disk, gpu().stack_size(state + room * block, host))

    def run(self, seeds: range) -> Iterator[Rows | Progress]:
        """Plays the seeds, a stack at a time."""
        size = self.estimate().stack
        for start in range(0, len(seeds), size):
            stacked = seeds[start : start + size]
            for event in self._play(stacked, size):
                if isinstance(event, Progress):
                    event = Progress(event.share * len(stacked) / len(seeds))
                yield event
        self._experiment.require_unchanged_files(self._cell)

    def _play(self, seeds: range, size: int) -> Iterator[Rows | Progress]:
        experiment, cell = self._experiment, self._cell
        if isinstance(self._world, TabularMDP):
            yield from _module("mdp").play(experiment, cell, seeds, size)
        else:
            player = _module(self._player()).Player(self._policy, self._problem, seeds, size)
            yield from _module("one_step").play(experiment, cell, seeds, player, self.draws(seeds))

    def draws(self, seeds: range) -> Any:
        """Returns a one-step world's blocks for those seeds, as an iterator of `DeviceDraws`."""
        return _module(self._drawing.module).draws(self._world, seeds, self._experiment.rounds)

    def _is_prompt_one_step(self) -> bool:
        """Whether every replica learns from every round at once, and so they can go in step."""
        is_replayed = self._problem.max_rewards is not None
        is_one_step = isinstance(self._world, OneStepEnvironment)
        return is_one_step and not (is_replayed or self._problem.is_delayed)

    def _player(self) -> str:
        """Returns the module of the policy's `Player`. A subclass has none: it may differ."""
        policy = self._policy
        if type(policy) is DQN:
            return "dqn"
        if type(policy) is LinUCB and not policy.window:
            arms, dim = linucb_shape(self._problem)
            if arms * dim**2 <= _MOST_ON_CHIP and arms <= _MOST_ARMS_ON_CHIP:
                return "linucb"
        return ""


def linucb_shape(problem: Problem) -> tuple[int, int]:
    """Returns the arms and the columns of LinUCB's kernel, which are padded to powers of two."""
    return 1 << (problem.arms - 1).bit_length(), 1 << (problem.dim - 1).bit_length()


def dqn_bytes(policy: DQN, problem: Problem) -> int:
    """Returns the device's memory for one replica, whose layers are padded to cache lines."""
    widths = [padded(width, LINE) for width in policy.widths(problem)]
    weights, pace = weight_count(widths), policy.pace(problem)
    replay = min(pace.buffer_size, problem.rounds) * (2 * widths[0] + 4)
    return 4 * (6 * weights + replay + pace.batch_size * (3 * sum(widths) + 512))


def _module(name: str) -> ModuleType:
    return import_module(f"{__package__}.{name}")
