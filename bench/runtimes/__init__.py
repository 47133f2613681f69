"""One module for each runtime, imported on demand. Each has a `Runner`, derived from `Base`."""

import importlib
import importlib.metadata

import tenon
from bench.runtimes.runner import Base

TITLES = {
    "tenon": "Tenon",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "mnn": "MNN",
    "ncnn": "ncnn",
    "litert": "LiteRT",
}
PEERS = tuple(name for name in TITLES if name != "tenon")


def runner_class(name: str) -> type[Base]:
    found: type[Base] = importlib.import_module(f".{name}_runner", __name__).Runner
    return found


def version(name: str) -> str:
    if name == "tenon":
        return tenon.version()
    try:
        return importlib.metadata.version("ai-edge-litert" if name == "litert" else name)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"
