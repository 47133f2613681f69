"""A model that runs until it is cancelled, or for as many trips as it is told."""

import numpy as np
from onnx import parser

COUNTER = parser.parse_model("""
<ir_version: 10, opset_import: ["": 21]>
g (int64 trips, float x) => (float y) <bool yes = {1}, float one = {1}> {
  y = Loop (trips, yes, x) <body = body (int64 i, bool on, float u) => (bool next, float v) {
    next = Identity (on)
    v = Add (u, one)
  }>
}""").SerializeToString()
OPTIONS = {"max_trips": "none"}


def trips(count: int = 2**62) -> dict[str, np.ndarray]:
    return {"trips": np.array(count), "x": np.array(0, np.float32)}
