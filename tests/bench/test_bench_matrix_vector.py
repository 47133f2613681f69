"""The benchmark of products with weights, on matrices that take no time."""

import numpy as np
import pytest

import tenon
from bench.tasks import matrix_vector

SHAPES = [(64, 96)]


@pytest.mark.parametrize("kind", matrix_vector.KINDS, ids=lambda kind: kind.title)
def test_a_wrong_answer_is_not_timed(kind, monkeypatch):
    assert set(matrix_vector.runs(kind, SHAPES, rows=1, threads=1)) == {"tenon", "peer"}
    run = tenon.Session.run
    monkeypatch.setattr(tenon.Session, "run", lambda *call: [run(*call)[0] * np.float32(1.05)])
    with pytest.raises(RuntimeError, match="differ"):
        matrix_vector.runs(kind, SHAPES, rows=1, threads=1)
