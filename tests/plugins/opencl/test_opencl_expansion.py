"""A pointwise and a depthwise convolution as one launch. Small integers make every sum exact."""

import numpy as np
import pytest

from support.gpu import OPENCL
from support.graphs import check, make_model, node, run_reference

FUSED = "Conv-pointwise-depthwise"
PADDED = {"pads": [1, 1, 1, 1]}


def kernels_of(rng, x, taps, *, outputs="y", has_bias=True, dtype=np.float32, **options):
    """Runs two convolutions of ten channels with a Clip between and a factor after."""

    def integers(*shape):
        return rng.integers(-2, 3, shape).astype(dtype)

    variant = options.pop("variant", None)
    loading = OPENCL.options(variant=variant) | options.pop("loading", {})
    inputs = {"x": integers(*x), "factor": integers(x[0], 10, 1, 1)}
    constants = {"w": integers(10, x[1], 1, 1), "taps": integers(10, 1, *taps)}
    constants |= {"b": integers(10), "c": integers(10), "low": dtype(0), "high": dtype(6)}
    nodes = [
        node("Conv", "x w b" if has_bias else "x w", "wide"),
        node("Clip", "wide low high", "clipped"),
        node("Conv", "clipped taps c" if has_bias else "clipped taps", "sum", group=10, **options),
        node("Mul", "sum factor"),
    ]
    model = make_model(nodes, inputs, outputs, constants=constants)
    expected = run_reference(model, inputs)
    steps = check(model, inputs, expected, rtol=0, atol=0, **loading)
    computing = [step for step in steps if step.op not in ("Upload", "Download")]
    assert variant in (None, computing[0].algorithm)
    return [step.kernel for step in computing]


@pytest.mark.parametrize("variant", ["4x64/1", "16x256/2"])
def test_tiles_overlap_in_both_directions(rng, variant):
    options = {**PADDED, "strides": [2, 2], "variant": variant}
    assert kernels_of(rng, (2, 3, 19, 23), (3, 3), **options) == [FUSED]


def test_padding_is_zero_and_not_the_activated_bias(rng):
    options = {"pads": [5, 0, 1, 3], "dilations": [2, 1], "dtype": np.float16}
    assert kernels_of(rng, (1, 40, 4, 7), (2, 3), **options) == [FUSED]


def test_fast_tuning_times_a_few_blocks(rng):
    lines = []
    loading = {"tune": "fast", "log": lambda _, line: lines.append(line)}
    assert kernels_of(rng, (1, 2, 5, 5), (2, 2), loading=loading) == [FUSED]
    assert sum(line.startswith("timed ") for line in lines) == 3


def test_without_biases(rng):
    assert kernels_of(rng, (1, 5, 7, 7), (5, 5), has_bias=False, auto_pad="SAME_UPPER") == [FUSED]


def test_a_result_that_is_needed_elsewhere_is_not_fused_away(rng):
    kernels = kernels_of(rng, (1, 3, 5, 5), (3, 3), outputs="y clipped", **PADDED)
    assert kernels == ["Conv", "Conv-depthwise"]


def test_a_window_that_no_block_holds_is_not_fused(rng):
    assert kernels_of(rng, (1, 2, 36, 36), (2, 2), dilations=[34, 34]) == ["Conv", "Conv-depthwise"]
