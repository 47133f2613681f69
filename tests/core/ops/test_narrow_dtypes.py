"""The narrow dtypes against ml_dtypes and ONNX's tables, and their ways in and out of Tenon."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import tenon
from support.graphs import check, make_graph, make_model, node, run_tenon

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
INTEGERS = ["int4", "uint4", "int2", "uint2"]
NARROW = [*FLOAT8, *INTEGERS, "float4_e2m1fn", "float8_e8m0fnu"]
EXACT = {"rtol": 0, "atol": 0}


def every_value(name: str) -> np.ndarray:
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(dtype).bits
    return np.arange(2**bits, dtype=np.uint8).view(dtype)


def cast(x: np.ndarray, dtype, **attributes) -> np.ndarray:
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    model = make_model([node("Cast", "x", to=to, **attributes)], {"x": x}, opset=25)
    return run_tenon(model, {"x": x})[0]


def assert_same_numbers(actual: np.ndarray, expected: np.ndarray) -> None:
    assert actual.dtype == expected.dtype
    got, wanted = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got[wanted == 0]), np.signbit(wanted[wanted == 0]))


@pytest.mark.parametrize("name", NARROW)
def test_every_code_widens_exactly(name):
    values = every_value(name)
    assert_same_numbers(cast(values, np.float32), values.astype(np.float32))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", [*FLOAT8, "float4_e2m1fn"])
def test_floats_round_to_nearest_even(name, saturate):
    dtype = every_value(name).dtype
    held = np.unique(every_value(name).astype(np.float32))
    held = held[np.isfinite(held)]
    ties = (held[1:] + held[:-1]) / 2
    beyond = np.float32([1.01, 1.04, 1.08, 1.2, 1e9, np.inf]) * held[-1]
    beside = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate([held, ties, *beside, beyond, -beyond, np.float32([-0.0, -1e-30])])
    expected = (np.clip(x, held[0], held[-1]) if saturate else x).astype(dtype)
    assert_same_numbers(cast(x, dtype, saturate=saturate), expected)


def test_a_double_is_rounded_once():
    assert cast(np.float64([1.0625 + 1e-12]), ml_dtypes.float8_e4m3fn)[0] == 1.125


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, [2.0**-127, 1, 2, 2, 2.0**127]),
        ({"round_mode": "down"}, [2.0**-127, 1, 1, 1, 2.0**127]),
        ({"round_mode": "nearest", "saturate": 0}, [np.nan, 1, 1, 2, np.nan]),
    ],
)
def test_powers_of_two_round_as_asked(attributes, expected):
    powers = cast(np.float32([0, 1, 1.4, 1.5, np.inf]), ml_dtypes.float8_e8m0fnu, **attributes)
    np.testing.assert_array_equal(powers.astype(np.float64), expected)


def test_integers_keep_their_low_bits_and_floats_round():
    assert cast(np.int64([2**62 + 3, -1, 9]), ml_dtypes.int4).tolist() == [3, -1, -7]
    assert cast(np.float32([0.5, 1.5, 2.7, -2.7]), ml_dtypes.int4).tolist() == [0, 2, 3, -3]
    signed = np.array([-8, -1, 7], ml_dtypes.int4)
    assert cast(signed, np.uint16).tolist() == [65528, 65535, 7]
    assert cast(signed, ml_dtypes.uint2).tolist() == [0, 3, 3]


@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (3, 5), (7, 1, 3)])
@pytest.mark.parametrize("name", ["int4", "uint2", "float8_e5m2"])
def test_inputs_and_constants_come_out_as_they_went_in(rng, name, shape):
    x, w = (np.asarray(rng.choice(every_value(name)[:16], shape)) for _ in range(2))
    nodes = [node("Identity", "x"), node("Shape", "x", "s")]
    model = make_model(nodes, {"x": x}, "y w s", constants={"w": w}, opset=25)
    check(model, {"x": x}, [x, w, np.array(shape, np.int64)], **EXACT)


def test_a_scale_may_be_a_power_of_two():
    x = np.array([[1, -6, 0.5, 3]], ml_dtypes.float4_e2m1fn)
    scales = np.array([[4, 0.25]], ml_dtypes.float8_e8m0fnu)
    blocks = node("DequantizeLinear", "x s", block_size=2, output_dtype=TensorProto.FLOAT)
    model = make_model([blocks], {"x": x}, constants={"s": scales}, opset=25)
    check(model, {"x": x}, [np.float32([[4, -24, 0.125, 0.75]])], **EXACT)


def branch(name: str):
    return make_graph([node("Identity", "x", name)], {})


@pytest.mark.parametrize(
    "refused",
    [
        node("Add", "x x"),
        node("Transpose", "x"),
        node("Concat", "x x", axis=0),
        node("Gather", "x i"),
        node("SequenceConstruct", "x"),
        node("If", "c", then_branch=branch("a"), else_branch=branch("b")),
        node("ConstantOfShape", "i", value=np.array([1], ml_dtypes.int4)),
        node("BitCast", "c", to=TensorProto.INT4),
        node("SequenceEmpty", [], dtype=TensorProto.INT4),
    ],
    ids=lambda each: each.op_type,
)
def test_other_ops_refuse_them_by_name(refused):
    inputs = {"x": np.zeros((3, 3), ml_dtypes.int4), "i": np.int64([1]), "c": np.array(True)}
    with pytest.raises(tenon.Error, match=f"{refused.op_type}.*int4") as refusal:
        tenon.Model(make_model([refused], inputs, opset=26))
    assert refusal.value.status == tenon.Status.UNSUPPORTED


def test_packed_elements_are_not_shared():
    x = np.zeros(4, ml_dtypes.int4)
    session = tenon.Session(tenon.Model(make_model([node("Identity", "x")], {"x": x})))
    session.run({"x": x})
    with pytest.raises(BufferError, match="int4"):
        session.tensors()[0].__dlpack__()
    with pytest.raises(tenon.Error, match="does not pack int4"):
        session.bind_outputs({"y": x})
