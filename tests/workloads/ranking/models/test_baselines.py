"""Each baseline against its textbook form, and against published results on real data."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from harness import interactions_of, simulate
from seedsweep_workloads.ranking.model import Task
from seedsweep_workloads.ranking.models import ease, neighbours
from seedsweep_workloads.ranking.models.popular import Popular


def ratings_of(users, items, seed=0):
    rng = np.random.default_rng(seed)
    ratings = rng.integers(1, 6, (users, items)) * (rng.random((users, items)) < 0.5)
    ratings[1], ratings[:, 2] = 0, 0
    return ratings


def scores_of(settings, ratings, seed=0):
    return settings.start(Task(interactions_of(ratings), None, 10, seed)).scores(
        np.arange(len(ratings))
    )


def test_popular_counts_relevant_ratings_alone():
    assert scores_of(Popular(), [[5, 3, 4], [4, 1, 0]]).tolist() == [[2, 0, 1]] * 2


@pytest.mark.parametrize("shape", [(12, 30), (30, 12)])
@pytest.mark.parametrize("ridge", [0.5, 100.0])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(shape, ridge, monkeypatch):
    monkeypatch.setattr(ease, "_ROWS_AT_ONCE", 5)
    ratings = ratings_of(*shape)
    x, expected = (ratings >= 4).astype(float), np.empty(shape)
    for item in range(shape[1]):
        rest = np.delete(x, item, axis=1)
        weights = np.linalg.solve(rest.T @ rest + ridge * np.eye(shape[1] - 1), rest.T @ x[:, item])
        expected[:, item] = rest @ weights
    assert scores_of(ease.EASE(ridge=ridge), ratings) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("by_item", [True, False])
@pytest.mark.parametrize(("most", "shrink"), [(100, 0.0), (3, 2.5)])
def test_neighbours_vote_by_their_shrunk_cosine(by_item, most, shrink, monkeypatch):
    monkeypatch.setattr(neighbours, "_PAIRS_AT_ONCE", 40)
    rows = ratings_of(12, 900)  # wide enough that no two similarities tie
    x = (rows >= 4).astype(float)
    similar = np.zeros((12, 12))
    for a, b in np.argwhere(x @ x.T * (1 - np.eye(12))):
        similar[a, b] = x[a] @ x[b] / (np.linalg.norm(x[a]) * np.linalg.norm(x[b]) + shrink)
    for row in similar:
        row[np.argsort(-row)[most:]] = 0
    settings = (neighbours.ItemKNN if by_item else neighbours.UserKNN)(
        neighbours=most, shrink=shrink
    )
    found = scores_of(settings, rows.T if by_item else rows)
    assert found == pytest.approx(x.T @ similar if by_item else similar @ x, abs=1e-5)


def test_tied_neighbours_favour_no_id():
    ratings = [[5, 0, 0, 0, 0, 0], [5] * 6]
    votes = np.array(
        [scores_of(neighbours.ItemKNN(neighbours=2), ratings, s)[0] for s in range(200)]
    )
    assert (np.count_nonzero(votes, axis=1) == 2).all()
    assert stats.chisquare(np.count_nonzero(votes, axis=0)[1:]).pvalue > 0.001


# Precision, recall and NDCG at 10, each as a mean and a standard deviation over five seeds of
# an independent NumPy implementation.
REFERENCES = {
    "movielens/ratings.csv": {
        "random": [(0.0014, 0.0005), (0.0009, 0.0004), (0.0015, 0.0007)],
        "popular": [(0.126, 0.003), (0.102, 0.003), (0.167, 0.003)],
        "ease": [(0.229, 0.004), (0.217, 0.006), (0.315, 0.006)],
    },
    "amazon/All_Beauty_5core.csv": {
        "random": [(0.007, 0.003), (0.031, 0.015), (0.017, 0.009)],
        "popular": [(0.006, 0.001), (0.029, 0.009), (0.017, 0.004)],
        "ease": [(0.019, 0.002), (0.081, 0.008), (0.054, 0.006)],
    },
}


@pytest.mark.parametrize("file", REFERENCES)
def test_baselines_agree_with_independent_results_on_real_data(real_data, file):
    world = {"kind": "ratings", "path": real_data / file}
    replicas = simulate(world=world, seeds=10, policies=list(REFERENCES[file]))["replicas"]
    for policy, figures in REFERENCES[file].items():
        ours = replicas.filter(pl.col("policy") == policy)
        for metric, (mean, std) in zip(["precision", "recall", "ndcg"], figures, strict=True):
            values = ours[f"{metric}@10"]
            error = np.sqrt(std**2 / 5 + values.var() / 10)
            assert abs(values.mean() - mean) < 3 * error, (policy, metric)
