"""The DQN in a `TabularMDP`, which is stepped on the device as `online/worlds/mdp.py` steps it."""

from collections.abc import Iterator

import numpy as np
import torch

from seedsweep.interface import Cell, Progress, Rows
from seedsweep_workloads.gpu.device import to_device
from seedsweep_workloads.gpu.online.dqn import Learner
from seedsweep_workloads.numerics.arrays import Floats
from seedsweep_workloads.online.environment import BLOCK, block_sizes
from seedsweep_workloads.online.experiment import OnlineExperiment
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.protocol import Trajectory
from seedsweep_workloads.online.reward_range import scaled
from seedsweep_workloads.online.worlds.mdp import TabularMDP


def play(
    experiment: OnlineExperiment, cell: Cell, seeds: range, stack: int
) -> Iterator[Rows | Progress]:
    """Plays one stack from its first block to its last. Progress is a share of that."""
    mdp, rounds = experiment.environments[cell.features], experiment.rounds
    policy, problem, expansion = experiment.setup(cell)
    assert isinstance(mdp, TabularMDP)
    assert isinstance(policy, DQN)
    player = MDPPlayer(policy, problem, seeds, mdp, expansion(mdp.raw), stack)
    recorder = experiment.recorder(cell, seeds, mdp.metric_sets(seeds, rounds))
    for index, size in enumerate(block_sizes(rounds)):
        for seed, trajectory in zip(seeds, player.play(index, size), strict=True):
            yield from recorder.record(range(seed, seed + 1), trajectory)
        yield Progress(size / rounds)
    yield from recorder.results()


class MDPPlayer:
    """A stack of DQN replicas, each in a state of its own. The host makes the world's draws."""

    def __init__(
        self,
        policy: DQN,
        problem: Problem,
        seeds: range,
        mdp: TabularMDP,
        contexts: Floats,
        stack: int,
    ) -> None:
        """`contexts` has a row for each state."""
        self._seeds, self._mdp, self._reward_scale = seeds, mdp, problem.reward_scale
        learner = self.learner = Learner(policy, problem, seeds, stack)
        # The row after the last state's stands for a user who has left.
        contexts = np.pad(contexts, [(0, 1), (0, learner.width - problem.dim)])
        self._contexts = to_device(contexts.astype(np.float32))
        self._clicks = to_device(mdp.clicks)
        self._cumulative_moves = to_device(mdp.moves.cumsum(axis=-1))

        self._state = learner.zeros(1, 1, torch.int64)
        first_states = np.concatenate([mdp.start_states(seed, 0, 1) for seed in seeds])
        self._state[learner.places, 0, 0] = to_device(first_states)
        self._episodes = np.ones(len(seeds), np.int64)  # that began before this block

        rounds = min(BLOCK, problem.rounds)
        self._draws = learner.zeros(rounds, 2, torch.float64)
        self._start_states = learner.zeros(rounds, 1, torch.int64)
        self._new_episodes = learner.zeros(1, 1, torch.int64)
        self._log = learner.zeros(rounds, 5, torch.float64)  # see `_step`

    def play(self, index: int, rounds: int) -> Iterator[Trajectory]:
        """Plays a block, and yields each replica's trajectory."""
        mdp, places = self._mdp, self.learner.places
        draws = [mdp.step_draws(seed, index, rounds) for seed in self._seeds]
        begun = zip(self._seeds, self._episodes.tolist(), strict=True)
        start_states = [mdp.start_states(seed, first, rounds) for seed, first in begun]
        self._draws[places, :rounds] = to_device(np.stack(draws))
        self._start_states[places, :rounds, 0] = to_device(np.stack(start_states))
        self._new_episodes.zero_()

        self.learner.play(index, rounds, self._step)
        self._episodes += self._new_episodes[places, 0, 0].cpu().numpy()
        logs = self._log[places, :rounds].mT.contiguous().cpu().numpy()
        for states, arms, probabilities, rewards, ends in logs:
            trajectory = Trajectory(
                index * BLOCK, arms.astype(np.int64), probabilities, rewards, ends.astype(bool)
            )
            yield mdp.scored(trajectory, states.astype(np.int64))

    def _step(self) -> None:
        state, t = self._state, self.learner.round_of_block()
        context, draws = self._contexts[state[..., 0]], self._draws.index_select(1, t)
        arm, probability = self.learner.choose(context, t)
        click = (draws[..., :1] < self._clicks[state, arm]).long()
        next_state = (self._cumulative_moves[state, arm, click] <= draws[..., 1:, None]).sum(dim=3)
        ends = next_state == len(self._clicks)

        record = state, arm, probability, click, ends
        self._log.index_copy_(1, t, torch.cat([each.double() for each in record], dim=2))
        reward = scaled(self._reward_scale, click.float())
        self.learner.remember(context, arm, reward, self._contexts[next_state[..., 0]], ~ends)

        next_user = self._start_states.gather(1, self._new_episodes)
        state.copy_(torch.where(ends, next_user, next_state))
        self._new_episodes.add_(ends)
