"""Fixtures for every test."""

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
    from support.wheels import build_wheel

    return build_wheel(tmp_path_factory.mktemp("dist"))
