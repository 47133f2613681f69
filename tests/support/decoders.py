"""Small decoders that keep a KV cache in each of the ways that ONNX files do."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import onnxruntime

from support.graphs import Arrays, make_graph, make_model, node, random

CACHES = (
    "concat",
    "attention",
    "scatter",
    "group_query",
    "group_query_in_a_buffer",
    "stacked",
    "merged",
)
LAYERS, HEADS, GROUPS, SIZE, ROOM = 2, 4, 2, 16, 24
WIDTH = HEADS * SIZE


def _heads_first(name: str) -> list:
    return [
        node("Reshape", f"{name} by_head", f"{name}.split"),
        node("Transpose", f"{name}.split", f"{name}.heads", perm=[0, 2, 1, 3]),
    ]


def _attention(kind: str, at: str) -> list:
    """From `at`.q, .k and .v to `at`.attended."""
    q, k, v, y = (f"{at}.{name}" for name in ("q", "k", "v", "attended"))
    past = [f"past_key_values.{at}.key", f"past_key_values.{at}.value"]
    present = [f"present.{at}.key", f"present.{at}.value"]
    heads = {"kv_num_heads": GROUPS}
    if kind.startswith("group_query"):
        inputs = [q, k, v, *past, "last", "total"]
        heads |= {"num_heads": HEADS, "domain": "com.microsoft"}
        return [node("GroupQueryAttention", inputs, [y, *present], **heads)]
    if kind == "attention":
        heads |= {"q_num_heads": HEADS, "is_causal": 1}
        return [node("Attention", [q, k, v, "", *past], [y, *present], **heads)]
    nodes = [*_heads_first(q), *_heads_first(k), *_heads_first(v)]
    for old, fresh, new in zip(past, (f"{k}.heads", f"{v}.heads"), present, strict=True):
        if kind == "concat":
            nodes.append(node("Concat", [old, fresh], new, axis=2))
        elif kind == "no past":
            nodes.append(node("Identity", fresh, new))
        else:
            nodes.append(node("TensorScatter", [old, fresh, "start"], new))
    return [
        *nodes,
        node("Attention", [f"{q}.heads", *present, "mask"], f"{at}.y"),
        node("Transpose", f"{at}.y", f"{at}.tokens", perm=[0, 2, 1, 3]),
        node("Reshape", f"{at}.tokens merged", y),
    ]


def _layers(kind: str) -> list:
    nodes = []
    for layer in range(LAYERS):
        x, y = f"{layer - 1}.out" if layer else "x", f"{layer}.attended"
        if kind == "stacked":
            inputs = [x, f"{layer}.wqkv", "bias", "", f"past_key_values.{layer}.both"]
            attributes = {"num_heads": HEADS, "unidirectional": 1, "domain": "com.microsoft"}
            nodes.append(node("Attention", inputs, [y, f"present.{layer}.both"], **attributes))
        else:
            nodes += [node("MatMul", f"{x} {layer}.w{name}", f"{layer}.{name}") for name in "qkv"]
            nodes += _attention(kind, str(layer))
        nodes.append(node("Add", [x, y], f"{layer}.out"))
    return nodes


def _merged(outputs: Sequence[str]) -> list:
    """As Optimum joins a decoder that takes a past with one that takes none."""
    branches = {
        "then_branch": make_graph(_layers("concat"), {}, outputs),
        "else_branch": make_graph(_layers("no past"), {}, outputs),
    }
    return [node("If", "use_cache_branch", outputs, **branches)]


class Decoder:
    def __init__(self, rng: np.random.Generator, kind: str) -> None:
        self.rng = rng
        self.kind = kind
        self.room = ROOM if kind in ("scatter", "group_query_in_a_buffer") else 0
        halves = ["both"] if kind == "stacked" else ["key", "value"]
        self._parts = [f"{layer}.{half}" for layer in range(LAYERS) for half in halves]
        constants = {"by_head": np.array([0, 0, -1, SIZE]), "merged": np.array([0, 0, -1])}
        constants["bias"] = random(rng, (3 * WIDTH,))
        widths = {"q": WIDTH, "k": GROUPS * SIZE, "v": GROUPS * SIZE, "qkv": 3 * WIDTH}
        for layer, (name, width) in itertools.product(range(LAYERS), widths.items()):
            constants[f"{layer}.w{name}"] = random(rng, (WIDTH, width)) / 8
        past = self.first_past(1)
        # onnxruntime-genai leaves the size of a head open.
        size = "size" if kind == "group_query" else SIZE
        shapes = dict.fromkeys(past, self._cache_shape("batch", self.room or "past", size)) | {
            "x": ["batch", "length", WIDTH],
            "mask": [1, 1, "length", "keys"],
            "start": ["batch"],
            "last": ["batch"],
        }
        outputs = [f"{LAYERS - 1}.out", *(f"present.{part}" for part in self._parts)]
        nodes = _merged(outputs) if kind == "merged" else _layers(kind)
        inputs = {**next(self.steps(1, [1])), **past}
        self.model = make_model(
            nodes, inputs, outputs, constants=constants, shapes=shapes, opset=24
        )

    def _cache_shape(self, batch: int | str, length: int | str, size: int | str) -> list:
        heads = [2, batch, HEADS] if self.kind == "stacked" else [batch, GROUPS]
        return [*heads, length, size]

    def first_past(self, batch: int) -> dict[str, np.ndarray]:
        empty = np.zeros(self._cache_shape(batch, self.room, SIZE), np.float32)
        return {f"past_key_values.{part}": empty for part in self._parts}

    def steps(self, batch: int, counts: Sequence[int]) -> Iterator[Arrays]:
        """The inputs of runs that each take some more tokens."""
        start = 0
        for count in counts:
            total = start + count
            inputs = {"x": random(self.rng, (batch, count, WIDTH))}
            if self.kind.startswith("group_query"):
                # Each sequence has a shorter prompt than the one before.
                inputs["last"] = np.maximum(total - 1 - np.arange(batch), 0).astype(np.int32)
                inputs["total"] = np.array(total, np.int32)
            elif self.kind not in ("attention", "stacked"):
                seen = np.arange(self.room or total) <= np.arange(start, total)[:, None]
                inputs["mask"] = np.where(seen, 0, -1e9).astype(np.float32)[None, None]
            if self.kind == "scatter":
                inputs["start"] = np.full(batch, start)
            if self.kind == "merged":
                inputs["use_cache_branch"] = np.array([start > 0])
            yield inputs
            start = total


class FedBack:
    """A decoder on ONNX Runtime, whose cache goes through NumPy."""

    def __init__(self, decoder: Decoder, batch: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(decoder.model, options)
        self.past = decoder.first_past(batch)

    def run(self, inputs: Arrays) -> list[np.ndarray]:
        result, *present = self._session.run(None, {**inputs, **self.past})
        self.past = dict(zip(self.past, present, strict=True))
        return [result]
