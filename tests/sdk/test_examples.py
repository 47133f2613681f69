"""The SDK installed alone, the examples built against it, and `tenon new-plugin`."""

import numpy as np
import pytest

import tenon
from support.graphs import (
    assert_close,
    backends_of,
    check_against_onnxruntime,
    check_against_reference,
    make_model,
    node,
    random,
    relative_error,
    run_onnxruntime,
    run_tenon,
)
from support.journeys import shell
from support.programs import CHECKOUT, cli, cli_error, write


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The SDK, configured where no package, header or library can be found."""
    folder = tmp_path_factory.mktemp("sdk")
    blind = [
        f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("PACKAGE", "INCLUDE", "LIBRARY")
    ]
    script = f"""
        cmake -S "{CHECKOUT}/sdk" -B build -DCMAKE_FIND_ROOT_PATH=/nowhere {" ".join(blind)}
        cmake --install build --prefix "$PREFIX" --component sdk
    """
    shell(script, folder / "prefix", folder)
    return folder / "prefix"


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    script = """
        cmake -S "$PREFIX/share/tenon/examples/plugins" -B .
        cmake --build . --parallel 2
    """
    warnings = "-Wall -Wextra -Wno-missing-field-initializers -Werror"
    shell(script, prefix, folder, CFLAGS=warnings, CXXFLAGS=warnings)
    return folder / "examples"


@pytest.mark.parametrize(
    ("wish", "cause"),
    [
        ("1.0 COMPONENTS sdk tenon", "this installation has no Tenon::tenon"),
        ("0.9", "considered but not accepted"),
        ("2.0", "considered but not accepted"),
    ],
)
def test_find_package_refuses_a_missing_runtime_or_another_api(prefix, tmp_path, wish, cause):
    project = f"project(App NONE)\nfind_package(Tenon {wish} REQUIRED)\n"
    write(tmp_path / "CMakeLists.txt", f"cmake_minimum_required(VERSION 3.25)\n{project}".encode())
    printed = shell(
        f"! cmake -S . -B build -DTenon_DIR={next(prefix.rglob('Tenon'))}", prefix, tmp_path
    )
    assert cause in printed


def test_each_exports_only_the_entry_point(prefix, examples):
    listed = shell(
        "nm --dynamic --defined-only --just-symbols *.so | grep -v '^$'", prefix, examples
    )
    assert [line for line in listed.split() if not line.endswith(":")] == ["tenon_plugin_entry"] * 4


def test_the_custom_op(prefix, examples, rng):
    x = random(rng, (70, 301))
    model = make_model([node("Threshold", "x", domain="com.example", level=0.25)], {"x": x})
    assert_close(run_tenon(model, {"x": x}, plugin_dir=examples), [np.where(x > 0.25, x, 0)])
    assert len(next(prefix.rglob("threshold.cpp")).read_text().splitlines()) < 40


def test_the_plugin_in_c(examples, rng):
    x = random(rng, (2, 3, 9))
    model = make_model([node("RowSum", "x", domain="com.example")], {"x": x})
    assert_close(run_tenon(model, {"x": x}, plugin_dir=examples), [x.sum(-1)])


@pytest.mark.parametrize(
    ("k", "attributes", "is_taken"),
    [
        (1, {}, True),
        (32, {"axis": 1}, True),
        (33, {}, False),
        (5, {"axis": 0}, False),
        (5, {"largest": 0}, False),
    ],
)
def test_the_kernel_for_a_built_in_op(examples, rng, k, attributes, is_taken):
    x = np.round(random(rng, (90, 333)))
    x[1] = -np.inf
    x[2, [7, 100]] = np.nan
    nodes = [node("TopK", "x k", "values positions", **attributes)]
    model = make_model(nodes, {"x": x}, constants={"k": np.array([k])})
    steps = check_against_reference(model, {"x": x}, plugin_dir=examples)
    assert (backends_of(steps, "TopK") == {"top_k"}) == is_taken
    check_against_onnxruntime(model, {"x": np.nan_to_num(x)}, plugin_dir=examples)


def test_the_device_backend(examples, rng):
    shapes = {"w": (37, 20), "b": (37,), "v": (37, 20)}
    constants = {name: random(rng, shape) for name, shape in shapes.items()}
    nodes = [
        node("Gemm", "x w b", "hidden", transB=1, alpha=0.5, beta=2.0),
        node("Relu", "hidden", "positive"),
        node("Gemm", "positive v", "change"),
        node("Add", "x change"),
    ]
    model = make_model(
        nodes, {"x": random(rng, (1, 20))}, constants=constants, shapes={"x": ["n", 20]}
    )
    loaded = tenon.Model(model, plugin_dir=examples, backends="npu", strict=True)
    assert [(step.op, step.format) for step in loaded.steps()] == [
        ("Convert", "npu.rows"),
        ("Upload", "npu.rows"),
        ("Subgraph", "npu.rows"),
        ("Download", "npu.rows"),
        ("Convert", "plain"),
    ]
    session = tenon.Session(loaded)
    for rows in (1, 9):
        inputs = {"x": random(rng, (rows, 20))}
        # bfloat16 keeps 8 bits.
        assert relative_error(*session.run(inputs), *run_onnxruntime(model, inputs)) < 2**-7


def test_a_new_project_has_the_name_throughout(tmp_path):
    cli("new-plugin", "fast-ops", "--output", tmp_path / "some" / "where")
    texts = {path.name: path.read_text() for path in (tmp_path / "some" / "where").iterdir()}
    assert set(texts) == {"CMakeLists.txt", "plugin.cpp", "README.md"}
    assert all("fast-ops" in text and "@NAME@" not in text for text in texts.values())


def test_a_new_project_overwrites_nothing(tmp_path):
    mine = write(tmp_path / "acme" / "plugin.cpp", b"mine")
    assert "not an empty folder" in cli_error("new-plugin", "acme", cwd=tmp_path)
    assert mine.read_bytes() == b"mine"


@pytest.mark.parametrize("name", ["", "2fast", "a/b", "a.b", 'a"b', "cpu"])
def test_a_name_that_would_not_work_is_refused(tmp_path, name):
    assert f'"{name}"' in cli_error("new-plugin", name, status=2, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []
