"""Each runtime's best way to take a model from one token to the next."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

import tenon
from bench.models.workloads import Array
from bench.runtimes import onnxruntime_runner, tenon_runner


class Loop:
    def __init__(self) -> None:
        self._seen = 0

    def start(self, prompt: Sequence[int]) -> int:
        self._seen = 0
        self._empty_cache()
        return self.advance(prompt)

    def advance(self, tokens: Sequence[int]) -> int:
        """The likeliest token after these."""
        positions = np.arange(self._seen, self._seen + len(tokens))
        self._seen += len(tokens)
        inputs = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, self._seen), np.int64),
            "position_ids": positions[None],
        }
        return int(self._logits(inputs)[0, -1].argmax())

    def _empty_cache(self) -> None:
        raise NotImplementedError

    def _logits(self, inputs: dict[str, Array]) -> Array:
        raise NotImplementedError


class TenonLoop(Loop):
    def __init__(self, model: Path, threads: int) -> None:
        super().__init__()
        options: tenon.Options = {**tenon_runner.Runner.options, "threads": threads}
        options["carry"] = "auto"
        self._session = tenon.Session(tenon.Model(model, **options))

    def _empty_cache(self) -> None:
        self._session.reset_state()

    def _logits(self, inputs: dict[str, Array]) -> Array:
        return self._session.run(inputs)[0]


class OnnxRuntimeLoop(Loop):
    """The cache stays in OrtValues, which go back in as they came out."""

    def __init__(self, model: Path, threads: int) -> None:
        super().__init__()
        self._session = onnxruntime_runner.load_file(model, threads)
        self._ports = [each for each in self._session.get_inputs() if each.name.startswith("past")]
        self._past: dict[str, onnxruntime.OrtValue] = {}

    def _empty_cache(self) -> None:
        for port in self._ports:
            empty = np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
            self._past[port.name] = onnxruntime.OrtValue.ortvalue_from_numpy(empty)

    def _logits(self, inputs: dict[str, Array]) -> Array:
        values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x) for name, x in inputs.items()}
        logits, *present = self._session.run_with_ort_values(None, values | self._past)
        self._past = dict(zip(self._past, present, strict=True))
        return np.asarray(logits.numpy())
