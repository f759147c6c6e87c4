"""The commands that start no Ray."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT, environment_for, seedsweep, write_study
from seedsweep.studies.study import load_study


def imported(*arguments):
    result = seedsweep(*arguments, env=environment_for(PYTHONPROFILEIMPORTTIME="1"))
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    modules = imported("--help")
    assert "click" in modules
    assert not modules & {"numpy", "pydantic", "rich", "pyarrow", "polars", "ray", "numba"}


def test_a_shard_needs_neither_ray_nor_polars_nor_pytorch():
    code = """
import sys
sys.modules.update(ray=None, polars=None, torch=None)  # importing them now raises
from seedsweep.planning.plan import make_plan
from seedsweep.execution.shard import Chunk, Shard, run_shard
from seedsweep.studies.study import load_study
plan = make_plan(load_study("starter", ["rounds=5"]))
events = run_shard(plan.experiments["routes"], Shard(tuple(plan.estimates), range(1)))
print(*sorted(event.table for event in events if isinstance(event, Chunk)))
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "curves replicas\n", result.stderr


def test_the_layers_meet_only_at_the_interface():
    for file in (ROOT / "workloads").rglob("*.py"):
        modules = {line.split()[1] for line in file.read_text().splitlines() if "import " in line}
        assert {name for name in modules if name.startswith("seedsweep.")} <= {
            "seedsweep.interface"
        }
    for file in (ROOT / "engine").rglob("*.py"):
        assert "seedsweep_workloads" not in file.read_text()


def test_a_dry_run_shows_the_size_and_writes_nothing():
    result = seedsweep("run", "routes", "--dry-run", "--seeds", 10)
    assert "15 cells × 10 seeds = 150 replicas" in result.stdout
    assert "MB of disk" in result.stdout
    assert "linprucb on routes with polynomial features" in result.stdout
    assert not list(Path().iterdir())


def test_an_ascii_terminal_is_no_error():
    result = seedsweep("run", "starter", "--dry-run", env=environment_for(PYTHONIOENCODING="ascii"))
    assert "4 cells ? 30 seeds" in result.stdout


def test_init_writes_a_study_that_loads_and_never_overwrites():
    assert seedsweep("init", "mine").returncode == 0
    assert load_study("mine.yaml").name == "mine"
    Path("mine.yaml").write_text("precious")
    assert "already exists" in seedsweep("init", "mine").stderr
    assert Path("mine.yaml").read_text() == "precious"


def test_a_copied_description_can_be_edited_and_used():
    seedsweep("init", "city", "--from", "worlds/routes")
    Path("city.yaml").write_text(Path("city.yaml").read_text().replace("taxi", "tram"))
    result = seedsweep("run", "starter", "--set", "world.description=city.yaml", "--dry-run")
    assert "walking, tram, bicycle" in result.stdout


def test_list_shows_shipped_and_registered_kinds_with_their_defaults():
    output = seedsweep("list").stdout
    for text in ("quickstart", "worlds/routes", "table", "linprucb", "eta=0.9", "faulty"):
        assert text in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quikstart"], "Did you mean 'quickstart'?"),
        (["run", "study.yaml"], "study.yaml, line 1: unknown kind 'ubc'. Did you mean 'ucb'?"),
        (["run", "starter", "--seeds", "0"], "--seeds 0: seeds should be greater"),
        (["run", "starter", "--out", "."], "not empty"),
        (["table", "nowhere"], "no manifest.json"),
        (["init", "study.yaml/inside"], "study.yaml"),
    ],
)
def test_a_mistake_is_one_line_before_ray_is_even_imported(arguments, message):
    write_study(world="routes", rounds=5, policies=["ubc"])
    result = seedsweep(*arguments)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
    assert "ray" not in imported(*arguments)
