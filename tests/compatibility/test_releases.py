"""What was built for each release in tests/releases/, or saved by it, works with this commit."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tenon
from compatibility import abi, names
from compatibility.freeze import RELEASES
from support.node_cases import failures
from support.programs import cli, cli_json
from support.tenon_files import packed_counts

FROZEN = sorted(RELEASES.glob("*/"))
PRINTED = {"classify.c": "It is a 7.", "classify.py": "It is a 1.", "serve.cpp": "answered"}
pytestmark = pytest.mark.skipif(not FROZEN, reason="no release is frozen in tests/releases/")


def for_each(name: str, paths: list[Path]):
    return pytest.mark.parametrize(name, paths, ids=lambda path: str(path.relative_to(RELEASES)))


def in_releases(*patterns: str) -> list[Path]:
    return sorted(path for release in FROZEN for each in patterns for path in release.glob(each))


@pytest.fixture(scope="module")
def present_headers(tmp_path_factory) -> Path:
    return abi.copy_headers(tmp_path_factory.mktemp("include"))


@pytest.fixture(scope="module")
def present_names(present_headers, tmp_path_factory) -> set[str]:
    return names.present(present_headers, tmp_path_factory.mktemp("names"))


def build(source: Path, target: Path, present_headers: Path, *link_flags) -> Path:
    """Against its release's headers. It must compile against the present ones too."""
    compiler = ["gcc", "-std=c99"] if source.suffix == ".c" else ["g++", "-std=c++20"]
    command = [*compiler, "-Werror=implicit-function-declaration", source]
    released_headers = RELEASES / source.relative_to(RELEASES).parts[0] / "include"
    subprocess.run([*command, "-I", released_headers, "-o", target, *link_flags], check=True)
    subprocess.run([*command, "-I", present_headers, "-fsyntax-only"], check=True)
    return target


@for_each("release", FROZEN)
def test_no_part_of_a_release_is_missing(release):
    """The tests that are made for each file would pass over it."""
    programs = [f"programs/{name}" for name in PRINTED]
    files = [f"files/{name}" for name in ("plain", "prepared", "ops.tar.xz")]
    plugins = [f"plugins/cases/{path.stem}" for path in release.glob("plugins/*.c*")]
    parts = [*programs, *files, *plugins, "plugins/cases/npu"]
    assert [part for part in parts if not (release / part).exists()] == []


@for_each("release", FROZEN)
def test_the_library_keeps_its_symbols_and_soname(release, tmp_path):
    report = abi.broken_symbols(release / abi.SYMBOLS, tenon.library_path(), tmp_path)
    assert not report, report


@for_each("release", FROZEN)
def test_the_types_have_at_most_grown(release, present_headers, tmp_path):
    report = abi.broken_types(release / abi.TYPES, present_headers, tmp_path)
    assert not report, report


@for_each("release", FROZEN)
def test_no_name_is_lost(release, present_names):
    names.assert_none_lost(release, present_names)


@for_each("case", in_releases("plugins/cases/*"))
def test_a_plugin_runs(case, present_headers, tmp_path):
    name, sources = case.name, case.parents[1]
    [source] = [*sources.glob(f"{name}.c*"), *sources.glob(f"{name}/plugin.cpp")]
    flags = ["-shared", "-fPIC", "-fvisibility=hidden"]
    library = build(source, tmp_path / f"libtenon_{name}.so", present_headers, *flags)
    options = ["--plugin", library, "--backends", name, "--tune=fast", "--cache-dir", tmp_path]
    assert failures([case], *options) == {}
    steps = cli_json("explain", case / "model.onnx", *options)["steps"]
    assert name in {step["backend"] for step in steps}


@for_each("source", in_releases("programs/*.c", "programs/*.cpp", "programs/*.py"))
def test_a_program_runs(source, present_headers, tmp_path):
    library = tenon.library_path()
    command = [sys.executable, source]
    if source.suffix != ".py":
        flags = [library, f"-Wl,-rpath,{library.parent}", "-pthread"]
        command = [build(source, tmp_path / "program", present_headers, *flags)]
    environment = os.environ | {"PYTHONPATH": str(Path(tenon.__file__).parents[1])}
    printed = subprocess.check_output(
        [*command, source.with_name("digits.onnx")], env=environment, text=True, timeout=120
    )
    assert PRINTED[source.name] in printed


@for_each("case", in_releases("files/*/"))
def test_a_file_runs(case):
    assert failures([case]) == {}


@for_each("case", in_releases("files/prepared"))
@pytest.mark.parametrize("belief", ["auto", "trust"])
def test_a_prepared_file_runs_when_what_it_packed_is_of_no_use(case, belief):
    other_processor = os.environ | {"TENON_MAX_ISA": "scalar"}
    result = cli("verify", case, "--prepared", belief, "--verbose", env=other_processor)
    found, wanted = packed_counts(result.stderr)
    assert found == 0 < wanted


@for_each("archive", in_releases("files/ops.tar.xz"))
def test_a_file_of_each_op_runs(archive, tmp_path):
    subprocess.run(["tar", "-xf", archive, "-C", tmp_path], check=True)
    assert failures(sorted((tmp_path / "ops").iterdir())) == {}
