"""The cpu backend's MatMul against the reference."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    assert_close,
    check,
    check_against_reference,
    make_model,
    node,
    random,
)
from support.products import EPILOGUE_SCALARS, EPILOGUES, only_step, whole_numbers

EXACT = {"backends": "cpu", "rtol": 0, "atol": 0}


def check_product(a, b, *, constant, threads=1):
    inputs = {"a": a} if constant else {"a": a, "b": b}
    model = make_model([node("MatMul", "a b")], inputs, constants={"b": b} if constant else {})
    steps = check(model, inputs, [np.asarray(a @ b)], threads=threads, **EXACT)
    return only_step(steps, "MatMul")


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize("n", [1, 2, 7, 16, 17, 32, 47, 64, 65, 96, 150])
def test_every_tile_height_and_width(rng, n, constant):
    for m in [1, 2, 3, 4, 5, 6, 7, 8, 13, 23]:
        k = int(rng.integers(1, 80))
        check_product(whole_numbers(rng, (m, k)), whole_numbers(rng, (k, n)), constant=constant)


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (135, 403, 141),
        (1, 1001, 700),
        (9, 900, 333),
        (700, 391, 70),
        (301, 37, 1100),
        (500, 777, 1),
        (90, 513, 3),
    ],
)
def test_blocks_and_threads(rng, m, k, n, constant, threads):
    a, b = whole_numbers(rng, (m, k)), whole_numbers(rng, (k, n))
    check_product(a, b, constant=constant, threads=threads)


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((40,), (40,)),
        ((40,), (40, 19)),
        ((40,), (3, 40, 19)),
        ((3, 5, 40), (40,)),
        ((2, 3, 5, 9), (9, 21)),
        ((2, 3, 1, 9), (1, 1, 9, 21)),
        ((2, 3, 5, 9), (2, 1, 9, 21)),
        ((2, 1, 5, 9), (3, 9, 21)),
        ((5, 70), (2, 3, 70, 2)),
        ((4, 0), (0, 19)),
        ((2, 4, 0), (2, 0, 1)),
    ],
)
def test_ranks_and_broadcasting(rng, left, right, constant):
    a, b = whole_numbers(rng, left), whole_numbers(rng, right)
    check_product(a, b, constant=constant, threads=2)


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize("transpose_b", [0, 1])
@pytest.mark.parametrize("transpose_a", [0, 1])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 50, 37), (2, 33, 70), (29, 450, 83), (40, 70, 2)])
def test_transposed_operands(rng, m, k, n, transpose_a, transpose_b, constant):
    inputs = {"a": whole_numbers(rng, (k, m) if transpose_a else (m, k))}
    constants = {"c": whole_numbers(rng, (n,))}
    (constants if constant else inputs)["b"] = whole_numbers(rng, (n, k) if transpose_b else (k, n))
    gemm = node("Gemm", "a b c", transA=transpose_a, transB=transpose_b)
    model = make_model([gemm], inputs, constants=constants)
    only_step(check_against_reference(model, inputs, **EXACT), "MatMul")


@pytest.mark.parametrize(
    ("left_order", "right_order"),
    [((0, 2, 1, 3), (0, 2, 3, 1)), ((2, 0, 3, 1), (1, 0, 2, 3)), ((3, 2, 1, 0), (3, 2, 1, 0))],
)
@pytest.mark.parametrize(("m", "k", "n"), [(1, 32, 21), (19, 32, 19), (40, 150, 70)])
def test_operands_behind_transposes(rng, m, k, n, left_order, right_order):
    a, b = whole_numbers(rng, (2, 3, m, k)), whole_numbers(rng, (2, 3, k, n))
    inputs = {
        "u": np.ascontiguousarray(a.transpose(np.argsort(left_order))),
        "v": np.ascontiguousarray(b.transpose(np.argsort(right_order))),
    }
    nodes = [
        node("Transpose", "u", "a", perm=left_order),
        node("Transpose", "v", "b", perm=right_order),
        node("MatMul", "a b"),
    ]
    only_step(check(make_model(nodes, inputs), inputs, [a @ b], threads=3, **EXACT), "MatMul")


@pytest.mark.parametrize("epilogue", EPILOGUES)
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 13, 400), (400, 130)),
        ((3, 900), (900, 130)),
        ((23, 40), (40, 96)),
        ((3, 7, 9), (3, 9, 64)),
        ((21, 64), (64, 2)),
        ((2, 9, 40), (40,)),
    ],
)
def test_epilogues(rng, left, right, epilogue):
    a, b = whole_numbers(rng, left), whole_numbers(rng, right) / 8
    shape = (a @ b).shape
    inputs = {"a": a, "full": random(rng, shape)}
    constants = {"b": b, "bias": random(rng, shape[-1:]), **EPILOGUE_SCALARS}
    nodes = [node("MatMul", "a b", "p"), *EPILOGUES[epilogue]()]
    model = make_model(nodes, inputs, constants=constants)
    steps = check_against_reference(model, inputs, backends="cpu", threads=3)
    only_step(steps, "MatMul")
    assert "Elementwise" not in {step.op for step in steps}


def test_relu_keeps_a_nan(rng):
    inputs = {"a": whole_numbers(rng, (3, 8))}
    inputs["a"][1, 2] = np.nan
    nodes = [node("MatMul", "a b", "p"), node("Relu", "p")]
    model = make_model(nodes, inputs, constants={"b": whole_numbers(rng, (8, 70))})
    only_step(check_against_reference(model, inputs, backends="cpu"), "MatMul")


def test_one_packing_serves_every_length(rng):
    b = whole_numbers(rng, (48, 100))
    example = {"a": whole_numbers(rng, (1, 1, 48))}
    model = make_model(
        [node("MatMul", "a b")], example, constants={"b": b}, shapes={"a": ["batch", "length", 48]}
    )
    session = tenon.Session(tenon.Model(model, backends="cpu", strict=True, threads=2))
    for batch, length in [(1, 1), (3, 17), (1, 400), (2, 1)]:
        a = whole_numbers(rng, (batch, length, 48))
        assert_close(session.run({"a": a}), [a @ b], rtol=0, atol=0)
