"""`tenon quantize`, against the formulas of QuantizeLinear and ONNX Runtime's quantiser."""

from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper
from PIL import Image

import tenon
from support.graphs import (
    make_graph,
    make_model,
    node,
    random,
    relative_error,
    run_onnxruntime,
    run_tenon,
)
from support.programs import DIGITS, cli, cli_error, cli_json, write
from support.tflite import compare, floats, options, run_litert
from support.tflite_programs import accumulate, with_variables


def rounded_weight(weight: np.ndarray, axis=0) -> np.ndarray:
    scale = np.abs(weight).max(axis, keepdims=True) / np.float32(127)
    return np.rint(weight / scale) * scale


def rounded_input(x: np.ndarray, low, high, most=255) -> np.ndarray:
    low, high = np.minimum(low, 0), np.maximum(high, 0)
    scale = ((np.float64(high) - low) / most).astype(np.float32)
    zero = np.rint(-low / scale)
    return ((np.clip(np.rint(x / scale) + zero, 0, most) - zero) * scale).astype(np.float32)


class Subject:
    """A model and a folder of samples for its input `x`."""

    def __init__(self, folder: Path, model: bytes, samples=()) -> None:
        self.model = model
        self.source = write(folder / "model.onnx", model)
        self.target = folder / "out.tenon"
        self.data = folder / "data"
        self.data.mkdir()
        for number, sample in enumerate(samples):
            np.save(self.data / f"{number}.npy", sample)
        self.call = ["quantize", self.source, "-o", self.target]
        if len(samples):
            self.call += ["--data", self.data]

    def quantize(self, *flags) -> dict:
        return cli_json(*self.call, *flags)

    def run(self, x: np.ndarray, **others) -> np.ndarray:
        return run_tenon(self.target, {"x": x, **others})[0]


def product(folder: Path, weight: np.ndarray, samples=()) -> Subject:
    x = np.zeros((1, len(weight)), np.float32)
    nodes = [node("MatMul", "x w")]
    model = make_model(nodes, {"x": x}, constants={"w": weight}, shapes={"x": ["n", len(weight)]})
    return Subject(folder, model, samples)


def residual_network(folder: Path, rng, count=6) -> Subject:
    samples = random(rng, (count, 1, 3, 12, 12))
    shapes = {"w1": (16, 3, 3, 3), "w2": (16, 16, 3, 3), "w3": (10, 16), "b": (16,)}
    nodes = [
        node("Conv", "x w1 b", "c1", pads=[1] * 4),
        node("Relu", "c1", "r1"),
        node("MaxPool", "r1", "p", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", "p w2 b", "c2", pads=[1] * 4),
        node("Add", "c2 p", "s"),
        node("Relu", "s", "r2"),
        node("GlobalAveragePool", "r2", "g"),
        node("Flatten", "g", "f"),
        node("Gemm", "f w3", transB=1),
    ]
    constants = {name: random(rng, shape) / 8 for name, shape in shapes.items()}
    return Subject(folder, make_model(nodes, {"x": samples[0]}, constants=constants), samples)


def test_int8_weights_and_their_report(tmp_path, rng):
    weight, x = random(rng, (70, 9)) * np.logspace(-3, 3, 9, dtype="f"), random(rng, (4, 70))
    subject = product(tmp_path, weight, [x])
    report = subject.quantize("--mode", "weights-int8")
    expected = x @ rounded_weight(weight)
    assert relative_error(subject.run(x), expected) < 1e-5
    [layer], [output] = report["layers"], report["outputs"]
    assert (layer["dtype"], layer["float_bytes"], layer["bytes"]) == ("int8", 2520, 630 + 36)
    assert layer["weight_error"] == pytest.approx(
        relative_error(rounded_weight(weight), weight), rel=1e-3
    )
    for error in layer["error"], output["error"]:
        assert error == pytest.approx(relative_error(expected, x @ weight), rel=1e-2)
    assert report["file_bytes"] == subject.target.stat().st_size


@pytest.mark.parametrize(("depth", "block"), [(128, 32), (75, 32), (20, 64)])
def test_int4_weights_are_no_worse_than_rounding_to_nearest(tmp_path, rng, depth, block):
    weight = random(rng, (depth, 7))
    subject = product(tmp_path, weight)
    [layer] = subject.quantize("--mode", "weights-int4", "--block-size", block)["layers"]
    stored = subject.run(np.eye(depth, dtype=np.float32))
    for first in range(0, depth, block):
        part, actual = weight[first : first + block], stored[first : first + block]
        nearest = rounded_input(part, part.min(0), part.max(0), 15)
        fitted = nearest * (nearest * part).sum(0) / (nearest * nearest).sum(0)
        np.testing.assert_allclose(actual, fitted, atol=1e-5)
    assert layer["weight_error"] == pytest.approx(relative_error(stored, weight), rel=1e-3)
    assert (layer["dtype"], layer["error"]) == ("uint4", None)
    assert "linear-weight-only" in {step.kernel for step in tenon.Model(subject.target).steps()}


def test_dynamic_rounds_each_input_by_its_own_range(tmp_path, rng):
    weight, bias, x = random(rng, (6, 40)), random(rng, (6,)), random(rng, (5, 40))
    nodes = [node("Gemm", "x w b", transB=1)]
    subject = Subject(tmp_path, make_model(nodes, {"x": x}, constants={"w": weight, "b": bias}))
    subject.quantize("--mode", "dynamic")
    for each in x, 100 * x + 30:
        expected = rounded_input(each, each.min(), each.max()) @ rounded_weight(weight.T) + bias
        assert relative_error(subject.run(each), expected) < 1e-5


def test_minmax_covers_all_the_samples(tmp_path, rng):
    weight, samples = random(rng, (24, 5)), random(rng, (3, 4, 24))
    subject = product(tmp_path, weight, samples)
    subject.quantize("--calibration", "minmax")
    x = 2 * random(rng, (9, 24))
    expected = rounded_input(x, samples.min(), samples.max()) @ rounded_weight(weight)
    assert relative_error(subject.run(x), expected) < 1e-5


def test_percentile_clips_both_ends(tmp_path, rng):
    sample = random(rng, (500, 4)) + np.float32(0.5)
    subject = product(tmp_path, np.eye(4, dtype=np.float32), [sample])
    subject.quantize("--calibration", "percentile", "--percentile", 95)
    ends = subject.run(np.float32([[-99, 99, 0, 0]]))[0, :2]
    np.testing.assert_allclose(ends, np.percentile(sample, [5, 95]), rtol=0.03)


def test_mse_comes_near_the_best_limit(tmp_path, rng):
    sample = np.abs(rng.laplace(size=(50000, 4))).astype(np.float32)
    subject = product(tmp_path, np.eye(4, dtype=np.float32), [sample])
    errors = [
        relative_error(rounded_input(sample, 0, sample.max() * share), sample)
        for share in np.linspace(1, 0.5, 26)
    ]
    assert subject.quantize()["outputs"][0]["error"] == pytest.approx(min(errors), rel=0.02)


def test_a_network_is_as_close_as_with_onnxruntime(tmp_path, rng):
    quantization = pytest.importorskip("onnxruntime.quantization")
    subject = residual_network(tmp_path, rng, 24)
    feeds = ({"x": np.load(file)} for file in subject.data.iterdir())

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    peer = tmp_path / "peer.onnx"
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        subject.source, peer, Reader(), per_channel=True, activation_type=unsigned
    )
    report = subject.quantize("--calibration", "minmax")
    assert [layer["op"] for layer in report["layers"]] == ["Conv", "Conv", "Gemm"]
    unseen = random(rng, (8, 1, 3, 12, 12))
    exact, theirs = (
        np.stack([run_onnxruntime(model, {"x": x})[0] for x in unseen])
        for model in (subject.model, peer.read_bytes())
    )
    ours = np.stack([subject.run(x) for x in unseen])
    assert 1e-4 < relative_error(ours, exact) <= relative_error(theirs, exact)


def test_a_static_network_runs_on_the_integer_kernels(tmp_path, rng):
    subject = residual_network(tmp_path, rng)
    subject.quantize()
    steps = [step for step in tenon.Model(subject.target).steps() if step.op != "Raster"]
    products = [
        step.kernel for step in steps if step.op in ("Conv", "Linear", "MatMul", "Subgraph")
    ]
    assert products == ["integer-conv", "integer-conv-add", "integer-linear"]
    assert {step.dtype for step in steps[:-1]} == {"uint8"}
    assert "reference" not in {step.backend for step in steps}


def float32_part(arrays: dict, *names: str) -> dict:
    return {name: np.asarray(arrays[name], np.float32) for name in names}


def convolutions(folder: Path, nodes, constants, samples, **keywords) -> Subject:
    constants = float32_part(constants, *constants)
    model = make_model(nodes, {"x": samples[0]}, constants=constants, **keywords)
    return Subject(folder, model, samples)


@pytest.mark.parametrize("groups", [1, 2])
def test_a_large_channel_leaves_the_others_their_steps(tmp_path, rng, groups):
    sizes = np.where(np.arange(32) == 21, 60, 1).reshape(-1, 1, 1, 1)
    constants = {"w1": random(rng, (32, 4, 1, 1)) * sizes, "b": sizes.ravel()}
    constants["w2"] = random(rng, (8, 32 // groups, 3, 3))
    constants["w2"][-8 // groups :, 21 % (32 // groups)] /= 60
    nodes = [
        node("Conv", "x w1 b", "c"),
        node("Relu", "c", "r"),
        node("MaxPool", "r", "p", kernel_shape=[2, 2]),
        node("Conv", "p w2", group=groups),
    ]
    samples = random(rng, (4, 1, 4, 9, 9))
    subject = convolutions(tmp_path, nodes, constants, samples)
    [exact] = run_onnxruntime(subject.model, {"x": samples[0]})
    subject.quantize("--keep", "w[12]")
    assert relative_error(subject.run(samples[0]), exact) < 1e-5
    # Rounding that one value in its own range, and nothing else, would lose far more.
    first = make_model(nodes[:3], {"x": samples[0]}, constants=float32_part(constants, "w1", "b"))
    [pooled] = run_onnxruntime(first, {"x": samples[0]})
    last = make_model(nodes[3:], {"p": pooled}, constants=float32_part(constants, "w2"))
    [coarse] = run_onnxruntime(last, {"p": rounded_input(pooled, 0, pooled.max())})
    subject.quantize()
    assert relative_error(subject.run(samples[0]), exact) < relative_error(coarse, exact) / 3


def test_a_channel_that_is_also_an_output_keeps_its_size(tmp_path, rng):
    constants = {"w1": random(rng, (32, 4, 1, 1)), "w2": random(rng, (8, 32, 1, 1))}
    constants["w1"][3] *= 60
    nodes = [node("Conv", "x w1", "c"), node("Relu", "c", "r"), node("Conv", "r w2")]
    samples = random(rng, (2, 1, 4, 9, 9))
    subject = convolutions(tmp_path, nodes, constants, samples, outputs=["r", "y"])
    subject.quantize()
    exact = run_onnxruntime(subject.model, {"x": samples[0]})[0]
    assert relative_error(subject.run(samples[0]), exact) < 0.03


@pytest.mark.parametrize("groups", [1, 4])
def test_rounded_weights_leave_the_mean_as_it_was(tmp_path, rng, groups):
    """The samples are whole numbers up to 255, so only the weights lose anything."""
    weight = random(rng, (8, 16 // groups, 1, 1))
    samples = np.float32(rng.integers(0, 16, (3, 1, 16, 6, 6)) + 16 * np.arange(16)[:, None, None])
    subject = convolutions(tmp_path, [node("Conv", "x w", group=groups)], {"w": weight}, samples)
    subject.quantize("--calibration", "minmax")
    losses = [subject.run(x) - run_onnxruntime(subject.model, {"x": x})[0] for x in samples]
    assert np.std(losses) > 1e-2
    np.testing.assert_allclose(np.mean(losses, (0, 1, 3, 4)), 0, atol=1e-3)


def test_a_term_spends_no_steps_on_what_a_relu_hides(tmp_path, rng):
    identity = np.eye(4).reshape(4, 4, 1, 1)
    constants = {"w1": identity, "b": [-500, 0, 0, 0], "w2": identity}
    nodes = [
        node("Conv", "x w1 b", "c"),
        node("Add", "c x", "s"),
        node("Relu", "s", "r"),
        node("Conv", "r w2"),
    ]
    samples = random(rng, (2, 1, 4, 9, 9))
    subject = convolutions(tmp_path, nodes, constants, samples)
    subject.quantize("--calibration", "minmax")
    [exact] = run_onnxruntime(subject.model, {"x": samples[0]})
    assert relative_error(subject.run(samples[0]), exact) < 0.02


def test_layers_are_kept_by_name_and_by_error(tmp_path, rng):
    subject = residual_network(tmp_path, rng)

    def kept(*flags) -> list[bool]:
        return [layer["dtype"] == "float32" for layer in subject.quantize(*flags)["layers"]]

    errors = [layer["error"] for layer in subject.quantize()["layers"]]
    assert kept("--keep-worst", 1) == [error == max(errors) for error in errors]
    assert kept("--keep", "w2") == [False, True, False]
    assert kept("--keep", "w[13]") == [True, False, True]
    assert subject.quantize("--keep", "w1", "--keep-worst", 9)["outputs"][0]["error"] < 1e-6


def test_a_tied_table_is_stored_once(tmp_path, rng):
    table, x = random(rng, (512, 64)), np.array([3, 511, 0])
    nodes = [node("Gather", "w x", "rows"), node("Gemm", "rows w", transB=1)]
    subject = Subject(tmp_path, make_model(nodes, {"x": x}, constants={"w": table}))
    assert subject.quantize("--mode", "weights-int8")["file_bytes"] < 1.3 * table.size
    rounded = rounded_weight(table, 1)
    assert relative_error(subject.run(x), rounded[x] @ rounded.T) < 1e-5


def test_branches_get_weights_and_folders_give_several_inputs(tmp_path, rng):
    weight, x = random(rng, (16, 16)), random(rng, (2, 16))
    branches = {
        "then_branch": make_graph([node("MatMul", "x w", "a")], {}),
        "else_branch": make_graph([node("Neg", "x", "b")], {}),
    }
    inputs = {"x": x, "c": np.array(True)}
    model = make_model([node("If", "c", **branches)], inputs, constants={"w": weight})
    subject = Subject(tmp_path, model)
    for number, array in enumerate(inputs.values()):
        tensor = numpy_helper.from_array(array).SerializeToString()
        write(subject.data / "test_data_set_0" / f"input_{number}.pb", tensor)
    (subject.data / "named").mkdir()
    np.save(subject.data / "named" / "x.npy", x)
    assert 'no file for input "c"' in cli_error(*subject.call, "--data", subject.data)
    np.save(subject.data / "named" / "c.npy", inputs["c"])
    assert "reading samples: 2 done" in cli(*subject.call, "--data", subject.data).stderr
    assert relative_error(subject.run(**inputs), x @ rounded_weight(weight)) < 1e-5


def test_a_models_own_state_goes_from_sample_to_sample(tmp_path):
    model = with_variables()
    total = accumulate(model.main, floats(3))
    table = options("FullyConnected")
    model.finish(*model.main.op("FULLY_CONNECTED", total, floats(4, 3).const, None, options=table))
    [x] = model.main.examples
    subject = Subject(tmp_path, bytes(model), [x] * 6)
    [output] = subject.quantize()["outputs"]
    assert 0 < output["error"] < 0.02
    expected = run_litert(model, runs=6)
    compare(tenon.Model(subject.target), [x], expected, 0.02 * np.abs(expected).max())


def test_pictures_take_the_image_flags(tmp_path):
    (tmp_path / "data").mkdir()
    Image.open(DIGITS / "sample.png").save(tmp_path / "data" / "one.PNG")
    call = "quantize", DIGITS / "digits.onnx", "-o", tmp_path / "out.tenon"
    call += "--data", tmp_path / "data"
    usual, shifted = cli_json(*call), cli_json(*call, "--mean", "0.5")
    assert 0 < usual["outputs"][0]["error"] < 0.05
    assert usual["layers"][0]["error"] != shifted["layers"][0]["error"]
    assert "result error" in cli(*call).stdout


def test_python_writes_the_same_file(tmp_path, rng):
    subject = residual_network(tmp_path, rng)
    report = subject.quantize("--keep", "w1")
    samples = [{"x": np.load(file)} for file in sorted(subject.data.iterdir())]
    target, stages = tmp_path / "python.tenon", []
    ours = tenon.quantize(
        subject.source, target, samples, keep="w1", on_stage=lambda *stage: stages.append(stage)
    )
    assert target.read_bytes() == subject.target.read_bytes()
    assert ours["layers"] == report["layers"]
    assert ("calibrating", 6, 6) in stages
    with pytest.raises(tenon.Error, match="needs samples"):
        tenon.quantize(subject.source, target)


def test_an_interrupt_stops_python_and_writes_nothing(tmp_path, rng):
    subject = product(tmp_path, random(rng, (4, 4)))

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tenon.quantize(subject.source, subject.target, mode="dynamic", on_stage=interrupt)
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "data"}


def test_zeros_stay_zeros(tmp_path):
    x = np.zeros((2, 8), np.float32)
    subject = product(tmp_path, np.zeros((8, 3), np.float32), [x])
    assert subject.quantize()["outputs"][0]["error"] == 0
    np.testing.assert_array_equal(subject.run(x + 1), np.zeros((2, 3)))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "missing --data"),
        (["--mode", "int3"], "mode takes static or dynamic"),
        (["--mode", "dynamic", "--block-size", "32"], "needs --mode weights-int4"),
        (["--mode", "weights-int4", "--block-size", "33"], "a power of two"),
        (["--mode", "dynamic", "--keep", "nobody"], 'no layer matches "nobody"'),
    ],
)
def test_wrong_calls(tmp_path, rng, flags, message):
    subject = product(tmp_path, random(rng, (4, 4)))
    assert message in cli_error(*subject.call, *flags, status=2)
    assert not subject.target.exists()


def test_bad_data_and_models_leave_files_alone(tmp_path, rng):
    subject = product(tmp_path, random(rng, (4, 4)), [np.full((1, 4), np.nan, np.float32)])
    write(subject.target, b"old")
    assert 'sample 0: "x" holds NaN' in cli_error(*subject.call)
    np.save(subject.data / "0.npy", np.zeros((1, 5), np.float32))
    assert "0.npy" in cli_error(*subject.call)
    (subject.data / "0.npy").unlink()
    assert "holds no .npy" in cli_error(*subject.call)
    assert subject.target.read_bytes() == b"old"

    dynamic = "quantize", "--mode", "dynamic", "-o"
    refusal = cli_error(*dynamic, tmp_path / "absent" / "out.tenon", subject.source)
    assert "cannot be written" in refusal and "rounding weights" not in refusal
    assert "is the float model" in cli_error(*dynamic, subject.source, subject.source, status=2)
    cli(*dynamic, subject.target, subject.source)
    assert "float32 weight" in cli_error(*dynamic, tmp_path / "again.tenon", subject.target)
