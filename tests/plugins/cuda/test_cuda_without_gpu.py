"""What the cuda plugin compiles, launches and reports, on a driver that computes nothing."""

import json
import os
import re
from pathlib import Path

import pytest

from support.cuda_cases import CHANNELS_LAST, MOVES, POINTWISE, TILING
from support.dense import DTYPES, Graph, conv, matmul, norm
from support.graphs import node, random
from support.node_cases import SAMPLE, named
from support.programs import BUILD, DIGITS, cli, cli_error, run_python, write

STUB = BUILD / "test-plugins" / "stub-driver"
ON_CUDA = ("--backends", "cuda", "--strict")

pytestmark = pytest.mark.skipif(not STUB.exists(), reason="the cuda plugin is not built")


@pytest.fixture(autouse=True)
def stub_driver(monkeypatch, tmp_path):
    paths = [str(STUB), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(paths))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def events(*arguments) -> list[str]:
    return re.findall(r"^stub: (\w+)", cli(*arguments).stderr, re.MULTILINE)


def launches(case, rng, tmp_path, *flags) -> list[str]:
    model = write(tmp_path / "model.onnx", case.make(rng, "float16")[0])
    return events("run", model, "--generate", *ON_CUDA, *flags)


@pytest.mark.parametrize("name", [*MOVES, *POINTWISE])
def test_each_graph_gets_its_kernels(rng, tmp_path, name):
    case = {**MOVES, **POINTWISE}[name]
    assert launches(case, rng, tmp_path) == case.launches


@pytest.mark.parametrize("name", ["pad by one", "odd matrix", "concat alike", "rows"])
def test_kernels_compile_with_indices_of_64_bits(rng, tmp_path, name):
    case = {**MOVES, **POINTWISE}[name]
    assert launches(case, rng, tmp_path, "--option", "cuda.indices=64") == case.launches


@pytest.mark.parametrize(
    ("name", "kernel"),
    [("average", "pool_channels"), ("linear", "resize")],
)
def test_channels_last_kernels_compile(rng, tmp_path, name, kernel):
    seen = launches(CHANNELS_LAST[name][1], rng, tmp_path, "--option", f"cuda.algorithm={TILING}")
    assert seen[1:4] == ["tile_product", kernel, "tile_product"]


@pytest.mark.parametrize("case", named(SAMPLE), ids=SAMPLE)
def test_shared_kernels_compile(case):
    inputs = sorted((case / "test_data_set_0").glob("input_*.pb"))
    assert events("run", case / "model.onnx", *(f"--input={each}" for each in inputs), *ON_CUDA)


def dense_launches(graph: Graph, tmp_path, *options, dtype="float16") -> list[str]:
    model, inputs = graph.model(DTYPES[dtype])
    flags = [f"--option=cuda.{option}" for option in options]
    flags += [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in inputs.items()]
    return events("run", write(tmp_path / "model.onnx", model), "--generate", *ON_CUDA, *flags)


@pytest.mark.parametrize("option", ["algorithm=64x32/8/4", "algorithm=128x96/3/1", "indices=64"])
def test_a_product_and_its_epilogue_are_one_kernel(rng, tmp_path, option):
    graph = matmul(rng, (3, 5, 256), (256, 96), "bias_gelu")
    assert dense_launches(graph, tmp_path, option) == ["tile_product"]


@pytest.mark.parametrize("option", ["algorithm=portable", "recipe=32x32x16/4x4/1"])
def test_the_portable_product_can_be_asked_for(rng, tmp_path, option):
    assert dense_launches(matmul(rng, (8, 8), (8, 8)), tmp_path, option) == ["product"]


@pytest.mark.parametrize(("is_constant", "kernel"), [(True, "tile_product"), (False, "product")])
def test_a_named_algorithm_gets_each_convolution_that_can_follow_it(
    rng, tmp_path, is_constant, kernel
):
    """This one is too small to be worth two changes of format."""
    graph = conv(rng, (1, 8, 5, 5), (8, 8, 3, 3))
    if not is_constant:
        graph = Graph(graph.nodes, graph.inputs | graph.constants)
    assert "tile_product" not in dense_launches(graph, tmp_path)
    assert kernel in dense_launches(graph, tmp_path, f"algorithm={TILING}")


def test_convolutions_stay_in_channels_last(rng, tmp_path):
    stem = conv(rng, (1, 3, 32, 32), (16, 3, 3, 3), strides=[2, 2])
    layers = [node("Conv", "p d", "q", group=16), node("Conv", "q e", "r"), node("Relu", "r", "s")]
    nodes = [*stem.nodes, *layers, node("GlobalMaxPool", "s")]
    constants = {"d": random(rng, (16, 1, 3, 3)), "e": random(rng, (8, 16, 1, 1)), **stem.constants}
    expected = ["pad_image", "tile_product", "depthwise", "tile_product", "pool_images"]
    assert dense_launches(Graph(nodes, stem.inputs, constants), tmp_path) == expected


def test_attention_is_one_kernel_after_its_mask_is_made(rng, tmp_path):
    inputs = {"x": random(rng, (2, 9, 32)), "mask": random(rng, (2, 1, 9, 9), bool)}
    nodes = [node("Attention", "x x x mask", q_num_heads=2, kv_num_heads=2)]
    graph = Graph(nodes, inputs, model_options={"opset": 23})
    assert dense_launches(graph, tmp_path) == ["elementwise", "attention"]


def test_a_residual_is_added_by_its_norm(rng, tmp_path):
    before = [node("Add", "x r", "s")]
    graph = norm(rng, "LayerNormalization", (4, 512), before, r=random(rng, (4, 1)))
    assert dense_launches(graph, tmp_path) == ["rows"]


def test_what_a_library_leaves_of_an_epilogue_is_a_kernel(rng, tmp_path):
    """A product of no depth needs no library, which would need a GPU."""
    graph = matmul(rng, (3, 0), (0, 8), "bias_gelu", is_constant=False)
    assert dense_launches(graph, tmp_path, "algorithm=library:0", dtype="float32") == ["finish"]


@pytest.mark.parametrize("name", ["fastest", "128x64/3", "32x64/3/1", "128x256/9/1", "patch3x3"])
def test_a_wrong_algorithm_is_named(rng, tmp_path, name):
    model = write(tmp_path / "model.onnx", matmul(rng, (8, 8), (8, 8)).model(DTYPES["float16"])[0])
    message = cli_error("explain", model, *ON_CUDA, f"--option=cuda.algorithm={name}", status=2)
    assert f'cuda.algorithm is "{name}"' in message


def bench_digits(*flags) -> list[str]:
    return events("bench", DIGITS / "digits.onnx", "--runs", 5, *ON_CUDA, *flags)


def test_from_its_second_run_a_model_is_one_launch():
    seen = bench_digits()
    assert seen.count("captured") == 1
    later = seen[seen.index("captured") + 1 :]
    assert len(later) >= 5
    assert set(later) == {"graph"}
    assert "graph" not in bench_digits("--option", "cuda.graphs=false")


def test_a_second_process_compiles_nothing():
    command = ("run", DIGITS / "digits.onnx", "--generate", "--verbose", *ON_CUDA)
    assert "compiled the kernel" in cli(*command).stderr
    second = cli(*command, env={**os.environ, "LD_DEBUG": "files"}).stderr
    assert "compiled" not in second
    assert not re.search("calling init: .*libnvrtc", second)


def test_a_prepared_file_has_every_binary_that_the_threads_were_making(rng, tmp_path):
    graph = Graph([node("Neg", "x", "n"), node("Transpose", "n")], {"x": random(rng, (3, 4))})
    model, prepared = write(tmp_path / "m.onnx", graph.model()[0]), tmp_path / "m.tenon"
    flags = (*ON_CUDA, "--threads", 2)
    cli("convert", model, "-o", prepared, "--prepare", *flags)
    elsewhere = ("--cache-dir", tmp_path / "empty")
    log = cli("run", prepared, "--generate", "--verbose", *flags, *elsewhere).stderr
    assert "loaded the stored kernel" in log
    assert "compiled" not in log


def test_the_threads_that_compile_take_no_signal_and_survive_exit():
    code = """import ctypes, os, pathlib, signal, time, tenon
model = tenon.Model(sys.argv[1], backends="cuda", threads=2)
before = set(os.listdir("/proc/self/task"))
model.steps()
threads = set(os.listdir("/proc/self/task")) - before
assert threads
time.sleep(0.02)
for thread in threads:
    status = pathlib.Path(f"/proc/self/task/{thread}/status").read_text()
    assert int(status.split("SigBlk:")[1].split()[0], 16) >> signal.SIGINT - 1 & 1
assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == set()
ctypes.CDLL(None).exit(0)"""
    assert run_python(code, DIGITS / "digits.onnx").stderr == b""


def reason_for_no_start() -> str:
    report = json.loads(cli("plugins", "--json").stdout)
    assert "cuda" not in [backend["name"] for backend in report["backends"]]
    [reason] = [each["reason"] for each in report["skipped"] if "cuda" in each["reason"]]
    assert reason.split(": ", 1)[1] in cli_error("explain", DIGITS / "digits.onnx", *ON_CUDA)
    return reason


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("STUB_CUDA_VERSION", "11040", r"runs CUDA 11\.4 at most, and this plugin needs .* 1\d\.0"),
        ("STUB_CUDA_DEVICES", "0", "finds no GPU"),
    ],
)
def test_a_driver_that_will_not_do_is_named(monkeypatch, variable, value, reason):
    monkeypatch.setenv(variable, value)
    assert re.search(reason, reason_for_no_start())


@pytest.mark.skipif(Path("/proc/driver/nvidia").exists(), reason="a driver is installed")
def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH")
    assert "libcuda.so.1 was not found" in reason_for_no_start()


@pytest.mark.parametrize(
    ("option", "message"),
    [("device=2", "matches no device; there are 0: Stub"), ("tf32=yes", "must be true or false")],
)
def test_a_wrong_option_is_named(option, message):
    flags = (*ON_CUDA, "--option", f"cuda.{option}")
    status = 1 if "device" in option else 2
    assert message in cli_error("explain", DIGITS / "digits.onnx", *flags, status=status)
