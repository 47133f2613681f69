"""One-operator TFLite models, at least one for each builtin that keeps no state."""

from dataclasses import dataclass

import numpy as np
from flatbuffers import flexbuffers

from support.tflite import (
    RELU,
    RELU1,
    RELU6,
    SAME,
    VALID,
    Tensor,
    bools,
    floats,
    given,
    int8,
    integers,
    options,
    result,
    uint8,
)

INT32, INT64 = [np.int32], [np.int64]


@dataclass
class Case:
    name: str
    inputs: tuple
    keywords: dict  # of Subgraph.op
    tolerance: float
    is_fast: bool = False  # whether LiteRT's usual kernels give the expected values


CASES: list[Case] = []


def case(name, *inputs, kind=None, out=None, tolerance=0, custom=None, **fields) -> None:
    """`kind` names the table of options that `fields` fill. The output is like the first input."""
    first = next(each for each in inputs if isinstance(each, Tensor))
    out = out or [result(first.dtype, first.scale, first.zero_point)]
    table = options(kind, **fields) if kind else custom
    CASES.append(Case(name, inputs, {"out": out, "options": table}, tolerance))


IMAGE = floats(2, 7, 6, 4)
OTHER = floats(2, 7, 6, 4, seed=1)
POSITIVE = floats(2, 3, 4, low=0.1)
WHOLE = integers(2, 3, 4)
BYTES = int8(2, 7, 6, 4, zero_point=-5)
TO_BYTES = [result(np.int8, 0.05, 3)]


def pointwise_cases() -> None:
    for name in ("ABS", "CEIL", "COS", "EXP", "FLOOR", "NEG", "ROUND", "SIGN", "SIN", "ZEROS_LIKE"):
        case(name, IMAGE)
    for name in ("ELU", "HARD_SWISH", "LOGISTIC", "RELU", "SQUARE", "TANH"):
        case(name, IMAGE)
    for name in ("RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"):
        case(name, floats(2, 3, 4, low=-8, high=8))
    for name in ("LOG", "RSQRT", "SQRT"):
        case(name, POSITIVE)
    for name in ("Add", "Sub", "Mul", "Div"):
        case(name.upper(), IMAGE, floats(4).const, kind=name, fusedActivationFunction=RELU1)
        case(name.upper(), floats(7, 1, 4), OTHER)
        case(name.upper(), WHOLE, integers(4, low=1))
    for name in ("Add", "Sub", "Mul"):
        other = int8(1, 1, 1, 4, scale=0.03, zero_point=9)
        fused = {"kind": name, "fusedActivationFunction": RELU}
        case(name.upper(), BYTES, other, out=TO_BYTES, tolerance=1, **fused)
    for name in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "ATAN2"):
        case(name, IMAGE, OTHER)
    case("ATAN2", given([0, 0, 0, 1, -1], np.float32), given([0, 1, -1, 0, 0], np.float32))
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        case(name, integers(2, 3, 4, low=0, high=2), integers(3, 1, low=0, high=2), out=[bool])
    for name in ("FLOOR_DIV", "FLOOR_MOD"):
        case(name, WHOLE, [3, -3, 2, -5])
        case(name, IMAGE, [0.75, -0.75, 2.0, -0.5])
    for name in ("LOGICAL_AND", "LOGICAL_OR"):
        case(name, bools(2, 3, 4), bools(4))
    for name in ("SELECT", "SELECT_V2"):
        case(name, bools(2, 7, 6, 4), IMAGE, OTHER, out=[np.float32])
    case("SELECT", given([True, False]), IMAGE, OTHER, out=[np.float32])
    case("SELECT_V2", bools(6, 1), IMAGE, 0.5, out=[np.float32])
    case("LOGICAL_NOT", bools(2, 3))
    case("POW", POSITIVE, floats(3, 1))
    case("PRELU", IMAGE, floats(1, 1, 4).const)
    case("ADD_N", IMAGE, OTHER, IMAGE)
    case("BITWISE_XOR", WHOLE, integers(4))
    case("RIGHT_SHIFT", integers(2, 3, 4, low=-999, high=999), [0, 1, 5, 40])
    case("LEAKY_RELU", IMAGE, kind="LeakyRelu", alpha=0.3)
    case("GELU", IMAGE, kind="Gelu")
    case("GELU", IMAGE, kind="Gelu", approximate=True)
    case("FAKE_QUANT", IMAGE, kind="FakeQuant", min=-1.03, max=1.5, numBits=5)
    case("CAST", IMAGE, out=INT32)
    case("CAST", WHOLE, out=[bool])
    case("CAST", uint8(2, 3), out=[np.float32])
    case("BITCAST", IMAGE, out=INT32)
    case("LOGISTIC", BYTES, out=[result(np.int8, 1 / 256, -128)], tolerance=1)
    case("HARD_SWISH", BYTES, out=TO_BYTES, tolerance=1)
    case("QUANTIZE", IMAGE, out=TO_BYTES)
    case("QUANTIZE", IMAGE, out=[result(np.int16, 0.001)])
    case("QUANTIZE", uint8(2, 3), out=[result(np.int8, 0.02, -8)])
    case("DEQUANTIZE", BYTES, out=[np.float32])
    case("DEQUANTIZE", given(IMAGE.array, np.float16).const, out=[np.float32])
    case("DEQUANTIZE", int8(2, 3, 4, scale=[0.1, 0.2, 0.3], axis=1).const, out=[np.float32])


def convolution_cases() -> None:
    filters, taps, bias = floats(6, 3, 2, 4).const, floats(1, 3, 2, 8).const, floats(6).const
    for padding in (SAME, VALID):
        for window in ({"strideH": 2, "strideW": 3}, {"strideH": 1, "strideW": 1}):
            window = {**window, "padding": padding, "fusedActivationFunction": RELU6}
            dilated = {**window, "dilationHFactor": 3 - window["strideH"]}
            case("CONV_2D", IMAGE, filters, bias, kind="Conv2D", **dilated)
            depthwise = {"kind": "DepthwiseConv2D", "depthMultiplier": 2, **dilated}
            case("DEPTHWISE_CONV_2D", IMAGE, taps, floats(8).const, **depthwise)
            for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
                case(name, IMAGE, kind="Pool2D", filterHeight=2, filterWidth=3, **window)
    unit = {"strideH": 1, "strideW": 1}
    whole = {"kind": "Pool2D", "filterHeight": 7, "filterWidth": 6, **unit}
    case("AVERAGE_POOL_2D", IMAGE, padding=VALID, **whole)
    case("AVERAGE_POOL_2D", IMAGE, padding=SAME, **whole)
    case("AVERAGE_POOL_2D", BYTES, padding=VALID, tolerance=1, **whole)
    case("MAX_POOL_2D", BYTES, padding=SAME, **whole)
    case("CONV_2D", IMAGE, floats(6, 1, 1, 2).const, bias, kind="Conv2D", **unit)
    case("CONV_2D", IMAGE, floats(6, 3, 2, 4), floats(6), kind="Conv2D", **unit)

    scales = np.linspace(0.001, 0.002, 4)
    sums = integers(4, low=-5000, high=5000).const
    by_channel = {"out": TO_BYTES, "tolerance": 1, **unit}
    weights = int8(4, 3, 3, 4, scale=scales).const
    case("CONV_2D", BYTES, weights, sums.quantised(scales * 0.02), kind="Conv2D", **by_channel)
    case("CONV_2D", IMAGE, weights, floats(4).const, kind="Conv2D", tolerance=0.02, **unit)
    wide = integers(1, 5, 5, 4, low=-9000, high=9000, dtype=np.int16).quantised(0.0002)
    long_sums = given(sums.array, np.int64).const.quantised(scales * 0.0002)
    case("CONV_2D", wide, weights, long_sums, kind="Conv2D", tolerance=1, **unit)
    weights = int8(1, 3, 3, 4, scale=scales, axis=3).const
    depthwise = {"kind": "DepthwiseConv2D", "depthMultiplier": 1, **by_channel}
    case("DEPTHWISE_CONV_2D", BYTES, weights, sums.quantised(scales * 0.02), **depthwise)
    weights = uint8(4, 3, 3, 4, scale=0.001, zero_point=140).const
    image = uint8(1, 5, 5, 4)
    case("CONV_2D", image, weights, sums.quantised(2e-5), kind="Conv2D", tolerance=1, **unit)

    for padding, size in ((SAME, [14, 12]), (SAME, [13, 11]), (VALID, [15, 12]), (VALID, [16, 13])):
        window = {"kind": "TransposeConv", "padding": padding, "strideH": 2, "strideW": 2}
        for shape in ([2, *size, 6], given([2, *size, 6], np.int32)):
            case("TRANSPOSE_CONV", shape, filters, IMAGE, bias, out=[np.float32], **window)
    volume, cubes = floats(1, 4, 5, 3, 2), floats(2, 3, 1, 2, 2).const
    window = {"kind": "Conv3D", "strideD": 2, "strideH": 1, "strideW": 3}
    case("CONV_3D", volume, cubes, floats(2).const, fusedActivationFunction=RELU, **window)
    case("CONV_3D_TRANSPOSE", [1, 8, 5, 9, 2], cubes, volume, floats(2).const, **window)


def layer_cases() -> None:
    for mode in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
        for size in ([12, 16], [4, 5]):
            case("RESIZE_BILINEAR", IMAGE, size, kind="ResizeBilinear", **mode)
            case("RESIZE_NEAREST_NEIGHBOR", IMAGE, size, kind="ResizeNearestNeighbor", **mode)
    for before, after, mode in (  # where LiteRT's float32 ratio falls short of a whole pixel
        ((2, 32), [82, 17], {}),
        ((32, 16), [55, 58], {"halfPixelCenters": True}),
    ):
        image = floats(1, *before, 2)
        case("RESIZE_NEAREST_NEIGHBOR", image, after, kind="ResizeNearestNeighbor", **mode)
    case("RESIZE_BILINEAR", uint8(1, 3, 3, 2), [7, 8], kind="ResizeBilinear", tolerance=1)
    case("RESIZE_BILINEAR", IMAGE, given([9, 9], np.int32), kind="ResizeBilinear")
    norm = {"radius": 1, "bias": 2.0, "alpha": 0.3, "beta": 0.6}
    case("LOCAL_RESPONSE_NORMALIZATION", IMAGE, kind="LocalResponseNormalization", **norm)
    CASES[-1].is_fast = True  # the reference kernel's window is one channel short
    case("L2_NORMALIZATION", IMAGE, kind="L2Norm")
    case("L2_NORMALIZATION", given(np.zeros((1, 3), np.float32)), kind="L2Norm")
    case("SOFTMAX", IMAGE, kind="Softmax", beta=0.7)
    probabilities = [result(np.int8, 1 / 256, -128)]
    case("SOFTMAX", BYTES, kind="Softmax", beta=1.0, out=probabilities, tolerance=1)
    case("LOG_SOFTMAX", IMAGE)

    dense = {"kind": "FullyConnected"}
    case("FULLY_CONNECTED", IMAGE, floats(5, 24).const, floats(5).const, **dense)
    case("FULLY_CONNECTED", IMAGE, floats(5, 4).const, None, keepNumDims=True, **dense)
    case("FULLY_CONNECTED", IMAGE, floats(5, 4), None, fusedActivationFunction=RELU, **dense)
    weights, sums = int8(5, 24, scale=0.002).const, integers(5, high=999).const.quantised(4e-5)
    case("FULLY_CONNECTED", BYTES, weights, sums, out=TO_BYTES, tolerance=1, **dense)
    case("FULLY_CONNECTED", IMAGE, weights, floats(5).const, tolerance=0.02, **dense)
    nibbles = Tensor(uint8(5, 12).array, "INT4", True, 0.02).having(shape=[5, 24])
    case("FULLY_CONNECTED", BYTES, nibbles, None, out=TO_BYTES, tolerance=1, **dense)
    nibbles = Tensor(uint8(4, 3, 3, 2).array, "INT4", True, [0.01] * 4).having(shape=[4, 3, 3, 4])
    window = {"kind": "Conv2D", "strideH": 1, "strideW": 1}
    sums = integers(4).const.quantised([2e-4] * 4)
    case("CONV_2D", BYTES, nibbles, sums, out=TO_BYTES, tolerance=1, **window)
    case("BATCH_MATMUL", IMAGE, floats(4, 3).const, kind="BatchMatMul")
    case("BATCH_MATMUL", IMAGE, floats(7, 3, 6), kind="BatchMatMul", adjX=True, adjY=True)
    case("BATCH_MATMUL", BYTES, int8(7, 4, 3), kind="BatchMatMul", out=TO_BYTES, tolerance=1)


def reduction_cases() -> None:
    for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
        case(name, IMAGE, [1, -1, 1], kind="Reducer")
        case(name, IMAGE, 2, kind="Reducer", keepDims=True)
    case("SUM", IMAGE, given([0, 2], np.int32), kind="Reducer")
    case("MEAN", BYTES, [1, 2], kind="Reducer", out=[result(np.int8, 0.005, 1)], tolerance=1)
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        case(name, bools(4, 2, 5), [1], kind="Reducer")
    case("ARG_MAX", BYTES, -1, kind="ArgMax", outputType=4, out=INT64)
    case("ARG_MIN", IMAGE, [1], kind="ArgMin", outputType=2, out=INT32)
    case("CUMSUM", IMAGE, 1, kind="Cumsum")
    case("CUMSUM", WHOLE, -1, kind="Cumsum", exclusive=True, reverse=True)
    case("TOPK_V2", WHOLE, 3, out=INT32 * 2)
    case("BUCKETIZE", WHOLE, kind="Bucketize", boundaries=[-3.0, 0.5, 4.0], out=INT32)
    case("SEGMENT_SUM", floats(5, 3), given([0, 0, 1, 2, 2], np.int32))
    for name in ("MAX", "MIN", "PROD", "SUM"):
        for data in (floats(5, 3), integers(5, 3)):
            case(f"UNSORTED_SEGMENT_{name}", data, given([3, 0, -1, 3, 1], np.int32), 4)


def movement_cases() -> None:
    case("RESHAPE", IMAGE, [-1, 12])
    case("RESHAPE", BYTES, kind="Reshape", newShape=[14, -1])
    case("RESHAPE", IMAGE, given([8, 42], np.int32))
    case("SQUEEZE", floats(2, 1, 3, 1), kind="Squeeze", squeezeDims=[-1])
    case("SQUEEZE", floats(2, 1, 3, 1), kind="Squeeze")
    case("EXPAND_DIMS", IMAGE, -2)
    case("TRANSPOSE", IMAGE, [3, 0, 2, 1])
    case("CONCATENATION", IMAGE, floats(2, 7, 6, 3).const, OTHER, kind="Concatenation", axis=-1)
    parts = uint8(2, 3, 4), uint8(2, 1, 4, scale=0.03, zero_point=100)
    case("CONCATENATION", *parts, kind="Concatenation", axis=1, tolerance=1)
    case("PACK", IMAGE, OTHER, kind="Pack", valuesCount=2, axis=-2)
    case("UNPACK", WHOLE, kind="Unpack", num=3, axis=1, out=INT32 * 3)
    case("SPLIT", 2, IMAGE, kind="Split", numSplits=3, out=[np.float32] * 3)
    case("SPLIT_V", IMAGE, [2, -1, 1], 1, kind="SplitV", numSplits=3, out=[np.float32] * 3)
    case("SLICE", IMAGE, [0, 2, 1, 1], [-1, 3, -1, 2])
    case("SLICE", WHOLE, given([1, 0, 2], np.int32), given([1, -1, 2], np.int32))
    strided = {"kind": "StridedSlice"}
    case("STRIDED_SLICE", IMAGE, [0, -2, 1], [2, 0, 9], [1, -2, 2], **strided)
    case("STRIDED_SLICE", WHOLE, [-1, -4], [-9, -9], [-1, -1], **strided)
    case("STRIDED_SLICE", WHOLE, [-1, -3], [-9, -9], [-1, -1], **strided)
    masks = {"beginMask": 2, "endMask": 6, "shrinkAxisMask": 8, **strided}
    case("STRIDED_SLICE", IMAGE, [1, 3, 4, -1], [2, 0, 0, 0], [1, -1, 1, 1], **masks)
    case("STRIDED_SLICE", IMAGE, given([1, 3, 4, 2], np.int32), [2, 0, 0, 3], [1] * 4, **masks)
    masks = {"ellipsisMask": 2, "newAxisMask": 4, **strided}
    case("STRIDED_SLICE", IMAGE, [1, 0, 0, 1], [2, 0, 0, 3], [1] * 4, **masks)
    case("STRIDED_SLICE", IMAGE, [1, 2, 0, 1], [1, 3, 6, 2], [1] * 4, offset=True, **strided)
    for widths in ([[0, 0], [1, 2], [3, 0], [0, 0]], [[1, 0], [0, 0], [0, 1], [2, 3]]):
        case("PAD", IMAGE, widths)
        case("PAD", BYTES, widths)
        case("PADV2", IMAGE, given(widths, np.int32), 1.5)
        for mode in (0, 1):
            case("MIRROR_PAD", IMAGE, widths, kind="MirrorPad", mode=mode)
    case("TILE", WHOLE, [1, 2, 3])
    case("BROADCAST_TO", floats(3, 1), [2, 3, 4])
    case("REVERSE_V2", IMAGE, [2])
    lengths = given([3, 6], np.int32)
    case("REVERSE_SEQUENCE", IMAGE, lengths, kind="ReverseSequence", seqDim=2, batchDim=0)
    case("DEPTH_TO_SPACE", floats(2, 3, 2, 8), kind="DepthToSpace", blockSize=2)
    case("SPACE_TO_DEPTH", floats(2, 4, 6, 3), kind="SpaceToDepth", blockSize=2)
    case("SPACE_TO_BATCH_ND", BYTES, [2, 3], [[1, 0], [2, 1]])
    case("SPACE_TO_BATCH_ND", floats(2, 5, 3), [2], [[1, 0]])
    case("BATCH_TO_SPACE_ND", floats(12, 4, 3, 2), [2, 3], [[1, 0], [2, 1]])
    case("SHAPE", IMAGE, kind="Shape", outType=2, out=INT32)
    case("RANK", IMAGE, out=INT32)
    case("BROADCAST_ARGS", given([3, 1], np.int32), [2, 1, 4])
    case("FILL", given([2, 3], np.int32), 1.5, out=[np.float32])
    case("RANGE", given(7, np.int32), -3, -2)


def indexing_cases() -> None:
    case("GATHER", IMAGE, [3, 0, 3], kind="Gather", axis=-1)
    case("GATHER", BYTES, integers(2, 3, low=0, high=6, dtype=np.int64), kind="Gather", axis=1)
    case("GATHER", IMAGE, integers(2, 5, 3, low=0, high=5), kind="Gather", axis=2, batchDims=1)
    case("GATHER_ND", IMAGE, integers(3, 2, low=0, high=1))
    rows = given([4, 0, 4], np.int32)
    for table in (floats(5, 4), int8(5, 4), int8(5, 4, scale=np.linspace(0.1, 0.2, 5))):
        case("EMBEDDING_LOOKUP", rows, table.const, out=[np.float32])
    places = given([[1, 2], [0, 0], [1, 2]], np.int32)
    case("SCATTER_ND", places, floats(3, 4), [2, 3, 4], out=[np.float32])
    sparse = {"kind": "SparseToDense", "out": [np.float32]}
    case("SPARSE_TO_DENSE", given([[0, 1], [1, 2]], np.int32), [2, 3], floats(2), 7.0, **sparse)
    case("SPARSE_TO_DENSE", given([1, 3], np.int32), [5], 2.0, 0.0, **sparse)
    for axis in (-1, 1):
        indices = integers(2, 3, low=-1, high=4)
        case("ONE_HOT", indices, 4, 2.0, -1.0, kind="OneHot", axis=axis, out=[np.float32])
    case("WHERE", bools(2, 3, 4), out=INT64)
    case("UNIQUE", integers(12, low=0, high=5), kind="Unique", out=INT32 * 2)
    case("DYNAMIC_UPDATE_SLICE", IMAGE, floats(2, 3, 6, 2), given([0, 6, 0, 1], np.int32))
    case("MATRIX_DIAG", floats(2, 3))
    case("MATRIX_SET_DIAG", floats(2, 3, 4), floats(2, 3))
    case("MATRIX_SET_DIAG", floats(2, 4, 3), floats(2, 3))


def detection_cases() -> None:
    corners = floats(30, 2, low=0, high=1).array
    boxes = given(np.hstack([corners, corners + 0.4]))
    scores = floats(30, low=0, high=1)
    for limit in (4, 25):
        case("NON_MAX_SUPPRESSION_V4", boxes, scores, limit, 0.3, 0.2, out=INT32 * 2)
        outputs = [np.int32, np.float32, np.int32]
        case("NON_MAX_SUPPRESSION_V5", boxes, scores, limit, 0.3, 0.2, 0.0, out=outputs)
    anchors = given(np.hstack([corners, np.full_like(corners, 0.4)])).const
    settings = {"max_detections": 5, "num_classes": 3, "nms_iou_threshold": 0.3}
    settings |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    for changes in (
        {"max_classes_per_detection": 1, "nms_score_threshold": 0.1},
        {"max_classes_per_detection": 2, "nms_score_threshold": 0.1},
        {"max_classes_per_detection": 1, "nms_score_threshold": 0.1, "use_regular_nms": True},
        {"max_classes_per_detection": 1, "nms_score_threshold": 0.98, "use_regular_nms": True},
    ):
        keywords = {"out": [np.float32] * 4, "custom": flexbuffers.Dumps(settings | changes)}
        name = "TFLite_Detection_PostProcess"
        case(name, floats(1, 30, 4), floats(1, 30, 4, low=0, high=1), anchors, **keywords)
        steps = given(anchors.array * 255, np.uint8).const.quantised(1 / 255)
        case(name, uint8(1, 30, 4), uint8(1, 30, 3, scale=1 / 256, zero_point=0), steps, **keywords)


pointwise_cases()
convolution_cases()
layer_cases()
reduction_cases()
movement_cases()
indexing_cases()
detection_cases()
