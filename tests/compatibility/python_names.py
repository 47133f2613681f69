"""Lists the Python package's names, and the ways in which each can be called."""

import dataclasses
import enum
import inspect
import typing
from collections.abc import Iterator

import tenon

PROTOCOLS = {"__array__", "__dlpack__", "__dlpack_device__", "__reduce__"}


def calls(name: str, function) -> Iterator[str]:
    """A line for each count of positional arguments, each keyword and each plain default."""
    try:
        listed = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # it is native, or no function
        return
    positional = [each for each in listed if each.kind < each.VAR_POSITIONAL]
    keywords = [each for each in listed if each.kind == each.KEYWORD_ONLY]
    needed = [f"{each.name}=" for each in keywords if each.default is each.empty]
    least = sum(each.default is each.empty for each in positional)
    for count in range(least, len(positional) + 1):
        yield f"{name}({', '.join([*(each.name for each in positional[:count]), *needed])})"
    for each in listed:
        if each.kind == each.VAR_KEYWORD:
            yield f"{name} takes **"
        elif each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            yield f"{name} takes {each.name}"
        if type(each.default) in (bool, int, float, str):
            yield f"{name} has {each.name}={each.default!r}"


def attributes(kind: type) -> set[str]:
    """An instance's count if its class declares them."""
    own = [base for base in kind.__mro__ if base.__module__.partition(".")[0] == "tenon"]
    found = {name for base in own for name in [*inspect.get_annotations(base), *vars(base)]}
    return {name for name in found if not name.startswith("_") or name in PROTOCOLS}


def _is_made_by_callers(kind: type) -> bool:
    """Only Tenon makes its reports and tensors."""
    is_report = dataclasses.is_dataclass(kind) and kind is not tenon.SessionOptions
    return not (is_report or kind is tenon.Tensor or typing.is_typeddict(kind))


def _members(name: str, kind: type) -> Iterator[str]:
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{key} = {each.value}" for key, each in kind.__members__.items())
        return
    for field in attributes(kind):
        yield f"{name}.{field}"
        if inspect.isfunction(method := getattr(kind, field, None)):
            yield from calls(f"{name}.{field}", method)
    if _is_made_by_callers(kind):
        yield from calls(name, kind)


def public_names() -> Iterator[str]:
    for name in tenon.__all__:
        value = getattr(tenon, name)
        yield f"python {name}"
        yield from (_members if inspect.isclass(value) else calls)(f"python {name}", value)
