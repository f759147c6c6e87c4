from pathlib import Path

import polars as pl
import pytest
from matplotlib.figure import Figure

import seedsweep
from harness import read_table, run_here
from seedsweep.analysis import reading
from seedsweep.analysis.effects import effects
from seedsweep.analysis.study import Analysis
from seedsweep.presentation.charts import effect_charts
from seedsweep.storage.folder import Folder


def test_curves_are_the_moments_of_the_first_seeds(monkeypatch):
    monkeypatch.setattr(reading, "CURVE_SEEDS", 5)
    monkeypatch.setattr(reading, "_MAX_PENDING_ROWS", 10)
    for seeds in (2, 4, 7):
        run_here(world="linear", rounds=400, seeds=seeds, policies=["ucb", "random"], log="steps")
    analysis = Analysis(Folder("out"), Folder("out").read_manifest())
    accuracy, regret = reading.read_curves(analysis.folder, analysis.manifest)
    steps = read_table("out", "steps").filter(pl.col("seed") < 5, policy="ucb")
    for found, first, value in (accuracy, 145, pl.mean("best")), (regret, 1, pl.sum("regret")):
        each = (
            steps.filter(pl.col("round").is_between(first, 160)).group_by("seed").agg(y=value)["y"]
        )
        row = found.filter(policy="ucb", x=160).select("n", "mean", "std", "skewness").row(0)
        assert row == pytest.approx((5, each.mean(), each.std(), each.skew()))


def test_a_parameters_effect_is_averaged_over_the_rest_of_its_grid_and_never_over_worlds():
    grid = {"alpha": [1, 0.1], "ridge": [1, 5]}
    world = {"kind": "linear", "grid": {"dim": [2, 3]}}
    run_here(world=world, rounds=50, seeds=4, policies=[{"kind": "linucb", "grid": grid}])
    dim, alpha, _ = effects(Analysis(Folder("out"), Folder("out").read_manifest()))
    assert (alpha.values, alpha.averaged, dim.parameter) == ([0.1, 1], ["ridge"], "dim")
    low = read_table("out", "replicas").filter(pl.col("policy").str.contains("alpha=0.1"))
    for world in ("linear(dim=2)", "linear(dim=3)"):
        row = alpha.rows.filter(line=world, x=0).select("n", "mean").row(0)
        assert row == pytest.approx((4, low.filter(world=world)["accuracy"].mean()))


def test_a_saved_figure_says_what_it_averages_and_joins_no_data_sets_by_a_line():
    for name in "ab":
        Path(f"{name}.csv").write_text("x,y\n" + "1,p\n2,q\n3,q\n" * 20)
    files = [Path(f"{name}.csv").absolute() for name in "ab"]
    policy = {"kind": "linucb", "grid": {"alpha": [1, 0.1], "ridge": [1, 5]}}
    run_here(
        world={"kind": "table", "label": "y", "grid": {"path": files}}, seeds=3, policies=policy
    )
    styles = []
    for chart in effect_charts(Analysis(Folder("out"), Folder("out").read_manifest())):
        chart.draw(axes := Figure().add_subplot())
        styles.append({line.get_linestyle() != "None" for line in axes.lines})
    assert styles == [{False}, {True}, {True}]
    seedsweep.open("out").report(figures="paper")
    assert "Averaged over ridge." in next(Path("paper").glob("*linucb-alpha.svg")).read_text()


def test_an_effects_lines_are_always_in_the_same_order():
    """The order decides their colours, and which are drawn if there are too many."""
    world = {"kind": "linear", "grid": {"dim": [*range(2, 10)]}}
    run_here(world=world, rounds=5, seeds=2, policies={"kind": "ucb", "grid": {"c": [1, 2]}})
    _, effect = effects(Analysis(Folder("out"), Folder("out").read_manifest()))
    assert effect.rows["line"].to_list() == [f"linear(dim={dim})" for dim in range(2, 10)] * 2
