"""The kernels that memory bounds, in other shares of the work and with 64-bit indices."""

import numpy as np
import pytest

import tenon
from support.graphs import check, make_model, node, random, run_reference, run_tenon
from support.single_op import SingleOp, float32, int64

CASES = {
    "elementwise": lambda x: SingleOp("Sub", x, x[:1, :, :1]),
    "copy": lambda x: SingleOp("Pad", x, int64(0, 1, 2, 1, 2, 0)),
    "transpose": lambda x: SingleOp("Transpose", np.tile(x, (1, 9, 9)), perm=[0, 2, 1]),
    "gather": lambda x: SingleOp("GatherND", x, np.array([[2, -1], [0, 3]])),
    "scatter": lambda x: SingleOp("ScatterND", x, np.array([[2], [2]]), -x[:2]),
    "scatter_reduce": lambda x: SingleOp("ScatterND", x, np.array([[2]]), x[:1], reduction="add"),
    "pool": lambda x: SingleOp("MaxPool", x, kernel_shape=[3], outputs=2),
    "resize": lambda x: SingleOp("Resize", x, None, float32(1, 1, 2.5), mode="linear"),
    "range": lambda _: SingleOp("Range", *int64(-7, 900, 3)),
}
TEAM_CASES = {
    "reduce": lambda x: SingleOp("ReduceMean", x, int64(0, 2)),
    "arg_reduce": lambda x: SingleOp("ArgMax", x, axis=2),
    "softmax": lambda x: SingleOp("Softmax", x, axis=1),
    "normalize": lambda x: SingleOp("LayerNormalization", x, x[0, 0]),
    "scan": lambda x: SingleOp("CumSum", np.round(x), np.int64(2)),
}


@pytest.mark.parametrize("kernel", [*CASES, *TEAM_CASES])
def test_a_kernel_in_small_groups_that_count_in_64_bits(gpu, rng, kernel):
    case = (CASES | TEAM_CASES)[kernel](random(rng, (3, 7, 20)))
    variant = "run1/64" if kernel in CASES else "run8/64"
    gpu.check_single_op(case, variant=variant, indices=64)


def test_a_step_reports_the_variant_that_was_asked_for(gpu, rng):
    case = TEAM_CASES["softmax"](random(rng, (3, 7, 20)))
    steps = check(case.model, case.inputs, case.on_reference(), **gpu.options(variant="run8/64"))
    assert [step.algorithm for step in steps if step.op == "Softmax"] == ["run8/64"]


@pytest.mark.parametrize("effort", ["fast", "exhaustive"])
def test_only_exhaustive_tuning_times_them(gpu, rng, effort):
    # cuda has a Raster of its own.
    ops = {"opencl": ["Transpose", "Gather"], "cuda": ["Gather"]}[gpu.backend]
    inputs = {"x": random(rng, (9, 5)), "i": int64(4, 0)}
    model = make_model([node("Transpose", "x", "t"), node("Gather", "t i")], inputs)
    lines = []
    options = {**gpu.options(), "tune": effort, "log": lambda _, line: lines.append(line)}
    check(model, inputs, run_reference(model, inputs), **options)
    tuned = [line for line in lines if line.startswith("tuned ")]
    expected = ops if effort == "exhaustive" else []
    assert all(op in line for op, line in zip(expected, tuned, strict=True))


def test_a_wrong_index_width_is_named(gpu):
    with pytest.raises(tenon.Error, match=r'\.indices is "16", but must be 32 or 64'):
        gpu.check_single_op(SingleOp("Neg", np.ones(3, np.float32)), indices=16)


def test_a_tensor_past_32_bits(gpu):
    """Only the last rows lie past 2^31 elements, and each row has a result of its own."""
    if "NVIDIA" not in gpu.require_devices():
        pytest.skip("it needs a GPU that gives several GB in one piece")
    rows, columns = 50_000, 46_000
    inputs = {"a": (np.arange(rows) % 101).astype(np.uint8)[:, None]}
    inputs["b"] = (np.arange(columns) % 97).astype(np.uint8)[None]
    nodes = [node("Add", "a b", "t"), node("ReduceMax", "t axis", "highest")]
    nodes += [node("Gather", "t last", "picked"), node("Slice", "t last end", "sliced")]
    constants = {"axis": int64(1), "last": int64(rows - 1), "end": int64(rows)}
    model = make_model(nodes, inputs, "highest picked sliced", constants=constants)
    highest, picked, sliced = tenon.Session(tenon.Model(model, **gpu.options())).run(inputs)
    np.testing.assert_array_equal(highest, inputs["a"] + 96)
    np.testing.assert_array_equal(picked, inputs["a"][-1] + inputs["b"])
    np.testing.assert_array_equal(sliced, picked)


def test_a_product_too_large_to_count_is_refused(gpu):
    inputs = {"a": np.ones((50_000, 1), np.float32), "b": np.ones((1, 50_000), np.float32)}
    model = make_model([node("MatMul", "a b", "t"), node("ReduceSum", "t")], inputs)
    with pytest.raises(tenon.Error, match="counts in 32 bits"):
        tenon.Session(tenon.Model(model, **gpu.options(recipe="32x32x16/4x4/1"))).run(inputs)


FAR = 2**28
TOO_LARGE = {
    "a resized tensor": (node("Resize", ["x", "", "", "sizes"]), {"sizes": int64(1, 8, 1, 2**28)}),
    "the offset of a tap": (
        node("Conv", "x w", dilations=[FAR, 1], pads=[FAR, 0, FAR, 0]),
        {"w": np.ones((8, 8, 3, 1), np.float16)},
    ),
    "the place of a window": (
        node("Conv", "x w", strides=[1, 4 * FAR], pads=[0, 4 * FAR, 0, 8 * FAR - 1]),
        {"w": np.ones((8, 8, 1, 1), np.float16)},
    ),
    "a padded copy": (
        node("Conv", "x w", strides=[2 * FAR] * 2, pads=[2 * FAR] * 4),
        {"w": np.ones((8, 3, 1, 1), np.float16)},
    ),
}


@pytest.mark.parametrize("what", TOO_LARGE)
def test_what_32_bits_cannot_count_is_refused(gpu, what):
    only, constants = TOO_LARGE[what]
    channels = constants["w"].shape[1] if "w" in constants else 8
    inputs = {"x": np.ones((1, channels, 16, 16), np.float16)}
    model = make_model([only, node("ReduceMax", "y", "z")], inputs, constants=constants)
    for algorithm in [None, "64x32/8/1"] if gpu.backend == "cuda" else [None]:
        with pytest.raises(tenon.Error, match="counts in 32 bits"):
            run_tenon(model, inputs, **gpu.options(algorithm=algorithm))


def test_a_long_signal_may_have_a_long_stride(gpu, rng):
    """The product of the two is past 32 bits, but no position is."""
    inputs, weights = {"x": random(rng, (1, 1, 100_000))}, {"w": random(rng, (2, 1, 3))}
    gpu.check("Conv", [node("Conv", "x w", strides=[30_000])], inputs, constants=weights)
