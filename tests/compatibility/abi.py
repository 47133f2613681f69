"""Describes libtenon's binary interface with abidw, and compares two descriptions with abidiff.

The symbols and the soname are read from the library. The types are read from a small library that
is built from its public headers: that takes no debug build, reaches the structs that only plugins
see, and leaves opaque types opaque.
"""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from support.programs import CHECKOUT

INCLUDE_FOLDERS = [CHECKOUT / "sdk" / "include", CHECKOUT / "host" / "api" / "include"]
SYMBOLS = "symbols.abi"
TYPES = "types.abi"


def copy_headers(include: Path) -> Path:
    """All the public ones, as they are installed."""
    for folder in INCLUDE_FOLDERS:
        shutil.copytree(folder, include, dirs_exist_ok=True)
    return include


def include_lines(include: Path, pattern: str) -> str:
    headers = sorted(include.rglob(pattern))
    return "".join(f"#include <{path.relative_to(include)}>\n" for path in headers)


def compile_headers(include: Path, *flags, code: str = "") -> str:
    """Gives the C compiler all the C headers and then `code`, and returns what it prints."""
    command = ["gcc", "-std=c99", "-I", include, *flags, "-x", "c", "-"]
    source = include_lines(include, "*.h") + code
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def _abidw(library: Path, description: Path) -> None:
    places = ["--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--no-architecture"]
    command = ["abidw", *places, "--no-elf-needed", "--out-file", description, library]
    subprocess.run(command, check=True)
    library.unlink()


def describe_symbols(library: Path, description: Path) -> None:
    stripped = description.with_suffix(".so")
    subprocess.run(["strip", "--strip-debug", "-o", stripped, library], check=True)
    _abidw(stripped, description)


def describe_types(include: Path, description: Path) -> None:
    """As the types of variables, one that points to each function and each type."""
    declarations = compile_headers(include, "-E", "-P")
    functions = re.findall(r'"default"\)\)\)[^(;]*?(tenon_\w+)\(', declarations)
    types = re.findall(r"(?:\}|typedef [\w ]+) (tenon_\w+);|\(\*(tenon_\w+)\)", declarations)
    names = sorted({*functions, *map("".join, types)})
    code = "".join(f"__typeof__({name})* to_{name};\n" for name in names)
    library = description.with_suffix(".so")
    compile_headers(include, "-g", "-shared", "-fPIC", "-o", library, code=code)
    _abidw(library, description)


def _sized_structs(description: ElementTree.ElementTree) -> dict[str, ElementTree.Element]:
    structs = description.iter("class-decl")
    first = "data-member[@layout-offset-in-bits='0']/var-decl[@name='struct_size']"
    return {each.get("name"): each for each in structs if each.find(first) is not None}


def _forget_growth(released: Path, present: Path) -> None:
    """Cuts each struct that starts with its size to the size that it was released with.

    abidiff's own rule for members at the end would pass over any other change to such a struct.
    """
    description = ElementTree.parse(present)
    structs = _sized_structs(description)
    for name, old in _sized_structs(ElementTree.parse(released)).items():
        old_bits = int(old.get("size-in-bits"))
        if (new := structs.get(name)) is None or int(new.get("size-in-bits")) <= old_bits:
            continue
        new.set("size-in-bits", str(old_bits))
        for member in new.findall("data-member"):
            if int(member.get("layout-offset-in-bits")) >= old_bits:
                new.remove(member)
    description.write(present)


def _abidiff(released: Path, present: Path, flags: Sequence[str] = ()) -> str:
    command = ["abidiff", "--no-default-suppression", "--no-added-syms", *flags, released, present]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 0:
        return ""
    return f"abidiff ended with {result.returncode}:\n{result.stdout}{result.stderr}"


def broken_symbols(released: Path, library: Path, scratch: Path) -> str:
    """abidiff's report; empty if the library keeps all that was released."""
    describe_symbols(library, scratch / SYMBOLS)
    return _abidiff(released, scratch / SYMBOLS)


def broken_types(released: Path, include: Path, scratch: Path) -> str:
    """abidiff's report; empty if the headers keep all that was released."""
    describe_types(include, scratch / TYPES)
    _forget_growth(released, scratch / TYPES)
    # A renamed member is harmless to binaries, but not to sources.
    return _abidiff(released, scratch / TYPES, ["--harmless"])
