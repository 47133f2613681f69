"""Plans and their memory: changing shapes, shared buffers, threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from support.graphs import (
    assert_close,
    check_against_onnxruntime,
    make_model,
    node,
    random,
    run_reference,
)


def integers(*numbers):
    return np.array(numbers, np.int64)


def test_more_shapes_than_the_cache_holds(rng):
    nodes = [node("MatMul", "x w", "p"), node("Transpose", "p", "t"), node("MatMul", "p t")]
    weights = {"w": random(rng, (6, 5))}
    model = make_model(nodes, {"x": random(rng, (1, 6))}, constants=weights, shapes={"x": ["n", 6]})
    session = tenon.Session(tenon.Model(model))
    for rows in [*range(50), *rng.permutation(50)]:
        x = random(rng, (rows, 6))
        product = x @ weights["w"]
        assert_close(session.run({"x": x}), [product @ product.T], atol=1e-4)


def test_an_input_that_shapes_depend_on_is_part_of_the_key(rng):
    x = random(rng, (12,))
    nodes = [
        node("Mul", "half two", "shape"),
        node("Reshape", "x shape", "r"),
        node("Softmax", "r"),
    ]
    model = make_model(nodes, {"x": x, "half": integers(1, 3)}, constants={"two": np.int64(2)})
    session = tenon.Session(tenon.Model(model))
    for half in [(1, 3), (3, 1), (1, 3)]:
        inputs = {"x": x, "half": integers(*half)}
        assert_close(session.run(inputs), run_reference(model, inputs))
    with pytest.raises(tenon.Error, match=r"\(Reshape\)") as failure:
        session.run({"x": x, "half": integers(2, 2)})
    assert failure.value.status == tenon.Status.INVALID_INPUT


def test_values_survive_a_stage_that_data_ends(rng):
    nodes = [
        node("Exp", "x", "e"),
        node("Transpose", "e", "t"),
        node("Greater", "x zero", "mask"),
        node("NonZero", "mask", "where"),
        node("Transpose", "where", "pairs"),
        node("GatherND", "e pairs", "picked"),
        node("Neg", "picked", "negated"),
    ]
    x = random(rng, (4, 7))
    model = make_model(nodes, {"x": x}, "negated t", constants={"zero": np.float32(0)})
    session = tenon.Session(tenon.Model(model))
    for shift in (0, -9, 9, 0.5):
        shifted = x + np.float32(shift)
        expected = [-np.exp(shifted)[shifted > 0], np.exp(shifted).T]
        assert_close(session.run({"x": shifted}), expected)


def test_outputs_that_are_inputs_constants_or_one_another(rng):
    inputs = {"x": random(rng, (2, 3))}
    nodes = [
        node("Identity", "x", "same"),
        node("Identity", "c", "constant"),
        node("Exp", "x", "e"),
        node("Identity", "e", "twin"),
        node("Reshape", "e flat", "alias"),
    ]
    constants = {"c": random(rng, (4,)), "flat": integers(-1)}
    model = make_model(nodes, inputs, "same constant e twin alias", constants=constants)
    check_against_onnxruntime(model, inputs)


@pytest.mark.parametrize("reader", ["Transpose", "Reshape", "Concat"])
def test_work_in_place_spares_what_a_view_still_reads(rng, reader):
    inputs = {"x": random(rng, (16, 16))}
    view = {
        "Transpose": node("Transpose", "s", "v"),
        "Reshape": node("Reshape", "s deeper", "v"),
        "Concat": node("Concat", "s", "v", axis=0),
    }[reader]
    nodes = [
        node("Softmax", "x", "s"),
        view,
        node("Exp", "s", "e"),
        node("Softmax", "e", "f"),
        node("Sub", "f v"),
    ]
    model = make_model(nodes, inputs, constants={"deeper": integers(1, 16, 16)})
    check_against_onnxruntime(model, inputs)


def test_a_value_and_its_transpose_in_one_step(rng):
    inputs = {"x": random(rng, (40, 40))}
    nodes = [node("Softmax", "x", "s"), node("Transpose", "s", "t"), node("Sub", "s t")]
    check_against_onnxruntime(make_model(nodes, inputs), inputs)


def test_sessions_in_threads_give_the_serial_results(rng):
    weights = {"w": random(rng, (16, 8, 3, 3))}
    feeds = [{"x": random(rng, (1, 8, size, 20))} for size in range(8, 24)]
    nodes = [node("Conv", "x w", "c"), node("Softmax", "c")]
    source = make_model(nodes, feeds[0], constants=weights, shapes={"x": [1, 8, "h", 20]})
    model = tenon.Model(source, threads=2)

    def run_all(_):
        session = tenon.Session(model)
        return [session.run(feed)[0] for feed in feeds]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run_all, range(4)))
    serial = run_all(None)
    for result in results:
        assert_close(result, serial, rtol=0, atol=0)
