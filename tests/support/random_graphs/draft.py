"""A graph in the making, which knows each value's shape in each of the runs that it is made for."""

import contextlib
import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from support.graphs import node

RUNS = 3
MOST_ELEMENTS = 30_000


class Varying(tuple):
    """A number that differs from run to run."""


Dim = int | Varying


def in_run(dim: Dim, run: int) -> int:
    return dim[run] if isinstance(dim, Varying) else dim


def per_run(function: Callable[..., int], *dims: Dim) -> Dim:
    """Applies a function of numbers in each run."""
    numbers = [function(*(in_run(dim, run) for dim in dims)) for run in range(RUNS)]
    return numbers[0] if len(set(numbers)) == 1 else Varying(numbers)


def product(dims: Sequence[Dim]) -> Dim:
    return per_run(lambda *numbers: math.prod(numbers), *dims)


def least(dim: Dim) -> int:
    return min(in_run(dim, run) for run in range(RUNS))


def most(dim: Dim) -> int:
    return max(in_run(dim, run) for run in range(RUNS))


def replaced(shape: Sequence[Dim], axis: int, *dims: Dim) -> tuple[Dim, ...]:
    return (*shape[:axis], *dims, *shape[axis + 1 :])


@dataclass(frozen=True)
class Value:
    """A float32 tensor."""

    name: str
    shape: tuple[Dim, ...]

    @property
    def rank(self) -> int:
        return len(self.shape)


class Unfit(Exception):
    """The value does not suit the step that was drawn for it."""


def require(condition: object) -> None:
    if not condition:
        raise Unfit


Step = Callable[["Draft", Value], Value]


class Draft:
    def __init__(self, seed: int, steps: Sequence[Step]) -> None:
        self.dice = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.steps = steps
        self.nodes: list[onnx.NodeProto] = []
        self.values: list[Value] = []
        self.constants: dict[str, np.ndarray] = {}
        self.feeds: list[dict[str, np.ndarray]] = [{} for _ in range(RUNS)]
        self.declared: dict[str, list[int | str | None] | None] = {}
        self.depth = 0
        self._count = itertools.count()

    def chance(self, probability: float) -> bool:
        return self.dice.random() < probability

    def name(self, stem: str) -> str:
        return f"{stem}_{next(self._count)}"

    def axis(self, value: Value) -> int:
        require(value.rank > 0)
        return self.dice.randrange(value.rank)

    def spelled(self, axis: int, rank: int) -> int:
        """An axis counted from either end."""
        return axis - rank if self.chance(0.4) else axis

    def constant(self, array: object, dtype: type = np.float32) -> str:
        name = self.name("constant")
        self.constants[name] = np.asarray(array, dtype)
        return name

    def integers(self, numbers: object) -> str:
        return self.constant(numbers, np.int64)

    def weights(self, shape: Sequence[Dim], scale: float = 1.0) -> Value:
        require(all(isinstance(dim, int) for dim in shape))
        return Value(self.constant(self.numbers.standard_normal(shape) * scale), tuple(shape))

    def feed(self, arrays: Sequence[np.ndarray]) -> str:
        """An input that has one array for each run."""
        name = self.name("input")
        for feed, array in zip(self.feeds, arrays, strict=True):
            feed[name] = array
        return name

    def input(self, shape: Sequence[Dim]) -> Value:
        shapes = [[in_run(dim, run) for dim in shape] for run in range(RUNS)]
        require(most(product(shape)) <= MOST_ELEMENTS)
        name = self.feed([np.asarray(self.numbers.standard_normal(s), np.float32) for s in shapes])
        symbols = [dim if isinstance(dim, int) else "n" + "_".join(map(str, dim)) for dim in shape]
        unnamed = [None if self.chance(0.1) else dim for dim in symbols]
        self.declared[name] = self.dice.choices([symbols, unnamed, None], [16, 3, 1])[0]
        return Value(name, tuple(shape))

    def operand(self, shape: Sequence[Dim], scale: float = 1.0) -> Value:
        """Mostly a constant, where the shape allows it."""
        is_fixed = all(isinstance(dim, int) for dim in shape)
        return self.weights(shape, scale) if is_fixed and self.chance(0.85) else self.input(shape)

    def raw(self, op: str, *inputs: Value | str, **attributes: object) -> str:
        """A node whose output no later step takes up."""
        return self.raw_many(op, inputs, 1, **attributes)[0]

    def raw_many(
        self, op: str, inputs: Sequence[Value | str], count: int, **attributes: object
    ) -> list[str]:
        outputs = [self.name(op.lower()) for _ in range(count)]
        names = [each if isinstance(each, str) else each.name for each in inputs]
        self.nodes.append(node(op, names, outputs, name=outputs[0], **attributes))
        return outputs

    def offer(self, name: str, shape: Sequence[Dim]) -> Value:
        """Lets later steps read a value, and lets it be an output."""
        require(len(shape) <= 6 and most(product(shape)) <= MOST_ELEMENTS)
        self.values.append(Value(name, tuple(shape)))
        return self.values[-1]

    def add(self, op: str, shape: Sequence[Dim], *inputs: Value | str, **attributes) -> Value:
        return self.offer(self.raw(op, *inputs, **attributes), shape)

    def like(self, op: str, first: Value, *others: Value | str, **attributes: object) -> Value:
        return self.add(op, first.shape, first, *others, **attributes)

    def commuted(self, op: str, first: Value, second: Value | str) -> Value:
        """With the shape of `first`, and the operands in either order."""
        return self.add(op, first.shape, *self.dice.sample([first, second], 2))

    def dimension(self, value: Value, axis: int) -> str:
        """A list of one dimension, read as exporters do from any value that has it."""
        holders = [
            (other, index)
            for other in (value, *self.values)
            for index, dim in enumerate(other.shape)
            if dim == value.shape[axis]
        ]
        value, axis = self.dice.choice(holders) if self.chance(0.3) else (value, axis)
        if self.chance(0.5):
            return self.raw("Shape", value, start=axis, end=axis + 1)
        index = self.integers(self.spelled(axis, value.rank))
        scalar = self.raw("Gather", self.raw("Shape", value), index)
        return self.raw("Unsqueeze", scalar, self.integers([0]))

    def listed(self, entries: Sequence[int | str]) -> str:
        """One list of numbers and of lists of one. Numbers sometimes come as an input."""
        if all(isinstance(entry, int) for entry in entries):
            array = np.asarray(entries, np.int64)
            return self.feed([array] * RUNS) if self.chance(0.05) else self.integers(array)
        parts = [entry if isinstance(entry, str) else self.integers([entry]) for entry in entries]
        return self.raw("Concat", *parts, axis=0)

    def pick(self) -> Value:
        """Mostly the newest value, so that chains form."""
        return self.values[-1] if self.chance(0.75) else self.dice.choice(self.values)

    def grow(self, count: int) -> None:
        """Adds up to `count` steps."""
        for _ in range(20 * count):
            if count == 0:
                return
            nodes, values = len(self.nodes), len(self.values)
            try:
                self.dice.choice(self.steps)(self, self.pick())
                count -= 1
            except Unfit:
                del self.nodes[nodes:], self.values[values:]

    @contextlib.contextmanager
    def body(self, first: Value) -> Iterator[list[onnx.NodeProto]]:
        """Gathers a body's nodes, which start from `first` and may read any value in scope."""
        require(self.depth < 2)
        outer = self.nodes, self.values
        self.nodes, self.values = [], [*self.values, first]
        self.depth += 1
        try:
            yield self.nodes
        finally:
            self.nodes, self.values = outer
            self.depth -= 1
