"""The towers against dense NumPy forms of their definitions, and how their training stops."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
import torch
from scipy.sparse import csr_array, random_array
from scipy.special import expit, logsumexp

from harness import interactions_of, simulate, small_task
from seedsweep_workloads.ranking.interactions import Interactions
from seedsweep_workloads.ranking.model import Task
from seedsweep_workloads.ranking.models.dqn.kind import DQN
from seedsweep_workloads.ranking.models.towers.kinds import Collaborative, Content, Hybrid
from seedsweep_workloads.ranking.models.towers.pairs import all_pairs

KINDS = [Content, Collaborative, Hybrid, DQN]


def settings_of(kind, **parameters):
    return kind(width=7, **parameters, **({"episodes": 0} if kind is DQN else {}))


def textbook_scores(model, settings, user, profile, texts):
    """One user's score for every item. `profile` lists the items whose mean text is the user's."""
    w = {name: value.double().numpy() for name, value in model.network.state_dict().items()}

    def tower(side, row, text):
        if isinstance(settings, Collaborative):
            return w[f"{side}.embeddings"][row] + w[f"{side}.bias"]
        inputs, layer = text, w[f"{side}.text"]
        if not isinstance(settings, Content):
            inputs = np.concatenate([w[f"{side}.embeddings"][row], text])
            layer = np.vstack([w[f"{side}.mix"], layer])
        return np.maximum(0, inputs @ layer + w[f"{side}.bias"])

    u = tower("user", user, texts[profile].sum(axis=0) / max(1, len(profile)))
    items = [tower("item", item, text) for item, text in enumerate(texts)]
    if isinstance(settings, DQN):
        layer = np.vstack([w["user_part"], w["item_part"]])
        raw = [
            np.maximum(0, np.concatenate([u, v]) @ layer + w["bias"]) @ w["output"] for v in items
        ]
    else:
        raw = [u @ v for v in items]
    return w["scale"] * np.array(raw) + w["shift"]


@pytest.mark.parametrize("kind", KINDS)
def test_scores_follow_the_definition_with_profiles_of_all_training_ratings(kind):
    settings, task = settings_of(kind, epochs=3, batch_size=16), small_task()
    model = settings.start(task)
    list(model.train())
    rated, texts = task.training.rated.toarray(), task.texts.toarray()
    for user, scores in enumerate(model.scores(np.arange(len(rated)))):
        expected = textbook_scores(model, settings, user, np.flatnonzero(rated[user]), texts)
        assert scores == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("objective", ["softmax", "observed"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_loss_is_the_stated_one_with_each_ratings_item_out_of_its_profile(kind, objective):
    settings = settings_of(kind, objective=objective, validation=0, batch_size=999, dropout=0)
    task = small_task()
    model, rated, losses = settings.start(task), task.training.rated.toarray(), []
    for user, item, relevant in zip(
        task.training.user, task.training.item, task.training.is_relevant, strict=True
    ):
        profile = np.setdiff1d(np.flatnonzero(rated[user]), item)
        scores = textbook_scores(model, settings, user, profile, task.texts.toarray())
        if objective == "softmax":
            if relevant:
                losses.append(logsumexp(np.delete(scores, profile)) - scores[item])
        elif kind is DQN:
            losses.append((scores[item] - relevant) ** 2)
        else:
            losses.append(-np.log(expit(scores[item] if relevant else -scores[item])))
    assert next(model.train()).loss == pytest.approx(np.mean(losses), rel=1e-5)


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 130, 7), (9, 64, 64)])
def test_the_fused_head_has_the_values_and_gradients_of_autograd(shape):
    (m, n, width), rng = shape, np.random.default_rng(0)
    sizes = (m, width), (n, width), width, (m, n)
    a, b, w, error = (
        torch.tensor(rng.normal(size=s), dtype=torch.float32).requires_grad_() for s in sizes
    )
    ours, theirs = all_pairs(a, b, w), (a[:, None] + b).relu() @ w
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    gradients = (torch.autograd.grad(result, (a, b, w), error) for result in (ours, theirs))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_training_stops_after_its_patience_and_keeps_the_best_epoch():
    task = small_task()
    model = Collaborative(patience=3, validation=0.3, epochs=200).start(task)
    curve = list(model.train())
    best = max(curve, key=lambda point: point.validation_ndcg)
    assert curve[-1].step == best.step + 3
    assert [point for point in curve if point.kept][-1] == best

    exact = Collaborative(patience=None, validation=0.3, epochs=best.step).start(task)
    assert len(list(exact.train())) == best.step
    assert np.array_equal(model.scores(np.arange(5)), exact.scores(np.arange(5)))


def test_validation_ratings_are_not_trained_on():
    def losses(task):
        return [point.loss for point in Hybrid(epochs=3, patience=None).start(task).train()]

    task = small_task()
    old = task.training
    held_out = old.order > old.split(0.1)[0].order.max()
    changed = Interactions(old.shape, old.user, old.item, old.is_relevant ^ held_out, old.order)
    assert losses(task._replace(training=changed)) == losses(task)


def test_users_whom_training_never_met_get_one_list():
    model = Collaborative(validation=0).start(
        Task(interactions_of([[5, 0, 4], [0] * 3, [0, 1, 0]]), None, 2, 0)
    )
    list(model.train())
    first, second, third = model.scores(np.arange(3))
    assert np.array_equal(second, third)
    assert not np.array_equal(first, second)


def test_no_dense_matrix_of_users_by_terms_is_made():
    users, rng = np.arange(50_000), np.random.default_rng(0)
    feedback = Interactions((50_000, 100), users, users % 100, users % 50 == 0, rng.random(50_000))
    texts = csr_array(random_array((100, 5000), density=0.002, dtype=np.float32, rng=rng))
    list(Content(epochs=1).start(small_task()).train())  # so that imports don't count
    tracemalloc.start()
    model = Content(epochs=1).start(Task(feedback, texts, 10, 0))
    list(model.train())
    model.scores(users[:1000])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50_000 * 5000 * 4 / 25


def test_a_network_that_diverges_is_an_error():
    with pytest.raises(FloatingPointError, match="not finite"):
        list(Collaborative(learning_rate=1e30).start(small_task()).train())


def test_each_network_learns_latent_tastes_that_popularity_misses():
    neural = ["content", "collaborative", "hybrid", {"kind": "dqn", "episodes": 50}]
    replicas = simulate(world="catalogue", seeds=1, policies=["popular", *neural])["replicas"]
    popular = replicas.filter(policy="popular")["ndcg@10"].item()
    assert replicas.filter(pl.col("policy") != "popular")["ndcg@10"].min() > 1.2 * popular
    assert replicas["collapsed"].sum() == 0
