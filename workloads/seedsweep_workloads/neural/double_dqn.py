"""Double DQN (van Hasselt, Guez and Silver, 2016) for a stack of replicas."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from seedsweep.interface import stream
from seedsweep_workloads.neural.adam import Adam
from seedsweep_workloads.neural.network import Network
from seedsweep_workloads.neural.replay import Batch, Replay
from seedsweep_workloads.numerics.arrays import Floats, Integers
from seedsweep_workloads.numerics.lanes import LINE, padded
from seedsweep_workloads.numerics.q_targets import q_targets
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policy import Problem, Transition

DRAW_BLOCK = 128  # steps whose random numbers are drawn together


class DoubleDQN:
    def __init__(self, settings: DQN, problem: Problem, seeds: Sequence[int]) -> None:
        torch.set_num_threads(1)  # the split of a product among threads changes its last bits
        self._settings, self._problem = settings, problem
        widths, replicas = settings.widths(problem), len(seeds)
        self.online, self.target, self._gradient = (Network(widths, replicas) for _ in range(3))
        self.online.initialise(seeds)
        self.target.values.copy_(self.online.values)
        self._adam = Adam(self.online.values, settings.learning_rate)
        self._replay = Replay(replicas, min(settings.buffer_size, problem.rounds), problem.dim)
        self._exploration = _uniforms(seeds, "exploration", 2)
        self._sampling = _uniforms(seeds, "replay", settings.batch_size)
        self._inputs = torch.zeros(replicas, 1, padded(problem.dim, LINE), dtype=torch.float32)

    def choose(self, contexts: Floats) -> tuple[Integers, Floats]:
        self._inputs.numpy()[:, 0, : self._problem.dim] = contexts
        q = self.online(self._inputs).numpy()[:, 0]
        if not np.isfinite(q).all():
            raise FloatingPointError("a Q value is not finite; try a lower learning_rate")
        greedy, arms = q.argmax(axis=1), self._problem.arms
        epsilon = self._settings.epsilon_after(self._replay.added, self._problem)
        coin, pick = next(self._exploration).T
        arm = np.where(coin < epsilon, (pick * arms).astype(np.int64), greedy)
        return arm, epsilon / arms + (1 - epsilon) * (arm == greedy)

    def learn(self, transition: Transition) -> None:
        self._replay.add(transition)
        steps = self._replay.added
        if steps >= self._settings.warmup and steps % self._settings.train_every == 0:
            self._update(self._replay.sample(next(self._sampling)))
        if steps % self._settings.target_every == 0:
            self.target.values.copy_(self.online.values)

    def targets(self, batch: Batch) -> Tensor:
        if batch.next_context is None or batch.continues is None:
            return batch.reward
        q = self.target(batch.next_context)
        judge = self.online(batch.next_context) if self._settings.double else q
        return q_targets(batch.reward, batch.continues, judge, q, self._settings.gamma)

    def _update(self, batch: Batch) -> None:
        """One step down the mean of (Q(s, a) − target)²."""
        activations = self.online.forward(batch.context)
        q = activations[-1]
        residual = q.gather(2, batch.arm).sub_(self.targets(batch))
        error = q.zero_().scatter_(2, batch.arm, residual.mul_(2 / self._settings.batch_size))
        self.online.backward(activations, error, self._gradient)
        self._adam.step(self._gradient.values)


def _uniforms(seeds: Sequence[int], purpose: str, width: int) -> Iterator[Floats]:
    """[replicas, width] draws for each step, every replica's from its own stream."""
    for block in itertools.count():
        draws = [stream(seed, purpose, block).random((DRAW_BLOCK, width)) for seed in seeds]
        yield from np.stack(draws, axis=1)
