"""What an analysis reads and works out only once."""

from unittest import mock

import pytest
from click.testing import CliRunner

import seedsweep
from harness import run_here
from seedsweep.analysis import study
from seedsweep.cli.commands import main

STUDY = {"world": "linear", "rounds": 20, "seeds": 4, "policies": ["random", "ucb"]}


def spy(name):
    return mock.patch.object(study, name, wraps=getattr(study, name))


def test_a_report_compares_the_policies_once_and_the_feature_sets_once():
    run_here(**STUDY, features=["raw", "interactions"], precision={"half_width": 0.5})
    with spy("compare") as compare:
        seedsweep.open("out").report()
    assert sorted(call.args[1].axis for call in compare.mock_calls) == ["features", "policy"]


@pytest.mark.parametrize("options", [["--format", "csv"], ["--level", "0.9", "--metric", "regret"]])
def test_a_table_reads_the_replicas_once(options):
    run_here(**STUDY, precision={"half_width": 0.5})
    with spy("read_replicas") as read_replicas:
        assert CliRunner().invoke(main, ["table", "out", *options]).exit_code == 0
    assert read_replicas.call_count == 1
