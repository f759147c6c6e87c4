"""Q-learning, as in `neural/episode_training.py`. The host plays the episodes.

Every replica's next choice is one CUDA graph, and their next update another.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from seedsweep_workloads.gpu.device import Graph, device, to_device
from seedsweep_workloads.gpu.ranking.network import Network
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
from seedsweep_workloads.ranking.models.dqn.settings import DQN
from seedsweep_workloads.ranking.models.dqn.simulator import Simulator, State
from seedsweep_workloads.ranking.models.towers.validation import TrainValidationSplit

_USER, _CHOICE = 0, 1  # a packed state's first columns; see `_packed`


class Episodes:
    def __init__(
        self, settings: DQN, network: Network, courses: Mapping[int, TrainValidationSplit]
    ) -> None:
        """`courses` are by place in the stack."""
        self._settings, self._network, self._requests = settings, network, {}
        for place, course in courses.items():
            simulator = Simulator(settings, course.fitted)
            if settings.objective == "softmax":
                self._calibrate(network.one(place), simulator, course.task.seed)
            self._requests[place] = episodes.requests(settings, simulator, course.task.seed)
        self._target = network.copy()
        self.optimiser = Optimiser(network, settings.episode_learning_rate)

        columns = 2 + 3 * min(settings.candidates, course.fitted.shape[1])
        self._asked, self._batch = (
            torch.zeros(len(network.dense), rows, columns, dtype=torch.int64, device=device())
            for rows in (1, settings.episode_batch_size)
        )
        self._choosing, self._updating = Graph(), Graph()

    def run(self) -> Iterator[tuple[int, int]]:
        """A place and its episode, each time that one ends a stage."""
        lessons: dict[int, TrainBatch] = {}
        while self._requests:
            questions = {}
            for place in self._requests.keys() - lessons.keys():
                match next(self._requests[place], None):
                    case SelectAction() as question:
                        questions[place] = question
                    case TrainBatch() as lesson:
                        lessons[place] = lesson
                    case SyncTarget():
                        self._target.take(place, self._network)
                    case Evaluate(episode):
                        yield place, episode
                    case None:
                        self.stop(place)
            if questions:
                self._answer(questions)
            if lessons and len(lessons) == len(self._requests):
                self._learn(lessons)
                lessons = {}

    def stop(self, place: int) -> None:
        del self._requests[place]

    def _answer(self, questions: Mapping[int, SelectAction]) -> None:
        places = to_device(list(questions))
        self._asked[places, 0] = to_device(np.stack([_packed(q.state) for q in questions.values()]))
        self._choosing.run(self._choose)
        choices = self._asked[places, 0, _CHOICE].tolist()
        for question, choice in zip(questions.values(), choices, strict=True):
            question.choice = choice

    def _learn(self, lessons: Mapping[int, TrainBatch]) -> None:
        batches = [[_packed(s.state, s.choice) for s in each.steps] for each in lessons.values()]
        self._batch.zero_()
        self._batch[to_device(list(lessons))] = to_device(np.array(batches))
        self._updating.run(self._update)

    def _choose(self) -> None:
        q = self._values(self._network, *_unpacked(self._asked))
        self._asked[..., _CHOICE] = q.argmax(dim=2)

    def _update(self) -> None:
        """One step down the mean of (Q(s, a) − target)². A place with no open candidate idles."""
        user, candidates, is_hidden, is_open = _unpacked(self._batch)
        choice = self._batch[..., _CHOICE, None]
        others = torch.arange(candidates.shape[2], device=device()) != choice
        following = user, candidates, is_hidden & others, is_open & others
        q = self._values(self._target, *following)
        judged = self._values(self._network, *following) if self._settings.double else q
        reward, continues = is_hidden.gather(2, choice).float(), following[2].any(2, keepdim=True)
        targets = q_targets(reward, continues, judged, q, self._settings.gamma)

        network = self._network.learning()
        users = self._users(network, user, candidates, is_hidden)
        offered = network.items(candidates.gather(2, choice)[..., 0])
        errors = network.paired(users, offered[:, :, None]) - targets
        self.optimiser.descend(network, errors.square().mean(dim=(1, 2)), is_open[:, 0].any(dim=1))

    def _values(
        self, network: Network, user: Tensor, candidates: Tensor, is_hidden: Tensor, is_open: Tensor
    ) -> Tensor:
        """[replicas, states, candidates], with −∞ for those that aren't open."""
        items = network.items(candidates.flatten(1)).unflatten(1, candidates.shape[1:])
        q = network.paired(self._users(network, user, candidates, is_hidden), items)
        return q.where(is_open, -math.inf)

    def _users(
        self, network: Network, user: Tensor, candidates: Tensor, is_hidden: Tensor
    ) -> Tensor:
        """No more items are hidden than an episode has steps."""
        shares, order = is_hidden.float().sort(dim=2, descending=True, stable=True)
        withheld = zip(candidates.gather(2, order).unbind(2), shares.unbind(2), strict=True)
        return network.users(user, list(withheld)[: self._settings.steps])

    def _calibrate(self, network: Network, simulator: Simulator, seed: int) -> None:
        def values(states: Sequence[State]) -> Singles:
            packed = to_device(np.stack([_packed(state) for state in states]))[None]
            parts = packed.split(self._settings.episode_batch_size, dim=1)
            return torch.cat([self._values(network, *_unpacked(p))[0] for p in parts]).cpu().numpy()

        slope, offset = episodes.calibration(simulator, seed, values)
        network.weights["scale"].mul_(slope)
        network.weights["shift"].mul_(slope).add_(offset)


def _packed(state: State, choice: int = 0) -> Integers:
    return np.concatenate([[state.user, choice], state.candidates, state.is_hidden, state.is_open])


def _unpacked(states: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The fields of `State`."""
    candidates, is_hidden, is_open = states[..., 2:].chunk(3, dim=2)
    return states[..., _USER], candidates, is_hidden.bool(), is_open.bool()
