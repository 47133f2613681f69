"""Runs the kernels' tests under Oclgrind, which checks every access.

It is slow, so it gets the few tests that reach every kernel between them.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PLUGINS = Path(__file__).parents[1]
SAMPLES = {
    "gpu/test_gpu_attention.py": "views or many_keys or bool_mask",
    "gpu/test_gpu_elementwise.py": "every_kind or mixed_dtypes",
    "gpu/test_gpu_products.py": "by_recipe or winograd4 or volume or multiplier or strided_views",
    "gpu/test_gpu_variants.py": "small_groups",
    "opencl/test_opencl_expansion.py": "padding or without_biases",
}


@pytest.mark.skipif(shutil.which("oclgrind") is None, reason="Oclgrind is not installed")
@pytest.mark.parametrize("tests", SAMPLES)
def test_oclgrind_finds_no_bad_access_or_race(tmp_path, tests):
    log = tmp_path / "oclgrind.log"
    choice = f"opencl and ({SAMPLES[tests]})"
    command = ["oclgrind", "--data-races", "--uniform-writes", "--check-api", "--log", log]
    # With one compute unit, no kernel would share a sum among work-groups.
    command += ["--compute-units", "8"]
    command += [sys.executable, "-m", "pytest", "-q", PLUGINS / tests, "-k", choice]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert " passed" in result.stdout
    # Oclgrind exits with 0 whatever it finds.
    assert log.read_text() == ""
