"""Small decoders that keep a KV cache in each of the ways that ONNX files do."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnxruntime

from support.graphs import Arrays, make_model, node, random

CACHES = ("concat", "attention", "scatter", "group_query", "group_query_in_a_buffer")
LAYERS, HEADS, GROUPS, SIZE, ROOM = 2, 4, 2, 16, 24
WIDTH = HEADS * SIZE
PARTS = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]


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
        else:
            nodes.append(node("TensorScatter", [old, fresh, "start"], new))
    return [
        *nodes,
        node("Attention", [f"{q}.heads", *present, "mask"], f"{at}.y"),
        node("Transpose", f"{at}.y", f"{at}.tokens", perm=[0, 2, 1, 3]),
        node("Reshape", f"{at}.tokens merged", y),
    ]


class Decoder:
    def __init__(self, rng: np.random.Generator, kind: str) -> None:
        self.rng = rng
        self.kind = kind
        self.room = ROOM if kind in ("scatter", "group_query_in_a_buffer") else 0
        nodes = []
        constants = {"by_head": np.array([0, 0, -1, SIZE]), "merged": np.array([0, 0, -1])}
        for layer in range(LAYERS):
            x = f"{layer - 1}.out" if layer else "x"
            for name, width in {"q": WIDTH, "k": GROUPS * SIZE, "v": GROUPS * SIZE}.items():
                constants[f"{layer}.w{name}"] = random(rng, (WIDTH, width)) / 8
                nodes.append(node("MatMul", f"{x} {layer}.w{name}", f"{layer}.{name}"))
            nodes += _attention(kind, str(layer))
            nodes.append(node("Add", f"{x} {layer}.attended", f"{layer}.out"))
        past = self.first_past(1)
        shapes = {name: ["batch", GROUPS, self.room or "past", SIZE] for name in past} | {
            "x": ["batch", "length", WIDTH],
            "mask": [1, 1, "length", "keys"],
            "start": ["batch"],
            "last": ["batch"],
        }
        outputs = [f"{LAYERS - 1}.out", *(f"present.{part}" for part in PARTS)]
        inputs = {**next(self.steps(1, [1])), **past}
        self.model = make_model(
            nodes, inputs, outputs, constants=constants, shapes=shapes, opset=24
        )

    def first_past(self, batch: int) -> dict[str, np.ndarray]:
        empty = np.zeros((batch, GROUPS, self.room, SIZE), np.float32)
        return {f"past_key_values.{part}": empty for part in PARTS}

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
            elif self.kind != "attention":
                seen = np.arange(self.room or total) <= np.arange(start, total)[:, None]
                inputs["mask"] = np.where(seen, 0, -1e9).astype(np.float32)[None, None]
            if self.kind == "scatter":
                inputs["start"] = np.full(batch, start)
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
