"""Loading a model: what it reports about itself, and how bad files and options are refused."""

import numpy as np
import onnx
import pytest

import tenon
from support.graphs import make_model, node
from support.programs import DIGITS, write

X = {"x": np.array([[-1, 2, -3]], np.float32)}
RELU = make_model([node("Relu", "x")], X, shapes={"x": ["batch", None]})


def refusal(source, **options) -> tenon.Error:
    with pytest.raises(tenon.Error) as caught:
        tenon.Model(source, **options)
    return caught.value


def test_ports_give_symbolic_and_unknown_dimensions():
    model = tenon.Model(RELU, shape={"x": (4, 5)})
    assert model.inputs == (tenon.Port("x", np.dtype(np.float32), ("batch", None), (4, 5)),)
    assert [(port.name, port.dtype) for port in model.outputs] == [("y", np.float32)]


def test_metadata_is_listed():
    proto = onnx.load_from_string(RELU)
    onnx.helper.set_model_props(proto, {"author": "Zoë"})
    assert tenon.Model(proto.SerializeToString()).metadata["author"] == "Zoë"


def test_a_missing_file_is_named(tmp_path):
    error = refusal(tmp_path / "absent.onnx")
    assert error.status == tenon.Status.FILE
    assert "absent.onnx" in str(error) and "No such file" in str(error)


def test_a_folder_is_no_model(tmp_path):
    assert refusal(tmp_path).status == tenon.Status.FILE


def test_every_truncation_is_refused():
    whole = (DIGITS / "digits.onnx").read_bytes()
    for size in [*range(40), *range(40, len(whole), 211)]:
        assert refusal(whole[:size]).status == tenon.Status.INVALID_MODEL, size
    assert "truncated" in str(refusal(whole[: len(whole) // 2]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "LFS"),
        (b"<!DOCTYPE html>\n<html><body>Not found</body></html>", "HTML"),
        (b"PK\x03\x04" + bytes(26) + b"archive/data.pkl", "PyTorch"),
        (b"Dear reader, this is a letter.", "ONNX"),
    ],
)
def test_a_foreign_file_is_named_for_what_it_is(content, cause, tmp_path):
    error = refusal(write(tmp_path / "foreign.onnx", content))
    assert error.status == tenon.Status.INVALID_MODEL
    assert cause in str(error) and "foreign.onnx" in str(error)


def test_all_unsupported_ops_are_listed_at_once():
    nodes = [
        node("Frobnicate", "x", "a", domain="com.acme"),
        node("Relu", "a", "b"),
        node("Twiddle", "b", "c", domain="com.acme"),
        node("NoSuchStandardOp", "c"),
    ]
    error = refusal(make_model(nodes, X))
    assert error.status == tenon.Status.UNSUPPORTED
    assert all(op in str(error) for op in ("Frobnicate", "Twiddle", "NoSuchStandardOp"))
    assert "Relu" not in str(error)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threads": -1}, "threads"),
        ({"precision": "fp8"}, "fp8"),
        ({"tune": "hard"}, "hard"),
        ({"colour": "red"}, "colour"),
        ({"shape": {"nobody": (1, 3)}}, "nobody"),
        ({"tap": "nothing"}, "nothing"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    assert cause in str(refusal(RELU, **options))


def test_a_backend_that_is_not_there_is_an_error():
    error = refusal(RELU, backends=["abacus", "cpu"])
    assert error.status == tenon.Status.NO_BACKEND
    assert "abacus" in str(error)
