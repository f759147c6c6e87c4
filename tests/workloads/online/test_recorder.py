import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from harness import KEYS, POLICIES, plan_of, simulate, tables_of
from seedsweep.core.shards import Shard
from seedsweep.core.tables import Rows
from seedsweep_workloads.online.worlds.linear import LinearEnvironment


@pytest.mark.parametrize("rounds", [1, 7, 101, 4096, 4999])
def test_metrics_and_curves_are_recomputed_from_the_steps(rounds):
    world = {"kind": "routes", "feedback": "score"}
    tables = simulate(world=world, rounds=rounds, seeds=2, policies=POLICIES, log="steps")
    steps, final = tables["steps"], pl.col("round") > rounds - math.ceil(rounds / 10)

    recomputed = steps.group_by(KEYS, maintain_order=True).agg(
        accuracy=pl.col("best").mean(),
        regret=pl.col("regret").sum(),
        reward=pl.col("reward").mean(),
        final_accuracy=pl.col("best").filter(final).mean(),
        final_reward=pl.col("reward").filter(final).mean(),
    )
    assert_frame_equal(tables["replicas"], recomputed, rel_tol=1e-12)

    assert steps["round"].to_list() == list(range(1, rounds + 1)) * 10
    for key, curve in tables["curves"].group_by(KEYS):
        log = steps.filter(**dict(zip(KEYS, key, strict=True)))
        ends = curve["round"].to_numpy()
        assert (len(ends), ends[-1]) == (min(rounds, 100), rounds)
        assert curve["regret"].to_numpy() == pytest.approx(
            log["regret"].cum_sum().to_numpy()[ends - 1]
        )
        for column, source in (("reward", "reward"), ("accuracy", "best")):
            windows = np.split(log[source].to_numpy(), ends[:-1])
            assert curve[column].to_numpy() == pytest.approx([window.mean() for window in windows])


def test_the_steps_agree_with_the_worlds_truth():
    world = {"kind": "linear", "dim": 4, "arms": 3}
    steps = simulate(world=world, rounds=5000, seeds=1, policies=["linucb"], log="steps")["steps"]
    environment = LinearEnvironment(4, 3)
    raw, rewards, _ = map(np.concatenate, zip(*environment.draws(0, 5000), strict=True))
    truth, chosen = (
        raw @ environment.truths(range(1))[0],
        (np.arange(5000), steps["arm"].cast(int).to_numpy()),
    )

    assert np.array_equal(steps["reward"], rewards[chosen])
    assert steps["regret"].to_numpy() == pytest.approx(truth.max(axis=1) - truth[chosen])
    assert np.array_equal(steps["best"], truth.argmax(axis=1) == chosen[1])


@pytest.mark.parametrize(
    ("truth", "accuracy"), [([0.5, 0.5, 0.5], 1.0), ([0.5, np.nan, 0.5], None)]
)
def test_tied_arms_all_count_as_best_and_nan_is_never_a_result(monkeypatch, truth, accuracy):
    monkeypatch.setattr(LinearEnvironment, "truths", lambda self, seeds: np.array([[truth]]))
    plan = plan_of(
        world={"kind": "linear", "dim": 1, "arms": 3}, rounds=50, seeds=1, policies="ucb"
    )
    if accuracy is None:
        with pytest.raises(FloatingPointError, match="'regret' is nan"):
            tables_of(plan)
    else:
        assert tables_of(plan)["replicas"].select("accuracy", "regret").row(0) == (accuracy, 0)


@pytest.mark.parametrize("world", ["linear", "engagement"])
def test_short_replicas_share_a_batch_of_rows_that_holds_what_each_gives_alone(world):
    plan = plan_of(world=world, rounds=130, seeds=20, policies=["linucb"])
    cells = tuple(plan.estimates)
    events = plan.experiments[world].run(cells, plan.seeds)
    batches = [each for each in events if isinstance(each, Rows) and each.table == "replicas"]
    assert [each.seeds.tolist() for each in batches] == [[*range(20)]]
    alone = tables_of(plan, [Shard(cells, range(seed, seed + 1)) for seed in plan.seeds])
    for table, rows in tables_of(plan).items():
        assert_frame_equal(rows, alone[table], check_exact=True)
