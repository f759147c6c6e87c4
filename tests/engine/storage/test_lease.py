import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from seedsweep.core.errors import UserError
from seedsweep.storage import lease
from seedsweep.storage.folder import Folder

FOREIGN = Path("out/.claim.seedsweep-elsewhere.7.far.example")


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.0)


def test_a_second_run_is_refused_and_leaves_the_first_alone():
    with Folder("out").leased() as first:
        refusal = pytest.raises(UserError, match=f"in use by another run .process {os.getpid()}")
        with refusal, Folder("out").leased():
            pass
        first.write("note", b"still mine")
        assert lease.holder(Folder("out").root).pid == str(os.getpid())
    assert lease.holder(Folder("out").root) is None


def test_a_killed_runs_lease_drafts_and_temporary_folder_are_cleared(monkeypatch):
    code = """
import os
from seedsweep.storage.folder import Folder
from seedsweep.core.tables import Chunk
with Folder("out").leased() as writer:
    writer.new_attempt().append(Chunk("steps", b"half"))
    print(writer.scratch, flush=True)
    os.kill(os.getpid(), 9)
"""
    scratch = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert Path(scratch.strip()).is_dir()
    assert lease.holder(Folder("out").root) is None
    monkeypatch.setattr(lease.time, "sleep", None)  # there is no lease to wait out
    with Folder("out").leased():
        assert not list(Path("out").rglob("*.steps"))
    assert not list(Path("out").iterdir())
    assert not Path(scratch.strip()).exists()


@pytest.mark.usefixtures("short_lease")
def test_another_machines_lease_holds_while_it_is_renewed_and_no_longer():
    FOREIGN.parent.mkdir()
    FOREIGN.touch()
    died = threading.Event()

    def renew():
        while not died.wait(0.05):
            FOREIGN.touch()

    thread = threading.Thread(target=renew)
    thread.start()
    try:
        with pytest.raises(UserError, match="process 7 on far"), Folder("out").leased():
            pass
    finally:
        died.set()
        thread.join()
    with Folder("out").leased():
        assert not FOREIGN.exists()


@pytest.mark.usefixtures("short_lease")
def test_a_run_that_was_replaced_while_it_slept_writes_nothing_more():
    with Folder("out").leased() as writer:
        while files := list(Path("out").glob(".claim*")):
            files[0].unlink()
            time.sleep(0.6)
        with pytest.raises(UserError, match="another run has taken out over"):
            writer.write("summary.csv", b"stale")
    assert not Path("out/summary.csv").exists()
