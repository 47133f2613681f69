"""Each version of an op keeps its own meaning."""

import numpy as np
import pytest
from onnx import ModelProto, TensorProto, helper

import tenon
from support.graphs import (
    check,
    check_against_onnxruntime,
    make_graph,
    make_model,
    node,
    random,
    run_tenon,
)

SHAPE = (2, 4, 3, 5)
REDUCTIONS = ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def floats(*numbers):
    return np.array(numbers, np.float32)


def declared_shapes(shape):
    """Fixed dimensions, open dimensions and an open rank must all give the same answer."""
    return [{"x": shape}, {"x": [None] * len(shape)}, {"x": None}]


@pytest.mark.parametrize(
    ("op", "opset", "outputs", "attributes"),
    [
        ("Clip", 7, "y", {"min": -0.5, "max": 0.25}),
        ("Clip", 10, "y", {"max": 0.25}),
        ("Clip", 10, "y", {"min": 0.0}),
        ("Dropout", 7, "y", {"ratio": 0.3}),
        ("Dropout", 11, "y", {"ratio": 0.3}),
        ("Pad", 7, "y", {"pads": [0, 1, 2, 0, 0, 0, 1, 3], "value": 1.5}),
        ("Pad", 10, "y", {"pads": [0, 0, 2, 1, 0, 0, 1, 3], "mode": "reflect"}),
        ("Pad", 10, "y", {"pads": [0, 0, -1, 1, 0, 0, 1, -2], "mode": "edge"}),
        ("Slice", 9, "y", {"starts": [1, -3], "ends": [1000, -1]}),
        ("Slice", 9, "y", {"starts": [1], "ends": [4], "axes": [3]}),
        ("Split", 7, "a b", {"axis": 1}),
        ("Split", 11, "a b", {"axis": -1, "split": [1, 4]}),
        ("Split", 13, "a b", {}),
        ("TopK", 9, "values indices", {"k": 2, "axis": 1}),
        ("Unsqueeze", 11, "y", {"axes": [-1, 0]}),
        ("Upsample", 7, "y", {"scales": [1.0, 1.0, 2.0, 1.7]}),
        ("Upsample", 8, "y", {"scales": [1.0, 1.0, 2.0, 3.0], "mode": "linear"}),
        *((f"Reduce{kind}", 11, "y", {"axes": [-1, 1], "keepdims": 0}) for kind in REDUCTIONS),
        *((f"Reduce{kind}", 12, "y", {}) for kind in REDUCTIONS),
        ("ReduceMean", 17, "y", {"axes": [2]}),
    ],
)
def test_attributes_that_became_inputs(rng, op, opset, outputs, attributes):
    inputs = {"x": random(rng, SHAPE)}
    for shapes in declared_shapes(SHAPE):
        nodes = [node(op, "x", outputs, **attributes)]
        check_against_onnxruntime(make_model(nodes, inputs, opset=opset, shapes=shapes), inputs)


@pytest.mark.parametrize("attributes", [{}, {"axes": [-2]}])
def test_squeeze(rng, attributes):
    inputs = {"x": random(rng, (1, 3, 1, 2))}
    model = make_model([node("Squeeze", "x", **attributes)], inputs, opset=12)
    check_against_onnxruntime(model, inputs)


def softmax_of_rows(op, matrix):
    if op == "Hardmax":
        return np.eye(matrix.shape[1], dtype=matrix.dtype)[matrix.argmax(1)]
    logarithm = matrix - np.log(np.exp(matrix).sum(1, keepdims=True))
    return logarithm if op == "LogSoftmax" else np.exp(logarithm)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("axis", [None, 0, 1, 2, 3, -1, -3])
@pytest.mark.parametrize("shape", [SHAPE, (2, 6, 1, 1)])
def test_softmax_flattens_before_opset_13(rng, op, axis, shape):
    x = random(rng, shape)
    rows = int(np.prod(shape[: 1 if axis is None else axis]))
    expected = softmax_of_rows(op, x.reshape(rows, -1)).reshape(shape)
    for shapes in declared_shapes(shape):
        model = make_model([node(op, "x", axis=axis)], {"x": x}, opset=12, shapes=shapes)
        check(model, {"x": x}, [expected])


def test_flattened_softmax_of_nothing():
    x = np.zeros((3, 0, 2), np.float32)
    model = make_model([node("Softmax", "x")], {"x": x}, opset=11, shapes={"x": [None] * 3})
    check(model, {"x": x}, [x])


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("scales", [(2, 1.5), (0.6, 0.7), (0.6, 2.5)])
@pytest.mark.parametrize("constant", [True, False])
def test_resize_10(rng, mode, scales, constant):
    image = {"x": random(rng, (1, 2, 7, 9))}
    factors = {"scales": floats(1, 1, *scales)}
    inputs, constants = (image, factors) if constant else (image | factors, {})
    nodes = [node("Resize", "x scales", mode=mode)]
    check_against_onnxruntime(make_model(nodes, inputs, opset=10, constants=constants), inputs)


@pytest.mark.parametrize("mode", ["half_pixel", "tf_half_pixel_for_nn"])
def test_resize_11_omits_operands_with_empty_tensors(rng, mode):
    inputs = {"x": random(rng, SHAPE)}
    constants = {"nothing": floats(), "sizes": np.array([2, 4, 7, 3])}
    resize = node(
        "Resize",
        "x nothing nothing sizes",
        coordinate_transformation_mode=mode,
        nearest_mode="floor",
    )
    check_against_onnxruntime(make_model([resize], inputs, opset=11, constants=constants), inputs)


@pytest.mark.parametrize("spatial", [0, 1])
def test_batch_normalization_7(rng, spatial):
    inputs = {"x": random(rng, SHAPE)}
    shape = SHAPE[1:2] if spatial else SHAPE[1:]
    constants = {name: random(rng, shape) ** 2 + 0.1 for name in ("scale", "b", "mean", "var")}
    nodes = [node("BatchNormalization", "x scale b mean var", spatial=spatial)]
    check_against_onnxruntime(make_model(nodes, inputs, opset=7, constants=constants), inputs)


def test_group_normalization_18_has_a_scale_for_each_group(rng):
    x, scale, bias = random(rng, (2, 6, 5)), floats(2, -3), floats(1, 4)
    groups = x.reshape(2, 2, -1)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    expected = (normal * scale[:, None] + bias[:, None]).reshape(x.shape)
    model = make_model(
        [node("GroupNormalization", "x scale bias", num_groups=2)],
        {"x": x},
        opset=18,
        constants={"scale": scale, "bias": bias},
        shapes={"x": [None] * 3},
    )
    check(model, {"x": x}, [expected])


def test_roi_align_10_does_not_shift_by_half_a_pixel(rng):
    inputs = {"x": random(rng, (1, 2, 8, 8))}
    constants = {"boxes": floats([0.5, 1, 6, 5.5], [2, 2, 2.3, 7]), "images": np.array([0, 0])}
    nodes = [node("RoiAlign", "x boxes images", output_height=2, output_width=3, sampling_ratio=2)]
    check_against_onnxruntime(make_model(nodes, inputs, opset=10, constants=constants), inputs)


@pytest.mark.parametrize("mode", [None, "bilinear", "bicubic", "nearest"])
def test_grid_sample_16(rng, mode):
    inputs = {"x": random(rng, SHAPE), "grid": random(rng, (2, 3, 4, 2)) / 2}
    model = make_model([node("GridSample", "x grid", mode=mode)], inputs, opset=16)
    check_against_onnxruntime(model, inputs)


@pytest.mark.parametrize("axis", [None, 2])
def test_dft_17_runs_along_axis_1(rng, axis):
    x = random(rng, (2, 6, 5, 1))
    spectrum = np.fft.fft(x[..., 0], axis=axis or 1)
    expected = np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)
    check(make_model([node("DFT", "x", axis=axis)], {"x": x}, opset=17), {"x": x}, [expected])


def test_dropout_7_gives_a_mask_of_its_own_dtype(rng):
    x = random(rng, (2, 3))
    model = make_model([node("Dropout", "x", "y mask")], {"x": x}, opset=7)
    check(model, {"x": x}, [x, np.ones_like(x)])


def test_broadcast_along_an_axis(rng):
    inputs = {"x": random(rng, (2, 3, 3, 3)), "b": random(rng, (3,))}
    model = make_model([node("Sub", "x b", broadcast=1, axis=1)], inputs, opset=6)
    check(model, inputs, [inputs["x"] - inputs["b"][:, None, None]])


def test_scan_8_has_a_batch_axis_and_directions(rng):
    inputs = {"start": random(rng, (3, 2)), "x": random(rng, (3, 4, 2))}
    steps = [node("Add", "total row", "next"), node("Neg", "next", "negated")]
    row = np.zeros(2, np.float32)
    body = make_graph(steps, {"total": row, "row": row}, "next negated")
    scan = node("Scan", ["", "start", "x"], "end all", body=body, num_scan_inputs=1, directions=[1])
    sums = inputs["start"][:, None] + np.cumsum(inputs["x"][:, ::-1], 1)
    check(make_model([scan], inputs, opset=8), inputs, [sums[:, -1], -sums])


@pytest.mark.parametrize(
    ("nodes", "opset", "message"),
    [
        ([node("Relu", "x")], 28, "uses opset 28"),
        ([node("Upsample", "x", height_scale=2.0, width_scale=2.0)], 6, "before opset 7"),
        ([node("BatchNormalization", "x x x x x", "y a b c d")], 9, "training outputs"),
        ([node("Squeeze", "x", axes=[0])], 13, 'attribute "axes" is not understood'),
        ([node("Add", "x x", broadcast=1)], 7, 'attribute "broadcast" is not understood'),
        ([node("MatMul", "x x", transpose_b=1)], 21, '"transpose_b" is not understood'),
        ([node("Softmax", "x", log=1)], 21, 'attribute "log" is not understood'),
        ([node("Cast", "x", to=TensorProto.COMPLEX64)], 21, "the type complex64 is not"),
        ([helper.make_node("Constant", [], ["y"], value_string="a")], 21, "the type string"),
    ],
)
def test_what_an_opset_does_not_define_is_refused(nodes, opset, message):
    inputs = {"x": np.ones((1, 1), np.float32)}
    with pytest.raises(tenon.Error, match=message) as refusal:
        run_tenon(make_model(nodes, inputs, opset=opset), inputs)
    assert refusal.value.status == tenon.Status.UNSUPPORTED


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("scale", [0.5, 1.7])
def test_pytorch_aligns_corners_on_the_truncated_length(rng, mode, scale):
    inputs = {"x": random(rng, (1, 2, 7, 9))}
    resize = node(
        "Resize", ["x", "", "s"], mode=mode, coordinate_transformation_mode="align_corners"
    )
    constants = {"s": floats(1, 1, scale, scale)}
    for shapes in declared_shapes((1, 2, 7, 9)):
        source = make_model([resize], inputs, constants=constants, shapes=shapes, opset=17)
        model = ModelProto.FromString(source)
        model.producer_name = "pytorch"
        check_against_onnxruntime(model.SerializeToString(), inputs)
