"""The benchmark of concurrent sessions covers each arrangement, and only right answers."""

import pytest

from bench import c_api, report
from bench.models import workloads
from bench.tasks import serving
from support.programs import DIGITS


@pytest.fixture
def workload(monkeypatch):
    monkeypatch.setattr(serving, "TURN_SECONDS", 0.01)
    return workloads.find(str(DIGITS / "digits.onnx"), batch=16)


def test_each_arrangement_is_reported_beside_onnxruntime(workload):
    rows = serving.measure(workload, threads=2, count=3, rounds=1)
    assert [row.runtime for row in rows] == ["onnxruntime"] * 3 + ["tenon"] * 5
    assert all(row.runs >= 3 and row.median_milliseconds <= row.p99_milliseconds for row in rows)
    text = report.markdown(report.Results("command", "machine", {}, serving=rows))
    assert "3 clients, 2 threads" in text
    assert all(row.arrangement in text for row in rows)


def test_a_wrong_answer_is_not_reported(workload, monkeypatch):
    right = c_api.Session.outputs
    monkeypatch.setattr(c_api.Session, "outputs", lambda self: [right(self)[0] * 1.001])
    with pytest.raises(RuntimeError, match="differ from ONNX Runtime's"):
        serving.measure(workload, threads=1, count=1, rounds=1)
