"""What survives in a .tenon file, and how one is written."""

import os
import resource
import signal
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from support.graphs import assert_close, make_model, node, random, run_reference, run_tenon
from support.networks import Network
from support.programs import DIGITS, EXAMPLES, cli, cli_error, write
from support.random_graphs import FLAVOURS, generate
from support.tenon_files import (
    Loaded,
    convert,
    edit_section,
    named,
    overwrite,
    section,
    section_extent,
)

X = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)
RELU = make_model([node("Relu", "x")], {"x": X})


def stored_ops(path: Path) -> list[str]:
    return [each["op"] for each in section(path)["graph"]["nodes"]]


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("flavour", FLAVOURS)
def test_a_random_graph_keeps_its_ports_and_results(flavour, seed, tmp_path):
    case = generate(flavour, seed)
    path = convert(case.model, tmp_path, prepare=seed % 2 == 0, simplify=seed % 3 != 0, threads=1)
    original = tenon.Model(case.model, threads=1)
    saved = tenon.Model(path.read_bytes() if seed % 5 == 0 else path, threads=1)
    assert saved.inputs == original.inputs
    assert [(port.name, port.dtype) for port in saved.outputs] == [
        (port.name, port.dtype) for port in original.outputs
    ]
    for feed in case.feeds:
        expected = tenon.Session(original).run(feed)
        scale = max(float(np.abs(output).max(initial=1)) for output in expected)
        assert_close(tenon.Session(saved).run(feed), expected, atol=1e-5 * scale)


def test_a_file_of_version_1_still_opens():
    """Never make this file again: it stands for those that users have. Its source was

    (float[rows, 2] x, int64 trips, bool flip) => (y, bits) {
        h = Softplus(MatMul(x, [[1, 2], [3, -4]]))
        sum = Loop(trips, , h) { carried + h }
        y = If(flip) { Transpose(sum) } else { LeakyRelu<alpha = 0.5>(-sum) }
        bits = BitShift<direction = "LEFT">(Cast<to = uint8>(trips), 2)
    }
    """
    model = tenon.Model(Path(__file__).with_name("version_1.tenon"))
    assert model.inputs[0].shape == ("rows", 2)
    assert model.metadata["licence"] == "CC0"
    x = X.reshape(3, 2)
    total = 3 * np.logaddexp(0, x @ np.float32([[1, 2], [3, -4]]))
    for flip, y in [(True, total.T), (False, -total / 2)]:
        actual = tenon.Session(model).run({"x": x, "trips": np.array(2), "flip": np.array(flip)})
        assert_close(actual, [y, np.array(8, np.uint8)])


def test_names_hints_and_metadata_survive_twice(tmp_path):
    inputs = {"x": X, "mask": X}
    shapes = {"x": ["batch", 3], "mask": ["batch", None]}
    proto = onnx.load_from_string(make_model([node("Add", "x mask")], inputs, shapes=shapes))
    proto.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 1, ["batch", 3]))
    onnx.helper.set_model_props(proto, {"author": "Åsa", "empty": ""})
    hints = {"x": (7, 3), "mask": (7, 1)}
    original = tenon.Model(proto.SerializeToString(), shape=hints)
    path = convert(proto.SerializeToString(), tmp_path, shape=hints)
    first = path.read_bytes()
    tenon.convert(path, path)
    assert path.read_bytes() == first

    saved = tenon.Model(path)
    assert (saved.inputs, saved.outputs) == (original.inputs, original.outputs)
    assert saved.metadata == original.metadata
    assert (saved.outputs[0].shape, saved.metadata["author"]) == (("batch", 3), "Åsa")
    other = tenon.Model(path, shape={"x": (9, 3)})
    assert [port.hint_shape for port in other.inputs] == [(9, 3), (9, 64)]


def test_a_custom_op_needs_its_plugin(tmp_path):
    threshold = onnx.helper.make_node("Threshold", ["x"], ["y"], domain="com.example", level=1.5)
    path = convert(make_model([threshold], {"x": X}), tmp_path, plugin_dir=EXAMPLES)
    assert_close(Loaded(path, plugin_dir=EXAMPLES).run({"x": X}), [np.where(X > 1.5, X, 0)])
    with pytest.raises(tenon.Error, match=r"com\.example::Threshold, which needs its plugin"):
        tenon.Model(path)


def test_only_values_that_were_saved_can_be_tapped(rng, tmp_path):
    net = Network(rng)
    conv = net.conv(net.input((1, 3, 5, 5)), 3, 4)
    statistics = [net.constant(rng.uniform(0.5, 2, 4)) for _ in range(4)]
    norm = net.add("BatchNormalization", conv, *statistics)
    net.add("Relu", norm)

    def assert_taps(path, name, **options):
        actual = Loaded(path, **options).run(net.inputs)
        assert_close(actual, run_tenon(net.model(), net.inputs, tap=name))

    path = convert(net.model(), tmp_path)
    assert stored_ops(path) == ["Conv", "Relu"]
    assert_taps(path, norm, tap=norm)
    with pytest.raises(tenon.Error, match="if simplifying removed it"):
        tenon.Model(path, tap=conv)
    assert_taps(convert(net.model(), tmp_path, tap=conv), conv)

    path = convert(net.model(), tmp_path, simplify=False)
    assert stored_ops(path) == ["Conv", "BatchNormalization", "Relu"]
    assert_taps(path, conv, tap=conv)
    assert [step.sources for step in tenon.Model(path).steps()] == [
        step.sources for step in tenon.Model(net.model()).steps()
    ]


def quantised_product(rng) -> tuple[bytes, dict]:
    inputs = {"x": random(rng, (2, 64))}
    constants = {"q": random(rng, (32, 64), np.int8), "scale": np.float32(0.25)}
    nodes = [node("DequantizeLinear", "q scale", "w"), node("Transpose", "w", "t")]
    return make_model([*nodes, node("MatMul", "x t")], inputs, constants=constants), inputs


def test_quantised_weights_stay_quantised_until_the_load(rng, tmp_path):
    model, inputs = quantised_product(rng)
    path = convert(model, tmp_path)
    assert stored_ops(path)[0] == "DequantizeLinear"
    assert path.stat().st_size < 2 * 32 * 64
    loaded = Loaded(path)
    assert [step.op for step in loaded.model.steps()] == ["Linear"]
    assert_close(loaded.run(inputs), run_reference(model, inputs))


def test_a_constant_may_be_of_a_narrow_type(rng, tmp_path):
    def make_int4(tables):
        named(tables["values"], "q")["tensor"]["dtype"] = onnx.TensorProto.INT4

    path = convert(quantised_product(rng)[0], tmp_path)
    edit_section(path, "graph", make_int4)
    again = tmp_path / "again.tenon"
    tenon.convert(path, again)
    held = []
    for file in (path, again):
        tensor = named(section(file)["values"], "q")["tensor"]
        held.append((tensor["dtype"], file.read_bytes()[tensor["offset"] :][: 32 * 64 // 2]))
    assert held[0] == held[1]
    assert section_extent(again, "graph")[0] < 32 * 64


def test_weights_past_2_gib(tmp_path):
    """The original's weights are a sparse file, and zeros stay holes."""
    rows, width = 2**19 + 8, 1024
    last = np.arange(width, dtype=np.float32)
    data = write(tmp_path / "table.bin", b"")
    overwrite(data, (rows - 1) * width * 4, last.tobytes())
    weights = np.eye(width, 8, dtype=np.float32)[::-1] * 2
    inputs = {"ids": np.array([rows - 1, 5])}
    nodes = [node("Gather", "table ids", "row"), node("MatMul", "row w")]
    proto = onnx.load_from_string(make_model(nodes, inputs, constants={"w": weights}))
    table = proto.graph.initializer.add(name="table", data_type=1, dims=[rows, width])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value=data.name)

    path = convert(proto.SerializeToString(), tmp_path, prepare=True)
    data.unlink()
    assert named(section(path)["values"], "w")["tensor"]["offset"] > 2**31
    loaded = Loaded(path)
    assert "1 of 1 packed weights" in loaded.log
    assert_close(loaded.run(inputs), [np.stack([last, 0 * last]) @ weights])
    path.unlink()


def test_a_model_that_is_in_use_outlives_its_file(rng, tmp_path):
    models = [
        make_model([node("Add", "x w")], {"x": X}, constants={"w": random(rng, X.shape)})
        for _ in range(2)
    ]
    old = Loaded(convert(models[0], tmp_path))
    new = Loaded(convert(models[1], tmp_path))
    for loaded, model in zip((old, new), models, strict=True):
        assert_close(loaded.run({"x": X}), run_reference(model, {"x": X}))


@pytest.mark.parametrize("share", [0.1, 0.75])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(share, rng, tmp_path):
    """The disk fills among the original weights, or among the packed ones."""
    inputs, weights = {"x": random(rng, (1, 1024))}, {"w": random(rng, (1024, 1024))}
    model = make_model([node("MatMul", "x w")], inputs, constants=weights)
    source = write(tmp_path / "model.onnx", model)
    target = write(tmp_path / "out" / "model.tenon", b"old")

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * 2 * len(model)),) * 2)

    message = cli_error("convert", source, "-o", target, "--prepare", preexec_fn=limit_files)
    assert f"{target} cannot be written: File too large" in message
    assert (list(target.parent.iterdir()), target.read_bytes()) == ([target], b"old")


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_replaced_file_keeps_its_permissions(mode, tmp_path):
    path = convert((DIGITS / "digits.onnx").read_bytes(), tmp_path)
    path.chmod(mode)
    tenon.convert(path, path, prepare=True)
    assert path.stat().st_mode & 0o777 == mode


def test_only_a_regular_file_is_replaced(tmp_path):
    source = write(tmp_path / "model.onnx", RELU)
    os.mkfifo(tmp_path / "pipe")
    for target, cause in [
        (source, "is the original model"),
        (tmp_path, "it is a folder"),
        (tmp_path / "pipe", "it is not a regular file"),
        (tmp_path / "absent" / "model.tenon", "No such file or directory"),
        ("", "has no name"),
    ]:
        with pytest.raises(tenon.Error, match=cause):
            tenon.convert(source, target)
    assert (sorted(os.listdir(tmp_path)), source.read_bytes()) == (["model.onnx", "pipe"], RELU)


def test_the_command(tmp_path):
    source, target = DIGITS / "digits.onnx", tmp_path / "digits.tenon"
    assert str(target) in cli("convert", source, "-o", target, "--prepare", umask=0o027).stdout
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    picture = ["--input", DIGITS / "sample.png"]
    assert cli("run", target, *picture).stdout == cli("run", source, *picture).stdout
    assert "missing --output" in cli_error("convert", source, status=2)
    assert "--prepare" in cli_error("convert", source, "-o", target, "--tune", "fast", status=2)
