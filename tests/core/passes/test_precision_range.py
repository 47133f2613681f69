"""What `--precision` keeps in 16 bits around attention, and what it keeps out of float16."""

import numpy as np
import pytest

import tenon
from support.graphs import check, make_model, node, random, relative_error, run_reference, run_tenon

# Each leads from the product p to the logits.
WAYS = {
    "direct": [node("Identity", "p", "logits")],
    "scaled": [node("Div", "p eight", "t"), node("Add", "t p", "logits")],
    "moved": [node("Relu", "p", "t"), node("Transpose", "t", "logits", perm=[0, 2, 1])],
    "selected": [node("Less", "p eight", "low"), node("Where", "low eight p", "logits")],
}


@pytest.mark.parametrize("softmax", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("product", ["MatMul", "Conv"])
@pytest.mark.parametrize("way", WAYS)
def test_logits_may_pass_the_range_of_float16(rng, way, product, softmax):
    inputs = {"x": np.round(200 * random(rng, (1, 16, 16)))}
    weights = np.round(200 * random(rng, (16, 16) if product == "MatMul" else (16, 16, 1)))
    constants = {"w": weights, "eight": np.float32(8)}
    nodes = [node(product, "x w", "p"), *WAYS[way], node(softmax, "logits")]
    [logits] = run_reference(make_model(nodes[:-1], inputs, constants=constants), inputs)
    assert logits.max() > np.finfo(np.float16).max
    model = make_model(nodes, inputs, constants=constants)
    check(model, inputs, run_reference(model, inputs), precision="fp16")


def dtypes_of(model, precision, *ops):
    steps = tenon.Model(model, precision=precision, backends="reference").steps()
    return [step.dtype for step in steps if step.op in ops]


def test_only_the_last_product_before_a_softmax_is_wide(rng):
    inputs = {"x": random(rng, (4, 16))}
    nodes = [node("MatMul", "x w", "p"), node("Relu", "p", "r"), node("MatMul", "r w", "logits")]
    constants = {"w": random(rng, (16, 16))}
    model = make_model([*nodes, node("Softmax", "logits")], inputs, constants=constants)
    assert dtypes_of(model, "fp16", "MatMul") == ["float16", "float32"]
    steps = tenon.Model(model, precision="bf16").steps()
    assert [step.algorithm for step in steps if step.op == "MatMul"] == ["bfloat16", "bfloat16"]


def test_the_residual_stream_around_attention_is_narrow_and_its_mask_is_not(rng):
    mask = np.where(rng.random((2, 1, 6, 6)) < 0.3, np.float32(-3.4e38), np.float32(0))
    mask[0, 0, 0] = -3.4e38
    inputs = {"x": random(rng, (2, 6, 16)), "mask": mask}
    constants = {"w": random(rng, (16, 16)) / 4}
    nodes = [
        node("MatMul", "x w", "p"),
        node("Attention", "p p p mask", "a", q_num_heads=2, kv_num_heads=2),
        node("Add", "a p", "sum"),
        node("MatMul", "sum w"),
    ]
    model = make_model(nodes, inputs, constants=constants, opset=23)
    [narrow] = run_tenon(model, inputs, precision="fp16")
    assert relative_error(narrow, run_reference(model, inputs)[0]) < 3e-3
    steps = tenon.Model(model, precision="fp16", backends="reference").steps()
    assert [step.dtype for step in steps if "Add" in step.sources] == ["float16"]


@pytest.mark.parametrize(
    ("op", "attributes", "dtype"),
    [
        ("MaxPool", {"kernel_shape": [2, 2]}, "float16"),
        ("AveragePool", {"kernel_shape": [2, 2]}, "float16"),
        ("GlobalAveragePool", {}, "float16"),
        ("ReduceMax", {}, "float16"),
        ("ReduceSum", {}, "float32"),
        ("LpPool", {"kernel_shape": [2, 2]}, "float32"),
    ],
)
def test_a_pool_is_narrow_unless_its_result_can_outgrow_its_input(rng, op, attributes, dtype):
    inputs = {"x": random(rng, (1, 4, 6, 6))}
    nodes = [node("Conv", "x w", "c"), node(op, "c", **attributes)]
    model = make_model(nodes, inputs, constants={"w": random(rng, (4, 4, 1, 1))})
    assert dtypes_of(model, "fp16", "Pool", "Reduce") == [dtype]


@pytest.mark.parametrize(("size", "dtype"), [(1, "float16"), (1e6, "float32")])
def test_a_moderate_token_for_each_item_leaves_the_others_narrow(rng, size, dtype):
    inputs = {"x": random(rng, (3, 5, 8))}
    constants = {"w": random(rng, (8, 8)), "token": size * random(rng, (1, 1, 8))}
    nodes = [
        node("MatMul", "x w", "p"),
        node("Shape", "x", "batch", end=1),
        node("Concat", "batch ones", "shape", axis=0),
        node("Expand", "token shape", "tokens"),
        node("Concat", "tokens p", "all", axis=1),
        node("ReduceMax", "all"),
    ]
    constants["ones"] = np.array([1, 1])
    model = make_model(nodes, inputs, constants=constants, shapes={"x": [None, 5, 8]})
    assert dtypes_of(model, "fp16", "Reduce") == [dtype]


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("positions_first", [False, True])
def test_the_angles_of_a_rotary_embedding_keep_their_digits(precision, positions_first):
    positions = np.arange(4001, 4009, dtype=np.float32)[None]
    rates = np.geomspace(1, 1e-4, 16, dtype=np.float32)[:, None]
    inputs = {"positions": positions.T.copy() if positions_first else positions}
    product = node("MatMul", "positions rates" if positions_first else "rates positions", "angles")
    constants = {"rates": rates.T if positions_first else rates}
    model = make_model([product, node("Cos", "angles")], inputs, constants=constants)
    check(model, inputs, run_reference(model, inputs), precision=precision)


def test_one_small_divisor_among_many_keeps_a_quotient_wide(rng):
    inputs = {"x": random(rng, (4, 8), np.int8).astype(np.float32)}
    constants = {"w": np.ones((8, 2), np.float32), "deviations": np.float32([1, 1e-6])}
    nodes = [node("MatMul", "x w", "p"), node("Relu", "p", "r"), node("Div", "r deviations")]
    model = make_model(nodes, inputs, constants=constants)
    [expected] = run_reference(model, inputs)
    assert expected.max() > np.finfo(np.float16).max
    check(model, inputs, [expected], precision="fp16")
