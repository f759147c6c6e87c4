"""Double DQN for a stack of replicas, as `online/policies/dqn.py`. No step waits for the host."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seedsweep_workloads.gpu.adam import Adam
from seedsweep_workloads.gpu.counters import keys, table, uniforms
from seedsweep_workloads.gpu.device import Graph, device, places, to_device
from seedsweep_workloads.gpu.online.network import StackedMLP
from seedsweep_workloads.numerics.q_targets import q_targets
from seedsweep_workloads.numerics.simd import LINE, padded
from seedsweep_workloads.online.environment import BLOCK
from seedsweep_workloads.online.policies.divergence import require_bounded
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policies.schedules import value_after
from seedsweep_workloads.online.policy import Problem


class Learner:
    """The networks and replay buffers of a stack, whose spare places play along.

    Each tensor that it takes or gives is [stack, 1, …].
    """

    def __init__(self, policy: DQN, problem: Problem, seeds: range, stack: int) -> None:
        self._policy, self._problem, self._stack, self._played = policy, problem, stack, 0
        self.places, self.width = to_device(places(seeds, stack)), padded(problem.dim, LINE)
        widths, self._pace = policy.widths(problem), policy.pace(problem)
        first = StackedMLP(widths, len(seeds))
        first.initialise(seeds)
        self.network, self._target, self._gradient = (
            StackedMLP(widths, stack, device()) for _ in range(3)
        )
        for layer, drawn in zip(self.network.layers, first.layers, strict=True):
            for part, values in zip(layer, drawn, strict=True):
                part[self.places] = values.to(device())
        self._target.values.copy_(self.network.values)
        self._adam = Adam(self.network.values, self._pace.learning_rate)
        self._exploration, self._sampling = to_device([0] * stack), to_device([0] * stack)
        self._exploration[self.places] = keys(seeds, "exploration")
        self._sampling[self.places] = keys(seeds, "replay")

        kept = min(self._pace.buffer_size, problem.rounds)
        self._replay = [
            self.zeros(kept, self.width),
            self.zeros(kept, 1, torch.int64),
            self.zeros(kept, 1),
        ]
        if problem.has_episodes:  # or else every step is terminal, and a target is the reward alone
            self._replay += self.zeros(kept, self.width), self.zeros(kept, 1, torch.bool)
        # For each round of a block: the arm to explore, or −1; and the chances of the greedy arm
        # and of another. Working them out round by round would cost a dozen small kernels.
        self._explored = self.zeros(min(BLOCK, problem.rounds), 1, torch.int64)
        self._chances = to_device(np.zeros((min(BLOCK, problem.rounds), 2)))
        self._rounds, self._updates, self._is_on = to_device([0]), to_device([0]), to_device([True])
        self._largest = self.zeros(1, problem.arms)  # of each arm's |Q| so far; a NaN stays
        self._acting, self._updating = Graph(), Graph()

    def zeros(self, length: int, width: int, dtype: Any = torch.float32) -> Tensor:
        """Returns [stack, length, width] zeros on the device."""
        return torch.zeros(self._stack, length, width, dtype=dtype, device=device())

    def round_of_block(self) -> Tensor:
        """Returns the current round's place in its block, as a tensor that a graph can use."""
        return self._rounds % BLOCK

    def play(self, block: int, rounds: int, act: Callable[[], None]) -> None:
        """Plays a block. `act` is one round, for a `Graph`: it calls `choose`, then `remember`."""
        policy = self._policy
        self._draw_exploration(block, rounds)
        for _ in range(rounds):
            self._acting.run(act)
            self._played += 1
            if self._played >= policy.warmup and self._played % policy.train_every == 0:
                self._updating.run(self._update)
            if self._played % policy.target_every == 0:
                self._target.values.copy_(self.network.values)
        require_bounded(self._largest[self.places].max().item())

    def choose(self, context: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the arm in that round of the block, and the probability that it had."""
        q = self.network(context)
        torch.maximum(self._largest, q.abs(), out=self._largest)
        greedy, explored = q.argmax(dim=2, keepdim=True), self._explored.index_select(1, t)
        arm = torch.where(explored < 0, greedy, explored)
        of_greedy, of_another = self._chances.index_select(0, t)[0]
        return arm, torch.where(arm == greedy, of_greedy, of_another)

    def remember(self, *step: Tensor) -> None:
        """Stores a context, arm and reward; in episodes also the next context, and if it counts."""
        slot = self._rounds % self._replay[0].shape[1]
        for kept, value in zip(self._replay, step, strict=True):
            kept.index_copy_(1, slot, value)
        self._rounds.add_(1)

    def _draw_exploration(self, block: int, rounds: int) -> None:
        arms, schedule = self._problem.arms, self._policy.exploration(self._problem)
        played = range(self._played, self._played + rounds)
        epsilon = to_device(np.array([value_after(schedule, n) for n in played]))
        whether, which = table(self._exploration, block * BLOCK, rounds, 2).unbind(2)
        self._explored[:, :rounds, 0] = torch.where(whether < epsilon, (which * arms).long(), -1)
        self._chances[:rounds] = torch.stack([epsilon / arms + (1 - epsilon), epsilon / arms], 1)

    def _update(self) -> None:
        """Takes one step down the mean of (Q(s, a) − target)²."""
        size, filled = self._pace.batch_size, self._rounds.clamp(max=self._replay[0].shape[1])
        draws = uniforms(self._sampling, self._updates * ((size + 1) // 2), size)
        slots = (draws * filled).long()[..., None]
        context, arm, target, *ahead = (
            kept.gather(1, slots.expand(-1, -1, kept.shape[2])) for kept in self._replay
        )
        if ahead:
            following, continues = ahead
            q = self._target(following)
            q_selector = self.network(following) if self._policy.double else q
            target = q_targets(target, continues, q_selector, q, self._policy.gamma)
        activations = self.network.forward(context)
        q = activations[-1]
        error = torch.zeros_like(q).scatter_(2, arm, (q.gather(2, arm) - target) * (2 / size))
        self.network.backward(activations, error, self._gradient)
        self._adam.step(self._gradient.values, self._updates.add_(1), self._is_on)


class Player:
    """The DQN's replicas in a one-step world."""

    def __init__(self, policy: DQN, problem: Problem, seeds: range, stack: int) -> None:
        learner = self.learner = Learner(policy, problem, seeds, stack)
        rounds = min(BLOCK, problem.rounds)
        self._contexts = learner.zeros(rounds, learner.width)
        self._rewards = learner.zeros(rounds, problem.arms)
        self._choices = learner.zeros(rounds, 2, torch.float64)

    def play(self, block: int, contexts: Tensor, rewards: Tensor) -> tuple[Tensor, Tensor]:
        """Plays a block, as `one_step.Player` describes."""
        places, (_, rounds, dim) = self.learner.places, contexts.shape
        self._contexts[places, :rounds, :dim] = contexts.float()
        self._rewards[places, :rounds] = rewards.float()
        self.learner.play(block, rounds, self._act)
        arms, probabilities = self._choices[places, :rounds].unbind(2)
        return arms.long(), probabilities

    def _act(self) -> None:
        t = self.learner.round_of_block()
        context = self._contexts.index_select(1, t)
        arm, probability = self.learner.choose(context, t)
        self._choices.index_copy_(1, t, torch.cat([arm.double(), probability], dim=2))
        self.learner.remember(context, arm, self._rewards.index_select(1, t).gather(2, arm))
