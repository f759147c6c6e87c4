from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from harness import experiment_of, fill, seedsweep, simulate, write_study
from seedsweep.cli.status import report_status
from seedsweep.core.errors import UserError
from seedsweep.planning import generation
from seedsweep.planning.generation import plan_generation
from seedsweep.runner import preview
from seedsweep.storage.folder import Folder
from seedsweep.storage.manifest import make_failure
from seedsweep.studies.shipped import shipped_files
from seedsweep.studies.study import load_study

STUDY = {
    "world": {"kind": "routes", "hide": "income"},
    "rounds": 9000,
    "seeds": 3,
    "policies": "random",
}


def rows_of(folder):
    return pl.read_parquet(f"{folder}/rows/*.parquet").sort("features", "seed", "round")


def plan_for(**study):
    return plan_generation(load_study(write_study(**STUDY | study)))


def generated(out="out", **study):
    fill(out, plan_for(**study), "generate")
    return rows_of(out)


def test_the_rows_are_the_same_however_they_are_cut_and_whoever_makes_them(monkeypatch):
    result = seedsweep("generate", write_study(**STUDY), "--workers", 2)
    assert result.stdout == "The rows are in outputs/study-generated/rows\n", result.stderr
    assert "finished" in seedsweep("status", "outputs/study-generated").stdout
    assert "no results of policies" in seedsweep("table", "outputs/study-generated").stderr
    monkeypatch.setattr(generation, "SLICE_ROWS", 4096)
    assert_frame_equal(generated(), rows_of("outputs/study-generated"), check_exact=True)
    assert_frame_equal(generated(seeds=2), generated("fresh", seeds=2), check_exact=True)


@pytest.mark.parametrize("world", [STUDY["world"], {"kind": "routes", "truth": "fitted"}, "linear"])
def test_the_rows_are_those_that_a_replica_meets(world):
    rows, steps = (
        generated(world=world),
        simulate(**STUDY | {"world": world, "log": "steps"})["steps"],
    )
    environment = experiment_of(world, 9000).environments["raw"]
    chosen = np.arange(len(rows)), [environment.arms.index(arm) for arm in steps["arm"]]
    preferences = rows.select(pl.col("^preference_.*$")).to_numpy()
    assert np.array_equal(rows.select(pl.col("^reward_.*$")).to_numpy()[chosen], steps["reward"])
    assert np.array_equal(preferences.max(axis=1) - preferences[chosen], steps["regret"])

    raw, column = np.concatenate([block.raw for block in environment.draws(2, 9000)]), 1
    for variable in environment.variables:
        values = rows.filter(seed=2)[variable.name]
        if values.dtype == pl.String:
            assert np.array_equal(
                raw[:, column + variable.width - 1], values == variable.levels[-1]
            )
        else:
            assert np.allclose(raw[:, column], (values - variable.mean) / variable.deviation)
        column += variable.width
    assert world == "linear" or "income" in rows.columns


def test_what_cannot_be_generated_is_refused():
    with pytest.raises(UserError, match="line 1: this world draws no users"):
        generated(world="engagement")
    Path("w.yaml").write_text(
        shipped_files()["worlds/routes"].read_text().replace("income", "seed")
    )
    with pytest.raises(UserError, match="two columns called 'seed'"):
        generated(world={"kind": "routes", "description": "w.yaml"})


def test_slices_resume_one_by_one_and_are_named_by_their_rows(monkeypatch):
    monkeypatch.setattr(generation, "SLICE_ROWS", 4096)
    ran = fill("out", plan_for(seeds=1), "generate")
    assert sorted(each.start for each, _ in ran) == [0, 4096, 8192]
    assert "policy" not in Path("out/manifest.json").read_text().partition('"cells"')[2]
    assert "policy" not in pl.read_parquet("out/replicas/*.parquet").columns

    min(Path("out/rows").iterdir(), key=lambda file: file.stat().st_size).unlink()
    assert list(report_status(Folder("out")))[:3] == [
        "study: stopped",
        "2 of 3 slices done (66%)",
        "  rows 8,193 to 9,000 on routes with raw features: 0 of 1 seed",
    ]
    assert [each.start for each, _ in fill("out", plan_for(seeds=1), "generate")] == [8192]

    said = list(preview(plan_for(seeds=1, world="routes"), Folder("out"), "generate"))
    assert any(str(line).endswith("That affects the rows of routes") for line in said)


def test_a_renamed_world_keeps_its_rows_even_with_a_column_called_policy():
    description = shipped_files()["worlds/routes"].read_text().replace("income", "policy")
    Path("w.yaml").write_text(description)
    world = {"kind": "routes", "description": "w.yaml"}
    before = generated(world=world)
    assert fill("out", plan_for(world=world | {"name": "other"}), "generate") == []
    assert_frame_equal(rows_of("out"), before.with_columns(world=pl.lit("other")))


def test_a_failed_slice_is_stored_and_named():
    fill("out", plan := plan_for(), "generate")
    manifest = Folder("out").read_manifest()
    manifest.failures = [make_failure(*plan.estimates, 2, "MemoryError")]
    with Folder("out").leased() as writer:
        writer.write_manifest(manifest)
    assert Folder("out").failure_report().splitlines()[:2] == [
        "1 slice failed.",
        "  rows 1 to 9,000 on routes with raw features, seed 2: MemoryError",
    ]
