"""A Ray cluster of several nodes on loopback, each a process tree that a test can kill or freeze.

Its head is the product's own private Ray, and the other nodes take their settings from it.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


class Cluster:
    def __enter__(self):
        self._scratch, self._nodes = Path(tempfile.mkdtemp(prefix="nodes-", dir="/tmp")), []
        head = json.loads(self._start([], ["head", self._scratch], {}))
        self.address, self._head_id, self.settings = head
        return self

    def add_node(self, cpus, prefix=(), **variables):
        """It starts in a folder of its own, with none of the tests' import paths."""
        self._start(prefix, ["node", self.address, cpus], self.settings | variables)
        return self._nodes[-1]

    def add_autoscaler(self, most_nodes):
        """Ray's own, which starts nodes of one CPU as `add_node` would."""
        variables = self.settings | {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
        self._start([], ["autoscaler", self.address, self._head_id, most_nodes], variables)
        return self._nodes[-1]

    def _start(self, prefix, arguments, variables):
        from harness import family

        env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | variables
        command = [*prefix, sys.executable, "-P", __file__, *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        node = subprocess.Popen(command, env=env, cwd=self._scratch, **pipes)
        node.family = lambda: family(node.pid)
        self._nodes.append(node)
        return node.stdout.readline()

    def remove_nodes(self, keep=1):
        from harness import psutil, send

        while len(self._nodes) > keep:
            with self._nodes.pop() as node, suppress(psutil.NoSuchProcess):
                send(node.family(), signal.SIGKILL)

    def __exit__(self, *_):
        self.remove_nodes(keep=0)
        shutil.rmtree(self._scratch, ignore_errors=True)


def _head(scratch):
    from seedsweep.execution.local_ray import private_ray

    with private_ray(0, Path(scratch)):
        import ray

        settings = {key: value for key, value in os.environ.items() if key.startswith("RAY_")}
        context = ray.get_runtime_context()
        print(json.dumps([context.gcs_address, context.get_node_id(), settings]), flush=True)
        sys.stdin.read()


def _node(address, cpus):
    assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": 0}
    parameters = RayParams(
        gcs_address=address, num_cpus=int(cpus), num_gpus=0, object_store_memory=100 << 20, **ports
    )
    node = Node(parameters, head=False)
    print(node.node_id, flush=True)
    sys.stdin.read()


def _autoscaler(address, head_id, most_nodes):
    assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    from ray.autoscaler._private.monitor import Monitor

    node = {"CPU": 1, "object_store_memory": 100 << 20}
    provider = {"type": "fake_multinode", "gcs_address": address, "head_node_id": head_id}
    provider |= dict.fromkeys(
        [
            "use_node_id_as_ip",
            "disable_node_updaters",
            "disable_launch_config_check",
            "launch_multiple",
            "foreground_node_launch",
        ],
        True,
    )
    config = {
        "cluster_name": "test",
        "provider": provider,
        "max_workers": int(most_nodes),
        "upscaling_speed": 1.0,
        "idle_timeout_minutes": 5,
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "one": {
                "resources": node,
                "node_config": {},
                "min_workers": 0,
                "max_workers": int(most_nodes),
            },
        },
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
    }
    for commands in (
        "initialization",
        "setup",
        "head_setup",
        "worker_setup",
        "head_start_ray",
        "worker_start_ray",
    ):
        config[f"{commands}_commands"] = []
    monitor = Monitor(address, lambda: config)
    print(flush=True)
    monitor.run()


if __name__ == "__main__":
    {"head": _head, "node": _node, "autoscaler": _autoscaler}[sys.argv[1]](*sys.argv[2:])
