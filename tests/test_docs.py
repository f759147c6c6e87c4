"""The manual's examples run, and its tables name every parameter."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from harness import COMMAND, ROOT, seedsweep
from seedsweep.planning.plan import make_plan
from seedsweep.studies import registry
from seedsweep.studies.study import load_study
from seedsweep_workloads.readers.options import DataFile, TableFile


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def examples(name, language):
    return re.findall(f"```{language}\n(.*?)```", page(name), flags=re.DOTALL)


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
        (["docs/policies.md"], "seedsweep.online_policies", {}),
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
        assert listed.keys() == fields.keys()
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


@pytest.mark.parametrize("name", [file.name for file in sorted(ROOT.glob("docs/how-to/*.md"))])
def test_a_how_to_works_from_top_to_bottom(name):
    """A block that starts with a file's name is saved, and any other is run."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", page(f"docs/how-to/{name}"), flags=re.DOTALL)
    output = ""
    for language, text in blocks:
        if file := re.match(r"# (\w+\.\w+)\n", text):
            Path(file[1]).write_text(text)
            continue
        commands = (
            [[*COMMAND, *shlex.split(line)[1:]] for line in text.splitlines()]
            if language == "sh"
            else [[sys.executable, "-c", text]]
        )
        for command in commands:
            result = subprocess.run(command, capture_output=True, text=True, timeout=300)
            assert result.returncode == 0, result.stderr
            output += result.stdout
    assert "better" in output.split()
