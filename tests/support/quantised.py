"""Builds quantised models in which `reference` computes exactly, since scales are powers of two."""

import numpy as np

from .graphs import check_against_reference, make_model, node


def random_bytes(rng, shape, dtype=np.uint8):
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype)


class Qdq:
    """Collects nodes and values. Each method gives the name of a float value."""

    def __init__(self, rng):
        self.rng = rng
        self.nodes = []
        self.inputs = {}
        self.constants = {}

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(array)
        return name

    def op(self, op, *inputs, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(node(op, inputs, name, **attributes))
        return name

    def _parameters(self, scale, dtype):
        zero_point = self.rng.integers(90, 160) + np.iinfo(dtype).min
        return self.constant(np.float32(scale)), self.constant(dtype(zero_point))

    def input(self, shape, dtype=np.uint8, scale=2**-6):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = random_bytes(self.rng, shape, dtype)
        return self.op("DequantizeLinear", name, *self._parameters(scale, dtype))

    def weights(self, shape, axis=0, dtype=np.int8, deviation=30, shift=0):
        """Bell-shaped about zero points that are up to `shift` from the middle of the range."""
        limits = np.iinfo(dtype)
        count = shape[axis]
        zeros = self.rng.integers(-shift, shift + 1, count) + limits.min + 128
        centres = np.expand_dims(zeros, [each for each in range(len(shape)) if each != axis])
        integers = np.clip(self.rng.normal(centres, deviation, shape), limits.min, limits.max)
        scales = np.float32(2.0 ** self.rng.integers(-11, -8, count))
        operands = map(self.constant, [integers.astype(dtype), scales, zeros.astype(dtype)])
        return self.op("DequantizeLinear", *operands, axis=axis)

    def bias(self, count):
        return self.constant(np.float32(self.rng.integers(-99, 99, count) / 64))

    def rounded(self, value, dtype=np.uint8, scale=2**-5):
        parameters = self._parameters(scale, dtype)
        integers = self.op("QuantizeLinear", value, *parameters)
        return self.op("DequantizeLinear", integers, *parameters)

    def model(self):
        return make_model(self.nodes, self.inputs, constants=self.constants)

    def check(self, **options):
        """Compares with `reference`, exactly by default, and gives the steps."""
        options = {"rtol": 0, "atol": 0} | options
        return check_against_reference(self.model(), self.inputs, **options)


def kernels_of(steps):
    return [step.kernel for step in steps]
