"""What a TFLite model looks like from outside, and how a bad file is refused."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from PIL import Image

import tenon
from support.programs import BUILD, cli, write
from support.tflite import (
    VALID,
    Model,
    Ref,
    Subgraph,
    check,
    compare,
    filled,
    floats,
    given,
    int8,
    options,
    result,
    run_litert,
    single_op,
    uint8,
)
from support.tflite_programs import (
    integer_lstm,
    loop,
    running_total,
    sparse,
    sparse_weights,
    spectrum,
)

TO_INT32 = options("ArgMax", outputType=schema.TensorType.INT32)


def network() -> Model:
    """Convolutions with all that usually lies between them."""
    model = Model()
    graph = model.main

    def conv(x, inputs, size=1, **fields):
        table = options("Conv2D", strideH=1, strideW=1, **fields)
        return graph.op(
            "CONV_2D", x, floats(16, size, size, inputs).const, floats(16).const, options=table
        )[0]

    image = floats(1, 8, 8, 3).having(shapeSignature=[-1, -1, -1, 3])
    x = conv(*graph.op("PAD", image, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 3, padding=VALID)
    [mean] = graph.op("MEAN", x, [1, 2], options=options("Reducer", keepDims=True))
    [gated] = graph.op("MUL", x, *graph.op("LOGISTIC", conv(mean, 16)))
    [sloped] = graph.op("PRELU", gated, floats(1, 1, 16).const)
    [joined] = graph.op("CONCATENATION", sloped, x, options=options("Concatenation", axis=3))
    [larger] = graph.op("RESIZE_BILINEAR", joined, [12, 12], options=options("ResizeBilinear"))
    return model.finish(*graph.op("TANH", conv(larger, 32)))


def test_a_network_is_transposed_only_at_its_ends():
    model = network()
    loaded = check(model, tolerance=1e-3, backends="cpu")
    moves = [step for step in loaded.steps() if step.op == "Raster" and not step.at_resize]
    assert [step.sources for step in moves] == ["PAD", "CONCATENATION", "Transpose"]
    assert moves[0].inputs[0] == "t0"


@pytest.mark.parametrize("unit_axis", [1, 2])
@pytest.mark.parametrize("batch", [1, -1])
def test_convolutions_in_one_dimension_have_no_transposes_between(unit_axis, batch):
    """Converters give each an axis of length 1, and then drop it."""
    model = Model()
    graph = model.main
    x = graph.add(floats(1, 12, 5).having(shapeSignature=[batch, 12, 5]))
    table = options("Conv2D", strideH=1, strideW=1)
    weights = floats(5, *np.roll([1, 3], unit_axis - 1), 5, low=-0.3, high=0.3).const
    for _ in range(3):
        [image] = graph.op("EXPAND_DIMS", x, unit_axis)
        [image] = graph.op("CONV_2D", image, weights, floats(5).const, options=table)
        [x] = graph.op("TANH", *graph.op("RESHAPE", image, [-1, 12, 5]))
    steps = check(model.finish(x), backends="cpu").steps()
    moves = [step for step in steps if step.op == "Raster" and not step.at_resize]
    assert sum("CONV_2D" in step.sources or "Transpose" in step.sources for step in moves) == 2


@pytest.mark.parametrize(
    "model",
    [spectrum(1), single_op("ARG_MAX", int8(9, 4), 0, out=[np.int32], options=TO_INT32)],
    ids=["spectrum", "search"],
)
def test_no_step_is_left_to_reference(model):
    assert {step.backend for step in check(model).steps() if not step.at_resize} <= {"cpu", "bolt"}


def test_complex_arithmetic_is_refused():
    model = Model()
    [bins] = model.main.op("RFFT2D", floats(1, 8), [1, 8], out=[np.complex64])
    [squares] = model.main.op("MUL", bins, bins, out=[np.complex64])
    with pytest.raises(tenon.Error, match=r"\(MUL\): input 0 is complex"):
        tenon.Model(bytes(model.finish(*model.main.op("REAL", squares))))


def test_open_dimensions_take_other_sizes():
    model = network()
    loaded = tenon.Model(bytes(model))
    assert loaded.inputs[0].shape == (None, None, None, 3)
    assert loaded.inputs[0].hint_shape == (1, 8, 8, 3)
    inputs = [floats(3, 5, 9, 3).array]
    compare(loaded, inputs, run_litert(model, inputs=inputs), tolerance=1e-3)


@pytest.mark.parametrize("mode", [{}, {"alignCorners": True}, {"halfPixelCenters": True}])
def test_nearest_resizing_picks_litert_s_pixels_at_any_size(mode):
    image = floats(1, 2, 2, 1).having(shapeSignature=[1, -1, -1, 1])
    table = options("ResizeNearestNeighbor", **mode)
    model = single_op("RESIZE_NEAREST_NEIGHBOR", image, given([1, 1], np.int32), options=table)
    loaded = tenon.Model(bytes(model))
    sizes = [(2, 32, 82, 17), (32, 16, 55, 58), (2, 4, 83, 47), (14, 26, 23, 11), (1, 5, 3, 1)]
    for height, width, *size in sizes:
        inputs = [floats(1, height, width, 1).array, np.array(size, np.int32)]
        compare(loaded, inputs, run_litert(model, inputs=inputs))


def test_doubling_an_open_image_is_a_resize():
    model = Model()
    graph = model.main
    x = graph.add(floats(1, 3, 5, 2).having(shapeSignature=[1, -1, -1, 2]))
    whole = {"out": [np.int32]}
    [shape] = graph.op(
        "SHAPE", x, options=options("Shape", outType=schema.TensorType.INT32), **whole
    )
    [sides] = graph.op(
        "STRIDED_SLICE", shape, [1], [3], [1], options=options("StridedSlice"), **whole
    )
    [size] = graph.op("MUL", sides, [2, 2], **whole)
    [y] = graph.op("RESIZE_NEAREST_NEIGHBOR", x, size, options=options("ResizeNearestNeighbor"))
    assert "Resize" in [step.op for step in check(model.finish(y)).steps()]


def test_a_tap_has_the_files_shape():
    model = network()
    tapped = model.main.table.operators[1].outputs[0]
    loaded = tenon.Model(bytes(model), tap=f"t{tapped}")
    model.main.table.outputs.append(tapped)
    compare(loaded, model.main.examples, run_litert(model), tolerance=1e-3)


@pytest.mark.parametrize("build", [network, integer_lstm, running_total, lambda: loop(2, True)])
def test_a_converted_model_is_the_same(build, tmp_path):
    model = build()
    source = write(tmp_path / "model.tflite", bytes(model))
    tenon.convert(source, tmp_path / "model.tenon")
    original, converted = tenon.Model(source), tenon.Model(tmp_path / "model.tenon")
    assert (converted.inputs, converted.outputs) == (original.inputs, original.outputs)
    tolerance = 1 if build is integer_lstm else 1e-3
    compare(converted, model.main.examples, run_litert(model, runs=3), tolerance)


def test_ports_give_their_quantisation():
    model = single_op("QUANTIZE", uint8(2, scale=0.25), out=[result(np.int8, 0.5, -7)])
    loaded = tenon.Model(bytes(model))
    ports = [*loaded.inputs, *loaded.outputs]
    assert [(port.dtype, port.scale, port.zero_point) for port in ports] == [
        (np.uint8, 0.25, 120),
        (np.int8, 0.5, -7),
    ]


def test_a_reset_brings_back_a_variables_first_value():
    model = running_total()
    [[first]] = run_litert(model)
    loaded = tenon.Model(bytes(model))
    assert [state.name for state in loaded.states] == ["total"]
    session = tenon.Session(loaded)
    feeds = {loaded.inputs[0].name: model.main.examples[0]}
    session.run(feeds)
    session.reset_state()
    np.testing.assert_allclose(session.run(feeds)[0], first, rtol=1e-6)


def test_a_signature_picks_its_subgraph_and_names():
    model = single_op("FlexSave", floats(3))
    other = Subgraph(model)
    other.returns(*other.op("SUB", floats(3), floats(3, seed=1)))

    def ports(**tensors):
        return [filled(schema.TensorMapT(), name=k, tensorIndex=v) for k, v in tensors.items()]

    signature = filled(schema.SignatureDefT(), signatureKey="subtract", subgraphIndex=1)
    model.table.signatureDefs = [filled(signature, inputs=ports(b=1, a=0), outputs=ports(rest=2))]
    loaded = tenon.Model(bytes(model), signature="subtract")
    assert [port.name for port in (*loaded.inputs, *loaded.outputs)] == ["b", "a", "rest"]
    assert loaded.metadata["tflite.signatures"] == "subtract"
    a, b = other.examples
    compare(loaded, [b, a], [[a - b]])
    with pytest.raises(tenon.Error, match='no signature "add"; it has subtract'):
        tenon.Model(bytes(model), signature="add")


def test_a_custom_op_goes_to_a_plugin():
    x = floats(2, 3)
    model = single_op("Affine", x, options=flexbuffers.Dumps({"factor": 1.5, "offsets": [2, 5]}))
    loaded = tenon.Model(bytes(model), plugin_dir=BUILD / "test-plugins" / "tflite")
    compare(loaded, [x.array], [[x.array * 1.5 + 7]])


def test_unsupported_ops_are_named_together():
    model = Model()
    outputs = [
        model.main.op(name, floats(2))[0] for name in ("FlexErf", "Mine", "SKIP_GRAM", "ABS")
    ]
    listing = r"3 unsupported ops: SKIP_GRAM; FlexErf \(Flex ops .*; Mine \(custom"
    with pytest.raises(tenon.Error, match=listing):
        tenon.Model(bytes(model.finish(*outputs)))


def test_weights_may_lie_after_the_flatbuffer(tmp_path):
    x, weight = floats(4), floats(4, seed=1)
    model = single_op("ADD", x, weight.const)
    filled(model.table.buffers[1], data=None, offset=1001, size=16)
    content = bytes(model).ljust(1001, b"\0") + weight.array.tobytes()
    for source in (content, write(tmp_path / "model.tflite", content)):
        compare(tenon.Model(source), [x.array], [[x.array + weight.array]])
    with pytest.raises(tenon.Error, match=r"16 bytes are to lie at offset 1001.*cut short"):
        tenon.Model(content[:-1])


def test_blocks_of_weights_have_their_own_scales():
    x, weight = floats(2, 64), int8(3, 64)
    scales = given(floats(3, 2, low=0.001, high=0.002).array, np.float16)
    model = single_op("FULLY_CONNECTED", x, weight.const, None)
    blocks = filled(schema.BlockwiseQuantizationT(), zeroPoints=-1, blockSize=32)
    blocks.scales = model.main.add(scales.const)
    filled(model.main.table.tensors[1].quantization, detailsType=2, details=blocks)
    expected = x.array @ (weight.array * np.repeat(scales.array.astype(np.float32), 32, 1)).T
    compare(tenon.Model(bytes(model)), [x.array], [[expected]], tolerance=0.03)


@pytest.mark.parametrize(
    ("tensor", "flags", "encode"),
    [
        (uint8(1, 2, 5, 3), [], lambda pixels: pixels),
        (int8(1, 2, 5, 3), [], lambda pixels: pixels - 128),
        (
            int8(1, 2, 5, 3, scale=2 / 255, zero_point=9),
            ["--std", "0.5"],
            lambda pixels: pixels + 9,
        ),
        (floats(1, 2, 5, 3), [], lambda pixels: pixels / 255),
    ],
)
def test_a_picture_suits_the_input(tensor, flags, encode, tmp_path):
    pixels = np.arange(30).reshape(2, 5, 3) * 3
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "in.png")
    model = write(tmp_path / "model.tflite", bytes(single_op("CAST", tensor)))
    cli("run", model, "--input", tmp_path / "in.png", "--output", tmp_path, *flags)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy")[0], encode(pixels), atol=1e-5)


def calls_itself() -> Model:
    model = Model()
    model.main.op("CALL_ONCE", out=[], options=options("CallOnce", initSubgraphIndex=0))
    return model.finish(model.main.add(1.0))


def with_wild_sparse_index() -> Model:
    tensor = sparse_weights()
    tensor.fields["sparsity"].dimMetadata[1].arrayIndices.values = [1, 0, 2]
    return single_op("DENSIFY", tensor)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (single_op("ABS", Ref(9)), "refers to tensor 9 but has 1"),
        (single_op("ABS", Ref(0)), "is read before anything makes it"),
        (single_op("ADD", floats(2)), r'node "t1" \(ADD\): input 1 is missing'),
        (single_op("ABS", floats(2), out=[np.int32]), "makes float32, but tensor 1"),
        (single_op("ABS", floats(2), out=[np.float32] * 2), "has 2 outputs but makes 1"),
        (single_op("ABS", floats(2).const.having(shape=[3])), "has 8 bytes but float32 3 needs 12"),
        (single_op("ABS", floats(2).const.having(buffer=7)), "refers to buffer 7 but has 2"),
        (single_op("ABS", floats(2).having(shape=[2**31 - 1] * 3)), "too large"),
        (single_op("ABS", floats(2).having(type=5)), "type STRING"),
        (single_op("ABS", int8(2, scale=-1.0)), "has the scale -1"),
        (single_op("ABS", int8(2, zero_point=300)), "zero point 300 is out of range"),
        (single_op("ABS", int8(2, 2, scale=[1, 2, 3])), "3 scales do not fit axis 0"),
        (single_op("TRANSPOSE", floats(2, 2), [0, 0]), "does not name each axis once"),
        (single_op("CONV_2D", floats(2, 2), floats(1, 1, 1, 2)), "has 2 axes but must have 4"),
        (single_op("IF", given(True), options=options("If", thenSubgraphIndex=4)), "subgraph 4"),
        (calls_itself(), "max-nesting"),
        # By default each of these would call the first subgraph, which is its own.
        (single_op("STABLEHLO_COMPOSITE", floats(2)), "options that name its subgraphs"),
        (single_op("WHILE", floats(2)), "options that name its subgraphs"),
        (single_op("IF", given(True), floats(2)), "options that name its subgraphs"),
        (single_op("CALL_ONCE", floats(2)), "options that name its subgraphs"),
        (with_wild_sparse_index(), "sparse indices are out of range"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_model_is_refused(model, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(bytes(model))


@pytest.mark.parametrize("build", [sparse, integer_lstm, lambda: loop(2, True)])
def test_a_damaged_file_loads_or_is_refused(build, rng):
    content = bytes(build())
    for length in range(8, len(content) - 8, len(content) // 20):
        with pytest.raises(tenon.Error, match="damaged or cut short"):
            tenon.Model(content[:length])
    statuses = set()
    for _ in range(150):
        damaged = bytearray(content)
        damaged[rng.integers(8, len(content))] = rng.choice([0, 1, 2, 127, 255])
        try:
            tenon.Model(bytes(damaged), threads=1)
        except tenon.Error as error:
            statuses.add(error.status)
    refusals = {tenon.Status.INVALID_MODEL, tenon.Status.UNSUPPORTED, tenon.Status.LIMIT}
    assert statuses and statuses <= refusals
