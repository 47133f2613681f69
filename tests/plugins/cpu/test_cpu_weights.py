"""The cpu backend's Linear with quantised weights, on numbers whose products are exact."""

import ml_dtypes
import numpy as np
import pytest

import tenon
from support.block_quantised import BlockWeights
from support.graphs import (
    assert_close,
    check,
    check_against_reference,
    make_model,
    node,
    random,
    relative_error,
    run_onnxruntime,
    run_tenon,
)
from support.products import EPILOGUE_SCALARS, EPILOGUES, only_step, whole_numbers

EXACT = {"backends": "cpu", "rtol": 0, "atol": 0}
LEVELS = pytest.mark.parametrize("level", [0, 4])


def roundable(rng, m: int, k: int) -> np.ndarray:
    """Whole numbers that rounding by blocks of 16 or more leaves as they are."""
    x = whole_numbers(rng, (m, k))
    x[:, ::16] = rng.choice([-127, 127], x[:, ::16].shape)
    return x


def product_model(weights: BlockWeights, x: np.ndarray, level: int) -> bytes:
    nodes = [weights.node(accuracy_level=level)]
    return make_model(nodes, {"x": x}, constants=weights.constants())


def check_product(weights: BlockWeights, x: np.ndarray, level: int, threads=1) -> tenon.Step:
    expected = (x @ weights.matrix()).astype(np.float32)
    steps = check(product_model(weights, x, level), {"x": x}, [expected], threads=threads, **EXACT)
    return only_step(steps, "Linear")


@LEVELS
@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_every_tile_height_width_and_block(rng, bits, shifted, level):
    widths = [1, 7, 16, 17, 32, 33, 47, 64, 65, 150]
    for m, n in zip([1, 2, 3, 4, 5, 6, 7, 11, 20, 70], rng.permutation(widths), strict=True):
        k, block = int(rng.integers(1, 300)), int(rng.choice([16, 32, 128]))
        weights = BlockWeights.random(rng, k, int(n), bits, block, shifted=shifted)
        weights.scales[0, 0] = 1
        check_product(weights, roundable(rng, m, k), level)


@LEVELS
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 1024, 700), (9, 896, 333), (600, 832, 200)])
def test_passes_and_threads(rng, m, k, n, threads, level):
    weights = BlockWeights.random(rng, k, n, block=64, shifted=True)
    check_product(weights, roundable(rng, m, k), level, threads)


@pytest.mark.parametrize("bits", [4, 8])
def test_the_largest_products_do_not_saturate(rng, bits):
    weights = BlockWeights.random(rng, 128, 40, bits)
    weights.codes[:] = 2**bits - 1
    check_product(weights, np.float32([[127], [-127]]).repeat(128, axis=1), level=4)


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
def test_huge_and_tiny_inputs_stay_exact(rng, bits, shifted):
    weights = BlockWeights.random(rng, 96, 40, bits, shifted=shifted)
    sizes = np.float32([[2.0**108], [2.0**63], [2.0**-110]])
    check_product(weights, whole_numbers(rng, (3, 96)) * sizes, level=0)


@pytest.mark.parametrize(
    ("m", "level", "algorithm"),
    [(1, 0, "float strips"), (7, 0, "panels"), (1, 4, "integer strips"), (7, 4, "integer strips")],
)
def test_the_algorithm_follows_the_rows_and_the_rounding(rng, m, level, algorithm):
    [cpu] = [backend for backend in tenon.plugins().backends if backend.name == "cpu"]
    if level == 4 and cpu.device.endswith(("(scalar)", "(neon)")):
        pytest.skip("only x86's vector instructions have the integer tiles")
    step = check_product(BlockWeights.random(rng, 64, 40), roundable(rng, m, 64), level)
    assert step.algorithm == algorithm


@pytest.mark.parametrize("m", [1, 9])
def test_rounding_loses_no_more_than_onnx_runtimes(rng, m):
    weights = BlockWeights.random(rng, 512, 300)
    x = random(rng, (m, 512)) * rng.choice(np.float32([1e-3, 1, 30]), (m, 512))
    model = product_model(weights, x, level=4)
    ours, theirs = (run(model, {"x": x})[0] for run in (run_tenon, run_onnxruntime))
    exact = x @ weights.matrix()
    assert relative_error(ours, exact) <= 1.05 * relative_error(theirs, exact) < 0.01


@LEVELS
def test_what_is_not_finite_spoils_its_row_alone(rng, level):
    weights = BlockWeights.random(rng, 64, 20)
    x = roundable(rng, 5, 64)
    x[0, 3], x[1, 40], x[2], x[3] = np.nan, np.inf, 0, 1e-44
    [y] = run_tenon(product_model(weights, x, level), {"x": x})
    assert not np.isfinite(y[:2]).any()
    assert_close([y[2:]], [(x[2:] @ weights.matrix()).astype(np.float32)], rtol=0, atol=1e-37)


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.int2])
@pytest.mark.parametrize(
    ("scheme", "is_taken"),
    [("tensor", True), ("column", True), (48, True), (999, True), (24, False), ("row", False)],
)
def test_a_dequantised_weight_of_gemm(rng, scheme, is_taken, dtype, transposed):
    k, n = 101, 37
    limits = ml_dtypes.iinfo(dtype)
    if isinstance(scheme, int):
        shape, attributes = (-(-k // scheme), n), {"axis": transposed, "block_size": scheme}
    else:
        shape = {"tensor": (), "column": (n,), "row": (k,)}[scheme]
        attributes = {"axis": transposed if scheme == "row" else 1 - transposed}
    constants = {
        "q": rng.integers(limits.min, limits.max + 1, (k, n)).astype(dtype),
        "s": np.asarray(rng.choice(np.float32([1, 0.5, 2]), shape)),
        "z": np.asarray(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype),
        "b": whole_numbers(rng, (n,)),
    }
    constants = {name: each.T.copy() if transposed else each for name, each in constants.items()}
    nodes = [
        node("DequantizeLinear", "q s z", "w", **attributes),
        node("Gemm", "x w b", transB=transposed),
    ]
    for m in (2, 9):
        inputs = {"x": whole_numbers(rng, (m, k))}
        model = make_model(nodes, inputs, constants=constants, opset=25)
        steps = check_against_reference(model, inputs, **EXACT)
        assert [step.op for step in steps] == ["Linear" if is_taken else "MatMul"]


@pytest.mark.parametrize(("m", "level"), [(2, 0), (9, 0), (9, 4)])
@pytest.mark.parametrize("own_bias", ["", "own"])
@pytest.mark.parametrize("name", EPILOGUES)
def test_epilogues(rng, name, own_bias, m, level):
    weights = BlockWeights.random(rng, 128, 70)
    weights.scales /= 512
    inputs = {"x": roundable(rng, m, 128), "full": random(rng, (m, 70))}
    biases = {"own": random(rng, (70,)), "bias": random(rng, (70,))}
    nodes = [weights.node("p", bias=own_bias, accuracy_level=level), *EPILOGUES[name]()]
    model = make_model(nodes, inputs, constants=weights.constants() | biases | EPILOGUE_SCALARS)
    steps = check_against_reference(model, inputs, backends="cpu")
    assert [step.op for step in steps] == ["Linear"]


def test_a_prepared_file_serves_any_number_of_rows(rng, tmp_path):
    weights = BlockWeights.random(rng, 256, 100, shifted=True)
    inputs = {"x": roundable(rng, 1, 256)}
    model = make_model(
        [weights.node()], inputs, constants=weights.constants(), shapes={"x": ["m", 256]}
    )
    (tmp_path / "model.onnx").write_bytes(model)
    tenon.convert(tmp_path / "model.onnx", tmp_path / "model.tenon", prepare=True)
    session = tenon.Session(tenon.Model(tmp_path / "model.tenon"))
    for m in (1, 30, 0):
        x = roundable(rng, m, 256)
        assert_close(session.run({"x": x}), [(x @ weights.matrix()).astype(np.float32)], rtol=0)
