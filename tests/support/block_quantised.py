"""Random operands for MatMulNBits, and the matrix that they stand for."""

from dataclasses import dataclass

import numpy as np
import onnx

from support.graphs import node


def packed_rows(codes: np.ndarray, bits: int) -> np.ndarray:
    """Each row of the last axis starts a new byte."""
    in_byte = 8 // bits
    padding = [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % in_byte)]
    grouped = np.pad(codes, padding).reshape(*codes.shape[:-1], -1, in_byte)
    return (grouped << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


@dataclass
class BlockWeights:
    """The scales are powers of two, so that products with whole numbers are exact."""

    bits: int
    k: int
    codes: np.ndarray  # [n, blocks, block size]
    scales: np.ndarray  # [n, blocks]
    zero_points: np.ndarray | None

    @classmethod
    def random(cls, rng, k: int, n: int, bits=4, block=32, *, shifted=False) -> "BlockWeights":
        blocks = (n, -(-k // block))
        scales = rng.choice(np.float32([1, 0.5, -1]), blocks)
        zero_points = rng.integers(0, 2**bits, blocks) if shifted else None
        return cls(bits, k, rng.integers(0, 2**bits, (*blocks, block)), scales, zero_points)

    def matrix(self) -> np.ndarray:
        """[k, n], in float64."""
        zero = 2 ** (self.bits - 1) if self.zero_points is None else self.zero_points[..., None]
        rows = (self.codes - zero) * self.scales[..., None].astype(np.float64)
        return rows.reshape(len(rows), -1)[:, : self.k].T

    def constants(self) -> dict[str, np.ndarray]:
        named = {"codes": packed_rows(self.codes, self.bits), "scales": self.scales}
        if (zero := self.zero_points) is not None:
            named["zero"] = zero if zero.dtype.kind == "f" else packed_rows(zero, self.bits)
        return named

    def node(self, output="y", *, bias="", **attributes) -> onnx.NodeProto:
        """The product with "x"."""
        n, _, block = self.codes.shape
        zero = "" if self.zero_points is None else "zero"
        sizes = {"K": self.k, "N": n, "bits": self.bits, "block_size": block}
        inputs = ["x", "codes", "scales", zero, "", bias]
        return node("MatMulNBits", inputs, output, domain="com.microsoft", **sizes | attributes)
