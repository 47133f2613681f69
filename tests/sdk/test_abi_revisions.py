"""Plugins from either compiler, and from headers whose structs are smaller or larger than ours."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.graphs import assert_close, check_against_reference, make_model, node
from support.programs import CHECKOUT, cli, cli_error, cli_json, write

SOURCE = Path(__file__).with_name("revision_plugin.c")
HEADERS = CHECKOUT / "sdk" / "include"
SIZED_STRUCT = re.compile(r"(?<=\n  size_t struct_size;\n)(.*?)(?=^\} (\w+);)", re.S | re.M)
X = np.arange(1, 6, dtype=np.float32)


def sized_structs() -> set[str]:
    texts = (header.read_text() for header in HEADERS.rglob("*.h"))
    return {name for text in texts for _, name in SIZED_STRUCT.findall(text)}


def same(text: str) -> str:
    return text


def larger(text: str) -> str:
    text = text.replace("#define TENON_ABI_MINOR ", "#define TENON_ABI_MINOR 1 + ")
    return "#define LATER_BYTES 24\n" + SIZED_STRUCT.sub(r"\1  int64_t later[3];\n", text)


def smaller(text: str) -> str:
    """Each struct ends with the last member that the plugin names."""
    used = set(re.findall(r"(?:\.|->)(\w+)", SOURCE.read_text()))

    def shorten(struct: re.Match) -> str:
        members = re.sub(r"/\*.*?\*/", "", struct[1], flags=re.S).split(";")[:-1]
        while members and re.search(r"(\w+)(\)\(|\[|$)", members[-1])[1] not in used:
            members.pop()
        return "".join(f"{member};" for member in members) + "\n"

    return SIZED_STRUCT.sub(shorten, text)


def next_major(text: str) -> str:
    return larger(text).replace("#define TENON_ABI_MAJOR 1", "#define TENON_ABI_MAJOR 2")


def build(folder: Path, compiler: str, revise=same, source: Path = SOURCE) -> Path:
    program = shutil.which(compiler) or shutil.which(f"{compiler}-19")
    if program is None:
        pytest.skip(f"{compiler} is not installed")
    include = shutil.copytree(HEADERS, folder / "include")
    for header in include.rglob("*.h"):
        header.write_text(revise(header.read_text()))
    standard = "-std=c99" if source.suffix == ".c" else "-std=c++20"
    flags = [standard, "-Wall", "-Werror", "-shared", "-fPIC", "-fvisibility=hidden"]
    library = folder / "libtenon_revised.so"
    subprocess.run([program, *flags, "-I", include, source, "-o", library], check=True)
    return folder


def arguments_for(folder: Path) -> list:
    """Of a model whose first output is 8 X, reversed."""
    nodes = [
        node("Twice", source, name, name=name, domain="com.example", unused=1, unused_too=2)
        for source, name in [("x", "alone"), ("alone", "partition"), ("partition", "subgraph")]
    ]
    nodes += [
        node("Slice", "subgraph last end zero last"),
        node("QuantizeLinear", "x scale", "integers"),
        node("DequantizeLinear", "integers scale", "rounded"),
        node("Softmax", "rounded", "shares"),
        node("QuantizeLinear", "shares scale", "z"),
    ]
    constants = {"last": np.array([-1]), "end": np.array([-99]), "zero": np.array([0])}
    constants["scale"] = np.float32(0.25)
    model = write(folder / "model.onnx", make_model(nodes, {"x": X}, "y z", constants=constants))
    folders = ["--plugin-dir", folder, "--cache-dir", folder / "cache"]
    return [model, *folders, "--backends", "revised"]


def run(folder: Path, cut: str = "", status: int = 0) -> str:
    """Checks the result, and returns the plugin's report."""
    np.save(folder / "x.npy", X)
    files = ["--input", folder / "x.npy", "--output", folder, "--tune", "fast"]
    result = cli(
        "run", *arguments_for(folder), *files, env=os.environ | {"CUT": cut}, status=status
    )
    if status == 0:
        assert_close([np.load(folder / "output_0.npy")], [8 * X[::-1]])
        (folder / "output_0.npy").unlink()
    return result.stderr


def sizes(report: str, verb: str) -> dict[str, tuple[int, int]]:
    lines = re.findall(rf"^{verb} (\w+) (\d+) (\d+)$", report, re.M)
    return {name: (int(first), int(second)) for name, first, second in lines}


@pytest.fixture(scope="module")
def present(tmp_path_factory):
    """The plugin as built against today's headers, and its report."""
    folder = build(tmp_path_factory.mktemp("present"), "gcc")
    return folder, run(folder)


def test_the_plugin_uses_every_struct(present):
    folder, report = present
    met = sizes(report, "met")
    assert set(met) | set(sizes(report, "gave")) == sized_structs()
    assert all(stated == real for stated, real in met.values())
    steps = cli_json("explain", *arguments_for(folder))["steps"]
    assert [step["op"] for step in steps].count("Subgraph") == 2


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_larger_revision_runs(present, tmp_path, compiler):
    met = sizes(run(build(tmp_path, compiler, larger)), "met")
    assert met == {name: (size, size + 24) for name, (size, _) in sizes(present[1], "met").items()}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_smaller_revision_runs(present, tmp_path, compiler):
    report = run(build(tmp_path, compiler, smaller))
    shorter = {name for name, (stated, own) in sizes(report, "met").items() if own < stated}
    assert {"tenon_tensor", "tenon_node", "tenon_run_context", "tenon_environment"} <= shorter
    assert sizes(report, "gave")["tenon_device"] < sizes(present[1], "gave")["tenon_device"]


def test_a_struct_of_any_smaller_size_works_or_is_refused(present):
    folder, report = present
    for name, (whole, needed) in sizes(report, "gave").items():
        for size in range(8, whole, 8):
            message = run(folder, f"{name} {size}", status=0 if size >= needed else 1)
            assert size >= needed or "was skipped" in message or "lacks a function" in message


def test_another_major_version_is_refused_with_both_numbers(tmp_path):
    folder = build(tmp_path, "gcc", next_major)
    reason = "built for version 2 of the plugin ABI, and this Tenon has version 1"
    [skipped] = cli_json("plugins", "--plugin-dir", folder, "--no-discovery")["skipped"]
    assert reason in skipped["reason"]
    assert reason in cli_error("explain", *arguments_for(folder))


def test_the_cpp_layer_runs_from_clang_and_a_larger_revision(tmp_path):
    folder = build(tmp_path, "clang++", larger, CHECKOUT / "sdk/examples/npu/plugin.cpp")
    inputs = {"x": X.reshape(1, 5)}
    model = make_model([node("Gemm", "x w")], inputs, constants={"w": np.diag(X)})
    steps = check_against_reference(model, inputs, plugin_dir=folder, backends="npu")
    assert {step.backend for step in steps} == {"npu"}
