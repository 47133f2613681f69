"""Runs a model, with optional callbacks around each step."""

import ctypes
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _abi
from ._library import Error, Status, check, decode, encode, library
from ._model import Model
from ._tensors import DTYPE_CODES, Array, read_tensor


class StepEvent:
    """A step that is about to run or has run. Its tensors can be read only in the callback."""

    def __init__(self, event: _abi.StepEvent) -> None:
        self._event: _abi.StepEvent | None = event
        self.step: int = event.step
        self.name = decode(event.name)
        self.op = decode(event.op)
        self.backend = decode(event.backend)
        self.flops: float = event.flops
        self.seconds: float = event.seconds

    def inputs(self) -> list[Array | None]:
        """Row-major copies; None for an operand that is omitted or packed."""
        event = self._live()
        return [self._read(tensor) for tensor in event.inputs[: event.input_count]]

    def outputs(self) -> list[Array | None]:
        event = self._live()
        return [self._read(tensor) for tensor in event.outputs[: event.output_count]]

    def _live(self) -> _abi.StepEvent:
        if self._event is None:
            raise Error(Status.INVALID_ARGUMENT, "a step's tensors are gone after its callback")
        return self._event

    @staticmethod
    def _read(pointer: Any) -> Array | None:
        if not pointer:
            return None
        tensor = pointer.contents
        is_empty = 0 in tensor.dims[: tensor.rank]
        return read_tensor(tensor) if tensor.memory or is_empty else None


# A true result stops the run, which then fails with Status.CANCELLED.
StepCallback = Callable[[StepEvent], object]


def _native_callback(callback: StepCallback | None, raised: list[BaseException]) -> Any:
    """An exception cannot cross the library, so it stops the run and waits in `raised`."""
    if callback is None:
        return _abi.StepCallback()

    def call(_: int, pointer: Any) -> int:
        event = StepEvent(pointer.contents)
        try:
            return int(bool(callback(event)))
        except BaseException as exception:
            raised.append(exception)
            return 1
        finally:
            event._event = None

    return _abi.StepCallback(call)


class Session:
    """The memory for running a model, used by one thread at a time.

    `run` does everything. For the least overhead, `bind` once, write new values into the bound
    arrays, call `execute`, and ask for `outputs` when they are needed.
    """

    def __init__(self, model: Model) -> None:
        api = library()
        self.model = model
        self.handle = ctypes.c_void_p()
        check(api.tenon_session_create(model.handle, ctypes.byref(self.handle)))
        weakref.finalize(self, api.tenon_session_destroy, self.handle)
        self._run = api.tenon_session_run
        self._bound: dict[str, Array] = {}
        self._callbacks: list[Any] = []
        self._raised: list[BaseException] = []

    def run(self, inputs: Mapping[str, npt.ArrayLike] | None = None) -> list[Array]:
        """Binds the inputs, runs, and returns copies of the outputs in the model's order."""
        self.bind(inputs or {})
        self.execute()
        return self.outputs()

    def bind(self, inputs: Mapping[str, npt.ArrayLike]) -> None:
        """Binds inputs for every later run. An aligned row-major array is not copied."""
        for name, value in inputs.items():
            given = np.asarray(value)
            array = np.require(given, given.dtype.newbyteorder("="), ("C", "A"))
            if array.dtype not in DTYPE_CODES:
                raise Error(Status.INVALID_INPUT, f'input "{name}": Tenon has no {array.dtype}')
            dims = (ctypes.c_int64 * array.ndim)(*array.shape)
            dtype = DTYPE_CODES[array.dtype]
            status = library().tenon_session_set_input(
                self.handle, encode(name), dtype, array.ndim, dims, array.ctypes.data
            )
            check(status)
            self._bound[name] = array

    def execute(self) -> None:
        """Runs on the bound inputs."""
        if status := self._run(self.handle):
            if self._raised:
                raise self._raised.pop()
            check(status)

    def outputs(self) -> list[Array]:
        """Copies of the latest run's outputs."""
        count = len(self.model.outputs)
        tensors = [library().tenon_session_output(self.handle, index) for index in range(count)]
        if not all(tensors):
            raise Error(Status.INVALID_ARGUMENT, "the latest run failed, or there was none")
        return [read_tensor(tensor.contents) for tensor in tensors]

    def set_callbacks(
        self, before: StepCallback | None = None, after: StepCallback | None = None
    ) -> None:
        """Calls these around each step. One that returns a true value or raises stops the run."""
        callbacks = [_native_callback(callback, self._raised) for callback in (before, after)]
        check(library().tenon_session_set_callbacks(self.handle, *callbacks, None))
        self._callbacks = callbacks
