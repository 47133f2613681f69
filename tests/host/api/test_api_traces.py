"""Profiles in Chrome's trace event format, from the API and the command line."""

import ctypes
import itertools
import json

import pytest

from bench.c_api import Failure, Session, call, load
from support.graphs import make_model, node, random
from support.programs import DIGITS, cli, cli_json


def stop_trace(session: Session) -> list[dict]:
    text = ctypes.c_char_p()
    call("session_stop_trace", session, ctypes.byref(text))
    return json.loads(text.value)["traceEvents"]


@pytest.mark.parametrize(
    ("command", "runs"), [(["run", "--generate"], 1), (["bench", "--runs=3"], 3)]
)
def test_each_run_encloses_its_steps_in_order(command, runs, tmp_path):
    model = DIGITS / "digits.onnx"
    cli(*command, model, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    explained = cli_json("explain", model)["steps"]
    wholes = [event for event in events if event["name"] == "run"]
    assert len(wholes) == runs
    for whole in wholes:
        end = whole["ts"] + whole["dur"]
        steps = [e for e in events if "args" in e and whole["ts"] <= e["ts"] <= end - e["dur"]]
        assert len(steps) == len(events) / runs - 1
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(steps))
        assert steps[-1]["args"]["shape"] == "1x10"
        for step in steps:
            expected = explained[step["args"]["step"]]
            assert (step["ph"], step["tid"]) == ("X", whole["tid"])
            assert (step["args"]["node"], step["cat"]) == (expected["name"], expected["backend"])


def test_a_trace_escapes_names_leaves_callbacks_alone_and_ends(rng):
    inputs = {"x": random(rng, (3,))}
    model = make_model([node("Neg", "x", name='a "b"\\\n?')], inputs).replace(b"\n?", b"\n\xff")
    session = Session(load(model), inputs)
    seen = []
    callback = ctypes.CFUNCTYPE(ctypes.c_int32)(lambda: seen.append(1) or 0)
    call("session_start_trace", session)
    call("session_set_callbacks", session, None, callback, None)
    session.run()
    assert stop_trace(session)[0]["args"]["node"] == 'a "b"\\\n\ufffd'
    session.run()
    assert len(seen) == 2
    with pytest.raises(Failure, match="no trace was started"):
        stop_trace(session)
    call("session_start_trace", session)
    assert stop_trace(session) == []
