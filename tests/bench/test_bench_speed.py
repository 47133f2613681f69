"""The benchmark times only right answers, and reports what it left out."""

import numpy as np
import pytest

from bench import report
from bench.models import workloads
from bench.runtimes import tenon_runner
from bench.tasks import speed
from support.programs import DIGITS, write
from support.tflite import int8, result, single_op


@pytest.fixture
def workload():
    return workloads.find(str(DIGITS / "digits.onnx"), batch=3)


def test_a_model_file_is_compared_and_timed(workload):
    assert workload.inputs["image"].shape == (3, 1, 8, 8)
    result = speed.compare(workload, ["onnxruntime"], threads=1, rounds=1)
    assert result.failures == {}
    assert result.speedup() == result.milliseconds["onnxruntime"] / result.milliseconds["tenon"]


def test_a_tflite_file_is_timed_beside_litert(tmp_path):
    model = single_op("ADD", int8(4, 9), int8(9).const, out=[result(np.int8, 0.04)])
    found = workloads.find(str(write(tmp_path / "sum.tflite", bytes(model))))
    assert found.is_quantised
    timed = speed.compare(found, ["onnxruntime", "litert"], threads=1, rounds=1)
    assert (list(timed.milliseconds), timed.failures) == (["tenon", "litert"], {})


@pytest.mark.parametrize("factor", [1.001, np.nan])
def test_a_wrong_answer_is_not_timed(factor, workload, monkeypatch):
    right = tenon_runner.Runner.outputs
    monkeypatch.setattr(tenon_runner.Runner, "outputs", lambda self: [right(self)[0] * factor])
    result = speed.compare(workload, ["onnxruntime"], threads=1, rounds=1)
    assert list(result.milliseconds) == ["onnxruntime"]
    assert "differ" in result.failures["tenon"]


def test_the_table_rates_tenon_against_each_models_fastest_peer():
    rows = [
        speed.Comparison("first", 1, {"tenon": 2, "mnn": 16, "ncnn": 20}),
        speed.Comparison("second", 1, {"tenon": 10, "ncnn": 5}, failures={"mnn": "no such op"}),
    ]
    versions = dict.fromkeys(["tenon", "mnn", "ncnn"], "1")
    text = report.markdown(report.Results("command", "machine", versions, rows))
    cells = [[cell.strip() for cell in line.split("|")] for line in text.splitlines()]
    ratios = {row[1]: row[5] for row in cells if len(row) > 5}
    assert [ratios[name] for name in ("first", "second", "geometric mean")] == [
        "8.00",
        "0.50",
        "2.00",
    ]
    assert "MNN did not run second: no such op" in text
