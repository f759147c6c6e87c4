import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import ndcg_score

from harness import interactions_of, ranking_of
from seedsweep_workloads.ranking.evaluation import Evaluation
from seedsweep_workloads.ranking.top_k import ranker_from


def evaluate(scores, seen, held_out, k=10, seed=0):
    """The lists and the metrics. The two matrices hold ratings, with 0 for none."""
    evaluation = Evaluation(interactions_of(seen), interactions_of(held_out), k, seed)
    rank = ranker_from(lambda users: np.array(scores, np.float32)[users])
    batches = list(evaluation.batches(rank))
    items = np.concatenate([batch.top.items for batch in batches])
    hits = np.concatenate([batch.hits for batch in batches])
    is_flat = np.concatenate([batch.top.is_flat for batch in batches])
    return items, evaluation.report(hits, is_flat)


def one_hot(rows, columns, width=20, rating=5):
    matrix = np.zeros((rows, width))
    matrix[:, columns] = rating
    return matrix


def test_one_relevant_item_ranked_first():
    _, found = evaluate([-np.arange(20)], one_hot(1, []), one_hot(1, [0]))
    assert (found["precision@10"], found["recall@10"], found["ndcg@10"]) == (0.1, 1, 1)


def test_more_relevant_items_than_places():
    _, found = evaluate([-np.arange(20)], one_hot(1, []), one_hot(1, range(16)))
    assert (found["precision@10"], found["recall@10"], found["ndcg@10"]) == (1, 10 / 16, 1)


@pytest.mark.parametrize("seed", range(8))
def test_lists_and_metrics_agree_with_a_full_sort_and_with_scikit_learn(seed, monkeypatch):
    monkeypatch.setattr("seedsweep_workloads.ranking.evaluation.SCORES_AT_ONCE", 500)
    rng = np.random.default_rng(seed)
    k, ratings = int(rng.integers(1, 15)), rng.integers(1, 6, (40, 70))
    side = rng.choice(3, ratings.shape, p=[0.75, 0.2, 0.05])
    seen, held_out = ratings * (side == 1), ratings * (side == 2)
    scores = rng.normal(size=ratings.shape).astype(np.float32)
    items, found = evaluate(scores, seen, held_out, k)

    scored = (held_out >= 4).any(axis=1)
    truth, masked = held_out[scored] >= 4, np.where(seen > 0, -99, scores)[scored]
    assert np.array_equal(items, np.argsort(-masked)[:, :k])
    hits = np.take_along_axis(truth, items, axis=1).sum(axis=1)
    assert found[f"ndcg@{k}"] == pytest.approx(ndcg_score(truth, masked, k=k))
    assert found[f"precision@{k}"] == pytest.approx(hits.mean() / k)
    assert found[f"recall@{k}"] == pytest.approx((hits / truth.sum(axis=1)).mean())
    assert (found["users_scored"], found["users_left_out"]) == (scored.sum(), (~scored).sum())
    assert found["users_left_out"] > 0


def test_users_without_a_relevant_test_item_or_a_history_are_counted():
    seen = [[1, 0, 0], [0, 0, 0], [5, 0, 0], [5, 0, 0]]
    held_out = [[0, 5, 0], [0, 5, 0], [0, 2, 0], [0, 0, 0]]
    _, found = evaluate([[0, 2, 1]] * 4, seen, held_out)
    assert (found["users_scored"], found["users_cold"], found["users_left_out"]) == (2, 1, 2)
    assert found["ndcg@10"] == 1


def test_a_list_is_short_rather_than_filled_with_rated_items():
    items, found = evaluate([[9, 1, 2]], [[1, 0, 0]], [[0, 0, 5]], k=4)
    assert items.tolist() == [[2, 1, -1, -1]]
    assert (found["precision@4"], found["recall@4"]) == (0.25, 1)


def test_tied_scores_favour_no_id_at_any_rank_for_any_user():
    scores = np.zeros((6000, 20))
    scores[:, 7] = 1
    items, _ = evaluate(scores, one_hot(6000, [3]), one_hot(6000, [0]), k=5)
    assert (items[:, 0] == 7).all()
    for rank in range(1, 5):
        counts = np.bincount(items[:, rank], minlength=20)
        assert counts[[3, 7]].tolist() == [0, 0]
        assert stats.chisquare(np.delete(counts, [3, 7])).pvalue > 0.001
    other, _ = evaluate(scores, one_hot(6000, [3]), one_hot(6000, [0]), k=5, seed=1)
    assert (other[:, 1] == items[:, 1]).mean() < 0.1


@pytest.mark.parametrize(
    ("scores", "history", "collapsed"),
    [
        (np.zeros(20), 5, True),
        (3 + 2e-7 * np.arange(20) % 1e-6, 5, True),
        (np.minimum(0, 15 - np.arange(20)), 5, True),  # most of a ReLU tower is dead
        (np.maximum(0, np.arange(20) - 15), 5, False),  # few items stand out, as in sparse data
        (1e-9 * np.arange(20), 5, False),
        (np.zeros(20), 0, False),  # there was nothing to learn from
    ],
)
def test_constant_scores_are_reported_as_a_collapse(scores, history, collapsed):
    _, found = evaluate([scores] * 3, one_hot(3, [1], rating=history), one_hot(3, [0]))
    assert found["collapsed"] == collapsed


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_score_that_is_not_finite_is_an_error(value):
    with pytest.raises(FloatingPointError, match="not finite"):
        evaluate([[0, value, 1]], [[0, 0, 0]], [[5, 0, 0]])


def test_the_perfect_row_has_the_reference_figures_on_movielens(real_data):
    experiment = ranking_of({"kind": "ratings", "path": real_data / "movielens/ratings.csv"})
    expected = {"ndcg@10": 1, "precision@10": 0.703, "recall@10": 0.778}
    assert experiment.about.references[0].values["raw"] == pytest.approx(expected, abs=0.02)
