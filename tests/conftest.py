import atexit
import os
import shutil
import tempfile
from pathlib import Path

import filelock
import pytest
from hypothesis import settings

from hgr_jax.cli.main import main

# Set before JAX is imported. Tests and their subprocesses share compiled code, and leave the user's cache alone.
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(prefix="hgr-tests-")
    atexit.register(shutil.rmtree, os.environ["JAX_COMPILATION_CACHE_DIR"], ignore_errors=True)
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"

# TFDS reads this when it is imported. It keeps prepared data out of the user's own cache.
os.environ["TFDS_DATA_DIR"] = tempfile.mkdtemp(prefix="hgr-tests-")
atexit.register(shutil.rmtree, os.environ["TFDS_DATA_DIR"], ignore_errors=True)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds the benchmarks' archives and `shrec22_contest/`."""
    if not os.environ.get("HGR_TEST_DATA"):
        pytest.skip("set HGR_TEST_DATA to a folder with the benchmarks")
    return Path(os.environ["HGR_TEST_DATA"])


@pytest.fixture(scope="session")
def quickstart(tmp_path_factory):
    """The folder of a real `hgr quickstart` run, which the workers of one test run share."""
    base = tmp_path_factory.getbasetemp()
    workdir = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "quickstart"
    with filelock.FileLock(workdir.with_suffix(".lock")):
        if not (workdir / "report.html").exists():
            assert main(["quickstart", "--workdir", str(workdir)]) == 0
    return workdir


@pytest.fixture
def hgr_command(capsys, monkeypatch, tmp_path_factory):
    """Runs `hgr` in this process and returns its exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))  # Where `evaluate` leaves its report.

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
