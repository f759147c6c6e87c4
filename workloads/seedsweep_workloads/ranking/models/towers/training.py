"""Training two towers on ratings, with early stopping."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from seedsweep.interface import stream
from seedsweep_workloads.numerics.arrays import Integers, Singles
from seedsweep_workloads.numerics.denormals import without_denormals
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.model import CurvePoint, Model, Task
from seedsweep_workloads.ranking.models.towers.network import Profiles, TwoTowers
from seedsweep_workloads.ranking.models.towers.settings import TowerSettings
from seedsweep_workloads.ranking.models.towers.validation import EarlyStopping, TrainValidationSplit
from seedsweep_workloads.ranking.top_k import ranker_from


class Stage(NamedTuple):
    """The training between one validation check and the next."""

    step: int  # the epochs or episodes that are done by its end
    losses: list[float]  # of each of its updates


class Optimiser:
    """Adam, which moves only a batch's rows of the embeddings, so their number costs no time."""

    def __init__(self, network: TwoTowers, learning_rate: float) -> None:
        tables = [network.user.embeddings, network.item.embeddings]
        dense = [p for p in network.parameters() if not any(p is table for table in tables)]
        self._optimisers: tuple[torch.optim.Optimizer, ...] = (
            torch.optim.SparseAdam(tables, learning_rate),
            torch.optim.Adam(dense, learning_rate, fused=True),
        )

    def step(self, loss: Tensor) -> float:
        """Takes one gradient step on the loss, and returns its value."""
        value = loss.item()
        if not math.isfinite(value):
            raise FloatingPointError("the loss is not finite; try a lower learning rate")
        with without_denormals():
            loss.backward()
            for optimiser in self._optimisers:
                optimiser.step()
                optimiser.zero_grad()
        return value


class TowerModel(Model):
    """One replica of `content`, `collaborative` or `hybrid`."""

    architecture = TwoTowers

    def __init__(self, settings: TowerSettings, task: Task) -> None:
        torch.set_num_threads(1)  # the split of a product among threads changes its last bits
        self._settings = settings
        self._task = task
        self._split = TrainValidationSplit(settings, task)
        self._profiles = self._profiles_of(self._split.train)
        self.network = self._split.initial_network(self.architecture)

    def train(self) -> Iterator[CurvePoint]:
        yield from self._fit()
        # From here on, a user's profile has their validation ratings too.
        self._profiles = self._profiles_of(self._task.training)
        self._scores = self._scorer()

    def scores(self, users: Integers) -> Singles:
        return self._scores(users)

    def _fit(self) -> Iterator[CurvePoint]:
        return self._with_early_stopping(self._epochs(), "epoch", self._settings.epochs)

    def _profiles_of(self, interactions: Interactions) -> Profiles | None:
        if self._settings.uses_texts and self._task.texts is not None:
            return Profiles(interactions, self._task.texts)
        return None

    @torch.no_grad()
    def _scorer(self) -> Callable[[Integers], Singles]:
        """Returns a `scores` function for the present weights. It computes item vectors once."""
        items = self.network.item_vectors(np.arange(self._split.train.shape[1]), self._profiles)

        @torch.no_grad()
        def scores(users: Integers) -> Singles:
            vectors = self.network.user_vectors(users, self._profiles)
            return self.network.score_all(vectors, items).numpy()

        return scores

    def _with_early_stopping(
        self, stages: Iterator[Stage], unit: str, max_steps: int
    ) -> Iterator[CurvePoint]:
        """Runs the stages with a check after each, and then restores the best one's weights."""
        patience = self._settings.patience
        stopping = EarlyStopping(patience, unit, max_steps)
        best: dict[str, Tensor] = {}
        for step, losses in stages:
            ndcg = self._split.validation.ndcg(ranker_from(self._scorer()))
            point = stopping.record(step, math.fsum(losses), len(losses), ndcg)
            if patience and point.kept:
                best.clear()  # so that two copies are never held
                best = {name: value.clone() for name, value in self.network.state_dict().items()}
            yield point
            if stopping.should_stop:
                break
        if best:
            self.network.load_state_dict(best)

    def _epochs(self) -> Iterator[Stage]:
        optimiser = Optimiser(self.network, self._settings.learning_rate)
        examples = self._split.examples
        size = self._settings.batch_size
        for epoch in range(self._settings.epochs):
            rng = stream(self._task.seed, "epoch", epoch)
            batches = np.split(rng.permutation(examples), range(size, len(examples), size))
            yield Stage(epoch + 1, [optimiser.step(self._loss(rows, rng)) for rows in batches])

    def _loss(self, rows: Integers, rng: np.random.Generator) -> Tensor:
        """Returns the mean loss of these rows of the ratings."""
        network, train = self.network, self._split.train
        user, item = train.user[rows], train.item[rows]
        size = len(rows)
        catalogue = train.shape[1]

        # A rating's own item is left out of the user's profile, as a test item will be.
        own_items = csr_array(
            (np.ones(size, np.float32), item, np.arange(size + 1)), (size, catalogue)
        )
        users = self._dropout(network.user_vectors(user, self._profiles, own_items), rng)
        if self._settings.objective == "observed":
            scores = network.score_pairs(users, network.item_vectors(item, self._profiles))
            return self._observed_loss(scores, torch.tensor(train.is_relevant[rows]).float())

        # Sampled softmax: each rating's item against one uniform sample that the batch shares,
        # less the items that its user has rated, which are never ranked for them.
        negatives = rng.choice(catalogue, min(self._settings.negatives, catalogue), replace=False)
        items = network.item_vectors(np.concatenate([item, negatives]), self._profiles)
        items = self._dropout(items, rng)
        negative_scores = network.score_all(users, items[size:])
        negative_scores[train.rated[user][:, negatives].nonzero()] = -math.inf
        positive_scores = network.score_pairs(users, items[:size])
        logits = torch.cat([positive_scores[:, None], negative_scores], dim=1)
        return functional.cross_entropy(logits, torch.zeros(size, dtype=torch.int64))

    def _observed_loss(self, scores: Tensor, is_relevant: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(scores, is_relevant)

    def _dropout(self, vectors: Tensor, rng: np.random.Generator) -> Tensor:
        """Applies dropout, with draws from the seed's stream and not PyTorch's global one."""
        rate = self._settings.dropout
        # Drawn at a rate of 0 too, so that the rate doesn't change which negatives are drawn.
        is_kept = rng.random(vectors.shape, np.float32) >= rate
        if not rate:
            return vectors
        return vectors * torch.as_tensor(is_kept / np.float32(1 - rate))
