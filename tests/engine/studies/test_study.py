from pathlib import Path

import pandas as pd
import pytest

from seedsweep.core.errors import UserError
from seedsweep.planning.plan import make_plan
from seedsweep.storage.manifest import make_manifest
from seedsweep.studies.shipped import shipped_studies
from seedsweep.studies.study import load_study

STUDY = """\
world: routes
rounds: 100
seeds: 4
features: [raw]
policies:
  - random
  - {kind: linucb, alpha: 0.5}
  - kind: linprucb
    grid:
      eta:
        - 0.8
        - 0.95
"""


def load(text=STUDY, *assignments, file="study.yaml", **options):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_bytes(text.encode() if isinstance(text, str) else text)
    return load_study(file, assignments, **options)


def labels(entries):
    return [entry.label for entry in entries]


@pytest.mark.parametrize("name", shipped_studies())
def test_every_shipped_study_plans(name):
    """Those that need data find it in the current folder."""
    rows = [{"user": row // 5, "item": row % 9, "rating": 5, "title": "soap"} for row in range(90)]
    for file in ("ratings.csv", "movies.csv"):
        pd.DataFrame(rows).to_csv(file, index=False)
    for file in ("All_Beauty.jsonl.gz", "meta_All_Beauty.jsonl.gz"):
        pd.DataFrame(rows).to_json(file, orient="records", lines=True)
    plan = make_plan(load_study(name))
    assert plan.study.name == name
    assert len(plan.estimates) >= 4


def test_defaults_and_labels():
    study = load("world: linear\nrounds: 5\npolicies: [ucb, {kind: ucb, name: bold, c: 2}]")
    assert labels(study.policies) == ["ucb", "bold"]
    assert (study.baseline, study.workload.features, study.workload.log) == (
        "ucb",
        ["raw"],
        "curves",
    )


def test_grids_multiply_and_label_their_cells():
    study = load(
        "world: {kind: linear, grid: {dim: [2, 3]}}\nrounds: 5\nfeatures: [raw, polynomial]\n"
        "policies: [{kind: dqn, name: net, gamma: 0,"
        " grid: {hidden: [[8], [8, 4]], double: [true]}}]"
    )
    assert labels(study.worlds) == ["linear(dim=2)", "linear(dim=3)"]
    assert labels(study.policies) == [
        "net(hidden=[8], double=true)",
        "net(hidden=[8, 4], double=true)",
    ]
    assert [(p.parameters.hidden, p.parameters.gamma) for p in study.policies] == [
        ([8], 0),
        ([8, 4], 0),
    ]
    assert make_plan(study).replicas == 2 * 2 * 2 * 30


def test_values_mean_what_the_user_meant():
    text = "world: Linear\nrounds: 1e4\nseeds: 1_000\nfeatures: raw\n"
    text += "policies: [{kind: DQN, name: no, learning_rate: 1e-2, double: no}]"
    study = load(("\ufeff" + text).replace("\n", "\r\n"))
    (policy,) = study.policies
    assert (study.workload.rounds, study.seeds, policy.label) == (10_000, 1_000, "no")
    assert (policy.parameters.learning_rate, policy.parameters.double) == (0.01, False)


@pytest.mark.parametrize(
    ("written", "mistake", "line", "message"),
    [
        ("world:", "wrld:", 1, "unknown key 'wrld'. Did you mean 'world'"),
        ("routes", "rotes", 1, "unknown kind 'rotes'. Did you mean 'routes'"),
        ("routes", "{kind: routes, feedback: clicks}", 1, "Did you mean 'click'"),
        ("routes", "{kind: routes, hide: [incme]}", 1, "Did you mean 'income'"),
        ("routes", "{kind: routes, noise: 0.1}", 1, "only with 'truth: fitted'"),
        ("routes", "{kind: table, path: study.yml, label: y}", 1, "no file .* mean 'study.yaml'"),
        ("routes", "{kind: table, path: study.yaml}", 1, "the key 'label' is missing"),
        ("rounds: 100", "", 1, "Add a line such as 'rounds"),
        ("rounds", "ronds", 2, "Did you mean 'rounds'"),
        ("100", "0", 2, "rounds should be greater than or equal to 1, not 0"),
        ("100", "1.5", 2, "rounds should be a valid integer, not 1.5"),
        ("100", "[5, 6]", 2, "rounds is one number. .* once for each"),
        ("routes", "{kind: routes, switch_every: 1e23}", 1, "switch_every should be less than"),
        ("100", "true", 2, "rounds should be a valid integer"),
        ("seeds: 4", "seeds: 1e9", 3, "less than or equal to 1000000"),
        ("seeds: 4", "rounds: 4", 3, 'duplicate key "rounds"'),
        ("seeds: 4", "baseline: randm", 3, "Did you mean 'random'"),
        ("[raw]", "[raw, polynomal]", 4, "Did you mean 'polynomial'"),
        ("[raw]", "[raw, raw]", 4, "listed twice"),
        ("[raw]", "[]", 4, "features needs 1 or more"),
        ("[raw]", "[raw", 5, "bracket opens on line 4"),
        ("policies", "polices", 5, "Did you mean 'policies'"),
        ("  - random", "\t- random", 6, "indent with spaces"),
        ("- random", "- 7", 6, "write a kind here"),
        ("- random", "- linucb", 7, "two policies are labelled 'linucb'"),
        ("kind: linucb", "knd: linucb", 7, "Did you mean 'kind'"),
        ("kind: linucb", "kind: linucb, nam: x", 7, "Did you mean 'name'"),
        ("kind: linucb", 'kind: linucb, name: "a\\nb"', 7, "can't be a name"),
        ("alpha", "alpah", 7, "unknown key 'alpah'. Did you mean 'alpha'"),
        ("0.5", "-1", 7, "alpha should be greater than or equal to 0, not -1"),
        ("0.5", ".nan", 7, "alpha should be a finite number"),
        ("0.5", "[1, 2]", 7, "alpha is one number"),
        ("    grid:", "    eta: 0.9\n    grid:", 11, "both fixed and in the grid"),
        ("eta:", "ea:", 11, "unknown key 'ea'"),
        ("0.95", "1.5", 12, "eta should be less than or equal to 1, not 1.5"),
        ("0.95", "0.8", 12, "the grid has eta = 0.8 twice"),
    ],
)
def test_a_mistake_is_named_with_its_line(written, mistake, line, message):
    with pytest.raises(UserError, match=f"^study.yaml, line {line}: .*{message}"):
        make_plan(load(STUDY.replace(written, mistake, 1)))


@pytest.mark.parametrize(
    "content",
    [
        "",
        "- a list",
        b"\xff\x00\x01",
        "a: 2024-13-45",
        "#" * 2**21,
        "a: " + "[" * 2000 + "]" * 2000,
        "world: &a [*a]",
        "world: &a [*a, *a, *a]",
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_is_no_study_is_refused_by_name(content):
    with pytest.raises(UserError, match=r"^study\.yaml"):
        load(content)


def test_a_misspelt_column_is_named_with_its_line():
    Path("t.csv").write_text("speed,mode\n1,a\n2,b\n")
    world = "\n  kind: table\n  path: t.csv\n  label: mode\n  drop:\n    - sped"
    with pytest.raises(UserError, match=r"line 6: unknown column 'sped'\. Did you mean 'speed'"):
        make_plan(load(STUDY.replace(" routes", world)))


def test_set_changes_the_study_its_world_and_its_policies():
    assignments = ["rounds=7", "world.hide=[sex]", "policies.linprucb.eta=0.5"]
    study = load(STUDY, *assignments, "policies.linucb.grid={alpha: [1, 2]}", seeds=9)
    assert (study.workload.rounds, study.seeds, study.worlds[0].parameters.hide) == (7, 9, ["sex"])
    assert labels(study.policies) == ["random", "linucb(alpha=1)", "linucb(alpha=2)", "linprucb"]
    assert study.policies[-1].parameters.eta == 0.5


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("rounds", "write KEY=VALUE"),
        ("ronds=5", "Did you mean 'rounds'"),
        ("rounds=[", "not valid YAML"),
        ("world.truht=fitted", "Did you mean 'truth'"),
        ("policies.linuc.alpha=1", "Did you mean 'linucb'"),
        ("policies.linucb.alpha=-1", "greater than or equal to 0"),
        ("linucb.alpha=1", "policies.NAME.KEY"),
    ],
)
def test_a_mistake_in_set_is_blamed_on_the_option(assignment, message):
    with pytest.raises(UserError, match=message) as error:
        load(STUDY, assignment)
    assert str(error.value).startswith(f"--set {assignment}: ")


def test_a_path_is_relative_to_where_it_was_written(tmp_path):
    text = STUDY.replace("routes", "{kind: table, path: t.csv, label: y}")
    Path("sub").mkdir()
    for file in ("sub/t.csv", "t.csv"):
        Path(file).touch()
    in_file = load(text, file="sub/study.yaml")
    on_command_line = load(text, "world.path=t.csv", file="sub/study.yaml")
    assert in_file.worlds[0].parameters.path == tmp_path / "sub" / "t.csv"
    assert on_command_line.worlds[0].parameters.path == tmp_path / "t.csv"


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (
            ["world={kind: linear, dim: 9000}"],
            r"line 8: .*linprucb.* GB of memory.*limit is 2.0 GB",
        ),
        (["world={kind: linear, dim: 200}", "features=polynomial"], "20,100 columns"),
        (["policies={kind: dqn, hidden: [1e5, 1e5]}"], "limit is 2.0 GB"),
        (
            [f"policies.linucb.grid={{alpha: {[*range(40)]}, ridge: {[*range(40)]}}}"],
            "1,600 points",
        ),
    ],
)
def test_a_study_past_a_limit_is_refused_with_the_limit(assignments, message):
    with pytest.raises(UserError, match=message):
        make_plan(load(STUDY, *assignments))


def test_a_fingerprint_changes_with_what_decides_the_result_and_nothing_else():
    def fingerprint(*assignments, data="x,y\n1,a\n2,b\n", path="t.csv"):
        Path(path).write_text(data)
        text = f"world: {{kind: table, path: {path}, label: y}}\npolicies: [linucb]"
        return make_manifest(make_plan(load(text, *assignments))).cells[0].fingerprint

    same = ["seeds=3", "log=steps", "policies.linucb.alpha=1", "policies.linucb.name=other"]
    assert fingerprint(*same, path="moved.csv") == fingerprint()
    changes = ["rounds=9", "features=polynomial", "policies.linucb.alpha=2", "world.drop=x"]
    different = {fingerprint(), fingerprint(data="x,y\n1,a\n3,b\n"), *map(fingerprint, changes)}
    assert len(different) == 6


def test_the_manifest_has_the_versions_of_only_the_libraries_that_the_cells_import():
    def libraries(world, policy):
        study = load_study({"world": world, "policies": policy, "rounds": 5})
        return make_manifest(make_plan(study)).versions.keys()

    Path("mine.py").write_text(
        "import jinja2\nclass P:\n"
        "    def choose(self, x): return 0\n"
        "    def learn(self, x, a, r): pass\n"
    )
    assert {"ray", "polars", "numba"} <= libraries("linear", "ucb")
    assert libraries("linear", "ucb").isdisjoint({"scikit-fuzzy", "torch", "Jinja2"})
    assert "Jinja2" in libraries("linear", "mine.py:P")


def test_a_merge_key_hides_no_duplicate_and_may_be_overridden():
    text = (
        "world: linear\npolicies:\n- &b {kind: linucb, alpha: 2}\n- {<<: *b, name: x, alpha: 5%s}"
    )
    Path("study.yaml").write_text(text % "")
    assert [each.parameters.alpha for each in load_study("study.yaml").policies] == [2, 5]
    Path("study.yaml").write_text(text % ", alpha: 6")
    with pytest.raises(UserError, match=r'line 4: .* duplicate key "alpha"'):
        load_study("study.yaml")
