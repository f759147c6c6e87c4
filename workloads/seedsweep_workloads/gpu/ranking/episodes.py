"""Q-learning, as in `ranking/models/dqn/training.py`.

The host plays the episodes. Selecting every replica's next action is one CUDA graph, and their
next update is another.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seedsweep_workloads.gpu.device import Graph, device, to_device
from seedsweep_workloads.gpu.ranking.network import StackedNetwork, Withheld
from seedsweep_workloads.gpu.ranking.optimiser import Optimiser
from seedsweep_workloads.numerics.arrays import Integers, Singles
from seedsweep_workloads.numerics.q_targets import q_targets
from seedsweep_workloads.ranking.models.dqn import episodes
from seedsweep_workloads.ranking.models.dqn.episodes import (
    Evaluate,
    SelectAction,
    SyncTarget,
    TrainBatch,
)
from seedsweep_workloads.ranking.models.dqn.settings import DQNSettings
from seedsweep_workloads.ranking.models.dqn.simulator import Simulator, State
from seedsweep_workloads.ranking.models.towers.validation import TrainValidationSplit

_USER, _ACTION = 0, 1  # the first two columns of a packed state


class _States(NamedTuple):
    """The fields of `State`, with [replicas, states] as their first axes."""

    user: Tensor
    candidates: Tensor
    is_hidden: Tensor
    is_available: Tensor


def _pack(state: State, action: int = 0) -> Integers:
    """Returns a state and an action as one row, so that one copy takes them to the device."""
    parts = [state.user, action], state.candidates, state.is_hidden, state.is_available
    return np.concatenate(parts)


def _unpack(packed: Tensor) -> _States:
    candidates, is_hidden, is_available = packed[..., 2:].chunk(3, dim=2)
    return _States(packed[..., _USER], candidates, is_hidden.bool(), is_available.bool())


class Episodes:
    """Trains a stack on simulated episodes. `splits` has each replica's ratings, by place."""

    def __init__(
        self,
        settings: DQNSettings,
        network: StackedNetwork,
        splits: Mapping[int, TrainValidationSplit],
    ) -> None:
        self._settings = settings
        self._network = network
        self._requests = {}  # of the replicas that are still training
        for place, split in splits.items():
            simulator = Simulator(settings, split.train)
            if settings.objective == "softmax":
                self._calibrate(network.replica(place), simulator, split.task.seed)
            self._requests[place] = episodes.requests(settings, simulator, split.task.seed)
        self._target = network.copy()
        self.optimiser = Optimiser(network, settings.episode_learning_rate)

        catalogue = next(iter(splits.values())).train.shape[1]
        columns = 2 + 3 * min(settings.candidates, catalogue)

        def packed_states(count: int) -> Tensor:
            shape = network.stack_size, count, columns
            return torch.zeros(shape, dtype=torch.int64, device=device())

        self._current = packed_states(1)
        self._batch = packed_states(settings.episode_batch_size)
        self._select_graph = Graph()
        self._update_graph = Graph()

    def run(self) -> Iterator[tuple[int, int]]:
        """Plays the episodes, and yields a place and its episode whenever one is due a check.

        A replica that asks for an update waits until all have, so that one graph serves them all.
        """
        batches: dict[int, TrainBatch] = {}
        while self._requests:
            selections = {}
            for place in self._requests.keys() - batches.keys():
                match next(self._requests[place], None):
                    case SelectAction() as request:
                        selections[place] = request
                    case TrainBatch() as batch:
                        batches[place] = batch
                    case SyncTarget():
                        self._target.copy_from(self._network, place)
                    case Evaluate(episode):
                        yield place, episode
                    case None:
                        self.stop(place)
            if selections:
                self._select_actions(selections)
            if batches and len(batches) == len(self._requests):
                self._train(batches)
                batches = {}

    def stop(self, place: int) -> None:
        """Ends one replica's training."""
        del self._requests[place]

    def _select_actions(self, requests: Mapping[int, SelectAction]) -> None:
        places = to_device(list(requests))
        states = np.stack([_pack(request.state) for request in requests.values()])
        self._current[places, 0] = to_device(states)
        self._select_graph.run(self._write_greedy_actions)
        actions = self._current[places, 0, _ACTION].tolist()
        for request, action in zip(requests.values(), actions, strict=True):
            request.action = action

    def _write_greedy_actions(self) -> None:
        q = self._q_values(self._network, _unpack(self._current))
        self._current[..., _ACTION] = q.argmax(dim=2)

    def _train(self, batches: Mapping[int, TrainBatch]) -> None:
        packed = [
            [_pack(transition.state, transition.action) for transition in batch.transitions]
            for batch in batches.values()
        ]
        self._batch.zero_()
        self._batch[to_device(list(batches))] = to_device(np.array(packed))
        self._update_graph.run(self._update)

    def _update(self) -> None:
        """Takes one gradient step on the mean of (Q(s, a) − target)²."""
        states = _unpack(self._batch)
        action = self._batch[..., _ACTION, None]
        others = torch.arange(states.candidates.shape[2], device=device()) != action
        next_states = states._replace(
            is_hidden=states.is_hidden & others, is_available=states.is_available & others
        )
        q_next = self._q_values(self._target, next_states)
        selector = self._q_values(self._network, next_states) if self._settings.double else q_next
        reward = states.is_hidden.gather(2, action).float()
        continues = next_states.is_hidden.any(2, keepdim=True)
        targets = q_targets(reward, continues, selector, q_next, self._settings.gamma)

        network = self._network.with_gradients()
        users = self._user_vectors(network, states)
        offered = network.item_vectors(states.candidates.gather(2, action)[..., 0])
        errors = network.score_pairs(users, offered[:, :, None]) - targets
        has_batch = states.is_available[:, 0].any(dim=1)  # an idle place's batch is all zeros
        self.optimiser.step(network, errors.square().mean(dim=(1, 2)), is_active=has_batch)

    def _q_values(self, network: StackedNetwork, states: _States) -> Tensor:
        """Returns [replicas, states, candidates] values, with −∞ for those not available."""
        items = network.item_vectors(states.candidates.flatten(1))
        items = items.unflatten(1, states.candidates.shape[1:])
        q = network.score_pairs(self._user_vectors(network, states), items)
        return q.where(states.is_available, -math.inf)

    def _user_vectors(self, network: StackedNetwork, states: _States) -> Tensor:
        """Returns each state's user vector, with its hidden items left out of the profile."""
        # The hidden candidates are sorted first. There are no more than an episode has steps.
        masks, order = states.is_hidden.float().sort(dim=2, descending=True, stable=True)
        items = states.candidates.gather(2, order)
        max_hidden = min(self._settings.steps, items.shape[2])
        withheld = [Withheld(items[..., i], masks[..., i]) for i in range(max_hidden)]
        return network.user_vectors(states.user, withheld)

    def _calibrate(self, replica: StackedNetwork, simulator: Simulator, seed: int) -> None:
        """Brings one replica's pretrained scores to the scale of the rewards."""

        def q_values(states: Sequence[State]) -> Singles:
            packed = to_device(np.stack([_pack(state) for state in states]))[None]
            batches = packed.split(self._settings.episode_batch_size, dim=1)
            values = [self._q_values(replica, _unpack(batch))[0] for batch in batches]
            return torch.cat(values).cpu().numpy()

        slope, offset = episodes.calibration(simulator, seed, q_values)
        replica.weights["scale"].mul_(slope)
        replica.weights["shift"].mul_(slope).add_(offset)
