"""Fixtures for every test."""

import zlib

import numpy as np
import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture
def rng(request: pytest.FixtureRequest) -> np.random.Generator:
    """Random numbers that differ from test to test and repeat from run to run."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
