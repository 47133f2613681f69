"""Tenon from Python: load a model, make a session, run it on NumPy arrays.

model = tenon.Model("model.onnx", threads=2)
outputs = tenon.Session(model).run({"x": array})
"""

from ._library import Error, Status, library_path, version
from ._model import Model, Port, Refusal, Step
from ._options import LogLevel, Options
from ._plugins import Backend, Kernel, PluginReport, SkippedPlugin, plugins
from ._session import Session, StepEvent
from ._tensors import parse_onnx_tensor

__all__ = [
    "Backend",
    "Error",
    "Kernel",
    "LogLevel",
    "Model",
    "Options",
    "PluginReport",
    "Port",
    "Refusal",
    "Session",
    "SkippedPlugin",
    "Status",
    "Step",
    "StepEvent",
    "library_path",
    "parse_onnx_tensor",
    "plugins",
    "version",
]
