"""A hostile model gets an error that names its fault, on every CPU backend."""

import pytest

import tenon
from fuzz.hostile import HOSTILE
from support.graphs import assert_close, run_reference, run_tenon


@pytest.mark.parametrize("backend", ["bolt", "cpu", "reference"])
@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_model(name, backend):
    case = HOSTILE[name]
    options = {"backends": backend, "threads": 1, "max_memory": "64M"}
    if case.words is None:
        expected = run_reference(case.model(), case.inputs)
        assert_close(run_tenon(case.model(), case.inputs, **options), expected)
        return
    with pytest.raises(tenon.Error) as caught:
        run_tenon(case.model(), case.inputs, **options)
    assert case.words in str(caught.value)
