"""A short replica gives the same bits in a stack as it does alone."""

from importlib.metadata import entry_points
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from harness import plan_of, tables_of
from seedsweep.core.shards import Shard
from seedsweep_workloads.online import experiment

STACKABLE = [
    point.name
    for point in entry_points(group="seedsweep.online_policies")
    if point.load().starts_alike
]
LINEAR = {"kind": "linear", "dim": 5, "arms": 3}
FEW = ["thompson", {"kind": "linucb", "window": 9}]


@pytest.mark.parametrize(
    ("world", "policies", "rounds"),
    [
        (LINEAR, STACKABLE, 137),
        (LINEAR | {"arms": 41}, FEW, 61),  # alone, only the chosen arm's click is drawn
        (LINEAR | {"drift_over": 20}, FEW, 33),
        (LINEAR | {"delay": 4, "update_every": 3}, FEW[:1], 50),
        (LINEAR, FEW, 1),
        ("routes", FEW, 75),
        ("engagement", FEW, 75),
        ("engagement", FEW[:1], 1),
        ({"kind": "routes", "truth": "fitted"}, FEW, 75),
        ({"kind": "table", "path": "data.csv", "label": "y"}, FEW, 75),
    ],
)
def test_every_table_is_the_same_in_a_stack_and_alone(world, policies, rounds):
    rows = np.random.default_rng(0).integers(3, size=(40, 3))
    np.savetxt("data.csv", rows, "%d", ",", header="a,b,y", comments="")
    if "path" in world:
        world = world | {"path": Path("data.csv").absolute()}
    study = {"rounds": rounds, "seeds": 7, "features": ["raw", "polynomial"], "log": "steps"}
    plan = plan_of(world=world, policies=policies, **study)

    with mock.patch.object(experiment, "play_stack", wraps=experiment.play_stack) as play_stack:
        stacked = tables_of(plan)
        assert play_stack.called
        play_stack.reset_mock()
        alone = tables_of(plan, [Shard(tuple(plan.estimates), range(s, s + 1)) for s in plan.seeds])
        assert not play_stack.called
    for table in "replicas", "curves", "steps":
        assert_frame_equal(stacked[table], alone[table], check_exact=True)


def test_a_large_table_is_not_stacked_since_each_seed_holds_an_order_of_all_its_rows():
    rows = np.random.default_rng(0).integers(3, size=(150_000, 2))
    np.savetxt("data.csv", rows, "%d", ",", header="a,y", comments="")
    world = {"kind": "table", "path": Path("data.csv").absolute(), "label": "y"}
    plan = plan_of(world=world, policies="ucb", rounds=10)
    (made,), (cell,) = plan.experiments.values(), plan.estimates
    assert experiment.stack_size(made.environments["raw"], [made.setup(cell)], 10) == 1
