"""A cluster that starts with no workers, under Ray's own autoscaler."""

import time
from pathlib import Path

from harness import environment_for, read_table, started, wait_for, write_study
from nodes import Cluster


def raylets(autoscaler):
    return sum(process.name() == "raylet" for process in autoscaler.family())


def test_it_sees_the_studys_demand_and_has_longer_than_wait_to_meet_it(tmp_path):
    # By its estimate this is 80 s of work, and so worth three workers. They pause at the gate.
    held = {"kind": "faulty", "fault": "pause", "bad_seeds": [*range(8)], "seconds": 1}
    study = write_study(
        world="linear", rounds=10, seeds=8, policies=[held | {"gate": tmp_path / "gate"}]
    )
    with Cluster() as cluster:
        run = "run", study, "--out", "out", "--address", cluster.address, "--wait", 15
        with started(*run, env=environment_for(**cluster.settings)) as driver:
            assert any("Waiting for a worker" in line for line in driver.stderr)
            time.sleep(12)  # by when `--wait` has passed
            autoscaler = cluster.add_autoscaler(most_nodes=6)
            wait_for(lambda: raylets(autoscaler) >= 3, seconds=120, pause=0.5)
            Path("gate").touch()
            errors = driver.communicate(timeout=240)[1]
        assert driver.returncode == 0, errors
        assert raylets(autoscaler) == 3
    assert len(read_table("out", "replicas")) == 8
