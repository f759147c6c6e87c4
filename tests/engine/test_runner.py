"""Whole runs of the real command, on real Ray."""

import csv
import json
import os
import pty
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

from harness import (
    COMMAND,
    KEYS,
    POLICIES,
    RECOMMENDERS,
    environment_for,
    read_table,
    seedsweep,
    simulate,
    write_study,
)
from oracles import hall_interval

STUDY = {
    "world": {"kind": "routes", "hide": ["income"]},
    "rounds": 500,
    "seeds": 5,
    "features": ["raw", "polynomial"],
    "policies": [*POLICIES, {"kind": "ucb", "name": "=[red]:smile:/../x", "c": 0.1}],
    "log": "steps",
}
LONG = {"world": "linear", "rounds": 100_000, "seeds": 2_000, "policies": ["linucb"]}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    study, out = write_study(folder / "study.yaml", **STUDY), folder / "out [1]"
    result = seedsweep("run", study, "--out", out, "--workers", 2)
    assert result.returncode == 0, result.stderr
    shutil.copytree(out, folder / "copy")
    return folder / "copy", result


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_the_folder_holds_exactly_what_this_process_computes(finished):
    out, _ = finished
    names = {"curves", "replicas", "steps", "manifest.json", "report.html"}
    names |= {"summary.csv", "comparisons.csv"}
    assert {path.name for path in out.iterdir()} == names
    for table, expected in simulate(**STUDY).items():
        assert_frame_equal(read_table(out, table), expected, check_exact=True)
    assert len(pd.read_parquet(out / "steps")) == 12 * 5 * 500


def test_the_summary_is_the_interval_of_the_replicas(finished):
    out, _ = finished
    summary, replicas = pl.read_csv(out / "summary.csv"), read_table(out, "replicas")
    assert summary.columns == ["world", "features", "policy", "metric", "n", "mean", "low", "high"]
    assert len(summary) == 12 * 5
    for _, features, policy, metric, n, *numbers in summary.rows():
        values = replicas.filter(features=features, policy=policy.removeprefix("'"))[metric]
        interval = hall_interval(values.to_numpy())
        if metric.endswith("accuracy"):
            interval = np.clip(interval, 0, 1)
        assert [n, *numbers] == pytest.approx([5, values.mean(), *interval], rel=1e-9)


def test_the_comparisons_are_paired_and_hold_together(finished):
    out, _ = finished
    comparisons, replicas = pl.read_csv(out / "comparisons.csv"), read_table(out, "replicas")
    assert ",".join(comparisons.columns) == (
        "world,features,policy,baseline,metric,n,difference,low,high,verdict"
    )
    assert len(comparisons) == 10 * 5
    for _, features, policy, baseline, metric, _, *numbers, _ in comparisons.rows():
        own, base = (
            replicas.filter(features=features, policy=name.removeprefix("'"))[metric]
            for name in (policy, baseline)
        )
        interval = hall_interval((own - base).to_numpy(), 1 - 0.05 / 10)
        assert numbers == pytest.approx([own.mean() - base.mean(), *interval], rel=1e-9)
    regret = comparisons.filter(features="raw", policy="linucb", metric="regret")
    assert (regret["difference"].item() < 0, regret["verdict"].item()) == (True, "better")


def test_the_manifest_records_the_resolved_study_versions_and_inputs(finished):
    manifest = json.loads((finished[0] / "manifest.json").read_text())
    assert manifest["format"] == 4
    linucb = {"kind": "linucb", "name": "linucb", "alpha": 1.0, "ridge": 1.0, "window": None}
    assert manifest["study"]["policies"][2] == linucb
    assert manifest["versions"]["polars"] == pl.__version__
    assert {"numba", "scikit-fuzzy"} <= manifest["versions"].keys()  # which its cells import
    assert len(manifest["worlds"]["routes"]["inputs"]["worlds/routes"]) == 64


def test_the_table_goes_to_standard_output_and_can_be_printed_again(finished):
    out, result = finished
    assert "60 of 60 replicas done" in result.stderr
    for text in ("=[red]:smile:/../x", "[ceiling]", "95%", "polynomial", " [0."):
        assert text in result.stdout
    assert seedsweep("table", out).stdout == result.stdout
    assert "routes: final_reward" in seedsweep("table", out, "--metric", "final_reward").stdout


def test_another_worker_count_gives_the_same_summary_to_the_byte(finished):
    assert (
        seedsweep("run", write_study(**STUDY | {"log": "curves"}), "--workers", 1).returncode == 0
    )
    assert (
        Path("outputs/study/summary.csv").read_bytes() == (finished[0] / "summary.csv").read_bytes()
    )


def test_a_ranking_study_takes_the_same_path_and_reports_a_collapse():
    flat = {"kind": "content", "name": "flat", "learning_rate": 50, "patience": None, "epochs": 3}
    world = {"kind": "catalogue", "users": 80, "items": 60, "ratings": 12}
    study = {"world": world, "seeds": 2, "policies": [*RECOMMENDERS, flat], "log": "steps"}
    result = seedsweep("run", write_study(**study), "--out", "out", "--workers", 2)
    assert result.returncode == 0, result.stderr
    for table, expected in simulate(**study).items():
        assert_frame_equal(read_table("out", table), expected, check_exact=True)
    lines = list(map(str.split, result.stdout.splitlines()))
    assert ["policy", "ndcg@10", "precision@10", "recall@10"] in lines
    assert "! flat collapsed under 2 of 2 seeds" in result.stdout
    assert "users_scored is" in result.stdout
    assert "On this data set" in result.stdout


def test_a_finished_run_is_resumed_without_ray_and_without_a_change(finished):
    shutil.copytree(finished[0], "out")
    before, env = contents("out"), environment_for(PYTHONPROFILEIMPORTTIME="1")
    result = seedsweep("run", write_study(**STUDY), "--out", "out", env=env)
    assert "Already done: 60 of 60 replicas." in result.stderr
    assert " ray\n" not in result.stderr
    assert result.stdout == finished[1].stdout
    changed = {file.name for file, data in contents("out").items() if data != before.get(file)}
    assert changed <= {"manifest.json", "report.html"}  # the study file is in another folder
    assert seedsweep("status", "out").stdout == "study: finished\n60 of 60 replicas done (100%)\n"


@pytest.mark.parametrize("harm", [lambda file: os.truncate(file, 100), Path.unlink])
def test_a_harmed_folder_gives_a_table_that_is_marked_as_partial(finished, harm):
    shutil.copytree(finished[0], "out")
    harm(file := next(Path("out/replicas").iterdir()))
    result = seedsweep("table", "out")
    assert "PARTIAL RESULTS" in result.stdout
    assert (f"{file} is damaged" in result.stderr) == file.exists() == bool(result.returncode)
    assert "damaged or unfinished" in seedsweep("status", "out").stdout


def test_a_copied_file_counts_once(finished):
    shutil.copytree(finished[0], "out")
    shutil.copy(next(Path("out/replicas").iterdir()), "out/replicas/copy.parquet")
    assert seedsweep("table", "out").stdout == finished[1].stdout


def test_failed_replicas_are_named_and_get_no_number_while_the_rest_finish(tmp_path):
    faulty = {
        "raises": {"bad_seeds": [2]},
        "strays": {"bad_seeds": [5], "fault": "no such arm"},
        "dies": {"bad_seeds": [0], "fault": "die"},
        "hopeless": {"bad_seeds": [*range(8)]},
        "unlucky": {"bad_seeds": [3], "fault": "die", "once": tmp_path / "died"},
    }
    policies = ["ucb", *({"kind": "faulty", "name": n, **rest} for n, rest in faulty.items())]
    study = write_study(world="linear", rounds=10, seeds=8, policies=policies, log="steps")
    result = seedsweep("run", study, "--out", "out", "--workers", 1)

    assert result.returncode == 1
    for line in (
        "raises on linear with raw features, seed 2: ZeroDivisionError: as requested (round 3)",
        "strays on linear with raw features, seed 5: ValueError: the policy chose an arm that",
        "dies on linear with raw features, seed 0: its worker process died, on the last of 3 tries",
        "given up, with seeds untried",
    ):
        assert line in result.stderr
    assert "Traceback" not in result.stderr
    assert "raylet" not in result.stdout + result.stderr
    assert "raises on linear with raw features, seed 2" in seedsweep("status", "out").stdout
    assert "faulty.py" in Path("out/manifest.json").read_text()
    assert ["raises", "failed", "failed"] in map(str.split, result.stdout.splitlines())
    with Path("out/summary.csv").open() as file:
        assert {row["policy"] for row in csv.DictReader(file)} == {"ucb", "unlucky"}

    assert (tmp_path / "died").exists()
    replicas = read_table("out", "replicas")
    counts = dict(replicas["policy"].value_counts().rows())
    assert counts == {"ucb": 8, "unlucky": 8, "raises": 7, "strays": 7, "dies": 7}
    logged = read_table("out", "steps").group_by(KEYS, maintain_order=True).len()
    assert logged.equals(replicas.select(*KEYS, len=pl.lit(10, pl.UInt32)))


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_terminal_shows_progress_and_a_stop_keeps_work_and_ends_every_process(stop, status):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, "run", write_study(**LONG), "--out", "out", "--workers", "2"],
        stderr=theirs,
        env=environment_for(TERM="xterm", COLUMNS="120"),
        start_new_session=True,
    )
    os.close(theirs)
    screen, deadline = b"", time.monotonic() + 120
    try:
        while not (b" left" in screen and any(Path("out/replicas").glob("*"))):
            assert time.monotonic() < deadline
            screen += os.read(ours, 1 << 16)
        family = psutil.Process(process.pid).children(recursive=True)
    finally:
        os.killpg(process.pid, stop)
        with suppress(OSError):  # the terminal closes with the last process
            while text := os.read(ours, 1 << 16):
                screen += text
        os.close(ours)

    assert process.wait(60) == status
    assert b"of 2,000 replicas done" in screen
    assert b"run the same command again to go on" in screen
    assert b"Traceback" not in screen
    assert b"SIGTERM" not in screen
    _, alive = psutil.wait_procs(family, timeout=20)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    assert 0 < len(read_table("out", "replicas")) < 2_000
    assert "PARTIAL RESULTS" in seedsweep("table", "out").stdout
    assert seedsweep("status", "out").stdout.startswith("study: stopped")
