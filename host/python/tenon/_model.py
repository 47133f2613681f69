"""A loaded model, and what it says about its inputs, outputs and steps."""

import ctypes
import os
import weakref
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from . import _abi
from ._library import check, decode, encode, library
from ._options import Options, PathName, log_callback, native_options
from ._tensors import DTYPES, dtype_name


@dataclass(frozen=True)
class Port:
    """An input or output. A dimension is a number, a symbol, or None if it is unknown."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str | None, ...] | None
    hint_shape: tuple[int, ...] | None


@dataclass(frozen=True)
class Refusal:
    backend: str
    reason: str


@dataclass(frozen=True)
class Step:
    """One kernel in the schedule; tenon_step in tenon.h describes the fields."""

    name: str
    op: str
    sources: str
    backend: str
    kernel: str
    format: str
    dtype: str
    at_resize: bool
    depth: int
    algorithm: str
    shape: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    refusals: tuple[Refusal, ...]


def _dimension(port: _abi.Port, axis: int) -> int | str | None:
    if port.dims[axis] != _abi.UNKNOWN:
        return int(port.dims[axis])
    return decode(port.dim_names[axis]) or None


def _port(port: _abi.Port) -> Port:
    shape = tuple(_dimension(port, axis) for axis in range(port.rank))
    return Port(
        name=decode(port.name),
        dtype=DTYPES.get(port.dtype),
        shape=shape if port.rank >= 0 else None,
        hint_shape=tuple(port.hint_dims[: port.hint_rank]) if port.hint_rank >= 0 else None,
    )


def _step(step: _abi.Step) -> Step:
    refusals = (refusal.contents for refusal in step.refusals[: step.refusal_count])
    return Step(
        name=decode(step.name),
        op=decode(step.op),
        sources=decode(step.sources),
        backend=decode(step.backend),
        kernel=decode(step.kernel),
        format=decode(step.format),
        dtype=dtype_name(step.dtype),
        at_resize=bool(step.at_resize),
        depth=step.depth,
        algorithm=decode(step.algorithm),
        shape=decode(step.shape),
        inputs=tuple(map(decode, step.inputs[: step.input_count])),
        outputs=tuple(map(decode, step.outputs[: step.output_count])),
        refusals=tuple(Refusal(decode(each.backend), decode(each.reason)) for each in refusals),
    )


class Model:
    """A model, scheduled and with its weights packed. Any number of threads may share it."""

    def __init__(self, source: PathName | bytes, **options: Unpack[Options]) -> None:
        api = library()
        self.handle = ctypes.c_void_p()
        self._log = log_callback(options)
        result = ctypes.byref(self.handle)
        with native_options(options, self._log) as native:
            if isinstance(source, bytes):
                check(api.tenon_model_load_bytes(source, len(source), native, result))
            else:
                check(api.tenon_model_load(encode(os.fspath(source)), native, result))
        weakref.finalize(self, api.tenon_model_destroy, self.handle)
        self.inputs = tuple(map(_port, self._list("input")))
        self.outputs = tuple(map(_port, self._list("output")))
        self.metadata = {decode(each.key): decode(each.value) for each in self._list("metadata")}
        self.thread_count: int = api.tenon_model_thread_count(self.handle)

    def steps(self) -> list[Step]:
        """Who runs what, in running order, at the hint shapes."""
        steps = ctypes.POINTER(ctypes.POINTER(_abi.Step))()
        count = ctypes.c_size_t()
        check(library().tenon_model_steps(self.handle, ctypes.byref(steps), ctypes.byref(count)))
        return [_step(steps[index].contents) for index in range(count.value)]

    def _list(self, kind: str) -> list[Any]:
        count = getattr(library(), f"tenon_model_{kind}_count")(self.handle)
        getter = getattr(library(), f"tenon_model_{kind}")
        return [getter(self.handle, index).contents for index in range(count)]
