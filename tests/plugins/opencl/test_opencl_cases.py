"""ONNX's node tests on OpenCL: a sample, and on request all of them.

TENON_OPENCL_CASES=all runs them all and prints the share that needs no CPU kernel (use pytest -s).
TENON_NODE_CASES names their folder where the onnx package comes without it, and TENON_MORE_CASES
lists further folders of cases, with colons between.
"""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest

from support.programs import PROGRAM

PACKAGED = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
NODE_CASES = Path(os.environ.get("TENON_NODE_CASES", PACKAGED))
STRICTLY = ("--backends", "opencl", "--strict")

# One for each kernel.
SAMPLE = [
    "add_bcast",
    "argmax_keepdims_random",
    "attention_4d_attn_mask",
    "constant_pad",
    "conv_with_strides_padding",
    "cumsum_2d_axis_1",
    "gathernd_example_float32",
    "layer_normalization_3d_axis_negative_1_epsilon",
    "matmul_2d",
    "maxpool_with_argmax_2d_precomputed_pads",
    "range_float_type_positive_delta",
    "reduce_log_sum_exp_keepdims_random",
    "resize_tf_crop_and_resize",
    "scatter_elements_with_duplicate_indices",
    "scatternd",
    "softmax_axis_1",
]
# Lowerings that mix several.
COMPOSITES = ["group_normalization_example", "quantizelinear_axis", "nllloss_NCd1d2_with_weight"]


def failures(cases: list[Path], *flags) -> dict[str, str]:
    """The reason for each case that fails, by its name."""
    command = [PROGRAM, "verify", *cases, "--threads", "1", *flags]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    lines = result.stdout.splitlines()
    failed = [line.removeprefix("FAIL ").split(": ", 1) for line in lines if line[:4] == "FAIL"]
    summary = f"{len(cases) - len(failed)} passed, {len(failed)} failed"
    assert lines[-1:] == [summary], result.stdout[-1000:] + result.stderr
    return {Path(path).name: reason for path, reason in failed}


def failures_in_parallel(cases: list[Path], *flags) -> dict[str, str]:
    workers = min(len(os.sched_getaffinity(0)), 8)
    shares = [cases[i::workers] for i in range(min(workers, len(cases)))]
    with ThreadPoolExecutor(workers) as pool:
        results = list(pool.map(lambda share: failures(share, *flags), shares))
    return {name: reason for result in results for name, reason in result.items()}


def named(names: list[str]) -> list[Path]:
    return [NODE_CASES / f"test_{name}" for name in names]


def is_float32(case: Path) -> bool:
    graph = onnx.load(case / "model.onnx").graph
    ports = [*graph.input, *graph.output]
    return any(port.type.tensor_type.elem_type == onnx.TensorProto.FLOAT for port in ports)


def check_all_that_pass_on_the_cpu(cases: list[Path], *flags) -> list[Path]:
    on_cpu = failures_in_parallel(cases)
    passing = [case for case in cases if case.name not in on_cpu]
    failed = failures_in_parallel(passing, "--backends", "opencl", *flags)
    print(f"{len(passing) - len(failed)} of the {len(passing)} that pass on the CPU pass on OpenCL")
    assert passing
    assert failed == {}
    return passing


@pytest.fixture(autouse=True)
def cache_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_a_sample_needs_no_cpu_kernel():
    assert failures_in_parallel(named(SAMPLE + COMPOSITES), *STRICTLY) == {}


@pytest.mark.skipif(
    os.environ.get("TENON_OPENCL_CASES") != "all", reason="TENON_OPENCL_CASES=all is not set"
)
def test_every_node_case():
    passing = check_all_that_pass_on_the_cpu(sorted(NODE_CASES.glob("test_*")))
    float32 = [case for case in passing if is_float32(case)]
    refused = failures_in_parallel(float32, *STRICTLY)
    share = 1 - len(refused) / len(float32)
    print(*(f"{name}: {reason[:160]}" for name, reason in sorted(refused.items())), sep="\n")
    print(f"{share:.1%} of the {len(float32)} float32 cases pass with --strict")
    assert share >= 0.85


@pytest.mark.skipif("TENON_MORE_CASES" not in os.environ, reason="TENON_MORE_CASES is not set")
def test_further_cases():
    folders = map(Path, os.environ["TENON_MORE_CASES"].split(":"))
    check_all_that_pass_on_the_cpu([case for each in folders for case in sorted(each.iterdir())])
