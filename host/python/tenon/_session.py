"""Runs a model on tensors that it borrows, and hands over its results."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _native, _tensors
from ._callbacks import StepCallback, native_callback
from ._errors import Error, Status
from ._library import encode, weakly
from ._model import Model, Port
from ._options import PathName
from ._tensors import CUDA, DTYPES, HOST, Array, Tensor, TensorLike

# DLPack's number for CUDA's default stream, which CUDA itself calls 0.
_DLPACK_DEFAULT_STREAM = 1


class Session:
    """The memory for running a model, used by one thread at a time.

    `run` does everything. For the least overhead, `bind` once, write new values into the bound
    arrays, call `execute`, and ask for `outputs` when they are needed. A session pickles as its
    model, without its state or what is bound to it.
    """

    model: Model

    def __init__(self, model: Model) -> None:
        self.model = model
        self._native = _native.Session(model._native)
        self._inputs = {port.name: port for port in model.inputs}
        self._bound: dict[str, _native.Buffer] = {}
        self._lent: dict[int, _native.Buffer] = {}
        self._streams: dict[str, int] = {}
        self._callbacks: list[Callable[..., bool] | None] = []
        self._raised: list[BaseException] = []
        # Of the latest run: the buffers it was lent (None if it failed) and the results so far.
        self._filled: dict[int, _native.Buffer] | None = None
        self._results: dict[int, _native.Buffer] = {}
        self._is_enqueued = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)

    def run(self, inputs: Mapping[str, TensorLike] | None = None) -> list[Array]:
        """Binds the inputs, runs, and returns the outputs in the model's order."""
        if inputs:
            self.bind(inputs)
        self.execute()
        return self.outputs()

    def bind(self, inputs: Mapping[str, TensorLike]) -> None:
        """Binds inputs for every later run. An aligned row-major tensor is not copied."""
        for name, value in inputs.items():
            buffer = self._borrow_input(value, name)
            self._native.set_input(encode(name), buffer)
            self._bound[name] = buffer

    def bind_outputs(self, outputs: Mapping[str, TensorLike | None]) -> None:
        """Has every later run write outputs into these buffers, which may be larger than needed.

        None gives an output back to the session.
        """
        names = [port.name for port in self.model.outputs]
        for name, value in outputs.items():
            if name not in names:
                message = f'the model has no output "{name}"; it has {names}'
                raise Error(Status.INVALID_ARGUMENT, message)
            index = names.index(name)
            buffer = None if value is None else self._borrow_output(value, index)
            self._native.set_output(index, buffer)
            # A new dictionary, since the latest run's results may still refer to the old.
            self._lent = {other: kept for other, kept in self._lent.items() if other != index}
            if buffer is not None:
                self._lent[index] = buffer

    def release(self) -> None:
        """Lets go of the bound inputs and of the latest results."""
        self._await_run()
        self._native.require_idle()
        self._bound.clear()
        self._results.clear()
        self._filled = None

    def execute(self) -> None:
        """Runs on the bound inputs. Other Python threads go on meanwhile."""
        self._start(self._native.run)
        self._is_enqueued = False

    def enqueue(self) -> None:
        """As `execute`, but leaves devices working on resident tensors until `wait`."""
        self._start(self._native.enqueue)
        self._is_enqueued = True

    def wait(self) -> None:
        self._is_enqueued = False
        filled, self._filled = self._filled, None
        self._native.wait()
        self._filled = filled

    def outputs(self) -> list[Array]:
        """The latest run's outputs, in host memory. They are the caller's: no run changes them."""
        return [self.output(index) for index in range(len(self.model.outputs))]

    def output(self, index: int) -> Array:
        return _tensors.to_numpy(self._result(index))

    def tensors(self) -> list[Tensor]:
        """The same outputs where they were made, which with `resident` may be a device."""
        tensors = []
        for index, port in enumerate(self.model.outputs):
            self._shared_stream(port)
            tensors.append(
                Tensor(self._result(index), (self.model, port.device) if port.device else None)
            )
        return tensors

    def reset_state(self) -> None:
        """Has the next run start from zeros, and from an empty cache."""
        self._await_run()
        self._native.reset_state()

    def get_state(self) -> dict[str, Array]:
        """Copies of the carried states that have a value, by the names of their inputs."""
        self._await_run()
        views = ((port.name, self._native.state(encode(port.name))) for port in self.model.states)
        return {name: _tensors.read(view) for name, view in views if view is not None}

    def set_state(self, states: Mapping[str, Array]) -> None:
        """Copies arrays to carried states, and forgets the latest run's outputs."""
        self._await_run()
        for name, value in states.items():
            self._native.set_state(encode(name), _tensors.borrow_array(value, f'state "{name}"'))
            self._filled = None

    def set_stream(self, backend: str, stream: int) -> None:
        """Puts a backend's work on the caller's queue: for "cuda", a cudaStream_t as a number."""
        self._native.set_stream(encode(backend), stream)
        self._streams[backend] = stream

    def cancel(self) -> None:
        """Any thread. Stops the run in progress, or else the next, with Status.CANCELLED."""
        self._native.cancel()

    def withdraw_cancel(self) -> None:
        """Takes back a request that came too late for its run."""
        self._native.withdraw_cancel()

    def set_callbacks(
        self, before: StepCallback | None = None, after: StepCallback | None = None
    ) -> None:
        """Calls these around each step. One that returns a true value or raises stops the run."""
        kept = [
            None if each is None else native_callback(each, self._raised)
            for each in (before, after)
        ]
        self._native.set_callbacks(*(each and weakly(each, False) for each in kept))
        self._callbacks = kept

    @contextlib.contextmanager
    def trace(self, path: PathName) -> Iterator[None]:
        """Writes the runs inside the `with` block to a file, in Chrome's trace event format."""
        with Path(path).open("w", encoding="utf-8", errors="replace") as file:
            self._native.start_trace()
            try:
                yield
            finally:
                file.write(self._native.stop_trace())

    def _start(self, call: Callable[[], None]) -> None:
        self._native.require_idle()
        self._filled = None
        self._results.clear()
        # The library still has the addresses of inputs that were released.
        if len(self._bound) < len(self._inputs):
            missing = next(name for name in self._inputs if name not in self._bound)
            raise Error(Status.INVALID_INPUT, f'input "{missing}" was not given')
        try:
            call()
        except Error:
            if self._raised:
                raise self._raised.pop() from None
            raise
        self._filled = self._lent

    def _await_run(self) -> None:
        if self._is_enqueued:
            self.wait()

    def _result(self, index: int) -> _native.Buffer:
        self._await_run()
        if self._filled is None:
            raise Error(Status.INVALID_ARGUMENT, "the latest run failed, or there was none")
        index = range(len(self.model.outputs))[index]
        if index in self._filled:
            return self._native.lent_output(index, self._filled[index])
        if index not in self._results:
            self._results[index] = self._native.take_output(index)
        return self._results[index]

    def _shared_stream(self, port: Port) -> int | None:
        """The stream on which a port's tensors are shared, as DLPack numbers it.

        No other library could order its work with that on the session's private stream, so a
        session that shares a CUDA tensor moves to the default stream, unless it was given one.
        """
        if port.dlpack_device[0] != CUDA:
            return None
        if port.device not in self._streams:
            self.set_stream(port.device, 0)
        return self._streams[port.device] or _DLPACK_DEFAULT_STREAM

    def _borrow_input(self, value: Any, name: str) -> _native.Buffer:
        role = f'input "{name}"'
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
            return _tensors.borrow_array(value, role)
        if (port := self._inputs.get(name)) is None:
            message = f'the model has no input "{name}"; it has {list(self._inputs)}'
            raise Error(Status.INVALID_INPUT, message)
        if isinstance(value, Tensor):
            if self._can_use(value, port):
                return value._buffer
            return _tensors.borrow_array(value.numpy(), role)
        buffer = self._borrow_foreign(value, port, role, writable=False)
        if buffer.is_dense:
            return buffer
        if buffer.device != HOST:
            raise Error(Status.INVALID_INPUT, f"{role}: a tensor on a device must be contiguous")
        return _tensors.borrow_array(_tensors.read(buffer), role)

    def _borrow_output(self, value: Any, index: int) -> _native.Buffer:
        port = self.model.outputs[index]
        role = f'output "{port.name}"'
        if isinstance(value, np.ndarray):
            buffer = _tensors.borrow_writable_array(value, role)
        elif isinstance(value, Tensor) and self._can_use(value, port):
            buffer = value._buffer
        elif hasattr(value, "__dlpack__"):
            buffer = self._borrow_foreign(value, port, role, writable=True)
        else:
            raise Error(Status.INVALID_INPUT, f"{role}: a {type(value).__name__} is no buffer")
        if DTYPES[buffer.dtype] != port.dtype:
            message = f"{role} is {port.dtype} but its buffer is {DTYPES[buffer.dtype]}"
            raise Error(Status.INVALID_INPUT, message)
        if not buffer.is_dense:
            raise Error(Status.INVALID_INPUT, f"{role}: its buffer must be contiguous and aligned")
        return buffer

    def _can_use(self, tensor: Tensor, port: Port) -> bool:
        """A CUDA address means the same to every model; other devices' handles do not."""
        device = tensor.__dlpack_device__()
        if device != port.dlpack_device:
            return False
        return device == HOST or device[0] == CUDA or tensor._home == (self.model, port.device)

    def _borrow_foreign(self, value: Any, port: Port, role: str, writable: bool) -> _native.Buffer:
        is_cuda = value.__dlpack_device__()[0] == CUDA
        stream = self._shared_stream(port) if is_cuda else None
        buffer = _tensors.borrow_dlpack(value, role, stream, writable)
        if buffer.device == HOST or (is_cuda and buffer.device == port.dlpack_device):
            return buffer
        kind, number = buffer.device
        place = f"CUDA device {number}" if is_cuda else f"a device of DLPack type {kind}"
        home = f'the device of "{port.device}"' if port.device else "the host"
        advice = "move it, or load the model for its device with resident=True"
        message = f"{role}: the tensor is on {place}, but the model has it on {home}: {advice}"
        raise Error(Status.INVALID_INPUT, message)
