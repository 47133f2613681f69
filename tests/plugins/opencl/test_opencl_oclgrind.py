"""Runs the tests of the shared GPU kernels under Oclgrind, which checks every access."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

KERNEL_TESTS = sorted((Path(__file__).parents[1] / "gpu").glob("test_*.py"))


@pytest.mark.skipif(shutil.which("oclgrind") is None, reason="Oclgrind is not installed")
@pytest.mark.parametrize("tests", KERNEL_TESTS, ids=lambda path: path.stem)
def test_oclgrind_finds_no_bad_access_or_race(tmp_path, tests):
    log = tmp_path / "oclgrind.log"
    command = ["oclgrind", "--data-races", "--uniform-writes", "--check-api", "--log", log]
    command += [sys.executable, "-m", "pytest", "-q", tests, "-k", "opencl"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert " passed" in result.stdout
    # Oclgrind exits with 0 whatever it finds.
    assert log.read_text() == ""
