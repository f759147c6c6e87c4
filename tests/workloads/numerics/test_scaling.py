"""A column's form decides nothing: text or digits, a file or a class, sentinel or none."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from harness import experiment_of, simulate
from seedsweep_workloads.numerics.scaling import number_like
from seedsweep_workloads.numerics.variables import encode

MUSHROOMS = """
import numpy as np

class Mushrooms:
    def __init__(self, rng, path: str):
        self.rows = iter(rng.permutation(np.load(path)))
    def draw(self, rng):
        label, *columns = next(self.rows)
        return columns, [1 - label, label]
"""


def scaled(sample):
    return encode([number_like("x", sample)], {"x": sample}, len(sample))[:, 1]


@pytest.mark.parametrize("values", [("no", "yes"), (0, 1), (1, 2), (0, 100)])
def test_two_values_are_zero_and_one_however_they_are_written(values):
    Path("t.csv").write_text("x,y\n" + "{},a\n{},b\n{},b\n".format(*values, values[1]))
    experiment = experiment_of({"kind": "table", "path": Path("t.csv").absolute(), "label": "y"})
    raw, rewards, _ = next(experiment.environments["raw"].draws(0, 3))
    assert raw[:, 1].tolist() == rewards[:, 1].tolist()


def test_mushroom_through_a_class_has_the_tables_regret(real_data, tmp_path):
    rows = pl.read_csv(real_data / "mushroom/agaricus-lepiota.data", has_header=False)
    dummies = [
        column.to_dummies(drop_first=column.n_unique() < 3)
        for column in rows
        if column.n_unique() > 1
    ]
    np.save("rows.npy", np.column_stack(dummies))
    Path("fungi.py").write_text(MUSHROOMS)
    world = {"kind": f"{tmp_path}/fungi.py:Mushrooms", "path": "rows.npy"}
    regret = simulate(world=world, rounds=8_124, seeds=6, policies="linucb")["replicas"]["regret"]
    assert regret.mean() == pytest.approx(62.6, abs=4)


@pytest.mark.parametrize("strays", [[99999], [-999], [999, -999], [99999] * 200, [700, 800, 9e9]])
def test_a_sentinel_leaves_the_other_rows_learnable(strays):
    x = np.random.default_rng(0).normal(size=2_000).round(3)
    x[: len(strays)] = strays
    pl.DataFrame({"x": x, "y": np.where(x > 0, "a", "b")}).write_csv("t.csv")
    world = {"kind": "table", "path": Path("t.csv").absolute(), "label": "y"}
    assert f"with {len(strays)} outlier" in " ".join(experiment_of(world).about.notes)
    least = 0.97 if len(strays) < 10 else 0.85
    assert simulate(world=world, seeds=5, policies="linucb")["replicas"]["accuracy"].mean() > least


@pytest.mark.parametrize("seed", range(10))
def test_an_ordinary_column_is_standardised_whatever_its_tail_or_units(seed):
    rng = np.random.default_rng(seed)
    draws = rng.normal(size=500), rng.lognormal(0, 1, 500), rng.poisson(0.3, 500) * 1.0
    for sample in (*draws, np.where(rng.random(500) < 0.9, 0, draws[1])):
        expected = (sample - sample.mean()) / sample.std()
        assert scaled(sample * 10.0 ** rng.integers(-200, 200)) == pytest.approx(expected)


def test_an_outlier_is_still_told_from_the_rest():
    found = scaled(np.array([0, 1, 1, 0, 999.0]))
    assert found[0] < found[1] < found[4] == pytest.approx(2 * found[1] - found[0])
