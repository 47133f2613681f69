"""Tenon from Python: load a model, make a session, run it on NumPy arrays or DLPack tensors.

model = tenon.Model("model.onnx", threads=2)
outputs = tenon.Session(model).run({"x": array})
"""

# This comes first, since it finds the native module for the others.
from ._library import library_path

# isort: split
from ._callbacks import StepEvent
from ._errors import Error, Status
from ._model import Model, Port, Refusal, Step, convert
from ._native import version
from ._options import LogLevel, Options, Pool
from ._plugins import Backend, Kernel, PluginReport, SkippedPlugin, plugins
from ._session import Session
from ._tensors import Tensor, parse_onnx_tensor

__version__ = version()

__all__ = [
    "Backend",
    "Error",
    "Kernel",
    "LogLevel",
    "Model",
    "Options",
    "PluginReport",
    "Pool",
    "Port",
    "Refusal",
    "Session",
    "SkippedPlugin",
    "Status",
    "Step",
    "StepEvent",
    "Tensor",
    "convert",
    "library_path",
    "parse_onnx_tensor",
    "plugins",
    "version",
]
