"""Winograd on bytes gives the exact sums, and stands back from weights that could wrap them."""

import numpy as np
import pytest

from support.graphs import (
    assert_close,
    check,
    check_against_reference,
    make_model,
    node,
    run_reference,
)
from support.quantised import Qdq, random_bytes
from support.tenon_files import Loaded, convert, overwrite, section

pytestmark = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


@pytest.fixture(autouse=True)
def forced(monkeypatch):
    monkeypatch.setenv("TENON_BOLT_FORCE", "winograd4")


def algorithm_of(steps):
    (algorithm,) = [step.algorithm for step in steps if step.kernel == "integer-conv"]
    return algorithm


def sums_model(inputs, w, zero_point=0, **attributes):
    nodes = [node("ConvInteger", "x w z wz", **attributes)]
    return make_model(nodes, inputs, constants={"w": w, "wz": w.dtype.type(zero_point)})


@pytest.mark.parametrize(
    ("image", "outputs", "pads"),
    [
        ((1, 1, 3, 3), 2, [0, 0, 0, 0]),
        ((3, 7, 13, 22), 19, [1, 1, 1, 1]),
        ((1, 70, 10, 10), 150, [0, 0, 0, 0]),
        ((2, 33, 1, 2), 5, [9, 0, 2, 14]),
        ((1, 4, 61, 50), 16, [1, 2, 0, 1]),
    ],
)
def test_sums_of_any_bytes(rng, dtype, image, outputs, pads):
    inputs = {"x": random_bytes(rng, image, dtype), "z": dtype(101)}
    w = random_bytes(rng, (outputs, image[1], 3, 3), dtype)
    model = sums_model(inputs, w, np.iinfo(dtype).min + 150, pads=pads)
    steps = check_against_reference(model, inputs, rtol=0, atol=0, threads=2)
    assert algorithm_of(steps) == "winograd4"


@pytest.mark.parametrize("is_flipped", [False, True])
def test_the_inputs_that_a_transform_grows_most(dtype, is_flipped):
    limits = np.iinfo(dtype)
    zero, far = (limits.max, limits.min) if is_flipped else (limits.min, limits.max)
    signs = [[1, 0, -1, 0, 1, 0], [0, -1, -1, 1, 1, 0], [0, 1, -1, -1, 1, 0], [0, 1, 1, 1, 1, 0]]
    patches = [np.where(np.outer(a, b) > 0, far, zero) for a in signs for b in signs]
    inputs = {"x": np.array(patches, dtype)[:, None], "z": dtype(zero)}
    model = sums_model(inputs, np.full((2, 1, 3, 3), 227, np.uint8))
    assert algorithm_of(check_against_reference(model, inputs, rtol=0, atol=0)) == "winograd4"


@pytest.mark.parametrize(
    ("channels", "weight", "is_taken"),
    [(115, 127, True), (116, 127, False), (114, -128, True), (115, -128, False), (2, 228, False)],
)
def test_the_largest_sums(dtype, channels, weight, is_taken):
    limits = np.iinfo(dtype)
    inputs = {"x": np.full((1, channels, 6, 6), limits.max, dtype), "z": dtype(limits.min)}
    w = np.full((2, channels, 3, 3), weight, np.int8 if weight < 128 else np.uint8)
    expected = np.full((1, 2, 4, 4), channels * 9 * 255 * weight, np.int32)
    steps = check(sums_model(inputs, w), inputs, [expected])
    assert (algorithm_of(steps) == "winograd4") == is_taken


@pytest.mark.parametrize("is_rounded", [False, True])
def test_results_as_bytes_and_as_floats(rng, dtype, is_rounded):
    g = Qdq(rng)
    operands = g.input((2, 12, 9, 23), dtype), g.weights((70, 12, 3, 3)), g.bias(70)
    result = g.op("Relu", g.op("Conv", *operands, auto_pad="SAME_UPPER"))
    if is_rounded:
        g.rounded(result, dtype)
    else:
        g.op("Sub", result, g.constant(np.float32(rng.integers(0, 9, (70, 1, 23)))))
    assert algorithm_of(g.check()) == "winograd4"


def test_a_prepared_file_is_run_without_reading_its_original_weights(rng, dtype, tmp_path):
    g = Qdq(rng)
    result = g.op("Conv", g.input((1, 8, 6, 6), dtype), g.weights((8, 8, 3, 3)))
    g.rounded(g.op("Add", g.rounded(result, dtype), g.input((1, 8, 4, 4))), dtype)
    path = convert(g.model(), tmp_path, prepare=True)
    tensors = [value.get("tensor", {}) for value in section(path)["values"]]
    (weights,) = [tensor for tensor in tensors if tensor.get("dims") == [8, 8, 3, 3]]
    overwrite(path, weights["offset"], bytes(8 * 8 * 3 * 3))
    assert_close(Loaded(path).run(g.inputs), run_reference(g.model(), g.inputs))


def test_it_is_chosen_for_many_tiles_and_not_for_few(rng, dtype, monkeypatch):
    monkeypatch.delenv("TENON_BOLT_FORCE")
    for side, is_taken in [(42, True), (3, False)]:
        inputs = {"x": random_bytes(rng, (1, 64, side, side), dtype), "z": dtype(3)}
        model = sums_model(inputs, random_bytes(rng, (32, 64, 3, 3), np.int8))
        steps = check_against_reference(model, inputs, rtol=0, atol=0)
        assert (algorithm_of(steps) == "winograd4") == is_taken
