"""The checks of a release's C headers and symbols find each break, and let additions pass."""

import re
import subprocess

import pytest

import tenon
from compatibility import abi, header_names

GROW_CREATOR = ("plugin.h", "} tenon_creator;", "int64_t later; } tenon_creator;")
ADDITIONS = [
    GROW_CREATOR,
    ("plugin.h", "} tenon_tensor;", "char later; } tenon_tensor;"),
    ("plugin.h", "#define TENON_ABI_MINOR ", "#define TENON_ABI_MINOR 1 + "),
    ("plugin.h", "  TENON_OK = 0,", "TENON_OK = 0, TENON_ERROR_LATER = 99,"),
    ("ext/device.h", "} tenon_device;", "void (*later)(void); } tenon_device;"),
    (
        "tenon.h",
        "typedef struct tenon_pool tenon_pool;",
        "typedef struct tenon_pool tenon_pool;\nTENON_EXPORT void tenon_later(void);",
    ),
]
BREAKS = {
    "a member in the middle": [("plugin.h", "  void* memory;", "void* early; void* memory;")],
    "a member in the padding": [("plugin.h", "} tenon_raster;", "char later; } tenon_raster;")],
    "a renamed member": [("plugin.h", "  void* memory;", "void* address;")],
    "growth without a size": [("plugin.h", "} tenon_region;", "int64_t later; } tenon_region;")],
    "a changed member beside growth": [
        GROW_CREATOR,
        ("plugin.h", "(*release)(void* kernel)", "(*release)(void* kernel, int how)"),
    ],
    "an extension": [("ext/device.h", "  size_t alignment;", "double alignment;")],
    "a parameter": [("tenon.h", "tenon_pool_create(size_t", "tenon_pool_create(int")],
    "a callback": [
        ("tenon.h", "(*tenon_work)(void* data, size_t", "(*tenon_work)(void* data, int")
    ],
    "a lost function": [("tenon.h", "tenon_pool_destroy(", "tenon_pool_free(")],
    "an enumerator": [("plugin.h", "TENON_OP_ADD = 128", "TENON_OP_ADD = 127")],
    "a macro": [("ext/tune.h", '"tenon.tune/1"', '"tenon.tune/2"')],
}


@pytest.fixture(scope="module")
def breaks_in(tmp_path_factory):
    """Gives what the checks say of the present headers, once they are edited."""
    released = tmp_path_factory.mktemp("released")
    abi.describe_types(abi.copy_headers(released), released / abi.TYPES)
    constants = set(header_names.constants(released))

    def check(edits) -> str:
        include = abi.copy_headers(tmp_path_factory.mktemp("edited"))
        for name, old, new in edits:
            header = include / "tenon" / name
            assert old in header.read_text()
            header.write_text(header.read_text().replace(old, new, 1))
        lost = constants - set(header_names.constants(include))
        return abi.broken_types(released / abi.TYPES, include, include) + "".join(lost)

    return check


def test_additions_pass(breaks_in):
    assert breaks_in(ADDITIONS) == ""


@pytest.mark.parametrize("kind", BREAKS)
def test_a_break_in_the_headers_is_found(breaks_in, kind):
    assert "tenon_" in breaks_in(BREAKS[kind]).lower()


def test_a_lost_symbol_and_another_soname_are_found(tmp_path):
    def library(soname: str, *functions: str):
        code = "".join(f"void {name}(void) {{}}\n" for name in functions)
        flags = ["-shared", f"-Wl,-soname,{soname}", "-o", tmp_path / "library"]
        subprocess.run(["gcc", *flags, "-x", "c", "-"], input=code, text=True, check=True)
        return tmp_path / "library"

    released = tmp_path / "released.abi"
    abi.describe_symbols(library("lib.so.1", "one", "two"), released)
    assert abi.broken_symbols(released, library("lib.so.1", "one", "two", "three"), tmp_path) == ""
    assert "two" in abi.broken_symbols(released, library("lib.so.1", "one"), tmp_path)
    assert "lib.so.2" in abi.broken_symbols(released, library("lib.so.2", "one", "two"), tmp_path)


def test_each_exported_function_and_each_struct_has_its_type_described(tmp_path):
    abi.describe_types(abi.copy_headers(tmp_path), tmp_path / abi.TYPES)
    abi.describe_symbols(tenon.library_path(), tmp_path / abi.SYMBOLS)
    exported = re.findall(r"<elf-symbol name='(\w+)'", (tmp_path / abi.SYMBOLS).read_text())
    structs = re.findall(r"\bstruct (tenon_\w+) \{", abi.compile_headers(tmp_path, "-E", "-P"))
    assert "tenon_session_run" in exported and "tenon_device" in structs
    described = (tmp_path / abi.TYPES).read_text()
    assert [name for name in exported if f"<var-decl name='to_{name}'" not in described] == []
    assert [name for name in structs if f"<class-decl name='{name}' size" not in described] == []
