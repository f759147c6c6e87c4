"""Training a stack of neural recommenders, each of which stops and keeps its weights on its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from seedsweep_workloads.gpu.device import device, places, to_device
from seedsweep_workloads.gpu.ranking.episodes import Episodes
from seedsweep_workloads.gpu.ranking.epochs import Epochs
from seedsweep_workloads.gpu.ranking.network import Histories, Network
from seedsweep_workloads.gpu.ranking.optimiser import Optimiser
from seedsweep_workloads.gpu.ranking.sparse import SparseRows
from seedsweep_workloads.gpu.ranking.top import top
from seedsweep_workloads.numerics.arrays import Integers
from seedsweep_workloads.numerics.sparse import Sparse
from seedsweep_workloads.ranking.model import Check, Task
from seedsweep_workloads.ranking.models.dqn.settings import DQN
from seedsweep_workloads.ranking.models.towers.network import Profiles, QNetwork, TwoTowers
from seedsweep_workloads.ranking.models.towers.settings import Towers
from seedsweep_workloads.ranking.models.towers.validation import Stopping, TrainValidationSplit
from seedsweep_workloads.ranking.top import Ranker, Salts, Top

_TEXTS_HELD = 1 << 26  # numbers of dense texts, while a replica is scored


class TowerStack:
    def __init__(self, settings: Towers, tasks: Sequence[Task], stack: int) -> None:
        self._settings = settings
        at = places(range(tasks[0].seed, tasks[-1].seed + 1), stack)
        self._courses = {
            p: TrainValidationSplit(settings, task) for p, task in zip(at, tasks, strict=True)
        }
        texts, histories = tasks[0].texts, None
        if settings.uses_texts and texts is not None:
            firsts = np.zeros((stack, 1), np.int64)
            firsts[at, 0] = np.arange(len(at)) * tasks[0].training.shape[0]
            profiles = [Profiles(course.fitted, texts) for course in self._courses.values()]
            histories = Histories.of(SparseRows(texts), profiles, to_device(firsts))
        for place, course in self._courses.items():
            one = course.untrained(QNetwork if isinstance(settings, DQN) else TwoTowers)
            if place == at[0]:
                self.network = Network.like(one, stack, histories)
            self.network.put(place, one)
        self._kept = self.network.copy()

    def train(self) -> Iterator[tuple[int, Check]]:
        settings, phases = self._settings, [self._epochs()]
        if isinstance(settings, DQN) and settings.episodes:
            phases.append(self._episodes(settings))
        numbers = {place: number for number, place in enumerate(self._courses)}
        for checks in phases:
            for place, check in checks:
                yield numbers[place], check._replace(share=check.share / len(phases))
            self.network.dense.copy_(self._kept.dense)
            self.network.table.copy_(self._kept.table)

    def rankers(self) -> Iterator[Ranker]:
        """Once trained, each knows the held-out ratings too."""
        for place, course in self._courses.items():
            network, (training, texts, *_) = self.network.one(place), course.task
            if network.histories and texts is not None:
                profiles = [Profiles(training, texts)]
                histories = Histories.of(network.histories.texts, profiles, to_device([[0]]))
                network = replace(network, histories=histories)
            yield _ranker(network, training.shape[1])

    def _epochs(self) -> Iterator[tuple[int, Check]]:
        settings, epochs = self._settings, Epochs(self.network, self._courses)
        going = {
            place: Stopping(settings.patience, "epoch", settings.epochs) for place in self._courses
        }
        for epoch in range(settings.epochs):
            epochs.run(epoch, {place: self._courses[place] for place in going})
            for place, stopping in going.items():
                yield place, self._check(place, stopping, epoch + 1, epochs.optimiser)
            if not (going := {place: each for place, each in going.items() if not each.is_over}):
                return

    def _episodes(self, settings: DQN) -> Iterator[tuple[int, Check]]:
        episodes = Episodes(settings, self.network, self._courses)
        going = {
            p: Stopping(settings.patience, "episode", settings.episodes) for p in self._courses
        }
        for place, episode in episodes.run():
            yield place, self._check(place, going[place], episode, episodes.optimiser)
            if going[place].is_over:
                episodes.stop(place)

    def _check(self, place: int, stopping: Stopping, step: int, optimiser: Optimiser) -> Check:
        (total, updates), course = optimiser.report(place), self._courses[place]
        ndcg = course.validation.ndcg(_ranker(self.network.one(place), course.fitted.shape[1]))
        check = stopping.check(step, total, updates, ndcg)
        if check.kept:
            self._kept.take(place, self.network)
        return check


def _ranker(network: Network, catalogue: int) -> Ranker:
    """For a network of one replica."""
    terms = network.histories.texts.width if network.histories else 1

    def vectors(tower: Callable[[Tensor], Tensor], ids: Tensor) -> Tensor:
        parts = ids.split(max(1, _TEXTS_HELD // terms))
        return torch.cat([tower(part[None]) for part in parts], dim=1)

    items = vectors(network.items, torch.arange(catalogue, device=device()))

    def rank(users: Integers, rated: Sparse, k: int, salts: Salts) -> Top:
        scores = network.crossed(vectors(network.users, to_device(users)), items)
        return top(scores[0], rated, k, salts)

    return rank
