"""A loaded model, and what it says about its inputs, outputs and steps."""

import functools
import os
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from . import _native
from ._library import encode
from ._options import NativeOptions, Options, PathName
from ._tensors import DTYPES, HOST, dtype_name

Source = PathName | bytes | bytearray | memoryview
Shape = tuple[int | str | None, ...]

_ORIGIN = "tenon.origin."


@dataclass(frozen=True)
class Port:
    """An input, output or state. A dimension is a number, a symbol, or None if it is unknown."""

    name: str
    dtype: np.dtype[Any] | None
    shape: Shape | None
    hint_shape: tuple[int, ...] | None
    device: str = ""  # with `resident`, the backend on whose device it stays
    dlpack_device: tuple[int, int] = HOST
    # What the file states. It may say more than `shape`, but nothing holds a run to it.
    declared_shape: Shape | None = field(default=None, compare=False)
    # A quantised element stands for (itself - zero_point) * scale. Otherwise both are 0.
    scale: float = 0.0
    zero_point: int = 0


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


def _shape(dims: tuple[int, ...] | None, names: tuple[str, ...]) -> Shape | None:
    if dims is None:
        return None
    return tuple(size if size >= 0 else names[axis] or None for axis, size in enumerate(dims))


def _port(fields: dict[str, Any]) -> Port:
    return Port(
        name=fields["name"],
        dtype=DTYPES.get(fields["dtype"]),
        shape=_shape(fields["dims"], fields["dim_names"]),
        hint_shape=fields["hint_dims"],
        device=fields["device"],
        dlpack_device=fields["dlpack_device"],
        declared_shape=_shape(fields["declared_dims"], fields["dim_names"]),
        scale=fields["scale"],
        zero_point=fields["zero_point"],
    )


def _step(fields: dict[str, Any]) -> Step:
    fields["dtype"] = dtype_name(fields["dtype"])
    fields["refusals"] = tuple(Refusal(**each) for each in fields["refusals"])
    return Step(**fields)


def settle(source: Source) -> str | bytes:
    """Bytes that cannot change, or a path that means the same from any working directory."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    path = os.fsdecode(source)
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


class Model:
    """A model, scheduled and with its weights packed. Any number of threads may share it.

    It pickles as its options and its source: a path as the path, and bytes as the bytes.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    states: tuple[Port, ...]
    metadata: dict[str, str]
    # What the file says of itself: "producer_name", "graph_name", "version" and so on.
    origin: dict[str, str]
    thread_count: int

    def __init__(self, source: Source, **options: Unpack[Options]) -> None:
        self._source = settle(source)
        self._options = options
        self._native_options = NativeOptions(options)
        given = encode(self._source) if isinstance(self._source, str) else self._source
        is_path = isinstance(self._source, str)
        self._native = _native.Model(given, is_path, self._native_options.handle)
        self.inputs = tuple(map(_port, self._native.inputs()))
        self.outputs = tuple(map(_port, self._native.outputs()))
        self.states = tuple(map(_port, self._native.states()))
        properties = self._native.metadata()
        self.metadata = {key: text for key, text in properties if not key.startswith(_ORIGIN)}
        self.origin = {
            key.removeprefix(_ORIGIN): text for key, text in properties if key.startswith(_ORIGIN)
        }
        self.thread_count = self._native.thread_count()

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._options), (self._source,)

    def steps(self) -> list[Step]:
        """Who runs what, in running order, at the hint shapes."""
        return list(map(_step, self._native.steps()))


def convert(
    source: PathName, target: PathName, *, prepare: bool = False, **options: Unpack[Options]
) -> None:
    """Saves a model as a .tenon file, which replaces `target` whole or not at all.

    With `prepare` it also holds what a load with these options makes on this machine.
    """
    native = NativeOptions(options)
    paths = encode(os.fsdecode(source)), encode(os.fsdecode(target))
    _native.convert(*paths, native.handle, prepare)
