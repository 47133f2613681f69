"""Finds and loads libtenon, and turns its statuses into exceptions."""

import ctypes
import enum
import functools
import os
from pathlib import Path

from . import _abi


class Status(enum.IntEnum):
    """The kind of a failure, numbered as in the C API."""

    OK = 0
    INVALID_ARGUMENT = 1
    FILE = 2
    INVALID_MODEL = 3
    UNSUPPORTED = 4
    NO_BACKEND = 5
    INVALID_INPUT = 6
    OUT_OF_MEMORY = 7
    PLUGIN = 8
    CANCELLED = 9
    INTERNAL = 10


class Error(Exception):
    """A failure in Tenon: `status` gives its kind and the message its cause."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return self.message


def library_path() -> Path:
    """The file that TENON_LIBRARY names, else the release build of this checkout."""
    if named := os.environ.get("TENON_LIBRARY"):
        return Path(named).absolute()
    return Path(__file__).resolve().parents[3] / "build" / "lib" / "libtenon.so"


@functools.cache
def library() -> ctypes.CDLL:
    path = library_path()
    try:
        loaded = ctypes.CDLL(str(path))
    except OSError as error:
        advice = "build it with `cmake --build --preset release`, or set TENON_LIBRARY"
        raise Error(Status.FILE, f"cannot load libtenon ({error}): {advice}") from error
    for name, (result, *parameters) in _abi.SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype = result
        function.argtypes = parameters
    return loaded


def decode(text: bytes | None) -> str:
    """Names in a model need not be UTF-8; such bytes survive a trip through `encode`."""
    return (text or b"").decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    if "\0" in text:
        raise Error(Status.INVALID_ARGUMENT, f"{text!r} holds a NUL character")
    return text.encode(errors="surrogateescape")


def check(status: int) -> None:
    if status != Status.OK:
        raise Error(Status(status), library().tenon_last_error().decode(errors="replace"))


def version() -> str:
    return decode(library().tenon_version())
