"""An allocation that fails gives an error and leaks nothing, and the next attempt works.

Of the allocations with the same few callers, only the first is refused. TENON_EVERY_ALLOCATION=1
refuses every one, which takes many minutes: the time is quadratic in a case's allocations.
"""

import os

import pytest

from support.programs import BUILD, cli

PROGRAM = BUILD / "bin" / "tenon_fail_allocations"
DEPTH = 0 if "TENON_EVERY_ALLOCATION" in os.environ else 1

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="needs a build with no sanitiser")


def refuse(case: str, start: str, depth: int, environment: dict[str, str]) -> None:
    printed = cli(case, start, depth, program=PROGRAM, env=environment, timeout=3600).stdout
    total, refused, failures = map(int, printed.split())
    assert failures > refused > 100
    assert depth > 0 or refused == total


def test_at_every_allocation(with_cases):
    refuse("tiny", "warm", 0, with_cases)


@pytest.mark.parametrize("case", ["convolutions", "decoder", "control", "tflite", "prepared"])
def test_in_each_kind_of_model(case, with_cases):
    refuse(case, "warm", DEPTH, with_cases)


def test_while_the_plugins_are_first_loaded(with_cases):
    refuse("tiny", "cold", DEPTH, with_cases)
