"""Runs a sample that reaches each CUDA kernel under compute-sanitizer."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.gpu import CUDA
from support.node_cases import SAMPLE, named
from support.programs import PROGRAM


def some_tests(file: str, selection: str) -> list:
    return [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name(file), "-k", selection]


COMMANDS = {
    "shared": [PROGRAM, "verify", *named(SAMPLE), "--backends", "cuda", "--strict"],
    "moves": some_tests("test_cuda_kernels.py", "test_moves and float16"),
    "elementwise": some_tests("test_cuda_kernels.py", "test_elementwise and float16"),
    "channels-last": some_tests("test_cuda_kernels.py", "test_channels_last and fp16"),
    "products": some_tests(
        "test_cuda_dense_products.py", "tilings or (own_windows and 64x32) or patch2x2 or no_depth"
    ),
    "lines": some_tests(
        "test_cuda_dense_lines.py", "9-5 or 40-80 or random or aligned or 768 or residual"
    ),
}


@pytest.mark.skipif(shutil.which("compute-sanitizer") is None, reason="it is not installed")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
@pytest.mark.parametrize("sample", COMMANDS)
def test_compute_sanitizer_finds_nothing(sample, tool, tmp_path, monkeypatch):
    CUDA.require_devices()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9"]
    # Asking the driver whether a host pointer is pinned fails when it is not.
    sanitizer += ["--report-api-errors", "no"]
    result = subprocess.run([*sanitizer, *COMMANDS[sample]], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr
    assert " passed" in result.stdout
    assert "SUMMARY: 0 " in result.stdout
