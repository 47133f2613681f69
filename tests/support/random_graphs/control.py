"""Steps with bodies, which are random graphs themselves."""

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper

from .draft import Dim, Draft, Value, Varying, least, per_run, product, replaced, require


def make_body(nodes: list[NodeProto], inputs: dict[str, int], outputs: list[str]) -> GraphProto:
    declared = [
        helper.make_tensor_value_info(name, dtype, None if dtype == TensorProto.FLOAT else [])
        for name, dtype in inputs.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    return helper.make_graph(nodes, "body", declared, results)


def condition(draft: Draft, x: Value) -> tuple[str, Dim]:
    """One that a constant, a dimension, an input or computed data decides, and what it is."""
    flags = [draft.chance(0.5) for _ in draft.feeds]
    kind = draft.dice.choice(["constant", "dimension", "input", "data"])
    if kind == "constant":
        return draft.constant(flags[0], bool), flags[0]
    if kind == "dimension":
        axis = draft.axis(x)
        limit = least(x.shape[axis]) - flags[0]
        larger = draft.raw("Greater", draft.dimension(x, axis), draft.integers([limit]))
        return larger, per_run(lambda dim: dim > limit, x.shape[axis])
    if kind == "input":
        return draft.feed([np.asarray(flag) for flag in flags]), Varying(flags)
    signs = draft.feed([np.full(100, 1 if flag else -1, np.float32) for flag in flags])
    total = draft.raw("ReduceSum", signs, keepdims=0)
    return draft.raw("Greater", total, draft.constant(0)), Varying(flags)


def branch(draft: Draft, x: Value) -> Value:
    """The two results have one rank, but maybe not one shape."""
    flag, taken = condition(draft, x)
    bodies, shapes = [], []
    for _ in range(2):
        with draft.body(x) as nodes:
            draft.grow(draft.dice.randint(0, 3))
            result = next(value for value in reversed(draft.values) if value.rank == x.rank)
            bodies.append(make_body(nodes, {}, [draft.raw("Identity", result)]))
            shapes.append(result.shape)
    shape = [
        per_run(lambda t, a, b: a if t else b, taken, *dims) for dims in zip(*shapes, strict=True)
    ]
    return draft.add("If", shape, flag, then_branch=bodies[0], else_branch=bodies[1])


def trip_count(draft: Draft) -> tuple[str, Dim]:
    counts = [draft.dice.randint(1, 3) for _ in draft.feeds]
    if draft.chance(0.5):
        return draft.integers(counts[0]), counts[0]
    arrays = [np.asarray(count, np.int64) for count in counts]
    return draft.feed(arrays), per_run(int, Varying(counts))


def loop(draft: Draft, x: Value) -> Value:
    """Carries one value of a fixed shape and one that grows, and scans a third."""
    require(least(product(x.shape)) > 0)
    axis = draft.axis(x)
    limit, trips = trip_count(draft)
    index, going, state, history = (draft.name(stem) for stem in ("index", "go", "state", "past"))
    with draft.body(Value(state, x.shape)) as nodes:
        draft.grow(draft.dice.randint(0, 3))
        scanned = draft.values[-1]
        latest = next(value for value in reversed(draft.values) if value.shape == x.shape)
        updated = draft.raw("Tanh", draft.raw("Add", latest, draft.raw("Cast", index, to=1)))
        longer = draft.raw("Concat", history, state, axis=axis)
        outputs = [draft.raw("Identity", going), updated, longer, draft.raw("Identity", scanned)]
        scalars = {index: TensorProto.INT64, going: TensorProto.BOOL}
        body = make_body(
            nodes, scalars | dict.fromkeys((state, history), TensorProto.FLOAT), outputs
        )
    names = draft.raw_many("Loop", [limit, draft.constant(True, bool), x, x], 3, body=body)
    grown = per_run(lambda dim, count: dim * (count + 1), x.shape[axis], trips)
    shapes = [x.shape, replaced(x.shape, axis, grown), (trips, *scanned.shape)]
    results = draft.dice.sample(list(zip(names, shapes, strict=True)), 3)
    return [draft.offer(name, shape) for name, shape in results][-1]


STEPS = (branch, branch, loop)
