"""The whole pipeline against unsimplified `reference`, on seeded random graphs.

TENON_SEEDS=1000:5000 tries other seeds than the usual ones.
"""

import os

import numpy as np
import pytest

import tenon
from support.graphs import assert_close, run_onnxruntime
from support.random_graphs import FLAVOURS, generate
from support.random_graphs.draft import RUNS, in_run

SEEDS = range(*map(int, os.environ.get("TENON_SEEDS", "0:150").split(":")))


def assert_agree(actual: list[np.ndarray], expected: list[np.ndarray]) -> None:
    """Rounding errors scale with the largest values of a graph, not with each element."""
    scale = max(float(np.abs(output).max(initial=1)) for output in expected)
    assert_close(actual, expected, rtol=1e-4, atol=1e-4 * scale)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("flavour", FLAVOURS)
def test_random_graph(flavour, seed):
    case = generate(flavour, seed)
    plain = tenon.Model(case.model, backends="reference", strict=True, simplify=False, threads=1)
    oracle = tenon.Session(plain)
    expected = [oracle.run(feed) for feed in case.feeds]
    for run, outputs in enumerate(expected):
        shapes = [tuple(in_run(dim, run) for dim in shape) for shape in case.shapes]
        assert [output.shape for output in outputs] == shapes

    # `reference` goes through the same planner, so a peer checks it in turn.
    assert_agree(expected[0], run_onnxruntime(case.model, case.feeds[0]))

    # Tensors this small are seldom worth blocking, unless the backend is put first.
    for backends in (None, "bolt"):
        session = tenon.Session(tenon.Model(case.model, backends=backends, threads=1 + seed % 2))
        for run in (*range(RUNS), 0):
            assert_agree(session.run(case.feeds[run]), expected[run])
