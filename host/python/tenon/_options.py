"""The options of a model, as keyword arguments, and their way into the C API."""

import contextlib
import ctypes
import enum
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypedDict

from . import _abi
from ._library import check, decode, encode, library

PathName = str | os.PathLike[str]


class LogLevel(enum.IntEnum):
    DEBUG = 0
    INFO = 1
    WARNING = 2


class Options(TypedDict, total=False):
    """Each is the command line's flag of the same name. None leaves the default."""

    backends: str | Sequence[str] | None
    strict: bool | None
    threads: int | None
    precision: str | None
    shape: Mapping[str, Sequence[int]] | None
    plugin_dir: PathName | Sequence[PathName] | None
    cache_dir: PathName | None
    tune: str | None
    simplify: bool | None
    tap: str | Sequence[str] | None
    option: str | Sequence[str] | Mapping[str, str] | None
    resident: bool | None
    seed: int | None
    log: Callable[[LogLevel, str], None] | None


def _texts(key: str, value: object) -> list[str]:
    """The values to pass to tenon_options_set, one for each call."""
    if value is None or key == "log":
        return []
    if isinstance(value, bool):
        return ["true" if value else "false"]
    if isinstance(value, Mapping) and key == "option":
        return [f"{name}={text}" for name, text in value.items()]
    if isinstance(value, Mapping):
        return [f"{name}={'x'.join(map(str, dims))}" for name, dims in value.items()]
    if isinstance(value, Sequence) and not isinstance(value, str):
        items = [str(item) for item in value]
        return [",".join(items)] if key == "backends" else items
    return [str(value)]


def log_callback(options: Options) -> Any:
    """The C function for the `log` option, which must outlive whatever logs through it."""
    log = options.get("log")
    if log is None:
        return None
    return _abi.LogCallback(lambda _, level, text: log(LogLevel(level), decode(text)))


@contextlib.contextmanager
def native_options(options: Options, log: Any) -> Iterator[ctypes.c_void_p]:
    handle = ctypes.c_void_p()
    check(library().tenon_options_create(ctypes.byref(handle)))
    try:
        for key, value in options.items():
            flag = encode(key.replace("_", "-"))
            for text in _texts(key, value):
                check(library().tenon_options_set(handle, flag, encode(text)))
        if log is not None:
            check(library().tenon_options_set_log(handle, log, None))
        yield handle
    finally:
        library().tenon_options_destroy(handle)
