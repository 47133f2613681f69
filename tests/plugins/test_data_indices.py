"""Indices, lengths and coordinates that come from a run's inputs are checked on every backend."""

import os
from dataclasses import dataclass

import numpy as np
import pytest

import tenon
from support.gpu import CUDA, OPENCL
from support.graphs import assert_close, make_model, node, run_onnxruntime, run_reference

OUT_OF_RANGE = r"index -?\d+ is out of range for an axis of size \d+"
FAR = [2**32, -(2**32), 2**63 - 1, -(2**63)]  # the first two are 0 in 32 bits


def floats(*shape: int) -> np.ndarray:
    return np.sin(np.arange(np.prod(shape), dtype=np.float32)).reshape(shape)


@dataclass
class Checked:
    """Operand number `place` is refused once its last element is any of `bad`."""

    op: str
    operands: list
    place: int
    bad: list
    cause: str = OUT_OF_RANGE
    attributes: dict | None = None

    def inputs(self, last=None) -> dict[str, np.ndarray]:
        arrays = [None if each is None else np.array(each) for each in self.operands]
        if last is not None:
            arrays[self.place].flat[-1] = last
        return {f"x{i}": array for i, array in enumerate(arrays) if array is not None}

    def model(self) -> bytes:
        names = ["" if each is None else f"x{i}" for i, each in enumerate(self.operands)]
        only = node(self.op, names, "y at" if self.op == "TopK" else "y", **self.attributes or {})
        return make_model([only], self.inputs(), opset=24)


TABLE = floats(5, 4)
PAST_FIVE = [5, -6, *FAR]
UPDATES = floats(2, 4)
ADDS = {"reduction": "add"}
RNN = [floats(3, 2, 4), floats(1, 4, 4), floats(1, 4, 4), None, np.int32([3, 2])]
REGIONS = [floats(2, 1, 4, 4), np.float32([[0, 0, 2, 2]]), [1]]
CASES = [
    Checked("Gather", [TABLE, [1, -5]], 1, PAST_FIVE),
    Checked("Gather", [TABLE, np.int32([1, 4])], 1, [5, -6, 2**31 - 1, -(2**31)]),
    Checked("GatherElements", [TABLE, [[0, 1, 2, 4]]], 1, PAST_FIVE),
    Checked("GatherND", [TABLE, [[0], [4]]], 1, PAST_FIVE),
    Checked("ScatterElements", [TABLE, [[0] * 4, [4] * 4], UPDATES], 1, PAST_FIVE),
    Checked("ScatterND", [TABLE, [[0], [4]], UPDATES], 1, PAST_FIVE),
    Checked("ScatterND", [TABLE, [[0], [4]], UPDATES], 1, PAST_FIVE, attributes=ADDS),
    Checked("NegativeLogLikelihoodLoss", [floats(2, 5), [0, 4]], 1, PAST_FIVE),
    Checked("RotaryEmbedding", [floats(1, 1, 2, 8), TABLE, TABLE, [[0, 4]]], 3, PAST_FIVE),
    Checked("TensorScatter", [floats(1, 5, 4), floats(1, 2, 4), [3]], 2, [4, 2**32, 2**62]),
    Checked("ReverseSequence", [TABLE, [5, 1, 2, 3]], 1, [6, -1, *FAR[:3]]),
    Checked("RNN", RNN, 4, [4, -1, 2**31 - 1]),
    Checked(
        "MaxUnpool",
        [floats(1, 1, 2), [[[0, 3]]]],
        1,
        [4, -5, *FAR],
        attributes={"kernel_shape": [2], "strides": [2]},
    ),
    Checked("RoiAlign", REGIONS, 2, [2, -1, *FAR], "batch index is out of range"),
    Checked("RoiAlign", REGIONS, 1, [np.nan, np.inf, 1e30], "not finite|more than 4096 samples"),
    Checked("TopK", [TABLE, [2]], 1, [5, -1, *FAR], r"\bk\b"),
    Checked("Slice", [TABLE, [1], [3], [0], [1]], 3, [2, -3, *FAR], "out of range"),
    Checked("Slice", [TABLE, [1], [3], [0], [1]], 4, [0], "step"),
    Checked("Pad", [TABLE, [0, 0, 0, 1]], 1, [-5, *FAR[1:], 2**50], "shape|64 bits"),
    Checked("Tile", [TABLE, [1, 2]], 1, [-1, *FAR[1:], 2**50], "negative|64 bits|large"),
    Checked("Range", [0, 5, 1], 2, [0], "delta|step"),
    Checked("OneHot", [[0, 2], 3, np.float32([0, 1])], 1, [2**62], "large"),
]


@pytest.fixture(
    params=["reference", "cpu", "bolt", OPENCL, CUDA], ids=lambda x: getattr(x, "backend", x)
)
def backend(request) -> str:
    if isinstance(request.param, str):
        return request.param
    request.param.require_devices()
    if request.param == OPENCL and os.environ.get("TENON_GPU_CASES") != "all":
        pytest.skip("TENON_GPU_CASES=all is not set, and PoCL takes long to compile these")
    return request.param.backend


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.op}-{case.place}")
def test_a_bad_number_fails_the_run_and_the_next_run_is_right(case, backend):
    model = case.model()
    expected = run_reference(model, case.inputs())
    session = tenon.Session(tenon.Model(model, backends=backend, threads=1))
    assert_close(session.run(case.inputs()), expected)
    for bad in case.bad:
        with pytest.raises(tenon.Error, match=case.cause) as caught:
            session.run(case.inputs(bad))
        assert caught.value.status == tenon.Status.INVALID_INPUT, bad
        assert_close(session.run(case.inputs()), expected)


@pytest.mark.parametrize(
    "case",
    [
        Checked("OneHot", [[0, 2], 3, np.float32([0, 1])], 0, [3, -4, *FAR]),
        Checked("Slice", [TABLE, [1], [3]], 1, [9, -9, *FAR]),
        Checked("Slice", [TABLE, [1], [3]], 2, [9, -9, *FAR]),
    ],
    ids=lambda case: f"{case.op}-{case.place}",
)
def test_numbers_that_onnx_lets_lie_outside(case, backend):
    session = tenon.Session(tenon.Model(case.model(), backends=backend, threads=1))
    for wild in case.bad:
        inputs = case.inputs(wild)
        assert_close(session.run(inputs), run_onnxruntime(case.model(), inputs))


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_wild_grid_reads_only_the_image(mode, padding, backend):
    wild = np.float32([np.nan, np.inf, -np.inf, 1e30, -1e30, 0])
    grid = np.stack(np.meshgrid(wild, wild), -1)[None]
    inputs = {"x": np.ones((1, 1, 4, 4), np.float32), "grid": grid}
    model = make_model([node("GridSample", "x grid", mode=mode, padding_mode=padding)], inputs)
    [y] = tenon.Session(tenon.Model(model, backends=backend, threads=1)).run(inputs)
    assert set(y.round(4).flat) == {0, 1}


@pytest.mark.parametrize("op", ["Conv", "MaxPool"])
def test_a_gpu_refuses_what_it_cannot_count_in_32_bits(op, gpu):
    """Planning at the hint shape allocates no tensor, and a resident input needs no host memory."""
    inputs = {"x": floats(1, 4, 4, 4)}
    attributes = {"kernel_shape": [2, 2]} if op == "MaxPool" else {}
    nodes = [node(op, "x" if attributes else "x w", **attributes)]
    model = make_model(
        nodes, inputs, constants={"w": floats(1, 4, 4, 4)}, shapes={"x": [1, 4, "n", 4]}
    )
    notices = []
    options = {"shape": {"x": (1, 4, 2**31, 4)}, "log": lambda _, text: notices.append(text)}
    tenon.Model(model, **gpu.options(), **options, resident=True).steps()
    assert any("counts in 32 bits" in text for text in notices)
