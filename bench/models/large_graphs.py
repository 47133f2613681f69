"""Models of about `count` nodes, operands or ports, in forms that tempt a pass to be quadratic."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper

Shape = Sequence[int | str]
MATRIX = (2, 4)
IMAGE = (1, 16, 4, 4)
CONSTANTS: dict[str, Any] = {
    "w": np.eye(4, dtype=np.float32),
    "k": np.eye(16, dtype=np.float32).reshape(16, 16, 1, 1),
    "taps": np.full((16, 1, 3, 3), 1 / 9, np.float32),
    "turned": np.array([4, 2]),
    "one": np.array([1]),
    "far": np.array([1000]),
    "pads": np.array([0, 0, 1, 0]),
}


def _node(op: str, inputs: Sequence[str], output: str, **attributes: Any) -> onnx.NodeProto:
    return helper.make_node(op, inputs, [output], **attributes)


def _model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Mapping[str, Shape],
    outputs: Sequence[str] = (),
    constants: Mapping[str, Any] = CONSTANTS,
) -> bytes:
    graph = helper.make_graph(
        nodes,
        "large",
        [helper.make_tensor_value_info(name, 1, shape) for name, shape in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs or nodes[-1].output],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return bytes(model.SerializeToString())


def _chain(shape: Shape, *links: tuple[str, str, dict[str, Any]]) -> Callable[[int], bytes]:
    """Each link is an op, its operands after the first, and its attributes."""

    def build(count: int) -> bytes:
        nodes = [
            _node(op, [f"v{i}", *operands.split()], f"v{i + 1}", **attributes)
            for i, (op, operands, attributes) in zip(range(count), itertools.cycle(links))
        ]
        return _model(nodes, {"v0": shape})

    return build


def _fan(
    shape: Shape, weight: str, op: str, join: str, **attributes: Any
) -> Callable[[int], bytes]:
    """A chain, all of whose values one last node reads."""

    def build(count: int) -> bytes:
        nodes = [_node(op, [f"v{i}", weight], f"v{i + 1}") for i in range(count)]
        last = _node(join, [each.output[0] for each in nodes], "y", **attributes)
        return _model([*nodes, last], {"v0": shape})

    return build


def _split(count: int) -> bytes:
    parts = [f"p{i}" for i in range(count)]
    nodes = [helper.make_node("Split", ["x", "lengths"], parts)]
    nodes.append(_node("Concat", parts[::-1], "y", axis=0))
    lengths = 1 + np.arange(count) % 2
    return _model(nodes, {"x": (int(lengths.sum()),)}, constants={"lengths": lengths})


def _unbound(count: int) -> bytes:
    nodes = [_node("SequenceAt", ["parts", f"i{i}"], f"p{i}") for i in range(count)]
    last = _node("Concat", [each.output[0] for each in reversed(nodes)], "y", axis=0)
    lengths = 1 + np.arange(count) % 2
    constants = {"lengths": lengths} | {f"i{i}": np.array(i) for i in range(count)}
    first = _node("SplitToSequence", ["x", "lengths"], "parts")
    return _model([first, *nodes, last], {"x": (int(lengths.sum()),)}, constants=constants)


def _shifted_convolution(count: int) -> bytes:
    nodes = [_node("Add", [f"v{i}", "term"], f"v{i + 1}") for i in range(count)]
    constants = CONSTANTS | {"term": np.array(0.5, np.float32)}
    return _model([_node("Conv", ["x", "k"], "v0"), *nodes], {"x": IMAGE}, constants=constants)


def _initialisers(count: int) -> bytes:
    nodes = [_node("Add", [f"v{i}", f"c{i}"], f"v{i + 1}") for i in range(count)]
    constants = {f"c{i}": np.full(4, i, np.float32) for i in range(count)}
    return _model(nodes, {"v0": MATRIX}, constants=constants)


def _ports(count: int) -> bytes:
    nodes = [_node("Neg", [f"x{i}"], f"y{i}") for i in range(count)]
    inputs: dict[str, Shape] = {f"x{i}": ("batch", 4) for i in range(count)}
    return _model(nodes, inputs, [f"y{i}" for i in range(count)])


def _symbols(count: int) -> bytes:
    nodes = [_node("Add", [f"v{i}", f"x{i}"], f"v{i + 1}") for i in range(count)]
    inputs: dict[str, Shape] = {f"x{i}": (f"n{i}", 4) for i in range(count)}
    return _model(nodes, {"v0": MATRIX, **inputs})


def _branches(count: int) -> bytes:
    def branch(op: str, i: int) -> onnx.GraphProto:
        result = helper.make_empty_tensor_value_info(f"{op}{i}")
        return helper.make_graph([_node(op, [f"v{i}"], result.name)], op, [], [result])

    nodes = [_node("ReduceMax", ["v0"], "top"), _node("Cast", ["top"], "c", to=9)]
    for i in range(count // 3):
        bodies = {"then_branch": branch("Neg", i), "else_branch": branch("Abs", i)}
        nodes.append(_node("If", ["c"], f"v{i + 1}", **bodies))
    return _model(nodes, {"v0": MATRIX})


def _sequence(count: int) -> bytes:
    nodes = [_node("SequenceInsert", [f"s{i}", "x"], f"s{i + 1}") for i in range(count)]
    last = _node("ConcatFromSequence", [f"s{count}"], "y", axis=0)
    return _model([_node("SequenceEmpty", [], "s0"), *nodes, last], {"x": MATRIX})


FORMS: dict[str, Callable[[int], bytes]] = {
    "pointwise ops": _chain(MATRIX, ("Tanh", "", {}), ("Add", "v0", {}), ("Neg", "", {})),
    "data movement": _chain(
        MATRIX,
        ("Transpose", "", {}),
        ("Flatten", "", {"axis": 0}),
        ("Reshape", "turned", {}),
        ("Pad", "pads", {}),
        ("Slice", "one far", {}),
        ("Transpose", "", {}),
    ),
    "a growing Concat": _chain((1,), ("Concat", "v0", {"axis": 0})),
    "products": _chain(MATRIX, ("MatMul", "w", {})),
    "convolutions": _chain(
        IMAGE, ("Conv", "k", {}), ("Relu", "", {}), ("Conv", "taps", {"group": 16, "pads": [1] * 4})
    ),
    "a fan into Sum": _fan(MATRIX, "w", "MatMul", "Sum"),
    "a fan of images into Concat": _fan(IMAGE, "k", "Conv", "Concat", axis=1),
    "a wide Split": _split,
    "the parts of a sequence": _unbound,
    "arithmetic after a Conv": _shifted_convolution,
    "initialisers": _initialisers,
    "inputs and outputs": _ports,
    "symbols": _symbols,
    "branches": _branches,
    "a sequence": _sequence,
}


def _filled(table: Any, **fields: Any) -> Any:
    for name, value in fields.items():
        setattr(table, name, value)
    return table


def _tflite(count: int, is_chain: bool) -> bytes:
    """ABS again and again, of the result before or else of an input of its own."""
    sources = range(count)
    results = range(1, count + 1) if is_chain else range(count, 2 * count)
    pairs = zip(sources, results, strict=True)
    graph = _filled(
        schema.SubGraphT(),
        tensors=[_filled(schema.TensorT(), shape=list(MATRIX)) for _ in range(results.stop)],
        operators=[_filled(schema.OperatorT(), inputs=[x], outputs=[y]) for x, y in pairs],
        inputs=[0] if is_chain else list(sources),
        outputs=[count] if is_chain else list(results),
    )
    code = schema.BuiltinOperator.ABS
    kind = _filled(schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=code)
    model = _filled(schema.ModelT(), version=3, operatorCodes=[kind], subgraphs=[graph])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


TFLITE_FORMS: dict[str, Callable[[int], bytes]] = {
    "pointwise ops": lambda count: _tflite(count, True),
    "inputs and outputs": lambda count: _tflite(count, False),
}
