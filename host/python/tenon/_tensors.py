"""Converts between Tenon's dtypes and tensors and NumPy's."""

import ctypes
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

from . import _abi
from ._library import check, library

Array = npt.NDArray[Any]

DTYPES: dict[int, np.dtype[Any]] = {
    1: np.dtype(np.float32),
    2: np.dtype(np.uint8),
    3: np.dtype(np.int8),
    4: np.dtype(np.uint16),
    5: np.dtype(np.int16),
    6: np.dtype(np.int32),
    7: np.dtype(np.int64),
    9: np.dtype(np.bool_),
    10: np.dtype(np.float16),
    11: np.dtype(np.float64),
    12: np.dtype(np.uint32),
    13: np.dtype(np.uint64),
    16: np.dtype(ml_dtypes.bfloat16),
}
DTYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}


def dtype_name(code: int) -> str:
    return DTYPES[code].name if code in DTYPES else "any"


def read_tensor(tensor: _abi.Tensor) -> Array:
    """A row-major copy of a tensor of any format."""
    array = np.empty(tensor.dims[: tensor.rank], DTYPES[tensor.dtype])
    if array.size:
        check(library().tenon_tensor_read(tensor, array.ctypes.data, array.nbytes))
    return array


def parse_onnx_tensor(serialised: bytes) -> Array:
    """Reads an ONNX TensorProto, as found in a .pb file."""
    tensor = ctypes.POINTER(_abi.Tensor)()
    check(library().tenon_tensor_parse_onnx(serialised, len(serialised), ctypes.byref(tensor)))
    try:
        return read_tensor(tensor.contents)
    finally:
        library().tenon_tensor_destroy(tensor)
