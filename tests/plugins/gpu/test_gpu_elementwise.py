"""Elementwise on a GPU, and with it the SDK's expression writer and the splicing of epilogues.

A driver takes about a second over each program, so one model stacks the results of many ops.
"""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.graphs import node, random
from support.kernels import SPECIAL_VALUES
from support.single_op import int64

EXACT = {"rtol": 0, "atol": 0}


def check(gpu, nodes, inputs, **options):
    return gpu.check("Elementwise", nodes, inputs, **options)


def check_stacked(gpu, nodes, results, inputs, **options):
    """Row i of the output holds results[i], through selections that fuse with the nodes."""
    inputs = {name: np.stack([array] * len(results)) for name, array in inputs.items()}
    inputs["rows"] = np.indices(next(iter(inputs.values())).shape, np.int32)[0]
    nodes, stacked = list(nodes), results[0]
    constants = {}
    for i, name in enumerate(results[1:], 1):
        constants[f"row{i}"] = np.int32(i)
        nodes.append(node("Equal", f"rows row{i}", f"is{i}"))
        nodes.append(node("Where", f"is{i} {name} {stacked}", f"stacked{i}"))
        stacked = f"stacked{i}"
    check(gpu, nodes, inputs, constants=constants, **options)


def check_ops(gpu, ops, inputs, **options):
    """Each op is a name, or a name and attributes, and reads all the inputs."""
    pairs = [(op, {}) if isinstance(op, str) else op for op in ops]
    nodes = [node(op, list(inputs), f"t{i}", **more) for i, (op, more) in enumerate(pairs)]
    check_stacked(gpu, nodes, [each.output[0] for each in nodes], inputs, **options)


def sweep() -> np.ndarray:
    sizes = np.geomspace(1e-30, 1e38, 301)
    parts = [sizes, -sizes, np.linspace(-12, 12, 481), np.linspace(-80, 80, 101), SPECIAL_VALUES]
    return np.concatenate(parts).astype(np.float32)


def extremes(dtype) -> np.ndarray:
    limits = np.iinfo(dtype)
    small = np.array([0, 1, -1, 2, 3, 7, -7, 8, 31, 32, 63, 64, 100]).astype(dtype)
    return np.concatenate([np.array([limits.min, limits.max], dtype), small])


def test_exact_functions(gpu):
    check_ops(
        gpu, ["Neg", "Abs", "Sign", "Floor", "Ceil", "Round", "Relu"], {"x": sweep()}, **EXACT
    )


@pytest.mark.parametrize(
    "ops",
    [
        ["Sqrt", "Exp", "Log", "Tanh", "Erf", "Sigmoid", "Softplus", "Elu"],
        ["Sin", "Cos", "Tan", "Asin", "Acos", "Atan"],
        ["Sinh", "Cosh", "Asinh", "Acosh", "Atanh"],
    ],
    ids=lambda ops: ops[0],
)
def test_functions_are_within_the_16_ulp_that_opencl_allows(gpu, ops):
    check_ops(gpu, ops, {"x": sweep()}, rtol=16 * 2.0**-23, atol=2e-38)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_activations(gpu, dtype):
    ops = ["Gelu", ("Gelu", {"approximate": "tanh"}), "HardSwish", "LeakyRelu", "Mish"]
    x = np.linspace(-20, 20, 801).astype(dtype)
    check_ops(gpu, ops, {"x": x}, rtol=2e-6 if dtype == "float32" else 2e-3, atol=4e-7)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_pair_of_special_values(gpu, dtype):
    a, b = np.meshgrid(*[SPECIAL_VALUES.astype(dtype)] * 2)
    ops = ["Add", "Sub", "Mul", "Div", "Min", "Max", "Pow", ("Mod", {"fmod": 1})]
    check_ops(gpu, ops, {"a": a, "b": b}, rtol=16 * float(np.finfo(dtype).eps), atol=1e-300)


def test_comparisons_and_logic(gpu):
    a, b = np.meshgrid(SPECIAL_VALUES, SPECIAL_VALUES)
    nodes = [node(op, "a b", op) for op in ("Equal", "Less", "LessOrEqual", "Greater")]
    nodes += [node(op, "Less LessOrEqual", op) for op in ("And", "Or", "Xor")]
    nodes += [node("Not", "Less", "Not")]
    check_stacked(gpu, nodes, [each.output[0] for each in nodes], {"a": a, "b": b})


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
def test_integers_wrap_and_never_trap(gpu, dtype):
    a, b = np.meshgrid(extremes(dtype), extremes(dtype))
    ops = ["Add", "Sub", "Mul", "Div", "Mod", ("Mod", {"fmod": 1}), "Min", "Max", "BitwiseXor"]
    if dtype.startswith("u"):
        ops += [("BitShift", {"direction": way}) for way in ("LEFT", "RIGHT")]
    elif dtype != "int8":
        ops += ["Pow"]
    check_ops(gpu, ops, {"a": a, "b": b})


def test_integer_functions(gpu):
    check_ops(gpu, ["Neg", "Abs", "Sign", "BitwiseNot"], {"x": extremes("int32")})


@pytest.mark.parametrize("source", ["float32", "float64", "int64"])
def test_casts_round_and_saturate(gpu, rng, source):
    if source == "int64":
        ties = [2**40 + 2**32 + 1, -(2**40 + 2**32 + 1)]
        x = np.append(rng.integers(-(2**62), 2**62, 99) >> rng.integers(0, 64, 99), ties)
    else:
        ties = [1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-8 + 2.0**-40, 2.0**31, 2.0**63, 65520]
        x = np.concatenate([sweep(), ties]).astype(source)
    targets = ["bool", "int8", "uint8", "int32", "uint32", "int64", "uint64", "float16"]
    codes = [helper.np_dtype_to_tensor_dtype(np.dtype(name)) for name in targets]
    nodes, results = [], []
    for code in [*codes, TensorProto.BFLOAT16]:
        results.append(f"wide{code}")
        nodes.append(node("Cast", "x", f"as{code}", to=code))
        nodes.append(node("Cast", f"as{code}", results[-1], to=TensorProto.DOUBLE))
    check_stacked(gpu, nodes, results, {"x": x}, **EXACT)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((), ()),
        ((2, 5, 7, 7), (5, 1, 1)),
        ((3, 1, 5, 1, 7, 2), (4, 1, 6, 1, 2)),
        ((2, 5, 60, 68), (5, 1, 1)),
        ((4, 5, 61, 67), (5, 1, 1)),
        ((3001, 16), (16,)),
        ((6000, 6), (6,)),
    ],
    ids=str,
)
def test_broadcasts(gpu, rng, a, b):
    inputs = {"a": random(rng, a), "b": random(rng, b)}
    check(gpu, [node("Sub", "a b", "t"), node("Max", "t b")], inputs, **EXACT)


def test_vectors_of_mixed_dtypes(gpu, rng):
    inputs = {"mask": rng.integers(0, 2, (2, 1, 64)), "x": random(rng, (2, 300, 64), np.float16)}
    nodes = [node("Cast", "mask", "kept", to=TensorProto.BOOL), node("Where", "kept x low")]
    check(gpu, nodes, inputs, constants={"low": np.float16(-np.inf)}, **EXACT)


@pytest.mark.parametrize(("start", "end", "step"), [(1, 289, 1), (-1, -999, -1)])
def test_strided_inputs(gpu, rng, start, end, step):
    constants = {"s": int64(start), "e": int64(end), "a": int64(2), "k": int64(step)}
    nodes = [node("Slice", "x s e a k", "v"), node("Abs", "v")]
    check(gpu, nodes, {"x": random(rng, (9, 13, 300))}, constants=constants, **EXACT)


def test_an_epilogue_with_every_kind_of_input_joins_its_producer(gpu, rng):
    shapes = {"x": (2, 3, 8, 10), "same": (2, 3, 4, 5), "channel": (3, 1, 1), "odd": (2, 1, 1, 5)}
    inputs = {name: random(rng, shape) for name, shape in {**shapes, "one": ()}.items()}
    nodes = [
        node("AveragePool", "x", "p", kernel_shape=[2, 2], strides=[2, 2]),
        node("Add", "p same", "a"),
        node("Mul", "a channel", "b"),
        node("Sub", "b odd", "c"),
        node("Max", "c one"),
    ]
    assert [step.op for step in gpu.check("Pool", nodes, inputs)] == ["Pool"]
