"""If, Loop, sequences and optionals, against ONNX Runtime over several runs of one session."""

import numpy as np
import pytest
from onnx import parser

import tenon
from support.graphs import assert_close, run_onnxruntime


def parse(text):
    return parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> {text}'
    ).SerializeToString()


def check_runs(model, feeds):
    for simplify in (True, False):
        session = tenon.Session(tenon.Model(model, simplify=simplify))
        for feed in [*feeds, *feeds]:
            assert_close(session.run(feed), run_onnxruntime(model, feed))


def floats(*shape):
    return np.linspace(-1, 2, int(np.prod(shape)), dtype=np.float32).reshape(shape)


def test_branches_of_different_ranks_chosen_by_data():
    model = parse("""
    g (float[n, m] x) => (float[] y) {
      total = ReduceSum <keepdims = 0> (x)
      zero = Constant <value_float = 0.0> ()
      positive = Greater (total, zero)
      chosen = If (positive) <
        then_branch = a () => (float[] r) { r = Transpose (x) },
        else_branch = b () => (float[] r) { r = Exp (total) }>
      y = Tanh (chosen)
    }""")
    check_runs(model, [{"x": floats(2, 3)}, {"x": -floats(2, 3)}, {"x": floats(4, 1)}])


def test_a_branch_that_is_not_taken_need_not_fit():
    model = parse("""
    g (float[n] x) => (float[] y) <int64 six = {6}, int64[2] grid = {2, 3}> {
      size = Size (x)
      fits = Equal (size, six)
      y = If (fits) <
        then_branch = a () => (float[] r) { r = Reshape (x, grid) },
        else_branch = b () => (float[] r) { r = Identity (x) }>
    }""")
    check_runs(model, [{"x": floats(6)}, {"x": floats(5)}])


LOOP = """
g (int64 trips, float[n] a, float[n] b) => (float[] p, float[] q, float[] grown, float[] stack)
  <bool yes = {1}, float limit = {40.0}> {
  p, q, grown, stack = Loop (trips, yes, a, b, a) <body = body (
      int64 i, bool on, float[] u, float[] v, float[] w) =>
      (bool next, float[] u2, float[] v2, float[] w2, float[] item) {
    u2 = Identity (v)
    v2 = Add (u, v)
    w2 = Concat <axis = 0> (w, b)
    item = Mul (u, a)
    most = ReduceMax <keepdims = 0> (v2)
    next = Less (most, limit)
  }>
}"""


def test_a_loop_swaps_grows_stacks_and_stops():
    feeds = [
        {"trips": np.array(trips), "a": floats(size), "b": floats(size) + 1}
        for trips, size in [(1, 3), (4, 3), (100, 2), (3, 70)]
    ]
    check_runs(parse(LOOP), feeds)


def test_a_loop_of_no_trips_gives_its_inputs_and_an_empty_stack():
    a, b = floats(3), floats(3) + 1
    outputs = tenon.Session(tenon.Model(parse(LOOP))).run({"trips": np.array(0), "a": a, "b": b})
    assert_close(outputs, [a, b, a, np.zeros((0, 3), np.float32)])


def test_nested_loops_with_a_branch_and_shapes_that_follow_the_counter():
    model = parse("""
    g (int64 n, float[m] x) => (float y)
      <bool yes = {1}, float start = {0.0}, int64[1] first = {0}, int64 two = {2},
       int64 one = {1}> {
      y = Loop (n, yes, start) <body = outer (int64 i, bool c, float s) => (bool c2, float s2) {
        c2 = Identity (c)
        s2 = Loop (i, yes, s) <body = inner (int64 j, bool d, float t) => (bool d2, float t2) {
          d2 = Identity (d)
          end = Unsqueeze (j, first)
          head = Slice (x, first, end)
          part = ReduceSum <keepdims = 0> (head)
          rest = Mod (j, two)
          odd = Equal (rest, one)
          t2 = If (odd) <
            then_branch = a () => (float r) { r = Add (t, part) },
            else_branch = b () => (float r) { r = Sub (part, t) }>
        }>
      }>
    }""")
    check_runs(model, [{"n": np.array(n), "x": floats(50)} for n in (0, 3, 40)])


def test_a_stack_whose_items_change_shape_is_an_error_and_the_session_recovers():
    model = parse("""
    g (int64 n) => (int64[] y) <bool yes = {1}, int64 zero = {0}, int64 one = {1}> {
      y = Loop (n, yes) <body = body (int64 i, bool c) => (bool c2, int64[] item) {
        c2 = Identity (c)
        item = Range (zero, i, one)
      }>
    }""")
    session = tenon.Session(tenon.Model(model))
    with pytest.raises(tenon.Error, match=r"\(Loop\): output 0 changes its shape"):
        session.run({"n": np.array(2)})
    assert session.run({"n": np.array(1)})[0].shape == (1, 0)


SEQUENCES = """
g (float[n, m] x, int64 at) => (float[] joined, float[] picked, int64 length)
  <int64 two = {2}, bool yes = {1}> {
  pieces = SplitToSequence (x, two)
  fewer = SequenceErase (pieces, at)
  more = Loop (two, yes, fewer) <body = body (int64 i, bool c, seq(float[]) s) =>
      (bool c2, seq(float[]) s2) {
    c2 = Identity (c)
    item = SequenceAt (pieces, i)
    doubled = Add (item, item)
    s2 = SequenceInsert (s, doubled, i)
  }>
  joined = ConcatFromSequence <axis = 0> (more)
  picked = SequenceAt (more, at)
  length = SequenceLength (more)
}"""


def test_sequences_through_a_loop():
    feeds = [{"x": floats(n, 3), "at": np.array(at)} for n, at in [(5, 0), (8, -1), (3, 1)]]
    check_runs(parse(SEQUENCES), feeds)


def test_a_position_outside_a_sequence_is_named():
    session = tenon.Session(tenon.Model(parse(SEQUENCES)))
    with pytest.raises(tenon.Error, match="position 7 is out of range for a sequence of 3"):
        session.run({"x": floats(5, 3), "at": np.array(7)})


def test_an_optional_through_branches():
    model = parse("""
    g (bool wanted, float[n] x) => (bool has, float[] y) {
      maybe = If (wanted) <
        then_branch = a () => (optional(float[]) r) { r = Optional (x) },
        else_branch = b () => (optional(float[]) r) { r = Optional <type = float[n]> () }>
      has = OptionalHasElement (maybe)
      y = If (has) <
        then_branch = c () => (float[] r) { r = OptionalGetElement (maybe) },
        else_branch = d () => (float[] r) { r = Neg (x) }>
    }""")
    session = tenon.Session(tenon.Model(model))
    x = floats(4)
    for wanted in (True, False, True):
        outputs = session.run({"wanted": np.array(wanted), "x": x})
        assert_close(outputs, [np.array(wanted), x if wanted else -x])


def test_a_carried_value_and_its_stack_need_not_end_with_one_length():
    model = parse("""
    g (float[n] x) => (int64[] last, int64[] stacked) <bool yes = {1}, int64 once = {1}> {
      grown, stack = Loop (once, yes, x) <body = body (int64 i, bool c, float[] w) =>
          (bool c2, float[] w2, float[] item) {
        c2 = Identity (c)
        w2 = Concat <axis = 0> (w, w)
        item = Identity (w)
      }>
      last = Shape (grown)
      stacked = Shape <start = 1> (stack)
    }""")
    check_runs(model, [{"x": floats(3)}])


def test_a_seeded_op_draws_anew_on_each_trip_and_alike_in_each_session():
    model = tenon.Model(
        parse("""
    g (int64 n) => (float[] y) <bool yes = {1}> {
      y = Loop (n, yes) <body = body (int64 i, bool c) => (bool c2, float[] item) {
        c2 = Identity (c)
        item = RandomNormal <shape = [1], seed = 3.0> ()
      }>
    }""")
    )
    first, second = (tenon.Session(model).run({"n": np.array(5)})[0] for _ in range(2))
    assert len(np.unique(first)) == 5
    np.testing.assert_array_equal(first, second)
