"""The DQN in a world with state, which is stepped on the device as in `online/walks.py`."""

from functools import partial

import numpy as np
import torch

from seedsweep_workloads.gpu.device import to_device
from seedsweep_workloads.gpu.dqn import Learner
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.online.environment import BLOCK, Entrant, Played
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.process import Process
from seedsweep_workloads.online.returns import Walk
from seedsweep_workloads.online.walks import Draws, Walker


def play(
    world: Process, entrant: Entrant, seeds: range, rounds: int, stack: int, logs: bool
) -> Played:
    return world.play([entrant], seeds, rounds, partial(_Walker, stack=stack))


class _Walker(Walker):
    def __init__(
        self,
        policy: DQN,
        problem: Problem,
        seeds: range,
        process: Process,
        contexts: Floats,
        stack: int,
    ) -> None:
        super().__init__(seeds, process)
        learner = self._learner = Learner(policy, problem, seeds, stack, looks_ahead=True)
        # The row after the last state's stands for a user who has left.
        contexts = np.pad(contexts, [(0, 1), (0, learner.width - problem.dim)])
        self._contexts = to_device(contexts.astype(np.float32))
        self._clicks, self._moves = (
            to_device(process.clicks),
            to_device(process.moves.cumsum(axis=-1)),
        )
        self._reward_scale = problem.reward_scale
        rounds = min(BLOCK, problem.rounds)
        self._luck = learner.zeros(rounds, 2, torch.float64)
        self._coming = learner.zeros(rounds, 1, torch.int64)
        self._now, self._begun = (learner.zeros(1, 1, torch.int64) for _ in range(2))
        self._walk = learner.zeros(rounds, len(Walk._fields), torch.float64)

    def _play(self, block: int, draws: Draws, walk: Walk) -> None:
        places, rounds = self._learner.places, walk.arms.shape[1]
        self._luck[places, :rounds] = to_device(draws.luck)
        self._coming[places, :rounds, 0] = to_device(draws.users)
        self._now[places, 0, 0] = to_device(draws.state)
        self._begun.zero_()
        self._learner.play(block, rounds, self._step)
        for part, values in zip(walk, self._walk[places, :rounds].permute(2, 0, 1), strict=True):
            part[:] = values.cpu().numpy()
        draws.state[:] = self._now[places, 0, 0].cpu().numpy()
        draws.arrived[:] = self._begun[places, 0, 0].cpu().numpy()

    def _step(self) -> None:
        state, t = self._now, self._learner.round_of_block()
        context, luck = self._contexts[state[..., 0]], self._luck.index_select(1, t)
        arm, probability = self._learner.choose(context, t)
        click = (luck[..., :1] < self._clicks[state, arm]).long()
        following = (self._moves[state, arm, click] <= luck[..., 1:, None]).sum(dim=3)
        ends = following == len(self._clicks)
        record = state, arm, probability, click, ends
        self._walk.index_copy_(1, t, torch.cat([each.double() for each in record], dim=2))
        self._learner.remember(
            context,
            arm,
            self._reward_scale(click.float()),
            self._contexts[following[..., 0]],
            ~ends,
        )
        state.copy_(torch.where(ends, self._coming.gather(1, self._begun), following))
        self._begun.add_(ends)
