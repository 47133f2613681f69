"""ONNX's node cases with axes of length 0: the fast backends give what `reference` gives."""

from collections import defaultdict

import onnx
import pytest
from onnx import numpy_helper

import tenon
from support.graphs import assert_close, run_reference, run_tenon
from support.node_cases import NODE_CASES

# Fused kernels check these, which their lowerings have no need to.
STRICTER = ("0 query heads", "cos_cache has the shape")


def cases_by_op() -> dict[str, list]:
    cases = defaultdict(list)
    for folder in sorted(NODE_CASES.iterdir()):
        if "expanded" in folder.name:
            continue
        graph = onnx.load(folder / "model.onnx").graph
        ports = [*graph.input, *graph.output]
        is_float = ports[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
        if graph.input and is_float and all(port.type.HasField("tensor_type") for port in ports):
            cases[graph.node[0].op_type].append(folder)
    return cases


def emptied(inputs: dict) -> list[dict]:
    """For each length, the inputs with every axis of that length made empty."""

    def without(array, length):
        return array[(..., *(slice(0 if size == length else None) for size in array.shape))]

    lengths = {size for array in inputs.values() for size in array.shape}
    return [
        {name: without(array, length) for name, array in inputs.items()}
        for length in sorted(lengths)
    ]


def variants(folder):
    model = onnx.load(folder / "model.onnx")
    inputs = {
        port.name: numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/input_{i}.pb"))
        for i, port in enumerate(model.graph.input)
    }
    for port in model.graph.output:
        port.type.tensor_type.ClearField("shape")
    for variant in emptied(inputs):
        for port in model.graph.input:
            for axis, size in enumerate(variant[port.name].shape):
                port.type.tensor_type.shape.dim[axis].dim_value = size
        yield model.SerializeToString(), variant


def refusal_or_outputs(run, *arguments, **options):
    try:
        return run(*arguments, **options)
    except tenon.Error as error:
        assert error.status != tenon.Status.INTERNAL, error
        return str(error)


CASES = cases_by_op()


@pytest.mark.parametrize("op", CASES)
def test_empty_axes(op):
    for model, inputs in (each for folder in CASES[op] for each in variants(folder)):
        expected = refusal_or_outputs(run_reference, model, inputs)
        for backend in ("bolt", "cpu"):
            actual = refusal_or_outputs(run_tenon, model, inputs, backends=backend, threads=1)
            if isinstance(expected, str):
                continue
            if isinstance(actual, str):
                assert any(words in actual for words in STRICTER), actual
            else:
                assert_close(actual, expected)
