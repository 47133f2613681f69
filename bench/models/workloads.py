"""What is measured: a model file with one set of inputs, found by name or by path."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from bench.models import encoders, networks
from bench.models.cache import cached

Array = npt.NDArray[Any]

DEFAULT_NAMES = (*networks.NAMES, "minilm_16", "minilm_128")
ENCODER_NAMES = ("bert_128", "minilm_16", "minilm_128", "minilm_512", "vit", "whisper_encoder")


@dataclass(frozen=True)
class Workload:
    name: str
    model: Path
    inputs: dict[str, Array]
    output_names: list[str]
    # The name in `networks` or `encoders`, for converters that start from PyTorch.
    network: str | None = None
    # Runtimes round such a model's integers differently, so its outputs are compared loosely.
    is_quantised: bool = False

    @property
    def is_tflite(self) -> bool:
        return self.model.suffix == ".tflite"


def _read_graph(model: Path) -> Any:
    import onnx

    return onnx.load(model, load_external_data=False).graph


def _workload(
    name: str, model: Path, inputs: dict[str, Array], network: str | None = None
) -> Workload:
    return Workload(name, model, inputs, [each.name for each in _read_graph(model).output], network)


def _real_inputs(graph: Any) -> list[Any]:
    constants = {each.name for each in graph.initializer}
    return [each for each in graph.input if each.name not in constants]


def _normal(shape: tuple[int, ...]) -> Array:
    return np.asarray(np.random.default_rng(0).standard_normal(shape, dtype=np.float32))


def tokens(length: int, batch: int = 1) -> dict[str, Array]:
    """Inputs for MiniLM: ordinary words, with nothing masked."""
    ids = np.random.default_rng(length).integers(2000, 30000, (batch, length))
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def minilm(length: int, batch: int = 1) -> Workload:
    def download(path: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)

    model = cached("minilm.onnx", download)
    return _workload(f"minilm_{length}", model, tokens(length, batch), "minilm")


def bert(length: int, batch: int = 1) -> Workload:
    inputs = tokens(length, batch)
    del inputs["token_type_ids"]
    return _workload(f"bert_{length}", encoders.bert_file(), inputs, "bert")


def matmul(m: int, k: int, n: int) -> Workload:
    """An m x k input times a constant k x n weight."""

    def write(path: Path) -> None:
        import onnx

        text = f"product (float[{m}, {k}] x) => (float[{m}, {n}] y) {{ y = MatMul(x, w) }}"
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
        model.graph.initializer.append(onnx.numpy_helper.from_array(_normal((k, n)), "w"))
        onnx.save(model, path)

    name = f"matmul_{m}x{k}x{n}"
    return _workload(name, cached(f"{name}.onnx", write), {"x": _normal((m, k))})


def _case_input(folder: Path, index: int) -> Array:
    import onnx

    tensor = onnx.load_tensor(folder / "test_data_set_0" / f"input_{index}.pb")
    return np.array(onnx.numpy_helper.to_array(tensor))


def _tflite(name: str, model: Path, case: Path | None = None) -> Workload:
    """Without a case, inputs have the shapes of the conversion: indices are 1, the rest random."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(model))
    inputs = {}
    for index, port in enumerate(interpreter.get_input_details()):
        scale, zero_point = port["quantization"]
        numbers = np.abs(_normal(tuple(port["shape"]))) % 1
        if scale > 0:
            numbers = numbers / scale % 100 + min(zero_point, 0)
        elif np.dtype(port["dtype"]).kind != "f":
            numbers = np.ones_like(numbers)
        inputs[port["name"]] = _case_input(case, index) if case else numbers.astype(port["dtype"])
    outputs = [port["name"] for port in interpreter.get_output_details()]
    scales = (
        each["quantization_parameters"]["scales"] for each in interpreter.get_tensor_details()
    )
    return Workload(name, model, inputs, outputs, is_quantised=any(map(len, scales)))


def _case_folder(folder: Path) -> Workload:
    if (folder / "model.tflite").exists():
        return _tflite(folder.name, folder / "model.tflite", folder)
    model = folder / "model.onnx"
    ports = _real_inputs(_read_graph(model))
    inputs = {port.name: _case_input(folder, i) for i, port in enumerate(ports)}
    return _workload(folder.name, model, inputs)


def _model_file(model: Path, batch: int) -> Workload:
    """Floats are random and integers 1. An open first axis is the batch, and any other is 1."""
    import onnx

    inputs = {}
    for port in _real_inputs(_read_graph(model)):
        declared = port.type.tensor_type
        sizes = (dim.dim_value for dim in declared.shape.dim)
        shape = tuple(size if size > 0 else 1 if axis else batch for axis, size in enumerate(sizes))
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        inputs[port.name] = (_normal(shape) if dtype.kind == "f" else np.ones(shape)).astype(dtype)
    return _workload(model.stem, model, inputs)


def find(name: str, batch: int = 1, size: int = networks.IMAGE_SIZE) -> Workload:
    """A network's name, an encoder's, matmul_MxKxN, a model file or a test-case folder.

    A network's name with ".tflite" is that network as LiteRT's converter writes it.
    """
    if name.endswith(".tflite") and (network := name.removesuffix(".tflite")) in networks.NAMES:
        from bench.runtimes.litert_runner import Runner

        return _tflite(name, Runner.convert(find(network, batch, size)))
    if name in networks.NAMES or re.fullmatch(rf"{networks.RANDOM_PREFIX}\w+", name):
        model = networks.onnx_file(name, batch, size)
        return _workload(model.stem, model, {"image": _normal((batch, 3, size, size))}, name)
    if match := re.fullmatch(r"minilm_(\d+)", name):
        return minilm(int(match[1]), batch)
    if match := re.fullmatch(r"bert_(\d+)", name):
        return bert(int(match[1]), batch)
    if name == "vit":
        pixels = _normal((batch, 3, 224, 224))
        return _workload(name, encoders.vit_file(), {"pixel_values": pixels}, name)
    if name == "whisper_encoder":
        features = _normal((batch, *encoders.WHISPER_FRAMES))
        return _workload(name, encoders.whisper_encoder_file(), {"input_features": features}, name)
    if match := re.fullmatch(r"matmul_(\d+)x(\d+)x(\d+)", name):
        return matmul(*map(int, match.groups()))
    path = Path(name).absolute()
    if path.is_dir():
        return _case_folder(path)
    if path.is_file():
        return _tflite(path.stem, path) if path.suffix == ".tflite" else _model_file(path, batch)
    raise SystemExit(f'"{name}" is no file, no folder, and none of {", ".join(DEFAULT_NAMES)}')
