import importlib
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import seedsweep
from harness import read_table, run_here

STUDY = {"world": "linear", "rounds": 50, "seeds": 3, "policies": ["ucb", "random"], "log": "steps"}


def test_results_are_the_folders_files_as_frames():
    run_here(**STUDY)
    results = seedsweep.open(Path("out"))
    assert_frame_equal(results.summary(), pl.read_csv("out/summary.csv"))
    assert_frame_equal(
        results.comparisons().drop("seeds_needed"), pl.read_csv("out/comparisons.csv")
    )
    assert_frame_equal(results.replicas(), read_table("out", "replicas"))
    assert_frame_equal(results.curves(), read_table("out", "curves"))
    assert_frame_equal(results.steps(seed=2), read_table("out", "steps").filter(seed=2))
    wider, usual = (results.summary(level=p).filter(metric="regret") for p in (0.99, 0.95))
    assert (wider["high"] > usual["high"]).all()
    assert "ucb" in repr(results)
    assert set(results.curves(seed=[0, 2])["seed"]) == {0, 2}
    for call, message in (
        (lambda: results.summary(interval="bootstrapp"), "unknown interval"),
        (lambda: results.table(margin={"regret": 1}), "one number above 0"),
        (lambda: results.curves(policy="ubc"), "Did you mean 'ucb'"),
        (lambda: results.curves(polcy="ucb"), "Did you mean 'policy'"),
    ):
        with pytest.raises(seedsweep.UserError, match=message):
            call()


def test_a_notebook_runs_a_class_edits_it_and_runs_again_in_one_process(tmp_path, monkeypatch):
    code = "class Fixed:\n    def __init__(self, arm): self.arm = arm\n"
    code += "    def choose(self, x): return self.arm\n    def learn(self, x, a, r): pass\n"
    Path("fixed.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    policy = {"kind": importlib.import_module("fixed").Fixed, "grid": {"arm": np.arange(3, 5)}}
    study, state = STUDY | {"policies": (policy,), "rounds": np.int64(5)}, random.getstate()
    assert set(seedsweep.run(study, workers=1, quiet=True).steps()["arm"]) == {"3", "4"}

    Path("fixed.py").write_text(code.replace("return self.arm", "return self.arm + 1"))
    with pytest.raises(seedsweep.ReplicasFailed, match="choose returned 5") as failed:
        seedsweep.run(study, workers=1, quiet=True)
    assert set(failed.value.results.steps()["arm"]) == {"4"}
    assert random.getstate() == state


def test_a_class_that_workers_cannot_import_is_refused():
    class Local:
        pass

    with pytest.raises(seedsweep.UserError, match="%%writefile"):
        seedsweep.run(STUDY | {"policies": [Local]})
