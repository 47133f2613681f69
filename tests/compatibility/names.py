"""The names that programs and scripts rely on, a line each. No released line may go.

Lines are worded so that whatever keeps old callers working only adds to them.
"""

from pathlib import Path

from compatibility import command_names, header_names, python_names

RECORD = "names.txt"


def present(include: Path, scratch: Path) -> set[str]:
    return {
        *header_names.constants(include),
        *header_names.cpp_names(include),
        *command_names.flags(),
        *command_names.json_keys(scratch),
        *python_names.public_names(),
    }


def write_record(release: Path, names: set[str]) -> None:
    (release / RECORD).write_text("".join(f"{name}\n" for name in sorted(names)))


def assert_none_lost(release: Path, names: set[str]) -> None:
    released = set((release / RECORD).read_text().splitlines())
    assert released, f"{release / RECORD} is empty"
    lost = sorted(released - names)
    assert not lost, "\n".join([f"{release.name} has these, and this commit has not:", *lost])
