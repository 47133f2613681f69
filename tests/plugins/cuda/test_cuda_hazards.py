"""Overlapped launches, state that sessions share, and operands at odd addresses, on a GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from support.dense import Graph, conv, matmul, norm
from support.gpu import CUDA
from support.graphs import node, random
from support.products import whole_numbers
from support.single_op import int64


@pytest.fixture(autouse=True)
def needs_a_device():
    CUDA.require_devices()


def transformer(rng, layers: int, width: int) -> Graph:
    """Each layer's buffers are those of the one before, and its kernels differ in length."""
    nodes = []
    constants = {"scale": np.ones(width)}
    for i in range(layers):
        constants[f"up{i}"] = random(rng, (width, 4 * width)) / width**0.5
        constants[f"down{i}"] = random(rng, (4 * width, width)) / width**0.5
        nodes += [
            node("Attention", [f"x{i}"] * 3, f"mixed{i}", q_num_heads=4, kv_num_heads=4),
            node("MatMul", f"mixed{i} up{i}", f"wide{i}"),
            node("Relu", f"wide{i}", f"active{i}"),
            node("MatMul", f"active{i} down{i}", f"narrow{i}"),
            node("Add", f"narrow{i} x{i}", f"sum{i}"),
            node("LayerNormalization", f"sum{i} scale", f"x{i + 1}"),
        ]
    options = {"opset": 23, "shapes": {"x0": [None, None, width]}}
    return Graph(nodes, {"x0": random(rng, (1, 100, width))}, constants, options)


@pytest.mark.parametrize("algorithm", [None, "library:0", "portable"])
def test_overlapped_replays_give_the_bits_of_launches_in_turn(rng, algorithm):
    source, _ = transformer(rng, layers=6, width=256).model(np.float16)

    def session(**options) -> tenon.Session:
        return tenon.Session(tenon.Model(source, **CUDA.options(algorithm=algorithm, **options)))

    overlapped, in_turn = session(), session(overlap="false", graphs="false")
    for batch, tokens in [(1, 100), (16, 131), (1, 100)]:
        for _ in range(8):
            inputs = {"x0": random(rng, (batch, tokens, 256)).astype(np.float16)}
            [expected] = in_turn.run(inputs)
            assert np.isfinite(expected).all()
            np.testing.assert_array_equal(overlapped.run(inputs)[0], expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_sessions_launch_one_cudnn_plan_at_once(rng, dtype):
    source, inputs = conv(rng, (2, 64, 8, 8), (64, 64, 3, 3), pads=[1] * 4).model(dtype)
    model = tenon.Model(source, **CUDA.options(algorithm="library:0", graphs="false"))
    feeds = [{"x": whole_numbers(rng, inputs["x"].shape).astype(dtype)} for _ in range(6)]
    alone = [tenon.Session(model).run(feed)[0] for feed in feeds]

    def count_differences(feed, expected) -> int:
        session = tenon.Session(model)
        return sum(not np.array_equal(session.run(feed)[0], expected) for _ in range(100))

    with ThreadPoolExecutor(len(feeds)) as pool:
        assert sum(pool.map(count_differences, feeds, alone)) == 0


READERS = {
    "product": lambda rng: matmul(rng, (70, 64), (64, 24), "bias_residual_clip"),
    "convolution": lambda rng: conv(rng, (2, 16, 5, 5), (8, 16, 1, 1), "bias_residual_clip"),
    "norm": lambda rng: norm(rng, "LayerNormalization", (70, 64)),
    "sum": lambda rng: Graph([node("Add", "a b")], {k: whole_numbers(rng, (80, 64)) for k in "ab"}),
}


@pytest.mark.parametrize("algorithm", ["64x32/8/1", "library:0"])
@pytest.mark.parametrize("skipped", [1, 4, 8])
@pytest.mark.parametrize("reader", READERS)
def test_operands_that_start_inside_another_tensor(rng, reader, skipped, algorithm):
    """Only the last of these offsets allows an alias with accesses of 16 bytes."""
    graph = READERS[reader](rng)
    nodes, inputs = [], {}
    constants = {"start": int64(skipped), "end": int64(2**31), **graph.constants}
    for name, array in graph.inputs.items():
        inputs[f"{name}_line"] = np.concatenate([np.full(skipped, np.nan), array.ravel()])
        constants[f"{name}_shape"] = int64(*array.shape)
        nodes += [
            node("Slice", f"{name}_line start end", f"{name}_rest"),
            node("Reshape", f"{name}_rest {name}_shape", name),
        ]
    shifted = Graph([*nodes, *graph.nodes], inputs, constants, graph.model_options)
    shifted.check("float16", algorithm=algorithm)
