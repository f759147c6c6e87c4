"""The recommending DQN: pretraining on ratings, then Double Q-learning on simulated episodes."""

import copy
import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from seedsweep_workloads.numerics.arrays import Singles
from seedsweep_workloads.numerics.q_targets import q_targets
from seedsweep_workloads.ranking.model import CurvePoint
from seedsweep_workloads.ranking.models.dqn import episodes
from seedsweep_workloads.ranking.models.dqn.episodes import (
    Evaluate,
    SelectAction,
    SyncTarget,
    TrainBatch,
    Transition,
)
from seedsweep_workloads.ranking.models.dqn.settings import DQNSettings
from seedsweep_workloads.ranking.models.dqn.simulator import Simulator, State
from seedsweep_workloads.ranking.models.towers.network import QNetwork, TwoTowers
from seedsweep_workloads.ranking.models.towers.training import Optimiser, Stage, TowerModel


class DQNModel(TowerModel):
    """One replica of `dqn`. Its scores are Q values."""

    architecture = QNetwork
    _settings: DQNSettings

    def td_loss(self, batch: Sequence[Transition], target: TwoTowers) -> Tensor:
        """Returns the mean of (Q(s, a) − y)², where y = r + γ·Q_target(s', a').

        The next action a' is the best of the candidates that are still available.
        """
        next_states = [transition.next_state for transition in batch]
        q_next = self.q_values(target, next_states)
        selector = self.q_values(self.network, next_states) if self._settings.double else q_next
        rewards = torch.tensor([[transition.reward] for transition in batch], dtype=torch.float32)
        continues = torch.tensor([[not state.is_terminal] for state in next_states])
        targets = q_targets(rewards, continues, selector, q_next, self._settings.gamma)

        users = self._user_vectors(self.network, [transition.state for transition in batch])
        offered = np.array([transition.state.candidates[transition.action] for transition in batch])
        items = self.network.item_vectors(offered, self._profiles)
        return functional.mse_loss(self.network.score_pairs(users, items), targets[:, 0])

    @torch.no_grad()
    def q_values(self, network: TwoTowers, states: Sequence[State]) -> Tensor:
        """Returns [states, candidates] values, with −∞ for those that aren't available."""
        candidates = np.concatenate([state.candidates for state in states])
        items = network.item_vectors(candidates, self._profiles)
        items = items.view(len(states), -1, self._settings.width)
        q = network.score_pairs(self._user_vectors(network, states)[:, None], items)
        is_available = np.stack([state.is_available for state in states])
        return q.where(torch.as_tensor(is_available), -math.inf)

    def _fit(self) -> Iterator[CurvePoint]:
        phases = [super()._fit()]
        if total := self._settings.episodes:
            # The pretrained weights don't compete, so the result shows what the episodes did.
            phases.append(self._with_early_stopping(self._episodes(), "episode", total))
        for phase in phases:
            for point in phase:
                yield point._replace(progress=point.progress / len(phases))

    def _observed_loss(self, scores: Tensor, is_relevant: Tensor) -> Tensor:
        return functional.mse_loss(scores, is_relevant)

    def _episodes(self) -> Iterator[Stage]:
        settings = self._settings
        simulator = Simulator(settings, self._split.train)
        if settings.objective == "softmax":
            self._calibrate(simulator)
        target = copy.deepcopy(self.network)
        optimiser = Optimiser(self.network, settings.episode_learning_rate)
        losses = []
        for request in episodes.requests(settings, simulator, self._task.seed):
            match request:
                case SelectAction(state):
                    request.action = int(self.q_values(self.network, [state]).argmax())
                case TrainBatch(transitions):
                    losses.append(optimiser.step(self.td_loss(transitions, target)))
                case SyncTarget():
                    target.load_state_dict(self.network.state_dict())
                case Evaluate(episode):
                    yield Stage(episode, losses)
                    losses = []

    def _user_vectors(self, network: TwoTowers, states: Sequence[State]) -> Tensor:
        """Returns each state's user vector, with its hidden items left out of the profile."""
        hidden = [state.candidates[state.is_hidden] for state in states]
        items = np.concatenate(hidden)
        row_starts = np.cumsum([0, *map(len, hidden)])
        shape = len(states), self._split.train.shape[1]
        withheld = csr_array((np.ones(len(items), np.float32), items, row_starts), shape)
        users = np.array([state.user for state in states])
        return network.user_vectors(users, self._profiles, withheld)

    @torch.no_grad()
    def _calibrate(self, simulator: Simulator) -> None:
        """Brings the pretrained scores to the scale of the rewards."""

        def q_values(states: Sequence[State]) -> Singles:
            return self.q_values(self.network, states).numpy()

        slope, offset = episodes.calibration(simulator, self._task.seed, q_values)
        self.network.scale.mul_(slope)
        self.network.shift.mul_(slope).add_(offset)
