"""Running ranking cells. Each seed's split is made once, and every model is given it."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from seedsweep.interface import (
    TUNING,
    About,
    Cell,
    Estimate,
    Experiment,
    Progress,
    Rows,
    UserError,
    count,
    stream,
)
from seedsweep_workloads.numerics.seeding import seeded_unless_built_in
from seedsweep_workloads.numerics.sparse import Sparse
from seedsweep_workloads.ranking.cold_start import with_popular_fallback
from seedsweep_workloads.ranking.evaluation import SCORES_AT_ONCE, Evaluation, RankedBatch
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.model import (
    CurvePoint,
    DataSize,
    ModelStack,
    Recommender,
    SingleModel,
    Task,
)
from seedsweep_workloads.ranking.top_k import Ranker

_CURVE_SCHEMA = pa.schema(
    {
        "unit": pa.string(),
        "step": pa.int64(),
        "loss": pa.float64(),
        "validation_ndcg": pa.float64(),
        "kept": pa.bool_(),
    }
)
_TRAINING_SHARE = 0.8  # of a replica's length on the progress bar

StartStack = Callable[[Recommender, Sequence[Task]], ModelStack]


@dataclass
class RankingExperiment(Experiment):
    """A prepared data set of ratings, on which recommenders are trained and scored."""

    source: str  # what messages call the data
    interactions: Interactions
    texts: Sparse | None
    user_ids: pa.Array
    item_ids: pa.Array
    size: DataSize
    is_split_at_random: bool  # or else by time, in the same way under every seed
    test_share: float
    k: int
    about: About

    features = ("raw",)
    memory_advice = "Leave this model out, or shrink the data with 'core: 5' in the world."

    def __post_init__(self) -> None:
        self.facts = {"k": self.k}
        # The limit is there to stop a model whose needs outgrow its data.
        self.memory_limit = max(self.memory_limit, 500 * self.size.ratings)

    def split(self, seed: int) -> tuple[Interactions, Interactions]:
        """Returns the training and test ratings. No rating's value decides which it is."""
        interactions = self.interactions
        if self.is_split_at_random:
            order = stream(seed, "split").permutation(len(interactions.user))
            interactions = replace(interactions, order=order.astype(np.float64))
        elif seed >= TUNING:
            # Every reported seed is tested on the latest ratings, so tuning mustn't see them.
            interactions, _ = interactions.split(self.test_share)
        return interactions.split(self.test_share)

    def check(self, seeds: range) -> None:
        if not self.is_split_at_random:
            seeds = seeds[:1]
        else:
            # With many relevant ratings, no random split will put them all on one side.
            larger_share = max(self.test_share, 1 - self.test_share)
            if larger_share ** self.interactions.is_relevant.sum() < 1e-18:
                return
        for seed in seeds:
            training, test = self.split(seed)
            self._require_relevant(test, "test", seed, "no user to score")
            self._require_relevant(training, "training", seed, "no model")

    def estimate(self, cell: Cell) -> Estimate:
        assert isinstance(cell.parameters, Recommender)
        size = self.size
        cost = cell.parameters.cost(size)
        scores = size.scored_users * size.items
        seconds = 0.01 + cost.seconds + 2e-7 * size.ratings + 2e-9 * scores
        memory = cost.memory + 100 * size.ratings + 12 * min(scores, SCORES_AT_ONCE)
        disk = 500 if self.is_split_at_random else 4_000
        if cell.logs_steps:
            disk += 8 * self.k * size.scored_users
        return Estimate(seconds, memory, disk)

    def run(self, cells: Sequence[Cell], seeds: range) -> Iterator[Rows | Progress]:
        return self.run_in_stacks(cells, seeds, 1, _start_single_model)

    def run_in_stacks(
        self, cells: Sequence[Cell], seeds: range, stack_size: int, start_stack: StartStack
    ) -> Iterator[Rows | Progress]:
        """Runs the cells as `run` does, with up to `stack_size` seeds of each trained together."""
        for start in range(0, len(seeds), stack_size):
            tasks = []
            evaluations = []
            for seed in seeds[start : start + stack_size]:
                training, test = self.split(seed)
                tasks.append(Task(training, self.texts, self.k, seed))
                evaluations.append(Evaluation(training, test, self.k, seed))
            for cell in cells:
                with seeded_unless_built_in(cell.parameters, tasks[0].seed, 0):
                    for event in self._run_stack(cell, tasks, evaluations, start_stack):
                        if isinstance(event, Progress):
                            event = Progress(event.share / len(cells) / len(seeds))
                        yield event

    def _require_relevant(self, part: Interactions, name: str, seed: int, outcome: str) -> None:
        if not part.is_relevant.any():
            raise UserError(
                f"under seed {seed}, the split of {self.source} has "
                f"{count(len(part.user), name + ' rating')} and none is relevant, which "
                f"leaves {outcome}. Add data, or change 'test', 'relevant' or 'split'.",
                "test",
            )

    def _run_stack(
        self,
        cell: Cell,
        tasks: Sequence[Task],
        evaluations: Sequence[Evaluation],
        start_stack: StartStack,
    ) -> Iterator[Rows | Progress]:
        """Trains and scores a replica of the cell for each task. Each one's progress sums to 1."""
        assert isinstance(cell.parameters, Recommender)
        # A model has its own copy of the data, so that whatever it changes reaches no other.
        stack = start_stack(cell.parameters, copy.deepcopy(tasks))
        curves: list[list[CurvePoint]] = [[] for _ in tasks]
        for index, point in stack.train():
            curves[index].append(point)
            yield Progress(_TRAINING_SHARE * point.progress)

        replicas = zip(tasks, evaluations, curves, stack.rankers(), strict=True)
        for task, evaluation, curve, rank in replicas:
            if curve:
                points = [point._asdict() for point in curve]
                batch = pa.RecordBatch.from_pylist(points, _CURVE_SCHEMA)
                yield Rows("curves", cell, task.seed, batch)
            progress_left = 1 - _TRAINING_SHARE * sum(point.progress for point in curve)
            rank = with_popular_fallback(rank, cell.parameters, task.training)
            yield from self._score(cell, task.seed, evaluation, rank, progress_left)

    def _score(
        self, cell: Cell, seed: int, evaluation: Evaluation, rank: Ranker, progress_left: float
    ) -> Iterator[Rows | Progress]:
        """Ranks the catalogue for each test user, and yields the replica's results."""
        hits = []
        is_flat = []
        for batch in evaluation.batches(rank):
            hits.append(batch.hits)
            is_flat.append(batch.top.is_flat)
            if cell.logs_steps:
                yield Rows("steps", cell, seed, self._steps(batch))
            yield Progress(progress_left * len(batch.users) / len(evaluation.users))
        all_hits = np.concatenate(hits)
        if not self.is_split_at_random:
            yield Rows("groups", cell, seed, pa.record_batch(evaluation.by_group(all_hits)))
        yield Rows.of_replica(cell, seed, evaluation.report(all_hits, np.concatenate(is_flat)))

    def _steps(self, batch: RankedBatch) -> pa.RecordBatch:
        """Returns the batch's rows of the `steps` table, one for each item of each list."""
        is_filled = batch.top.items >= 0
        row, position = is_filled.nonzero()
        return pa.record_batch(
            {
                "user": self.user_ids.take(batch.users[row]),
                "rank": position + 1,
                "item": self.item_ids.take(batch.top.items[is_filled]),
                "score": batch.top.scores[is_filled],
                "relevant": batch.hits[is_filled],
            }
        )


def _start_single_model(recommender: Recommender, tasks: Sequence[Task]) -> ModelStack:
    (task,) = tasks
    return SingleModel(recommender.start(task))
