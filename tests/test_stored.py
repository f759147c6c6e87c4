"""A folder of each released format opens whole. These folders are never written again."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import seedsweep
from harness import ROOT, fill, run_here, write_study
from seedsweep.cli.status import report_status
from seedsweep.planning.generation import plan_generation
from seedsweep.storage.folder import Folder
from seedsweep.studies.study import load_study

RUNS = sorted(ROOT.glob("tests/stored/format-*"))
GENERATED = sorted(ROOT.glob("tests/stored/generated-*"))


@pytest.mark.parametrize("folder", RUNS, ids=lambda path: path.name)
def test_a_stored_folder_gives_its_tables_logs_and_report(folder):
    results = seedsweep.open(shutil.copytree(folder, "out"))
    assert not results.is_partial
    how = {"interval": "student"} if folder.name == "format-1" else {}  # its own default
    for name, frame in (
        ("summary", results.summary(**how)),
        ("comparisons", results.comparisons(**how)),
    ):
        stored = pl.read_csv(folder / f"{name}.csv")
        assert_frame_equal(frame.select(stored.columns), stored)
    for name, frame in ("steps", results.steps()), ("curves", results.curves()):
        assert len(frame) == len(pl.read_parquet(folder / name / "*.parquet")) > 0
    assert results.report() == "out/report.html"


@pytest.mark.parametrize("folder", RUNS, ids=lambda path: path.name)
def test_a_stored_folder_resumes_and_loses_no_file(folder):
    shutil.copytree(folder, "out")
    run_here(**json.loads((folder / "manifest.json").read_text())["written"])
    assert not seedsweep.open("out").is_partial
    kept = {file.read_bytes() for file in Path("out").rglob("*.parquet")}
    assert {file.read_bytes() for file in folder.rglob("*.parquet")} <= kept
    assert not list(Path("out").rglob("damaged"))


@pytest.mark.parametrize("folder", GENERATED, ids=lambda path: path.name)
def test_a_stored_folder_of_generated_rows_opens_and_resumes_with_the_same_rows(folder):
    shutil.copytree(folder, "out")
    assert list(report_status(Folder("out"))) == ["rows: finished", "2 of 2 slices done (100%)"]
    written = Folder("out").earlier_run("generate").written
    fill("out", plan_generation(load_study(write_study(**written))), "generate")
    before, after = (pl.read_parquet(f"{each}/rows/*.parquet") for each in (folder, "out"))
    assert_frame_equal(after, before, check_row_order=False)
    kept = {file.read_bytes() for file in Path("out").rglob("*.parquet")}
    assert {file.read_bytes() for file in folder.rglob("*.parquet")} <= kept
    assert not list(Path("out").rglob("damaged"))
