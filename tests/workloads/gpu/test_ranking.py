from functools import partial

import numpy as np
import pytest
import torch
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.sparse import csr_array

from harness import simulate, small_task, tables_of
from seedsweep.core.shards import Shard
from seedsweep_workloads.gpu import adam
from seedsweep_workloads.gpu.device import to_device
from seedsweep_workloads.gpu.ranking.epochs import Epochs
from seedsweep_workloads.gpu.ranking.sparse import SparseRows
from seedsweep_workloads.gpu.ranking.top_k import top_k
from seedsweep_workloads.gpu.ranking.training import TowerStack
from seedsweep_workloads.ranking import top_k as on_cpu
from seedsweep_workloads.ranking.models.towers.kinds import Collaborative
from strict_gpu import Graph, on_gpu

WORLD = {"kind": "catalogue", "users": 30, "items": 24, "ratings": 8}
# With every item a negative and no dropout, the two devices have no draw that differs.
ALIKE = {"width": 6, "batch_size": 32, "epochs": 4, "dropout": 0, "validation": 0.3, "patience": 1}
EPISODES = {
    "episodes": 6, "steps": 3, "candidates": 5, "episode_batch_size": 4, "train_every": 2,
    "target_every": 5, "episode_learning_rate": 0.01, "epochs": 1, "patience": 3,
}  # fmt: skip


@pytest.mark.parametrize(
    "policy",
    [
        {"kind": "collaborative", "learning_rate": 0.03},
        {"kind": "content", "objective": "observed", "patience": None, "epochs": 2},
        {"kind": "hybrid", "learning_rate": 0.03},
        {"kind": "dqn", **EPISODES},
        {"kind": "dqn", **EPISODES, "objective": "observed", "double": False, "validation": 0},
    ],
    ids=lambda policy: f"{policy['kind']}-{policy.get('objective', 'softmax')}",
)
def test_a_stack_learns_stops_and_ranks_as_the_cpu_does_for_each_seed(policy, monkeypatch):
    # Some gradients are zero but for rounding, which the usual ε would let Adam make steps of.
    monkeypatch.setattr(adam, "EPSILON", 1e-3)
    for name in "Adam", "SparseAdam":
        monkeypatch.setattr(torch.optim, name, partial(getattr(torch.optim, name), eps=1e-3))
    study = {"world": WORLD, "seeds": 3, "k": 4, "policies": [ALIKE | policy], "log": "steps"}
    (plan, found), expected = on_gpu(**study), simulate(**study)
    assert [cell.device for cell in plan.estimates] == ["cuda"]
    assert Graph.replays
    for name, table in expected.items():
        assert_frame_equal(found[name], table, rel_tol=1e-4, abs_tol=1e-4)
    if policy["kind"] == "collaborative":
        assert found["curves"]["seed"].value_counts()["count"].n_unique() > 1  # they stop apart


def test_no_replica_depends_on_the_others_in_its_stack():
    policy = ALIKE | EPISODES | {"kind": "dqn", "dropout": 0.3, "negatives": 7, "episodes": 4}
    plan, tables = on_gpu(world=WORLD, seeds=3, policies=[policy], log="steps")
    alone = tables_of(plan, [Shard(tuple(plan.estimates), range(1, 2))])
    for name, table in tables.items():
        assert_frame_equal(table.filter(seed=1), alone[name], check_exact=True)


def test_negatives_and_dropout_are_drawn_evenly_and_anew_for_each_update():
    stack = TowerStack(Collaborative(width=50, dropout=0.25, negatives=5), [small_task()], 1)
    epochs, counts, dropped = Epochs(stack.network, stack._splits), np.zeros(25), []
    for _ in range(100):
        (negatives,) = epochs._negatives().tolist()
        assert len(set(negatives)) == 5
        counts[negatives] += 1
        dropped.append(
            epochs._dropout(to_device(np.ones((1, 3, 50))), "users' dropout").cpu().numpy()
        )
        epochs.optimiser.steps += 1
    assert stats.chisquare(counts).pvalue > 0.001
    assert np.unique(dropped) == pytest.approx([0, 1 / 0.75])
    assert np.mean(dropped) == pytest.approx(1, abs=0.02)
    assert np.mean(np.diff(dropped, axis=0) == 0) == pytest.approx(0.75**2 + 0.25**2, abs=0.02)


def test_a_loss_that_is_not_finite_is_an_error():
    stack = TowerStack(Collaborative(learning_rate=1e30, batch_size=8, epochs=1), [small_task()], 2)
    with pytest.raises(FloatingPointError, match="lower learning rate"):
        list(stack.train())


@pytest.mark.parametrize("k", [1, 5, 40])
def test_lists_are_the_cpus_down_to_the_order_of_ties(k):
    rng = np.random.default_rng(k)
    scores = rng.choice(np.float32([-2.5, -1e-3, -0.0, 0.0, 1e-3, 7]), (12, 30))
    scores[0], scores[1] = 3, -np.abs(scores[1]) - 1
    rated = csr_array(rng.random((12, 30)) < np.linspace(0, 1, 12)[:, None])
    tie_seeds = rng.integers(2**64, size=12, dtype=np.uint64)
    found = top_k(to_device(scores), rated, k, tie_seeds)
    for own, theirs in zip(found, on_cpu.top_k(scores, rated, k, tie_seeds), strict=True):
        assert np.array_equal(own, theirs)


def test_sparse_rows_of_any_length_become_dense():
    rng = np.random.default_rng(0)
    values = rng.random((9, 200))
    is_entry = rng.random((9, 200)) < np.linspace(0, 1, 9)[:, None]
    matrix = np.where(is_entry, values, 0).astype(np.float32)
    rows, (ids, others) = SparseRows(csr_array(matrix)), rng.integers(9, size=(2, 3, 15))
    factors = rng.choice(np.float32([0, -1, 2]), ids.shape)
    found = rows.dense(to_device(ids))
    rows.add(found, to_device(others), to_device(factors))
    assert np.array_equal(found.cpu(), matrix[ids] + factors[..., None] * matrix[others])
