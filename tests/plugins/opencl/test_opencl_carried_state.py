"""A KV cache that grows on an OpenCL device."""

import pytest

import tenon
from support.decoders import Decoder, FedBack
from support.graphs import assert_close


@pytest.mark.parametrize("kind", ["attention", "group_query_in_a_buffer"])
def test_decoding_keeps_its_cache_on_the_device(rng, kind):
    decoder = Decoder(rng, kind)
    model = tenon.Model(decoder.model, backends="opencl", carry="auto")
    assert {port.device for port in model.states} == {"opencl"}
    assert sum(step.algorithm == "cache" for step in model.steps()) == len(model.states)
    session, oracle = tenon.Session(model), FedBack(decoder, 1)
    for inputs in decoder.steps(1, [14, 1, 1, 1, 1]):
        assert_close(session.run(inputs), oracle.run(inputs), atol=1e-4)
