"""`tenon run`: the call itself, tensor files in and out, and classes."""

import io
import os
from tokenize import TokenError

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

from support.graphs import assert_close, make_model, node, random
from support.programs import DIGITS, cli, cli_error, write
from tenon._tensors import COMPUTED_DTYPES

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
DIGITS_MODEL = DIGITS / "digits.onnx"


def npy(array, version=None) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def echo_call(folder, like, content, name="x.npy"):
    """Arguments that pass a file through a model whose input is `like`."""
    model = write(folder / "echo.onnx", make_model([node("Identity", "x")], {"x": like}))
    return ["run", model, "--input", write(folder / name, content), "--output", folder / "out/new"]


def echo(folder, like, content, name="x.npy"):
    result = cli(*echo_call(folder, like, content, name))
    return np.load(folder / "out/new/output_0.npy"), result.stderr


@pytest.fixture
def subtract(tmp_path):
    inputs = {"a": X, "b=c": X * 3}
    model = write(tmp_path / "sub.onnx", make_model([node("Sub", list(inputs))], inputs))
    return model, write(tmp_path / "one.npy", npy(X)), write(tmp_path / "k=3.npy", npy(X * 3))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "COMMAND"),
        (["walk"], "walk"),
        (["run"], "MODEL"),
        (["run", "a.onnx", "b.onnx"], "b.onnx"),
        (["run", "a.onnx", "--colour"], "--colour"),
        (["run", "a.onnx", "--thread", "1"], "--thread"),
        (["run", "a.onnx", "--threads", "many"], "many"),
        (["run", "a.onnx", "--threads"], "--threads"),
        (["run", "a.onnx", "--precision", "fp8"], "fp8"),
        (["run", "a.onnx", "--shape", "x=1xx"], "1xx"),
        (["run", "a.onnx", "--top", "0"], "--top"),
        (["bench", "a.onnx", "--runs", "0"], "--runs"),
        (["verify"], "CASE_DIR"),
        (["verify", "case", "--rtol", "-1"], "--rtol"),
        (["explain", "a.onnx", "--json", "--dot"], "--dot"),
        (["diff", "a.onnx", "--against", "reference"], "KEY=VALUE"),
    ],
)
def test_a_wrong_call_exits_with_2(arguments, cause):
    assert cause in cli_error(*arguments, status=2)


@pytest.mark.parametrize("command", ["run", "bench", "verify", "explain", "diff", "plugins"])
def test_each_command_has_help(command):
    assert command in cli("--help").stdout
    assert "--plugin-dir" in cli(command, "--help").stdout


def test_a_missing_model_or_input_file_is_named(tmp_path):
    assert "absent.onnx" in cli_error("run", tmp_path / "absent.onnx")
    message = cli_error("run", DIGITS_MODEL, "--input", tmp_path / "absent.npy")
    assert "absent.npy" in message and "No such file" in message


@pytest.mark.parametrize(
    "dtype", [each for each in COMPUTED_DTYPES.values() if each.kind != "V"], ids=str
)
def test_npy_files_of_every_dtype_come_back(dtype, rng, tmp_path):
    array = random(rng, (3, 5), dtype)
    assert_close([echo(tmp_path, array, npy(array))[0]], [array], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("dtype", "array"),
    [
        (ml_dtypes.int4, np.int8([-8, 7, 1])),
        (ml_dtypes.uint2, np.int8([3, 0, 1, 2, 3])),
        (ml_dtypes.float8_e4m3fn, np.float32([448, -0.25])),
    ],
)
def test_narrow_dtypes_cross_as_wider_npy_files(dtype, array, tmp_path):
    assert_close([echo(tmp_path, array.astype(dtype), npy(array))[0]], [array], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("array", "version"),
    [
        (np.asfortranarray(X), None),
        (X.astype(">f4"), None),
        (X, (2, 0)),
        (X, (3, 0)),
        (np.asarray(X[1, 1, 1]), None),
        (X[0, 0], None),
        (X[:0], None),
    ],
)
def test_npy_files_as_people_save_them(array, version, tmp_path):
    like = array.astype(np.float32)
    result, notices = echo(tmp_path, like, npy(array, version), "naïve file.NPY")
    assert_close([result], [like], rtol=0, atol=0)
    assert notices == ""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"True", b"1   ", "fortran_order"),
        (b"(2, 3, 4)", b"(2,  , 4)", "dimension"),
        (b"(2, 3, 4)", b"12, 3, 4)", "tuple"),
    ],
)
def test_a_header_that_numpy_refuses_is_refused(old, new, cause, tmp_path):
    content = npy(np.asfortranarray(X)).replace(old, new)
    with pytest.raises((ValueError, SyntaxError, TokenError)):
        np.load(io.BytesIO(content))
    assert cause in cli_error(*echo_call(tmp_path, X, content))


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitiser aborts on so large a request")
def test_an_input_that_is_too_large_to_make_up_is_named(tmp_path):
    model = make_model([node("Neg", "x")], {"x": X}, shapes={"x": [2**20, 2**20, 2**6]})
    message = cli_error("run", write(tmp_path / "vast.onnx", model), "--generate")
    assert 'input "x"' in message and "1048576x1048576x64" in message


def test_float64_is_converted_with_a_notice(tmp_path):
    result, notices = echo(tmp_path, X, npy(X.astype(np.float64)))
    assert_close([result], [X])
    assert "float64 to float32" in notices


def test_bfloat16_travels_as_float32(tmp_path):
    assert_close([echo(tmp_path, X.astype(ml_dtypes.bfloat16), npy(X))[0]], [X])


def test_a_tensor_proto_is_read(tmp_path):
    content = numpy_helper.from_array(X).SerializeToString()
    assert_close([echo(tmp_path, X, content, "x.PB")[0]], [X])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"1, 2, 3", "not a .npy"),
        (npy(X)[:7], "truncated"),
        (npy(X)[:40], "truncated"),
        (npy(X)[:-1], "truncated"),
        (npy(X).replace(b"(2, 3, 4)", b"(2,-3, 4)"), "shape"),
        (npy(X).replace(b"(2, 3, 4), }" + b" " * 20, b"(4611686018427387904, 4), }     "), "shape"),
        (npy(X).replace(b"shape", b"sharp"), "shape"),
        (npy(X.astype(np.complex64)), "<c8"),
        (npy(np.zeros(2, [("a", "f4")])), "records"),
        (npy(X.astype(np.int32)), "int32"),
        (npy(X[:, :2]), '"x"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_input_file_is_refused_with_the_cause(content, cause, tmp_path):
    assert cause in cli_error(*echo_call(tmp_path, X, content))


def test_inputs_go_by_name_or_in_order(subtract, tmp_path):
    model, one, three = subtract
    for words in ([one, three], [f"b=c={three}", one], [three, f"a={one}"]):
        cli("run", model, *(f"--input={word}" for word in words), "--output", tmp_path)
        assert_close([np.load(tmp_path / "output_0.npy")], [-2 * X])


def test_the_longest_name_that_fits_is_meant(tmp_path):
    inputs = {"a": X, "a=b": X}
    model = write(tmp_path / "sub.onnx", make_model([node("Sub", list(inputs))], inputs))
    one, three = write(tmp_path / "1.npy", npy(X)), write(tmp_path / "3.npy", npy(X * 3))
    cli("run", model, "-i", f"a=b={three}", "-i", f"a={one}", "--output", tmp_path)
    assert_close([np.load(tmp_path / "output_0.npy")], [-2 * X])


def test_wrong_sets_of_inputs_are_refused(subtract):
    model, one, _ = subtract
    assert 'no input "z"; its inputs are "a", "b=c"' in cli_error("run", model, "-i", f"z={one}")
    assert 'input "b=c" is missing' in cli_error("run", model, "-i", one)
    assert "too many" in cli_error("run", model, "-i", one, "-i", one, "-i", one)
    assert "twice" in cli_error("run", model, "-i", f"a={one}", "-i", f"a={one}", status=2)
    assert 'input "b=c": generated' in cli("run", model, "-i", one, "--generate").stderr


def test_a_tap_is_printed_and_saved(tmp_path):
    nodes = [node("Neg", "x", "inner"), node("Abs", "inner")]
    model = write(tmp_path / "m.onnx", make_model(nodes, {"x": X}))
    x = write(tmp_path / "x.npy", npy(X))
    printed = cli("run", model, "--input", x, "--tap", "inner", "--output", tmp_path).stdout
    assert "inner: float32 2x3x4 [-0, -1, -2," in printed
    assert_close([np.load(tmp_path / f"output_{i}.npy") for i in range(2)], [X, -X])


def test_an_output_folder_that_cannot_be_made_is_named(tmp_path):
    taken = write(tmp_path / "taken", b"")
    assert "taken" in cli_error("run", DIGITS_MODEL, "--generate", "--output", taken)


def test_the_bundled_model_reads_the_sample():
    files = ["--input", DIGITS / "sample.png", "--labels", DIGITS / "labels.txt"]
    printed = cli("run", DIGITS_MODEL, *files, "--top", 1).stdout
    index, probability, label = printed.splitlines()[-1].split()
    assert (index, label) == ("7", "seven") and float(probability) > 0.9


@pytest.mark.parametrize(
    ("labels", "best"),
    [
        ("\ufeffgrey cat\r\n\r\ndog\r\nélan\r\n\r\n", ["élan", "grey cat"]),
        ("cat\n\nelk", ["elk", "cat"]),
    ],
)
def test_label_files_as_people_save_them(labels, best, tmp_path):
    scores = np.log(np.array([[0.3, 0.1, 0.6]], np.float32))
    call = echo_call(tmp_path, scores, npy(scores))
    path = write(tmp_path / "labels.txt", labels.encode())
    lines = cli(*call, "--labels", path, "--top", 2, "--softmax").stdout.splitlines()
    expected = [["2", "0.6000", best[0]], ["0", "0.3000", best[1]]]
    assert [line.split(maxsplit=2) for line in lines[-2:]] == expected


def test_labels_must_match_the_classes(tmp_path):
    path = write(tmp_path / "labels.txt", b"a\nb\n")
    message = cli("run", DIGITS_MODEL, "--generate", "--labels", path, status=1).stderr
    assert "2 labels" in message and "10 classes" in message
