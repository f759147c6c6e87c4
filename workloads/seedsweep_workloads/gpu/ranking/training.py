"""Training a stack of neural recommenders, each of which stops and keeps its weights on its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from seedsweep_workloads.gpu.device import device, places, to_device
from seedsweep_workloads.gpu.ranking.episodes import Episodes
from seedsweep_workloads.gpu.ranking.epochs import Epochs
from seedsweep_workloads.gpu.ranking.network import StackedNetwork, StackedProfiles
from seedsweep_workloads.gpu.ranking.optimiser import Optimiser
from seedsweep_workloads.gpu.ranking.sparse import SparseRows
from seedsweep_workloads.gpu.ranking.top_k import top_k
from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.numerics.sparse import Sparse
from seedsweep_workloads.ranking.model import CurvePoint, Task
from seedsweep_workloads.ranking.models.dqn.settings import DQNSettings
from seedsweep_workloads.ranking.models.towers.network import Profiles, QNetwork, TwoTowers
from seedsweep_workloads.ranking.models.towers.settings import TowerSettings
from seedsweep_workloads.ranking.models.towers.validation import EarlyStopping, TrainValidationSplit
from seedsweep_workloads.ranking.top_k import Ranker, TieSeeds, TopK

_TEXT_ENTRIES_AT_ONCE = 1 << 26  # of dense text vectors, while a replica is scored


class TowerStack:
    """A `ModelStack` of towers or of DQNs, for tasks with consecutive seeds."""

    def __init__(self, settings: TowerSettings, tasks: Sequence[Task], stack_size: int) -> None:
        self._settings = settings
        seeds = range(tasks[0].seed, tasks[-1].seed + 1)
        self._splits = {
            place: TrainValidationSplit(settings, task)
            for place, task in zip(places(seeds, stack_size), tasks, strict=True)
        }
        profiles = None
        if settings.uses_texts and tasks[0].texts is not None:
            profiles = self._profiles(tasks[0].texts, stack_size)
        architecture = QNetwork if isinstance(settings, DQNSettings) else TwoTowers
        for index, (place, split) in enumerate(self._splits.items()):
            initial = split.initial_network(architecture)
            if index == 0:
                self.network = StackedNetwork.zeros_like(initial, stack_size, profiles)
            self.network.load(place, initial)
        self._best = self.network.copy()

    def train(self) -> Iterator[tuple[int, CurvePoint]]:
        """Trains the replicas, and yields each point of a learning curve with its task's index."""
        settings = self._settings
        phases = [self._epochs()]
        if isinstance(settings, DQNSettings) and settings.episodes:
            phases.append(self._episodes(settings))
        task_indices = {place: index for index, place in enumerate(self._splits)}
        for phase in phases:
            for place, point in phase:
                yield task_indices[place], point._replace(progress=point.progress / len(phases))
            self.network.dense.copy_(self._best.dense)
            self.network.embeddings.copy_(self._best.embeddings)

    def rankers(self) -> Iterator[Ranker]:
        """Yields each replica's ranker, whose users' profiles have the validation ratings too."""
        for place, split in self._splits.items():
            task = split.task
            replica = self.network.replica(place)
            if replica.profiles and task.texts is not None:
                complete = [Profiles(task.training, task.texts)]
                profiles = StackedProfiles.of(replica.profiles.texts, complete, to_device([[0]]))
                replica = replace(replica, profiles=profiles)
            yield _ranker(replica, task.training.shape[1])

    def _profiles(self, texts: Sparse, stack_size: int) -> StackedProfiles:
        profiles = []
        offsets = np.zeros((stack_size, 1), np.int64)
        for index, (place, split) in enumerate(self._splits.items()):
            profiles.append(Profiles(split.train, texts))
            offsets[place] = index * split.train.shape[0]
        return StackedProfiles.of(SparseRows(texts), profiles, to_device(offsets))

    def _epochs(self) -> Iterator[tuple[int, CurvePoint]]:
        epochs = Epochs(self.network, self._splits)
        stopping = self._early_stopping("epoch", self._settings.epochs)
        active = list(self._splits)
        for epoch in range(self._settings.epochs):
            epochs.run(epoch, {place: self._splits[place] for place in active})
            for place in active:
                yield place, self._validate(place, stopping[place], epoch + 1, epochs.optimiser)
            active = [place for place in active if not stopping[place].should_stop]
            if not active:
                return

    def _episodes(self, settings: DQNSettings) -> Iterator[tuple[int, CurvePoint]]:
        episodes = Episodes(settings, self.network, self._splits)
        stopping = self._early_stopping("episode", settings.episodes)
        for place, episode in episodes.run():
            yield place, self._validate(place, stopping[place], episode, episodes.optimiser)
            if stopping[place].should_stop:
                episodes.stop(place)

    def _early_stopping(self, unit: str, max_steps: int) -> dict[int, EarlyStopping]:
        patience = self._settings.patience
        return {place: EarlyStopping(patience, unit, max_steps) for place in self._splits}

    def _validate(
        self, place: int, stopping: EarlyStopping, step: int, optimiser: Optimiser
    ) -> CurvePoint:
        """Checks one replica on its validation ratings, and keeps its weights if they are best."""
        total_loss, updates = optimiser.take_losses(place)
        split = self._splits[place]
        ndcg = split.validation.ndcg(_ranker(self.network.replica(place), split.train.shape[1]))
        point = stopping.record(step, total_loss, updates, ndcg)
        if point.kept:
            self._best.copy_from(self.network, place)
        return point


def _ranker(replica: StackedNetwork, catalogue: int) -> Ranker:
    """Returns the ranker of a stack of one. It computes the item vectors once."""
    terms = replica.profiles.texts.width if replica.profiles else 1

    def in_batches(tower: Callable[[Tensor], Tensor], ids: Tensor) -> Tensor:
        batches = ids.split(max(1, _TEXT_ENTRIES_AT_ONCE // terms))
        return torch.cat([tower(batch[None]) for batch in batches], dim=1)

    items = in_batches(replica.item_vectors, torch.arange(catalogue, device=device()))

    def rank(users: Integers, rated: Sparse, k: int, tie_seeds: TieSeeds) -> TopK:
        scores = replica.score_all(in_batches(replica.user_vectors, to_device(users)), items)
        return top_k(scores[0], rated, k, tie_seeds)

    return rank
