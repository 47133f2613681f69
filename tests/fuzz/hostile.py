"""Small hostile models, each with words of the error that it must get. None stands for no error."""

from dataclasses import dataclass, field

import numpy as np

from support.graphs import make_graph, make_model, node

X = np.ones((1, 2, 5, 5), np.float32)
W = np.ones((2, 2, 3, 3), np.float32)
BYTES = np.ones((1, 1, 3, 3), np.uint8)
ONE, ZERO = np.float32(1), np.uint8(0)
HUGE = 2**31 - 1


@dataclass(frozen=True)
class Hostile:
    words: str | None
    nodes: list
    inputs: dict
    constants: dict = field(default_factory=dict)
    shapes: dict = field(default_factory=dict)

    def model(self) -> bytes:
        return make_model(self.nodes, self.inputs, constants=self.constants, shapes=self.shapes)


def in_branch(words: str, inner: list, inputs: dict, constants: dict, taken=True) -> Hostile:
    """In a body, a node that its rule refuses is an error only for a run that reaches it."""
    branch = make_graph(inner, {})
    other = make_graph([node("Identity", "x", "same")], {})
    choice = node("If", "taken", "result", then_branch=branch, else_branch=other)
    inputs = {**inputs, "taken": np.array(taken)}
    return Hostile(words if taken else None, [choice], inputs, constants)


def misfits() -> dict[str, Hostile]:
    scaled = {"one": ONE, "zero": ZERO, "w": ZERO}
    cases = {
        "short_pads": (
            "pads has 1 values",
            node("MaxPool", "x", kernel_shape=[2, 2], pads=[1]),
            {},
        ),
        "stride_0": (
            "strides has the value 0",
            node("MaxPool", "x", kernel_shape=[2, 2], strides=[0, 0]),
            {},
        ),
        "short_bias": (
            "the bias has the shape 1",
            node("Conv", "x w b"),
            {"w": W, "b": W[0, 0, 0, :1]},
        ),
        "far_axis": ("axis 99 is out of range", node("Softmax", "x", axis=99), {}),
    }
    models = {}
    for taken in (True, False):
        for name, (words, inner, constants) in cases.items():
            models[f"{name}-{taken=}"] = in_branch(words, [inner], {"x": X}, constants, taken)
        inner = node("QLinearConv", "x one zero w one zero one zero")
        models[f"scalar_weight-{taken=}"] = in_branch(
            "must have rank 4", [inner], {"x": BYTES}, scaled, taken
        )
    return models


HOSTILE = {
    **misfits(),
    "scalar_weight_beside_an_unknown_rank": Hostile(
        "must have rank 4",
        [node("QLinearConv", "x one zero w one zero one zero")],
        {"x": BYTES},
        {"one": ONE, "zero": ZERO, "w": ZERO},
        {"x": None},
    ),
    "groups_beside_an_unknown_rank": Hostile(
        "do not divide into 3 groups",
        [node("Conv", "x w", group=3)],
        {"x": X},
        {"w": W},
        {"x": None},
    ),
    "short_strides_beside_an_unknown_rank": Hostile(
        "strides has 1 values",
        [node("MaxPool", "x", kernel_shape=[2, 2], strides=[1])],
        {"x": X},
        shapes={"x": None},
    ),
    "a_window_of_billions": Hostile(
        "max-memory",
        [node("AveragePool", "x", kernel_shape=[HUGE], auto_pad="SAME_UPPER")],
        {"x": X[0]},
    ),
    "empty_weights_with_a_trillion_taps": Hostile(
        "groups and sizes multiply to 2199023255552",
        [node("Conv", "x w", auto_pad="SAME_UPPER")],
        {"x": X[:, :0], "w": np.ones((2, 0, 2**20, 2**20), np.float32)},
        shapes={"x": [1, None, 5, 5], "w": [2, None, 2**20, 2**20]},
    ),
    "no_filters_in_billions_of_groups": Hostile(
        f"groups and sizes multiply to {HUGE}",
        [node("ConvInteger", "x w", group=HUGE)],
        {"x": BYTES[:, :0]},
        {"w": np.ones((0, 0, 1, 1), np.uint8)},
    ),
    "no_filters_in_billions_of_groups_at_an_open_rank": Hostile(
        f"groups and sizes multiply to {HUGE}",
        [node("Conv", "x w", group=HUGE)],
        {"x": X[:, :0]},
        {"w": W[:0, :0, :1, :1]},
        shapes={"x": None},
    ),
    "known_dimensions_overflow_beside_an_open_one": Hostile(
        "too large for any memory",
        [node("Tile", "x repeats", "t"), node("Relu", "t")],
        {"x": X},
        {"repeats": np.array([1, HUGE, HUGE, HUGE])},
        {"x": ["n", 2, 5, 5]},
    ),
    "guessed_dimensions_overflow": Hostile(
        None,
        [node("MatMul", "x x")],
        {"x": np.ones([1] * 16, np.float32)},
        shapes={"x": [None] * 16},
    ),
    "head_counts_overflow": Hostile(
        "num_heads has the value 4611686018427387904",
        [
            node(
                "GroupQueryAttention",
                ["x", "", "", "", "", "lengths", "total"],
                domain="com.microsoft",
                num_heads=2**62,
                kv_num_heads=2**62,
            )
        ],
        {"x": X[0], "lengths": np.zeros(2, np.int32), "total": np.array(1, np.int32)},
    ),
    "a_weight_for_a_far_column": Hostile(
        "max-memory",
        [
            node(
                "TfIdfVectorizer",
                "x",
                mode="TFIDF",
                min_gram_length=1,
                max_gram_length=1,
                max_skip_count=0,
                ngram_counts=[0],
                ngram_indexes=[HUGE],
                pool_int64s=[7],
                weights=[1.0],
            )
        ],
        {"x": np.array([7])},
    ),
}
