"""The cpu backend's gathers, and their checks on indices."""

import numpy as np
import pytest

import tenon
from support.graphs import make_model, node, random, run_tenon
from support.kernels import check_on_cpu

dtypes = pytest.mark.parametrize(
    ("dtype", "index_dtype"),
    [("float32", "int64"), ("uint8", "int32"), ("float16", "int64"), ("int64", "int32")],
)


@dtypes
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("index_shape", [(), (7, 19)], ids=str)
def test_gather(rng, axis, index_shape, dtype, index_dtype):
    data = random(rng, (11, 13, 37), dtype)
    size = data.shape[axis]
    indices = np.asarray(rng.integers(-size, size, index_shape), index_dtype)
    check_on_cpu("Gather", [node("Gather", "x i", axis=axis)], {"x": data, "i": indices})


@dtypes
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather_elements(rng, axis, dtype, index_dtype):
    data = random(rng, (31, 43, 57), dtype)
    size = data.shape[axis]
    inputs = {"x": data, "i": rng.integers(-size, size, (30, 41, 53)).astype(index_dtype)}
    check_on_cpu("GatherElements", [node("GatherElements", "x i", axis=axis)], inputs)


@pytest.mark.parametrize(("batch_dims", "depth"), [(0, 1), (0, 3), (1, 1), (1, 2)])
def test_gather_nd(rng, batch_dims, depth):
    inputs = {"x": random(rng, (6, 7, 9)), "i": rng.integers(-6, 6, (6, 1500, depth))}
    check_on_cpu("GatherND", [node("GatherND", "x i", batch_dims=batch_dims)], inputs)


@pytest.mark.parametrize("op", ["Gather", "GatherElements", "GatherND"])
@pytest.mark.parametrize("index", [5, -6, 2**40])
def test_an_index_out_of_range_is_named(rng, op, index):
    inputs = {"x": random(rng, (5, 1)), "i": np.zeros((20000, 1), np.int64)}
    inputs["i"][-1] = index
    model = make_model([node(op, "x i")], inputs)
    with pytest.raises(tenon.Error, match=f"index {index} is out of range for an axis of size 5"):
        run_tenon(model, inputs, backends="cpu", strict=True, threads=2)
