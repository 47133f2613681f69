"""Reports which plugins the library finds, and which files it skips."""

from dataclasses import dataclass
from typing import Any, Unpack

from . import _native
from ._options import NativeOptions, Options
from ._tensors import dtype_name


@dataclass(frozen=True)
class Kernel:
    name: str
    op: str
    dtype: str
    format: str
    priority: int


@dataclass(frozen=True)
class Backend:
    name: str
    path: str
    plugin: str
    version: str
    device: str
    kernels: tuple[Kernel, ...]


@dataclass(frozen=True)
class SkippedPlugin:
    path: str
    reason: str


@dataclass(frozen=True)
class PluginReport:
    folders: tuple[str, ...]
    backends: tuple[Backend, ...]
    skipped: tuple[SkippedPlugin, ...]


def _kernel(fields: dict[str, Any]) -> Kernel:
    fields["dtype"] = dtype_name(fields["dtype"])
    return Kernel(**fields)


def _backend(fields: dict[str, Any]) -> Backend:
    fields["kernels"] = tuple(map(_kernel, fields["kernels"]))
    return Backend(**fields)


def plugins(**options: Unpack[Options]) -> PluginReport:
    """Finds plugins as loading a model with these options would, and starts every backend."""
    native = NativeOptions(options)
    report = _native.find_plugins(native.handle)
    return PluginReport(
        folders=report["folders"],
        backends=tuple(map(_backend, report["backends"])),
        skipped=tuple(SkippedPlugin(**fields) for fields in report["skipped"]),
    )
