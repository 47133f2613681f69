"""The shared GPU kernels for MatMul and convolutions, against `reference`.

Operands are small integers, so every sum is exact in any order, and results must be equal.
"""

import numpy as np
import pytest

import tenon
from support.graphs import check, make_model, node, random, relative_error, run_reference

# Between them: slices, several blocks to a work-item, and more work-items than quads to fetch.
SLICED = "16x16x128/4x4/16"
BLOCKED = "64x64x32/8x8/4"
NARROW = "4x64x32/4x4/8"


def integers(rng, shape, dtype=np.float32):
    return rng.integers(-2, 3, shape).astype(dtype)


def load_options(gpu, recipe=None, **options):
    """cuda has other kernels for these ops, which have tests of their own."""
    algorithm = "portable" if gpu.backend == "cuda" else None
    return {**gpu.options(recipe=recipe, algorithm=algorithm), **options}


def check_exactly(gpu, model, inputs, recipe=None, **options):
    """Returns the steps of a run, transfers and copies aside."""
    expected = run_reference(model, inputs)
    steps = check(model, inputs, expected, rtol=0, atol=0, **load_options(gpu, recipe, **options))
    return [step for step in steps if step.op in ("Conv", "ConvTranspose", "MatMul", "Elementwise")]


def convolution(rng, x, w, op="Conv", *, variable=False, dtype=np.float32, **attributes):
    """With a bias, a residual and a Relu."""
    channels = w[0] if op == "Conv" else w[1] * attributes.get("group", 1)
    inputs = {"x": integers(rng, x, dtype)}
    constants = {"b": integers(rng, (channels,), dtype)}
    (inputs if variable else constants)["w"] = integers(rng, w, dtype)
    nodes = [node(op, "x w b", "sum", **attributes)]
    (alone,) = run_reference(make_model(nodes, inputs, constants=constants), inputs)
    inputs["residual"] = integers(rng, alone.shape, dtype)
    nodes += [node("Add", "sum residual", "joined"), node("Relu", "joined")]
    return make_model(nodes, inputs, constants=constants), inputs


def product(rng, a, b, *, variable=False, dtype=np.float32):
    """With a bias along the last axis."""
    inputs = {"a": integers(rng, a, dtype)}
    constants = {"bias": integers(rng, (np.zeros(a) @ np.zeros(b)).shape[-1:], dtype)}
    (inputs if variable else constants)["b"] = integers(rng, b, dtype)
    nodes = [node("MatMul", "a b", "sum"), node("Add", "sum bias")]
    return make_model(nodes, inputs, constants=constants), inputs


PADDED = {"pads": [1, 1, 1, 1]}
CONVOLUTIONS = {
    "pointwise": ((2, 37, 6, 6), (35, 37, 1, 1), {}),
    "pointwise_odd_plane": ((1, 40, 7, 7), (18, 40, 1, 1), {"variable": True}),
    "pointwise_strided": ((1, 5, 7, 7), (6, 5, 1, 1), {"strides": [2, 2], "pads": [1, 0, 0, 0]}),
    "padded": ((2, 15, 9, 7), (21, 15, 3, 3), PADDED),
    "line": ((2, 4, 41), (6, 2, 4), {"group": 2, "dilations": [3], "auto_pad": "NOTSET"}),
    "volume": (
        (2, 6, 4, 7, 6),
        (9, 2, 2, 3, 2),
        {"group": 3, "strides": [2, 1, 2], "pads": [1, 0, 1, 1, 2, 0], "variable": True},
    ),
    "half": ((1, 6, 8, 8), (20, 6, 3, 3), {**PADDED, "dtype": np.float16}),
    "transposed": (
        (2, 6, 5, 4),
        (6, 3, 3, 2),
        {
            "op": "ConvTranspose",
            "group": 2,
            "strides": [2, 3],
            "dilations": [1, 2],
            "pads": [1, 0, 0, 1],
            "output_padding": [1, 2],
        },
    ),
    "transposed_volume": (
        (1, 3, 2, 3, 2),
        (3, 2, 2, 2, 3),
        {"op": "ConvTranspose", "strides": [2, 1, 2], "variable": True},
    ),
}
DEPTHWISE = {
    "strided": ((2, 5, 9, 11), (5, 1, 3, 3), {**PADDED, "strides": [2, 2]}),
    "multiplier": (
        (2, 3, 19),
        (6, 1, 5),
        {"dilations": [2], "variable": True, "dtype": np.float16},
    ),
    "large": ((1, 9, 3, 90, 91), (9, 1, 2, 1, 3), {"pads": [1, 0, 1, 0, 0, 1]}),
}
PRODUCTS = {
    "packed": ((3, 11, 140), (140, 36), {}),
    "odd": ((35, 133), (133, 33), {"variable": True}),
    "broadcast": ((2, 1, 3, 5, 8), (4, 1, 8, 12), {"variable": True}),
    "vector_matrix": ((300,), (300, 21), {"dtype": np.float16}),
    "matrix_vector": ((2, 9, 70), (70,), {}),
    "no_depth": ((3, 0), (0, 5), {"variable": True}),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution(gpu, rng, name):
    x, w, options = CONVOLUTIONS[name]
    (step,) = check_exactly(gpu, *convolution(rng, x, w, **options))
    assert step.kernel == options.get("op", "Conv")


@pytest.mark.parametrize("name", DEPTHWISE)
def test_depthwise(gpu, rng, name):
    x, w, options = DEPTHWISE[name]
    (step,) = check_exactly(gpu, *convolution(rng, x, w, group=x[1], **options))
    assert step.kernel == "Conv-depthwise"


@pytest.mark.parametrize("name", PRODUCTS)
def test_product(gpu, rng, name):
    a, b, options = PRODUCTS[name]
    assert check_exactly(gpu, *product(rng, a, b, **options))[0].op == "MatMul"


def test_product_of_strided_views(gpu, rng):
    inputs = {"q": integers(rng, (7, 3, 10)), "k": integers(rng, (9, 3, 10))}
    bounds = {"start": [8], "end": [0], "axis": [0], "step": [-1]}
    nodes = [
        node("Transpose", "q", "a", perm=[1, 0, 2]),
        node("Slice", "k start end axis step", "reversed"),
        node("Transpose", "reversed", "b", perm=[1, 2, 0]),
        node("MatMul", "a b"),
    ]
    assert check_exactly(gpu, make_model(nodes, inputs, constants=bounds), inputs)[0].op == "MatMul"


@pytest.mark.parametrize("recipe", [SLICED, f"{BLOCKED}+split3", f"{NARROW}+image"])
def test_convolution_by_recipe(gpu, rng, recipe):
    x, w, options = CONVOLUTIONS["padded"]
    (step,) = check_exactly(gpu, *convolution(rng, x, w, **options), recipe)
    # A device without images keeps the weights in a buffer.
    assert step.algorithm in (recipe, recipe.removesuffix("+image"))


@pytest.mark.parametrize(("name", "recipe"), [("packed", f"{SLICED}+split2"), ("odd", NARROW)])
def test_product_by_recipe(gpu, rng, name, recipe):
    a, b, options = PRODUCTS[name]
    (step,) = check_exactly(gpu, *product(rng, a, b, **options), recipe)
    assert step.algorithm == recipe


@pytest.mark.parametrize("recipe", ["winograd2", "winograd4"])
def test_winograd(gpu, rng, recipe):
    model, inputs = convolution(rng, (2, 19, 9, 6), (18, 19, 3, 3), pads=[1, 0, 2, 1])
    loaded = tenon.Model(model, **load_options(gpu, recipe))
    (actual,) = tenon.Session(loaded).run(inputs)
    assert relative_error(actual, run_reference(model, inputs)[0]) < 1e-5
    assert any(step.algorithm.endswith(recipe) for step in loaded.steps())


def test_half_storage_sums_in_float32(gpu):
    """In float16 a sum of ones stops growing at 2048."""
    inputs = {"a": np.ones((4096,), np.float16)}
    constants = {"b": np.ones((4096, 21), np.float16), "bias": np.full(21, 4, np.float16)}
    nodes = [node("MatMul", "a b", "sum"), node("Add", "sum bias")]
    model = make_model(nodes, inputs, constants=constants)
    check(model, inputs, [np.full(21, 4100, np.float16)], rtol=0, atol=0, **load_options(gpu))


def test_an_infinity_stays_in_its_own_row(gpu, rng):
    a, b, options = PRODUCTS["odd"]
    model, inputs = product(rng, a, b, **options)
    inputs["a"][[1, -1], [0, -1]] = np.inf
    check_exactly(gpu, model, inputs)


def test_changing_shapes_compile_few_programs(gpu, rng):
    inputs = {"a": integers(rng, (1, 24))}
    weights = integers(rng, (24, 20))
    model = make_model(
        [node("MatMul", "a b")], inputs, constants={"b": weights}, shapes={"a": ["rows", 24]}
    )
    lines = []
    options = load_options(gpu, log=lambda _, line: lines.append(line))
    session = tenon.Session(tenon.Model(model, **options))
    for rows in range(1, 60):
        a = integers(rng, (rows, 24))
        np.testing.assert_array_equal(session.run({"a": a})[0], a @ weights)
    assert sum("compiled the kernel" in line for line in lines) <= 6


def test_tuning_is_remembered(gpu, rng, tmp_path):
    inputs = {"a": random(rng, (40, 96))}
    model = make_model([node("MatMul", "a b")], inputs, constants={"b": random(rng, (96, 20))})
    expected = run_reference(model, inputs)

    def timings():
        lines = []
        log = lambda _, line: lines.append(line)  # noqa: E731
        check(
            model, inputs, expected, **load_options(gpu, tune="fast", cache_dir=tmp_path, log=log)
        )
        return sum(line.count("timed ") for line in lines)

    assert timings() > 1
    assert timings() == 0


@pytest.mark.parametrize("recipe", ["fast", "32x32", "24x32x16/4x4/1", "split2", "8x8x8/4x4/16"])
def test_a_wrong_recipe_is_an_error(gpu, rng, recipe):
    model, _ = product(rng, (2, 3), (3, 4))
    with pytest.raises(tenon.Error, match="recipe has the part"):
        tenon.Model(model, **load_options(gpu, recipe))
