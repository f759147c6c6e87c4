"""The manual's examples run, and its tables name every parameter."""

import html
import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from harness import COMMAND, ROOT, seedsweep
from seedsweep.planning.plan import make_plan
from seedsweep.studies import registry
from seedsweep.studies.study import load_study
from seedsweep_workloads.readers.options import DataFile, TableFile


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def code_blocks(text):
    """Returns each block's language, which may be empty, and its contents."""
    return re.findall(r"```(\w*)\n(.*?)```", text, flags=re.DOTALL)


def examples(name, language):
    return [block for each, block in code_blocks(page(name)) if each == language]


SHARED_SECTIONS = {
    "ratings": ["The split", "`ratings`"],
    "catalogue": ["The split", "`catalogue`"],
    **{kind: [f"`{kind}`", "Conditions of production"] for kind in ("linear", "table")},
    **{kind: ["`routes`", "Conditions of production"] for kind in ("routes", "described")},
    "content": ["Two towers"],
    "collaborative": ["Two towers"],
    "hybrid": ["Two towers"],
}


@pytest.mark.parametrize(
    ("names", "group", "sections"),
    [
        (["docs/worlds.md", "docs/ranking.md"], registry.WORLDS, SHARED_SECTIONS),
        (
            ["docs/policies.md"],
            "seedsweep.online_policies",
            {kind: ["Policy gradients", f"`{kind}`"] for kind in ("reinforce", "a2c", "ppo")}
            | {"sarsa": ["`q_learning`"]},
        ),
        (
            ["docs/recommenders.md"],
            "seedsweep.recommenders",
            SHARED_SECTIONS | {"dqn": ["Two towers", "`dqn`"]},
        ),
    ],
)
def test_each_kinds_section_lists_its_parameters_and_numeric_defaults(names, group, sections):
    text = "".join(map(page, names))
    for kind in registry.kinds(group):
        titles = sections.get(kind, [f"`{kind}`"])
        section = "".join(text.split(f"\n## {title}\n")[1].split("\n##")[0] for title in titles)
        listed = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|.*\|$", section, flags=re.MULTILINE))
        fields = registry.load(group, kind).model_fields
        if kind == "logged":  # its section refers to the others for these
            fields = {k: v for k, v in fields.items() if k not in DataFile.model_fields}
        for key in fields.keys() & TableFile.model_fields.keys():
            assert f"| `{key}` |" in page("docs/files.md")
            listed[key] = "found"
        if "reward_range" in fields:  # one section has it for them all
            assert "| `reward_range` |" in text.split("\n## Rewards\n")[1]
            listed["reward_range"] = "found"
        assert listed.keys() == fields.keys(), kind
        for key, field in fields.items():
            if type(field.default) in (int, float):
                assert float(listed[key]) == field.default


def test_every_link_between_pages_leads_somewhere():
    for file in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"]\((?!https:)([^)#]*)#?([^)]*)\)", page(file)):
            target = file.parent / path if path else file
            assert target.exists(), (file, path)
            if anchor:
                titles = re.findall("^#+ (.*)", page(target).lower(), flags=re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]


@pytest.mark.parametrize(
    ("name", "replicas"),
    [("README.md", 400), ("docs/study-file.md", 1344), ("docs/comparing.md", 60)],
)
def test_the_example_studies_plan(name, replicas):
    Path("trips.csv").write_text("id,km,mode\na,1,walk\nb,9,car\n")
    Path("study.yaml").write_text(examples(name, "yaml")[0])
    assert make_plan(load_study("study.yaml")).replicas == replicas


def test_the_example_commands_run():
    (commands,) = examples("docs/study-file.md", "sh")
    for command in commands.splitlines():
        assert "replicas" in seedsweep(*shlex.split(command)[1:]).stdout


def test_the_example_shard_runs():
    names = {}
    exec(examples("docs/architecture.md", "python")[0], names)
    assert names["events"][-1].data.endswith(b"PAR1")


def follow(text):
    """Does what a page says, from top to bottom, and returns all that its commands print.

    A code block that starts with a file's name is saved, and any other is run.
    """
    programs = {"seedsweep": COMMAND, "python": [sys.executable]}
    printed = ""
    for language, block in code_blocks(text):
        if not language:  # it shows output
            continue
        if file := re.match(r"# (\w+\.\w+)\n", block):
            Path(file[1]).write_text(block)
            continue
        if language == "sh":
            commands = [shlex.split(line) for line in block.splitlines()]
        else:
            commands = [["python", "-c", block]]
        for program, *arguments in commands:
            command = [*programs[program], *arguments]
            result = subprocess.run(command, capture_output=True, text=True, timeout=300)
            assert result.returncode == 0, result.stderr
            printed += result.stderr + result.stdout
    return printed


# For each how-to: output folders, each with a row that its comparisons.csv must have.
VERDICT_COLUMNS = ["world", "policy", "baseline", "metric", "verdict"]
VERDICTS = {
    "logs.md": {
        "replay": ("logged", "linucb", "random", "reward", "better"),
        "trained": ("logged", "Trained", "random", "reward", "better"),
    },
    "own-policy.md": {"study": ("linear", "Greedy(epsilon=0.2)", "linucb", "accuracy", "worse")},
    "own-world.md": {
        "shop": ("Shop", "linucb", "ucb", "accuracy", "better"),
        "cart": ("gym", "linucb", "random", "reward", "identical"),  # every step pays 1
    },
    "production.md": {
        "production": ("linear(delay=0)", "forgetful", "linucb", "accuracy", "better")
    },
    "python.md": {
        "first": ("linear", "linucb(alpha=0.3)", "ucb", "accuracy", "better"),
        "trips": ("table", "linucb", "ucb", "accuracy", "better"),
    },
}


@pytest.mark.parametrize("name", [file.name for file in sorted(ROOT.glob("docs/how-to/*.md"))])
def test_a_how_to_works_from_top_to_bottom(name):
    follow(page(f"docs/how-to/{name}"))
    for folder, expected in VERDICTS[name].items():
        comparisons = pl.read_csv(f"outputs/{folder}/comparisons.csv")
        assert expected in comparisons.select(VERDICT_COLUMNS).rows()


def test_the_tutorial_prints_what_it_shows():
    _, after_installing = page("docs/tutorial.md").split("\n## 2. ")
    printed = [line.rstrip() for line in follow(after_installing).splitlines()]

    outputs = [block for language, block in code_blocks(after_installing) if not language]
    shown = [line for line in "".join(outputs).splitlines() if line != "..."]
    assert any(line.endswith(" better") for line in shown)
    assert [line for line in shown if line not in printed] == []

    (finding,) = re.findall("^> (.*)", after_installing, flags=re.MULTILINE)
    assert finding in html.unescape(Path("outputs/trips/report.html").read_text(encoding="utf-8"))
    assert list(Path("figures").glob("*.png"))
