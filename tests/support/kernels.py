"""Checks a graph on the `cpu` backend alone against `reference`."""

from collections.abc import Sequence

import numpy as np
import onnx

from support.graphs import Arrays, backends_of, check, make_model, run_reference

SPECIAL_VALUES = np.array(
    [
        0.0,
        -0.0,
        np.inf,
        -np.inf,
        np.nan,
        1.0,
        -1.0,
        0.5,
        -0.5,
        1.5,
        2.5,
        1e-30,
        -1e-30,
        3e38,
        -3e38,
    ],
    np.float32,
)


def check_on_cpu(
    op: str,
    nodes: Sequence[onnx.NodeProto],
    inputs: Arrays,
    *,
    rtol: float = 1e-5,
    atol: float = 1e-6,
    **model_options,
) -> None:
    """Asserts that `cpu` runs every step, `op` among them, and agrees on one thread and three."""
    model = make_model(nodes, inputs, **model_options)
    expected = run_reference(model, inputs)
    for threads in (1, 3):
        options = {"backends": "cpu", "strict": True, "threads": threads}
        steps = check(model, inputs, expected, rtol=rtol, atol=atol, **options)
        assert backends_of(steps, op) == {"cpu"}


def sprinkle(rng: np.random.Generator, array: np.ndarray, values: Sequence[float]) -> np.ndarray:
    """A copy in which about one element in forty is one of `values`."""
    chosen = rng.choice(np.asarray(values, array.dtype), array.shape)
    return np.where(rng.random(array.shape) < 0.025, chosen, array)
