"""`seedsweep table`."""

import csv
import io
import json
import re
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from scipy import stats

from harness import read_table, run_here
from seedsweep.cli.commands import main
from seedsweep.presentation.numbers import format_interval

NAMES = ["<script>", "a_b & 5%", "[red]x", "=1+1", "*a|b* \\c"]
STUDY = {
    "world": {"kind": "linear", "dim": 3},
    "rounds": 300,
    "seeds": 12,
    "features": ["raw", "polynomial"],
    "policies": [
        "random",
        *({"kind": "linucb", "name": n, "alpha": i} for i, n in enumerate(NAMES, 1)),
    ],
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    run_here(folder := tmp_path_factory.mktemp("views"), **STUDY)
    return folder


def table(*arguments):
    result = CliRunner().invoke(main, ["table", *map(str, arguments)], catch_exceptions=False)
    return result.output


def test_names_stay_text_in_the_terminal_and_in_markdown(out):
    assert all(f"\n{name}  " in table(out) for name in NAMES)
    page = MarkdownIt("commonmark").enable("table").parse(table(out, "--format", "markdown"))
    texts = [
        [(part.type, part.content) for part in token.children] for token in page if token.children
    ]
    assert all([("text", name)] in texts for name in NAMES)


def test_names_stay_text_in_latex(out):
    latex = table(out, "--format", "latex")
    for name in (r"\textless{}script\textgreater{}", r"a\_b \& 5\%", "{[}red]x", "=1+1"):
        assert f"\n{name} & " in latex
    assert "\n{*}a\\textbar{}b{*} \\textbackslash{}c & " in latex
    assert latex.isascii()
    assert latex.count(r"\toprule") == latex.count(r"\bottomrule") == 3


def test_names_stay_text_in_a_spreadsheet(out):
    for name, options in ("summary", []), ("comparisons", ["--compare", "policies"]):
        text = table(out, "--format", "csv", *options)
        assert text == (out / f"{name}.csv").read_text()
        policies = {row["policy"] for row in csv.DictReader(io.StringIO(text))}
        assert policies - {"random"} == {*NAMES[:3], "'=1+1", NAMES[4]}


def test_another_metric_level_and_baseline_are_worked_out_from_the_stored_replicas(out):
    how = ["--metric", "Regret", "--level", "99%", "--baseline", "=1+1", "--format", "json"]
    how += ["--interval", "student"]
    found = json.loads(table(out, *how))
    replicas = read_table(out, "replicas").filter(features="raw")
    own, base = (replicas.filter(policy=name)["regret"] for name in ("random", "=1+1"))
    for rows, interval in (
        (found["summary"], stats.ttest_1samp(own, 0).confidence_interval(0.99)),
        (found["comparisons"], stats.ttest_rel(own, base).confidence_interval(1 - 0.01 / 10)),
    ):
        assert (rows[0]["low"], rows[0]["high"]) == pytest.approx(interval)
    assert found["comparisons"][0]["verdict"] == "worse"
    best = {row["policy"] for row in found["best"]}
    assert "<script>" in best
    assert "random" not in best


def test_feature_sets_are_compared_in_the_same_way(out):
    how = "--compare", "features", "--format", "json", "--interval", "student"
    found = json.loads(table(out, *how))["comparisons"]
    row = next(row for row in found if row["policy"] == "[red]x")
    own, base = (
        read_table(out, "replicas").filter(policy="[red]x", features=name)["accuracy"]
        for name in ("polynomial", "raw")
    )
    assert (row["low"], row["high"]) == pytest.approx(
        stats.ttest_rel(own, base).confidence_interval(1 - 0.05 / 6)
    )
    assert re.search(
        r"random +raw +0 on every seed +identical", table(out, "--baseline", "polynomial")
    )


def test_the_bootstrap_and_a_margin_are_options(out):
    text = table(out, "--interval", "bootstrap", "--margin", 0.9)
    assert re.search(r"0\.\d+ \[0\.\d+, 0\.\d+]", text)
    assert "bootstrap-t" in text
    assert "equivalent" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metric", "regert"], "Did you mean 'regret'?"),
        (["--baseline", "rando"], "Did you mean 'random'?"),
        (["--baseline", "raw", "--compare", "policies"], "'raw' is no policy"),
        (["--level", "0.05"], "such as 0.95"),
        (["--level", "100"], "such as 0.95"),
    ],
)
def test_a_mistake_is_named(out, arguments, message):
    assert message in table(out, *arguments)


def test_feature_sets_with_worlds_of_their_own_are_never_paired():
    world = {"kind": "routes", "truth": "fitted", "hide": ["income", "age", "wind", "sex"]}
    run_here(world=world, rounds=20, seeds=2, features=["raw", "interactions"], policies="ucb")
    assert "can't be compared" in table("out", "--compare", "features")


def test_one_seed_and_missing_seeds_are_labelled():
    study = {"world": "linear", "rounds": 50, "seeds": 1, "policies": ["random", "ucb"]}
    run_here(**study)
    assert re.search(r"ucb +[-+][\d.]+ \(one seed\) +undecided", table("out"))
    assert "One seed gives no interval" in table("out")

    run_here(**study | {"seeds": 3})
    run_here(**study | {"seeds": 5, "policies": ["random"]})
    before = set(Path("out/replicas").iterdir())
    run_here(**study | {"seeds": 5, "policies": ["random", "ucb", "linucb"]})
    for file in set(Path("out/replicas").iterdir()) - before:
        if set(pl.read_parquet(file)["seed"]) & {4}:
            file.unlink()
    text = table("out")
    assert re.search(r"ucb +[-+].* \(n = 3\) +undecided", text)
    assert re.search(r"linucb +no finished seed in common", text)
    assert "PARTIAL RESULTS" in text


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.53217, 0.52793, 0.53641, 8), "0.5322 ± 0.0042"),
        ((2649.3, 2619.6, 2679.0, 8), "2,649 ± 30"),
        ((0.5, 0.49004, 0.50996, 8), "0.500 ± 0.010"),
        ((2.0, 1.9, 2.43, 8), "2.00 [1.90, 2.43]"),
        ((0.5, None, None, 1), "0.5000 (one seed)"),
        ((0.0, None, None, 8), "0 (no spread)"),
        ((1.5, float("-inf"), float("inf"), 2), "1.500 (too few seeds)"),
    ],
)
def test_digits_follow_the_width_and_no_width_is_never_shown_as_certainty(numbers, text):
    assert format_interval(*numbers) == text


def test_the_default_interval_of_a_share_stays_within_0_and_1():
    run_here(world="linear", rounds=50, seeds=2, policies=["random", "ucb", "linucb"])
    options = "--format", "csv", "--metric", "accuracy", "--level", "0.999", "--interval"
    default, student = (
        pl.read_csv(io.StringIO(table("out", *options, method))) for method in ("hall", "student")
    )
    assert student["low"].min() < 0 == default["low"].min()
    assert student["high"].max() > 1 == default["high"].max()


def test_a_policy_that_a_few_seeds_lead_astray_is_pointed_out():
    policies = ["random", {"kind": "ucb", "name": "greedy", "c": 0}]
    world = {"kind": "table", "path": Path("t.csv").absolute(), "label": "y"}
    Path("t.csv").write_text("x,y\n" + "1,a\n" * 830 + "2,b\n" * 170)
    run_here(world=world, seeds=60, policies=policies)
    accuracy = read_table("out", "replicas").filter(policy="greedy")["accuracy"]
    assert 0 < (accuracy < 0.5).sum() < 10  # those that locked on to the wrong arm
    assert "A few seeds lie far from the rest for greedy, so" in table(
        "out", "--interval", "student"
    )
