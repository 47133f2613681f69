"""Passes tensors between Tenon, NumPy and whatever speaks DLPack, without copying them."""

from typing import Any, Protocol

import ml_dtypes
import numpy as np
import numpy.typing as npt

from . import _native, _sub_byte
from ._errors import Error, Status

Array = npt.NDArray[Any]


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


TensorLike = npt.ArrayLike | SupportsDLPack

# DLPack's numbers for kinds of device.
CPU, CUDA = 1, 2
HOST = (CPU, 0)

COMPUTED_DTYPES: dict[int, np.dtype[Any]] = {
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
# These are only stored and converted.
NARROW_DTYPES: dict[int, np.dtype[Any]] = {
    17: np.dtype(ml_dtypes.float8_e4m3fn),
    18: np.dtype(ml_dtypes.float8_e4m3fnuz),
    19: np.dtype(ml_dtypes.float8_e5m2),
    20: np.dtype(ml_dtypes.float8_e5m2fnuz),
    21: np.dtype(ml_dtypes.uint4),
    22: np.dtype(ml_dtypes.int4),
    23: np.dtype(ml_dtypes.float4_e2m1fn),
    24: np.dtype(ml_dtypes.float8_e8m0fnu),
    25: np.dtype(ml_dtypes.uint2),
    26: np.dtype(ml_dtypes.int2),
}
DTYPES = COMPUTED_DTYPES | NARROW_DTYPES
DTYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}
# NumPy itself knows no dtype from bfloat16 on, so those elements cross as unsigned integers.
_BFLOAT16 = DTYPE_CODES[np.dtype(ml_dtypes.bfloat16)]
_CARRIERS = {
    code: np.dtype(f"u{dtype.itemsize}") for code, dtype in DTYPES.items() if code >= _BFLOAT16
}


def dtype_name(code: int) -> str:
    return DTYPES[code].name if code in DTYPES else "any"


def _exportable(array: Array, code: int) -> Array:
    return array.view(_CARRIERS[code]) if code in _CARRIERS else array


def read(buffer: _native.Buffer) -> Array:
    """A row-major copy of a tensor of any format, on any device."""
    array = np.empty(buffer.shape, DTYPES[buffer.dtype])
    if array.size:
        buffer.read(_native.Buffer(_exportable(array, buffer.dtype), buffer.dtype))
    return _sub_byte.unpack(array) if array.dtype in _sub_byte.BITS else array


def to_numpy(buffer: _native.Buffer) -> Array:
    """The same elements if they are whole bytes in host memory, and else a copy."""
    if buffer.device != HOST:
        return read(buffer)
    if (code := buffer.dtype) not in _CARRIERS:
        return buffer.as_numpy(code)
    if DTYPES[code] in _sub_byte.BITS:
        return read(buffer)
    return buffer.as_numpy(DTYPE_CODES[_CARRIERS[code]]).view(DTYPES[code])


class Tensor:
    """A result that stays where it was made. Bind it to an input, or pass it on by DLPack."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __init__(self, buffer: _native.Buffer, home: object) -> None:
        self._buffer = buffer
        self._home = home  # the model and the backend whose device holds it, if any
        self.shape = buffer.shape
        self.dtype = DTYPES[buffer.dtype]

    def __repr__(self) -> str:
        place = "the host" if self._buffer.device == HOST else "a device"
        return f"<tenon.Tensor: {self.dtype} {list(self.shape)} on {place}>"

    def numpy(self) -> Array:
        """A view of a tensor in host memory, and a copy of one on a device."""
        return to_numpy(self._buffer)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False and self._buffer.device != HOST:
            raise ValueError("a tensor on a device cannot become an array without a copy")
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._buffer.device

    def __dlpack__(self, *, copy: bool | None = None, **wishes: Any) -> Any:
        """The tensor is complete by now, so the consumer's stream has nothing to wait for."""
        buffer = self._buffer
        if buffer.dtype in NARROW_DTYPES:
            raise BufferError(f"Tenon does not share {self.dtype} by DLPack; use numpy()")
        if copy and buffer.device == HOST:
            buffer = borrow_array(read(buffer), "the copy")
        elif copy:
            raise BufferError("Tenon does not copy a tensor within a device")
        elif buffer.device[0] not in (CPU, CUDA):
            raise BufferError("this device's memory has no address that DLPack could share")
        return buffer.as_dlpack(buffer.dtype).__dlpack__(**wishes)


def _code(array: Array, role: str) -> int:
    if (code := DTYPE_CODES.get(array.dtype)) is None:
        raise Error(Status.INVALID_INPUT, f"{role}: Tenon has no {array.dtype}")
    return code


def borrow_array(value: npt.ArrayLike, role: str) -> _native.Buffer:
    """Copies only what is not row-major, aligned, whole bytes and in this machine's byte order."""
    array = np.asarray(value)
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    code = _code(array, role)
    if code in _CARRIERS and array.dtype in _sub_byte.BITS:
        array = _sub_byte.pack(array)
    return _native.Buffer(_exportable(array, code), code)


def borrow_writable_array(array: Array, role: str) -> _native.Buffer:
    code = _code(array, role)
    if array.dtype in _sub_byte.BITS:
        raise Error(
            Status.INVALID_INPUT, f"{role}: NumPy does not pack {array.dtype} as Tenon does"
        )
    if not array.flags.writeable:
        raise Error(Status.INVALID_INPUT, f"{role}: the array is read-only")
    return _native.borrow_writable(_exportable(array, code), code)


def borrow_dlpack(value: Any, role: str, stream: int | None, writable: bool) -> _native.Buffer:
    """`stream` is where a device will use the tensor: its owner makes that wait for its work."""
    try:
        try:
            capsule = value.__dlpack__(stream=stream, max_version=(1, 1))
        except TypeError:  # an owner from before DLPack 1.0
            capsule = value.__dlpack__(stream=stream)
    except (BufferError, RuntimeError) as error:
        raise Error(
            Status.INVALID_INPUT, f"{role}: its owner will not share it: {error}"
        ) from error
    try:
        buffer = (_native.borrow_writable if writable else _native.Buffer)(capsule, 0)
    except TypeError as error:
        wanted = "a writable tensor" if writable else "a tensor"
        raise Error(Status.INVALID_INPUT, f"{role}: __dlpack__ did not give {wanted}") from error
    if buffer.dtype not in DTYPES:
        kind = getattr(value, "dtype", "such dtype")
        raise Error(Status.INVALID_INPUT, f"{role}: Tenon has no {kind}")
    return buffer


def parse_onnx_tensor(serialised: bytes) -> Array:
    """Reads an ONNX TensorProto, as found in a .pb file."""
    return read(_native.parse_onnx_tensor(serialised))
