"""The C API as an embedder calls it, through ctypes and with nothing between."""

import ctypes
from collections.abc import Callable, Mapping
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from onnx import helper

import tenon

Array = npt.NDArray[Any]

library = ctypes.CDLL(str(tenon.library_path()))
library.tenon_last_error.restype = c_char_p


class Tensor(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("memory", c_void_p),
        ("offset", c_size_t),
        ("dtype", c_int32),
        ("format", c_int32),
        ("rank", c_int32),
        ("dims", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("on_device", c_void_p),
    )

    def read(self) -> Array:
        array = np.empty(self.dims[: self.rank], helper.tensor_dtype_to_np_dtype(self.dtype))
        call("tensor_read", byref(self), array, array.nbytes)
        return array


library.tenon_session_output.restype = POINTER(Tensor)


class Failure(Exception):
    def __init__(self, status: int) -> None:
        super().__init__(library.tenon_last_error().decode())
        self.status = status


def _converted(argument: object) -> object:
    if isinstance(argument, np.ndarray):
        return c_void_p(argument.ctypes.data)
    if isinstance(argument, str | Path):
        return str(argument).encode()
    return c_size_t(argument) if isinstance(argument, int) else argument


def call(name: str, *arguments: object) -> None:
    """Calls tenon_`name`, which returns a status."""
    if status := getattr(library, f"tenon_{name}")(*map(_converted, arguments)):
        raise Failure(status)


class Handle(c_void_p):
    """What tenon_`maker` gives in its last argument. It is destroyed with this object."""

    def __init__(self, maker: str, *arguments: object) -> None:
        self.destroy: Callable[[Handle], None]
        self.destroy = getattr(library, f"tenon_{maker.partition('_')[0]}_destroy")
        call(maker, *arguments, byref(self))

    def __del__(self) -> None:
        self.destroy(self)


def load(model: Path | bytes, pool: Handle | None = None, **settings: object) -> Handle:
    options = Handle("options_create")
    for key, value in settings.items():
        for each in value if isinstance(value, list) else [value]:
            text = str(each).lower() if isinstance(each, bool) else str(each)
            call("options_set", options, key.replace("_", "-"), text)
    call("options_set_pool", options, pool)
    if isinstance(model, bytes):
        return Handle("model_load_bytes", model, len(model), options)
    return Handle("model_load", model, options)


class Session(Handle):
    def __init__(self, model: Handle, inputs: Mapping[str, Array]) -> None:
        super().__init__("session_create", model)
        self.inputs: dict[str, Array] = {}
        self.bind(inputs)

    def bind(self, inputs: Mapping[str, Array]) -> None:
        for name, array in inputs.items():
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            dims = np.array(array.shape, np.int64)
            call("session_set_input", self, name, dtype, array.ndim, dims, array)
            self.inputs[name] = array

    def run(self) -> None:
        call("session_run", self)

    def output(self, index: int) -> Tensor | None:
        pointer = library.tenon_session_output(self, c_size_t(index))
        return pointer.contents if pointer else None

    def outputs(self) -> list[Array]:
        arrays: list[Array] = []
        while tensor := self.output(len(arrays)):
            arrays.append(tensor.read())
        return arrays
