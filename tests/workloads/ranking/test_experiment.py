"""The promises of a ranking study: one fair split, no leak, and the same numbers every time."""

import pickle
import random
from dataclasses import replace
from pathlib import Path

import networkx
import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

from harness import KEYS, RECOMMENDERS, plan_of, ranking_of, simulate, tables_of
from seedsweep.core.errors import UserError
from seedsweep.core.shards import Shard

WORLD = {"kind": "catalogue", "users": 80, "items": 60, "ratings": 12}
STUDY = {"world": WORLD, "seeds": 2, "k": 5, "policies": RECOMMENDERS, "log": "steps"}


def pairs(interactions):
    return set(zip(interactions.user.tolist(), interactions.item.tolist(), strict=True))


def file_of(rows, header="user,item,rating,time"):
    Path("r.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return {"kind": "ratings", "path": Path("r.csv").absolute()}


@pytest.fixture(scope="module")
def together():
    return simulate(**STUDY)


def test_a_replica_alone_equals_itself_in_a_shard_of_everything(together):
    plan = plan_of(**STUDY | {"policies": RECOMMENDERS[::-1]})
    alone = tables_of(plan, [Shard((cell,), range(1, 2)) for cell in plan.estimates])
    for table in ("replicas", "curves", "steps"):
        assert_frame_equal(alone[table], together[table].filter(seed=1), check_exact=True)


def test_no_global_random_state_is_read_or_changed_and_logging_changes_nothing(together):
    def states():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return pickle.dumps((random.getstate(), numpy_state, torch.get_rng_state().tolist()))

    torch.manual_seed(99)
    before = states()
    assert simulate(**STUDY | {"log": "curves"})["replicas"].equals(together["replicas"])
    assert states() == before


def test_changing_the_test_ratings_changes_no_list(together):
    plan = plan_of(**STUDY)
    experiment = plan.experiments["catalogue"]
    everything, test = experiment.interactions, pairs(experiment.split(0)[1])
    is_test = np.array(
        [pair in test for pair in zip(everything.user, everything.item, strict=True)]
    )
    experiment.interactions = replace(everything, is_relevant=everything.is_relevant | is_test)
    changed = tables_of(plan, [Shard(tuple(plan.estimates), range(1))])

    assert changed["curves"].equals(together["curves"].filter(seed=0))
    # These two draw as they score, so their draws shift with the users who are scored.
    before = together["steps"].filter(pl.col("policy").is_in(["random", "userknn"]).not_(), seed=0)
    after = changed["steps"].join(
        before, on=[*KEYS, "user", "rank"], how="semi", maintain_order="left"
    )
    assert after["relevant"].sum() > before["relevant"].sum()
    assert_frame_equal(after.drop("relevant"), before.drop("relevant"), rel_tol=1e-5, abs_tol=1e-5)


def test_every_model_meets_one_split_and_never_offers_a_training_item(together):
    experiment = ranking_of(WORLD)
    users, items = experiment.user_ids.to_pylist(), experiment.item_ids.to_pylist()
    for (seed,), steps in together["steps"].group_by("seed"):
        training, test = experiment.split(seed)
        offered = [(users.index(u), items.index(i)) for u, i in steps.select("user", "item").rows()]
        assert pairs(training).isdisjoint(offered)
        relevant = set(zip(*test.relevant.nonzero(), strict=True))
        assert steps["relevant"].to_list() == [pair in relevant for pair in offered]
        assert len(steps) == len(RECOMMENDERS) * 5 * len({user for user, _ in relevant})
    assert pairs(experiment.split(0)[1]) != pairs(experiment.split(1)[1])


def test_lists_are_ordered_and_give_the_precision(together):
    lists = together["steps"].group_by(*KEYS, "user").agg(pl.col("score").diff().max())
    assert lists["score"].max() <= 0
    found = together["steps"].group_by(KEYS, maintain_order=True).agg(pl.mean("relevant"))
    assert found["relevant"].to_numpy() == pytest.approx(
        together["replicas"]["precision@5"].to_numpy()
    )


@pytest.mark.parametrize("split", ["random", "time"])
def test_a_repeated_pair_never_lands_in_both_parts(split):
    rng = np.random.default_rng(0)
    rows = [(*rng.integers(15, size=2), 5, time) for time in range(400)]
    experiment = ranking_of(file_of(rows) | {"split": split})
    distinct = len({row[:2] for row in rows})
    for seed in range(5):
        training, test = experiment.split(seed)
        assert pairs(training).isdisjoint(pairs(test))
        assert (len(training.user) + len(test.user), len(test.user)) == (
            distinct,
            round(distinct / 5),
        )


def test_a_split_by_time_tests_on_the_future_and_keeps_a_moment_together():
    times = [9, 1, 2, 8, 3, 4, 7, 7, 5, 6]
    world = file_of((user, 0, 5, time) for user, time in enumerate(times))
    for seed in range(3):
        _, test = ranking_of(world | {"split": "time", "test": 0.3}).split(seed)
        assert test.user.tolist() == [0, 3]


@pytest.mark.parametrize("core", [2, 3, 4])
def test_the_core_is_that_of_the_graph_of_ratings(core):
    rng = np.random.default_rng(core)
    edges = {(f"u{u}", f"i{i}") for u, i in rng.integers(60, size=(100 * core - 40, 2))}
    experiment = ranking_of(file_of((*edge, 5, 0) for edge in edges) | {"core": core})
    users, items = experiment.user_ids.to_pylist(), experiment.item_ids.to_pylist()
    kept = {frozenset((users[u], items[i])) for u, i in pairs(experiment.interactions)}
    assert kept == set(map(frozenset, networkx.k_core(networkx.Graph(edges), core).edges))
    assert f"{len(edges) - len(kept)} ratings left out by the {core}-core" in experiment.about.notes


@pytest.mark.parametrize(
    ("world", "study", "message"),
    [
        ({"core": 3}, {}, "nothing is left of r.csv, with 10 ratings .* 3-core"),
        ({"relevant": 6}, {}, "r.csv run from 1 to 5, so none is 6 or more"),
        ({"test": 0.01}, {}, "r.csv has 0 test ratings .* no user to score"),
        ({"split": "time"}, {}, "r.csv has 2 test ratings and none is relevant"),
        ({"test": 0.5}, {"seeds": 100}, r"under seed [1-9]\d*, the split of r.csv"),
        ({"relevant": 1}, {"policies": "content"}, "needs item texts"),
        ({"relevant": 1}, {"policies": "dqn"}, "needs item texts"),
        ({}, {"rounds": 5}, "unknown key 'rounds'"),
    ],
)
def test_a_study_that_could_measure_nothing_is_refused_before_it_runs(world, study, message):
    file = file_of((user, user % 2, 5 if user < 4 else 1, user) for user in range(10))
    with pytest.raises(UserError, match=f"study.yaml, line 1: .*{message}"):
        plan_of(**{"world": file | world, "seeds": 1, "policies": "popular"} | study)


def test_a_baseline_too_large_for_the_catalogue_says_so_before_the_run():
    world = file_of((n, n, 5, 0) for n in range(20_000))
    with pytest.raises(UserError, match=r"ease .* needs 3.\d GB .* 'core: 5'"):
        plan_of(world=world, policies=["popular", "itemknn", "userknn", "collaborative", "ease"])


def test_the_fingerprint_follows_the_files_content_and_the_settings():
    def fingerprint(rating, **world):
        plan = plan_of(world=file_of((n, 0, rating, 0) for n in range(9)) | world, policies="ease")
        return next(iter(plan.estimates)).fingerprint

    assert len({fingerprint(5), fingerprint(5), fingerprint(4), fingerprint(5, test=0.5)}) == 3
