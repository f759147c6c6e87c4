import os
from pathlib import Path

import pytest

from harness import assert_holds, fill, plan_of, tables_of
from seedsweep.core.errors import UserError
from seedsweep.core.tables import Chunk
from seedsweep.storage.folder import Folder


def test_files_appear_only_when_their_shard_commits():
    folder = Folder("out")
    with folder.leased() as writer:
        kept, lost = writer.new_attempt(), writer.new_attempt()
        for attempt in (kept, lost, kept):
            attempt.append(Chunk("replicas", b"ab"))
        assert not list(Path("out").rglob("*.parquet"))
        kept.commit()
    (file,) = Path("out/replicas").iterdir()
    assert file.read_bytes() == b"abab"
    assert os.listdir("out") == ["replicas"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (".", "not empty"),
        ("theirs", "not empty"),
        ("notes.txt/out", "is a file"),
        ("runtime_resources/working_dir_files/job/out", "Ray deletes a job's working folder"),
        ("gs://bucket/out", "a path or an s3:// URI"),
        ("s3://key:se/cret@bucket/out", "^write an S3 location as [^@]*$"),
        ("s3://", "s3://BUCKET/FOLDER"),
    ],
)
def test_an_unsuitable_place_is_refused(out, message):
    Path("notes.txt").touch()
    Path("theirs").mkdir()
    Path("theirs/manifest.json").write_text('{"name": "a web page"}')
    with pytest.raises(UserError, match=message):
        Folder(out).earlier_run("run")


def test_a_disk_that_is_too_small_is_refused():
    with pytest.raises(UserError, match="TB, and the disk"):
        Folder("out").require_room(1e18)


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "damaged"), ("[]", "damaged"), ('{"format": 99}', "newer seedsweep")],
)
def test_a_manifest_that_cannot_be_read_says_why(text, message):
    Path("manifest.json").write_text(text)
    with pytest.raises(UserError, match=message):
        Folder(".").read_manifest()


def test_results_outlive_their_manifest():
    plan = plan_of(world="linear", rounds=5, seeds=3, policies="ucb")
    fill("out", plan)
    os.truncate("out/manifest.json", 50)
    assert Folder("out").earlier_run("run") is None
    assert fill("out", plan) == []
    assert_holds("out", tables_of(plan))
    with pytest.raises(UserError, match="was filled by `seedsweep run`"):
        Folder("out").earlier_run("generate")
