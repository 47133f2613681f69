"""Elements of under 8 bits, which NumPy keeps one to a byte and Tenon packs from the lowest bit.

A packed tensor crosses as an array of its own shape whose first bytes hold all the elements.
"""

from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

BITS: dict[np.dtype[Any], int] = {
    np.dtype(ml_dtypes.uint4): 4,
    np.dtype(ml_dtypes.int4): 4,
    np.dtype(ml_dtypes.float4_e2m1fn): 4,
    np.dtype(ml_dtypes.uint2): 2,
    np.dtype(ml_dtypes.int2): 2,
}


def pack(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    bits = BITS[array.dtype]
    codes = array.reshape(-1).view(np.uint8) & (2**bits - 1)
    packed = np.zeros(array.size, np.uint8)
    for place in range(8 // bits):
        part = codes[place :: 8 // bits]
        packed[: part.size] |= part << (place * bits)
    return packed.view(array.dtype).reshape(array.shape)


def unpack(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    bits = BITS[array.dtype]
    packed = array.reshape(-1).view(np.uint8)
    codes = np.empty(array.size, np.uint8)
    for place in range(8 // bits):
        part = codes[place :: 8 // bits]
        part[:] = (packed[: part.size] >> (place * bits)) & (2**bits - 1)
    return codes.view(array.dtype).reshape(array.shape)
