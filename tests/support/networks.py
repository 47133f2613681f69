"""Builds small convolutional networks layer by layer, with weights that keep values near one."""

import math
from collections.abc import Sequence

import numpy as np

import tenon
from support.graphs import check_against_reference, make_model, node, random


class Network:
    """Each method adds nodes and returns the name of the value that they make."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.nodes = []
        self.inputs = {}
        self.constants = {}

    def input(self, shape: Sequence[int]) -> str:
        name = f"input{len(self.inputs)}"
        self.inputs[name] = random(self.rng, shape)
        return name

    def constant(self, values, dtype=np.float32) -> str:
        name = f"constant{len(self.constants)}"
        self.constants[name] = np.asarray(values, dtype)
        return name

    def add(self, op: str, *inputs: str, **attributes) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(node(op, inputs, name, **attributes))
        return name

    def conv(self, x, inputs, outputs, kernel=(1, 1), *, op="Conv", bias=True, **attributes) -> str:
        group = attributes.get("group", 1)
        channels = (outputs, inputs // group) if op == "Conv" else (inputs, outputs // group)
        spread = 1 / math.sqrt(inputs // group * math.prod(kernel))
        operands = [x, self.constant(random(self.rng, (*channels, *kernel)) * spread)]
        if bias:
            operands.append(self.constant(random(self.rng, [outputs])))
        return self.add(op, *operands, **attributes)

    def activate(self, x: str, kind: str) -> str:
        """`kind` is an op with no attributes, "Relu6", "Swish" or "none"."""
        if kind == "Relu6":
            return self.add("Clip", x, self.constant(0), self.constant(6))
        if kind == "Swish":
            return self.add("Mul", x, self.add("Sigmoid", x))
        return x if kind == "none" else self.add(kind, x)

    def model(self, outputs=None, **options) -> bytes:
        return make_model(self.nodes, self.inputs, outputs, constants=self.constants, **options)

    def check(self, backend: str, outputs=None, **options) -> list[tenon.Step]:
        """Compares with `reference`, and returns the steps that `backend` ran."""
        steps = check_against_reference(
            self.model(outputs), self.inputs, backends=backend, **options
        )
        return [step for step in steps if step.backend == backend]
