"""Each algorithm of bolt's map against `reference`, on awkward channels, sizes and windows."""

import numpy as np
import pytest

import tenon
from support.graphs import assert_close, random, relative_error, run_reference, run_tenon
from support.networks import Network

WINOGRAD = ["winograd2", "winograd2x4", "winograd4", "winograd6", "winograd4-lean"]
# The transforms of larger tiles amplify rounding. Outputs here are of about unit size.
ABSOLUTE_ERROR = {"direct": 1e-5, "winograd2": 1e-5, "winograd6": 2e-4}


def absolute_error(algorithm):
    return ABSOLUTE_ERROR.get(algorithm, 1e-4)


def algorithms(steps):
    return [step.algorithm for step in steps if step.op != "Elementwise"]


DIRECT = [
    ((1, 17, 9, 11), 19, (3, 3), {"pads": [1, 1, 1, 1]}),
    ((2, 33, 8, 7), 47, (3, 3), {"pads": [0, 2, 1, 0], "strides": [2, 2]}),
    ((1, 5, 13, 10), 70, (5, 2), {"strides": [3, 1], "dilations": [1, 3]}),
    ((1, 16, 20, 6), 16, (3, 3), {"pads": [9, 9, 9, 9], "dilations": [9, 9]}),
    ((1, 9, 12, 12), 8, (4, 3), {"strides": [2, 3], "dilations": [3, 2], "pads": [3, 1, 4, 2]}),
    ((1, 24, 9, 9), 40, (1, 1), {"strides": [2, 2]}),
    ((1, 7, 3, 4), 5, (1, 1), {"pads": [1, 2, 3, 0]}),
    ((1, 6, 10, 9), 7, (3, 4), {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
    ((1, 150, 5, 5), 35, (3, 3), {"auto_pad": "SAME_UPPER"}),
    ((1, 8, 70, 75), 9, (3, 3), {"pads": [1, 1, 1, 1]}),
    ((2, 11, 50), 21, (7,), {"pads": [9, 3], "dilations": [3]}),
    # First layers, which read plain input.
    ((2, 3, 37, 71), 24, (3, 3), {"pads": [1, 1, 1, 1], "strides": [2, 2]}),
    ((1, 3, 30, 36), 33, (7, 7), {"pads": [3, 3, 3, 3], "strides": [2, 2]}),
    ((1, 1, 9, 40), 5, (3, 5), {"pads": [1, 2, 1, 2]}),
    ((1, 4, 16, 24), 48, (4, 4), {"strides": [4, 4]}),
    ((1, 1, 203), 18, (10,), {"strides": [5]}),
    # Groups that fill blocks, that share them, and that straddle them.
    ((2, 64, 6, 5), 96, (3, 3), {"group": 2, "pads": [1, 1, 1, 1]}),
    ((2, 64, 6, 5), 64, (3, 3), {"group": 16, "strides": [2, 1]}),
    ((1, 21, 6, 5), 15, (1, 2), {"group": 3}),
    ((1, 32, 6, 5), 64, (3, 3), {"group": 32}),
]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("shape", "outputs", "kernel", "attributes"), DIRECT)
def test_direct(rng, force, shape, outputs, kernel, attributes, threads):
    force("direct")
    net = Network(rng)
    net.conv(net.input(shape), shape[1], outputs, kernel, **attributes)
    assert algorithms(net.check("bolt", threads=threads)) == ["direct"]


@pytest.mark.parametrize("outputs", [9, 17, 40])
def test_pointwise_tiles_of_every_size(rng, outputs):
    net = Network(rng)
    net.conv(net.input((1, 19, 1)), 19, outputs, (1,), bias=False)
    model = net.model(shapes={"input0": (1, 19, "length")})
    loaded = tenon.Model(model, backends="bolt", threads=1)
    session = tenon.Session(loaded)
    for length in range(1, 31):
        inputs = {"input0": random(rng, (1, 19, length))}
        assert_close(session.run(inputs), run_reference(model, inputs))
    assert "pointwise" in {step.algorithm for step in loaded.steps() if step.backend == "bolt"}


@pytest.mark.parametrize("algorithm", WINOGRAD)
@pytest.mark.parametrize(
    ("shape", "outputs", "pads", "threads"),
    [
        ((1, 17, 7, 7), 19, [1, 1, 1, 1], 1),
        ((3, 5, 9, 14), 50, [0, 2, 1, 0], 2),
        ((1, 70, 3, 3), 7, [0, 0, 0, 0], 1),
        ((1, 16, 41, 38), 16, [1, 1, 1, 1], 5),
        ((2, 33, 1, 6), 65, [4, 1, 3, 1], 16),
    ],
)
def test_winograd(rng, force, algorithm, shape, outputs, pads, threads):
    force(algorithm)
    net = Network(rng)
    net.conv(net.input(shape), shape[1], outputs, (3, 3), pads=pads)
    steps = net.check("bolt", threads=threads, atol=absolute_error(algorithm))
    assert algorithms(steps) == [algorithm]


@pytest.mark.parametrize("algorithm", WINOGRAD)
def test_winograd_error_stays_small_through_many_layers(rng, force, algorithm):
    force(algorithm)
    net = Network(rng)
    x = net.input((1, 32, 12, 12))
    for _ in range(12):
        x = net.add("Relu", net.add("Add", net.conv(x, 32, 32, (3, 3), pads=[1] * 4), x))
    (actual,) = run_tenon(net.model(), net.inputs, backends="bolt")
    assert relative_error(actual, run_reference(net.model(), net.inputs)[0]) < 2e-5


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    ("shape", "outputs", "kernel", "attributes"),
    [
        ((2, 17, 5, 6), 19, (2, 2), {"strides": [2, 2]}),
        ((1, 9, 21, 17), 40, (4, 4), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ((1, 3, 4, 5), 7, (3, 3), {"strides": [2, 3], "output_padding": [1, 2]}),
        ((1, 8, 4, 5), 7, (1, 2), {"strides": [3, 4]}),
        ((1, 6, 5, 4), 5, (3, 4), {"strides": [2, 4], "dilations": [2, 6], "pads": [0, 3, 2, 1]}),
        ((1, 6, 5, 4), 5, (3, 3), {"strides": [3, 1], "dilations": [2, 2]}),
        ((1, 6, 5, 4), 5, (3, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
        ((1, 6, 3, 3), 5, (3, 3), {"strides": [3, 2], "output_shape": [10, 8]}),
        ((2, 32, 4, 4), 64, (3, 3), {"strides": [2, 2], "group": 2}),
        ((1, 6, 4, 4), 6, (4, 4), {"strides": [2, 2], "group": 6}),
        ((1, 20, 33), 10, (16,), {"strides": [8], "pads": [4, 4]}),
    ],
)
def test_transposed(rng, shape, outputs, kernel, attributes, threads):
    net = Network(rng)
    y = net.conv(net.input(shape), shape[1], outputs, kernel, op="ConvTranspose", **attributes)
    net.add("Neg", net.add("Relu", y))
    assert algorithms(net.check("bolt", threads=threads)) == ["phases"]


EPILOGUES = {
    "residual": lambda net, y, other: net.add("Relu", net.add("Add", y, other)),
    "residual last": lambda net, y, other: net.add("Add", net.activate(y, "Swish"), other),
    "residual twice": lambda net, y, other: net.add("Mul", net.add("Add", y, other), other),
    "hard swish": lambda net, y, _: net.add("HardSwish", y),
    "not zero at zero": lambda net, y, _: net.add("Sigmoid", y),
    "prelu": lambda net, y, _: net.add("PRelu", y, net.constant(random(net.rng, (21, 1, 1)))),
    "broadcast": lambda net, y, _: net.add("Add", y, net.input((2, 1, 9, 1))),
}


@pytest.mark.parametrize("epilogue", EPILOGUES)
@pytest.mark.parametrize("algorithm", ["direct", "winograd4"])
def test_epilogue(rng, force, algorithm, epilogue):
    force(algorithm)
    net = Network(rng)
    other = net.conv(net.input((2, 5, 9, 10)), 5, 21)
    y = net.conv(net.input((2, 45, 9, 10)), 45, 21, (3, 3), pads=[1] * 4)
    # The last layer sums over channels, and so shows what is left in padding lanes.
    net.conv(EPILOGUES[epilogue](net, y, other), 21, 6)
    steps = net.check("bolt", threads=3, atol=absolute_error(algorithm))
    assert {step.algorithm for step in steps} == {algorithm, "pointwise"}


def test_swish_over_its_whole_range(rng):
    net = Network(rng)
    x = net.input((1, 5, 801))
    net.inputs[x][:] = np.linspace(-200, 200, 801)
    net.inputs[x][0, :, 7] = np.nan
    net.activate(net.add("Conv", x, net.constant(np.eye(5)[:, :, None])), "Swish")
    assert algorithms(net.check("bolt", rtol=1e-5, atol=1e-30)) == ["pointwise"]


@pytest.mark.parametrize("algorithm", ["direct", *WINOGRAD])
def test_other_shapes_than_the_hint(rng, force, algorithm):
    force(algorithm)
    net = Network(rng)
    net.conv(net.input((1, 10, 8, 8)), 10, 20, (3, 3), pads=[1] * 4)
    model = net.model(shapes={"input0": ("batch", 10, "height", "width")})
    session = tenon.Session(tenon.Model(model, backends="bolt", shape={"input0": (1, 10, 8, 8)}))
    for shape in [(1, 10, 8, 8), (3, 10, 1, 1), (0, 10, 4, 4), (1, 10, 33, 29)]:
        inputs = {"input0": random(rng, shape)}
        expected = run_reference(model, inputs)
        assert_close(session.run(inputs), expected, atol=absolute_error(algorithm))


def test_tuning_picks_a_working_candidate(rng):
    net = Network(rng)
    net.conv(net.input((1, 24, 20, 20)), 24, 24, (3, 3), pads=[1] * 4)
    (chosen,) = algorithms(net.check("bolt", tune="exhaustive", atol=absolute_error("winograd6")))
    assert chosen.split("/")[0] in ["direct", *WINOGRAD]


def test_weights_that_are_inputs_are_declined_with_the_reason(rng):
    net = Network(rng)
    net.add("Conv", net.input((1, 8, 5, 5)), net.input((8, 8, 3, 3)))
    (conv,) = [
        step for step in tenon.Model(net.model(), backends="bolt").steps() if step.op == "Conv"
    ]
    assert conv.backend != "bolt"
    assert any("constant weights" in refusal.reason for refusal in conv.refusals)
