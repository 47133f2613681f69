"""The cpu backend's Elementwise: opcodes, dtypes, broadcasts and fused chains."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.graphs import backends_of, check_against_reference, make_model, node, random
from support.kernels import SPECIAL_VALUES, check_on_cpu
from support.single_op import int64

EXACT = {"rtol": 0, "atol": 0}
DTYPES = ["float32", "float16", "bool", "int8", "uint8", "int16", "uint16", "int32", "int64"]


def check(nodes, inputs, **options):
    check_on_cpu("Elementwise", nodes, inputs, **options)


def sweep() -> np.ndarray:
    """Every order of magnitude, the interval where functions bend, and the special values."""
    sizes = np.geomspace(1e-37, 1e38, 3001)
    near_half = [np.nextafter(np.float32(0.5), np.float32(0)), 8388609, 1e-42]
    parts = [sizes, -sizes, np.linspace(-12, 12, 20001), np.linspace(-110, 110, 2001), near_half]
    return np.concatenate([*parts, SPECIAL_VALUES]).astype(np.float32)


@pytest.mark.parametrize("op", ["Neg", "Abs", "Sign", "Floor", "Ceil", "Round", "Sqrt", "Relu"])
def test_exact_functions(op):
    check([node(op, "x")], {"x": sweep()}, **EXACT)


@pytest.mark.parametrize(
    "op",
    [
        "Exp",
        "Log",
        "Tanh",
        "Erf",
        "Sigmoid",
        "Softplus",
        "Sin",
        "Cos",
        "Tan",
        "Asin",
        "Acos",
        "Atan",
        "Sinh",
        "Cosh",
        "Asinh",
        "Acosh",
        "Atanh",
    ],
)
def test_functions_are_within_four_ulp(op):
    check([node(op, "x")], {"x": sweep()}, rtol=4 * 2.0**-23, atol=2e-38)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Gelu", {}),
        ("Gelu", {"approximate": "tanh"}),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
        ("HardSwish", {}),
        ("LeakyRelu", {"alpha": 0.2}),
        ("Elu", {}),
        ("Mish", {}),
    ],
)
def test_activations(op, attributes):
    check([node(op, "x", **attributes)], {"x": sweep()}, rtol=1e-6, atol=4e-7)


@pytest.mark.parametrize(
    "op",
    [
        "Add",
        "Sub",
        "Mul",
        "Div",
        "Min",
        "Max",
        "Pow",
        "PRelu",
        "Equal",
        "Less",
        "LessOrEqual",
        "Greater",
    ],
)
def test_every_pair_of_special_values(op):
    a, b = np.meshgrid(SPECIAL_VALUES, SPECIAL_VALUES)
    check([node(op, "a b")], {"a": a, "b": b}, rtol=2e-7, atol=0)


@pytest.mark.parametrize("power", [2, 3, 0.5, -1])
def test_constant_powers(power):
    constants = {"p": np.float32(power)}
    check([node("Pow", "x p")], {"x": sweep()}, constants=constants, rtol=3e-7, atol=1e-44)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64"])
@pytest.mark.parametrize(
    "op",
    ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "BitwiseXor", "Equal", "Less", "LessOrEqual"],
)
def test_integers_wrap_between_instructions(op, dtype):
    limits = np.iinfo(dtype)
    values = np.array([limits.min, limits.max, 0, 1, -1, 2, 7, -7, 100]).astype(dtype)
    a, b = np.meshgrid(values, values)
    check([node(op, "a b", "t"), node("Cast", "t", to=TensorProto.INT64)], {"a": a, "b": b})


@pytest.mark.parametrize("source", DTYPES)
@pytest.mark.parametrize("target", DTYPES)
def test_casts(rng, source, target):
    if source.startswith("float"):
        with np.errstate(over="ignore"):
            x = np.concatenate([SPECIAL_VALUES, 200 * random(rng, (54,))]).astype(source)
    else:
        x = (rng.integers(-(2**62), 2**62, 69) >> rng.integers(0, 64, 69)).astype(source)
    to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
    nodes = [node("Cast", "x", "t", to=to), node("Where", "keep t other")]
    others = {"keep": rng.random(69) < 0.9, "other": random(rng, (69,), target)}
    check(nodes, {"x": x, **others}, **EXACT)


@pytest.mark.parametrize("half", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_a_cast_inside_a_chain_rounds(half):
    nodes = [node("Cast", "x", "t", to=half), node("Cast", "t", to=TensorProto.FLOAT)]
    check(nodes, {"x": sweep()}, **EXACT)


def test_an_attention_mask_mixes_dtypes(rng):
    nodes = [
        node("Cast", "mask", "kept", to=TensorProto.BOOL),
        node("Less", "x limit", "small"),
        node("Not", "small", "large"),
        node("And", "kept large", "both"),
        node("Xor", "both kept", "one"),
        node("Where", "one x limit"),
    ]
    inputs = {"mask": rng.integers(0, 3, (2, 1, 1, 37)), "x": random(rng, (2, 3, 37, 37))}
    check(nodes, inputs, constants={"limit": np.float32(0.25)}, **EXACT)


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64"])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((), ()),
        ((1,), (17,)),
        ((70001,), ()),
        ((2, 5, 7, 7), (5, 1, 1)),
        ((2, 5, 61, 67), (1, 5, 1, 1)),
        ((9001, 3), (3,)),
        ((9001, 4), (4,)),
        ((3001, 16), (16,)),
        ((9001, 3), (9001, 1)),
        ((131, 389), (389,)),
        ((1301, 1), (1, 31)),
        ((3, 1, 5, 1, 7, 2), (4, 1, 6, 1, 2)),
        ((5, 1, 8), (5, 67, 1)),
    ],
    ids=str,
)
def test_broadcasts(rng, a, b, dtype):
    inputs = {"a": random(rng, a, dtype), "b": random(rng, b, dtype)}
    nodes = [node("Mul", "b b", "t"), node("Sub", "a t", "u"), node("Mul", "u b")]
    check(nodes, inputs, **EXACT)


@pytest.mark.parametrize(
    ("view", "constants"),
    [
        (node("Transpose", "x", "v", perm=[2, 0, 1]), {}),
        (node("Slice", "x s e a k", "v"), {"s": [1], "e": [290], "a": [2], "k": [1]}),
        (node("Slice", "x s e a k", "v"), {"s": [0], "e": [300], "a": [2], "k": [3]}),
        (node("Slice", "x s e a k", "v"), {"s": [-1], "e": [-999], "a": [2], "k": [-1]}),
        (node("Expand", "x s", "v"), {"s": [2, 1, 1, 1]}),
    ],
)
def test_strided_inputs(rng, view, constants):
    nodes = [view, node("Mul", "v v", "t"), node("Sub", "t v")]
    arrays = {name: int64(*values) for name, values in constants.items()}
    check(nodes, {"x": random(rng, (7, 13, 300))}, constants=arrays, **EXACT)


def test_many_values_that_are_live_at_once(rng):
    inputs = {f"x{i}": random(rng, (50, 1) if i % 2 else (50, 60)) for i in range(12)}
    nodes = [node("Abs", name, f"t{name}") for name in inputs]
    nodes += [node("Max", [f"t{name}" for name in inputs], "highest")]
    nodes += [node("Sum", ["highest", *(f"t{name}" for name in inputs)])]
    check(nodes, inputs)


def test_float64_is_left_to_reference(rng):
    inputs = {"x": random(rng, (9,), np.float64)}
    steps = check_against_reference(make_model([node("Exp", "x")], inputs), inputs, backends="cpu")
    assert backends_of(steps, "Elementwise") == {"reference"}
