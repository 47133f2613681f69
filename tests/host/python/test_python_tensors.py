"""Tensors on their way in and out: who owns them, what is copied, and DLPack."""

import ctypes
import gc
import weakref

import ml_dtypes
import numpy as np
import pytest

import tenon
from support.graphs import assert_close, make_model, node, random
from support.probe import with_probe
from tenon._tensors import COMPUTED_DTYPES

X = np.arange(-6, 6, dtype=np.float32).reshape(3, 4)
NEG = make_model([node("Neg", "x")], {"x": X}, shapes={"x": [None, None]})


class Foreign:
    """Another library's tensor, which speaks only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **wishes):
        return self.array.__dlpack__(**wishes)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Old(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class Nowhere(Old):
    """Its address is null, as that of an empty tensor of PyTorch's is."""

    def __dlpack__(self, stream=None):
        capsule = super().__dlpack__(stream)
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_void_p.from_address(tensor).value = None
        return capsule


@pytest.fixture
def session():
    return tenon.Session(tenon.Model(NEG))


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def test_no_later_run_or_freed_session_changes_a_result():
    session = tenon.Session(tenon.Model(NEG))
    results = [session.run({"x": X * scale})[0] for scale in range(5)]
    del session
    gc.collect()
    assert_close(results, [-X * scale for scale in range(5)])


@pytest.mark.parametrize("op", ["Identity", "Flatten"])
def test_a_result_shares_no_memory_with_an_input_a_constant_or_another_result(op):
    nodes = [node(op, "x", "a"), node(op, "w", "b"), node("Neg", "x", "c"), node(op, "c", "d")]
    source = make_model(nodes, {"x": X}, "a b c d", constants={"w": X})
    session = tenon.Session(tenon.Model(source))
    x = X.copy()
    for _ in range(2):
        for result, expected in zip(session.run({"x": x}), [X, X, -X, -X], strict=True):
            assert_close([result], [expected])
            result[...] = 99


def test_a_result_is_the_memory_that_the_kernel_wrote_and_is_used_again(session):
    session.bind({"x": np.ones((512, 512), np.float32)})
    addresses = set()
    for _ in range(4):
        [result] = session.run()
        assert not result.flags.owndata
        assert np.shares_memory(result, np.from_dlpack(session.tensors()[0]))
        addresses.add(result.ctypes.data)
        del result
    assert len(addresses) == 1


@pytest.mark.parametrize("wrap", [np.asarray, Foreign, Old, memoryview])
def test_an_input_is_not_copied(session, wrap):
    x = np.zeros_like(X)
    session.bind({"x": wrap(x)})
    x[...] = X
    assert_close(session.run(), [-X])


def test_an_input_lives_until_it_is_released(session):
    x = X.copy()
    watcher = weakref.ref(x)
    session.bind({"x": x})
    del x
    assert_close(session.run(), [-X])
    session.release()
    assert watcher() is None
    with pytest.raises(tenon.Error, match='"x" was not given'):
        session.run()


UNALIGNED = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape)


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
@pytest.mark.parametrize(
    "x", [X.T, X[::-1, ::2], np.broadcast_to(X[0], (5, 4)), X[:0], read_only(X), UNALIGNED]
)
def test_an_input_may_have_any_strides(session, wrap, x):
    assert_close(session.run({"x": wrap(x)}), [-x])


@pytest.mark.parametrize("dtype", COMPUTED_DTYPES.values(), ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_dtype_passes_by_dlpack(dtype, shape, rng):
    x = random(rng, shape, dtype)
    source = make_model([node("Transpose", "x")], {"x": x}, shapes={"x": [None] * x.ndim})
    session = tenon.Session(tenon.Model(source))
    session.run({"x": x})
    [tensor] = session.tensors()
    assert (tensor.shape, tensor.dtype) == (x.T.shape, dtype)
    if dtype != ml_dtypes.bfloat16:
        assert_close([np.from_dlpack(tensor)], [x.T], rtol=0, atol=0)
    assert_close(session.run({"x": Foreign(tensor)}), [x], rtol=0, atol=0)


def test_a_consumer_may_ask_for_a_copy(session):
    [result] = session.run({"x": X})
    [tensor] = session.tensors()
    for copy in (np.from_dlpack(tensor, copy=True), np.array(tensor)):
        assert not np.shares_memory(copy, result)
        assert_close([copy], [-X])
    assert np.shares_memory(np.asarray(tensor), result)


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_a_run_writes_into_the_callers_buffer(session, wrap):
    buffer = np.full(20, 7, np.float32)
    session.bind_outputs({"y": wrap(buffer)})
    session.bind({"x": X})
    session.execute()
    session.bind_outputs({"y": None})
    [result] = session.outputs()
    assert np.shares_memory(result, buffer)
    assert_close([result, buffer[12:]], [-X, np.full(8, 7, np.float32)])
    assert_close([*session.run({"x": -X}), result], [X, -X])


def test_an_empty_buffer_with_no_address_is_still_the_outputs_buffer(session):
    session.bind_outputs({"y": Nowhere(np.empty(0, np.float32))})
    assert session.run({"x": X[:0]})[0].shape == (0, 4)
    with pytest.raises(tenon.Error, match="its buffer holds 0"):
        session.run({"x": X})


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ({"z": X.copy()}, 'no output "z"'),
        ({"y": read_only(X)}, "read-only"),
        ({"y": Foreign(read_only(X))}, "writable"),
        ({"y": X.astype(np.int32)}, "is float32 but its buffer is int32"),
        ({"y": X.copy().T}, "contiguous"),
        ({"y": X.tolist()}, "a list is no buffer"),
        ({"y": X[0].copy()}, "holds 16"),
        ({"y": X}, "overlaps"),
    ],
)
def test_a_wrong_output_buffer_is_named(session, outputs, cause):
    with pytest.raises(tenon.Error, match=cause):
        session.bind_outputs(outputs)
        session.run({"x": X})
    session.bind_outputs({"y": None})
    assert_close(session.run({"x": X}), [-X])


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"x": Foreign(X.astype(np.complex64))}, '"x": Tenon has no'),
        ({"x": Foreign(X.astype(">f4"))}, '"x": its owner will not share it'),
        ({"x": np.array(["text"])}, '"x": Tenon has no <U4'),
        ({"x": None}, '"x": Tenon has no object'),
        ({"z": Foreign(X)}, 'no input "z"'),
    ],
)
def test_a_wrong_tensor_is_named(session, inputs, cause):
    with pytest.raises(tenon.Error, match=cause):
        session.run(inputs)


def test_a_tensor_on_a_device_moves_only_to_leave_its_model(session):
    lines = []
    options = with_probe("lazy", resident=True, log=lambda _, text: lines.append(text))
    first, other = (tenon.Session(tenon.Model(NEG, **options)) for _ in range(2))
    second = tenon.Session(first.model)
    first.run({"x": X})
    [tensor] = first.tensors()
    del first
    lines.clear()
    second.bind({"x": tensor})
    assert lines == []
    for receiver in (second, other, session):
        assert_close(receiver.run({"x": tensor}), [X])
    assert_close([np.asarray(tensor)], [-X])
    with pytest.raises(BufferError, match="no address"):
        tensor.__dlpack__()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int64", "bool"])
def test_pytorch_tensors_pass_both_ways_without_a_copy(torch, dtype):
    source = make_model([node("Transpose", "x")], {"x": X.astype(np.dtype(dtype))})
    session = tenon.Session(tenon.Model(source))
    x = torch.zeros(X.shape, dtype=getattr(torch, dtype))
    session.bind({"x": x})
    x.copy_(torch.from_numpy(X))
    [array] = session.run()
    result = torch.from_dlpack(session.tensors()[0])
    assert result.data_ptr() == array.ctypes.data
    assert result.dtype == x.dtype and torch.equal(result, x.T)
    session.bind_outputs({"y": (out := torch.empty_like(result))})
    session.run({"x": x.T.contiguous().T})
    assert torch.equal(out, x.T)


def test_a_tensor_with_a_gradient_is_refused_in_pytorchs_words(torch, session):
    with pytest.raises(tenon.Error, match=r'"x".*detach'):
        session.run({"x": torch.ones(2, 2, requires_grad=True)})


@pytest.mark.parametrize("own_stream", [False, True])
def test_cuda_tensors_pass_both_ways_in_stream_order(torch, session, own_stream):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no CUDA device")
    resident = tenon.Session(tenon.Model(NEG, backends="cuda", strict=True, resident=True))
    stream = torch.cuda.Stream()
    if own_stream:
        resident.set_stream("cuda", stream.cuda_stream)
    for scale in range(1, 5):
        x = torch.ones(2048, 2048, device="cuda")
        x = x @ x * scale  # still being computed when it is bound
        resident.bind({"x": x})
        resident.execute()
        result = torch.from_dlpack(resident.tensors()[0])
        assert result.is_cuda and torch.equal(result, -x)
    resident.bind_outputs({"y": (out := torch.zeros_like(x))})
    resident.enqueue()
    resident.wait()
    assert torch.equal(out, -x)
    with pytest.raises(tenon.Error, match="must be contiguous"):
        resident.bind({"x": x.T})
    with pytest.raises(tenon.Error, match=r"on CUDA device 0.*resident=True"):
        session.bind({"x": x})
    assert_close(session.run({"x": torch.from_numpy(X).pin_memory()}), [-X])
