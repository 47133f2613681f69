"""Runs each test that asks for `gpu` on every GPU backend that has a device."""

import pytest

from support.gpu import CUDA, OPENCL, Gpu


@pytest.fixture(params=[OPENCL, CUDA], ids=lambda each: each.backend)
def gpu(request: pytest.FixtureRequest) -> Gpu:
    request.param.require_devices()
    return request.param
