"""Training towers on ratings, and stopping when a part of those that was held out stops gaining."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Integers, Singles
from seedsweep_workloads.numerics.denormals import without_denormals
from seedsweep_workloads.ranking.feedback import Feedback
from seedsweep_workloads.ranking.model import Check, Model, Task
from seedsweep_workloads.ranking.models.towers.network import Profiles, TwoTowers
from seedsweep_workloads.ranking.models.towers.settings import Towers
from seedsweep_workloads.ranking.models.towers.validation import Stopping, TrainValidationSplit
from seedsweep_workloads.ranking.top import by_scores

Stage = tuple[int, list[float]]  # how far training has come, and the losses since the last stage


class Optimiser:
    """Adam. Of an embedding table it moves only the batch's rows, so the table's size is free."""

    def __init__(self, network: TwoTowers, learning_rate: float) -> None:
        tables = [network.user.embeddings, network.item.embeddings]
        rest = [p for p in network.parameters() if not any(p is table for table in tables)]
        self._parts: tuple[torch.optim.Optimizer, ...] = (
            torch.optim.SparseAdam(tables, learning_rate),
            torch.optim.Adam(rest, learning_rate, fused=True),
        )

    def descend(self, loss: Tensor) -> float:
        if not math.isfinite(value := loss.item()):
            raise FloatingPointError("the loss is not finite; try a lower learning rate")
        with without_denormals():
            loss.backward()
            for part in self._parts:
                part.step()
                part.zero_grad()
        return value


class TowerModel(Model):
    architecture = TwoTowers

    def __init__(self, settings: Towers, task: Task) -> None:
        torch.set_num_threads(1)  # the split of a product among threads changes its last bits
        self._settings, self._task, self._course = (
            settings,
            task,
            TrainValidationSplit(settings, task),
        )
        self._fitted = self._course.fitted
        self._profiles = self._profiles_of(self._fitted)
        self.network = self._course.untrained(self.architecture)

    def train(self) -> Iterator[Check]:
        yield from self._checks()
        self._profiles = self._profiles_of(self._task.training)
        self._scores = self._scorer()

    def scores(self, users: Integers) -> Singles:
        return self._scores(users)

    def _checks(self) -> Iterator[Check]:
        return self._keeping_the_best("epoch", self._epochs(), self._settings.epochs)

    def _profiles_of(self, feedback: Feedback) -> Profiles | None:
        texts = self._task.texts
        return (
            Profiles(feedback, texts) if self._settings.uses_texts and texts is not None else None
        )

    @torch.no_grad()
    def _scorer(self) -> Callable[[Integers], Singles]:
        items = self.network.items(np.arange(self._fitted.shape[1]), self._profiles)

        @torch.no_grad()
        def scores(users: Integers) -> Singles:
            vectors = self.network.users(users, self._profiles)
            return self.network.crossed(vectors, items).numpy()

        return scores

    def _keeping_the_best(self, unit: str, stages: Iterator[Stage], most: int) -> Iterator[Check]:
        """Leaves the network with its best stage's weights, or without patience, its last."""
        patience, weights = self._settings.patience, self.network.state_dict()
        kept: dict[str, Tensor] = {}
        stopping = Stopping(patience, unit, most)
        for step, losses in stages:
            ndcg = self._course.validation.ndcg(by_scores(self._scorer()))
            check = stopping.check(step, math.fsum(losses), len(losses), ndcg)
            if patience and check.kept:
                kept.clear()
                kept = {name: value.clone() for name, value in weights.items()}
            yield check
            if stopping.is_over:
                break
        if kept:
            self.network.load_state_dict(kept)

    def _epochs(self) -> Iterator[Stage]:
        optimiser = Optimiser(self.network, self._settings.learning_rate)
        examples, size = self._course.examples, self._settings.batch_size
        for epoch in range(self._settings.epochs):
            rng = stream(self._task.seed, "epoch", epoch)
            batches = np.split(rng.permutation(examples), range(size, len(examples), size))
            yield epoch + 1, [optimiser.descend(self._loss(rows, rng)) for rows in batches]

    def _loss(self, rows: Integers, rng: np.random.Generator) -> Tensor:
        """A rating's own item is left out of the profile, as a test item will be."""
        user, item = self._fitted.user[rows], self._fitted.item[rows]
        network, count, catalogue = self.network, len(rows), self._fitted.shape[1]
        own = csr_array(
            (np.ones(count, np.float32), item, np.arange(count + 1)), (count, catalogue)
        )
        users = self._dropped(network.users(user, self._profiles, own), rng)
        if self._settings.objective == "observed":
            scores = network.paired(users, network.items(item, self._profiles))
            return self._observed_loss(scores, torch.tensor(self._fitted.is_relevant[rows]).float())

        # Sampled softmax: each rating's item against one uniform sample that the batch shares,
        # less the items that its user has rated, which are never ranked for them.
        others = rng.choice(catalogue, min(self._settings.negatives, catalogue), replace=False)
        items = self._dropped(network.items(np.concatenate([item, others]), self._profiles), rng)
        rivals = network.crossed(users, items[count:])
        rivals[self._fitted.rated[user][:, others].nonzero()] = -math.inf
        logits = torch.cat([network.paired(users, items[:count])[:, None], rivals], dim=1)
        return functional.cross_entropy(logits, torch.zeros(count, dtype=torch.int64))

    def _observed_loss(self, scores: Tensor, is_relevant: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(scores, is_relevant)

    def _dropped(self, vectors: Tensor, rng: np.random.Generator) -> Tensor:
        """Dropout, from the seed's stream and not PyTorch's global one."""
        rate = self._settings.dropout
        stays = rng.random(vectors.shape, np.float32) >= rate
        return vectors * torch.as_tensor(stays / np.float32(1 - rate)) if rate else vectors
