"""The options of a model, as keyword arguments, and their way into the C API."""

import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from . import _native
from ._entry_points import plugin_folders
from ._errors import Error, Status
from ._library import encode, weakly

PathName = str | os.PathLike[str]


class LogLevel(enum.IntEnum):
    DEBUG = 0
    INFO = 1
    WARNING = 2


class Pool:
    """Threads for several models to share; 0 is one for each CPU that the process may use."""

    def __init__(self, threads: int = 0) -> None:
        if threads < 0:
            raise Error(Status.INVALID_ARGUMENT, f"a pool cannot have {threads} threads")
        self._threads = threads
        self._native = _native.Pool(threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (self._threads,)


class Options(TypedDict, total=False):
    """Up to `max_memory`, each is the key of tenon_options_set. None leaves the default."""

    backends: str | Sequence[str] | None
    strict: bool | None
    threads: int | None
    precision: str | None
    shape: Mapping[str, Sequence[int]] | None
    plugin: PathName | Sequence[PathName] | None
    plugin_dir: PathName | Sequence[PathName] | None
    discover: bool | None
    cache_dir: PathName | None
    tune: str | None
    prepared: str | None
    simplify: bool | None
    signature: str | None
    tap: str | Sequence[str] | None
    option: str | Sequence[str] | Mapping[str, str] | None
    resident: bool | None
    carry: str | Sequence[str] | Mapping[str, str] | None
    seed: int | None
    max_rank: int | str | None
    max_nesting: int | str | None
    max_nodes: int | str | None
    max_trips: int | str | None
    max_memory: int | str | None
    pool: Pool | None
    log: Callable[[LogLevel, str], object] | None
    progress: Callable[[int, int], object] | None


def option_texts(key: str, value: object) -> list[str]:
    """The values to pass to tenon_options_set, one for each call."""
    if value is None or key in ("log", "pool", "progress"):
        return []
    if isinstance(value, bool):
        return ["true" if value else "false"]
    if isinstance(value, Mapping) and key in ("carry", "option"):
        return [f"{name}={text}" for name, text in value.items()]
    if isinstance(value, Mapping):
        return [f"{name}={'x'.join(map(str, dims))}" for name, dims in value.items()]
    if isinstance(value, Sequence) and not isinstance(value, str):
        items = [item for each in value for item in option_texts(key, each)]
        return [",".join(items)] if key == "backends" else items
    return [os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)]


class NativeOptions:
    """Options as the C API takes them. Their callbacks are called while this object lives."""

    def __init__(self, options: Options) -> None:
        self.handle = _native.Options()
        for key, value in options.items():
            self._set(key, value)
        if option_texts("discover", options.get("discover")) != ["false"]:
            self._set("plugin_dir", plugin_folders())
        if (pool := options.get("pool")) is not None:
            self.handle.set_pool(pool._native)
        if (log := options.get("log")) is not None:
            self._log = lambda level, text: log(LogLevel(level), text)
            self.handle.set_log(weakly(self._log, None))
        if (progress := options.get("progress")) is not None:
            self._progress = lambda done, total: progress(done, total)
            self.handle.set_progress(weakly(self._progress, None))

    def _set(self, key: str, value: object) -> None:
        for text in option_texts(key, value):
            self.handle.set(encode(key.replace("_", "-")), encode(text))
