"""Runs ONNX's node tests through `tenon verify`. TENON_NODE_CASES names their folder where the onnx
package comes without it."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx

from support.programs import PROGRAM

PACKAGED = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
NODE_CASES = Path(os.environ.get("TENON_NODE_CASES", PACKAGED))

# One for each of the kernels that the GPU backends share.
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


def failures(cases: list[Path], *flags, **options) -> dict[str, str]:
    """The reason for each case that fails, by its name. `options` are subprocess.run's."""
    command = [PROGRAM, "verify", *cases, "--threads", "1", *flags]
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False, **options
    )
    lines = result.stdout.splitlines()
    failed = [line.removeprefix("FAIL ").split(": ", 1) for line in lines if line[:4] == "FAIL"]
    summary = f"{len(cases) - len(failed)} passed, {len(failed)} failed"
    assert lines[-1:] == [summary], result.stdout[-1000:] + result.stderr
    return {Path(path).name: reason for path, reason in failed}


def failures_in_parallel(cases: list[Path], *flags) -> dict[str, str]:
    workers = min(len(os.sched_getaffinity(0)), 16)
    shares = [cases[i::workers] for i in range(min(workers, len(cases)))]
    with ThreadPoolExecutor(workers) as pool:
        results = list(pool.map(lambda share: failures(share, *flags), shares))
    return {name: reason for result in results for name, reason in result.items()}


def named(names: list[str]) -> list[Path]:
    return [NODE_CASES / f"test_{name}" for name in names]
