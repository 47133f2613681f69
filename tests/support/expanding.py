"""Small files that come to far more once their calls and shared fields are copied out."""

import functools

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from onnx import parser

from support import tflite

FUNCTION = '<domain: "local", opset_import: ["": 21, "local": 1]>'
LONG = "n" * 2**20


def parse(text: str) -> bytes:
    header = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
    return parser.parse_model(header + text).SerializeToString()


def calls(depth: int, each: int, name: str = "call") -> bytes:
    """Functions that each call the next one `each` times; the last adds 1."""
    text = "main (float[2] x) => (float[2] y) { y = local.F0(x) }"
    for level in range(depth):
        body = " ".join(f"[{name}] v{i + 1} = local.F{level + 1}(v{i})" for i in range(each))
        text += f"{FUNCTION} F{level} (v0) => (v{each}) {{ {body} }}"
    last = "one = Constant<value_float = 1.0>() b = Add(a, one)"
    return parse(f"{text} {FUNCTION} F{depth} (a) => (b) {{ {last} }}")


def passed_list(depth: int, is_default: bool) -> bytes:
    """Functions that each hand a long list to two calls of the next."""
    text = "main (float[2] x) => (float[2] y) { y = local.F0<a = [1]>(x) }"
    for level in range(depth):
        call = f"local.F{level + 1}<a: ints = @a>"
        text += f"{FUNCTION} F{level}<a> (x) => (y) {{ v = {call}(x) y = {call}(v) }}"
    last = "c = Constant<value_ints: ints = @a>() y = Neg(x)"
    model = onnx.load_from_string(parse(f"{text} {FUNCTION} F{depth}<a> (x) => (y) {{ {last} }}"))
    given = model.graph.node[0].attribute
    given[0].ints.extend([1] * 100_000)
    if is_default:
        model.functions[0].attribute.pop()
        model.functions[0].attribute_proto.append(given.pop())
    return model.SerializeToString()


def doubled_body(depth: int) -> bytes:
    """Each function calls the next once, with a body that holds its own argument twice."""
    twice = "If(c) <then_branch: graph = @g, else_branch: graph = @g>"
    first = "y = local.F0<g = b () => (float[2] r) { r = Neg(x) }>(c)"
    text = f"main (float[2] x, bool c) => (float[2] y) {{ {first} }}"
    for level in range(depth):
        call = f"y = local.F{level + 1}<g = b () => (float[2] r) {{ r = {twice} }}>(c)"
        text += f"{FUNCTION} F{level}<g> (c) => (y) {{ {call} }}"
    return parse(f"{text} {FUNCTION} F{depth}<g> (c) => (y) {{ y = {twice} }}")


def tflite_calls(depth: int, each: int) -> bytes:
    model = tflite.Model()
    graphs = [model.main, *(tflite.Subgraph(model) for _ in range(depth))]
    for graph in graphs:
        value = graph.add(tflite.floats(2))
        call = tflite.options("StableHLOComposite", decompositionSubgraphIndex=graph.index + 1)
        for _ in range(each):
            is_last = graph is graphs[-1]
            name, table = ("ABS", None) if is_last else ("STABLEHLO_COMPOSITE", call)
            [value] = graph.op(name, value, options=table)
        graph.returns(value)
    return bytes(model)


def nested_whiles(depth: int) -> tflite.Model:
    """Each takes one trip, from a list of its own, and lengthens that list by the inner result."""
    model = tflite.Model()
    ports = [tflite.given(0, np.int32), tflite.floats(1)]
    test = tflite.Subgraph(model)
    count, _ = [test.add(each) for each in ports]
    test.returns(*test.op("LESS", count, 1, out=[bool]))

    def add_loop(graph: tflite.Subgraph, first, levels: int):
        body = tflite.Subgraph(model)
        count, values = [body.add(each) for each in ports]
        inner = add_loop(body, [1.0], levels - 1) if levels > 1 else [2.0]
        [longer] = body.op("CONCATENATION", values, inner, options=tflite.options("Concatenation"))
        body.returns(*body.op("ADD", count, 1, out=[np.int32]), longer)
        table = tflite.options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
        return graph.op("WHILE", 0, first, options=table, out=[np.int32, np.float32])[1]

    return model.finish(add_loop(model.main, ports[1], depth))


def in_conditions(depth: int) -> bytes:
    """Each loop lies in the condition of the last, which is built before the body and in it."""
    model = tflite.Model()
    body = tflite.Subgraph(model)
    body.returns(*body.op("LOGICAL_NOT", tflite.bools(), out=[bool]))
    graph = model.main
    for _ in range(depth):
        test = tflite.Subgraph(model)
        table = tflite.options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
        graph.returns(*graph.op("WHILE", tflite.bools(), options=table, out=[bool]))
        graph = test
    graph.returns(graph.add(tflite.bools()))
    return bytes(model)


class SharingBuilder(flatbuffers.Builder):
    """Writes each distinct string once."""

    def __init__(self) -> None:
        super().__init__()
        self.written: dict[str, int] = {}

    def CreateString(self, text: str) -> int:
        if text not in self.written:
            self.written[text] = super().CreateString(text)
        return self.written[text]


def shared_text(place: str) -> bytes:
    model = tflite.single_op("ABS", tflite.floats(2))
    for _ in range(1600):
        if place == "tensor":
            model.main.op("ABS", tflite.Ref(0), out=[tflite.result().having(name=LONG)])
        elif place == "op":
            model.main.op(LONG, tflite.Ref(0))
    if place == "signature":
        signature = tflite.filled(schema.SignatureDefT(), signatureKey=LONG)
        model.table.signatureDefs = [signature] * 1600
    builder = SharingBuilder()
    builder.Finish(model.table.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def shared_sparse_indices() -> bytes:
    """Tensors of one element, which all have the same long list of indices."""
    indices = tflite.filled(schema.Uint8VectorT(), values=np.zeros(2**20, np.uint8))
    indices.Pack = functools.cache(indices.Pack)
    level = tflite.filled(
        schema.DimensionMetadataT(),
        format=1,
        arraySegmentsType=1,
        arraySegments=tflite.filled(schema.Int32VectorT(), values=[0, 1]),
        arrayIndicesType=3,
        arrayIndices=indices,
    )
    sparsity = tflite.filled(schema.SparsityParametersT(), traversalOrder=[0], dimMetadata=[level])
    model = tflite.single_op("ABS", tflite.floats(2))
    for _ in range(1600):
        model.main.op("DENSIFY", tflite.floats(1).const.having(sparsity=sparsity))
    return bytes(model)


def shared_option() -> bytes:
    builder = flexbuffers.Builder()
    with builder.Map(), builder.Vector("texts"):
        builder.Key(LONG[: 2**17])
        for _ in range(12_000):
            builder.ReuseValue(builder.LastValue)
    content = bytes(builder.Finish())
    return bytes(tflite.single_op("TFLite_Detection_PostProcess", options=content))


# By name: what builds the file, and the limit that it is past.
EXPANDING = {
    "calls": (lambda: calls(40, 2), "max-nodes"),
    "long names": (lambda: calls(16, 2, name="n" * 20_000), "max-memory"),
    "a passed list": (lambda: passed_list(16, False), "max-memory"),
    "a default list": (lambda: passed_list(16, True), "max-memory"),
    "a passed body": (lambda: doubled_body(20), "max-nodes"),
    "subgraphs": (lambda: tflite_calls(40, 2), "max-nodes"),
    "conditions": (lambda: in_conditions(21), "max-nodes"),
    "tensors' names": (lambda: shared_text("tensor"), "max-memory"),
    "ops' names": (lambda: shared_text("op"), "max-memory"),
    "signatures' keys": (lambda: shared_text("signature"), "max-memory"),
    "custom options": (shared_option, "max-memory"),
    "sparse indices": (shared_sparse_indices, "max-memory"),
}
