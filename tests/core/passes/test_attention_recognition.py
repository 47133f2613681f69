"""Attention is recognised however it is spelled, and its projections are merged."""

import numpy as np
import pytest

import tenon
from support.block_quantised import BlockWeights
from support.graphs import (
    assert_close,
    check,
    check_against_onnxruntime,
    make_model,
    node,
    random,
    run_onnxruntime,
)

LOWEST = np.finfo(np.float32).min
CONSTANTS = {
    "zero": np.float32(0),
    "half": np.float32(0.5),
    "three": np.float32(3),
    "minus_two": np.float32(-2),
    "minus_infinity": np.float32(-np.inf),
    "lowest": LOWEST,
    "minus_billion": np.float32(-1e9),
    "minus_five": np.float32(-5),
    "two_axis": np.int64([2]),
    "repeated": np.int64([2, 2, 2, 7, 8]),
    "all_heads": np.int64([2, 4, 7, 8]),
    "merged": np.int64([-1, 7, 8]),
    "swapped": np.int64([2, 4, 8, 7]),
    "by_head": np.int64([2, 4, 5, 7]),
    "flat": np.int64([8, 5, 7]),
}
ATTRIBUTES = {
    "Swap": ("Transpose", {"perm": [0, 1, 3, 2]}),
    "Widen": ("Cast", {"to": 1}),
    "Join": ("Concat", {"axis": 0}),
    "Swap3": ("Transpose", {"perm": [0, 2, 1]}),
    "Heads": ("Transpose", {"perm": [0, 2, 1, 3]}),
    "SoftmaxOfQueries": ("Softmax", {"axis": 2}),
}


def operands(rng, batch=2, queries=5):
    keep = random(rng, (batch, 1, 5, 7), bool)
    keep[..., 0] = True
    return {
        "q": random(rng, (batch, 4, queries, 8)),
        "k": random(rng, (batch, 4, 7, 8)),
        "v": random(rng, (batch, 4, 7, 8)),
        "bias": random(rng, (4, 5, 7)),
        "keep": keep,
    }


def sources_left(program, inputs, outputs=None, constants=None, atol=1e-5, **options):
    """Checks a program, "y = Mul a b; ...", against ONNX Runtime, and gives what its steps were."""
    nodes = []
    for result, _, name, *arguments in (statement.split() for statement in program.split(";")):
        op, attributes = ATTRIBUTES.get(name, (name, {}))
        nodes.append(node(op, arguments, result, **attributes))
    model = make_model(nodes, inputs, outputs, constants=CONSTANTS | (constants or {}), **options)
    loaded = tenon.Model(model)
    assert_close(tenon.Session(loaded).run(inputs), run_onnxruntime(model, inputs), atol=atol)
    return [op for step in loaded.steps() for op in step.sources.split("+")]


PRODUCT = "t = Swap k; p = MatMul q t"
FINISH = "w = Softmax s; y = MatMul w v"
GUARDED = "w = Softmax s; n = IsNaN w; g = Where n zero w; y = MatMul g v"
SPELLINGS = {
    "bare": f"t = Swap k; s = MatMul q t; {FINISH}",
    "divided scores": f"{PRODUCT}; s = Div p three; {FINISH}",
    "scaled operands": f"a = Mul q half; t = Swap k; b = Mul half t; s = MatMul a b; {FINISH}",
    "keys scaled before the swap": f"b = Div k three; t = Swap b; s = MatMul q t; {FINISH}",
    "added mask": f"{PRODUCT}; d = Mul p half; s = Add bias d; {FINISH}",
    "scaled mask": f"{PRODUCT}; d = Add p bias; s = Mul d half; {FINISH}",
    "kept scores": f"{PRODUCT}; s = Where keep p lowest; {FINISH}",
    "hidden scores": f"{PRODUCT}; h = Not keep; s = Where h minus_billion p; {FINISH}",
    "two masks": f"{PRODUCT}; d = Where keep p minus_infinity; s = Add d bias; {GUARDED}",
    "capped": f"{PRODUCT}; d = Div p three; c = Tanh d; e = Mul c three; s = Add e bias; {FINISH}",
    "swap of merged heads": (
        f"m = Reshape k merged; u = Swap3 m; t = Reshape u swapped; s = MatMul q t; {FINISH}"
    ),
}


@pytest.mark.parametrize("program", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings(rng, program):
    sources = sources_left(program, operands(rng))
    assert "Attention" in sources
    assert "Softmax" not in sources


@pytest.mark.parametrize(
    "program",
    [
        f"{PRODUCT}; s = Where keep p minus_infinity; {GUARDED}",
        f"{PRODUCT}; s = Where keep p lowest; {FINISH}",
        f"{PRODUCT}; s = Where keep p minus_billion; {FINISH}",
        f"{PRODUCT}; m = Where keep zero lowest; s = Add p m; {FINISH}",
    ],
)
def test_a_query_that_sees_no_key(rng, program):
    inputs = operands(rng)
    inputs["keep"][1, 0, 2] = False
    inputs["q"] *= 20
    assert "Attention" in sources_left(program, inputs)


@pytest.mark.parametrize(
    ("program", "outputs"),
    [
        (f"{PRODUCT}; s = Mul p half; {FINISH}", "y w"),
        (f"{PRODUCT}; s = Mul p half; {FINISH}", "y p"),
        (f"{PRODUCT}; s = Mul p minus_two; {FINISH}", None),
        (f"{PRODUCT}; s = Mul p bias; {FINISH}", None),
        (f"{PRODUCT}; s = Where keep p minus_five; {FINISH}", None),
        (f"{PRODUCT}; d = Add p bias; s = Tanh d; {FINISH}", None),
        (f"{PRODUCT}; w = SoftmaxOfQueries p; y = MatMul w v", None),
        (f"{PRODUCT}; w = LogSoftmax p; y = MatMul w v", None),
    ],
)
def test_look_alikes_are_left(rng, program, outputs):
    assert "Attention" not in sources_left(program, operands(rng), outputs)


HALVES = {
    "lowest": f"{PRODUCT}; s = Where keep p lowest_half; {FINISH}",
    "clamped by a converter": f"{PRODUCT}; s = Where keep p clamped_half; {FINISH}",
    "and a bias": f"{PRODUCT}; d = Where keep p lowest_half; s = Add d bias; {FINISH}",
    "promoted by a float32 mask": (
        f"{PRODUCT}; d = Widen p; m = Where keep zero minus_infinity; s = Add d m;"
        "w = Softmax s; u = Widen v; y = MatMul w u"
    ),
}


@pytest.mark.parametrize("program", HALVES.values(), ids=HALVES)
def test_masks_in_float16(rng, program):
    inputs = {
        name: x if x.dtype == bool else (x / 2).astype(np.float16)
        for name, x in operands(rng).items()
    }
    constants = {"lowest_half": np.float16(-65504), "clamped_half": np.float16(-1e4)}
    assert "Attention" in sources_left(program, inputs, constants=constants, atol=2e-3)


def test_keys_repeated_for_grouped_heads(rng):
    inputs = operands(rng) | {name: random(rng, (2, 2, 7, 8)) for name in "kv"}
    repeat = "; ".join(
        f"{x}1 = Unsqueeze {x} two_axis; {x}2 = Expand {x}1 repeated; {x}3 = Reshape {x}2 all_heads"
        for x in "kv"
    )
    program = f"{repeat}; t = Swap k3; s = MatMul q t; w = Softmax s; y = MatMul w v3"
    assert set(sources_left(program, inputs)) == {"Attention"}


@pytest.mark.parametrize(("batch", "keys"), [(2, 7), (1, 7), (2, 1)])
def test_keys_repeated_to_the_sizes_of_another_input(rng, batch, keys):
    inputs = operands(rng) | {name: random(rng, (batch, 2, keys, 8)) for name in "kv"}
    sizes = "all = Shape keep; b = Gather all first; n = Gather all last"
    requests = "wide = Join b two_axis two_axis n eight; narrow = Join b four n eight"
    repeat = "; ".join(
        f"{x}1 = Unsqueeze {x} two_axis; {x}2 = Expand {x}1 wide; {x}3 = Reshape {x}2 narrow"
        for x in "kv"
    )
    attend = "t = Swap k3; s = MatMul q t; w = Softmax s; y = MatMul w v3"
    shapes = dict.fromkeys("kv", (None, 2, None, 8)) | {"keep": [None] * 4}
    constants = {"first": [0], "last": [3], "four": [4], "eight": [8]}
    program = f"{sizes}; {requests}; {repeat}; {attend}"
    sources = sources_left(program, inputs, constants=constants, shapes=shapes)
    assert "Attention" in sources
    assert "Reshape" not in sources


@pytest.mark.parametrize(
    "masking",
    ["s = Add p row", "h = Reshape p by_head; m = Where keep h lowest; s = Reshape m flat"],
)
def test_heads_merged_with_the_batch(rng, masking):
    inputs = operands(rng) | {"row": random(rng, (8, 1, 7))}
    inputs |= {name: inputs[name].reshape(8, -1, 8) for name in "qkv"}
    assert "Attention" in sources_left(f"t = Swap3 k; p = MatMul q t; {masking}; {FINISH}", inputs)


@pytest.mark.parametrize(("batch", "queries"), [(2, 5), (1, 5), (1, 1)])
def test_a_mask_may_enlarge_the_result(rng, batch, queries):
    inputs = operands(rng, batch, queries) | {"mask": random(rng, (2, 1, 5, 7))}
    shapes = {name: [None, 4, None, 8] for name in "qkv"} | {"mask": [None, 1, None, None]}
    assert "Attention" in sources_left(
        f"{PRODUCT}; s = Add p mask; {FINISH}", inputs, shapes=shapes
    )


def test_projections_become_one_product(rng):
    inputs = {"x": random(rng, (2, 5, 16))}
    constants = {f"w{x}": random(rng, (16, 16)) / 4 for x in "qkv"}
    constants |= {f"b{x}": random(rng, (16,)) for x in "qv"} | {"split": np.int64([0, 0, 2, 8])}
    program = (
        "q0 = MatMul x wq; q1 = Add bq q0; q2 = Mul q1 half; k2 = MatMul x wk;"
        "v1 = MatMul x wv; v2 = Add v1 bv;"
        + "".join(f"{x}3 = Reshape {x}2 split; {x} = Heads {x}3;" for x in "qkv")
        + f"t = Swap k; s = MatMul q t; {FINISH}"
    )
    shapes = {"x": [None, None, 16]}
    assert sources_left(program, inputs, None, constants, shapes=shapes).count("MatMul") == 1
    assert sources_left(program, inputs, "y k2", constants, shapes=shapes).count("MatMul") == 2


@pytest.mark.parametrize(
    ("forms", "products"),
    [
        ([{}] * 3, 1),
        ([{"shifted": True}] * 3, 1),
        ([{"bits": 8, "shifted": True}] * 3, 1),
        ([{}, {"shifted": True}, {}], 2),
        ([{}, {"block": 16}, {"bits": 8}], 3),
    ],
)
def test_block_quantised_projections_of_one_form_become_one_product(rng, forms, products):
    """An odd count of blocks pads each row of zero points."""
    inputs = {"x": random(rng, (2, 5, 96))}
    constants = {"split": np.int64([0, 0, -1, 4]), "bias": random(rng, (16,))}
    nodes = []
    for name, width, form in zip("qkv", (16, 8, 4), forms, strict=True):
        weights = BlockWeights.random(rng, 96, width, **form)
        product = weights.node(f"{name}0", bias="bias" if name == "q" else "")
        own = weights.constants()
        product.input[:] = [name + each if each in own else each for each in product.input]
        constants |= {name + each: array for each, array in own.items()}
        nodes += [product, node("Reshape", f"{name}0 split", name)]
    model = make_model(nodes, inputs, "q k v", constants=constants)
    steps = check_against_onnxruntime(model, inputs, atol=2e-3)
    assert [step.op for step in steps].count("Linear") == products


def test_projections_that_share_weights_but_not_their_orientation(rng):
    inputs = {"x": random(rng, (2, 5, 8))}
    constants = {f"w{name}": random(rng, (8, 8)) for name in "qk"}
    constants["split"] = np.int64([0, 0, 2, 4])
    nodes = []
    for name in ("q0", "k0", "q1", "k1"):
        operands, flag = f"x w{name[0]}", int(name[1])
        nodes.append(node("MatMul", operands, f"{name}_", domain="ai.tenon", transpose_b=flag))
        nodes.append(node("Reshape", f"{name}_ split", name))
    model = make_model(nodes, inputs, "q0 k0 q1 k1", constants=constants)
    x, q, k = inputs["x"], constants["wq"], constants["wk"]
    steps = check(model, inputs, [(x @ w).reshape(2, 5, 2, 4) for w in (q, k, q.T, k.T)])
    assert [step.op for step in steps].count("MatMul") == 2
