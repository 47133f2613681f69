"""Lists the names that programs and scripts rely on, a line each. No released line may go."""

import dataclasses
import enum
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import tenon
from compatibility.abi import compile_headers
from support.programs import DIGITS, EXAMPLES, cli, cli_json, write

# It counts the additions.
MAY_CHANGE = "TENON_ABI_MINOR"


def constants(include: Path) -> Iterator[str]:
    """The C headers' macros and enumerators, which abidiff does not see."""
    text = compile_headers(include, "-E", "-P", "-dD")
    macros = re.findall(r"^#define (TENON_\w+(?:\(.*?\))?) (.+)$", text, re.M)
    for name, value in macros + re.findall(r"\b(TENON_\w+) = ([^,}\n]+)", text):
        if name != MAY_CHANGE:
            yield f"c {name} = {value.strip()}"


def flags() -> Iterator[str]:
    for command in re.findall(r"^  ([a-z-]+)  ", cli("--help").stdout, re.M):
        help_text = cli(command, "--help").stdout
        for short, long, value in re.findall(
            r"^  (?:(-\w) \[ )?(--[\w-]+)(?: \])?( \S)?", help_text, re.M
        ):
            for flag in filter(None, (short, long)):
                yield f"tenon {command} {flag}{' VALUE' if value else ''}"


def key_paths(value, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from key_paths(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")


def json_keys(scratch: Path) -> Iterator[str]:
    """Each call is made so that no list in its report is empty."""
    model = DIGITS / "digits.onnx"
    no_plugin = write(scratch / "plugins" / "libtenon_empty.so", b"")
    picture = write(scratch / "samples" / "sample.png", (DIGITS / "sample.png").read_bytes())
    calls = {
        "bench": [model, "--runs=1", "--profile"],
        "check-plugin": [EXAMPLES / "libtenon_top_k.so", "--count=1", "--output", scratch],
        "explain": [model, "--plugin-dir", EXAMPLES, "--backends=npu"],
        "plugins": ["--plugin-dir", no_plugin.parent],
        "quantize": [model, "--data", picture.parent, "--output", scratch / "quantised.tenon"],
    }
    for command, arguments in calls.items():
        yield from key_paths(cli_json(command, *arguments), f"tenon {command} --json ")


def parameters(name: str, function) -> Iterator[str]:
    """One that is added must have a default, and come after those that are passed by position."""
    try:
        listed = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # it is native, or no function
        return
    named = [each for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    required = [each.name for each in named if each.default is each.empty]
    yield f"{name} requires ({', '.join(required)})"
    for position, each in enumerate(named):
        yield f"{name} takes {each.name}" + (
            "" if each.kind == each.KEYWORD_ONLY else f" at {position}"
        )


def members(name: str, kind: type) -> Iterator[str]:
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{each.name} = {each.value}" for each in kind)
        return
    fields = [*inspect.get_annotations(kind), *vars(kind)]
    for field in (each for each in fields if not each.startswith("_")):
        yield f"{name}.{field}"
        if inspect.isfunction(method := getattr(kind, field, None)):
            yield from parameters(f"{name}.{field}", method)
    # Only Tenon makes its reports and tensors.
    if not dataclasses.is_dataclass(kind) and kind is not tenon.Tensor:
        yield from parameters(name, kind)


def python_names() -> Iterator[str]:
    for name in tenon.__all__:
        value = getattr(tenon, name)
        yield f"python {name}"
        yield from (members if inspect.isclass(value) else parameters)(f"python {name}", value)


def all_names(include: Path, scratch: Path) -> set[str]:
    return {*constants(include), *flags(), *json_keys(scratch), *python_names()}
