"""Finds includes that point the wrong way, and types of one name in two files.

The linker keeps one copy of each inline member of such types, whichever it meets first, and no
compiler sees both. The sources must be formatted: only what stands in a namespace is unindented.

Usage: python scripts/check_structure.py FILE...    (from the root, with every C and C++ file)
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

PUBLIC_API = "host/api/include"
# What each part may include beside itself. A file is in the first part that holds it.
MAY_INCLUDE = {
    "sdk/include": [],
    "sdk/examples": ["sdk/include"],
    "core": ["sdk/include"],
    "plugins/common": ["sdk/include"],
    "plugins/*": ["sdk/include", "plugins/common"],
    PUBLIC_API: ["sdk/include"],
    "host/api": ["sdk/include", PUBLIC_API, "core"],
    "host/*": ["sdk/include", PUBLIC_API],
}
# The core's folders and loose files. Each may include only those before it.
CORE_LAYERS = [
    "plain_text",
    "error",
    "system",
    "limits",
    "graph",
    "options",
    "raster",
    "ops",
    "import",
    "store",
    "passes",
    "registry",
    "environment",
    "schedule",
    "runtime",
    "quantise",
]
SEARCHED = [".", "host", "plugins", "sdk/include", PUBLIC_API]

INCLUDE = re.compile(r'#\s*include\s*["<](.+?)[">]')
NAMESPACE = re.compile(r"(?:inline )?namespace ?([\w:]*) \{$")
TYPE = re.compile(
    r"(?:template <.*> )?(?:struct|class|union|enum(?: class)?) (?:alignas\(\w+\) |\[\[\w+\]\] )*"
    r"([\w:]*\w)(?: final)?(?: \{| : |$)"
)


def part_of(path: Path) -> tuple[str, list[str]] | None:
    """Its part's folder, and what that may include. Tests are in no part."""
    for pattern, allowed in MAY_INCLUDE.items():
        folder = Path(*path.parts[: pattern.count("/") + 1])
        if folder.match(pattern):
            return str(folder), allowed
    return None


def core_layer(path: Path) -> int:
    return CORE_LAYERS.index(Path(path.parts[1]).stem)


def wrong_includes(path: Path) -> Iterator[str]:
    if (part := part_of(path)) is None:
        return
    own, allowed = part
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        places = (Path(folder, include[1]) for folder in [str(path.parent), *SEARCHED])
        if found := next(filter(Path.is_file, places), None):
            found = Path(os.path.normpath(found))
            target = part_of(found)
            if target is None or target[0] not in [own, *allowed]:
                yield f"{path}:{number}: {own} may not include {include[1]}"
            elif own == target[0] == "core" and core_layer(found) > core_layer(path):
                yield f"{path}:{number}: {include[1]} is in a later layer of the core"


def types_in(path: Path) -> Iterator[str]:
    """The full names of those that it defines outside unnamed namespaces."""
    namespaces: list[str] = []
    for line in path.read_text().splitlines():
        if opened := NAMESPACE.match(line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (defined := TYPE.match(line)) and all(namespaces):
            yield "::".join([*namespaces, defined[1]])


def shared_names(paths: list[Path]) -> Iterator[str]:
    homes = defaultdict(set)
    for path in paths:
        for name in types_in(path):
            homes[name].add(str(path))
    for name, files in homes.items():
        if len(files) > 1:
            yield f"{name} is defined in {' and in '.join(sorted(files))}"


def main(paths: list[Path]) -> int:
    findings = [finding for path in paths for finding in wrong_includes(path)]
    findings += shared_names([path for path in paths if path.suffix in (".cpp", ".hpp")])
    for finding in findings:
        print(finding)
    return 1 if findings else 0


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))
