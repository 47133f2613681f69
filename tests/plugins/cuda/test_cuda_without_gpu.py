"""What the cuda plugin compiles, launches and reports, on a driver that computes nothing."""

import json
import os
import re
from pathlib import Path

import pytest

from support.cuda_cases import MOVES, POINTWISE
from support.node_cases import SAMPLE, named
from support.programs import BUILD, DIGITS, cli, cli_error, write

STUB = BUILD / "test-plugins" / "stub-driver"
ON_CUDA = ("--backends", "cuda", "--strict")

pytestmark = pytest.mark.skipif(not STUB.exists(), reason="the cuda plugin is not built")


@pytest.fixture(autouse=True)
def stub_driver(monkeypatch, tmp_path):
    paths = [str(STUB), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(paths))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def events(*arguments) -> list[str]:
    return re.findall(r"^stub: (\w+)", cli(*arguments).stderr, re.MULTILINE)


def launches(case, rng, tmp_path, *flags) -> list[str]:
    model = write(tmp_path / "model.onnx", case.make(rng, "float16")[0])
    return events("run", model, "--generate", *ON_CUDA, *flags)


@pytest.mark.parametrize("name", [*MOVES, *POINTWISE])
def test_each_graph_gets_its_kernels(rng, tmp_path, name):
    case = {**MOVES, **POINTWISE}[name]
    assert launches(case, rng, tmp_path) == case.launches


@pytest.mark.parametrize("name", ["pad by one", "odd matrix", "concat alike", "rows"])
def test_kernels_compile_with_indices_of_64_bits(rng, tmp_path, name):
    case = {**MOVES, **POINTWISE}[name]
    assert launches(case, rng, tmp_path, "--option", "cuda.indices=64") == case.launches


@pytest.mark.parametrize("case", named(SAMPLE), ids=SAMPLE)
def test_shared_kernels_compile(case):
    inputs = sorted((case / "test_data_set_0").glob("input_*.pb"))
    assert events("run", case / "model.onnx", *(f"--input={each}" for each in inputs), *ON_CUDA)


def bench_digits(*flags) -> list[str]:
    return events("bench", DIGITS / "digits.onnx", "--runs", 5, *ON_CUDA, *flags)


def test_from_its_second_run_a_model_is_one_launch():
    seen = bench_digits()
    assert seen.count("captured") == 1
    later = seen[seen.index("captured") + 1 :]
    assert len(later) >= 5
    assert set(later) == {"graph"}
    assert "graph" not in bench_digits("--option", "cuda.graphs=false")


def test_a_second_process_compiles_nothing():
    command = ("run", DIGITS / "digits.onnx", "--generate", "--verbose", *ON_CUDA)
    assert "compiled the kernel" in cli(*command).stderr
    second = cli(*command, env={**os.environ, "LD_DEBUG": "files"}).stderr
    assert "compiled" not in second
    assert not re.search("calling init: .*libnvrtc", second)


def reason_for_no_start() -> str:
    report = json.loads(cli("plugins", "--json").stdout)
    assert "cuda" not in [backend["name"] for backend in report["backends"]]
    [reason] = [each["reason"] for each in report["skipped"] if "cuda" in each["reason"]]
    assert reason.split(": ", 1)[1] in cli_error("explain", DIGITS / "digits.onnx", *ON_CUDA)
    return reason


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("STUB_CUDA_VERSION", "11040", r"runs CUDA 11\.4 at most, and this plugin needs .* 1\d\.0"),
        ("STUB_CUDA_DEVICES", "0", "finds no GPU"),
    ],
)
def test_a_driver_that_will_not_do_is_named(monkeypatch, variable, value, reason):
    monkeypatch.setenv(variable, value)
    assert re.search(reason, reason_for_no_start())


@pytest.mark.skipif(Path("/proc/driver/nvidia").exists(), reason="a driver is installed")
def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH")
    assert "libcuda.so.1 was not found" in reason_for_no_start()


@pytest.mark.parametrize(
    ("option", "message"),
    [("device=2", "matches no device; there are 0: Stub"), ("tf32=yes", "must be true or false")],
)
def test_a_wrong_option_is_named(option, message):
    flags = (*ON_CUDA, "--option", f"cuda.{option}")
    status = 1 if "device" in option else 2
    assert message in cli_error("explain", DIGITS / "digits.onnx", *flags, status=status)
