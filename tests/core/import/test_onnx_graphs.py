"""Names, scopes, functions, ports, and the graphs that break ONNX's rules."""

import numpy as np
import onnx
import pytest
from onnx import helper

import tenon
from support.graphs import check, make_graph, make_model, node, run_tenon

X = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)
INPUTS = {"x": X}


def parse(text: str, opsets: str = '"": 21, "local": 1') -> bytes:
    header = f"<ir_version: 10, opset_import: [{opsets}]>"
    return onnx.parser.parse_model(header + text).SerializeToString()


def function(text: str, opset: int = 21, overload: str = "") -> str:
    imports = f'opset_import: ["": {opset}, "local": 1]'
    return f'<domain: "local", overload: "{overload}", {imports}> {text}\n'


def refusal(model: bytes, **options) -> tenon.Error:
    with pytest.raises(tenon.Error) as caught:
        tenon.Model(model, **options)
    return caught.value


def test_nodes_may_come_in_any_order():
    branch = make_graph([node("Neg", "late", "negated")], {})
    nodes = [
        node("Add", "chosen x", "y"),
        node("If", "flag", "chosen", then_branch=branch, else_branch=branch),
        node("Abs", "x", "late"),
    ]
    inputs = {"x": X, "flag": np.array(True)}
    check(make_model(nodes, inputs, "y"), inputs, [X - abs(X)])


def test_a_long_chain_in_reverse_order():
    nodes = [node("Identity", f"v{i}", f"v{i + 1}") for i in reversed(range(20000))]
    check(make_model(nodes, {"v0": X}, "v20000"), {"v0": X}, [X])


def test_nested_bodies_read_and_shadow_outer_names():
    model = parse("""
        main (float[2, 3] x, bool flag) => (float y) <float w = {10}, int64 trips = {3}> {
            y = Loop(trips, , x) <body = step (int64 i, bool go, float x) => (bool go, float z) {
                z = If(flag) <
                    then_branch = inner () => (float t) <float w = {2}> { t = Mul(x, w) },
                    else_branch = other () => (float t) { t = Add(x, w) }>
            }>
        }""")
    check(model, {"x": X, "flag": np.array(True)}, [X * 8])
    check(model, {"x": X, "flag": np.array(False)}, [X + 30])


def test_functions_take_attributes_defaults_and_omitted_inputs():
    model = parse(
        """main (float[2, 3] x) => (float a, float b, float c, float d) <float top = {2}> {
            a = local.Leak<slope = 0.5>(x)
            b = local.Leak(x, top)
            c = local.Outer<gain = 0.125>(x)
            d = local.Outer(x)
        }"""
        + function("""Leak <slope: float = 0.25> (x, top) => (y) {
            leaked = LeakyRelu<alpha: float = @slope>(x)
            y = Clip(leaked, , top) }""")
        + function("Outer <gain> (x) => (y) { y = local.Leak<slope: float = @gain>(x) }")
    )
    expected = [np.maximum(X, X * slope) for slope in (0.5, 0.25, 0.125, 0.25)]
    expected[1] = np.minimum(expected[1], 2)
    check(model, INPUTS, expected)


def test_a_function_has_its_own_opset_and_overloads():
    model = parse(
        "main (float[2, 3] x) => (float a, float b) { a = local.F:old(x) b = local.F:new(x) }"
        + function("F (x) => (y) { y = Unsqueeze<axes = [0]>(x) }", 11, "old")
        + function("F (x) => (y) { y = Neg(x) }", 21, "new")
    )
    check(model, INPUTS, [X[None], -X])


def test_a_function_does_not_see_its_callers_names():
    model = parse(
        "main (float[2, 3] x) => (float y) { y = local.F(x) }"
        + function("F (a) => (b) { b = Add(a, x) }")
    )
    assert 'node "y/b" (Add): nothing makes its input "x"' in str(refusal(model))


def test_values_of_two_calls_have_different_names():
    model = parse(
        "main (float[2, 3] x) => (float z) { [call] y = local.F(x) [call] z = local.F(y) }"
        + function("F (a) => (b) { t = Exp(a) b = Neg(t) }")
    )
    names = [name for step in tenon.Model(model, simplify=False).steps() for name in step.outputs]
    assert len(set(names)) == len(names)
    assert "z" in names


def test_recursive_functions_are_refused():
    model = parse(
        "main (float[2, 3] x) => (float y) { y = local.F(x) }"
        + function("F (a) => (b) { b = local.F(a) }")
    )
    assert "max-nesting" in str(refusal(model))


def test_deeply_nested_bodies_are_refused():
    model = onnx.load_from_string(make_model([node("Relu", "x")], INPUTS))
    graph = model.graph
    for _ in range(60):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch").g
    graph.name = "innermost"
    assert "max-nesting" in str(refusal(model.SerializeToString()))


def test_all_unsupported_ops_are_listed_at_once():
    model = parse(
        """main (float[2, 3] x, bool flag) => (float y) {
            a = Frobnicate(missing)
            b = com.acme.Threshold(a)
            c = ai.onnx.ml.Binarizer(b)
            d = local.F(c)
            e = Raster(d)
            y = If(flag) <then_branch = g () => (float t) { t = StringConcat(e, e) },
                          else_branch = h () => (float t) { t = Frobnicate(e) }>
        }"""
        + function("F (a) => (b) { b = Elementwise(a) }")
        + function("NeverCalled (a) => (b) { b = Harmless(a) }")
    )
    error = refusal(model)
    assert error.status == tenon.Status.UNSUPPORTED
    assert str(error).endswith(
        "it has 6 unsupported ops: Elementwise, Frobnicate, Raster; "
        "ai.onnx.ml::Binarizer (classical machine learning is not supported); "
        "com.acme::Threshold (no plugin defines it); StringConcat (strings are not supported)"
    )


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Neg", "y", "a"), node("Neg", "a")], "has a cycle"),
        ([node("Neg", "x"), node("Abs", "x")], '"y" is made more than once'),
        ([node("Neg", "x", "x"), node("Abs", "x")], "has a cycle"),
        ([node("Neg", "nobody")], 'node "y" (Neg): nothing makes its input "nobody"'),
        ([node("Neg", "x", "z")], 'nothing makes the output "y"'),
        ([node("If", "x")], '"then_branch" must be given'),
        ([node("Constant", [])], "exactly one attribute"),
        ([node("Neg", "x", "y z")], "takes at most 1"),
    ],
)
def test_broken_graphs(nodes, message):
    error = refusal(make_model(nodes, INPUTS, "y"))
    assert error.status == tenon.Status.INVALID_MODEL
    assert message in str(error)


def test_initialisers_listed_as_inputs_are_constants():
    model = make_model([node("Add", "w x")], {"w": X, "x": X}, constants={"w": 2 * X})
    assert [port.name for port in tenon.Model(model).inputs] == ["x"]
    check(model, INPUTS, [3 * X])


def test_outputs_may_be_inputs_constants_and_repeats():
    model = make_model([node("Neg", "x")], INPUTS, "x w y y", constants={"w": 2 * X})
    assert [port.name for port in tenon.Model(model).outputs] == ["x", "w", "y", "y"]
    check(model, INPUTS, [X, 2 * X, -X, -X])


@pytest.mark.parametrize("dim", ["n", None, -1, 0])
def test_open_dimensions_are_independent(dim):
    inputs = {"a": np.ones(2, np.float32), "b": np.zeros(5, np.float32)}
    nodes = [node("Shape", "a", "p"), node("Shape", "b", "q"), node("Sub", "p q")]
    check(make_model(nodes, inputs, shapes={"a": [dim], "b": [dim]}), inputs, [np.array([-3])])


def test_stale_declared_shapes_are_ignored():
    model = parse("""main (float[n, 3] x) => (float[7] y) <int64[9, 9] t> {
        t = Abs(x)
        y = Neg(t) }""")
    check(model, INPUTS, [-abs(X)])


def test_ports_and_metadata():
    text = "main (float[batch, 3, ?] x) => (float[batch, 3, width] y) { y = Neg(x) }"
    proto = onnx.load_from_string(parse(text, '"ai.onnx": 21'))
    helper.set_model_props(proto, {"labels": "cat,dog"})
    model = tenon.Model(proto.SerializeToString())
    assert model.inputs[0].shape == ("batch", 3, None)
    assert model.outputs[0].shape == ("batch", 3, "width")
    assert model.metadata == {"labels": "cat,dog"}


def test_a_hint_reaches_dimensions_of_the_same_name():
    model = parse("main (float[b, n] x, float[n] z) => (float y) { y = Add(x, z) }")
    inputs = tenon.Model(model, shape={"x": (4, 9)}).inputs
    assert [port.hint_shape for port in inputs] == [(4, 9), (9,)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": {"z": (2, 3)}}, 'given for "z", but the model\'s inputs are "x"'),
        ({"shape": {"x": (2, 4)}}, 'the shape 2x4 is given for "x", which must be 2x3'),
        ({"shape": {"x": (2,)}}, "which must be 2x3"),
        ({"tap": "z"}, 'no value "z" to tap'),
    ],
)
def test_options_that_do_not_fit_the_model(options, message):
    error = refusal(make_model([node("Neg", "x")], INPUTS), **options)
    assert error.status == tenon.Status.INVALID_ARGUMENT
    assert message in str(error)


def test_taps_follow_the_outputs():
    model = make_model([node("Abs", "x", "t"), node("Neg", "t")], INPUTS)
    np.testing.assert_array_equal(run_tenon(model, INPUTS, tap=["t", "x"]), [-abs(X), abs(X), X])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(seq(float[2]) x) => (int64 y) { y = SequenceLength(x) }", 'input "x" is of sequence'),
        ("(optional(float[2]) x) => (bool y) { y = OptionalHasElement(x) }", "of optional type"),
        ("(float[2] x) => (float y) { y = SequenceConstruct(x) }", 'output "y" is of sequence'),
        ("(string[2] x) => (string y) { y = Identity(x) }", 'input "x": the type string'),
    ],
)
def test_ports_must_be_numeric_tensors(text, message):
    error = refusal(parse(f"main {text}"))
    assert error.status == tenon.Status.UNSUPPORTED
    assert message in str(error)


@pytest.mark.parametrize(
    "widen",
    [
        "z = Unsqueeze<axes = [0]>(soft)",
        """z = If(go) <then_branch = a () => (float t) { t = Unsqueeze<axes = [0]>(soft) },
                       else_branch = b () => (float t) { t = Identity(soft) }>""",
    ],
    ids=["always", "in_a_branch"],
)
def test_a_carried_value_may_change_its_rank(widen):
    """Softmax of opset 11 works on all axes from 1 on, which is one axis on the first trip only."""
    model = parse(
        f"""main (float[2, 3] x, int64 trips, bool flag) => (float y) {{
            y = Loop(trips, flag, x) <body = g (int64 i, bool go, float v) => (bool go, float z) {{
                soft = Softmax(v)
                {widen}
            }}>
        }}""",
        '"": 11',
    )
    once = np.exp(X) / np.exp(X).sum(1, keepdims=True)
    twice = np.exp(once) / np.exp(once).sum()
    check(model, {"x": X, "trips": np.array(2), "flag": np.array(True)}, [twice[None, None]])


@pytest.mark.parametrize(("split", "keepdims"), [(1, 0), (1, 1), (2, 0), ([1, 1], 0)])
def test_pytorchs_unbind_drops_the_axis(split, keepdims):
    nodes = [
        node("SplitToSequence", "x split", "parts", keepdims=keepdims),
        node("SequenceAt", "parts first"),
    ]
    model = make_model(nodes, INPUTS, constants={"split": np.array(split), "first": np.array(0)})
    check(model, INPUTS, [X[0] if (split, keepdims) == (1, 0) else X[: np.max(split)]])
