"""Writes small TFLite files, and runs them on LiteRT and on Tenon.

model = Model()
x = model.main.add(floats(1, 8, 8, 3))
[y] = model.main.op("MEAN", x, [1, 2], options=options("Reducer", keepDims=True))
check(model.finish(y))
"""

import dataclasses
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tenon
from support.graphs import assert_close

BUILTINS = {name: code for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
SAME, VALID = 0, 1
RELU, RELU1, RELU6, TANH = 1, 2, 3, 4


@dataclass(frozen=True)
class Tensor:
    """An input with its example, a constant or a variable; or, with no array, a result."""

    array: np.ndarray | None = None
    dtype: object = np.float32  # a name from the schema stands for a type that NumPy lacks
    is_constant: bool = False
    scale: float | Sequence[float] | None = None
    zero_point: int = 0
    axis: int = 0
    fields: dict = field(default_factory=dict)  # further ones of the schema's Tensor

    @property
    def const(self) -> "Tensor":
        return dataclasses.replace(self, is_constant=True)

    def having(self, **fields) -> "Tensor":
        return dataclasses.replace(self, fields={**self.fields, **fields})

    def quantised(self, scale, zero_point=0, axis=0) -> "Tensor":
        return dataclasses.replace(self, scale=scale, zero_point=zero_point, axis=axis)


class Ref(int):
    """A tensor that a subgraph has already."""


def given(values, dtype=None) -> Tensor:
    array = np.asarray(values, dtype)
    return Tensor(array, array.dtype)


def result(dtype=np.float32, scale=None, zero_point=0) -> Tensor:
    return Tensor(dtype=dtype, scale=scale, zero_point=zero_point)


def variable(*shape, dtype=np.float32) -> Tensor:
    return given(np.zeros(shape, dtype)).having(isVariable=True)


def _rng(*key) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def floats(*shape, low=-2.0, high=2.0, seed=0) -> Tensor:
    return given(_rng(shape, low, high, seed).uniform(low, high, shape), np.float32)


def integers(*shape, low=-9, high=9, dtype=np.int32, seed=0) -> Tensor:
    return given(_rng(shape, low, high, seed).integers(low, high + 1, shape), dtype)


def bools(*shape, seed=0) -> Tensor:
    return integers(*shape, low=0, high=1, dtype=bool, seed=seed)


def int8(*shape, scale=0.02, zero_point=0, axis=0, seed=0) -> Tensor:
    tensor = integers(*shape, low=-127, high=127, dtype=np.int8, seed=seed)
    return tensor.quantised(scale, zero_point, axis)


def uint8(*shape, scale=0.02, zero_point=120, seed=0) -> Tensor:
    return integers(*shape, low=0, high=255, dtype=np.uint8, seed=seed).quantised(scale, zero_point)


def filled(table, **fields):
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


def options(kind: str, **fields):
    return filled(getattr(schema, f"{kind}OptionsT")(), **fields)


class Subgraph:
    def __init__(self, model: "Model") -> None:
        self.model = model
        self.index = len(model.table.subgraphs)
        self.table = filled(schema.SubGraphT(), tensors=[], inputs=[], outputs=[], operators=[])
        self.examples: list[np.ndarray] = []
        model.table.subgraphs.append(self.table)

    def declare(self, tensor: Tensor) -> Ref:
        kind = tensor.dtype if isinstance(tensor.dtype, str) else np.dtype(tensor.dtype).name
        entry = filled(schema.TensorT(), name=f"t{len(self.table.tensors)}")
        entry.type = getattr(schema.TensorType, kind.upper())
        entry.shape = [] if tensor.array is None else list(tensor.array.shape)
        if tensor.is_constant:
            entry.buffer = len(self.model.table.buffers)
            data = np.frombuffer(tensor.array.tobytes(), np.uint8)
            self.model.table.buffers.append(filled(schema.BufferT(), data=data))
        if tensor.scale is not None:
            scales = np.atleast_1d(tensor.scale).tolist()
            entry.quantization = filled(
                schema.QuantizationParametersT(),
                scale=scales,
                zeroPoint=[tensor.zero_point] * len(scales),
                quantizedDimension=tensor.axis,
            )
        self.table.tensors.append(filled(entry, **tensor.fields))
        return Ref(len(self.table.tensors) - 1)

    def add(self, operand) -> Ref:
        """None omits an operand, and a plain number or list is a constant of 32 bits."""
        if operand is None or isinstance(operand, Ref):
            return Ref(-1) if operand is None else operand
        if not isinstance(operand, Tensor):
            is_float = np.asarray(operand).dtype.kind == "f" and np.size(operand) > 0
            operand = given(operand, np.float32 if is_float else np.int32).const
        index = self.declare(operand)
        if not operand.is_constant and not operand.fields.get("isVariable"):
            self.table.inputs.append(index)
            self.examples.append(operand.array)
        return index

    def op(self, name, *inputs, out=(np.float32,), options=None, scratch=()) -> list[Ref]:
        """`options` is a table, or the bytes of a custom op's."""
        entry = filled(schema.OperatorT(), opcodeIndex=len(self.model.table.operatorCodes))
        code = BUILTINS.get(name, BUILTINS["CUSTOM"])
        self.model.table.operatorCodes.append(
            filled(
                schema.OperatorCodeT(),
                builtinCode=code,
                version=2 if name == "BROADCAST_TO" else 1,  # it has no first version
                deprecatedBuiltinCode=min(code, 127),
                customCode=None if name in BUILTINS else name,
            )
        )
        entry.inputs = [self.add(each) for each in inputs]
        entry.outputs = [self.declare(x if isinstance(x, Tensor) else result(x)) for x in out]
        entry.intermediates = [self.declare(each) for each in scratch]
        kind = type(options).__name__.removesuffix("T")
        if isinstance(options, bytes | bytearray):
            entry.customOptions = list(options)
        elif hasattr(schema.BuiltinOptions, kind):
            entry.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            entry.builtinOptions = options
        elif options is not None:
            entry.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
            entry.builtinOptions2 = options
        self.table.operators.append(entry)
        return list(entry.outputs)

    def returns(self, *outputs: Ref) -> int:
        self.table.outputs = list(outputs)
        return self.index


class Model:
    def __init__(self) -> None:
        self.table = filled(
            schema.ModelT(), version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()]
        )
        self.main = Subgraph(self)

    def finish(self, *outputs: Ref) -> "Model":
        self.main.returns(*outputs)
        return self

    def builtins(self) -> set[str]:
        codes = {each.builtinCode for each in self.table.operatorCodes}
        return {name for name, code in BUILTINS.items() if code in codes} - {"CUSTOM"}

    def __bytes__(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.table.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def single_op(name: str, *inputs, **keywords) -> Model:
    model = Model()
    return model.finish(*model.main.op(name, *inputs, **keywords))


def run_litert(model: Model, runs: int = 1, inputs=None, is_fast=False) -> list[list[np.ndarray]]:
    """The outputs of each of some runs of one interpreter, on the reference kernels by default."""
    kernels = OpResolverType.AUTO if is_fast else OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_content=bytes(model), experimental_op_resolver_type=kernels)
    feeds = list(zip(model.main.table.inputs, inputs or model.main.examples, strict=True))
    for index, array in feeds if inputs else []:
        interpreter.resize_tensor_input(index, array.shape, strict=True)
    interpreter.allocate_tensors()
    results = []
    for _ in range(runs):
        for index, array in feeds:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        results.append([interpreter.get_tensor(index) for index in model.main.table.outputs])
    return results


def compare(loaded: tenon.Model, inputs, expected, tolerance: float = 0) -> None:
    """`expected` has the outputs of each run. `tolerance` is absolute, for integers too."""
    session = tenon.Session(loaded)
    feeds = {port.name: array for port, array in zip(loaded.inputs, inputs, strict=True)}
    for wanted in expected:
        outputs = session.run(feeds)
        if tolerance:
            assert [each.dtype for each in outputs] == [each.dtype for each in wanted]
            outputs, wanted = ([x.astype(float) for x in each] for each in (outputs, wanted))
        assert_close(outputs, wanted, atol=tolerance or 1e-5)


def check(model: Model, runs: int = 2, tolerance: float = 0, **load_options) -> tenon.Model:
    """Asserts that a session of Tenon gives what an interpreter of LiteRT gives, run after run."""
    loaded = tenon.Model(bytes(model), **load_options)
    compare(loaded, model.main.examples, run_litert(model, runs), tolerance)
    return loaded
