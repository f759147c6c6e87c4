"""Private by default: a local run listens on loopback only, contacts nothing and joins nothing."""

import ipaddress
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from harness import COMMAND, environment_for, write_study
from nodes import Cluster

# Every Python process of the run loads this. It records each address before any packet is sent,
# and stops the call unless the address is this machine's own.
WITNESS = """
import os, sys

def witness(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.bind"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else "localhost"
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event == "import" and arguments[0] == "torch":
        host = "torch"
    else:
        return
    with open(os.environ["WITNESS_LOG"], "a") as log:
        print(host, file=log)
    if host not in ("localhost", "127.0.0.1", "::1", "torch"):
        raise OSError("not loopback")

sys.addaudithook(witness)
with open(os.environ["WITNESS_LOG"], "a") as log:
    print("started", file=log)
"""


def is_loopback(address):
    host = ipaddress.ip_address(address.ip)
    return (getattr(host, "ipv4_mapped", None) or host).is_loopback


def test_a_local_run_is_private_whatever_the_environment_says(tmp_path):
    home, scratch = tmp_path / "home", tmp_path / ("a long name for a temporary folder " * 3)
    home.mkdir()
    scratch.mkdir()
    Path("sitecustomize.py").write_text(WITNESS)
    study = write_study(world="linear", rounds=100_000, seeds=60, policies="linucb")

    with socket.create_server(("127.0.0.1", 0)) as other_cluster:
        env = environment_for(
            tmp_path,
            HOME=str(home),
            TMPDIR=str(scratch),
            WITNESS_LOG=str(tmp_path / "hosts"),
            RAY_ADDRESS=f"127.0.0.1:{other_cluster.getsockname()[1]}",
            RAY_AUTH_MODE="disabled",
            RAY_JOB_CONFIG_JSON_ENV_VAR='{"runtime_env": {"env_vars": {"OF": "another job"}}}',
        )
        process = subprocess.Popen([*COMMAND, "run", study, "--workers", "2"], env=env)
        driver, sockets, commands, modes = psutil.Process(process.pid), set(), set(), set()
        while process.poll() is None:
            with suppress(psutil.Error):
                for member in [driver, *driver.children(recursive=True)]:
                    sockets |= set(member.net_connections("inet"))
                    commands |= set(member.cmdline())
                    # A process that is being killed shows no environment at all.
                    if member.name() in ("raylet", "gcs_server") and (theirs := member.environ()):
                        modes.add((member.name(), theirs.get("RAY_AUTH_MODE")))
            time.sleep(0.05)
        other_cluster.setblocking(False)
        with pytest.raises(BlockingIOError):
            other_cluster.accept()

    assert process.returncode == 0
    assert sum(each.status == psutil.CONN_LISTEN for each in sockets) >= 4
    assert [e for e in sockets if not all(map(is_loopback, filter(None, [e.laddr, e.raddr])))] == []
    assert not any(word.endswith("dashboard.py") for word in commands)  # the metadata prober
    assert not any("Agent" in word for word in commands)
    assert modes == {("raylet", "token"), ("gcs_server", "token")}

    hosts = Path("hosts").read_text().split()
    assert hosts.count("started") >= 3  # the driver and both workers
    assert set(hosts) <= {"started", "localhost", "127.0.0.1", "::1"}  # and so no PyTorch either
    assert {path.name for path in home.glob("*/*")} <= {"matplotlib", "fontconfig"}  # no token
    (ray_folder,) = {word.partition("=")[2] for word in commands if word.startswith("--temp_dir=")}
    assert not Path(ray_folder).exists()


# Prints how many nodes the Ray at an address has, or the error with which it answers.
CLIENT = """
import sys
from ray._raylet import GcsClient
try:
    print(len(GcsClient(address=sys.argv[1]).get_all_node_info(timeout=30)))
except Exception as error:
    print(type(error).__name__)
"""


def test_a_private_ray_answers_only_a_client_that_has_its_token(monkeypatch, tmp_path):
    def answer(**changes):
        env = os.environ | cluster.settings | changes
        command = [sys.executable, "-c", CLIENT, cluster.address]
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        return result.stdout.splitlines()[-1]

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    with Cluster() as cluster:  # whose head is a local run's private Ray
        assert answer() == "1"
        assert answer(RAY_AUTH_MODE="disabled", RAY_AUTH_TOKEN="") == "AuthenticationError"


@pytest.mark.parametrize("target", ["start_api_server", "kill_all_processes"])
def test_nothing_starts_if_ray_has_renamed_a_patched_method(target):
    script = f"""
import pathlib, ray
from seedsweep.execution.local_ray import private_ray
del ray._private.node.Node.{target}
ray.init = lambda **_: print("started")
with private_ray(1, pathlib.Path()):
    pass
"""
    env = environment_for(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    result = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert f"has no attribute '{target}'" in result.stderr
    assert result.stdout == ""
