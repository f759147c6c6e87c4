from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from harness import experiment_of, plan_of, simulate, tables_of


@pytest.fixture
def world(tmp_path):
    Path("rows.csv").write_text("n,parity\n" + "".join(f"{n},{n % 2}\n" for n in range(3000)))
    return {"kind": "table", "path": tmp_path / "rows.csv", "label": "parity"}


def visits(world, seed, rounds=None):
    experiment = experiment_of(world, rounds)
    blocks = experiment.environments["raw"].draws(seed, experiment.rounds)
    raw, rewards, _ = map(np.concatenate, zip(*blocks, strict=True))
    rows = np.rint(raw[:, 1] * np.arange(3000).std() + 1499.5).astype(int)
    assert np.array_equal(rewards, np.eye(2)[rows % 2])
    return rows.tolist()


def test_each_seed_visits_every_row_once_in_its_own_order(world):
    first, second = visits(world, 0), visits(world, 1)
    assert sorted(first) == sorted(second) == list(range(3000))
    assert first != second
    assert visits(world, 0, rounds=10) == first[:10]


def test_more_rounds_than_rows_make_fresh_passes_and_say_so(world):
    passes = np.reshape(visits(world, 0, rounds=9000), (3, 3000))
    assert np.array_equal(np.sort(passes), np.tile(np.arange(3000), (3, 1)))
    assert len(set(map(tuple, passes))) == 3
    caveats = " ".join(experiment_of(world, 9000).about.caveats)
    assert "On this data set" in caveats
    assert "rows repeat" in caveats


@pytest.mark.parametrize(
    ("file", "label", "columns", "mean", "deviation"),
    [
        ("shuttle/shuttle.trn", -1, 10, 2649, 61),
        ("mushroom/agaricus-lepiota.data", 1, 112, 62.6, 2.1),
    ],
)
def test_linucb_agrees_with_an_independent_implementation(
    real_data, file, label, columns, mean, deviation
):
    world = {"kind": "table", "path": real_data / file, "header": False, "label": label}
    plan = plan_of(world=world, seeds=20, policies="linucb")
    regret = tables_of(plan)["replicas"]["regret"]
    assert plan.experiments["table"].about.details["feature_columns"] == {"raw": columns}
    assert (
        stats.ttest_ind_from_stats(regret.mean(), regret.std(), 20, mean, deviation, 20).pvalue
        > 0.01
    )


def test_swissmetro_runs_as_it_is(real_data):
    world = {"kind": "table", "path": real_data / "swissmetro/swissmetro.dat", "label": "CHOICE"}
    world |= {"drop": ["ID", "GROUP"], "exclude_labels": [0]}
    tables = simulate(world=world, seeds=1, policies=["linucb", "ucb"], log="steps")
    assert tables["steps"]["round"].max() == 10_719
    assert set(tables["steps"]["arm"]) == {"1", "2", "3"}
    linucb, ucb = tables["replicas"]["accuracy"]
    assert linucb > ucb + 0.05
