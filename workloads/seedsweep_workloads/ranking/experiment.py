"""Running ranking cells: each seed's split is made once, and every model meets it."""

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
from seedsweep_workloads.ranking.cold import with_popular_fallback
from seedsweep_workloads.ranking.evaluation import SCORES_AT_ONCE, Evaluation, Lists
from seedsweep_workloads.ranking.feedback import Feedback
from seedsweep_workloads.ranking.model import Alone, Check, Recommender, Shape, Stack, Task

_CURVE = pa.schema(
    {
        "unit": pa.string(),
        "step": pa.int64(),
        "loss": pa.float64(),
        "validation_ndcg": pa.float64(),
        "kept": pa.bool_(),
    }
)
_TRAINING_SHARE = 0.8  # of a replica's length on the progress bar

StartStack = Callable[[Recommender, Sequence[Task]], Stack]


@dataclass
class RankingExperiment(Experiment):
    source: str  # what messages call the data
    feedback: Feedback
    texts: Sparse | None
    user_ids: pa.Array
    item_ids: pa.Array
    shape: Shape
    shuffled: bool
    test_share: float
    k: int
    about: About

    features = ("raw",)
    memory_advice = "Leave this model out, or shrink the data with 'core: 5' in the world."

    def __post_init__(self) -> None:
        self.facts = {"k": self.k}
        # The limit is there to stop a model whose needs outgrow its data.
        self.memory_limit = max(self.memory_limit, 500 * self.shape.ratings)

    def split(self, seed: int) -> tuple[Feedback, Feedback]:
        """Training and test ratings. Which are which doesn't depend on their values."""
        feedback = self.feedback
        if self.shuffled:
            order = stream(seed, "split").permutation(len(feedback.user))
            feedback = replace(feedback, order=order.astype(np.float64))
        elif seed >= TUNING:  # every reported seed has the same test ratings, so tuning has none
            feedback, _ = feedback.split(self.test_share)
        return feedback.split(self.test_share)

    def check(self, seeds: range) -> None:
        # Only data with very few relevant ratings can be unlucky under one seed and not another.
        share = max(self.test_share, 1 - self.test_share)
        if self.shuffled and share ** self.feedback.is_relevant.sum() < 1e-18:
            return
        for seed in seeds if self.shuffled else seeds[:1]:
            training, test = self.split(seed)
            for part, name, lack in (
                (test, "test", "user to score"),
                (training, "training", "model"),
            ):
                if not part.is_relevant.any():
                    raise UserError(
                        f"under seed {seed}, the split of {self.source} has "
                        f"{count(len(part.user), name + ' rating')} and none is relevant, which "
                        f"leaves no {lack}. Add data, or change 'test', 'relevant' or 'split'.",
                        "test",
                    )

    def estimate(self, cell: Cell) -> Estimate:
        assert isinstance(cell.parameters, Recommender)
        shape, cost = self.shape, cell.parameters.cost(self.shape)
        pairs = shape.scored * shape.items
        seconds = 0.01 + cost.seconds + 2e-7 * shape.ratings + 2e-9 * pairs
        memory = cost.memory + 100 * shape.ratings + 12 * min(pairs, SCORES_AT_ONCE)
        disk = (500 if self.shuffled else 4_000) + cell.logs_steps * 8 * self.k * shape.scored
        return Estimate(seconds, memory, disk)

    def run(self, cells: Sequence[Cell], seeds: range) -> Iterator[Rows | Progress]:
        return self.run_in_stacks(cells, seeds, 1, _start_alone)

    def run_in_stacks(
        self, cells: Sequence[Cell], seeds: range, stack: int, start_stack: StartStack
    ) -> Iterator[Rows | Progress]:
        """Runs the cells as `run` does, with up to `stack` seeds of each trained together."""
        for start in range(0, len(seeds), stack):
            tasks, evaluations = [], []
            for seed in seeds[start : start + stack]:
                training, test = self.split(seed)
                tasks.append(Task(training, self.texts, self.k, seed))
                evaluations.append(Evaluation(training, test, self.k, seed))
            for cell in cells:
                with seeded_unless_built_in(cell.parameters, tasks[0].seed, 0):
                    for event in self._replicas(cell, tasks, evaluations, start_stack):
                        if isinstance(event, Progress):
                            event = Progress(event.share / len(cells) / len(seeds))
                        yield event

    def _replicas(
        self,
        cell: Cell,
        tasks: Sequence[Task],
        evaluations: Sequence[Evaluation],
        start_stack: StartStack,
    ) -> Iterator[Rows | Progress]:
        """Trains and scores the cell under each task. Its progress counts 1 for each."""
        assert isinstance(cell.parameters, Recommender)
        # A model has its own copy of the data, so that whatever it changes reaches no other.
        models = start_stack(cell.parameters, copy.deepcopy(tasks))
        curves = [list[Check]() for _ in tasks]
        for number, check in models.train():
            curves[number].append(check)
            yield Progress(_TRAINING_SHARE * check.share)
        for task, evaluation, curve, rank in zip(
            tasks, evaluations, curves, models.rankers(), strict=True
        ):
            if rows := [check._asdict() for check in curve]:
                yield Rows("curves", cell, task.seed, pa.RecordBatch.from_pylist(rows, _CURVE))
            hits, flat, left = [], [], 1 - _TRAINING_SHARE * sum(check.share for check in curve)
            for lists in evaluation.lists(
                with_popular_fallback(rank, cell.parameters, task.training)
            ):
                hits.append(lists.hits)
                flat.append(lists.top.is_flat)
                if cell.logs_steps:
                    yield Rows("steps", cell, task.seed, self._steps(lists))
                yield Progress(left * len(lists.users) / len(evaluation.users))
            every_hit = np.concatenate(hits)
            if not self.shuffled:
                yield Rows(
                    "groups", cell, task.seed, pa.record_batch(evaluation.by_group(every_hit))
                )
            report = evaluation.report(every_hit, np.concatenate(flat))
            yield Rows.of_replica(cell, task.seed, report)

    def _steps(self, lists: Lists) -> pa.RecordBatch:
        filled = lists.top.items >= 0
        row, place = filled.nonzero()
        return pa.record_batch(
            {
                "user": self.user_ids.take(lists.users[row]),
                "rank": place + 1,
                "item": self.item_ids.take(lists.top.items[filled]),
                "score": lists.top.scores[filled],
                "relevant": lists.hits[filled],
            }
        )


def _start_alone(recommender: Recommender, tasks: Sequence[Task]) -> Stack:
    (task,) = tasks
    return Alone(recommender.start(task))
