import os
from pathlib import Path

import pytest
from hypothesis import settings

from hgr_jax.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds the benchmarks' archives and `shrec22_contest/`."""
    if not os.environ.get("HGR_TEST_DATA"):
        pytest.skip("set HGR_TEST_DATA to a folder with the benchmarks")
    return Path(os.environ["HGR_TEST_DATA"])


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps prepared data out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFDS_DATA_DIR", str(tmp_path_factory.mktemp("tfds")))
        yield


@pytest.fixture(scope="session")
def quickstart(tmp_path_factory):
    """The folder of a real `hgr quickstart` run."""
    workdir = tmp_path_factory.mktemp("quickstart")
    assert main(["quickstart", "--workdir", str(workdir)]) == 0
    return workdir


@pytest.fixture
def hgr_command(capsys):
    """Runs `hgr` in this process and returns its exit status, standard output and standard error."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
