import os
import shutil
import sys
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from seedsweep.studies.classes import forget_classes

import scipy.linalg  # noqa: F401  # isort: skip (loads the BLAS that the fixture below limits)

# Triton reads this once, and PyTorch may import it in any test. With 0, the tests use a real GPU.
os.environ.setdefault("TRITON_INTERPRET", "1")

DATA = Path(os.environ.get("SEEDSWEEP_DATA", Path(__file__).parents[2] / "shared/data")).absolute()


@pytest.fixture(autouse=True, scope="session")
def one_thread_as_in_a_worker():
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A study adds its folder, whose files could otherwise be found in place of a later test's.
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    forget_classes()


@pytest.fixture
def real_data():
    """Public data sets whose terms keep them out of the repository."""
    if not DATA.is_dir():
        pytest.skip("set SEEDSWEEP_DATA to the folder of the real data sets")
    return DATA


@pytest.fixture
def bucket(monkeypatch):
    """A real S3 server on loopback. It gives a function that copies a folder of it to disk."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
    made = boto3.resource("s3").create_bucket(Bucket="results")

    def download(folder):
        shutil.rmtree("download", ignore_errors=True)
        for item in made.objects.filter(Prefix=f"{folder}/"):
            if not item.key.endswith("/"):
                Path("download", item.key).parent.mkdir(parents=True, exist_ok=True)
                Path("download", item.key).write_bytes(item.get()["Body"].read())
        return Path("download", folder)

    yield download
    made.objects.delete()
    server.stop()
