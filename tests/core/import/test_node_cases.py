"""ONNX's backend tests. Each passes, also after convert, or is refused as refused_cases.txt says.

Select some with -k: `pytest tests/core/import/test_node_cases.py -k "resize or gather"`.
"""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import tenon
from support.graphs import assert_close
from support.programs import write

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
SUITES = ("node", "simple", "pytorch-converted", "pytorch-operator")
CASES = {
    ("" if suite == "node" else f"{suite}/") + folder.name.removeprefix("test_"): folder
    for suite in SUITES
    for folder in sorted((DATA / suite).iterdir())
}
# Their expected values come from NumPy's generator, so only dtypes and shapes can agree.
RANDOM = {name for name in CASES if name.startswith(("bernoulli", "training_dropout"))} - {
    "training_dropout_zero_ratio",
    "training_dropout_zero_ratio_mask",
}
FAST_OPS = {"Conv", "ConvTranspose", "MatMul", "Pool", "Resize"}
# The float32 cases of those ops that the fast kernels decline.
LEFT_TO_REFERENCE = ("lppool", "maxpool_with_argmax", "resize_tf_crop_and_resize")


def read_refusals() -> dict[str, str]:
    """A line in brackets gives the message of the cases that follow it."""
    table = {}
    text = ""
    for line in Path(__file__).with_name("refused_cases.txt").read_text().splitlines():
        if line.startswith("["):
            text = line[1:-1]
        elif line and not line.startswith("#"):
            table[line] = text
    return table


REFUSED = read_refusals()


def read_tensors(folder: Path, kind: str) -> list[onnx.TensorProto]:
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [onnx.load_tensor(folder / f"{kind}_{index}.pb") for index in range(count)]


def with_constants(path: Path, names: list[str], tensors: list[onnx.TensorProto]) -> bytes:
    model = onnx.load(path)
    for name, tensor in zip(names, tensors, strict=True):
        tensor.name = name
        model.graph.initializer.append(tensor)
    return model.SerializeToString()


def check_run(name: str, way: str, model: tenon.Model, inputs: list[np.ndarray], expected) -> None:
    """Runs twice, since the second run reuses the plan and the memory of the first."""
    session = tenon.Session(model)
    feeds = {port.name: array for port, array in zip(model.inputs, inputs, strict=True)}
    try:
        for _ in range(2):
            actual = session.run(feeds)
            if name in RANDOM:
                assert_close(*([np.zeros_like(x) for x in side] for side in (actual, expected)))
            else:
                assert_close(actual, expected, rtol=1e-3, atol=1e-5)
    except (AssertionError, tenon.Error) as failure:
        failure.add_note(f"with {way}")
        raise


def check_fast_kernels(name: str, model: tenon.Model) -> None:
    slow = [
        step
        for step in model.steps()
        if step.op in FAST_OPS and (step.dtype, step.backend) == ("float32", "reference")
    ]
    assert not slow or name.startswith(LEFT_TO_REFERENCE), slow


def converted(path: Path, folder: Path) -> tenon.Model:
    tenon.convert(path, folder / "model.tenon", prepare=True, threads=1)
    return tenon.Model(folder / "model.tenon", threads=1)


def check_case(name: str, scratch: Path) -> None:
    path = CASES[name] / "model.onnx"
    model = tenon.Model(path, threads=1)
    check_fast_kernels(name, model)
    saved = converted(path, scratch)
    plain = tenon.Model(path, threads=1, backends="reference", strict=True, simplify=False)
    for folder in sorted(CASES[name].glob("test_data_set_*")):
        tensors = read_tensors(folder, "input")
        inputs = [numpy_helper.to_array(tensor) for tensor in tensors]
        expected = [numpy_helper.to_array(tensor) for tensor in read_tensors(folder, "output")]
        check_run(name, "`reference`, unsimplified", plain, inputs, expected)
        check_run(name, "the default options", model, inputs, expected)
        check_run(name, "a .tenon file", saved, inputs, expected)
        # The cases feed weights, axes and shapes as inputs, where real models have constants.
        if len(inputs) > 1:
            names = [port.name for port in model.inputs]
            source = write(scratch / "fixed.onnx", with_constants(path, names[1:], tensors[1:]))
            fixed = tenon.Model(source.read_bytes(), threads=1)
            check_fast_kernels(name, fixed)
            check_run(name, "constants for all inputs but the first", fixed, inputs[:1], expected)
            fixed = converted(source, scratch)
            check_run(name, "those constants in a .tenon file", fixed, inputs[:1], expected)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory) -> Path:
    return tmp_path_factory.mktemp("cases")


@pytest.mark.parametrize("name", CASES)
def test_case(name, scratch):
    if name not in REFUSED:
        check_case(name, scratch)
        return
    with pytest.raises(tenon.Error) as refusal:
        check_case(name, scratch)
    assert refusal.value.status == tenon.Status.UNSUPPORTED
    assert REFUSED[name] in str(refusal.value)


def test_every_listed_case_exists():
    assert set(REFUSED) <= set(CASES)
