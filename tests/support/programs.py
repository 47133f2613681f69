"""Finds what the build made, and runs the `tenon` program."""

import json
import subprocess
import sys
from pathlib import Path

import tenon

CHECKOUT = Path(__file__).parents[2]
DIGITS = CHECKOUT / "scripts" / "digits"
BUILD = tenon.library_path().parents[1]
EXAMPLES = BUILD / "examples"
PROGRAM = BUILD / "bin" / "tenon"


def cli(
    *arguments, status=0, program=PROGRAM, timeout=120, **options
) -> subprocess.CompletedProcess:
    """Runs the program and asserts its exit status. `options` are subprocess.run's."""
    command = [program, *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=timeout, **options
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


def run_python(code: str, *arguments, **options) -> subprocess.CompletedProcess:
    """In a fresh process that finds this package."""
    start = f"import sys; sys.path.append({str(Path(tenon.__file__).parents[1])!r})\n"
    command = [sys.executable, "-c", start + code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, timeout=120, **options)
    assert result.returncode == 0, result.stderr.decode()
    return result


def write(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
