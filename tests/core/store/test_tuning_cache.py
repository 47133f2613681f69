"""Tuning through the host, and what persists in the cache folder."""

import numpy as np
import pytest

import tenon
from support.graphs import check, make_model, node
from support.probe import with_probe

X = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)


def load(op="Neg", x=X, **options):
    """The step's algorithm and the lines that were logged."""
    lines = []
    expected = -x if op == "Neg" else np.sign(x)
    model = make_model([node(op, "x")], {"x": x})
    options = with_probe(log=lambda _, text: lines.append(text), **options)
    [step] = check(model, {"x": x}, [expected], **options)
    return step.algorithm, "\n".join(lines)


def test_without_tuning_the_kernel_chooses(tmp_path):
    assert load(cache_dir=tmp_path) == ("slow", "")
    assert list(tmp_path.iterdir()) == []


def test_a_choice_is_timed_once_and_remembered(tmp_path):
    algorithm, log = load(tune="fast", cache_dir=tmp_path)
    assert algorithm == "quick"
    assert "tuned" in log
    assert load(tune="fast", cache_dir=tmp_path) == ("quick", "")


def test_another_shape_or_thread_count_is_tuned_anew_and_both_are_kept(tmp_path):
    options = {"tune": "fast", "cache_dir": tmp_path}
    variants = [{"threads": 1}, {"threads": 2}, {"threads": 1, "x": X.T.copy()}]
    assert all("tuned" in load(**variant, **options)[1] for variant in variants)
    assert all(load(**variant, **options)[1] == "" for variant in variants)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"quick", b"slow\0"),
        lambda data: b"<html>" * 50,
    ],
)
def test_a_damaged_cache_is_reported_and_replaced(tmp_path, damage):
    load(tune="fast", cache_dir=tmp_path)
    [file] = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    algorithm, log = load(tune="fast", cache_dir=tmp_path)
    assert algorithm == "quick"
    assert "the cache is ignored" in log
    assert load(tune="fast", cache_dir=tmp_path) == ("quick", "")


def test_a_folder_that_cannot_be_written_costs_only_a_warning(tmp_path):
    (tmp_path / "file").touch()
    algorithm, log = load(tune="fast", cache_dir=tmp_path / "file" / "cache")
    assert algorithm == "quick"
    assert "the cache was not saved" in log


def test_a_kernel_finds_what_it_put_in_the_store(tmp_path):
    assert load("Sign", cache_dir=tmp_path)[1] == "probe: nothing"
    assert load("Sign", cache_dir=tmp_path)[1] == "probe: hello"
    assert load("Sign")[1] == "probe: nothing"


@pytest.mark.parametrize("effort", ["fast", "exhaustive"])
def test_tuned_convolutions_run_other_shapes_too(rng, effort):
    weights = {"w": rng.standard_normal((24, 20, 3, 3), np.float32)}
    small, large = ({"x": rng.standard_normal((1, 20, n, n + 2), np.float32)} for n in (9, 14))
    nodes = [node("Conv", "x w", pads=[1, 1, 1, 1])]
    model = make_model(nodes, small, constants=weights, shapes={"x": [1, 20, "h", "w"]})
    expected = tenon.Session(tenon.Model(model, backends="reference")).run(large)
    hint = {"x": small["x"].shape}
    check(model, large, expected, atol=1e-3, backends="bolt", tune=effort, shape=hint)
