"""Long and wide graphs, at sizes just past those where the core changes to its linear methods."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from bench.models.large_graphs import FORMS
from support.graphs import (
    check,
    check_against_onnxruntime,
    make_graph,
    make_model,
    node,
    random,
    run_tenon,
)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_the_scaling_benchmark_is_right(form, rng):
    model = FORMS[form](300)
    inputs = {port.name: random(rng, port.hint_shape) for port in tenon.Model(model).inputs}
    check_against_onnxruntime(model, inputs, rtol=1e-3, atol=1e-3)


def test_buffers_that_all_live_at_once_stay_apart_and_later_ones_reuse_them(rng):
    x = random(rng, (20,))
    nodes, last = [], "x"
    for fan in "ab":
        parts = [f"{fan}{i}" for i in range(800)]
        nodes += [
            node("Neg", pair[:1], pair[1:]) for pair in zip([last, *parts], parts, strict=False)
        ]
        nodes.append(node("Max", parts, last := fan))
    check(make_model(nodes, {"x": x}), {"x": x}, [abs(x)])


def run_on_a_small_stack(model, inputs):
    usual = threading.stack_size(256 * 1024)
    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(run_tenon, model, inputs).result()
    finally:
        threading.stack_size(usual)


def test_a_long_chain_and_a_wide_sum_need_little_stack():
    x = {"v0": np.ones(2, np.float32)}
    nodes = [node("Neg", f"v{i}", f"v{i + 1}") for i in range(2000)]
    model = make_model([*nodes, node("Sum", ["v2000"] * 5000)], x)
    [y] = run_on_a_small_stack(model, x)
    assert y.tolist() == [5000, 5000]


def test_a_scan_of_many_inputs_needs_little_stack():
    x = {"x": np.float32([1, 2, 3])}
    items = {f"item{i}": np.float32(0) for i in range(1000)}
    body = make_graph([node("Neg", "item0", "result")], items)
    scan = node("Scan", ["x"] * len(items), body=body, num_scan_inputs=len(items))
    [y] = run_on_a_small_stack(make_model([scan], x, shapes={"x": ["length"]}), x)
    assert y.tolist() == [-1, -2, -3]


def test_sequences_that_share_their_start_stay_apart():
    inputs = {name: np.array([value], np.float32) for value, name in enumerate("abc")}
    nodes = [
        node("SequenceConstruct", "a", "s"),
        node("SequenceInsert", "s b", "s_b"),
        node("SequenceInsert", "s c", "s_c"),
        node("SequenceErase", "s_b", "shorter"),
        node("SequenceInsert", "shorter a", "s_a"),
        node("SequenceInsert", "s_b c zero", "c_s_b"),
        node("SequenceErase", "s_b zero", "only_b"),
    ]
    names = ["s", "s_b", "s_c", "s_a", "c_s_b", "only_b"]
    nodes += [node("ConcatFromSequence", name, f"{name}!", axis=0) for name in names]
    model = make_model(nodes, inputs, [f"{name}!" for name in names], constants={"zero": 0})
    expected = [[0], [0, 1], [0, 2], [0, 0], [2, 0, 1], [1]]
    check(model, inputs, [np.array(each, np.float32) for each in expected])
