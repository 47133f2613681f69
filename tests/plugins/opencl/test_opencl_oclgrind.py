"""Runs the kernels' tests under Oclgrind, which checks every access.

It is slow, so it gets the few tests that reach every kernel between them, and runs each model once.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PLUGINS = Path(__file__).parents[1]
SAMPLES = {
    "gpu/test_gpu_attention.py": "views many_keys bool_mask",
    "gpu/test_gpu_elementwise.py": "every_kind mixed_dtypes",
    "gpu/test_gpu_products.py": "by_recipe winograd4 volume multiplier strided_views",
    "gpu/test_gpu_variants.py": "small_groups",
    "opencl/test_opencl_expansion.py": "padding without_biases",
}


@pytest.mark.skipif(shutil.which("oclgrind") is None, reason="Oclgrind is not installed")
def test_oclgrind_finds_no_bad_access_or_race(tmp_path):
    log = tmp_path / "oclgrind.log"
    wanted = [(Path(file).stem, word) for file, words in SAMPLES.items() for word in words.split()]
    choice = " or ".join(f"{file} and {word}" for file, word in wanted)
    command = ["oclgrind", "--data-races", "--uniform-writes", "--check-api", "--log", log]
    # With one compute unit, no kernel would share a sum among work-groups.
    command += ["--compute-units", "8"]
    command += [sys.executable, "-m", "pytest", "-rp", "-k", f"opencl and ({choice})"]
    command += [PLUGINS / file for file in SAMPLES]
    environment = {**os.environ, "TENON_CHECK_ONCE": "1"}
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    assert result.returncode == 0, result.stdout + result.stderr
    for file, word in wanted:
        assert re.search(f"PASSED .*{file}.*{word}", result.stdout), result.stdout
    # Oclgrind exits with 0 whatever it finds.
    assert log.read_text() == ""
