"""With bf16, the cpu's products are float32 products of operands that were rounded to bfloat16."""

import ml_dtypes
import numpy as np
import pytest

from support.graphs import check, make_model, node, random, run_reference


def rounded(array):
    return array.astype(ml_dtypes.bfloat16).astype(np.float32)


def compare(nodes, x, w, **others):
    exact = make_model(nodes, {"x": x}, constants={"w": rounded(w), **others})
    model = make_model(nodes, {"x": x}, constants={"w": w, **others})
    expected = run_reference(exact, {"x": rounded(x)})
    steps = check(model, {"x": x}, expected, backends="cpu", precision="bf16", threads=2, atol=1e-4)
    assert [step.algorithm for step in steps] == ["bfloat16"]


@pytest.mark.parametrize("is_transposed", [0, 1])
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(1, 1, 1), (1, 301, 70), (5, 32, 3), (13, 47, 129), (23, 70, 96), (70, 1700, 64)],
)
def test_gemm(rng, m, k, n, is_transposed):
    nodes = [node("Gemm", "x w b", "p", transB=is_transposed), node("Gelu", "p")]
    w = random(rng, (n, k) if is_transposed else (k, n))
    compare(nodes, random(rng, (m, k)), w, b=random(rng, (n,)))


def test_a_batch_with_an_epilogue_that_the_tiles_cannot_take(rng):
    nodes = [node("MatMul", "x w", "p"), node("Mul", "p s")]
    compare(nodes, random(rng, (2, 3, 7, 20)), random(rng, (20, 33)), s=random(rng, (3, 1, 33)))


def test_ties_and_special_values(rng):
    x = np.float32([1 + 2**-8, 1 + 3 * 2**-8, np.inf, np.nan, 3.4e38]).reshape(5, 1)
    x.view(np.uint32)[3] = 0x7F800001
    with np.errstate(invalid="ignore", over="ignore"):
        compare([node("MatMul", "x w")], np.pad(x, [(0, 0), (0, 1)]), np.float32([[1, -2], [1, 1]]))


@pytest.mark.parametrize(
    ("image", "filters", "attributes"),
    [
        ((2, 33, 7, 7), (64, 33, 3, 3), {"pads": [1, 1, 1, 1]}),
        ((1, 64, 5, 5), (128, 64, 1, 1), {}),
        ((1, 62, 9, 8), (128, 31, 3, 2), {"group": 2, "strides": [2, 1], "dilations": [1, 2]}),
    ],
)
def test_conv(rng, image, filters, attributes):
    nodes = [node("Conv", "x w b", "c", **attributes), node("Relu", "c")]
    compare(nodes, random(rng, image), random(rng, filters), b=random(rng, filters[:1]))
