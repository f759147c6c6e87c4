"""The recommending DQN: pretraining on ratings, then Double Q-learning on simulated episodes."""

import copy
import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from seedsweep_workloads.numerics.q_targets import q_targets
from seedsweep_workloads.ranking.model import Check
from seedsweep_workloads.ranking.models.dqn import episodes
from seedsweep_workloads.ranking.models.dqn.episodes import (
    Evaluate,
    SelectAction,
    Step,
    SyncTarget,
    TrainBatch,
)
from seedsweep_workloads.ranking.models.dqn.settings import DQN
from seedsweep_workloads.ranking.models.dqn.simulator import Simulator, State
from seedsweep_workloads.ranking.models.towers.network import QNetwork, TwoTowers
from seedsweep_workloads.ranking.models.towers.training import Optimiser, Stage, TowerModel


class QModel(TowerModel):
    architecture = QNetwork
    _settings: DQN

    def _checks(self) -> Iterator[Check]:
        phases = [super()._checks()]
        if most := self._settings.episodes:
            # The pretrained weights don't compete, so the result shows what the episodes did.
            phases.append(self._keeping_the_best("episode", self._episodes(), most))
        for checks in phases:
            yield from (check._replace(share=check.share / len(phases)) for check in checks)

    def _observed_loss(self, scores: Tensor, is_relevant: Tensor) -> Tensor:
        return functional.mse_loss(scores, is_relevant)

    def _episodes(self) -> Iterator[Stage]:
        settings, seed = self._settings, self._task.seed
        simulator = Simulator(settings, self._fitted)
        if settings.objective == "softmax":
            self._calibrate(simulator)
        target = copy.deepcopy(self.network)
        optimiser = Optimiser(self.network, settings.episode_learning_rate)
        losses = []
        for request in episodes.requests(settings, simulator, seed):
            match request:
                case SelectAction(state):
                    request.choice = int(self.values(self.network, [state]).argmax())
                case TrainBatch(steps):
                    losses.append(optimiser.descend(self.loss(steps, target)))
                case SyncTarget():
                    target.load_state_dict(self.network.state_dict())
                case Evaluate(episode):
                    yield episode, losses
                    losses = []

    def loss(self, batch: Sequence[Step], target: TwoTowers) -> Tensor:
        """The mean of (Q(s, a) − target)². The next action is one of the candidates still open."""
        following = [step.following for step in batch]
        q = self.values(target, following)
        judged = self.values(self.network, following) if self._settings.double else q
        rewards = torch.tensor([[step.reward] for step in batch], dtype=torch.float32)
        continues = torch.tensor([[not state.is_terminal] for state in following])
        targets = q_targets(rewards, continues, judged, q, self._settings.gamma)

        users = self._users(self.network, [step.state for step in batch])
        offered = np.array([step.state.candidates[step.choice] for step in batch])
        items = self.network.items(offered, self._profiles)
        return functional.mse_loss(self.network.paired(users, items), targets[:, 0])

    @torch.no_grad()
    def values(self, network: TwoTowers, states: Sequence[State]) -> Tensor:
        """[states, candidates], with −∞ for those that aren't open."""
        candidates = np.concatenate([state.candidates for state in states])
        items = network.items(candidates, self._profiles).view(
            len(states), -1, self._settings.width
        )
        q = network.paired(self._users(network, states)[:, None], items)
        return q.where(torch.as_tensor(np.stack([state.is_open for state in states])), -math.inf)

    def _users(self, network: TwoTowers, states: Sequence[State]) -> Tensor:
        hidden = [state.candidates[state.is_hidden] for state in states]
        starts, items = np.cumsum([0, *map(len, hidden)]), np.concatenate(hidden)
        shape = len(states), self._fitted.shape[1]
        withheld = csr_array((np.ones(len(items), np.float32), items, starts), shape)
        return network.users(np.array([state.user for state in states]), self._profiles, withheld)

    @torch.no_grad()
    def _calibrate(self, simulator: Simulator) -> None:
        slope, offset = episodes.calibration(
            simulator, self._task.seed, lambda states: self.values(self.network, states).numpy()
        )
        self.network.scale.mul_(slope)
        self.network.shift.mul_(slope).add_(offset)
