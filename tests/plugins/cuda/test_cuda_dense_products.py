"""The cuda plugin's convolutions and matrix products, its own and the libraries', on a GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from support.dense import DTYPES, Graph, conv, matmul
from support.gpu import CUDA
from support.graphs import node, random, relative_error, run_reference, run_tenon
from support.products import EPILOGUES, whole_numbers

TILINGS = [
    *("64x32/8/1", "64x32/8/8", "64x64/6/2", "64x96/5/4", "64x128/4/2", "128x32/3/1"),
    *("128x64/3/2", "128x96/3/1", "128x128/3/1", "128x192/5/1", "128x256/4/1", "64x64/2/1"),
]
# Input, weights and attributes.
WINDOWS = {
    "pointwise": ((2, 24, 5, 7), (40, 24, 1, 1), {}),
    "strided pointwise": ((2, 16, 7, 7), (8, 16, 1, 1), {"strides": [2, 2]}),
    "padded pointwise": ((1, 8, 3, 3), (8, 8, 1, 1), {"pads": [1, 0, 0, 2]}),
    "three by three": ((2, 24, 9, 6), (16, 24, 3, 3), {"pads": [1, 1, 1, 1]}),
    "same upper": ((1, 16, 8, 10), (8, 16, 3, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    "dilated": ((1, 8, 11, 9), (8, 8, 2, 3), {"dilations": [3, 2], "pads": [2, 1, 0, 3]}),
    "stem": ((2, 3, 17, 15), (16, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    "patches": ((2, 3, 16, 24), (8, 3, 8, 8), {"strides": [8, 8]}),
    "one channel": ((1, 1, 9, 9), (8, 1, 5, 5), {"pads": [2, 2, 2, 2]}),
    "odd channels": ((1, 13, 6, 5), (8, 13, 3, 3), {"pads": [1, 1, 1, 1]}),
    "odd channels, pointwise": ((1, 12, 3, 5), (8, 12, 1, 1), {}),
    "odd channels, dilated": ((1, 5, 8, 8), (8, 5, 3, 3), {"dilations": [2, 2]}),
    "line": ((2, 16, 37), (24, 16, 5), {"strides": [3], "pads": [2, 1]}),
}
LIBRARY_WINDOWS = {
    "groups": ((2, 16, 7, 6), (24, 4, 3, 3), {"group": 4, "pads": [1, 1, 0, 1]}),
    "odd outputs": ((1, 8, 6, 6), (5, 8, 3, 3), {}),
    "multiplier": ((1, 4, 6, 6), (8, 1, 3, 3), {"group": 4}),
    "volume": ((2, 8, 4, 5, 6), (8, 8, 3, 3, 3), {"pads": [1] * 6, "strides": [1, 2, 1]}),
}


@pytest.fixture
def hopper():
    if "sm_90" not in CUDA.require_devices():
        pytest.skip("Tenon's own product needs a Hopper GPU")


def algorithm_of(steps) -> str:
    (step,) = [step for step in steps if step.op in ("Conv", "MatMul")]
    return step.algorithm


def window_case(rng, name: str, epilogue: str | None = None) -> Graph:
    x, w, attributes = (WINDOWS | LIBRARY_WINDOWS)[name]
    return conv(rng, x, w, epilogue, **attributes)


@pytest.mark.parametrize("tiling", TILINGS)
def test_own_tilings(rng, hopper, tiling):
    graph = matmul(rng, (3, 47, 584), (584, 136), "bias_residual_clip")
    steps = graph.check("float16", algorithm=tiling)
    assert [step.algorithm for step in steps] == [tiling]


@pytest.mark.parametrize("tiling", ["64x32/8/4", "128x64/3/1"])
@pytest.mark.parametrize("name", WINDOWS)
def test_own_windows(rng, hopper, name, tiling):
    steps = window_case(rng, name).check("float16", algorithm=tiling)
    assert algorithm_of(steps).startswith(tiling[:-1])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("epilogue", EPILOGUES)
def test_own_epilogues(rng, hopper, epilogue, dtype):
    steps = window_case(rng, "three by three", epilogue).check(dtype, algorithm="64x32/8/1")
    assert [step.algorithm for step in steps] == ["64x32/8/1"]


@pytest.mark.parametrize("indices", [32, 64])
@pytest.mark.parametrize("shape", [(), (5, 1), (5, 16), (3, 1, 16), (3, 1, 1)], ids=str)
def test_own_product_broadcasts_its_operands(rng, hopper, shape, indices):
    graph = matmul(rng, (3, 5, 8), (8, 16))
    inputs = {"factor": whole_numbers(rng, shape), "keeps": random(rng, shape, bool)}
    nodes = [*graph.nodes, node("Where", "keeps p factor")]
    steps = Graph(nodes, graph.inputs | inputs, graph.constants).check("float16", indices=indices)
    assert [step.kernel for step in steps] == ["MatMul-dense"]


def test_own_product_takes_transposed_weights(rng, hopper):
    constants = {"b": whole_numbers(rng, (24, 72)), "c": whole_numbers(rng, (24,))}
    graph = Graph([node("Gemm", "a b c", transB=1)], {"a": whole_numbers(rng, (1, 72))}, constants)
    assert algorithm_of(graph.check("float16")).startswith("64x32")


def test_own_stem_does_not_spread_infinity_past_its_window(rng, hopper):
    graph = conv(rng, (1, 3, 6, 12), (8, 3, 3, 3), strides=[2, 2])
    graph.inputs["x"][0, :, 2, 5] = np.inf
    graph.check("float16", algorithm="64x32/8/1")


@pytest.mark.parametrize("patch", ["patch1x1", "patch2x2", "patch2x4"])
@pytest.mark.parametrize(
    ("dtype", "x", "kernel", "attributes"),
    [
        ("float16", (2, 24, 7, 9), (3, 3), {"pads": [1, 1, 1, 1]}),
        ("bfloat16", (1, 8, 10, 9), (3, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ("float32", (1, 16, 9, 8), (5, 3), {"dilations": [1, 2], "pads": [2, 0, 1, 2]}),
        ("float16", (2, 8, 21), (4,), {"pads": [3, 0]}),
    ],
)
def test_depthwise(rng, patch, dtype, x, kernel, attributes):
    graph = conv(rng, x, (x[1], 1, *kernel), "bias_residual_clip", group=x[1], **attributes)
    assert [step.algorithm for step in graph.check(dtype, algorithm=patch)] == [patch]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", WINDOWS | LIBRARY_WINDOWS)
def test_cudnn_windows(rng, name, dtype):
    steps = window_case(rng, name).check(
        dtype, algorithm="library:0", atol=4 * (dtype == "bfloat16") + 1e-3
    )
    assert algorithm_of(steps).startswith("cudnn")


@pytest.mark.parametrize("algorithm", ["library:0", "library:3", "unfused:0"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("epilogue", EPILOGUES)
def test_cudnn_epilogues(rng, epilogue, dtype, algorithm):
    steps = window_case(rng, "three by three", epilogue).check(dtype, algorithm=algorithm)
    assert len(steps) == 1
    assert algorithm_of(steps).startswith("cudnn")


def test_cudnn_fuses_bias_residual_and_relu(rng):
    graph = conv(rng, (2, 64, 8, 8), (64, 64, 3, 3), pads=[1, 1, 1, 1])
    nodes = [*graph.nodes, node("Add", "p x", "q"), node("Relu", "q")]
    steps = Graph(nodes, graph.inputs, graph.constants).check("float16", algorithm="library:0")
    assert algorithm_of(steps) == "cudnn+bias+residual+relu"


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5, 7), (7, 3)),
        ((2, 3, 16, 32), (32, 24)),
        ((3, 5, 7), (3, 7, 9)),
        ((5, 8), (4, 8, 16)),
        ((2, 1, 3, 5), (1, 4, 5, 3)),
        ((2, 3, 4, 8), (2, 1, 8, 8)),
        ((7,), (2, 7, 3)),
        ((2, 3, 7), (7,)),
        ((7,), (7,)),
        ((70_000, 2, 3), (70_000, 3, 2)),
    ],
    ids=str,
)
def test_cublaslt_shapes(rng, a, b, dtype):
    steps = matmul(rng, a, b, is_constant=False).check(dtype, algorithm="library:0")
    assert algorithm_of(steps) == "cublaslt"


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("epilogue", EPILOGUES)
def test_cublaslt_epilogues(rng, epilogue, dtype):
    shares = {
        "bias": "+bias",
        "bias_residual_clip": "+bias+residual",
        "bias_gelu": "+bias" if dtype == "float32" else "+bias+gelu",
    }
    steps = matmul(rng, (2, 20, 40), (40, 48), epilogue).check(dtype, algorithm="library:0")
    assert [step.algorithm for step in steps] == ["cublaslt" + shares.get(epilogue, "")]


def test_cublaslt_takes_a_large_float32_product_unasked(rng):
    assert algorithm_of(matmul(rng, (200, 200), (200, 200)).check("float32")) == "cublaslt"


def test_cublaslt_product_of_no_depth_is_its_epilogue(rng):
    matmul(rng, (3, 0), (0, 8), "bias", is_constant=False).check("float32", algorithm="library:0")


@pytest.mark.parametrize("op", ["Conv", "MatMul"])
def test_library_uses_tf32_only_on_request(rng, op):
    CUDA.require_devices()
    x, w = ((8, 64, 28, 28), (64, 64, 1, 1)) if op == "Conv" else ((512, 256), (256, 256))
    model, inputs = Graph([node(op, "x w")], {"x": random(rng, x)}, {"w": random(rng, w)}).model()
    [expected] = run_reference(model, inputs)

    def error(**options) -> float:
        [result] = run_tenon(model, inputs, **CUDA.options(algorithm="library:0", **options))
        return relative_error(result, expected)

    assert error() < 2e-6 < error(tf32="true") < 2e-3


def test_library_and_own_candidates_are_tuned_once_and_run_other_shapes(rng, hopper, tmp_path):
    layers = [node("Conv", "x w", "p", pads=[1] * 4), node("Conv", "p d", "q", group=16)]
    layers.append(node("Conv", "q e"))
    constants = {"w": whole_numbers(rng, (16, 3, 3, 3)), "d": whole_numbers(rng, (16, 1, 2, 2))}
    constants["e"] = np.eye(16).reshape(16, 16, 1, 1)
    timed = []
    for batch in (1, 5):
        lines: list[str] = []
        inputs = {"x": whole_numbers(rng, (batch, 3, 9, 9))}
        graph = Graph(layers, inputs, constants, {"shapes": {"x": [None, 3, 9, 9]}})
        log = {"log": lambda _, line, lines=lines: lines.append(line)}
        graph.check("float16", load={"tune": "exhaustive", "cache_dir": tmp_path, **log})
        timed.append(" ".join(line for line in lines if line.startswith("timed")))
    assert all(name in timed[0] for name in ("library:0", "64x32", "patch2x2"))
    assert timed[1] == ""


@pytest.mark.parametrize("algorithm", ["library:0", "64x32/8/2"])
def test_sessions_share_library_and_own_kernels(rng, hopper, algorithm):
    graph = conv(rng, (2, 16, 8, 8), (16, 16, 3, 3), pads=[1] * 4)
    graph = Graph(
        [*graph.nodes, node("MatMul", "p m")], graph.inputs, graph.constants | {"m": np.eye(8)}
    )
    model, _ = graph.model(np.float16)
    loaded = tenon.Model(model, **CUDA.options(algorithm=algorithm))

    def work(inputs):
        session = tenon.Session(loaded)
        return [session.run(inputs)[0] for _ in range(5)]

    feeds = [{"x": whole_numbers(rng, (2, 16, 8, 8)).astype(np.float16)} for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for inputs, results in zip(feeds, pool.map(work, feeds), strict=True):
            np.testing.assert_array_equal(results, run_reference(model, inputs) * 5)


def test_cudnn_takes_the_floor_of_a_clip_and_leaves_its_ceiling(rng):
    graph = conv(rng, (2, 64, 8, 8), (64, 64, 1, 1))
    constants = {**graph.constants, "low": np.float32(0), "high": np.float32(6)}
    clipped = Graph([*graph.nodes, node("Clip", "p low high")], graph.inputs, constants)
    assert algorithm_of(clipped.check("float16", algorithm="library:0")) == "cudnn+bias+relu"


@pytest.mark.parametrize("algorithm", [None, *(f"library:{rank}" for rank in (0, 3, 5))])
@pytest.mark.parametrize("dtype", ["float32", "tf32", "float16"])
@pytest.mark.parametrize("op", ["Conv", "grouped Conv", "MatMul"])
def test_a_relu_keeps_nan(rng, op, dtype, algorithm):
    if op == "MatMul":
        graph = matmul(rng, (200, 200), (200, 200), "relu")
    elif op == "Conv":
        graph = conv(rng, (2, 64, 8, 8), (64, 64, 3, 3), "relu")
    else:
        graph = conv(rng, (4, 64, 14, 14), (64, 16, 3, 3), "relu", group=4)
    [values] = graph.inputs.values()
    values.flat[77] = np.nan
    tf32 = "true" if dtype == "tf32" else None
    graph.check("float32" if tf32 else dtype, algorithm=algorithm, tf32=tf32)
