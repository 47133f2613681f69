"""ONNX's node tests on each GPU backend: a sample, and on request all of them.

TENON_GPU_CASES=all runs them all and prints the share that needs no CPU kernel (use pytest -s).
TENON_MORE_CASES lists further folders of cases, with colons between.
"""

import os
from pathlib import Path

import onnx
import pytest

from support.node_cases import COMPOSITES, NODE_CASES, SAMPLE, failures_in_parallel, named


def is_float32(case: Path) -> bool:
    graph = onnx.load(case / "model.onnx").graph
    ports = [*graph.input, *graph.output]
    return any(port.type.tensor_type.elem_type == onnx.TensorProto.FLOAT for port in ports)


def check_all_that_pass_on_the_cpu(gpu, cases: list[Path]) -> tuple[list[Path], dict[str, str]]:
    """Returns those cases, and the reason for each that needs a CPU kernel."""
    on_cpu = failures_in_parallel(cases)
    passing = [case for case in cases if case.name not in on_cpu]
    assert passing
    refused = failures_in_parallel(passing, "--backends", gpu.backend, "--strict")
    rest = [case for case in passing if case.name in refused]
    failed = failures_in_parallel(rest, "--backends", gpu.backend) if rest else {}
    print(f"{len(passing) - len(failed)} of the {len(passing)} that pass on the CPU pass there")
    assert not failed, "\n".join(f"{name}: {reason}" for name, reason in failed.items())
    return passing, refused


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    """Each case would read the whole file, and write it again."""
    for variable in ("XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(variable, raising=False)


def test_a_sample_needs_no_cpu_kernel(gpu):
    assert (
        failures_in_parallel(named(SAMPLE + COMPOSITES), "--backends", gpu.backend, "--strict")
        == {}
    )


@pytest.mark.skipif(
    os.environ.get("TENON_GPU_CASES") != "all", reason="TENON_GPU_CASES=all is not set"
)
def test_every_node_case(gpu):
    passing, refused = check_all_that_pass_on_the_cpu(gpu, sorted(NODE_CASES.glob("test_*")))
    float32 = [case.name for case in passing if is_float32(case)]
    share = sum(name not in refused for name in float32) / len(float32)
    print(*(f"{name}: {refused[name][:160]}" for name in float32 if name in refused), sep="\n")
    print(f"{share:.1%} of the {len(float32)} float32 cases pass with --strict")
    assert share >= 0.85


@pytest.mark.skipif("TENON_MORE_CASES" not in os.environ, reason="TENON_MORE_CASES is not set")
def test_further_cases(gpu):
    folders = map(Path, os.environ["TENON_MORE_CASES"].split(":"))
    check_all_that_pass_on_the_cpu(
        gpu, [case for each in folders for case in sorted(each.iterdir())]
    )
