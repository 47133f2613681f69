"""A pytest plugin with which tests load and run their models in an emulated build of Tenon.

    pytest -p emulation.plugin --server "qemu-aarch64 ... tenon_test_server" --isa neon TESTS

Python and the oracles stay on this machine, so the tests run as they are written.
"""

import os
import shlex

import pytest

import tenon
from emulation import client


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--server", help="the command that starts the emulated tenon_test_server")
    parser.addoption("--isa", help="the instruction set that its kernels must use")


def is_oracle(options: dict) -> bool:
    """Whether the load is of `reference`, for the expected values in a test of a faster kernel."""
    file = os.environ["PYTEST_CURRENT_TEST"].partition("::")[0]
    is_of_a_fast_kernel = file.startswith("tests/plugins/") and "/reference/" not in file
    return is_of_a_fast_kernel and options.get("backends") == "reference"


@pytest.fixture(scope="session", autouse=True)
def emulated_tenon(pytestconfig: pytest.Config):
    server = client.Server(shlex.split(pytestconfig.getoption("server")))
    devices = {backend.name: backend.device for backend in server.plugins().backends}
    for backend in ("cpu", "bolt"):
        assert devices[backend].endswith(f"({pytestconfig.getoption('isa')})"), devices
    native_model, native_session = tenon.Model, tenon.Session

    def load(source, **options):
        if is_oracle(options):
            return native_model(source, **options)
        return client.Model(server, source, **options)

    def start_session(model):
        return native_session(model) if isinstance(model, native_model) else client.Session(model)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tenon, "Model", load)
        patch.setattr(tenon, "Session", start_session)
        patch.setattr(tenon, "convert", server.convert)
        patch.setattr(tenon, "plugins", server.plugins)
        yield
    assert server.stop() == 0
