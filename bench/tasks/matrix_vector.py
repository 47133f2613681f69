"""Products with weights that no cache holds, beside the read bandwidth and ONNX Runtime."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import tenon
from bench import native
from bench.models.workloads import Array
from bench.timing import median_seconds

# Of a small decoder's feed-forward layers.
WIDTH, HIDDEN = 576, 1536
BLOCK = 32
MODEL_BYTES = 128 << 20
PROMPT_ROWS = (16, 900)
PROMPT_LAYERS = 4

Shapes = Sequence[tuple[int, int]]  # each matrix's k and n


@dataclass(frozen=True)
class Weights:
    title: str
    bits: int
    accuracy_level: int = 0
    is_tied: bool = False  # one embedding table, which a Gather reads too

    @property
    def is_quantised(self) -> bool:
        return self.bits <= 8

    @property
    def bytes_each(self) -> float:
        return self.bits / 8 + (4 / BLOCK if self.is_quantised else 0)

    def shapes_past_the_caches(self) -> Shapes:
        count = int(MODEL_BYTES / self.bytes_each)
        if self.is_tied:
            return [(WIDTH, count // WIDTH)]
        return _layers(count // (2 * WIDTH * HIDDEN))


KINDS = (
    Weights("fp32", 32),
    Weights("fp32, tied", 32, is_tied=True),
    Weights("bf16", 16),  # ONNX Runtime keeps these in fp32
    Weights("int8", 8),
    Weights("int8, rounded input", 8, accuracy_level=4),
    Weights("int4", 4),
    Weights("int4, rounded input", 4, accuracy_level=4),
)


def _layers(count: int) -> Shapes:
    return [(WIDTH, HIDDEN), (HIDDEN, WIDTH)] * count


def _product(kind: Weights, i: int, k: int, n: int) -> tuple[list[onnx.NodeProto], list[Array]]:
    """From x{i} to x{i + 1}, which is about as large. The constants are w{i} and perhaps s{i}."""
    rng = np.random.default_rng(i)
    x, w, y = f"x{i}", f"w{i}", f"x{i + 1}"
    spread = (12 / k) ** 0.5
    if not kind.is_quantised:
        matrix = (rng.random((n, k) if kind.is_tied else (k, n), np.float32) - 0.5) * spread
        if not kind.is_tied:
            return [helper.make_node("MatMul", [x, w], [y])], [matrix]
        gather = helper.make_node("Gather", [w, "ids"], [x])
        return [gather, helper.make_node("Gemm", [x, w], [y], transB=1)], [matrix]
    codes = np.frombuffer(rng.bytes(n * k * kind.bits // 8), np.uint8).reshape(n, k // BLOCK, -1)
    scales = rng.choice([-spread, spread], (n, k // BLOCK)).astype(np.float32) / 2**kind.bits
    node = helper.make_node(
        "MatMulNBits",
        [x, w, f"s{i}"],
        [y],
        domain="com.microsoft",
        K=k,
        N=n,
        bits=kind.bits,
        block_size=BLOCK,
        accuracy_level=kind.accuracy_level,
    )
    return [node], [codes, scales]


def _model(kind: Weights, shapes: Shapes, name: str, example: Array) -> bytes:
    dtype = helper.np_dtype_to_tensor_dtype(example.dtype)
    source = helper.make_tensor_value_info(name, dtype, example.shape)
    result = helper.make_empty_tensor_value_info(f"x{len(shapes)}")
    model = helper.make_model(
        helper.make_graph([], "products", [source], [result]),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)],
        ir_version=10,
    )
    for i, (k, n) in enumerate(shapes):
        nodes, constants = _product(kind, i, k, n)
        model.graph.node.extend(nodes)
        for letter, array in zip("ws", constants, strict=False):
            model.graph.initializer.append(numpy_helper.from_array(array, f"{letter}{i}"))
    return bytes(model.SerializeToString())


def runs(kind: Weights, shapes: Shapes, rows: int, threads: int) -> dict[str, Callable[[], object]]:
    """Tenon and ONNX Runtime on one model, once their results are seen to agree."""
    x = np.random.default_rng(0).standard_normal((rows, shapes[0][0]), np.float32)
    name, value = ("ids", np.arange(rows)) if kind.is_tied else ("x0", x)
    model = _model(kind, shapes, name, value)
    precision = "bf16" if kind.bits == 16 else "fp32"
    ours = tenon.Session(tenon.Model(model, threads=threads, precision=precision))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    theirs = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    [actual], [expected] = ours.run({name: value}), theirs.run(None, {name: value})
    # Roundings that fall differently add up along the chain.
    allowed = 0.01 * len(shapes) ** 0.5 if kind.accuracy_level or kind.bits == 16 else 1e-4
    if not np.linalg.norm(actual - expected) <= allowed * np.linalg.norm(expected):
        raise RuntimeError(f"{kind.title}: Tenon and ONNX Runtime differ")
    return {"tenon": ours.execute, "peer": lambda: theirs.run(None, {name: value})}


def memory_reader() -> Callable[[int], object]:
    """A function that reads MODEL_BYTES on some threads."""
    read = native.compiled("read_memory.c", "-march=native", "-fopenmp").read_memory
    memory = np.ones(MODEL_BYTES, np.uint8)
    size = ctypes.c_size_t(memory.size)
    return lambda threads: read(ctypes.c_void_p(memory.ctypes.data), size, threads)


def _one_row(kind: Weights, threads: int, rounds: int, read: Callable[[int], object]) -> str:
    shapes = kind.shapes_past_the_caches()
    timed = runs(kind, shapes, 1, threads) | {"memory": lambda: read(threads)}
    seconds = median_seconds(timed, rounds)
    size = sum(k * n for k, n in shapes) * kind.bytes_each
    ours, theirs = (size / seconds[name] / 1e9 for name in ("tenon", "peer"))
    bandwidth = MODEL_BYTES / seconds["memory"] / 1e9
    figures = f"{ours:.1f} | {bandwidth:.1f} | {ours / bandwidth:.0%} | {theirs:.1f}"
    return f"| {kind.title} | {threads} | {figures} |"


def _many_rows(rows: int, threads: int, rounds: int) -> list[str]:
    shapes = _layers(PROMPT_LAYERS)
    kinds = [kind for kind in KINDS if not kind.is_tied]
    timed = {
        f"{kind.title}/{name}": run
        for kind in kinds
        for name, run in runs(kind, shapes, rows, threads).items()
    }
    flops = 2 * rows * sum(k * n for k, n in shapes)
    rates = {name: flops / each / 1e9 for name, each in median_seconds(timed, rounds).items()}
    return [
        f"| {kind.title} | {rows} | {threads} | {rates[f'{kind.title}/tenon']:.0f} "
        f"| {rates[f'{kind.title}/peer']:.0f} |"
        for kind in kinds
    ]


def report(thread_counts: Sequence[int], rounds: int) -> str:
    read = memory_reader()
    lines = [
        "| Weights, one row | Threads | Tenon, GB/s | Reading alone | Share | ONNX Runtime |",
        "| --- | --: | --: | --: | --: | --: |",
    ]
    for kind in KINDS:
        print(kind.title, file=sys.stderr)
        lines += [_one_row(kind, threads, rounds, read) for threads in thread_counts]
    lines += [
        "",
        "| Weights | Rows | Threads | Tenon, GFLOP/s | ONNX Runtime |",
        "| --- | --: | --: | --: | --: |",
    ]
    for rows in PROMPT_ROWS:
        for threads in thread_counts:
            lines += _many_rows(rows, threads, rounds)
    return "\n".join(lines)
