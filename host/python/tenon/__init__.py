"""Tenon from Python: load a model, make a session, run it on NumPy arrays or DLPack tensors.

model = tenon.Model("model.onnx", threads=2)
outputs = tenon.Session(model).run({"x": array})

InferenceSession does the same by the calls of ONNX Runtime.
"""

# This comes first, since it finds the native module for the others.
from ._library import library_path

# isort: split
from ._callbacks import StepEvent
from ._errors import Error, Status
from ._model import Model, Port, Refusal, Step, convert
from ._native import version
from ._onnxruntime.descriptions import ModelMetadata, NodeArg
from ._onnxruntime.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)
from ._onnxruntime.providers import get_all_providers, get_available_providers, get_device
from ._onnxruntime.session import InferenceSession
from ._options import LogLevel, Options, Pool
from ._plugins import Backend, Kernel, PluginReport, SkippedPlugin, plugins
from ._quantize import quantize
from ._session import Session
from ._tensors import Tensor, parse_onnx_tensor

__version__ = version()

__all__ = [
    "Backend",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Kernel",
    "LogLevel",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "Options",
    "PluginReport",
    "Pool",
    "Port",
    "Refusal",
    "RunOptions",
    "Session",
    "SessionOptions",
    "SkippedPlugin",
    "Status",
    "Step",
    "StepEvent",
    "Tensor",
    "convert",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "library_path",
    "parse_onnx_tensor",
    "plugins",
    "quantize",
    "set_default_logger_severity",
    "version",
]
