"""The parameters of Double DQN. It learns in `neural/double_dqn.py`, which needs PyTorch."""

import itertools
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from seedsweep.interface import Flag, Several, Whole
from seedsweep_workloads.numerics.lanes import LINE, padded
from seedsweep_workloads.online.policy import Agents, Cost, Problem, StackedPolicy


class DQN(StackedPolicy):
    """Double DQN: a ReLU network with replay, a target network and ε-greedy choices.

    Follows van Hasselt, Guez and Silver (2016), with Adam on the mean squared error.
    """

    gpu_walks = "seedsweep_workloads.gpu.walks:play"

    hidden: Several[Annotated[Whole, Field(ge=1)]] = Field(default=[64, 64], max_length=16)
    learning_rate: float = Field(default=1e-3, gt=0)
    batch_size: Whole = Field(default=64, ge=1)
    buffer_size: Whole = Field(default=10_000, ge=1)
    warmup: Whole = Field(default=64, ge=0)
    train_every: Whole = Field(default=4, ge=1)
    epsilon_start: float = Field(default=1.0, ge=0, le=1)
    epsilon: float = Field(default=0.02, ge=0, le=1)
    epsilon_decay: float = Field(default=0.05, ge=0, le=1)
    gamma: float = Field(default=0.99, ge=0, le=1)
    target_every: Whole = Field(default=250, ge=1)
    double: Flag = True

    def widths(self, problem: Problem) -> list[int]:
        return [problem.dim, *self.hidden, problem.arms]

    def epsilon_after(self, played: int, problem: Problem) -> float:
        start, end, decay = self.epsilon_start, self.epsilon, self.epsilon_decay * problem.rounds
        return start + (end - start) * played / decay if played < decay else end

    def cost(self, problem: Problem) -> Cost:
        widths = [padded(width, LINE) for width in self.widths(problem)]
        weights = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))
        update = 1e-5 + weights * (1.5e-9 + 1e-10 * self.batch_size)
        replay = min(self.buffer_size, problem.rounds) * (2 * widths[0] + 4)
        floats = 6 * weights + replay + self.batch_size * (3 * sum(widths) + 512)
        return Cost(seconds=1e-5 + 5e-10 * weights + update / self.train_every, memory=4 * floats)

    def gpu_player(self, problem: Problem) -> str:
        return "seedsweep_workloads.gpu.dqn:Player"

    def start(self, problem: Problem, seeds: Sequence[int]) -> Agents:
        from seedsweep_workloads.neural.double_dqn import DoubleDQN

        return DoubleDQN(self, problem, seeds)
