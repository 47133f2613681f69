"""The OpenCL backend's frame: devices, transfers, sessions, timers, the cache, and its errors."""

import ctypes
import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from support.graphs import assert_close, check, make_graph, make_model, node, random
from support.programs import CHECKOUT, PROGRAM, cli, cli_error, write

ON_OPENCL = {"backends": "opencl", "strict": True, "threads": 1}
X = np.arange(-3, 3, dtype=np.float32)
NEGATE = make_model([node("Neg", "x")], {"x": X}, shapes={"x": ["n"]})

# Checks the model in a process of its own, which has no programs in memory, and prints the log.
SECOND_PROCESS = """
import sys, numpy as np, tenon
x = np.arange(-3, 3, dtype=np.float32)
options = {"backends": "opencl", "strict": True, "log": lambda _, text: print(text)}
model = tenon.Model(sys.stdin.buffer.read(), cache_dir=sys.argv[1], **options)
assert (tenon.Session(model).run({"x": x})[0] == -x).all()
del model
"""


def log_of_another_process(cache_dir) -> str:
    return subprocess.run(
        [sys.executable, "-c", SECOND_PROCESS, cache_dir],
        input=NEGATE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": str(CHECKOUT / "host" / "python")},
        timeout=120,
        check=True,
    ).stdout.decode()


def test_a_device_is_chosen_by_index_or_by_part_of_its_name(opencl_devices):
    for choice in ("0", opencl_devices[4:12].swapcase()):
        check(NEGATE, {"x": X}, [-X], option=f"opencl.device={choice}", **ON_OPENCL)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("device=99", "matches no device; there are 0: "),
        ("device=abacus", "matches no device; there are 0: "),
        ("transfers=post", "must be mapped or staged"),
    ],
)
def test_a_wrong_option_is_named(option, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(NEGATE, option=f"opencl.{option}", **ON_OPENCL)


def test_without_a_platform_only_opencl_fails(tmp_path):
    model = write(tmp_path / "model.onnx", NEGATE)
    environment = {**os.environ, "OCL_ICD_VENDORS": str(tmp_path)}
    environment.pop("OCL_ICD_FILENAMES", None)
    message = cli_error("explain", model, "--backends", "opencl", env=environment)
    assert "there is no OpenCL platform" in message
    assert "cpu" in cli("explain", model, env=environment).stdout


@pytest.mark.parametrize("transfers", ["mapped", "staged"])
def test_copies_of_every_size_arrive(rng, transfers):
    """From less than one piece of the staging buffer to more than all of it."""
    model = tenon.Model(NEGATE, option=f"opencl.transfers={transfers}", **ON_OPENCL)
    session = tenon.Session(model)
    for count in (1, 200_001, 1_500_001, 2_500_001, 7):
        x = random(rng, (count,))
        np.testing.assert_array_equal(session.run({"x": x})[0], -x)


def test_an_upload_sees_what_the_download_before_it_brought(rng):
    """Values cross the edge of a branch in host memory, with no kernel there to wait for them."""
    branch = make_graph([node("Neg", "t", "inner")], {})
    nodes = [
        node("Neg", "x", "t"),
        node("If", "flag", "u", then_branch=branch, else_branch=branch),
        node("Neg", "u"),
    ]
    model = make_model(nodes, {"x": X, "flag": np.array(True)})
    session = tenon.Session(tenon.Model(model, option="opencl.transfers=staged", **ON_OPENCL))
    for _ in range(3):
        x = random(rng, X.shape)
        assert_close(session.run({"x": x, "flag": np.array(True)}), [-x])


def test_a_step_is_timed_by_the_device():
    seconds = {}
    session = tenon.Session(tenon.Model(NEGATE, **ON_OPENCL))
    session.set_callbacks(after=lambda event: seconds.update({event.op: event.seconds}))
    assert_close(session.run({"x": X}), [-X])
    assert 0 < seconds["Elementwise"] < 60


def test_changing_shapes_compiles_nothing_new(rng):
    lines = []
    nodes = [node("Softmax", "x", "t"), node("Transpose", "t")]
    model = make_model(nodes, {"x": X[None]}, shapes={"x": ["rows", "columns"]})
    session = tenon.Session(tenon.Model(model, log=lambda _, text: lines.append(text), **ON_OPENCL))
    session.run({"x": random(rng, (2, 3))})
    lines.clear()
    for size in range(2, 40):
        session.run({"x": random(rng, (size, 50 - size))})
    assert not any("compiled" in line for line in lines)


def test_a_second_process_compiles_nothing(tmp_path):
    assert "compiled the kernel" in log_of_another_process(tmp_path)
    log = log_of_another_process(tmp_path)
    assert "loaded the stored kernel" in log
    assert "compiled" not in log


def test_a_program_from_memory_reaches_a_new_cache_folder(tmp_path):
    check(NEGATE, {"x": X}, [-X], **ON_OPENCL)
    check(NEGATE, {"x": X}, [-X], cache_dir=tmp_path, **ON_OPENCL)
    assert "compiled" not in log_of_another_process(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[: len(data) // 2] + b"altered" + data[len(data) // 2 + 7 :],
        lambda data: b"<html>" * 50,
    ],
    ids=["truncated", "altered", "foreign"],
)
def test_a_damaged_cache_is_rebuilt(tmp_path, damage):
    check(NEGATE, {"x": X}, [-X], cache_dir=tmp_path, **ON_OPENCL)
    [file] = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert "compiled the kernel" in log_of_another_process(tmp_path)
    assert "compiled" not in log_of_another_process(tmp_path)


def test_a_binary_that_the_driver_rejects_is_rebuilt(tmp_path):
    """The file's checksum is made right, so that the damage reaches the driver."""
    check(NEGATE, {"x": X}, [-X], cache_dir=tmp_path, **ON_OPENCL)
    [file] = tmp_path.iterdir()
    if b"poclbin" not in file.read_bytes():
        pytest.skip("it knows only the form of PoCL's binaries")
    body = file.read_bytes()[8:].replace(b"poclbin", b"foreign")
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    checksum.restype = ctypes.c_uint64
    file.write_bytes(checksum(body, ctypes.c_size_t(len(body))).to_bytes(8, sys.byteorder) + body)
    log = log_of_another_process(tmp_path)
    assert "the driver rejected" in log
    assert "compiled the kernel" in log


def test_two_processes_write_one_cache_at_once(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(log_of_another_process, [tmp_path] * 2))
    assert "compiled" not in log_of_another_process(tmp_path)


def test_a_cache_folder_that_cannot_be_written_changes_no_result(tmp_path):
    check(NEGATE, {"x": X}, [-X], cache_dir=write(tmp_path / "file", b"") / "cache", **ON_OPENCL)


def test_a_failed_build_quotes_its_log():
    option = "opencl.build_options=-Ditems=no+good"
    with pytest.raises(tenon.Error, match=r"(?s)elementwise failed to build.*error"):
        check(NEGATE, {"x": X}, [-X], option=option, **ON_OPENCL)


def test_running_out_of_device_memory_fails_that_run_alone():
    """Forty tensors of 8 GB each are read at the end, and so need room at once."""
    inputs = {"a": np.ones((2, 1), np.float32), "b": np.ones((1, 2), np.float32)}
    shapes = {"a": ["n", 1], "b": [1, "n"]}
    nodes = [node("Add", "a b", "t0")]
    nodes += [node("CumSum", f"t{i} axis", f"t{i + 1}") for i in range(39)]
    nodes += [node("ReduceSum", f"t{i}", f"sum{i}") for i in range(40)]
    outputs = [f"sum{i}" for i in range(40)]
    model = make_model(nodes, inputs, outputs, shapes=shapes, constants={"axis": np.int64(0)})
    session = tenon.Session(tenon.Model(model, **ON_OPENCL))
    side = np.ones((45_000, 1), np.float32)
    with pytest.raises(tenon.Error, match="the device is out of memory") as failure:
        session.run({"a": side, "b": side.T})
    assert failure.value.status == tenon.Status.OUT_OF_MEMORY
    assert session.run(inputs)[0] == 8


@pytest.mark.parametrize("transfers", ["mapped", "staged"])
def test_the_report_of_a_bad_index_reaches_the_host(transfers):
    model = make_model([node("Gather", "x i")], {"x": X, "i": np.array([0])})
    session = tenon.Session(tenon.Model(model, option=f"opencl.transfers={transfers}", **ON_OPENCL))
    with pytest.raises(tenon.Error, match=r"index 6 is out of range .* size 6"):
        session.run({"x": X, "i": np.array([6])})
    assert_close(session.run({"x": X, "i": np.array([5])}), [X[5:]])


def test_resident_tensors_stay_on_the_device():
    session = tenon.Session(tenon.Model(NEGATE, resident=True, **ON_OPENCL))
    ops = []
    session.set_callbacks(after=lambda event: ops.append(event.op))
    session.bind({"x": X})
    session.execute()
    session.execute()
    assert ops == ["Elementwise"] * 2
    assert_close(session.outputs(), [-X])


def test_tuning_draws_a_bar_on_a_terminal_and_only_once(tmp_path):
    nodes = [node("Pad", "x pads", "t", mode="reflect"), node("Gather", "t i")]
    constants = {"pads": np.array([1, 2]), "i": np.array([3, 0, 1])}
    model = write(tmp_path / "model.onnx", make_model(nodes, {"x": X}, constants=constants))
    command = [PROGRAM, "explain", model, "--backends", "opencl", "--tune", "exhaustive"]

    def terminal_output() -> str:
        reader, writer = pty.openpty()
        with open(reader, "rb", buffering=0) as screen, open(writer, "wb", buffering=0) as terminal:
            flags = ["--cache-dir", tmp_path / "cache"]
            subprocess.run([*command, *flags], stdout=subprocess.PIPE, stderr=terminal, check=True)
            terminal.write(b"end")
            shown = b""
            while not shown.endswith(b"end"):
                shown += screen.read(4096)
            return shown.decode()

    bars = f"\rtuning [{'#' * 15:30}] 1/2\rtuning [{'#' * 30}] 2/2"
    assert bars in terminal_output()
    assert "tuning" not in terminal_output()
