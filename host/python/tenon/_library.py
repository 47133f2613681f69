"""Finds the compiled parts of the package, and prepares what is passed to them."""

import importlib.util
import os
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from ._errors import Error, Status

PACKAGE = Path(__file__).resolve().parent


def library_path() -> Path:
    """libtenon: the wheel's own or, in a checkout, TENON_LIBRARY or else the release build's."""
    if installed := sorted(PACKAGE.glob("lib/libtenon.so*")):
        return installed[0]
    if named := os.environ.get("TENON_LIBRARY"):
        return Path(named).absolute()
    return PACKAGE.parents[2] / "build" / "lib" / "libtenon.so"


def _find_native_module() -> None:
    """A wheel has the module in the package. A build has it in python/, beside libtenon."""
    if importlib.util.find_spec("._native", __package__):
        return
    folder = library_path().parent / "python"
    sys.modules["tenon"].__path__.append(str(folder))
    if not importlib.util.find_spec("._native", __package__):
        raise ImportError(
            f"{folder} holds no module for Python {sys.version.split()[0]}: install nanobind, "
            "configure with -DPython_EXECUTABLE, and build the target tenon_python"
        )


_find_native_module()


def encode(text: str) -> bytes:
    """Names in a model need not be UTF-8; such bytes come back as they were."""
    if "\0" in text:
        raise Error(Status.INVALID_ARGUMENT, f"{text!r} holds a NUL character")
    return text.encode(errors="surrogateescape")


Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def weakly(function: Callable[Parameters, Result], gone: Result) -> Callable[Parameters, Result]:
    """Calls `function` while something else holds it, and then gives `gone`.

    The garbage collector cannot see what a native object holds, so it would never free a callback
    that refers to its own model or session.
    """
    reference = weakref.ref(function)

    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        alive = reference()
        return gone if alive is None else alive(*arguments, **keywords)

    return call
