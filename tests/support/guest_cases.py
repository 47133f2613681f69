"""Small models of several kinds, each with the inputs of some runs, for tests/host/guest/cases.hpp.

A case is a folder with `model`, `options`, and for each run a folder of TensorProtos.
`python -m support.guest_cases FOLDER` writes them all.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from onnx import numpy_helper, parser

import tenon
from support import tflite
from support.decoders import Decoder
from support.graphs import Arrays, make_model, node, random
from support.networks import Network
from support.programs import write

CONTROL = """
<ir_version: 10, opset_import: ["": 21]>
g (int64 trips, float[n] x) => (last, all, where) <bool yes = {1}, float zero = {0}> {
  last, all = Loop (trips, yes, x) <body = body (int64 i, bool on, float[n] u) => (next, v, w) {
    next = Identity (on)
    sum = ReduceSum <keepdims = 0> (u)
    positive = Greater (sum, zero)
    v = If (positive) <then_branch = a () => (p) { p = Neg (u) },
                       else_branch = b () => (q) { q = Cos (u) }>
    w = Tanh (v)
  }>
  high = Relu (last)
  where = NonZero (high)
}"""


def _write(folder: Path, model: bytes, runs: Iterable[Arrays], **options: str) -> None:
    write(folder / "model", model)
    (folder / "options").write_text("".join(f"{key} {text}\n" for key, text in options.items()))
    for index, inputs in enumerate(runs):
        for name, array in inputs.items():
            write(folder / str(index) / name, numpy_helper.from_array(array).SerializeToString())


def _convolutions(rng: np.random.Generator) -> tuple[bytes, list[Arrays]]:
    network = Network(rng)
    x = network.input((1, 16, 20, 20))
    wide = network.activate(network.conv(x, 16, 32), "Relu6")
    wide = network.conv(wide, 32, 32, (3, 3), group=32, pads=[1] * 4)
    y = network.add("Add", network.conv(wide, 32, 16), x)
    network.add("GlobalAveragePool", network.conv(y, 16, 16, (3, 3)))
    runs = [{x: random(rng, (1, 16, side, side))} for side in (20, 9)]
    return network.model(shapes={x: [1, 16, "side", "side"]}), runs


def _tiny(rng: np.random.Generator) -> tuple[bytes, list[Arrays]]:
    network = Network(rng)
    network.activate(network.conv(network.input((1, 16, 6, 6)), 16, 16, (3, 3)), "Relu")
    return network.model(), [network.inputs]


def _lengths(rng: np.random.Generator) -> tuple[bytes, list[Arrays]]:
    """More shapes than a model keeps plans for."""
    runs = [{"x": random(rng, (length, 32))} for length in range(1, 41)]
    nodes = [node("MatMul", "x w", "p"), node("Softmax", "p", "s"), node("Neg", "s")]
    weights = {"w": random(rng, (32, 8))}
    return make_model(nodes, runs[0], constants=weights, shapes={"x": ["n", 32]}), runs


def _control(rng: np.random.Generator) -> tuple[bytes, list[Arrays]]:
    runs = [{"trips": np.array(trips), "x": random(rng, (trips + 2,))} for trips in (3, 0)]
    return parser.parse_model(CONTROL).SerializeToString(), runs


def _extremes(rng: np.random.Generator) -> tuple[bytes, list[Arrays]]:
    """Raises every floating-point exception, at load too, and meets subnormal numbers."""
    inputs = {
        "x": np.array([0, -1, 0.5, 2.5, 1e-40, 3e38, np.inf, np.nan], np.float32),
        "rows": random(rng, (64, 64)),
    }
    constants = {"three": np.float32(3), "zero": np.float32(0), "w": random(rng, (64, 64)) * 1e-39}
    nodes = [
        node("Reciprocal", "three", "third"),
        node("Div", "three zero", "endless"),
        node("Mul", "x third", "scaled"),
        *(node(op, "x", op) for op in ("Log", "Round", "Reciprocal", "Sin")),
        node("MatMul", "rows w"),
    ]
    outputs = "endless scaled Log Round Reciprocal Sin y"
    return make_model(nodes, inputs, outputs, constants=constants), [inputs]


def _tflite() -> tuple[bytes, list[Arrays]]:
    model = tflite.Model()
    x = model.main.add(tflite.int8(2, 16))
    weights = tflite.int8(8, 16).const
    out = [tflite.result(np.int8, 0.05)]
    [y] = model.main.op("FULLY_CONNECTED", x, weights, None, out=out)
    [y] = model.main.op("DEQUANTIZE", y)
    model.finish(*model.main.op("LOGISTIC", y))
    return bytes(model), [{"t0": model.main.examples[0]}]


def write_cases(folder: Path) -> Path:
    rng = np.random.default_rng(0)
    _write(folder / "convolutions", *_convolutions(rng), backends="bolt")
    _write(folder / "tiny", *_tiny(rng), backends="bolt")
    _write(folder / "lengths", *_lengths(rng))
    _write(folder / "control", *_control(rng))
    _write(folder / "extremes", *_extremes(rng))
    _write(folder / "tflite", *_tflite())
    for name, kind in {"decoder": "attention", "ring": "scatter"}.items():
        decoder = Decoder(rng, kind)
        _write(folder / name, decoder.model, decoder.steps(1, [5, 1, 1]), carry="auto")
    _write(folder / "prepared", *_tiny(rng))
    prepared = folder / "prepared" / "model"
    tenon.convert(prepared, prepared.with_name("draft"), prepare=True, threads=2)
    prepared.with_name("draft").rename(prepared)
    return folder


if __name__ == "__main__":
    write_cases(Path(sys.argv[1]))
