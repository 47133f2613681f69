"""MatMulNBits, GatherBlockQuantized and quantised tables against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest

import tenon
from support.block_quantised import BlockWeights, packed_rows
from support.graphs import (
    check,
    check_against_onnxruntime,
    make_model,
    node,
    random,
    run_onnxruntime,
)

PLAIN = {"backends": "reference", "strict": True, "simplify": False}
UNKNOWN_RANK = {"x": None}


@pytest.mark.parametrize("k", [96, 70])
@pytest.mark.parametrize(
    ("bits", "zero_points"),
    [(bits, kind) for bits in (2, 4, 8) for kind in ("none", "packed")] + [(4, "float")],
)
def test_matmul_nbits(rng, bits, zero_points, k):
    weights = BlockWeights.random(rng, k, 21, bits, shifted=zero_points != "none")
    weights.scales = random(rng, weights.scales.shape) / 2**bits
    if zero_points == "float":
        weights.zero_points = 8 + random(rng, weights.scales.shape)
    inputs = {"x": random(rng, (2, 3, k))}
    constants = weights.constants() | {"b": random(rng, (21,))}
    model = make_model([weights.node(bias="b")], inputs, constants=constants, shapes=UNKNOWN_RANK)
    check_against_onnxruntime(model, inputs, **PLAIN)
    steps = check_against_onnxruntime(model, inputs)
    assert "Linear" in [step.op for step in steps]


def test_matmul_nbits_in_float16_with_flat_parameters(rng):
    weights = BlockWeights.random(rng, 48, 5, block=16, shifted=True)
    inputs = {"x": rng.integers(-2, 3, (2, 48)).astype(np.float16)}
    constants = weights.constants()
    constants["scales"] = constants["scales"].ravel().astype(np.float16)
    constants["zero"] = constants["zero"].ravel()
    model = make_model([weights.node()], inputs, constants=constants)
    steps = check(model, inputs, [(inputs["x"] @ weights.matrix()).astype(np.float16)], atol=0)
    assert "Linear" in [step.op for step in steps]


def test_weights_that_no_kernel_takes_are_dequantised_at_load(rng):
    weights = BlockWeights.random(rng, 1024, 512, shifted=True)
    inputs = {"x": rng.integers(-2, 3, (1, 1024)).astype(np.float32)}
    model = make_model([weights.node()], inputs, constants=weights.constants())
    expected = (inputs["x"] @ weights.matrix()).astype(np.float32)
    steps = check(model, inputs, [expected], backends="reference", strict=True)
    assert [step.op for step in steps] == ["MatMul"]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"bits": 3}, "bits is 3"),
        ({"bits": 8}, "B has 160 bytes but must have 320"),
        ({"block_size": 24}, "a power of 2"),
        ({"block_size": 64}, "scales has the shape"),
        ({"K": 63}, "but K is 63"),
        ({"N": 2**62}, "the most is 2147483647"),
    ],
)
def test_attributes_that_do_not_fit_are_refused(rng, attributes, message):
    weights = BlockWeights.random(rng, 64, 5)
    inputs = {"x": random(rng, (1, 64))}
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(make_model([weights.node(**attributes)], inputs, constants=weights.constants()))


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize(
    ("storage", "bits", "axes", "count"),
    [
        ("uint8", 4, (0, 1), 4),
        ("uint8", 8, (0, 1), 3),
        ("int4", 4, (0, 1), 4),
        ("uint4", 4, (0, 1), 4),
        ("uint4", 4, (0, 1), 3),  # as ONNX Runtime's quantiser writes it: rows share a byte
        ("int4", 4, (1, 0), 4),
    ],
)
def test_gather_block_quantized(rng, storage, bits, axes, count, shifted):
    def stored(shape):
        codes = rng.integers(0, 2**bits, shape).astype(np.uint8)
        if storage == "uint8":
            return packed_rows(codes, bits)
        return codes.view(getattr(ml_dtypes, storage))

    size = 16 * count
    blocks = (count, size) if axes[1] == 0 else (size, count)
    constants = {"table": stored((size, size)), "scales": random(rng, blocks)}
    if shifted:
        constants["zero"] = stored(blocks)
    inputs = {"x": rng.integers(-size, size, (2, 5))}
    attributes = {"bits": bits, "block_size": 16, "gather_axis": axes[0], "quantize_axis": axes[1]}
    operands = ["table", "x", *list(constants)[1:]]
    gather = node("GatherBlockQuantized", operands, domain="com.microsoft", **attributes)
    model = make_model([gather], inputs, constants=constants, shapes={"x": ["batch", "length"]})
    check_against_onnxruntime(model, inputs, **PLAIN)
    check_against_onnxruntime(model, inputs)


@pytest.mark.parametrize("bits", [2, 4])
def test_each_row_of_packed_zero_points_starts_a_byte(rng, bits):
    """A table of uint8 shares its bytes with a MatMulNBits, which so gives the expected rows.

    With an odd count of blocks, ONNX Runtime 1.26's own gather reads on through a row's padding.
    """
    weights = BlockWeights.random(rng, 48, 6, bits, block=16, shifted=True)
    constants = weights.constants()
    identity = {"x": np.eye(48, dtype=np.float32)}
    [columns] = run_onnxruntime(
        make_model([weights.node()], identity, constants=constants), identity
    )
    constants["codes"] = constants["codes"].reshape(6, -1)
    attributes = {"domain": "com.microsoft", "bits": bits, "block_size": 16}
    gather = node("GatherBlockQuantized", "codes x scales zero", **attributes)
    inputs = {"x": np.arange(6)}
    for options in PLAIN, {}:
        check(make_model([gather], inputs, constants=constants), inputs, [columns.T], **options)


@pytest.mark.parametrize("indices", [np.int64(4), np.int64([[0, -1, 3]]), np.zeros(0, np.int64)])
@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.int4, ml_dtypes.int2])
@pytest.mark.parametrize(
    ("parameters", "attributes"),
    [((), {}), ((6,), {"axis": 0}), ((20,), {"axis": 1}), ((6, 3), {"block_size": 8})],
)
def test_a_table_stays_in_integers(rng, parameters, attributes, dtype, indices):
    table, zero = (np.asarray(rng.integers(-2, 2, shape)) for shape in ((6, 20), parameters))
    scales = np.asarray(rng.random(parameters) + 0.5, np.float32)
    constants = {"q": table.astype(dtype), "s": scales, "z": zero.astype(dtype)}
    nodes = [node("DequantizeLinear", "q s z", "t", **attributes), node("Gather", "t x")]
    inputs = {"x": np.asarray(indices)}

    def spread(parameter):
        if parameter.ndim == 2:
            return parameter.repeat(8, axis=1)[:, :20]
        return parameter[:, None] if parameters == (6,) else parameter

    expected = ((table - spread(zero)) * spread(scales)).astype(np.float32)[indices]
    steps = check(make_model(nodes, inputs, constants=constants, opset=25), inputs, [expected])
    assert next(step for step in steps if step.op == "Gather").dtype in ("int8", "uint8")
