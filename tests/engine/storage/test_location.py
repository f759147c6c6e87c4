"""The same folder on a real S3 server."""

import socket
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from harness import assert_holds, fill, plan_of, run_here, seedsweep, tables_of
from seedsweep.core.errors import UserError
from seedsweep.storage import location
from seedsweep.storage.folder import Folder

OUT = "s3://results/a sweep"


def test_a_bucket_is_filled_extended_and_read_like_a_disk(bucket):
    study = {
        "world": "linear",
        "rounds": 9,
        "seeds": 4,
        "policies": ["random", "ucb"],
        "log": "steps",
    }
    assert Folder(OUT).earlier_run("run") is None
    assert len(fill(OUT, plan_of(**study))) == 8
    plan = plan_of(**study | {"policies": ["ucb"], "seeds": 5})
    assert len(fill(OUT, plan)) == 1
    assert_holds(copy := bucket("a sweep"), tables_of(plan))
    assert seedsweep("table", f"{OUT}/").stdout == seedsweep("table", copy).stdout != ""
    assert fill(OUT, plan_of(**study)) == []
    with Folder(OUT).leased(), pytest.raises(UserError, match="in use"), Folder(OUT).leased():
        pass


@pytest.mark.usefixtures("bucket")
def test_a_missing_bucket_or_server_is_one_message_before_any_work(monkeypatch):
    with pytest.raises(UserError, match="s3://absent can't be used: there is no such bucket"):
        Folder("s3://absent/out")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        result = seedsweep("run", "starter", "--out", OUT)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "s3://results/a sweep can't be used" in result.stderr


def test_keys_that_are_limited_to_a_prefix_and_a_server_that_limits_copies(bucket, monkeypatch):
    from moto.moto_server.werkzeug_app import DomainDispatcherApplication as Server

    def limited(server, request, respond):
        path, listed = request["PATH_INFO"], parse_qs(request["QUERY_STRING"]).get("prefix", [""])
        is_within = path.startswith("/results/team/") or listed[0].startswith("team/")
        if not is_within or "HTTP_X_AMZ_COPY_SOURCE" in request:
            respond("403 Forbidden", [("Content-Length", "0")])
            return []

        def hiding_absence(status, *rest):
            return respond("403 Forbidden" if status.startswith("404") else status, *rest)

        return serve(server, request, hiding_absence)

    serve, study = Server.__call__, {"world": "linear", "rounds": 9, "seeds": 2, "policies": "ucb"}
    with monkeypatch.context() as patch:
        patch.setattr(Server, "__call__", limited)
        patch.setattr(location, "LARGEST_COPY", 0)
        for rounds, ran in (9, 2), (5, 2), (9, 0):
            assert len(run_here("s3://results/team/out", **study | {"rounds": rounds})) == ran
        page = "s3://results/team/page.html"
        result = seedsweep(
            "report", "s3://results/team/out", "--out", page, "--figures", "s3://results/team/f"
        )
        assert result.returncode == 0, result.stderr
        with pytest.raises(UserError, match="s3://results/other can't be used"):
            Folder("s3://results/other")
    assert not list(Path().iterdir())
    assert {each.name for each in bucket("team").iterdir()} == {"out", "page.html", "f"}
