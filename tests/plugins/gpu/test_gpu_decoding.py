"""Decoders on a GPU, against ONNX Runtime: caches that grow there, and 4-bit weights."""

import pytest

import tenon
from support.block_quantised import BlockWeights
from support.decoders import CACHES, Decoder, FedBack
from support.gpu import CUDA, OPENCL
from support.graphs import assert_close, check_against_onnxruntime, make_model, random
from support.programs import cli

# Each kind costs PoCL seconds of compiling.
KINDS = [(OPENCL, "attention"), (OPENCL, "group_query_in_a_buffer")]
KINDS += [(CUDA, kind) for kind in CACHES]


def check_decoding(model, decoder, batch):
    session, oracle = tenon.Session(model), FedBack(decoder, batch)
    for inputs in decoder.steps(batch, [14, 1, 1, 1, 1]):
        # The last token of the second prompt may be padding.
        [actual], [expected] = session.run(inputs), oracle.run(inputs)
        assert_close([actual[:, :13]], [expected[:, :13]], atol=1e-4)


@pytest.mark.parametrize(("gpu", "kind"), KINDS, ids=lambda each: getattr(each, "backend", each))
def test_decoding_keeps_its_cache_on_the_device(rng, gpu, kind):
    gpu.require_devices()
    decoder = Decoder(rng, kind)
    model = tenon.Model(decoder.model, backends=gpu.backend, carry="auto")
    if kind != "merged":  # what passes through an If is on the host
        assert {port.device for port in model.states} == {gpu.backend}
        assert sum(step.algorithm == "cache" for step in model.steps()) == len(model.states)
    check_decoding(model, decoder, 2)


def test_a_decoder_that_was_prepared_for_cuda(rng, tmp_path):
    CUDA.require_devices()
    decoder = Decoder(rng, "concat")
    source, prepared = tmp_path / "m.onnx", tmp_path / "m.tenon"
    source.write_bytes(decoder.model)
    cli("convert", source, "-o", prepared, "--prepare", "--backends", "cuda", "--carry", "auto")
    check_decoding(tenon.Model(prepared, backends="cuda", carry="auto"), decoder, 1)


def test_block_quantised_weights(rng, gpu):
    weights = BlockWeights.random(rng, 64, 24, shifted=True)
    inputs = {"x": random(rng, (3, 64)) / 16}
    model = make_model([weights.node()], inputs, constants=weights.constants())
    steps = check_against_onnxruntime(model, inputs, **gpu.options())
    assert gpu.backend in {step.backend for step in steps if "MatMulNBits" in step.sources}
