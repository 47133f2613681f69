"""Per-channel arithmetic, zero borders and transposes fold into layers only where that is right."""

import numpy as np
import pytest

import tenon
from support.graphs import check_against_reference, make_model, node, random

CHANNELS = 6
IMAGE = (2, CHANNELS, 6, 6)
# The input's shape, the weight's, and the attributes.
LAYERS = {
    "Conv": (IMAGE, (CHANNELS, CHANNELS, 1, 1), {}),
    "Conv in groups": (IMAGE, (CHANNELS, 2, 3, 3), {"group": 3, "pads": [1] * 4}),
    "ConvTranspose": (IMAGE, (CHANNELS, CHANNELS, 2, 2), {}),
    "ConvTranspose in groups": (IMAGE, (CHANNELS, 3, 2, 2), {"group": 2, "strides": [2, 2]}),
    "Gemm": ((6, CHANNELS), (CHANNELS, CHANNELS), {"alpha": 0.5, "beta": 3.0}),
    "Gemm transposed": ((6, 5), (CHANNELS, 5), {"transB": 1}),
}


def statistics(rng) -> dict[str, np.ndarray]:
    """Some scales are negative, so they do not commute with an activation or a maximum."""
    named = {name: random(rng, (CHANNELS,)) for name in ("bias", "mean")}
    scale = np.float32([-2, -1, -0.5, 0.5, 1, 2])
    return named | {"scale": scale, "variance": np.abs(random(rng, (CHANNELS,))) + 0.5}


def normalise(source: str, result: str = "y"):
    return node("BatchNormalization", f"{source} scale bias mean variance", result, epsilon=0.1)


def steps_of(nodes, inputs, constants, outputs=None, **options):
    model = make_model(nodes, inputs, outputs, constants=constants, **options)
    return [step for step in check_against_reference(model, inputs) if step.op != "Raster"]


@pytest.mark.parametrize("bias", ["", "b"])
@pytest.mark.parametrize("layer", LAYERS)
def test_a_chain_of_channel_arithmetic_becomes_weights(rng, layer, bias):
    shape, weight, attributes = LAYERS[layer]
    along_channels = (CHANNELS, *[1] * (len(shape) - 2))
    nodes = [
        node(layer.split()[0], f"x w {bias}", "made", **attributes),
        normalise("made", "normal"),
        node("Mul", "factor normal", "scaled"),
        node("Add", "scaled term", "shifted"),
        node("Mul", "shifted half"),
    ]
    constants = statistics(rng) | {
        "w": random(rng, weight),
        "b": random(rng, (CHANNELS,)),
        "factor": random(rng, along_channels),
        "term": random(rng, (1, *along_channels)),
        "half": np.float32(0.5),
    }
    [step] = steps_of(nodes, {"x": random(rng, shape)}, constants)
    assert len(step.inputs) == 3
    assert "w" not in step.inputs


@pytest.mark.parametrize(
    "between",
    [
        *(node(op, "made", "moved") for op in ("Relu", "Sigmoid", "LeakyRelu", "HardSwish", "Abs")),
        node("MaxPool", "made", "moved", kernel_shape=[2, 2]),
        node("Transpose", "made", "moved", perm=[0, 2, 1, 3]),
    ],
    ids=lambda between: between.op_type,
)
def test_batch_normalization_does_not_cross_another_op(rng, between):
    nodes = [node("Conv", "x w", "made"), between, normalise("moved")]
    constants = statistics(rng) | {"w": random(rng, (CHANNELS, CHANNELS, 1, 1))}
    assert "w" in steps_of(nodes, {"x": random(rng, IMAGE)}, constants)[0].inputs


@pytest.mark.parametrize("outputs", ["y made", "y other"])
def test_a_result_with_another_reader_is_not_computed_twice(rng, outputs):
    nodes = [node("Conv", "x w", "made"), normalise("made"), node("Relu", "made", "other")]
    constants = statistics(rng) | {"w": random(rng, (CHANNELS, CHANNELS, 1, 1))}
    steps = steps_of(nodes, {"x": random(rng, IMAGE)}, constants, outputs)
    assert [step.op for step in steps].count("Conv") == 1


def test_shared_weights_stay_as_they_are_for_their_other_reader(rng):
    nodes = [node("Conv", "x w", "made"), normalise("made"), node("Conv", "y w", "z")]
    constants = statistics(rng) | {"w": random(rng, (CHANNELS, CHANNELS, 1, 1))}
    steps = steps_of(nodes, {"x": random(rng, IMAGE)}, constants)
    assert ["w" in step.inputs for step in steps] == [False, True]


@pytest.mark.parametrize(
    "factor",
    [
        np.arange(6.0),
        np.arange(6.0).reshape(6, 1),
        np.arange(6.0).reshape(6, 1, 1, 1, 1),
        np.full((1, 1, 1, 1, 1), 2.0),
        np.full((6, 1, 1), np.inf),
    ],
    ids=["columns", "rows", "new axis", "more rank", "infinite"],
)
def test_a_factor_that_only_looks_per_channel_is_left(rng, factor):
    nodes = [node("Conv", "x w", "made"), node("Mul", "made factor")]
    constants = {"w": random(rng, (CHANNELS, CHANNELS, 1, 1)), "factor": np.float32(factor)}
    assert "w" in steps_of(nodes, {"x": random(rng, IMAGE)}, constants)[0].inputs


def pad_survives(rng, reader, pads, value=0.0, mode="constant", axes=None) -> bool:
    # Every element is negative, so that a border of zeros wins any maximum.
    inputs = {"x": -np.abs(random(rng, IMAGE)) - 1}
    channels = CHANNELS + (0 if axes else pads[1] + pads[5])
    constants = {
        "pads": np.int64(pads),
        "value": np.float32(value),
        "axes": np.int64(axes or range(4)),
        "w": random(rng, (channels, channels, 3, 3)),
    }
    nodes = [node("Pad", "x pads value axes", "padded", mode=mode), reader]
    steps = check_against_reference(make_model(nodes, inputs, constants=constants), inputs)
    return any(step.op == "Raster" and "Pad" in step.sources for step in steps)


BORDER = [0, 0, 1, 2, 0, 0, 0, 4]


@pytest.mark.parametrize(
    "attributes", [{}, {"pads": [1, 0, 2, 1], "strides": [2, 2]}, {"auto_pad": "VALID"}]
)
def test_a_zero_border_joins_the_convolution(rng, attributes):
    conv = node("Conv", "padded w", **attributes)
    assert not pad_survives(rng, conv, BORDER)
    assert not pad_survives(rng, conv, [1, 2, 3, 0], axes=[-1, 2])


@pytest.mark.parametrize(
    "reader",
    [
        node("MaxPool", "padded", kernel_shape=[3, 3]),
        node("MaxPool", "padded", kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]),
        node("AveragePool", "padded", kernel_shape=[3, 3], pads=[1] * 4),
        node("GlobalMaxPool", "padded"),
        node("ConvTranspose", "padded w"),
        node("Conv", "padded w", auto_pad="SAME_UPPER"),
    ],
    ids=lambda reader: reader.op_type,
)
def test_a_zero_border_joins_no_other_window(rng, reader):
    assert pad_survives(rng, reader, BORDER)


@pytest.mark.parametrize(
    "options",
    [
        {"pads": BORDER, "value": 1.0},
        {"pads": BORDER, "mode": "edge"},
        {"pads": [0, 0, -1, 1, 0, 0, 1, 1]},
        {"pads": [0, 1, 1, 1, 0, 0, 1, 1]},
    ],
    ids=["value", "mode", "crop", "channels"],
)
def test_no_other_border_joins_a_convolution(rng, options):
    assert pad_survives(rng, node("Conv", "padded w"), **options)


@pytest.mark.parametrize(
    ("order", "is_gone"),
    [([0, 1, 3, 2], True), ([0, 2, 3, 1], False), ([1, 0, 2, 3], False), ([3, 2, 1, 0], False)],
)
def test_matmul_takes_a_transpose_of_the_last_two_axes(rng, order, is_gone):
    inputs = {"a": random(rng, (3, 3, 3, 3)), "b": random(rng, (3, 3, 3, 3))}
    nodes = [node("Transpose", "b", "turned", perm=order), node("MatMul", "a turned")]
    steps = check_against_reference(make_model(nodes, inputs), inputs)
    assert ([step.op for step in steps] == ["MatMul"]) == is_gone


def test_a_layer_absorbs_only_the_start_of_a_long_chain(rng):
    nodes = [node("Conv", "x w", "v0")]
    nodes += [node("Add", f"v{i} term", f"v{i + 1}") for i in range(20)]
    constants = {"w": random(rng, (CHANNELS, CHANNELS, 1, 1)), "term": np.float32(0.5)}
    inputs = {"x": random(rng, IMAGE)}
    model = make_model(nodes, inputs, constants=constants)
    check_against_reference(model, inputs)
    conv, *rest = tenon.Model(model, backends="reference").steps()
    assert conv.sources.count("Add") == 16
    assert sum(step.sources.count("Add") for step in rest) == 4
