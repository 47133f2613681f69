"""The cpu backend's Conv and ConvTranspose against the reference."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    assert_close,
    backends_of,
    check_against_reference,
    make_model,
    node,
    random,
    run_reference,
)
from support.products import EPILOGUE_SCALARS, EPILOGUES, only_step, whole_numbers


def check_convolution(rng, op, image, weights, *, constant=True, threads=1, **attributes):
    channels = weights[0] if op == "Conv" else weights[1] * attributes.get("group", 1)
    inputs = {"x": whole_numbers(rng, image)}
    parameters = {"w": whole_numbers(rng, weights), "b": whole_numbers(rng, (channels,))}
    if not constant:
        inputs, parameters = inputs | parameters, {}
    model = make_model([node(op, "x w b", **attributes)], inputs, constants=parameters)
    steps = check_against_reference(model, inputs, backends="cpu", threads=threads, rtol=0, atol=0)
    return only_step(steps, op)


# The image, the weights and the attributes of a case for each algorithm.
ALGORITHMS = {
    "channel lanes": ((2, 90, 5, 3), (96, 45, 3, 3), {"group": 2, "pads": [1, 1, 1, 1]}),
    "position lanes": ((2, 4, 21, 37), (6, 2, 3, 3), {"group": 2, "pads": [1, 1, 1, 1]}),
    "depthwise": ((2, 7, 19, 23), (7, 1, 3, 3), {"group": 7, "pads": [1, 1, 1, 1]}),
    "pointwise": ((2, 10, 33, 31), (26, 5, 1, 1), {"group": 2}),
}


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_is_chosen(rng, algorithm, constant):
    image, weights, attributes = ALGORITHMS[algorithm]
    step = check_convolution(rng, "Conv", image, weights, constant=constant, **attributes)
    assert step.algorithm == algorithm


@pytest.mark.parametrize("has_bias", [True, False])
@pytest.mark.parametrize("epilogue", EPILOGUES)
@pytest.mark.parametrize("case", [*ALGORITHMS, "transposed"])
def test_epilogues(rng, case, epilogue, has_bias):
    if case == "transposed":
        op, image, weights = "ConvTranspose", (2, 6, 7, 9), (6, 5, 4, 4)
        attributes = {"strides": [2, 2], "pads": [1, 1, 1, 1]}
        shape = (2, 5, 14, 18)
    else:
        op, (image, weights, attributes) = "Conv", ALGORITHMS[case]
        shape = (image[0], weights[0], *image[2:])
    inputs = {"x": whole_numbers(rng, image), "full": random(rng, shape)}
    constants = {
        "w": whole_numbers(rng, weights) / 8,
        "b": random(rng, shape[1:2]),
        "bias": random(rng, (shape[1], 1, 1)),
        **EPILOGUE_SCALARS,
    }
    nodes = [node(op, "x w b" if has_bias else "x w", "p", **attributes), *EPILOGUES[epilogue]()]
    model = make_model(nodes, inputs, constants=constants)
    steps = check_against_reference(model, inputs, backends="cpu", threads=3)
    only_step(steps, op)
    assert "Elementwise" not in {step.op for step in steps}


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    ("image", "weights", "attributes"),
    [
        ((1, 3, 61, 59), (32, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
        ((1, 16, 33, 40), (48, 16, 3, 3), {"auto_pad": "SAME_LOWER"}),
        ((1, 70, 16, 16), (80, 70, 1, 1), {"strides": [2, 2]}),
        ((1, 500, 7, 7), (130, 500, 1, 1), {}),
        ((3, 100, 1, 1), (70, 100, 1, 1), {}),
        ((1, 5, 6, 7), (9, 5, 1, 1), {"pads": [2, 0, 0, 3]}),
        ((1, 3, 48, 32), (64, 3, 16, 16), {"strides": [16, 16]}),
        ((1, 20, 9, 9), (32, 20, 3, 3), {"dilations": [12, 12], "pads": [12, 12, 12, 12]}),
        ((1, 4, 150, 130), (4, 1, 5, 5), {"group": 4, "strides": [2, 2], "pads": [1, 1, 2, 2]}),
        ((1, 3, 20, 20), (9, 1, 3, 3), {"group": 3}),
        ((1, 1, 640), (66, 1, 256), {"strides": [128]}),
        ((2, 65, 4), (64, 65, 3), {"strides": [2], "pads": [1, 1]}),
        ((2, 65, 2), (64, 65, 3), {"strides": [2], "pads": [1, 1]}),
        ((2, 65, 1), (64, 65, 3), {"pads": [1, 1]}),
        ((1, 12, 1500), (32, 12, 5), {"dilations": [3], "pads": [12, 0]}),
        ((1, 2, 9000), (3, 2, 4), {"pads": [1, 2]}),
        ((1, 30, 200, 1), (40, 30, 5, 1), {}),
        ((1, 6, 3, 900), (16, 6, 3, 3), {}),
        ((1, 8, 7, 9, 8), (32, 8, 3, 3, 3), {"pads": [1, 1, 1, 1, 1, 1]}),
        ((1, 2, 3, 4, 3, 5), (3, 2, 2, 2, 2, 2), {}),
    ],
)
def test_kinds_of_layer(rng, image, weights, attributes, threads):
    check_convolution(rng, "Conv", image, weights, threads=threads, **attributes)


@pytest.mark.parametrize(
    "attributes",
    [
        {"strides": [2, 2], "auto_pad": "SAME_UPPER"},
        {"strides": [3, 2], "output_padding": [2, 1], "pads": [4, 0, 1, 3]},
        {"strides": [2, 2], "output_shape": [12, 14]},
        {"strides": [5, 1], "dilations": [1, 3]},
        {"strides": [2, 2], "group": 6},
    ],
)
def test_transposed_output_shapes(rng, attributes):
    check_convolution(rng, "ConvTranspose", (2, 6, 6, 7), (6, 1, 3, 3), **attributes)


def test_a_vast_transposed_stride_is_declined(rng):
    inputs = {"x": whole_numbers(rng, (1, 2, 1, 1))}
    layer = node("ConvTranspose", "x w", strides=[2**20, 2**20])
    model = make_model([layer], inputs, constants={"w": whole_numbers(rng, (2, 3, 2, 2))})
    steps = check_against_reference(model, inputs, backends="cpu")
    assert backends_of(steps, "ConvTranspose") == {"reference"}


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize(
    ("kernel", "attributes", "cause"),
    [
        (3, {"group": 0}, "group"),
        (3, {"strides": [0, 1]}, "strides"),
        (3, {"pads": [1]}, "pads"),
        (0, {}, "kernel"),
    ],
)
def test_bad_attributes_with_an_image_of_unknown_rank(rng, op, kernel, attributes, cause):
    model = make_model(
        [node(op, "x w", **attributes)],
        {"x": whole_numbers(rng, (1, 2, 4, 4))},
        constants={"w": whole_numbers(rng, (2, 2, kernel, 3))},
        shapes={"x": None},
    )
    with pytest.raises(tenon.Error, match=cause):
        tenon.Model(model, backends="cpu")


def random_layer(rng, op):
    """The image, weights and attributes of a layer with a few million terms at most."""
    rank = int(rng.integers(1, 4))
    group = int(rng.choice([1, 1, 2, 3]))
    ins, outs = (int(rng.integers(1, rng.choice([5, 70 // group]))) for _ in range(2))
    kernel = rng.integers(1, 5 if rank < 3 else 3, rank)
    dilations = rng.choice([1, 1, 2, 5 if rank < 3 else 1], rank)
    pads = rng.integers(0, 4, (2, rank)) * rng.integers(0, 2)
    span = (kernel - 1) * dilations + 1
    least = np.maximum(span - pads.sum(0), 1) if op == "Conv" else pads.sum(0) + 1
    size = least + rng.integers(0, [150, 14, 4][rank - 1], rank)
    channels = (group * outs, ins) if op == "Conv" else (group * ins, outs)
    attributes = {
        "group": group,
        "strides": rng.choice([1, 1, 2, 3], rank).tolist(),
        "dilations": dilations.tolist(),
        "pads": pads.ravel().tolist(),
    }
    return (int(rng.integers(1, 3)), group * ins, *size), (*channels, *kernel), attributes


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_random_layers(rng, op, seed):
    image, weights, attributes = random_layer(rng, op)
    options = {"constant": seed % 4 != 0, "threads": 1 + seed % 3}
    check_convolution(rng, op, image, weights, **options, **attributes)


@pytest.mark.parametrize("declared", [["n", 20, "height", "width"], None])
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_one_packing_serves_every_size(rng, op, declared):
    model = make_model(
        [node(op, "x w", pads=[1, 1, 1, 1])],
        {"x": np.zeros((1, 20, 1, 1), np.float32)},
        constants={"w": whole_numbers(rng, (20, 20, 3, 3))},
        shapes={"x": declared},
    )
    session = tenon.Session(tenon.Model(model, backends="cpu", strict=True, threads=2))
    for shape in [(1, 20, 1, 1), (2, 20, 5, 33), (1, 20, 40, 2)]:
        inputs = {"x": whole_numbers(rng, shape)}
        assert_close(session.run(inputs), run_reference(model, inputs), rtol=0, atol=0)


@pytest.mark.parametrize(("op", "channels"), [("Conv", (2, 0)), ("ConvTranspose", (0, 2))])
def test_empty_weights_with_many_taps_are_refused(op, channels):
    inputs = {"x": np.ones((1, 0, 2, 2), np.float32)}
    constants = {"w": np.ones((*channels, 2**20, 2**20), np.float32)}
    model = make_model([node(op, "x w", auto_pad="SAME_UPPER")], inputs, constants=constants)
    with pytest.raises(tenon.Error, match="the weight is empty"):
        tenon.Session(tenon.Model(model)).run(inputs)
