"""Paths, label files and names as they come, from one end of a command to the other."""

import io
import json
import os
import re
import resource
import signal
import struct
import zlib

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

import tenon
from support.graphs import check, make_model, node, random
from support.programs import DIGITS, cli, cli_error, cli_json, write

X = {"x": np.float32([[1, 2, 3]])}
MODEL = DIGITS / "digits.onnx"
# Each ? becomes a byte that is no UTF-8.
NAME = "../../\"a'\\*/ #error\n\x1b[2J\x00\x9b31m\u202e é ?"
SPELT = NAME.replace("\x00", "\\x00")


def with_wild_names(op: str = "Softmax", **attributes) -> bytes:
    nodes = [node(op, [f"{NAME}x"], [f"{NAME}y"], name=NAME, **attributes)]
    model = make_model(nodes, {f"{NAME}x": X["x"]}, shapes={f"{NAME}x": [NAME, 3]})
    return model.replace("é ?".encode(), "é ".encode() + b"\xff")


def assert_plain(text: str):
    assert "é" in text
    assert all(letter.isprintable() and letter != "\ufffd" for letter in text.replace("\n", ""))


@pytest.mark.parametrize(
    "command",
    [["explain"], ["explain", "--dot"], ["run", "--generate"], ["bench", "--profile", "--runs", 1]],
)
def test_names_cannot_steer_a_terminal(command, tmp_path):
    result = cli(command[0], write(tmp_path / "m.onnx", with_wild_names()), *command[1:])
    assert_plain(result.stdout)
    assert_plain(result.stderr + "é")
    assert all(line.startswith("tenon: ") for line in result.stderr.splitlines())


def test_a_name_does_not_cut_a_message_short(tmp_path):
    model = with_wild_names(axis=5)
    with pytest.raises(tenon.Error, match="axis 5 is out of range") as caught:
        tenon.Model(model)
    assert not re.search("[\x00\x1b]", str(caught.value))
    assert_plain(cli_error("run", write(tmp_path / "m.onnx", model)))


def test_names_stay_text_in_json_and_traces_and_name_no_file(tmp_path):
    path = write(tmp_path / "a" / "b" / "m.onnx", with_wild_names())
    report = cli_json("explain", path)
    name = SPELT.replace("?", "\ufffd")
    assert report["inputs"] == [{"name": f"{name}x", "dtype": "float32", "shape": [name, 3]}]
    assert report["steps"][0]["outputs"] == [f"{name}y"]
    cli("run", path, "--generate", "--output", ".", "--trace", "trace.json", cwd=path.parent)
    events = json.loads((path.parent / "trace.json").read_bytes())["traceEvents"]
    assert [each["args"]["node"] for each in events if "args" in each] == [name]
    files = {each.name for each in tmp_path.rglob("*")}
    assert files == {"a", "b", "m.onnx", "output_0.npy", "trace.json"}


@pytest.mark.parametrize("suffix", [".onnx", ".tenon"])
def test_any_input_can_be_bound_by_the_name_that_python_shows(suffix, tmp_path):
    tenon.convert(write(tmp_path / "m.onnx", with_wild_names("Neg")), tmp_path / "m.tenon")
    model = tenon.Model(tmp_path / f"m{suffix}")
    assert model.inputs[0].name == SPELT.replace("?", "\udcff") + "x"
    assert tenon.Session(model).run({model.inputs[0].name: X["x"]})[0].tolist() == [[-1, -2, -3]]


def test_paths_with_spaces_other_scripts_and_capitals(tmp_path, rng):
    folder = tmp_path / "Meine Modelle (größer) 模型"
    weights = random(rng, (3, 512))
    model = onnx.load_from_string(make_model([node("MatMul", "x w")], X, constants={"w": weights}))
    folder.mkdir()
    onnx.save(
        model, folder / "é 1.ONNX", "protobuf", save_as_external_data=True, location="w é.BIN"
    )
    write(folder / "x=é.PB", numpy_helper.from_array(X["x"]).SerializeToString())
    cli("convert", folder / "é 1.ONNX", "-o", folder / "é 2.Tenon", "--cache-dir", folder / "c é")
    cli("run", folder / "é 2.Tenon", "--input", folder / "x=é.PB", "--output", folder / "ü 3")
    expected = X["x"] @ weights
    np.testing.assert_allclose(np.load(folder / "ü 3" / "output_0.npy"), expected, atol=1e-5)
    check((folder / "é 1.ONNX").rename(folder / os.fsdecode(b"latin \xe9")), X, [expected])


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-16", "\r\n"), ("utf-8", "\r"), ("utf-8-sig", " \r\n\r\n")]
)
def test_label_files_from_other_systems(encoding, line_end, tmp_path):
    model = write(
        tmp_path / "m.onnx", make_model([node("Identity", "c")], {}, constants={"c": X["x"]})
    )
    labels = write(
        tmp_path / "labels.txt", line_end.join(["élan", "猫", "grey cat"]).encode(encoding)
    )
    lines = cli("run", model, "--labels", labels).stdout.splitlines()[-3:]
    assert [line.split(maxsplit=2)[2] for line in lines] == ["grey cat", "猫", "élan"]


def saved_by(save) -> bytes:
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def vast_picture() -> bytes:
    small = saved_by(lambda file: Image.new("L", (1, 1)).save(file, "png"))
    header = b"IHDR" + struct.pack(">II", 30000, 30000) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (saved_by(lambda file: np.savez(file, **X)), "such as a .npz"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (vast_picture(), "30000x30000 pixels is too large"),
    ],
    ids=["npz", "pointer", "picture"],
)
def test_an_input_that_cannot_be_used_is_named_for_what_it_is(content, cause, tmp_path):
    assert cause in cli_error("run", MODEL, "--input", write(tmp_path / "input", content))


def test_a_killed_conversion_leaves_no_draft(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("the file system has no unnamed files")

    def die_on_writing():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    target = write(tmp_path / "model.tenon", b"old")
    cli("convert", MODEL, "-o", target, status=-signal.SIGXFSZ, preexec_fn=die_on_writing)
    assert (list(tmp_path.iterdir()), target.read_bytes()) == ([target], b"old")
