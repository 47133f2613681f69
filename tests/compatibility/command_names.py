"""Lists the command line's flags, and the keys of its JSON with the kind of each value."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from support.programs import BUILD, DIGITS, EXAMPLES, cli, cli_json, write

FLAG = re.compile(r"^  (?:(-\w) \[ )?(--[\w-]+)(?: \])?( [A-Z\[])?", re.M)
KINDS = {bool: "truth", int: "number", float: "number", str: "text", list: "list", dict: "object"}


def flags_in(help_text: str, command: str) -> Iterator[str]:
    for short, long, value in FLAG.findall(help_text):
        for flag in filter(None, (short, long)):
            yield f"tenon {command} {flag}{' VALUE' if value else ''}"


def flags() -> Iterator[str]:
    for command in re.findall(r"^  ([a-z-]+)", cli("--help").stdout, re.M):
        yield from flags_in(cli(command, "--help").stdout, command)


def keys_in(value, path: str) -> Iterator[str]:
    if value is not None:
        yield f"{path}: {KINDS[type(value)]}"
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from keys_in(item, f"{path}.{key}")
    for item in value if isinstance(value, list) else ():
        yield from keys_in(item, f"{path}[]")


def _check_report(scratch: Path) -> dict:
    """Of a kernel that passes, one that fails, and a folder that is no case."""
    library = BUILD / "test-plugins" / "flawed" / "libtenon_flawed.so"
    chosen = ["--backend=sound", "--backend=exit", "--cases", scratch / "absent", "--count=1"]
    report = cli_json("check-plugin", library, *chosen, "--output", scratch, status=1)
    for row in report["checks"]:
        row.pop("remark", None)  # the plugin's compiler decides whether there is one
    return report


def json_keys(scratch: Path) -> Iterator[str]:
    """Each call is made so that its report has all the keys that it can have."""
    model, trace = DIGITS / "digits.onnx", scratch / "trace.json"
    no_plugin = write(scratch / "plugins" / "libtenon_empty.so", b"")
    picture = write(scratch / "samples" / "sample.png", (DIGITS / "sample.png").read_bytes())
    calls = {
        "bench": [model, "--runs=1", "--profile", "--trace", trace],
        "explain": [model, "--plugin-dir", EXAMPLES, "--backends=npu"],
        "plugins": ["--plugin-dir", no_plugin.parent],
        "quantize": [model, "--data", picture.parent, "--output", scratch / "quantised.tenon"],
    }
    for command, arguments in calls.items():
        yield from keys_in(cli_json(command, *arguments), f"tenon {command} --json ")
    yield from keys_in(_check_report(scratch), "tenon check-plugin --json ")
    yield from keys_in(json.loads(trace.read_text()), "tenon bench --trace ")
