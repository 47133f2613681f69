"""Fixtures for every test."""

import fcntl
import os
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture
def rng(request: pytest.FixtureRequest) -> np.random.Generator:
    """Random numbers that differ from test to test and repeat from run to run."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture(scope="session")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The prefix of an installation of the build, moved once to show that it can be."""
    from support.programs import BUILD

    first = tmp_path_factory.mktemp("installed") / "first"
    subprocess.run(
        ["cmake", "--install", BUILD, "--prefix", first], check=True, stdout=subprocess.DEVNULL
    )
    return first.rename(first.with_name("prefix"))


@pytest.fixture(scope="session")
def wheel(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Built once, by the first of pytest-xdist's workers that asks."""
    from support.wheels import build_wheel

    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with (shared / "dist.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return next(shared.glob("dist/*.whl"), None) or build_wheel(shared / "dist")
