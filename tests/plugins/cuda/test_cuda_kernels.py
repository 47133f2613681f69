"""The cuda plugin's own memory-bound kernels against `reference`, on a GPU."""

import numpy as np
import pytest

import tenon
from support.cuda_cases import CHANNELS_LAST, MOVES, POINTWISE, TILING
from support.gpu import CUDA
from support.graphs import assert_close, check, make_model, node, relative_error, run_reference
from support.single_op import int64


@pytest.fixture(autouse=True)
def needs_a_device():
    CUDA.require_devices()


def check_exactly(case, rng, dtype, **backend_options):
    model, inputs = case.make(rng, dtype)
    expected = run_reference(model, inputs)
    check(model, inputs, expected, rtol=0, atol=0, **CUDA.options(**backend_options))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
@pytest.mark.parametrize("name", MOVES)
def test_moves(rng, name, dtype):
    check_exactly(MOVES[name], rng, dtype)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
@pytest.mark.parametrize("name", POINTWISE)
def test_elementwise(rng, name, dtype):
    check_exactly(POINTWISE[name], rng, dtype)


@pytest.mark.parametrize("name", [*MOVES, *POINTWISE])
def test_indices_of_64_bits(rng, name):
    check_exactly({**MOVES, **POINTWISE}[name], rng, "float16", indices=64)


@pytest.mark.parametrize(("precision", "error"), [("fp32", 1e-6), ("fp16", 1e-3), ("bf16", 1e-2)])
@pytest.mark.parametrize("name", CHANNELS_LAST)
def test_channels_last_needs_no_conversion(rng, name, precision, error):
    op, case = CHANNELS_LAST[name]
    source, inputs = case.make(rng, "float32")
    options = CUDA.options(algorithm="library:0" if precision == "fp32" else TILING)
    model = tenon.Model(source, precision=precision, **options)
    [result] = tenon.Session(model).run(inputs)
    assert relative_error(result, run_reference(source, inputs)[0]) < error
    steps = [step for step in model.steps() if step.algorithm != "alias"]
    first, last = (i for i, step in enumerate(steps) if step.op == "Conv")
    between = {step.op: step.format for step in steps[first:last]}
    assert between[op] == "channels-last"
    assert "Raster" not in between


@pytest.mark.parametrize("name", ["max pool", "global maximum"])
def test_a_nan_wins_a_maximum(rng, name):
    source, inputs = CHANNELS_LAST[name][1].make(rng, "float16")
    inputs["x"][0, 3, 5, 6] = np.nan
    check(source, inputs, run_reference(source, inputs), **CUDA.options(algorithm=TILING))


def test_a_tensor_of_more_than_2_to_the_31_elements(rng):
    """It is made, padded and transposed on the device, and only its last rows come back."""
    inputs = {
        "column": rng.integers(0, 100, (40_000, 1), np.uint8),
        "row": rng.integers(0, 100, (1, 60_000), np.uint8),
    }
    nodes = [
        node("Add", "column row", "sums"),
        node("Pad", "sums pads", "padded"),
        node("BitwiseNot", "padded", "flipped"),
        node("Transpose", "flipped", "turned"),
        node("Gather", "turned last"),
    ]
    constants = {"pads": int64(1, 1, 1, 1), "last": int64(-1, -2, -3)}
    model = tenon.Model(make_model(nodes, inputs, constants=constants), **CUDA.options())
    corner = np.pad(inputs["column"] + inputs["row"][:, -2:], ((1, 1), (0, 1)))
    assert_close(tenon.Session(model).run(inputs), [~corner.T[::-1]])
