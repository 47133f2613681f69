"""The integer tiles give exact sums with every dot product, whatever the weights."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    assert_close,
    check,
    check_against_onnxruntime,
    check_against_reference,
    make_model,
    node,
    random,
    run_reference,
    run_tenon,
)
from support.quantised import Qdq, kernels_of, random_bytes

BYTES = [np.uint8, np.int8]


def product_model(x, w, zero_point=0):
    constants = {"w": w, "wz": w.dtype.type(zero_point)}
    return make_model([node("MatMulInteger", ["x", "w", "", "wz"])], {"x": x}, constants=constants)


def algorithms_of(steps):
    return {step.algorithm for step in steps if step.kernel in ("integer-conv", "integer-linear")}


@pytest.fixture(params=["words", "bytes", "emulated-vnni", "vnni-words", "vnni"])
def dot(request, monkeypatch):
    monkeypatch.setenv("TENON_INTEGER_DOT", request.param)
    monkeypatch.setenv("TENON_BOLT_FORCE", "direct")
    try:
        tenon.Model(product_model(np.ones((1, 1), np.uint8), np.ones((1, 1), np.int8)))
    except tenon.Error as error:
        assert "this instruction set has words" in str(error)
        pytest.skip(f"this instruction set has no {request.param}")
    return request.param


@pytest.mark.parametrize(
    ("weight", "zero_point"), [(127, 0), (-128, 0), (65, 0), (-65, 0), (127, -128), (-128, 127)]
)
def test_nothing_saturates(dot, weight, zero_point):
    x, w = np.full((7, 301), 255, np.uint8), np.full((301, 70), weight, np.int8)
    expected = np.full((7, 70), 301 * 255 * (weight - zero_point), np.int32)
    assert algorithms_of(check(product_model(x, w, zero_point), {"x": x}, [expected])) == {dot}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("rows", [1, 7, 13, 64])
def test_long_sums_of_small_weights_do_not_overflow_16_bits(rng, rows, sign):
    """Inputs of 255 take each lane to its limit, at steps that differ from column to column."""
    x = np.full((rows, 2403), 255, np.uint8)
    x[1::2] = random_bytes(rng, x[1::2].shape)
    w = np.zeros((2403, 336), np.int8)  # the first columns could run on for ever
    w[:, 64:128] = sign
    w[:, 128:192] = sign * rng.integers(0, 9, (2403, 64))
    w[:, 192:] = rng.integers(-2, 3, (2403, 144))
    w[rng.integers(0, 2403, 300), rng.integers(192, 336, 300)] = sign * 127
    w[100:102, 255] = sign * 127  # a spill
    assert algorithms_of(check(product_model(x, w), {"x": x}, [x.astype(np.int32) @ w], threads=2))


@pytest.mark.parametrize("groups", [1, 3])
def test_a_convolution_with_small_weights(rng, groups):
    x = random_bytes(rng, (1, 18 * groups, 9, 8))
    w = rng.integers(-3, 9, (80 * groups, 18, 3, 3)).astype(np.int8)
    conv = node("ConvInteger", "x w", group=groups, pads=[1, 0, 1, 2], strides=[1, 2])
    model = make_model([conv], {"x": x}, constants={"w": w})
    assert algorithms_of(check_against_reference(model, {"x": x}, rtol=0, atol=0))


@pytest.mark.parametrize("input_dtype", BYTES)
@pytest.mark.parametrize("weight_dtype", BYTES)
def test_sums_of_any_bytes(rng, dot, input_dtype, weight_dtype):
    for m, k, n in [(1, 1, 1), (11, 64, 48), (64, 35, 150), (33, 8, 17)]:
        inputs = {"x": random_bytes(rng, (m, k), input_dtype), "z": input_dtype(77)}
        w, wz = random_bytes(rng, (k, n), weight_dtype), random_bytes(rng, (n,), weight_dtype)
        expected = (inputs["x"].astype(np.int32) - 77) @ (w.astype(np.int32) - wz)
        nodes = [node("MatMulInteger", "x w z wz")]
        model = make_model(nodes, inputs, constants={"w": w, "wz": wz})
        assert algorithms_of(check(model, inputs, [expected], threads=2)) == {dot}


def test_weights_that_would_spill_often_are_widened(rng):
    x = random_bytes(rng, (4, 256))
    chosen = []
    for limit in [60, 127]:
        w = rng.integers(-limit, limit, (256, 64)).astype(np.int8)
        chosen += algorithms_of(check(product_model(x, w), {"x": x}, [x.astype(np.int32) @ w]))
    assert chosen in (["bytes", "words"], ["vnni", "vnni"], ["words", "words"])


@pytest.mark.parametrize(
    ("image", "weight", "attributes"),
    [
        ((2, 32, 9, 7), (80, 32, 1, 1), {}),
        ((1, 16, 9, 8), (24, 16, 1, 1), {"strides": [2, 2]}),
        ((2, 8, 30, 21), (40, 8, 3, 3), {}),
        ((1, 3, 33, 29), (20, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
        ((1, 5, 12, 9), (9, 5, 3, 2), {"dilations": [2, 3], "pads": [5, 0, 1, 4]}),
        ((2, 12, 6, 6), (21, 4, 3, 3), {"group": 3, "auto_pad": "SAME_UPPER"}),
        ((1, 6, 5, 5), (12, 1, 3, 3), {"group": 6}),
        ((1, 4, 3, 3), (8, 4, 1, 1), {"pads": [200, 0, 0, 1]}),
        ((2, 1, 400), (16, 1, 10), {"strides": [3], "pads": [4, 2]}),
    ],
)
@pytest.mark.parametrize("dtype", BYTES)
def test_convolutions(rng, dot, dtype, image, weight, attributes):
    g = Qdq(rng)
    operands = g.input(image, dtype), g.weights(weight, 0, dtype, 40, 20), g.bias(weight[0])
    g.rounded(g.op("Relu", g.op("Conv", *operands, **attributes)), dtype)
    g.nodes.pop()
    steps = g.check(threads=2)
    assert algorithms_of(steps) == {dot}
    assert any("Relu" in step.sources and step.op == "Conv" for step in steps)


@pytest.mark.parametrize(
    ("image", "kernel", "attributes"),
    [
        ((1, 80, 60, 45), (3, 3), {"pads": [1, 1, 1, 1]}),
        ((2, 21, 9, 8), (5, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ((1, 33, 7, 7), (3, 3), {"dilations": [4, 4], "pads": [4, 4, 4, 4]}),
        ((1, 16, 50), (9,), {}),
        ((1, 40, 9, 11), (5, 5), {"pads": [2, 2, 2, 2]}),
        ((2, 18, 3, 4), (1, 1), {}),
        ((1, 70, 8, 13), (1, 3), {"strides": [3, 4]}),
    ],
)
@pytest.mark.parametrize("dtype", BYTES)
def test_depthwise(rng, dtype, image, kernel, attributes):
    g, channels = Qdq(rng), image[1]
    operands = g.input(image, dtype), g.weights((channels, 1, *kernel), 0, dtype, 90, 100)
    g.rounded(g.op("Conv", *operands, g.bias(channels), group=channels, **attributes), dtype)
    assert "integer-depthwise" in kernels_of(g.check(threads=2))


@pytest.mark.parametrize("groups", [1, 24])
def test_a_float_result_takes_any_epilogue(rng, groups):
    g = Qdq(rng)
    weights = g.weights((24, 24 // groups, 3, 3))
    result = g.op("Conv", g.input((2, 24, 7, 6)), weights, group=groups)
    g.inputs["residual"] = random(rng, (2, 24, 5, 4))
    scaled = g.op("Mul", result, g.constant(random(rng, (24, 1, 1))))
    g.op("Sigmoid", g.op("Add", scaled, "residual"))
    (step,) = [step for step in g.check(atol=1e-5) if step.op != "Raster"]
    assert step.kernel.startswith("integer")


@pytest.mark.parametrize("activation", ["Identity", "Relu", "Gelu"])
@pytest.mark.parametrize("other", [(2, 45, 70), (45, 70), (70,)])
def test_a_float_result_adds_a_residual(rng, other, activation):
    g = Qdq(rng)
    result = g.op("MatMul", g.input((2, 45, 33)), g.weights((33, 70), 1))
    g.inputs["residual"] = random(rng, other)
    g.op(activation, g.op("Add", g.op("Add", result, g.bias(70)), "residual"))
    assert kernels_of(g.check(atol=1e-5)) == ["integer-linear"]


@pytest.mark.parametrize("is_transposed", [False, True])
def test_gemm(rng, dot, is_transposed):
    g = Qdq(rng)
    weights = g.weights((70, 50), 0) if is_transposed else g.weights((50, 70), 1)
    g.rounded(g.op("Gemm", g.input((9, 50)), weights, g.bias(70), transB=is_transposed), np.int8)
    assert algorithms_of(g.check()) == {dot}


def test_sums_that_could_overflow_stay_float(rng):
    g = Qdq(rng)
    g.op("MatMul", g.input((1, 40000)), g.weights((40000, 2), 1))
    assert not algorithms_of(g.check(atol=1e-2))


def dynamic_product(name, op="MatMulInteger", **attributes):
    return [
        node(op, f"q {name}w qz {name}z", f"{name}sums", **attributes),
        node("Cast", f"{name}sums", f"{name}f", to=1),
        node("Mul", f"qs {name}s", f"{name}both"),
        node("Mul", f"{name}f {name}both", f"{name}p"),
        node("Add", f"{name}p {name}b", name),
    ]


def dynamic_constants(rng, name, shape, bias_shape):
    return {
        f"{name}w": rng.integers(-64, 64, shape).astype(np.int8),
        f"{name}z": np.int8(0),
        f"{name}s": np.float32(rng.uniform(0.001, 0.003)),
        f"{name}b": random(rng, bias_shape),
    }


ROUNDING = node("DynamicQuantizeLinear", "x", "q qs qz")


def test_a_dynamic_product_with_its_epilogue(rng, dot):
    inputs = {"x": random(rng, (2, 37, 90))}
    nodes = [ROUNDING, *dynamic_product("a"), node("Gelu", "a")]
    model = make_model(nodes, inputs, constants=dynamic_constants(rng, "a", (90, 500), (500,)))
    assert kernels_of(check_against_onnxruntime(model, inputs, threads=2)) == ["integer-linear"]


def test_dynamic_projections_merge_and_attention_is_recognised(rng):
    inputs = {"x": random(rng, (1, 9, 32))}
    nodes, constants = [ROUNDING], {"heads": np.int64([1, 9, 4, 8])}
    for name, order in [("Q", [0, 2, 1, 3]), ("K", [0, 2, 3, 1]), ("V", [0, 2, 1, 3])]:
        nodes += dynamic_product(name)
        nodes += [node("Reshape", f"{name} heads", f"{name}r")]
        nodes += [node("Transpose", f"{name}r", f"{name}t", perm=order)]
        constants |= dynamic_constants(rng, name, (32, 32), (32,))
    nodes += [node("MatMul", "Qt Kt", "s"), node("Softmax", "s", "p"), node("MatMul", "p Vt")]
    steps = check_against_onnxruntime(make_model(nodes, inputs, constants=constants), inputs)
    assert [step.op for step in steps if step.op != "Raster"] == ["Linear", "ScaledAttention"]


@pytest.mark.parametrize("groups", [1, 20])
def test_a_dynamic_convolution(rng, groups):
    inputs = {"x": random(rng, (1, 20, 9, 9))}
    nodes = [ROUNDING, *dynamic_product("a", "ConvInteger", pads=[1, 1, 1, 1], group=groups)]
    constants = dynamic_constants(rng, "a", (20, 20 // groups, 3, 3), (20, 1, 1))
    steps = check_against_onnxruntime(make_model(nodes, inputs, constants=constants), inputs)
    assert "reference" not in {step.backend for step in steps}


@pytest.mark.parametrize("scale", [0, 1, 0.37, 1e-41, 1e36])
def test_dynamic_rounding_is_exact_at_ties(rng, scale):
    halves = np.concatenate([np.arange(-100, 155.5, 0.5), rng.uniform(-100, 155, 50000)])
    inputs = {"x": np.float32(halves * scale)}
    steps = check_against_reference(make_model([ROUNDING], inputs), inputs, rtol=0, atol=0)
    assert kernels_of(steps) == ["dynamic-quantise"]


@pytest.mark.parametrize("zero_point", [np.uint8(0), np.uint8(77), np.int8(-128), np.int8(5)])
@pytest.mark.parametrize("scale", [1, 0.37, -0.5, 1e-41, 1e36])
def test_quantising_is_exact_at_ties_and_extremes(rng, scale, zero_point):
    halves = np.concatenate([np.arange(-300, 300, 0.5), rng.uniform(-300, 300, 9000)])
    inputs = {"x": np.float32(halves * scale)}
    inputs["x"][1500::1000][:6] = [np.nan, np.inf, -np.inf, 3e38, -3e38, 2**31]
    constants = {"s": np.float32(scale), "z": zero_point}
    model = make_model([node("QuantizeLinear", "x s z")], inputs, constants=constants)
    assert kernels_of(check_against_reference(model, inputs, rtol=0, atol=0)) == ["quantise"]


def test_nan_spoils_a_dynamic_product(rng):
    inputs = {"x": random(rng, (3, 50))}
    inputs["x"][1, 7] = np.nan
    constants = dynamic_constants(rng, "a", (50, 4), (4,))
    model = make_model([ROUNDING, *dynamic_product("a")], inputs, constants=constants)
    assert_close(run_tenon(model, inputs), run_reference(model, inputs))
    assert np.isnan(run_tenon(model, inputs)[0]).all()
