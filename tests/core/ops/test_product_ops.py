"""Gemm and Einsum, against NumPy."""

import numpy as np
import pytest

from support.graphs import random
from support.single_ops import single


@pytest.mark.parametrize("transposed", [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("c_shape", [(), (4,), (2, 1), (2, 4)])
def test_gemm(rng, transposed, c_shape):
    a, b, c = random(rng, (2, 3)), random(rng, (3, 4)), random(rng, c_shape)
    stored = [x.T.copy() if flag else x for x, flag in zip((a, b), transposed, strict=True)]
    op = single(
        "Gemm", *stored, c, transA=transposed[0], transB=transposed[1], alpha=0.5, beta=-2.0
    )
    op.check([0.5 * a @ b - 2 * c])


def test_gemm_of_integers():
    a, b, c = np.int64([[2**31 + 1]]), np.int64([[2**30 + 1]]), np.int64(3)
    single("Gemm", a, b, c, beta=2.0).check([a @ b + 6])
    single("Gemm", np.int32([[3]]), np.int32([[4]]), alpha=0.5).check([np.int32([[6]])])


def test_gemm_ignores_c_when_beta_is_zero(rng):
    a = random(rng, (2, 2))
    single("Gemm", a, a, np.float32(np.nan), beta=0.0).check([a @ a])


EQUATIONS = [
    ("ij,jk->ik", [(2, 3), (3, 4)]),
    ("ij,kj", [(2, 3), (4, 3)]),
    ("ba", [(2, 3)]),
    ("aB", [(2, 3)]),
    ("i,i", [(3,), (3,)]),
    ("i,j->ji", [(3,), (2,)]),
    (",ij->j", [(), (2, 3)]),
    ("ii", [(3, 3)]),
    ("iji->ji", [(3, 2, 3)]),
    ("iii,jij->ij", [(2, 2, 2), (3, 2, 3)]),
    ("ij,ij->ij", [(2, 3), (2, 3)]),
    ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
    ("abcd,dbe->eac", [(2, 3, 4, 5), (5, 3, 2)]),
    ("ij,jk,kl,j->il", [(2, 3), (3, 4), (4, 2), (3,)]),
    ("ijx,jky->ik", [(2, 3, 2), (3, 4, 3)]),
    ("ij,jk->ik", [(2, 0), (0, 4)]),
    ("...ij,...jk", [(3, 1, 2, 3), (4, 3, 2)]),
    ("i...j,j->...i", [(2, 3, 4, 5), (5,)]),
    ("...ii->...i", [(2, 3, 3)]),
]


@pytest.mark.parametrize(("equation", "shapes"), EQUATIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_einsum(rng, equation, shapes, dtype):
    operands = [random(rng, shape, dtype) for shape in shapes]
    ranked = range(len(shapes)) if "..." in equation else ()
    op = single("Einsum", *operands, equation=equation)
    op.check([np.einsum(equation, *operands)], ranked=ranked)


def test_einsum_sums_over_an_axis_that_broadcasts(rng):
    a, b = random(rng, (2, 1)), random(rng, (3, 4))
    single("Einsum", a, b, equation="ij,jk").check([a * b.sum(0)], fixed=[0])


A = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        (single("Gemm", A, A), "A has 3 columns but B has 2 rows"),
        (single("Gemm", A[0], A), "must have rank 2"),
        (single("Gemm", A, A.T, A), "C has the shape 2x3"),
        (single("Einsum", A, equation="ij,jk"), "has 2 operands but the node has 1"),
        (single("Einsum", A, equation="ijk"), "must have rank 3"),
        (single("Einsum", A, equation="...ijk"), "must have rank 3"),
        (single("Einsum", A, equation="i.j"), "is no letter"),
        (single("Einsum", A, equation="ij->k"), "in no operand"),
        (single("Einsum", A, equation="ij->ii"), "twice"),
        (single("Einsum", A, equation="ii"), "differ in length"),
        (single("Einsum", A, A, equation="ij,jk"), "the lengths 3 and 2"),
    ],
)
def test_malformed_nodes(op, cause):
    op.check_refused(cause)
