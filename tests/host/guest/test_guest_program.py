"""Runs each case of tenon_guest_tests in a process of its own, in which Tenon may print nothing."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support.programs import BUILD, cli

PROGRAM = BUILD / "bin" / "tenon_guest_tests"
SOURCES = sorted(Path(__file__).parent.glob("*_test.cpp"))
NAMES = [name for path in SOURCES for name in re.findall(r'TEST_CASE\("(.*)"\)', path.read_text())]
LOCALE_CASE = "a locale with a decimal comma changes nothing"


def run_case(name: str, environment: dict[str, str], report: Path) -> None:
    chosen = "--test-case=" + name.replace(",", "\\,")
    result = subprocess.run(
        [PROGRAM, chosen, f"--out={report}"], env=environment, capture_output=True, timeout=300
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b""), report.read_text()
    assert re.search(r"test cases: +1 \| +1 passed", report.read_text())


@pytest.mark.parametrize("name", [name for name in NAMES if name != LOCALE_CASE])
def test_case(name, with_cases, tmp_path):
    run_case(name, with_cases, tmp_path / "report")


def make_comma_locale(folder: Path) -> None:
    """From sources of its own, since a system need not have any."""
    letters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (folder / "ascii").write_text(
        f"<code_set_name> ANSI_X3.4-1968\nCHARMAP\n{letters}END CHARMAP\n"
    )
    numbers = 'decimal_point ","\nthousands_sep "."\ngrouping 3'
    (folder / "source").write_text(f"LC_NUMERIC\n{numbers}\nEND LC_NUMERIC\n")
    files = ["-f", folder / "ascii", "-i", folder / "source", folder / "comma"]
    cli("--force", *files, program="localedef", status=1)  # it warns of the other categories


def test_a_locale_with_a_decimal_comma_changes_nothing(with_cases, tmp_path):
    make_comma_locale(tmp_path)
    run_case(LOCALE_CASE, {**with_cases, "LOCPATH": str(tmp_path)}, tmp_path / "report")
    trace = Path(with_cases["TENON_CASES"], "convolutions", "model.json")
    assert all(event["dur"] > 0 for event in json.loads(trace.read_text())["traceEvents"])
