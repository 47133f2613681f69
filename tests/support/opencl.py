"""Checks a graph on the `opencl` backend alone against `reference`."""

from collections.abc import Sequence

import onnx

import tenon
from support.graphs import Arrays, backends_of, check, make_model, run_reference
from support.single_op import SingleOp

ON_OPENCL = {"backends": "opencl", "strict": True, "threads": 1}


def check_on_opencl(
    op: str,
    nodes: Sequence[onnx.NodeProto],
    inputs: Arrays,
    *,
    rtol: float = 1e-5,
    atol: float = 1e-6,
    **model_options,
) -> list[tenon.Step]:
    """Asserts that `opencl` runs every step, `op` among them; returns all but the transfers."""
    model = make_model(nodes, inputs, **model_options)
    steps = check(model, inputs, run_reference(model, inputs), rtol=rtol, atol=atol, **ON_OPENCL)
    assert backends_of(steps, op) == {"opencl"}
    return [step for step in steps if step.op not in ("Upload", "Download")]


def check_single_op(case: SingleOp, *, rtol: float = 1e-5, atol: float = 1e-6) -> None:
    steps = check(case.model, case.inputs, case.on_reference(), rtol=rtol, atol=atol, **ON_OPENCL)
    assert any(step.backend == "opencl" for step in steps)
