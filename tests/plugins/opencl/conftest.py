"""Skips the OpenCL tests where there is no device."""

import pytest

from support.gpu import OPENCL


@pytest.fixture(autouse=True)
def opencl_devices() -> str:
    return OPENCL.require_devices()
