"""Makes the cases that a release keeps, as folders for `tenon verify`."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import tenon
from support.graphs import make_model, node, random, run_onnxruntime
from support.node_cases import NODE_CASES, failures
from support.programs import DIGITS, write

QUANTISED_MODES = ["static", "dynamic", "weights-int8", "weights-int4"]
LARGEST_NODE_CASE_BYTES = 16 << 10
# A case of one of these passes only by luck.
RANDOM_OPS = ("Bernoulli", "Multinomial", "Random")


def write_data(case: Path, inputs: dict, expected: Sequence[np.ndarray], **tolerances) -> None:
    for kind, arrays in (("input", inputs.values()), ("output", expected)):
        for index, array in enumerate(arrays):
            serialised = numpy_helper.from_array(array).SerializeToString()
            write(case / "test_data_set_0" / f"{kind}_{index}.pb", serialised)
    if tolerances:
        write(case / "data.json", f"{json.dumps(tolerances)}\n".encode())


def write_plugin_cases(folder: Path) -> None:
    """One for each plugin, named as its backend."""
    rng = np.random.default_rng(0)
    x, w = random(rng, (3, 20)), random(rng, (20, 5))
    largest = np.argsort(-x)[:, :2]

    def add(backend, nodes, expected, constants=None, x=x, **tolerances):
        write(folder / backend / "model.onnx", make_model(nodes, {"x": x}, constants=constants))
        write_data(folder / backend, {"x": x}, expected, **tolerances)

    def custom(op, source="x", result="y", **attributes):
        return node(op, source, result, name=result, domain="com.example", **attributes)

    add("threshold", [custom("Threshold", level=0.25)], [np.where(x > 0.25, x, 0)])
    add("row_sum", [custom("RowSum")], [x.sum(-1)])
    top_k = [node("TopK", "x k", "values positions")]
    add("top_k", top_k, [np.take_along_axis(x, largest, -1), largest], {"k": np.array([2])})
    # It computes in bfloat16.
    add("npu", [node("Gemm", "x w")], [x @ w], {"w": w}, rms_tol=0.02)
    # It takes vectors, reads an attribute, and chooses an extension by each node's name.
    links = [("x", "alone"), ("alone", "partition"), ("partition", "subgraph")]
    add("revised", [custom("Twice", *link, unused=1) for link in links], [8 * x[0]], x=x[0])


def write_digits_cases(folder: Path) -> None:
    """The digits model as a .tenon file of each kind."""
    source = DIGITS / "digits.onnx"
    inputs = {"image": np.random.default_rng(0).random((8, 1, 8, 8), np.float32)}
    expected = run_onnxruntime(source.read_bytes(), inputs)
    for name, prepare in [("plain", False), ("prepared", True)]:
        write_data(folder / name, inputs, expected)
        tenon.convert(source, folder / name / "model.tenon", prepare=prepare)
    for mode in QUANTISED_MODES:
        target = write(folder / mode / "model.tenon", b"")
        tenon.quantize(source, target, [inputs], mode=mode)
        exact = tenon.Session(tenon.Model(target, backends="reference", strict=True)).run(inputs)
        # A kernel may round a value near a half to the other side, where activations have 8 bits.
        loose = {} if mode.startswith("weights") else {"atol": 0.03}
        write_data(folder / mode, inputs, exact, **loose)


def size_of(case: Path) -> int:
    return sum(path.stat().st_size for path in case.rglob("*") if path.is_file())


def features_of(case: Path) -> set[tuple]:
    """Its ops, their attributes with any words that they hold, and its dtypes."""
    graph = onnx.load(case / "model.onnx").graph
    features = {(port.type.tensor_type.elem_type,) for port in [*graph.input, *graph.output]}
    for each in graph.node:
        features.add((each.op_type, len(each.input), len(each.output)))
        features |= {(each.op_type, attribute.name, attribute.s) for attribute in each.attribute}
    return features


def write_op_cases(folder: Path) -> None:
    """As .tenon files, enough of the ONNX node tests that pass to show each of their features."""
    small = [case for case in NODE_CASES.iterdir() if size_of(case) <= LARGEST_NODE_CASE_BYTES]
    failed = failures(small)
    shown: set[tuple] = set()
    for case in sorted(small, key=lambda case: (size_of(case), case.name)):
        if case.name in failed or (features := features_of(case)) <= shown:
            continue
        if any(str(feature[0]).startswith(RANDOM_OPS) for feature in features):
            continue
        shown |= features
        kept = folder / case.name.removeprefix("test_")
        shutil.copytree(case, kept, ignore=shutil.ignore_patterns("model.onnx"))
        tenon.convert(case / "model.onnx", kept / "model.tenon", threads=1)
