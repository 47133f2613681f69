"""Each imported builtin gives what LiteRT gives, whatever order its inputs are held in."""

import dataclasses
import re
import struct

import numpy as np
import pytest

import tenon
from support.programs import CHECKOUT
from support.tflite import (
    BUILTINS,
    Model,
    Tensor,
    check,
    compare,
    floats,
    options,
    result,
    run_litert,
    single_op,
)
from support.tflite_cases import CASES, Case
from support.tflite_programs import PROGRAMS

RANDOM = {
    "RANDOM_UNIFORM": ([[40, 100]], np.float32),
    "RANDOM_STANDARD_NORMAL": ([[40, 100]], np.float32),
    "MULTINOMIAL": ([floats(1, 4), 4000], np.int64),
}


def is_fed(operand) -> bool:
    return isinstance(operand, Tensor) and not operand.is_constant


def behind_transposes(case: Case) -> Model:
    """The importer does not carry a TRANSPOSE out, so the operator meets axes in another order."""
    model = Model()

    def transposed(tensor):
        if not is_fed(tensor) or tensor.array.ndim < 2:
            return tensor
        moved = dataclasses.replace(tensor, array=np.moveaxis(tensor.array, 0, -1).copy())
        back = np.roll(np.arange(tensor.array.ndim), 1).tolist()
        restored = dataclasses.replace(tensor, array=None).having(shape=list(tensor.array.shape))
        return model.main.op("TRANSPOSE", model.main.add(moved), back, out=[restored])[0]

    return model.finish(*model.main.op(case.name, *map(transposed, case.inputs), **case.keywords))


def with_open_shapes(case: Case) -> Model:
    """Of each input with several axes, all but the last are open."""

    def opened(tensor):
        if not is_fed(tensor) or tensor.array.ndim < 2 or tensor.array.dtype == np.int32:
            return tensor
        *first, last = tensor.array.shape
        return tensor.having(shapeSignature=[*(1 if size == 1 else -1 for size in first), last])

    return single_op(case.name, *map(opened, case.inputs), **case.keywords)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_operator(case):
    plain = single_op(case.name, *case.inputs, **case.keywords)
    expected = run_litert(plain, is_fast=case.is_fast)
    for model, load_options in (
        (plain, {}),
        (behind_transposes(case), {"backends": "reference", "simplify": False}),
        (with_open_shapes(case), {}),
    ):
        loaded = tenon.Model(bytes(model), threads=1, **load_options)
        compare(loaded, model.main.examples, expected, case.tolerance)


@pytest.mark.parametrize("simplify", [True, False])
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, simplify):
    build, tolerance = PROGRAMS[name]
    check(build(), runs=3, tolerance=tolerance, simplify=simplify, threads=1)


@pytest.mark.parametrize("name", RANDOM)
def test_random_numbers_have_the_same_moments(name):
    inputs, dtype = RANDOM[name]
    model = single_op(name, *inputs, out=[dtype], options=options("Random", seed=1, seed2=2))
    [[expected]] = run_litert(model)
    loaded = tenon.Model(bytes(model))
    feeds = {
        port.name: array for port, array in zip(loaded.inputs, model.main.examples, strict=True)
    }
    [actual] = tenon.Session(loaded).run(feeds)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    # Over four standard errors of the difference of two means of 4,000.
    margin = 0.1 * float(expected.std())
    assert [actual.mean(), actual.std()] == pytest.approx(
        [expected.mean(), expected.std()], abs=margin
    )


def test_mediapipe_ops():
    """LiteRT has these only in XNNPACK, which needs every shape declared."""
    model = Model()
    graph = model.main

    def shaped(*shape):
        return result().having(shape=list(shape))

    window = struct.pack("10i", 2, 2, 2, 2, 2, 0, 0, 0, 0, 0)
    halves = [shaped(1, 2, 3, 4)] * 2
    pooled = graph.op("MaxPoolingWithArgmax2D", floats(1, 4, 6, 4), options=window, out=halves)
    [spread] = graph.op("MaxUnpooling2D", *pooled, options=window, out=[shaped(1, 4, 6, 4)])
    operands = spread, floats(3, 2, 2, 4).const, floats(3).const
    strides = struct.pack("3i", 1, 2, 2)
    name = "Convolution2DTransposeBias"
    model.finish(*graph.op(name, *operands, options=strides, out=[shaped(1, 8, 12, 3)]))
    compare(tenon.Model(bytes(model)), graph.examples, run_litert(model, is_fast=True))


def imported_builtins() -> set[str]:
    """Those that the refusal of a model with every builtin does not name."""
    model = Model()
    names = set(BUILTINS) - {"CUSTOM"}
    outputs = [model.main.op(name)[0] for name in names]
    with pytest.raises(tenon.Error, match="unsupported ops") as refusal:
        tenon.Model(bytes(model.finish(*outputs)))
    return names - set(re.findall(r"\w+", str(refusal.value)))


def test_every_imported_builtin_has_a_case():
    covered = {case.name for case in CASES} | set(RANDOM)
    covered = covered.union(*(build().builtins() for build, _ in PROGRAMS.values()))
    assert imported_builtins() == covered & set(BUILTINS)


def test_the_manual_lists_every_imported_builtin():
    page = (CHECKOUT / "docs" / "tflite.md").read_text()
    table = page.split("## Builtins")[1].split("\n\n")[2]
    assert set(re.findall(r"\b[A-Z][A-Z0-9_]+\b", table)) == imported_builtins()
