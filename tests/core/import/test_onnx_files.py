"""Every way in which a file can hold a tensor, and files that hold no model."""

import bz2
import io
import lzma
import os
import pickle
import struct
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon
from support.graphs import assert_close, check, make_model, node, random, run_tenon

DTYPES = [*(np.dtype(code) for code in "?bBhHiIlLefd"), np.dtype(ml_dtypes.bfloat16)]
WEIGHTS = np.arange(3000, dtype=np.float32)
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12000\n"


def model_giving(tensor: TensorProto | onnx.SparseTensorProto) -> bytes:
    """A model whose output is the initialiser, which is named w."""
    model = onnx.load_from_string(make_model([node("Identity", "w")], {}))
    is_dense = isinstance(tensor, TensorProto)
    (model.graph.initializer if is_dense else model.graph.sparse_initializer).append(tensor)
    return model.SerializeToString()


def external(shape=WEIGHTS.shape, **entries) -> bytes:
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=shape)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return model_giving(tensor)


def sparse(indices, dims=(2, 3)) -> onnx.SparseTensorProto:
    values = numpy_helper.from_array(np.array([5, 7], np.int16), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), dims)


def written(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def refusal(source: Path | bytes) -> tenon.Error:
    with pytest.raises(tenon.Error) as caught:
        tenon.Model(source)
    return caught.value


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (50, 90)])
def test_raw_and_typed_fields(rng, tmp_path, dtype, shape):
    array = random(rng, shape, dtype)
    if dtype.kind in "iu" and array.size > 1:
        array.flat[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    typed = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(dtype), shape, array.ravel())
    for tensor in (numpy_helper.from_array(array, "w"), typed):
        path = written(tmp_path / f"{len(tensor.raw_data)}.onnx", model_giving(tensor))
        assert_close(run_tenon(path, {}), [array], rtol=0, atol=0)
        assert_close([tenon.parse_onnx_tensor(tensor.SerializeToString())], [array], rtol=0, atol=0)


def test_repeated_fields_packed_or_not():
    packed_dims = b"\x0a\x02\x01\x03"
    one_float, two_floats = b"\x25" + struct.pack("<f", 1), b"\x22\x08" + struct.pack("<2f", 2, 3)
    floats = tenon.parse_onnx_tensor(packed_dims + b"\x10\x01" + one_float + two_floats)
    integers = tenon.parse_onnx_tensor(b"\x08\x02\x10\x07\x38\x05\x38\x81\x01")
    assert (floats.tolist(), integers.tolist()) == ([[1, 2, 3]], [5, 129])


def test_any_byte_but_zero_is_true():
    tensor = TensorProto(name="w", data_type=TensorProto.BOOL, dims=[3], raw_data=b"\x00\x02\xff")
    assert run_tenon(model_giving(tensor), {})[0].view(np.uint8).tolist() == [0, 1, 1]


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors(indices):
    expected = [np.array([[0, 5, 0], [0, 0, 7]], np.int16)]
    check(model_giving(sparse(indices)), {}, expected)
    check(make_model([node("Constant", [], sparse_value=sparse(indices))], {}), {}, expected)


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value_int": -3}, np.array(-3)),
        ({"value_ints": [1, 2**40]}, np.array([1, 2**40])),
        ({"value_float": 0.1}, np.array(0.1, np.float32)),
        ({"value_floats": [0.5]}, np.array([0.5], np.float32)),
    ],
)
def test_constant(attribute, expected):
    check(make_model([node("Constant", [], **attribute)], {}), {}, [expected], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (TensorProto(name="w", data_type=1, dims=[3], raw_data=bytes(8)), "holds 8 bytes"),
        (TensorProto(name="w", data_type=7, dims=[2**40], int64_data=[1]), "holds 1 elements"),
        (TensorProto(name="w", data_type=1, dims=[2**32, 2**32]), "too large"),
        (TensorProto(name="w", data_type=1, dims=[-1]), "negative dimension"),
        (TensorProto(name="w", data_type=14, dims=[0]), "the type complex64 is not"),
        (TensorProto(name="w", dims=[0]), "no element type"),
        (sparse([1, 6]), "index 6 is out of range"),
        (sparse([[0, 3], [1, 0]]), "index 3 is out of range"),
        (sparse([1]), "2 sparse values but 1 indices"),
        (sparse([1, 2], [2**40]), "max-memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_tensors(tensor, message):
    error = str(refusal(model_giving(tensor)))
    assert 'initialiser "w"' in error
    assert message in error


@pytest.mark.parametrize("offset", [0, 3, 2**32 + 1])
def test_external_data_at_any_offset(tmp_path, offset):
    path = written(tmp_path / "model.onnx", external(location="sub/../sub/w.bin", offset=offset))
    with written(tmp_path / "sub" / "w.bin", b"").open("wb") as data:
        data.seek(offset)
        data.write(WEIGHTS.tobytes())
    check(path, {}, [WEIGHTS])


def test_external_data_behind_symbolic_links(tmp_path, monkeypatch):
    written(tmp_path / "blobs" / "1", external(location="w.bin", length=WEIGHTS.nbytes))
    written(tmp_path / "blobs" / "2", WEIGHTS.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot" / "model.onnx").symlink_to("../blobs/1")
    (tmp_path / "snapshot" / "w.bin").symlink_to("../blobs/2")
    check(tmp_path / "snapshot" / "model.onnx", {}, [WEIGHTS])
    monkeypatch.chdir(tmp_path / "snapshot")
    check("model.onnx", {}, [WEIGHTS])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "sub/../../outside.bin"}, "outside the model's folder"),
        ({"location": "{root}/outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "a link leads outside the model's folder"),
        ({"location": "up/outside.bin"}, "a link leads outside the model's folder"),
        ({"location": "page.bin"}, "is an HTML page"),
        ({"location": "checkpoint.bin"}, "such as a PyTorch checkpoint"),
        ({"location": "absent.bin"}, 'absent.bin": cannot open it: No such file'),
        ({"location": "pointer.bin"}, "is a Git LFS pointer"),
        ({"location": "w.bin", "offset": 1}, "is truncated"),
        ({"location": "w.bin", "offset": 2**64 - 1}, "is truncated"),
        ({"location": "w.bin", "offset": -1}, "is not a number of bytes"),
        ({"location": "w.bin", "length": 8}, "holds 8 bytes"),
        ({}, "no valid location"),
    ],
)
def test_broken_external_data(tmp_path, entries, message):
    written(tmp_path / "outside.bin", WEIGHTS.tobytes())
    written(tmp_path / "model" / "w.bin", WEIGHTS.tobytes())
    written(tmp_path / "model" / "pointer.bin", LFS_POINTER)
    written(tmp_path / "model" / "page.bin", b"<!DOCTYPE html>".ljust(WEIGHTS.nbytes))
    written(tmp_path / "model" / "checkpoint.bin", b"PK\x03\x04")
    (tmp_path / "model" / "link.bin").symlink_to("../outside.bin")
    (tmp_path / "model" / "up").symlink_to("..")
    model = external(**{key: str(text).format(root=tmp_path) for key, text in entries.items()})
    assert message in str(refusal(written(tmp_path / "model" / "model.onnx", model)))


def test_bytes_have_no_folder_for_external_data():
    assert "load the model by its path" in str(refusal(external(location="w.bin")))


def zip_archive() -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("archive/data.pkl", pickle.dumps({}))
    return archive.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (LFS_POINTER, "git lfs pull"),
        (b"\n<!DOCTYPE html>\n<html lang=en>", "an HTML page"),
        (b'<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 4.01//EN"><title>404</title>', "an HTML page"),
        (b"<Html>", "an HTML page"),
        (bz2.compress(b"model"), "with bzip2"),
        (lzma.compress(b"model"), "with xz"),
        (zip_archive(), "PyTorch checkpoint"),
        (pickle.dumps({}, protocol=2), "PyTorch checkpoint"),
        (struct.pack("<Q", 9) + b'{"a": {}}', "a safetensors file"),
        (b"Entry not found", "it is text"),
        (bytes(100), "not in ONNX's format"),
        (numpy_helper.from_array(WEIGHTS).SerializeToString(), "not in ONNX's format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_files(tmp_path, content, message):
    path = written(tmp_path / "model.onnx", content)
    error = refusal(path)
    assert error.status == tenon.Status.INVALID_MODEL
    assert str(path) in str(error)
    assert message in str(error)


def test_paths_that_are_no_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in [("absent", "No such file"), (".", "a folder"), ("pipe", "regular file")]:
        error = refusal(tmp_path / name)
        assert error.status == tenon.Status.FILE
        assert message in str(error)


def small_model(rng) -> bytes:
    inputs = {"x": random(rng, (1, 2, 4, 4))}
    constants = {"w": random(rng, (2, 2, 1, 1)), "shape": np.array([2, -1])}
    nodes = [node("Conv", "x w", "t", strides=[2, 1]), node("Reshape", "t shape")]
    return make_model(nodes, inputs, constants=constants)


def test_a_model_cut_anywhere_is_called_truncated(rng):
    model = small_model(rng)
    for length in range(1, len(model)):
        assert "truncated" in str(refusal(model[:length]))


def test_damage_to_any_byte_loads_or_is_blamed_on_the_model(rng):
    model = small_model(rng)
    statuses = set()
    for position in range(len(model)):
        for byte in (0, 0x7F, 0xFF, model[position] ^ 1):
            try:
                tenon.Model(model[:position] + bytes([byte]) + model[position + 1 :], threads=1)
            except tenon.Error as error:
                statuses.add(error.status)
    assert statuses == {tenon.Status.INVALID_MODEL, tenon.Status.UNSUPPORTED}
