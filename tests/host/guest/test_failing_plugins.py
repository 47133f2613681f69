"""A plugin that fails at any stage, in any way, is named in the error."""

import shutil

import numpy as np
import pytest

import tenon
from support.graphs import make_model, node
from support.programs import BUILD

X = {"x": np.arange(8, dtype=np.float32)}
MODEL = make_model([node("Twice", "x", "a", domain="test"), node("Neg", "a")], X)
LIBRARY = BUILD / "test-plugins" / "brittle" / "libtenon_brittle.so"

IN_A_RUN = ["resize", "run", "task", "allocate", "queue", "upload", "download", "finish"]
AT_LOAD = ["open", "device", "shape", "accept", "supports", "find", "tune", "timer", "prepare"]
FAULTS = {
    "error": "broken in",
    "exception": "broken in",
    "number": "an unknown exception",
    "bad_alloc": "out of memory",
}


@pytest.fixture(params=FAULTS)
def fault(request, monkeypatch) -> str:
    monkeypatch.setenv("FAIL_WITH", request.param)
    return request.param


@pytest.fixture
def fresh_library(tmp_path):
    """A library is entered and opened once a process, and a copy is another library."""
    return shutil.copy(LIBRARY, tmp_path / "libcopy.so")


def load(library=LIBRARY, **options) -> tenon.Model:
    return tenon.Model(MODEL, plugin=library, backends="frail", threads=2, **options)


def assert_works(session: tenon.Session) -> None:
    np.testing.assert_array_equal(session.run(X)[0], -2 * X["x"])


def assert_named(failure: pytest.ExceptionInfo, fault: str, stage: str) -> None:
    assert FAULTS[fault] in str(failure.value)
    assert ("libcopy.so" if stage == "entry" else "plugin brittle") in str(failure.value)
    usual = tenon.Status.NO_BACKEND if stage == "open" else tenon.Status.PLUGIN
    assert failure.value.status == (tenon.Status.OUT_OF_MEMORY if fault == "bad_alloc" else usual)


@pytest.mark.parametrize("stage", ["entry", *AT_LOAD])
def test_at_load(stage, fault, fresh_library, monkeypatch):
    monkeypatch.setenv("FAIL_AT", stage)
    with pytest.raises(tenon.Error) as failure:
        load(fresh_library, tune="fast")
    assert_named(failure, fault, stage)
    monkeypatch.delenv("FAIL_AT")
    if stage in ("entry", "open") and fault != "bad_alloc":
        with pytest.raises(tenon.Error) as failure:
            load(fresh_library)
        assert_named(failure, fault, stage)
    else:
        assert_works(tenon.Session(load(fresh_library)))


@pytest.mark.parametrize("stage", ["shape", *IN_A_RUN])
def test_in_a_run_after_which_the_session_works(stage, fault, monkeypatch):
    session = tenon.Session(load())
    monkeypatch.setenv("FAIL_AT", stage)
    with pytest.raises(tenon.Error) as failure:
        session.run(X)
    assert_named(failure, fault, stage)
    monkeypatch.delenv("FAIL_AT")
    assert_works(session)


def test_scratch_that_would_wrap_the_arena_is_refused(monkeypatch):
    session = tenon.Session(load())
    monkeypatch.setenv("FAIL_AT", "scratch")
    with pytest.raises(tenon.Error, match="too many for any memory"):
        session.run(X)
    monkeypatch.delenv("FAIL_AT")
    assert_works(session)


@pytest.mark.parametrize("member", ["flags", "kind"])
def test_what_only_a_later_host_could_honour_is_refused(member, fresh_library, monkeypatch):
    monkeypatch.setenv("FAIL_AT", member)
    with pytest.raises(tenon.Error, match=f"has the {member} 1024, which this Tenon does not know"):
        load(fresh_library)
