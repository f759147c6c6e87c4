"""What a user's policy may ask for by name, and that nothing it writes is ignored."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import seedsweep
from harness import plan_of, simulate, tables_of
from seedsweep.core.errors import UserError
from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study

CODE = """
import json
import numba
import numpy as np
from seedsweep_workloads.online.policies.linucb import LinUCB
from seedsweep_workloads.ranking.models.popular import Popular
from seedsweep_workloads.online.worlds.linear import Linear

class Idle:
    def choose(self, context): return 0
    def learn(self, context, arm, reward): pass

class Teller(Idle):
    def __init__(self, columns, seed):
        self.columns, self.seed = columns, seed
    def choose(self, context, row):
        named = dict(zip(self.columns, context, strict=True))
        print(json.dumps({"row": row, "seed": self.seed, "context": named}))
        row.clear()
        return 0
    def learn(self, context, arm, reward, row):
        print(json.dumps({"learnt": row, "context": dict(zip(self.columns, context))}))

class ByAge(Idle):
    def choose(self, context, row): return int(row["age"] >= 30)

class Drawn:
    def draw(self, rng): return [rng.normal(500, 9)], [0.2, 0.4]

class Ends:
    '''Its probability tells how many ends of each kind it has heard of.'''
    def __init__(self): self.heard = np.zeros(3)
    def choose(self, context): return 0, 1 / (1 + self.heard[0] + 1000 * self.heard[1])
    def learn(self, context, arm, reward, truncated, next_context, terminal):
        self.heard[0] += truncated
        self.heard[1] += terminal
        assert len(next_context) == len(context)

class FastEnds(Ends):
    compiled = True

class Counted(Idle):
    def __init__(self, rounds): self.rewards, self.seen = np.zeros(rounds), np.zeros(1, np.int64)
    def choose(self, context): return 0, 1 / len(self.rewards)
    def learn(self, context, arm, reward):
        self.rewards[self.seen[0]] = reward
        self.seen[0] += 1

class FastCounted(Counted):
    compiled = True

class Flags(Idle):
    def __init__(self, bare, typed: bool, explore=True, country="uk", nested=None, quoted=None,
                 seed=7):
        self.given = [bare, typed, explore, country, nested, quoted, seed]
    def choose(self, context):
        print(json.dumps(self.given))
        return 0

class Negative(Idle):
    compiled = True
    def choose(self, context): return 0, -5.0

@numba.njit
def beyond(values): return values[len(values) + 2]

class Overrun(Idle):
    def choose(self, context): return int(beyond(context) > 1e300)

class FastOverrun(Overrun):
    compiled = True

class Done(Idle):
    def learn(self, context, arm, reward, done=False): pass

class Rows(Idle):
    def choose(self, context, rows=None): return 0

class Truthy(Idle):
    compiled = 1

class FastByAge(ByAge):
    compiled = True

class Choosing(LinUCB):
    def choose(self, context): return 0

class Bold(LinUCB):
    alpha: float = 3.0

class Scoring(Popular):
    def scores(self, users): return None

class Drawing(Linear):
    def draw(self, rng): return [], [0, 1]
"""


@pytest.fixture
def mine(tmp_path):
    Path("asking.py").write_text(CODE)
    return lambda name, **rest: {"kind": f"{tmp_path}/asking.py:{name}", **rest}


def printed(capsys, plan):
    capsys.readouterr()
    tables_of(plan)
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_a_row_has_the_files_own_values_in_choose_and_in_late_learning(mine, capsys):
    Path("t.csv").write_text(
        "id,age,city,shop,y\n1,30,Oslo,7,a\n2,,Rome,7,b\n3,99999,Oslo,7,b\n4,31.1,Lima,7,a\n"
    )
    world = {
        "kind": "table",
        "path": Path("t.csv").absolute(),
        "label": "y",
        "drop": "id",
        "missing": "mean",
        "delay": 1,
    }
    said = printed(
        capsys, plan_of(world=world, seeds=1, features="interactions", policies=mine("Teller"))
    )
    chosen, learnt = ([each for each in said if key in each] for key in ("row", "learnt"))
    assert sorted(json.dumps(each["row"]) for each in chosen) == [
        f'{{"age": {age}, "city": "{city}", "shop": 7.0}}'
        for age, city in [(30.0, "Oslo"), (31.1, "Lima"), (99999.0, "Oslo"), ("NaN", "Rome")]
    ]
    assert repr([(e["learnt"], e["context"]) for e in learnt]) == repr(
        [(e["row"], e["context"]) for e in chosen[:3]]
    )
    for each in chosen:
        context = each["context"]
        assert context["intercept"] == context[f"city={each['row']['city']}"] == 1
        assert context["age*city=Oslo"] == context["age"] * context["city=Oslo"]


@pytest.mark.parametrize(
    ("world", "name", "low", "high"),
    [
        ({"kind": "routes", "hide": "wind"}, "traffic", 0, 10),
        ({"kind": "linear", "dim": 2}, "x1", -2, 2),
        ("engagement", "satisfaction", 1, 5),
        ({"kind": "gym", "id": "MountainCar-v0"}, "x1", -1.2, -0.3),
        ("Drawn", "x1", 450, 550),
    ],
)
def test_every_world_gives_rows(mine, capsys, world, name, low, high):
    world = mine(world) if world == "Drawn" else world
    said = printed(capsys, plan_of(world=world, rounds=20, seeds=2, policies=mine("Teller")))
    chosen = [each for each in said if "row" in each]
    raw, scaled = (np.array([each[part][name] for each in chosen]) for part in ("row", "context"))
    assert low <= raw.min() < raw.max() <= high
    assert np.corrcoef(raw, scaled)[0, 1] == pytest.approx(1)
    assert "wind" not in chosen[0]["row"]
    assert len({each["seed"] for each in chosen}) == 2


def log_world():
    rng = np.random.default_rng(0)
    age, item = rng.integers(18, 60, 4_000), rng.integers(2, size=4_000)
    pl.DataFrame({"age": age, "item": item, "click": (item == (age >= 30)) * 1}).write_csv(
        "log.csv"
    )
    return {
        "kind": "logged",
        "path": Path("log.csv").absolute(),
        "action": "item",
        "reward": "click",
    }


def test_a_rule_in_a_logs_own_units_earns_what_it_should_and_can_be_checked_there(mine):
    study = {"world": log_world(), "seeds": 2, "policies": mine("ByAge")}
    assert simulate(**study)["replicas"]["reward"].to_list() == [1, 1]
    seedsweep.check(mine("ByAge")["kind"], study)
    with pytest.raises(UserError, match="KeyError: 'age'"):
        seedsweep.check(mine("ByAge")["kind"])


@pytest.mark.parametrize("name", ["Counted", "FastCounted"])
def test_under_replay_rounds_is_a_true_and_close_bound(mine, name):
    tables = simulate(world=log_world(), rounds=1_000, seeds=12, policies=mine(name), log="steps")
    (bound,) = (1 / tables["steps"]["probability"].unique()).round()
    assert 500 < tables["replicas"]["matched"].max() <= bound < 700


@pytest.mark.parametrize("name", ["Ends", "FastEnds"])
def test_a_policy_hears_of_time_limits_and_of_ends(mine, name):
    def heard(world):
        steps = simulate(world=world, rounds=601, seeds=1, policies=mine(name), log="steps")[
            "steps"
        ]
        return divmod(round(1 / steps["probability"][-1]) - 1, 1000), steps

    assert heard({"kind": "gym", "id": "MountainCar-v0"})[0] == (0, 3)
    assert heard("linear")[0] == (600, 0)
    for world in ("engagement", {"kind": "gym", "id": "CartPole-v1"}):
        ends, steps = heard(world)
        assert ends == (steps["left"][:-1].sum(), 0)


@pytest.mark.usefixtures("mine")
def test_a_bare_no_is_false_wherever_a_flag_may_be_meant(capsys):
    Path("study.yaml").write_text(
        "world: linear\nrounds: 1\nseeds: 1\npolicies: {kind: asking.py:Flags, bare: no,"
        " typed: Off, explore: no, country: no, nested: {a: [yes, no], b: [yes, no, maybe]},"
        " quoted: 'no', seed: 3}"
    )
    nested = {"a": [True, False], "b": ["yes", "no", "maybe"]}
    assert printed(capsys, make_plan(load_study("study.yaml"))) == [
        [False, False, False, "no", nested, "no", 3]
    ]
    Path("lake.yaml").write_text(
        "world: {kind: gym, id: FrozenLake-v1, options: {is_slippery: no}}\npolicies: ucb"
    )
    (world,) = load_study("lake.yaml").worlds
    assert len(world.parameters.make().unwrapped.P[0][0]) == 1  # a step has one outcome


@pytest.mark.parametrize("world", ["linear", "engagement", {"kind": "gym", "id": "CartPole-v1"}])
def test_a_compiled_policys_probability_is_checked(mine, world):
    with pytest.raises(ValueError, match="a probability that is not above 0"):
        simulate(world=world, rounds=5, seeds=1, policies=mine("Negative"))


@pytest.mark.parametrize("name", ["Overrun", "FastOverrun"])
def test_a_compiled_helper_may_not_read_out_of_bounds(mine, name):
    with pytest.raises(IndexError):
        simulate(world="linear", rounds=5, seeds=1, policies=mine(name))


@pytest.mark.parametrize(
    ("world", "policy", "message"),
    [
        ("linear", "Done", "asks for 'done'. Did you mean 'terminal'"),
        ("linear", "Rows", "asks for 'rows'. Did you mean 'row'"),
        ("linear", "Truthy", "compiled should be True or False"),
        ("linear", "FastByAge", "compiled code can't take"),
        ("linear", "Choosing", "Choosing.choose would never be called"),
        ("catalogue", "Scoring", "Scoring.scores would never be called"),
        ("Drawing", "Idle", "Drawing.draw would never be called"),
    ],
)
def test_what_would_be_ignored_is_refused(mine, world, policy, message):
    with pytest.raises(UserError, match=message):
        plan_of(world=mine(world) if world.istitle() else world, policies=mine(policy))


def test_a_built_in_policy_may_be_extended_with_other_defaults(mine):
    policies = [mine("Bold"), {"kind": "linucb", "alpha": 3}]
    own, built_in = simulate(world="linear", rounds=50, seeds=1, policies=policies)["replicas"][
        "regret"
    ]
    assert own == built_in
