"""Finds what the build made, and runs the `tenon` program."""

import json
import subprocess
from pathlib import Path

import tenon

CHECKOUT = Path(__file__).parents[2]
DIGITS = CHECKOUT / "scripts" / "digits"
BUILD = tenon.library_path().parents[1]
EXAMPLES = BUILD / "examples"
PROGRAM = BUILD / "bin" / "tenon"


def cli(*arguments, status=0, program=PROGRAM, **options) -> subprocess.CompletedProcess:
    """Runs the program and asserts its exit status. `options` are subprocess.run's."""
    command = [program, *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=120, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def cli_error(*arguments, status=1, **options) -> str:
    """The message of a call that must fail and print no results."""
    result = cli(*arguments, status=status, **options)
    assert result.stdout == ""
    return result.stderr


def write(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
