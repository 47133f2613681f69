"""What `convert --prepare` adds, when it is used, and when it is not believed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tenon
from support.gpu import OPENCL
from support.graphs import assert_close, make_model, node, random, run_reference
from support.networks import Network
from support.probe import with_probe
from support.programs import CHECKOUT, cli
from support.tenon_files import (
    Loaded,
    convert,
    edit_section,
    overwrite,
    packed_counts,
    section,
    section_extent,
)

X = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def net(rng) -> Network:
    """Every kernel that packs, with layers of one shape that only their weights tell apart."""
    net = Network(rng)
    x = net.conv(net.input((1, 3, 12, 12)), 3, 32, (3, 3))
    for _ in range(2):
        x = net.add("Relu", net.conv(x, 32, 32, (3, 3), pads=[1] * 4))
    x = net.conv(net.conv(x, 32, 64), 64, 64, (3, 3), group=64, pads=[1] * 4)
    x = net.conv(net.conv(x, 64, 16), 16, 8, (2, 2), op="ConvTranspose", strides=[2, 2])
    x = net.add("Reshape", x, net.constant([8, 1, 400], np.int64))

    def weights(*shape):
        return net.constant(random(rng, shape) / shape[-1])

    x = net.add("MatMul", x, weights(400, 24))
    x = net.add("GRU", x, weights(2, 24, 24), weights(2, 24, 8), direction="bidirectional")
    net.add("MatMul", x, weights(8, 1))
    return net


def assert_right(loaded: Loaded, net: Network) -> None:
    assert_close(loaded.run(net.inputs), run_reference(net.model(), net.inputs), atol=1e-4)


def entries(index: dict) -> list[dict]:
    return [entry for scope in index["scopes"] for entry in scope["entries"]]


def damage_a_packed_weight(path: Path) -> None:
    largest = max(entries(section(path, "prepared")), key=lambda entry: entry["size"])
    overwrite(path, largest["offset"], np.float32([1e6]).tobytes())


@pytest.mark.parametrize("backends", [None, "cpu", "bolt"])
def test_all_packed_weights_come_from_the_file_and_the_originals_are_not_read(
    net, backends, tmp_path
):
    path = convert(net.model(), tmp_path, prepare=True, backends=backends)
    count = len(entries(section(path, "prepared")))
    for value in section(path)["values"]:
        if len(value.get("tensor", {}).get("dims", [])) >= 2:
            poison = np.full(value["tensor"]["dims"], np.nan, np.float32)
            overwrite(path, value["tensor"]["offset"], poison.tobytes())
    loaded = Loaded(path, backends=backends)
    assert packed_counts(loaded.log) == (count, count)
    assert_right(loaded, net)
    assert np.isnan(Loaded(path, backends=backends, prepared="ignore").run(net.inputs)).all()


@pytest.mark.parametrize("made", ["winograd4", "direct"])
@pytest.mark.parametrize("used", ["winograd4-lean", "winograd2", "winograd4"])
def test_each_layout_has_its_own_name(net, made, used, tmp_path, monkeypatch):
    """`direct` and `winograd4-lean` even have one size."""
    monkeypatch.setenv("TENON_BOLT_FORCE", made)
    path = convert(net.model(), tmp_path, prepare=True, backends="bolt")
    monkeypatch.setenv("TENON_BOLT_FORCE", used)
    loaded = Loaded(path, backends="bolt")
    found, wanted = packed_counts(loaded.log)
    assert wanted - found == (0 if made == used else 2)
    assert_right(loaded, net)


@pytest.mark.parametrize(
    "options", [{"threads": 7}, {"backends": "cpu"}, {"simplify": False}, {"tap": "value1"}]
)
def test_other_options_still_run(net, options, tmp_path):
    path = convert(net.model(), tmp_path, prepare=True, threads=1, backends="bolt")
    expected = run_reference(net.model(), net.inputs)
    assert_close(Loaded(path, **options).run(net.inputs)[:1], expected, atol=1e-4)


def test_another_instruction_set_packs_for_itself(net, tmp_path):
    path = convert(net.model(), tmp_path, prepare=True)
    if "(scalar)" in Loaded(path).log:
        pytest.skip("the kernels have no other instruction set here")
    np.save(tmp_path / "x.npy", net.inputs["input0"])
    capped = os.environ | {"TENON_MAX_ISA": "scalar"}
    result = cli("run", path, "--input", tmp_path / "x.npy", "-o", tmp_path, "-v", env=capped)
    assert packed_counts(result.stderr)[0] == 0
    expected = run_reference(net.model(), net.inputs)
    assert_close([np.load(tmp_path / "output_0.npy")], expected, atol=1e-4)


def test_another_plugin_version_packs_for_itself(net, tmp_path):
    def age(index):
        for scope in index["scopes"]:
            assert tenon.version() in scope["name"]
            scope["name"] = scope["name"].replace(tenon.version(), "0.0.0")

    path = convert(net.model(), tmp_path, prepare=True)
    edit_section(path, "prepared", age)
    loaded = Loaded(path)
    assert packed_counts(loaded.log)[0] == 0
    assert_right(loaded, net)


def source_digest(plugins: Path, folder: Path) -> str:
    folders = ";".join(str(plugins / name) for name in ("common", "cpu", "bolt"))
    script = CHECKOUT / "cmake" / "SourceDigest.cmake"
    command = ["cmake", f"-DFOLDERS={folders}", "-DOUTPUT=digest.cpp", "-P", script]
    subprocess.run(command, cwd=folder, check=True)
    return (folder / "digest.cpp").read_text().split('"')[1]


def test_a_build_from_other_sources_packs_for_itself(net, tmp_path):
    plugins = shutil.copytree(CHECKOUT / "plugins", tmp_path / "plugins")
    ours = source_digest(plugins, tmp_path)
    with next(plugins.glob("bolt/*/*.hpp")).open("a") as source:
        source.write("// Packs differently.\n")
    theirs = source_digest(plugins, tmp_path)

    def age(index):
        for entry in entries(index):
            assert ours in entry["key"]
            entry["key"] = entry["key"].replace(ours, theirs)

    path = convert(net.model(), tmp_path, prepare=True)
    edit_section(path, "prepared", age)
    loaded = Loaded(path)
    assert packed_counts(loaded.log)[0] == 0
    assert_right(loaded, net)


def test_weights_that_the_load_makes_are_told_apart_by_their_contents(rng, tmp_path):
    inputs = {"x": random(rng, (2, 32))}
    constants = {name: random(rng, (32, 32), np.int8) for name in "pq"} | {"s": np.float32(0.1)}
    nodes = [node("DequantizeLinear", f"{name} s", f"{name}f") for name in "pq"]
    nodes += [node("Neg", f"{name}f", name * 2) for name in "pq"]
    nodes += [node("MatMul", "x pp", "h"), node("MatMul", "h qq")]
    model = make_model(nodes, inputs, constants=constants)
    loaded = Loaded(convert(model, tmp_path, prepare=True))
    assert packed_counts(loaded.log) == (2, 2)
    assert_close(loaded.run(inputs), run_reference(model, inputs))


def test_no_packed_weight_reaches_the_disk_cache(net, tmp_path):
    path = convert(net.model(), tmp_path, prepare=True, cache_dir=tmp_path / "cache")
    for source in (net.model(), path):
        assert_right(Loaded(source, cache_dir=tmp_path / "cache", backends="cpu"), net)
    assert not (tmp_path / "cache").exists()


@pytest.fixture
def native_folder(tmp_path) -> Path:
    birth = subprocess.run(["stat", "--format=%W", tmp_path], capture_output=True, check=True)
    if int(birth.stdout) == 0:
        pytest.skip("this file system keeps no times of birth, so every file counts as a copy")
    return tmp_path


def test_only_the_very_file_that_was_written_goes_unchecked(net, native_folder):
    path = convert(net.model(), native_folder, prepare=True).rename(native_folder / "moved")
    copy = shutil.copy2(path, native_folder / "copy")
    assert "unchecked" in Loaded(path).log
    assert "each checked" in Loaded(path, prepared="check").log
    assert "each checked" in Loaded(copy).log
    assert "unchecked" in Loaded(copy, prepared="trust").log
    assert Loaded(path, prepared="ignore").log == Loaded(path.read_bytes()).log == ""


@pytest.mark.parametrize("how", ["in place", "in a copy", "beneath the file system"])
def test_a_damaged_packed_weight_is_reported_and_packed_anew(net, how, tmp_path):
    path = convert(net.model(), tmp_path, prepare=True)
    before = path.stat()
    if how == "in a copy":
        path = shutil.copy2(path, tmp_path / "copy")
    damage_a_packed_weight(path)
    if how != "in place":
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    loaded = Loaded(path, prepared="check" if how == "beneath the file system" else None)
    [warning] = loaded.warnings
    assert "checksum" in warning
    found, wanted = packed_counts(loaded.log)
    assert found == wanted - 1
    assert_right(loaded, net)


def edit_entries(**fields):
    return lambda path: edit_section(
        path, "prepared", lambda index: [entry.update(fields) for entry in entries(index)]
    )


@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        (lambda path: overwrite(path, sum(section_extent(path, "prepared")) - 9, b"?"), "checksum"),
        (lambda path: os.truncate(path, sum(section_extent(path, "graph"))), "truncated"),
        (edit_entries(offset=2**63), "truncated"),
        (edit_entries(size=2**64 - 1), "truncated"),
        (edit_entries(offset=4), "no multiple"),
        (edit_entries(size=0), ""),
    ],
)
def test_a_damaged_index_is_passed_over_even_in_a_trusted_file(net, damage, warning, tmp_path):
    path = convert(net.model(), tmp_path, prepare=True)
    damage(path)
    loaded = Loaded(path, prepared="trust")
    assert warning in "\n".join(loaded.warnings)
    assert_right(loaded, net)


def test_a_forged_count_of_spills_is_refused_before_it_is_allocated(tmp_path):
    inputs = {"x": np.ones((1, 1, 3, 3), np.uint8)}
    constants = {"w": np.ones((2, 1, 3, 3), np.int8)}
    model = make_model([node("ConvInteger", "x w")], inputs, constants=constants)
    path = convert(model, tmp_path, prepare=True, backends="bolt")
    [index] = [each for each in entries(section(path, "prepared")) if ", index" in each["key"]]
    overwrite(path, index["offset"] + 8, np.int32([2**31 - 1]).tobytes())
    with pytest.raises(tenon.Error, match="its packed weights are damaged"):
        Loaded(path, prepared="trust", backends="bolt")


def test_tuning_choices_are_followed_unasked_and_nothing_is_timed(tmp_path):
    model = make_model([node("Neg", "x")], {"x": X})
    for _ in range(2):  # the second time, the choice comes from the cache
        options = with_probe(tune="fast", threads=1, cache_dir=tmp_path / "cache")
        path = convert(model, tmp_path, prepare=True, **options)
        for load, algorithm in [
            ({"threads": 1}, "quick"),
            ({"threads": 1, "tune": "fast"}, "quick"),
            ({"threads": 2}, "slow"),
            ({"threads": 1, "prepared": "ignore"}, "slow"),
        ]:
            loaded = Loaded(path, **with_probe(**load))
            assert [step.algorithm for step in loaded.model.steps()] == [algorithm]
            assert "tuned" not in loaded.log


def test_only_the_winning_candidates_weights_are_kept(rng, tmp_path):
    net = Network(rng)
    net.conv(net.input((1, 32, 12, 12)), 32, 32, (3, 3))
    path = convert(net.model(), tmp_path, prepare=True, backends="bolt", tune="exhaustive")
    assert sorted(entry["kind"] for entry in entries(section(path, "prepared"))) == [0, 0, 1]
    loaded = Loaded(path, backends="bolt")
    assert packed_counts(loaded.log) == (2, 2)
    assert_right(loaded, net)


def test_a_plugins_own_entries_are_not_taken_from_a_copy(native_folder):
    model = make_model([node("Sign", "x")], {"x": X})
    path = convert(model, native_folder, prepare=True, **with_probe())
    copy = shutil.copy2(path, native_folder / "copy")
    assert "probe: hello" in Loaded(path, **with_probe(cache_dir=native_folder / "cache")).log
    assert not (native_folder / "cache").exists()
    assert "probe: hello" in Loaded(copy, **with_probe(prepared="trust")).log
    loaded = Loaded(copy, **with_probe())
    assert "probe: nothing" in loaded.log
    assert "compiled programs are not used" in loaded.warnings[0]


def test_gpu_programs_are_not_compiled_again(native_folder):
    OPENCL.require_devices()
    path = convert(make_model([node("Erf", "x")], {"x": X}), native_folder)
    run = ["run", path, "--generate", "--backends", "opencl", "-v", "--cache-dir"]
    before = cli(*run, native_folder / "first")
    cli("convert", path, "-o", path, "--prepare", *run[3:], native_folder / "first")
    after = cli(*run, native_folder / "second")
    assert "compiled the kernel" in before.stderr
    assert "compiled the kernel" not in after.stderr
    assert after.stdout == before.stdout


HOLDER = """
import sys, numpy, tenon
session = tenon.Session(tenon.Model(sys.argv[1]))
session.run({"x": numpy.ones((1, 2048), numpy.float32)})
print(flush=True)
input()
"""


def kibibytes(process: int, path: Path | None = None) -> dict[str, int]:
    """The totals over a process's mappings of a file, or over all of them."""
    totals: dict[str, int] = {}
    for mapping in re.split(r"\n(?=\w+-\w+ )", Path(f"/proc/{process}/smaps").read_text()):
        if path is None or mapping.splitlines()[0].endswith(str(path)):
            for key, size in re.findall(r"^(\w+): +(\d+) kB", mapping, re.MULTILINE):
                totals[key] = totals.get(key, 0) + int(size)
    return totals


def test_two_processes_share_the_weights_pages(rng, tmp_path):
    weights = {"w": random(rng, (2048, 4096))}
    size = weights["w"].nbytes // 1024
    model = make_model([node("MatMul", "x w")], {"x": random(rng, (1, 2048))}, constants=weights)
    path = convert(model, tmp_path, prepare=True)

    def hold(source: Path) -> subprocess.Popen:
        variables = os.environ | {"PYTHONPATH": str(Path(tenon.__file__).parents[1])}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", HOLDER, source], env=variables, **pipes)

    with hold(path) as first, hold(path) as second, hold(tmp_path / "model.onnx") as unprepared:
        assert [each.stdout.readline() for each in (first, second, unprepared)] == [b"\n"] * 3
        for process in (first, second):
            mapped = kibibytes(process.pid, path)
            assert mapped["Shared_Clean"] + mapped["Shared_Dirty"] >= size
            assert mapped["Rss"] < 1.3 * size
            saved = kibibytes(unprepared.pid)["Anonymous"] - kibibytes(process.pid)["Anonymous"]
            assert saved > 0.8 * size
        for each in (first, second, unprepared):
            each.communicate(b"\n")
