"""scripts/check_structure.py, on small trees."""

import subprocess
import sys

import pytest

from support.programs import CHECKOUT, write

HEADERS = [
    "core/graph/graph.hpp",
    "host/api/boundary.hpp",
    "host/api/include/tenon/tenon.h",
    "plugins/common/isa.hpp",
    "plugins/cpu/gates.hpp",
    "sdk/include/tenon/plugin.h",
    "tests/cases.hpp",
]


def findings(folder, files: dict[str, str]) -> str:
    files = dict.fromkeys(HEADERS, "") | files
    for name, text in files.items():
        write(folder / name, text.encode())
    command = [sys.executable, CHECKOUT / "scripts" / "check_structure.py", *files]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1 if result.stdout else 0, "")
    return result.stdout


def test_only_includes_that_point_the_wrong_way_are_found(tmp_path):
    right = {
        "core/ops/a.cpp": "<tenon/plugin.h>",
        "core/ops/b.cpp": '"core/graph/graph.hpp"',
        "host/api/a.cpp": '"core/graph/graph.hpp"',
        "host/cli/a.cpp": "<tenon/tenon.h>",
        "plugins/bolt/a.cpp": '"common/isa.hpp"',
        "tests/a.cpp": '"core/graph/graph.hpp"',
    }
    wrong = {
        "core/error.cpp": '"core/graph/graph.hpp"',
        "core/limits/a.cpp": '"core/graph/graph.hpp"',
        "core/ops/c.cpp": "<tenon/tenon.h>",
        "core/ops/d.cpp": '"tests/cases.hpp"',
        "host/cli/b.cpp": '"api/boundary.hpp"',
        "plugins/bolt/b.cpp": '"cpu/gates.hpp"',
        "plugins/common/b.cpp": '"cpu/gates.hpp"',
        "plugins/cpu/b.cpp": '"../../core/graph/graph.hpp"',
        "sdk/include/tenon/b.hpp": '"core/graph/graph.hpp"',
    }
    files = {name: f"#include {header}\n" for name, header in (right | wrong).items()}
    assert {line.split(":")[0] for line in findings(tmp_path, files).splitlines()} == set(wrong)


@pytest.mark.parametrize(
    ("second", "is_found"),
    [
        ("namespace a {\nnamespace b {\nclass Cell final : public Base {\n", True),
        ("namespace a::b {\nnamespace {\n}  // namespace\nenum class Cell { one };\n", True),
        ("namespace a::b {\nnamespace {\nstruct Cell {\n", False),
        ("namespace a::b {\nstruct Cell;\nstruct Table {\n  struct Cell {\n", False),
        ("namespace a::c {\nstruct Cell {\n", False),
    ],
)
def test_a_second_type_of_one_name(tmp_path, second, is_found):
    files = {"core/a/a.hpp": "namespace a::b {\nstruct Cell {\n", "core/b/b.cpp": second}
    found = "a::b::Cell is defined in core/a/a.hpp and in core/b/b.cpp\n"
    assert findings(tmp_path, files) == (found if is_found else "")
