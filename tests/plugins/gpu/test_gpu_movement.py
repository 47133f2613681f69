"""The GPU kernels that move elements: Raster, the gathers and the scatters."""

import numpy as np
import pytest

import tenon
from support.graphs import assert_close, check, make_model, node, random
from support.single_op import SingleOp, int64

DTYPES = ["uint8", "float16", "float32", "int64"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_copies_in_words_of_every_width(gpu, rng, dtype):
    for row in (16, 6, 5):
        x = random(rng, (3, 4, 5, row), dtype)
        gpu.check_single_op(SingleOp("Transpose", x, perm=[2, 0, 1, 3]))
        gpu.check_single_op(SingleOp("Tile", x, int64(2, 1, 1, 3)))
        gpu.check_single_op(
            SingleOp("Slice", x, int64(-1, 1), int64(-99, 4), int64(3, 2), int64(-2, 1))
        )


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pads_fill_or_take_many_regions(gpu, rng, mode):
    x = random(rng, (2, 5, 6, 7))
    gpu.check_single_op(SingleOp("Pad", x, int64(0, 1, 2, 3, 1, 2, 0, 1), mode=mode))


@pytest.mark.parametrize("border", [np.uint8(131), np.int64(-1)], ids=repr)
def test_a_border_of_one_repeated_byte(gpu, rng, border):
    inputs = {"x": random(rng, (2, 5, 6), border.dtype)}
    constants = {"pads": int64(0, 1, 2, 1, 2, 0), "border": border}
    gpu.check("Raster", [node("Pad", "x pads border")], inputs, constants=constants)


def test_more_inputs_than_one_launch_takes(gpu, rng):
    parts = [random(rng, (3, width, 2)) for width in (1, 4, 0, 2, 3, 1, 1, 5, 2, 2, 7, 1, 3, 2)]
    gpu.check_single_op(SingleOp("Concat", *parts, axis=1))


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize(
    ("shape", "perm"),
    [((131, 257), [1, 0]), ((2, 37, 3, 45, 5), [0, 4, 3, 2, 1]), ((3, 9, 5, 130), [2, 0, 3, 1])],
    ids=str,
)
def test_large_transpositions(gpu, rng, shape, perm, dtype):
    inputs = {"x": random(rng, shape, dtype)}
    gpu.check("Raster", [node("Transpose", "x", perm=perm)], inputs)


@pytest.mark.parametrize(("dtype", "index"), [("float32", "int64"), ("uint8", "int32")])
def test_gathers(gpu, rng, dtype, index):
    data = random(rng, (4, 5, 4, 8), dtype)

    def indices(*shape):
        return rng.integers(-4, 4, shape).astype(index)

    for axis in (0, 2, -1):
        gpu.check_single_op(SingleOp("Gather", data, indices(2, 3), axis=axis))
        gpu.check_single_op(SingleOp("GatherElements", data, indices(3, 5, 2, 7), axis=axis))
    gpu.check_single_op(SingleOp("GatherND", data, indices(6, 3)))
    gpu.check_single_op(SingleOp("GatherND", data, indices(4, 2, 3, 2), batch_dims=1))


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_repeated_indices_of_a_scatter_apply_in_order(gpu, rng, reduction):
    data = random(rng, (4, 5, 8))
    indices = rng.integers(-4, 4, (3, 5, 7))
    for axis in (0, 1, -1):
        operands = data, indices, random(rng, indices.shape)
        gpu.check_single_op(SingleOp("ScatterElements", *operands, axis=axis, reduction=reduction))
    for length in (1, 2, 3):
        operands = data, rng.integers(-4, 4, (30, length)), random(rng, (30, *data.shape[length:]))
        gpu.check_single_op(SingleOp("ScatterND", *operands, reduction=reduction))


@pytest.mark.parametrize("bad", [5, -6, 2**32 + 1, -(2**63)])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        *((op, {}) for op in ("Gather", "GatherElements", "GatherND")),
        *((op, {}) for op in ("ScatterElements", "ScatterND")),
        *((op, {"reduction": "add"}) for op in ("ScatterElements", "ScatterND")),
    ],
    ids=str,
)
def test_a_bad_index_fails_that_run_alone(gpu, rng, op, attributes, bad):
    updates = [random(rng, (3,))] if op.startswith("Scatter") else []
    shape = (3, 1) if op.endswith("ND") else (3,)
    case = SingleOp(op, random(rng, (5,)), int64(4, -5, 1).reshape(shape), *updates, **attributes)
    session = tenon.Session(tenon.Model(case.model, **gpu.options()))
    with pytest.raises(tenon.Error, match=f"index {bad} is out of range .* size 5") as failure:
        session.run({**case.inputs, "x1": int64(0, bad, 1).reshape(shape)})
    assert failure.value.status == tenon.Status.INVALID_INPUT
    assert_close(session.run(case.inputs), case.on_reference())


def test_names_stay_out_of_generated_source(gpu, rng):
    name = '*/ " \\\n#error from the model\n\x00 é'
    inputs = {f"{name}x": random(rng, (4, 8))}
    tanh = node("Tanh", list(inputs), [f"{name}y"], name=name)
    model = make_model([tanh], inputs)
    [x] = inputs.values()
    bound = {f"{name}x".replace("\x00", "\\x00"): x}
    check(model, bound, [np.tanh(x)], **gpu.options())
