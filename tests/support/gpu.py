"""Checks a graph on one GPU backend alone against `reference`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import onnx
import pytest

import tenon
from support.graphs import Arrays, backends_of, check, make_model, run_reference
from support.programs import BUILD
from support.single_op import SingleOp

# These spare PoCL needless compiling.
os.environ.setdefault("POCL_CACHE_DIR", str(BUILD / "pocl-cache"))
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")


@cache
def _device_lines() -> dict[str, str]:
    lines = {backend.name: backend.device for backend in tenon.plugins().backends}
    # A loader may cut this list short in place, and a child would then get another device.
    if "OCL_ICD_FILENAMES" in os.environ:
        os.putenv("OCL_ICD_FILENAMES", os.environ["OCL_ICD_FILENAMES"])
    return lines


@dataclass(frozen=True)
class Gpu:
    backend: str

    def require_devices(self) -> str:
        """The backend's line in `tenon plugins`. Skips the test if that lists no device."""
        line = _device_lines().get(self.backend, "the plugin is not built or does not load")
        if not line.startswith("0: "):
            pytest.skip(f"{self.backend} has no device: {line}")
        return line

    def options(self, **backend_options) -> dict:
        """For tenon.Model. A backend's option that is None is left out."""
        given = {key: value for key, value in backend_options.items() if value is not None}
        option = [f"{self.backend}.{key}={value}" for key, value in given.items()]
        return {"backends": self.backend, "strict": True, "threads": 1, "option": option}

    def check(
        self,
        op: str,
        nodes: Sequence[onnx.NodeProto],
        inputs: Arrays,
        *,
        rtol: float = 1e-5,
        atol: float = 1e-6,
        **model_options,
    ) -> list[tenon.Step]:
        """Asserts that it runs every step, `op` among them; returns all but the transfers."""
        model = make_model(nodes, inputs, **model_options)
        expected = run_reference(model, inputs)
        steps = check(model, inputs, expected, rtol=rtol, atol=atol, **self.options())
        assert backends_of(steps, op) == {self.backend}
        return [step for step in steps if step.op not in ("Upload", "Download")]

    def check_single_op(
        self, case: SingleOp, *, rtol: float = 1e-5, atol: float = 1e-6, **backend_options
    ) -> None:
        options = self.options(**backend_options)
        steps = check(case.model, case.inputs, case.on_reference(), rtol=rtol, atol=atol, **options)
        assert any(step.backend == self.backend for step in steps)


OPENCL = Gpu("opencl")
CUDA = Gpu("cuda")
