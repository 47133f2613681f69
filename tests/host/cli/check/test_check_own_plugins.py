"""Tenon's own plugins pass `tenon check-plugin`, with every kernel reached."""

import os

import pytest

import tenon
from support.programs import BUILD, EXAMPLES, cli_json

POCL = {"POCL_CACHE_DIR": str(BUILD / "pocl-cache"), "POCL_WORK_GROUP_SPECIALIZATION": "0"}


def assert_passes(backend, *flags, tmp_path):
    paths = {found.name: found.path for found in tenon.plugins().backends}
    if backend not in paths:
        pytest.skip(f"{backend} is not built, or has no device")
    common = ["--backend", backend, "--require-all", "--no-timing", "--output", tmp_path]
    report = cli_json("check-plugin", paths[backend], *common, *flags, env=POCL | os.environ)
    kernels = [row for row in report["checks"] if row["check"] == "kernel"]
    assert kernels
    assert all(row["verdict"] == "passed" and row["cases"] > 0 for row in kernels)


@pytest.mark.parametrize(
    ("backend", "count"), [("cpu", 6), ("reference", 2), ("bolt", 6), ("cuda", 2)]
)
def test_every_kernel_passes(backend, count, tmp_path):
    assert_passes(backend, "--count", count, "--candidates=fast", tmp_path=tmp_path)


def test_a_sample_of_opencl_passes(tmp_path):
    """A CPU driver takes about a second to compile each case."""
    kernels = ["--kernel=Softmax", "--kernel=Gather", "--kernel=MatMul/float32/plain/MatMul"]
    assert_passes("opencl", *kernels, "--count=1", "--candidates=off", tmp_path=tmp_path)


@pytest.mark.parametrize("example", ["npu", "top_k"])
def test_an_example_passes(example, tmp_path):
    flags = ["--count=4", "--require-all", "--no-timing", "--output", tmp_path]
    report = cli_json("check-plugin", EXAMPLES / f"libtenon_{example}.so", *flags)
    assert "kernel" in {row["check"] for row in report["checks"]}
