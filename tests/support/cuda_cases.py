"""Graphs that reach each of the cuda plugin's own memory-bound kernels, and what each launches."""

from dataclasses import dataclass, field

import numpy as np
import onnx

from support.graphs import make_model, node, random
from support.single_op import float32, int64


@dataclass
class Case:
    """`launches` names the kernels of one run in order."""

    nodes: list[onnx.NodeProto]
    shapes: dict[str, tuple[int, ...]]
    launches: list[str]
    constants: dict[str, np.ndarray] = field(default_factory=dict)

    def make(self, rng: np.random.Generator, dtype: str) -> tuple[bytes, dict[str, np.ndarray]]:
        """The model and inputs for it. Constants of float32 take the dtype too."""
        inputs = {name: random(rng, shape, dtype) for name, shape in self.shapes.items()}
        constants = {
            name: array.astype(dtype) if array.dtype == np.float32 and name != "scales" else array
            for name, array in self.constants.items()
        }
        return make_model(self.nodes, inputs, constants=constants), inputs


def _move(op, shape, launches, *operands, **attributes) -> Case:
    constants = {f"c{i}": array for i, array in enumerate(operands)}
    return Case([node(op, ["x", *constants], **attributes)], {"x": shape}, launches, constants)


def _concat(shapes, axis, launches) -> Case:
    named = {f"x{i}": shape for i, shape in enumerate(shapes)}
    return Case([node("Concat", list(named), axis=axis)], named, launches)


FRAME = ["copy_frame"]
TILES = ["transpose_tiles"]
FAMILY = ["copy_family"]
GENERAL = ["copy_regions"]
IMAGE = (2, 3, 30, 32)

MOVES = {
    "pad by one": _move("Pad", IMAGE, FRAME, int64(0, 0, 1, 1, 0, 0, 1, 1)),
    "pad by whole words": _move("Pad", IMAGE, FRAME, int64(1, 0, 2, 16, 0, 2, 0, 32)),
    "pad a line": _move("Pad", (5001,), FRAME, int64(3, 7)),
    "pad the first axis": _move("Pad", (7, 33), FRAME, int64(2, 0, 1, 0)),
    "pad short rows": _move("Pad", (700, 1), FRAME, int64(1, 1, 1, 1)),
    "slice from an odd start": _move(
        "Slice", IMAGE, FRAME, int64(1, 3), int64(29, 30), int64(2, 3)
    ),
    "slice backwards": _move("Slice", IMAGE, FRAME, int64(-1), int64(-99), int64(3), int64(-3)),
    "expand": _move("Expand", (5, 1, 7), FRAME, int64(3, 5, 41, 7)),
    "heads": _move("Transpose", (2, 33, 3, 16), FRAME, perm=[0, 2, 1, 3]),
    "three channels last": _move("Transpose", IMAGE, FRAME, perm=[0, 2, 3, 1]),
    "channels last": _move("Transpose", (2, 80, 12, 12), TILES, perm=[0, 2, 3, 1]),
    "channels last, odd image": _move("Transpose", (3, 144, 7, 7), TILES, perm=[0, 2, 3, 1]),
    "odd matrix": _move("Transpose", (131, 257), TILES, perm=[1, 0]),
    "concat alike": _concat([(37, 48)] * 3, 1, FAMILY),
    "concat odd rows": _concat([(37, 5)] * 2, 1, FAMILY),
    "concat partly in place": _concat([(3,), (50,)], 0, FAMILY),
    "concat of many": _concat([(9, 2)] * 35, 1, FAMILY * 2),
    "concat unlike": _concat([(37, 16), (37, 5), (37, 1)], 1, GENERAL),
    "concat large and small": _concat([(1100, 960), (1100, 16)], 1, FAMILY + GENERAL),
}


def _pointwise(shapes, nodes=None, constants=None) -> Case:
    named = dict(zip("ab", shapes, strict=True))
    return Case(nodes or [node("Add", "a b")], named, ["elementwise"], constants or {})


def _view(start: int) -> Case:
    nodes = [node("Slice", "a starts ends axes", "view"), node("Add", "view b")]
    constants = {"starts": int64(start), "ends": int64(start + 48), "axes": int64(1)}
    return _pointwise([(100, 67), (100, 48)], nodes, constants)


POINTWISE = {
    "with a tail": _pointwise([(4099,), (4099,)]),
    "a scalar": _pointwise([(4099,), ()]),
    "rows": _pointwise([(3, 50, 48), (3, 1, 48)]),
    "columns": _pointwise([(3, 50, 48), (50, 1)]),
    "odd rows": _pointwise([(3, 50, 37), (37,)]),
    "outer product": _pointwise([(90, 1), (1, 53)]),
    "an aligned view": _view(16),
    "an unaligned view": _view(3),
    "narrowing": _pointwise([(5000,), (5000,)], [node("Less", "a b")]),
}


def between_convolutions(middle: list[onnx.NodeProto], channels: int, **constants) -> Case:
    """`middle` leads from the image `c` to the image `m`. Both convolutions change nothing."""
    nodes = [node("Conv", "x w", "c"), *middle, node("Conv", "m w")]
    constants["w"] = np.eye(channels, dtype=np.float32).reshape(channels, channels, 1, 1)
    return Case(nodes, {"x": (2, channels, 13, 18)}, [], constants)


def _pool(op, channels=16, **attributes) -> tuple[str, Case]:
    return "Pool", between_convolutions([node(op, "c", "m", **attributes)], channels)


def _reduce(op, channels) -> tuple[str, Case]:
    return "Reduce", between_convolutions([node(op, "c axes", "m")], channels, axes=int64(-1, 2))


def _resize(mode) -> tuple[str, Case]:
    middle = [node("Resize", ["c", "", "scales"], "m", mode=mode)]
    return "Resize", between_convolutions(middle, 16, scales=float32(1, 1, 2, 1.5))


# A `cuda.algorithm` that makes 16-bit convolutions channels-last, however small they are.
TILING = "64x32/3/1"

# The op that must then run in channels-last, and its graph.
CHANNELS_LAST = {
    "max pool": _pool("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
    "wide max pool": _pool("MaxPool", 24, kernel_shape=[5, 4], dilations=[1, 2], pads=[2, 0, 1, 3]),
    "average": _pool("AveragePool", kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 1, 0]),
    "average with padding": _pool(
        "AveragePool",
        kernel_shape=[3, 3],
        strides=[2, 2],
        pads=[1, 1, 0, 1],
        count_include_pad=1,
        ceil_mode=1,
    ),
    "global mean": _reduce("ReduceMean", 40),
    "global maximum": _reduce("ReduceMax", 8),
    "nearest": _resize("nearest"),
    "linear": _resize("linear"),
    "squeeze and excite": (
        "Elementwise",
        between_convolutions(
            [
                node("GlobalAveragePool", "c", "mean"),
                node("Sigmoid", "mean", "gate"),
                node("Mul", "c gate", "m"),
            ],
            16,
        ),
    ),
}
