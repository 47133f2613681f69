"""Reports which plugins the library finds, and which files it skips."""

import ctypes
from dataclasses import dataclass
from typing import Unpack

from . import _abi
from ._library import check, decode, library
from ._options import Options, log_callback, native_options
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


def _kernel(kernel: _abi.KernelInfo) -> Kernel:
    return Kernel(
        name=decode(kernel.name),
        op=decode(kernel.op),
        dtype=dtype_name(kernel.dtype),
        format=decode(kernel.format),
        priority=kernel.priority,
    )


def _backend(backend: _abi.BackendInfo) -> Backend:
    return Backend(
        name=decode(backend.name),
        path=decode(backend.path),
        plugin=decode(backend.plugin),
        version=decode(backend.version),
        device=decode(backend.device),
        kernels=tuple(_kernel(each.contents) for each in backend.kernels[: backend.kernel_count]),
    )


def _report(report: _abi.PluginReport) -> PluginReport:
    skipped = (each.contents for each in report.skipped[: report.skipped_count])
    return PluginReport(
        folders=tuple(map(decode, report.folders[: report.folder_count])),
        backends=tuple(_backend(each.contents) for each in report.backends[: report.backend_count]),
        skipped=tuple(SkippedPlugin(decode(each.path), decode(each.reason)) for each in skipped),
    )


def plugins(**options: Unpack[Options]) -> PluginReport:
    """Finds plugins as loading a model with these options would, and starts every backend."""
    handle = ctypes.c_void_p()
    log = log_callback(options)
    with native_options(options, log) as native:
        check(library().tenon_plugins_find(native, ctypes.byref(handle)))
    try:
        return _report(library().tenon_plugins_report(handle).contents)
    finally:
        library().tenon_plugins_destroy(handle)
