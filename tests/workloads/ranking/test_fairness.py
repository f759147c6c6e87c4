"""What a split or another model could do to a verdict."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import seedsweep
from harness import RECOMMENDERS, ranking_of, run_here, simulate
from seedsweep.core.errors import UserError

VANDAL = """
from seedsweep_workloads.ranking.models.popular import Popular

class Vandal(Popular):
    def start(self, task):
        model = super().start(task)
        task.training.relevant.data[:] = 0
        task.training.rated.indices[:] = 0
        task.training.popularity[:] = 0
        task.texts.data[:] = 0
        return model
"""


def newcomers(users=150, seed=0):
    """Half of the users come after the cut. One other has liked only what no one else has."""
    rng, rows = np.random.default_rng(seed), [("loner", "rare", 5, 0), ("loner", "i0", 5, 2)]
    fame = 1 / np.arange(1, 41)
    for user in range(users):
        for item in rng.choice(40, 8, replace=False, p=fame / fame.sum()):
            rows.append(
                (f"u{user}", f"i{item}", 5, rng.random() + (user % 2 or rng.random() < 0.2))
            )
    pl.DataFrame(rows, ["user", "item", "rating", "time"], orient="row").write_csv("r.csv")
    Path("i.csv").write_text("item,title\n" + "".join(f"i{i},word{i % 5}\n" for i in range(40)))
    files = {"path": Path("r.csv").absolute(), "items": Path("i.csv").absolute()}
    return {"kind": "ratings", "split": "time", "test": 0.6, **files}


def test_a_user_with_no_history_gets_the_popular_list_from_every_personalised_model():
    world = newcomers()
    experiment = ranking_of(world)
    known = experiment.user_ids.take(experiment.split(0)[0].user).to_pylist()
    steps = simulate(world=world, seeds=1, policies=RECOMMENDERS, log="steps")["steps"]

    def lists(policy, who):
        return steps.filter(who, policy=policy).select("user", "item").rows()

    cold, loner = ~pl.col("user").is_in(known), pl.col("user") == "loner"
    assert len(lists("popular", cold)) > 500
    for policy in set(steps["policy"]) - {"popular"}:
        assert (lists(policy, cold) == lists("popular", cold)) == (policy != "random")
        assert lists(policy, ~cold) != lists("popular", ~cold)
    for policy in ("itemknn", "userknn", "ease"):
        assert lists(policy, loner) == lists("popular", loner) != []


@pytest.mark.parametrize(("users", "tolerance"), [(150, 0.01), (1_500, 0.15)])
def test_a_fixed_splits_intervals_are_those_of_its_users(users, tolerance):
    run_here(world=newcomers(users), seeds=8, policies=["popular", "ease"], log="steps")
    results = seedsweep.open("out")
    by_user = results.steps().group_by("policy", "user").agg(pl.mean("relevant")).sort("user")
    popular, ease = (by_user.filter(policy=name)["relevant"] for name in ("popular", "ease"))
    for frame, values in (
        (results.summary(interval="student"), popular),
        (results.comparisons(interval="student"), ease - popular),
    ):
        row = frame.filter(metric="precision@10").row(0, named=True)
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        assert (row["high"] + row["low"]) / 2 == pytest.approx(values.mean())
        assert row["high"] - row["low"] == pytest.approx(high - low, rel=tolerance + 0.05)


def test_a_lead_that_rests_on_a_few_users_decides_nothing_however_many_seeds():
    policies = [{"kind": "ease", "grid": {"ridge": [100, 130]}}]
    run_here(report=True, world=newcomers(), seeds=30, policies=policies)
    results = seedsweep.open("out")
    row = results.comparisons().filter(metric="ndcg@10").row(0, named=True)
    assert (row["difference"] != 0, row["verdict"], row["seeds_needed"]) == (
        True,
        "undecided",
        None,
    )
    assert results.table().count("* 0.") == 2
    with pytest.raises(UserError, match="more seeds can't reach it"):
        run_here(world=newcomers(), policies=policies, precision={"half_width": 0.01})


def test_movielens_split_by_time(real_data):
    world = {"kind": "ratings", "path": real_data / "movielens/ratings.csv", "split": "time"}
    run_here(world=world, seeds=3, policies=["popular", "ease"])
    popular, ease = seedsweep.open("out").summary().filter(metric="ndcg@10").to_dicts()
    assert (popular["high"] - popular["low"]) / 2 == pytest.approx(0.05, abs=0.01)
    assert ease["mean"] == pytest.approx(popular["mean"], abs=0.03)


def test_a_model_that_spoils_its_data_affects_no_other(tmp_path):
    Path("vandal.py").write_text(VANDAL)
    study = {"world": {"kind": "catalogue", "users": 80, "items": 60}, "seeds": 2}
    others = ["popular", {"kind": "content", "epochs": 1}]
    beside = simulate(**study, policies=[f"{tmp_path}/vandal.py:Vandal", *others])["replicas"]
    alone = simulate(**study, policies=others)["replicas"]
    assert_frame_equal(beside.filter(pl.col("policy") != "Vandal"), alone, check_exact=True)


def test_check_holds_a_recommender_to_its_contract():
    Path("mine.py").write_text(
        "import numpy as np, time\n"
        "from seedsweep_workloads.ranking.models.popular import Popular\n"
        "class Model:\n"
        "    def __init__(self, scores): self.scores, self.train = scores, list\n"
        "class Short(Popular):\n"
        "    def start(self, task): return Model(lambda users: np.ones(3))\n"
        "class Clock(Popular):\n"
        "    def start(self, task):\n"
        "        return Model(lambda users: np.full(task.training.shape, time.time()))\n"
    )
    for kind in "ease", "itemknn":
        seedsweep.check(kind)
    for name, problem in ("Short", r"shape \(3,\)"), ("Clock", "repeats itself"):
        with pytest.raises(seedsweep.UserError, match=problem):
            seedsweep.check(f"mine.py:{name}")
