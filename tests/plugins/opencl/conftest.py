"""Skips the OpenCL tests where there is no device, and spares PoCL needless compiling."""

import os

import pytest

import tenon
from support.programs import BUILD

os.environ.setdefault("POCL_CACHE_DIR", str(BUILD / "pocl-cache"))
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")


@pytest.fixture(scope="session", autouse=True)
def opencl_devices() -> str:
    """The backend's line in `tenon plugins`."""
    report = tenon.plugins()
    for backend in report.backends:
        if backend.name == "opencl" and backend.device.startswith("0: "):
            return backend.device
    pytest.skip("the opencl plugin is not built, or there is no OpenCL device")
