"""The cpu backend's Raster: each kind of tile, at sizes around its vectors and tiles."""

import pytest

from support.graphs import node, random
from support.kernels import check_on_cpu
from support.single_op import int64

every_width = pytest.mark.parametrize("dtype", ["float32", "uint8", "int16", "int64"])


def check(nodes, inputs, **constants):
    check_on_cpu("Raster", nodes, inputs, constants=constants, rtol=0, atol=0)


@pytest.mark.parametrize("rows", [2, 3, 4, 5, 8, 11, 13, 16, 33, 200])
@pytest.mark.parametrize("columns", [3, 7, 16, 65, 1501])
def test_matrix_transposes_both_ways(rng, rows, columns):
    for shape in ((2, rows, columns), (2, columns, rows)):
        check([node("Transpose", "x", perm=[0, 2, 1])], {"x": random(rng, shape)})


@every_width
@pytest.mark.parametrize("perm", [(0, 2, 1, 3), (0, 2, 3, 1), (3, 2, 1, 0), (2, 0, 3, 1)], ids=str)
def test_permutations(rng, perm, dtype):
    check([node("Transpose", "x", perm=perm)], {"x": random(rng, (3, 19, 37, 21), dtype)})


@every_width
@pytest.mark.parametrize(
    "widths", [(1, 1, 1), (2, 3, 5), (9, 9), (17, 70, 300), (20000, 3)], ids=str
)
def test_concat_of_runs(rng, widths, dtype):
    inputs = {f"x{i}": random(rng, (23, width), dtype) for i, width in enumerate(widths)}
    check([node("Concat", list(inputs), axis=1)], inputs)


@every_width
@pytest.mark.parametrize("shape", [(1, 1), (301, 1), (1, 67)], ids=str)
def test_expand(rng, shape, dtype):
    check([node("Expand", "x to")], {"x": random(rng, shape, dtype)}, to=int64(2, 301, 67))


@every_width
@pytest.mark.parametrize("mode", ["constant", "reflect", "edge"])
def test_pad(rng, mode, dtype):
    inputs = {"x": random(rng, (3, 70, 101), dtype)}
    check([node("Pad", "x pads", mode=mode)], inputs, pads=int64(0, 2, 9, 1, 0, 3))


@every_width
@pytest.mark.parametrize("step", [2, 5, -1, -3])
def test_slices_with_steps(rng, step, dtype):
    start, end = (1, 999) if step > 0 else (-1, -999)
    bounds = {"s": int64(start, start), "e": int64(end, end), "k": int64(step, step)}
    inputs = {"x": random(rng, (3, 90, 131), dtype)}
    check([node("Slice", "x s e a k")], inputs, a=int64(1, 2), **bounds)


@pytest.mark.parametrize("op", ["DepthToSpace", "SpaceToDepth"])
@pytest.mark.parametrize("block", [2, 3])
def test_depth_and_space(rng, op, block):
    check([node(op, "x", blocksize=block)], {"x": random(rng, (2, 36, 18, 42))})
