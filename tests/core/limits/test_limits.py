"""Each limit refuses what is past it, names itself, and can be raised."""

import os
import resource

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tenon
from support import tflite
from support.endless import COUNTER, trips
from support.expanding import EXPANDING, calls, doubled_body, nested_whiles, parse, tflite_calls
from support.graphs import check, make_graph, make_model, node, run_tenon
from support.programs import cli_error, write

X = {"x": np.ones(2, np.float32)}
MIB = 2**20


def refused_by(key: str):
    return pytest.raises(tenon.Error, match=rf"the limit {key} is \d+; raise it .* --{key}$")


def nested_loops(depth: int, innermost: str, count: int = 1) -> bytes:
    """Each loop starts from the model's input; `innermost` makes v0 of u0."""
    body = innermost
    for level in range(depth):
        ports = "(int64 i#, bool c#, float[] u#) => (bool d#, float[] v#)".replace("#", str(level))
        loop = f'Loop(n, "", x) <body = g {ports} {{ d{level} = Identity(c{level}) {body} }}>'
        body = f"w{level} = {loop} v{level + 1} = Concat<axis = 0>(u{level + 1}, w{level})"
    start = f"u{depth} = Identity(x)"
    return parse(
        f"main (float[2] x) => (float[] v{depth}) <int64 n = {{{count}}}> {{{start} {body}}}"
    )


def sparse_weights(count: int) -> bytes:
    model = onnx.load_from_string(make_model([node("ReduceSum", "w")], {}))
    values = numpy_helper.from_array(np.ones(1, np.float32), "w")
    indices = numpy_helper.from_array(np.array([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [count]))
    return model.SerializeToString()


def expanded(count: int) -> bytes:
    nodes = [node("Expand", "x shape", "wide"), node("Exp", "wide")]
    return make_model(nodes, X, constants={"shape": np.array([count // 2, 2])})


def test_rank():
    inputs = {"x": np.ones((1, 1, 2), np.float32)}
    model = make_model([node("Unsqueeze", "x axes")], inputs, constants={"axes": np.array([0])})
    check(model, inputs, [inputs["x"][None]], max_rank=4)
    for limit in (2, 3):
        with refused_by("max-rank") as caught:
            tenon.Model(model, max_rank=limit)
        assert caught.value.status == tenon.Status.LIMIT
    with refused_by("max-rank"):
        run_tenon(make_model([node("Neg", "x")], inputs, shapes={"x": None}), inputs, max_rank=2)


@pytest.mark.parametrize("is_constant", [False, True])
def test_no_rank_is_above_that_of_the_plugin_abi(is_constant):
    arrays = {"x": np.ones((1,) * 17, np.float32)}
    inputs, constants = ({}, arrays) if is_constant else (arrays, {})
    with pytest.raises(tenon.Error, match=r"17 axes, but the limit max-rank is 16; .* no higher"):
        tenon.Model(make_model([node("ReduceSum", "x", keepdims=0)], inputs, constants=constants))


def test_nesting(tmp_path):
    for model in (calls(60, 1), tflite_calls(60, 1)):
        with refused_by("max-nesting"):
            tenon.Model(model)
        assert len(tenon.Model(model, max_nesting=61).outputs) == 1
    source = write(tmp_path / "loops.onnx", nested_loops(3, "v0 = Neg(u0)"))
    tenon.convert(source, tmp_path / "loops.tenon")
    for path in (source, tmp_path / "loops.tenon"):
        with refused_by("max-nesting"):
            tenon.Model(path, max_nesting=2)
        assert len(tenon.Model(path, max_nesting=3).outputs) == 1


def test_nested_types():
    model = onnx.load_from_string(make_model([node("Neg", "x")], X))
    inner = model.graph.input[0].type
    for _ in range(5):
        inner = inner.sequence_type.elem_type
    inner.tensor_type.elem_type = 1
    with refused_by("max-nesting"):
        tenon.Model(model.SerializeToString(), max_nesting=4)


def test_nodes_are_counted_after_inlining():
    check(calls(4, 2), X, [X["x"] + 16], max_nodes=63)
    with refused_by("max-nodes"):
        tenon.Model(calls(4, 2), max_nodes=62)


def test_a_body_counts_for_each_reference_to_it():
    inputs = {**X, "c": np.array(True)}
    check(doubled_body(3), inputs, [-X["x"]], max_nodes=35)
    with refused_by("max-nodes"):
        tenon.Model(doubled_body(3), max_nodes=34)


def test_a_default_may_not_refer_to_an_attribute():
    model = onnx.load_from_string(doubled_body(0))
    [function] = model.functions
    function.attribute_proto.append(helper.make_attribute("g", make_graph(function.node, {}, "y")))
    with pytest.raises(tenon.Error, match='the default of attribute "g" refers to an attribute'):
        tenon.Model(model.SerializeToString())


def test_the_calls_of_a_function_share_its_weights():
    model = onnx.load_from_string(calls(6, 2))
    weight = numpy_helper.from_array(np.ones((MIB // 32, 2), np.float32))
    model.functions[-1].node[0].attribute[0].CopyFrom(helper.make_attribute("value", weight))
    assert tenon.Model(model.SerializeToString(), max_memory="4M").outputs


def test_a_lowering_does_not_copy_a_long_name():
    model = onnx.load_from_string(make_model([node("Neg", "x")], X))
    model.graph.node[0].name = "\u00e9" * 5000
    [step] = tenon.Model(model.SerializeToString()).steps()
    assert step.name == "\u00e9" * 510 + "..."


def test_a_node_has_few_attributes():
    many = {f"a{i}": i for i in range(1025)}
    with pytest.raises(tenon.Error, match=r"\(Neg\): it has over 1024 attributes"):
        tenon.Model(make_model([node("Neg", "x", **many)], X))


def test_nodes_are_counted_after_lowering():
    constants = {"s": np.ones(2, np.float32)}
    nodes = [node("LayerNormalization", [f"v{i}", "s"], f"v{i + 1}") for i in range(20)]
    model = make_model(nodes, {"v0": X["x"]}, constants=constants)
    assert len(tenon.Model(model, max_nodes=30).steps()) == 20
    with refused_by("max-nodes"):
        tenon.Model(model, max_nodes=30, backends="reference")


def test_trips_are_counted_for_each_run():
    session = tenon.Session(tenon.Model(COUNTER, max_trips=10))
    for _ in range(2):
        assert session.run(trips(10)) == [10]
        with refused_by("max-trips"):
            session.run(trips(11))


def test_the_default_of_trips():
    with pytest.raises(tenon.Error, match="the limit max-trips is 250000;"):
        run_tenon(COUNTER, trips(250_001))


def test_trips_of_inner_loops_add_up():
    model = nested_loops(2, "v0 = Neg(u0)", count=4)
    assert run_tenon(model, X, max_trips=20)[0].shape == (12,)
    with refused_by("max-trips"):
        run_tenon(model, X, max_trips=19)


def test_a_loop_that_ends_early_may_state_any_count():
    model = parse("""g (int64 trips, float x) => (float y) <bool yes = {1}, float one = {1}> {
      y = Loop (trips, yes, x) <body = b (int64 i, bool on, float u) => (bool next, float v) {
        v = Add (u, one)
        next = Less (u, one)
      }>
    }""")
    assert run_tenon(model, trips(), max_trips=2) == [2]
    with refused_by("max-trips"):
        run_tenon(model, trips() | {"x": np.array(np.float32(-np.inf))}, max_trips=100)


def test_a_loop_whose_condition_is_captured_is_judged_before_its_first_trip():
    model = parse("""g (int64 trips, float x, bool c) => (float y)
      <bool yes = {1}, float one = {1}> {
      y = Loop (trips, yes, x) <body = b (int64 i, bool on, float u) => (bool next, float v) {
        v = Add (u, one)
        next = Identity (c)
      }>
    }""")
    assert run_tenon(model, trips() | {"c": np.array(False)}) == [1]
    assert run_tenon(model, trips(5) | {"c": np.array(True)}) == [5]
    with pytest.raises(tenon.Error, match=f"take {2**62} trips or more"):
        run_tenon(model, trips() | {"c": np.array(True)})


def shared_weight() -> bytes:
    """256 KiB of weights, which each of 16 products packs for itself."""
    nodes = [node("MatMul", [f"v{i}", "w"], f"v{i + 1}") for i in range(16)]
    inputs = {"v0": np.ones((8, 256), np.float32)}
    return make_model(nodes, inputs, constants={"w": np.eye(256, dtype=np.float32)})


def folded_constants() -> bytes:
    nodes = [node("Range", [f"s{i}", "end", "step"], f"r{i}") for i in range(8)]
    numbers = {f"s{i}": i for i in range(8)} | {"end": MIB // 16, "step": 1}
    return make_model(nodes, {}, [f"r{i}" for i in range(8)], constants=numbers)


def tflite_variable() -> bytes:
    return bytes(tflite.single_op("ABS", tflite.variable(2).having(shape=[MIB])))


@pytest.mark.parametrize(
    "build", [lambda: sparse_weights(MIB), shared_weight, folded_constants, tflite_variable]
)
def test_memory_of_a_model(build):
    with refused_by("max-memory"):
        tenon.Model(build(), max_memory="2M")
    assert tenon.Model(build(), max_memory="32M").outputs


def growing(kind: str) -> bytes:
    """A model that needs 4 KiB for each of `n`."""
    inputs = {"n": np.array(1), "x": np.ones(1024, np.float32)}
    ports = {"i": np.array(0), "c": np.array(True)}
    if kind == "arena":
        nodes = [node("Mul", "n row", "size"), node("Tile", "x size", "t"), node("Exp", "t", "e")]
        nodes.append(node("ReduceMax", "e"))
        return make_model(nodes, inputs, constants={"row": np.array([1])})
    if kind == "stack":
        body = make_graph([node("Neg", "x", "item")], ports, "c item")
        return make_model([node("Loop", ["n", ""], body=body)], inputs)
    body = make_graph([node("SequenceInsert", "s x", "t")], ports | {"s": inputs["x"]}, "c t")
    loop = node("Loop", ["n", "", "empty"], "full", body=body)
    return make_model(
        [node("SequenceEmpty", [], "empty"), loop, node("SequenceLength", "full")], inputs
    )


@pytest.mark.parametrize("kind", ["arena", "stack", "sequence"])
def test_memory_of_a_run(kind):
    model = tenon.Model(growing(kind), max_memory="1M")
    x = np.ones(1024, np.float32)
    for session in (tenon.Session(model), tenon.Session(model)):
        [first] = session.run({"n": np.array(50), "x": x})
        with refused_by("max-memory"):
            session.run({"n": np.array(300), "x": x})
        np.testing.assert_array_equal(session.run({"n": np.array(50), "x": x})[0], first)


def test_memory_of_a_state():
    inputs = {"past": np.ones(0, np.float32), "x": np.ones(16384, np.float32)}
    nodes = [node("Concat", "past x", "present", axis=0), node("ReduceSum", "present")]
    model = make_model(nodes, inputs, "y present", shapes={"past": ["length"]})
    session = tenon.Session(tenon.Model(model, carry="present=past", max_memory="1M"))
    with refused_by("max-memory"):
        for _ in range(17):
            session.run({"x": inputs["x"]})
    session.reset_state()
    assert session.run({"x": inputs["x"]})[0] == 16384


def test_outputs_that_the_application_keeps_are_its_own():
    session = tenon.Session(tenon.Model(expanded(MIB // 16), max_memory="1M"))
    kept = [session.run(X)[0] for _ in range(16)]
    assert sum(each.nbytes for each in kept) == 4 * MIB


def test_loops_that_nest_deeply_are_examined_a_bounded_number_of_times():
    """Each level's shape grows, so examining each exactly would take 2^24 passes."""
    model = nested_loops(24, "v0 = Concat<axis = 0>(u0, x)")
    check(model, X, [np.ones(2 * 26, np.float32)])


def test_tflite_loops_that_nest_deeply_are_read_a_bounded_number_of_times():
    """Each level's body proves two assumptions wrong, so starting afresh would take 3^12."""
    tflite.check(nested_whiles(12), runs=1)


def test_tflite_values_that_each_take_the_place_of_the_next():
    model = tflite.Model()
    test, body = tflite.Subgraph(model), tflite.Subgraph(model)
    ports = [tflite.given(0, np.int32), *[tflite.floats(2)] * 12]
    count, *_ = [test.add(each) for each in ports]
    test.returns(*test.op("LESS", count, 13, out=[bool]))
    count, *values = [body.add(each) for each in ports]
    [grown] = body.op("CONCATENATION", values[0], [1.0], options=tflite.options("Concatenation"))
    body.returns(*body.op("ADD", count, 1, out=[np.int32]), grown, *values[:-1])
    table = tflite.options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    x = model.main.add(ports[1])
    made = model.main.op("WHILE", 0, *[x] * 12, options=table, out=[np.int32, *[np.float32] * 12])
    first, last = (np.append(ports[1].array, np.ones(n, np.float32)) for n in (13, 2))
    loaded = tenon.Model(bytes(model.finish(made[1], made[-1])))
    tflite.compare(loaded, model.main.examples, [[first, last]])


def test_a_shape_that_changes_only_after_many_trips():
    """Each carried value takes the place of the next, and the first grows."""
    names = [f"u{i}" for i in range(12)]
    ports = {"i": np.array(0), "c": np.array(True)} | dict.fromkeys(names, X["x"])
    body = make_graph([node("Concat", "u0 x", "grown", axis=0)], ports, ["c", "grown", *names[:-1]])
    loop = node("Loop", ["n", "", *["x"] * 12], [f"y{i}" for i in range(12)], body=body)
    model = make_model([loop], X, "y0 y11", constants={"n": np.array(13)})
    check(model, X, [np.ones(28, np.float32), np.ones(6, np.float32)])


def test_folding_stops_and_leaves_the_rest_to_the_run():
    nodes = [node("ConstantOfShape", "shape", "v0", value=np.full(1, 2.0**-8, np.float32))]
    nodes += [node("MatMul", [f"v{i}"] * 2, f"v{i + 1}") for i in range(8)]
    model = make_model(nodes, {}, constants={"shape": np.array([256, 256])})
    steps = check(model, {}, [np.full((256, 256), 2.0**-8, np.float32)])
    assert 0 < sum(step.op == "MatMul" for step in steps) < 8


def doubled(count: int) -> bytes:
    nodes = [node("Concat", [f"v{i}"] * 2, f"v{i + 1}", axis=0) for i in range(count)]
    return make_model(nodes, {"v0": X["x"]})


def test_regions_do_not_double_with_each_concat():
    check(doubled(16), {"v0": X["x"]}, [np.ones(2**17, np.float32)], max_nodes=1000)


def wrapped() -> bytes:
    return make_model([node("Pad", "x p", mode="wrap")], X, constants={"p": np.array([0, 2**27])})


@pytest.mark.parametrize(
    ("build", "key"),
    [
        *(pytest.param(*case, id=name) for name, case in EXPANDING.items()),
        (lambda: sparse_weights(2**40), "max-memory"),
        (lambda: expanded(2**40), "max-memory"),
        (lambda: doubled(40), "max-memory"),
        (lambda: nested_loops(1, "v0 = Neg(u0)", count=2**62), "max-trips"),
        (wrapped, "max-nodes"),
    ],
)
def test_a_small_file_is_refused_in_little_memory(build, key, tmp_path):
    """The default of max-memory follows the cap. A sanitiser's runtime cannot start under one."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)

    command = ["run", write(tmp_path / "model", build()), "--generate"]
    if "LD_PRELOAD" in os.environ:
        message = cli_error(*command, "--max-memory", "1430M")
    else:
        message = cli_error(*command, preexec_fn=cap)
    assert f"--{key}" in message


@pytest.mark.parametrize(
    "options", [{"max_rank": 17}, {"max_nesting": 501}, {"max_nodes": -1}, {"max_memory": "2.5G"}]
)
def test_a_wrong_limit_is_refused(options):
    with pytest.raises(tenon.Error, match=r"the option max-\w+ is .* but must be"):
        tenon.Model(COUNTER, **options)
