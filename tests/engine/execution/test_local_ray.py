"""Private by default: a local run listens on loopback only, contacts nothing and joins nothing."""

import ipaddress
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from harness import COMMAND, environment_for, write_study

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
                    if member.name() in ("raylet", "gcs_server"):
                        modes.add(member.environ().get("RAY_AUTH_MODE", "token"))
            time.sleep(0.05)
        other_cluster.setblocking(False)
        with pytest.raises(BlockingIOError):
            other_cluster.accept()

    assert process.returncode == 0
    assert sum(each.status == psutil.CONN_LISTEN for each in sockets) >= 4
    assert [e for e in sockets if not all(map(is_loopback, filter(None, [e.laddr, e.raddr])))] == []
    assert not any(word.endswith("dashboard.py") for word in commands)  # the metadata prober
    assert not any("Agent" in word for word in commands)
    assert modes == {"token"}

    hosts = Path("hosts").read_text().split()
    assert hosts.count("started") >= 3  # the driver and both workers
    assert set(hosts) <= {"started", "localhost", "127.0.0.1", "::1"}  # and so no PyTorch either
    assert {path.name for path in home.glob("*/*")} <= {"matplotlib", "fontconfig"}  # no token
    (ray_folder,) = {word.partition("=")[2] for word in commands if word.startswith("--temp_dir=")}
    assert not Path(ray_folder).exists()
