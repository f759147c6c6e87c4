"""What every recommender must do, for `seedsweep check`."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import csr_array

from seedsweep.interface import PREPARATION, stream
from seedsweep_workloads.numerics.arrays import Singles
from seedsweep_workloads.numerics.seeding import ADVICE, seeded_unless_built_in
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.model import Recommender, Task


def clauses(recommender: Recommender) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yields each clause of the contract, with a function that raises if it is broken."""

    def scores(seed: int = 0) -> Singles:
        task = _made_up_task(seed)
        users, items = task.training.shape
        with seeded_unless_built_in(recommender, seed, 0):
            model = recommender.start(task)
            list(model.train())
            found = np.asarray(model.scores(np.arange(users)))
        if found.shape != (users, items):
            raise ValueError(f"its scores have the shape {found.shape}, not {(users, items)}")
        if np.isnan(found).any():
            raise ValueError("some of its scores are NaN")
        return found

    def repeats_itself() -> None:
        first = scores()
        scores(seed=1)  # whatever this leaves behind mustn't matter
        if not np.array_equal(first, scores()):
            raise ValueError(f"two runs of one seed give other scores. {ADVICE}")

    yield "gives each user a score for each item", scores
    yield "repeats itself under one seed, whatever ran before", repeats_itself


def _made_up_task(seed: int, users: int = 60, items: int = 40, terms: int = 12) -> Task:
    rng = stream(PREPARATION, "contract", seed)
    user, item = (rng.random((users, items)) < 0.3).nonzero()
    is_relevant = rng.random(len(user)) < 0.6
    training = Interactions((users, items), user, item, is_relevant, order=rng.random(len(user)))
    texts = csr_array(rng.random((items, terms), np.float32))
    return Task(training, texts, k=10, seed=seed)
