"""The commands that start no Ray."""

import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from pydantic import Field

from harness import ROOT, environment_for, seedsweep, write_study
from seedsweep.cli.commands import main
from seedsweep.interface import Policy, Workload
from seedsweep.studies import registry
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


def test_the_engines_text_never_names_the_workloads():
    """import-linter sees imports, but not a module's name in a string."""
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
    assert output.rstrip().endswith("seedsweep list KIND")


def listed(kind):
    """What `seedsweep list KIND` prints, without its line breaks and alignment."""
    result = CliRunner().invoke(main, ["list", kind], catch_exceptions=False)
    return " ".join(result.output.split())


def test_a_listed_world_shows_its_settings_and_its_workloads_study_keys():
    own, keys = listed("TABLE").split("also takes these keys")
    world = registry.load(registry.WORLDS, "table")
    assert own.startswith(f"Worlds: table {' '.join(world.__doc__.split())}")
    assert " label required " in own
    assert " update_every 1 " in own
    assert f" log curves {Workload.model_fields['log'].description}" in keys
    assert " rounds null " in keys
    assert " k 10" not in keys
    assert " k 10" in listed("catalogue")


def test_a_name_in_several_groups_is_listed_under_each():
    ranking, online = listed("dqn").split("Online policies: dqn")
    assert ranking.startswith("Recommenders: dqn")
    assert " episodes 1000 " in ranking
    assert " episodes 1000 " not in online
    assert " hidden [64,64] " in online
    assert "also takes these keys" not in ranking + online
    assert listed("random").count("It has no settings.") == 2


def test_a_plug_ins_settings_are_listed_as_a_study_would_write_them(monkeypatch):
    class Mine(Policy):
        """First line.

        Second [red]paragraph.
        """

        copy_: str = Field(default="", alias="copy", description="In [bold] brackets.")
        sizes: list[int] = Field(default_factory=lambda: [1, 2])
        total: int = Field(default_factory=lambda values: sum(values["sizes"]))

    load = registry.load
    monkeypatch.setattr(
        registry, "load", lambda group, kind: Mine if kind == "ucb" else load(group, kind)
    )
    assert listed("ucb") == (
        "Online policies: ucb First line. Second [red]paragraph. setting default meaning "
        'copy "" In [bold] brackets. sizes [1,2] total (varies)'
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quikstart"], "Did you mean 'quickstart'?"),
        (["run", "study.yaml"], "study.yaml, line 1: unknown kind 'ubc'. Did you mean 'ucb'?"),
        (["run", "starter", "--seeds", "0"], "--seeds 0: seeds should be greater"),
        (["run", "starter", "--out", "."], "not empty"),
        (["list", "linubc"], "unknown kind 'linubc'. Did you mean 'linucb'?"),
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


@pytest.mark.parametrize(
    "group", [registry.WORLDS, "seedsweep.online_policies", "seedsweep.recommenders"]
)
def test_every_setting_of_every_kind_has_a_description(group):
    kinds = [registry.load(group, name) for name in registry.kinds(group)]
    for model in [*kinds, *(kind.workload for kind in kinds if group == registry.WORLDS)]:
        assert [name for name, field in model.model_fields.items() if not field.description] == []


def test_an_unknown_device_is_a_mistake_of_usage_and_is_not_taken_for_the_cpu():
    result = seedsweep("run", "starter", "--device", "GPU")
    assert result.returncode == 2
    assert "unknown device 'gpu'. Choose from: cpu, cuda." in result.stderr
