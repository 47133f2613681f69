"""The cases that the programs of this folder run."""

import os

import pytest

from support.guest_cases import write_cases


@pytest.fixture(scope="session")
def with_cases(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    """An environment for those programs."""
    return {**os.environ, "TENON_CASES": str(write_cases(tmp_path_factory.mktemp("cases")))}
