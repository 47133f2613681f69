"""Lists what the public headers promise and abidiff does not see."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from compatibility.abi import compile_headers, include_lines

# These rise from release to release.
COUNTERS = re.compile(r"TENON_(ABI_MINOR|VERSION\w*)")
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"}
SCOPES = {"NamespaceDecl", "CXXRecordDecl", "EnumDecl"}
TEMPLATES = {"ClassTemplateDecl", "FunctionTemplateDecl"}
PLAIN_NAMES = {
    "ConceptDecl",
    "EnumConstantDecl",
    "FieldDecl",
    "TypeAliasDecl",
    "TypeAliasTemplateDecl",
    "UsingDecl",
    "VarDecl",
    "VarTemplateDecl",
}


def constants(include: Path) -> Iterator[str]:
    """The C headers' macros and enumerators."""
    text = compile_headers(include, "-E", "-P", "-dD")
    pairs = re.findall(r"^#define (TENON_\w+(?:\(.*?\))?) (.+)$", text, re.M)
    for body in re.findall(r"\benum\b[\w ]*\{(.*?)\}", text, re.S):
        for name, value in re.findall(r"\b(TENON_\w+)(?: = ([^,\n]+))?", body):
            assert value, f"{name} must state its value, so that a release can keep it"
            pairs.append((name, value))
    yield from (f"c {name} = {text.strip()}" for name, text in pairs if not COUNTERS.match(name))


def _public_members(scope: dict) -> Iterator[dict]:
    is_public = scope.get("tagUsed") != "class"
    for member in scope.get("inner", []):
        if member.get("kind") == "AccessSpecDecl":
            is_public = member["access"] == "public"
        elif is_public:
            yield member


def _declared(declaration: dict, scope: str) -> Iterator[str]:
    """A function has a line for each count of arguments that it takes."""
    kind, inner = declaration.get("kind"), declaration.get("inner", [])
    own_name = declaration.get("name", "").rpartition("::")[2]
    # A member that is defined outside its class is listed where it is declared.
    is_elsewhere = "parentDeclContextId" in declaration
    is_unusable = declaration.get("isImplicit") or declaration.get("explicitlyDeleted")
    if is_elsewhere or is_unusable or own_name == "detail":
        return
    name = scope if declaration.get("isInline") or not own_name else f"{scope}::{own_name}"
    if kind in TEMPLATES:
        pattern = next(each for each in inner if each["kind"] in FUNCTIONS | SCOPES)
        yield from _declared(pattern, scope)
    elif kind in FUNCTIONS:
        parameters = [each for each in inner if each["kind"] == "ParmVarDecl"]
        required = sum("init" not in each for each in parameters)
        yield from (f"{name} takes {count}" for count in range(required, len(parameters) + 1))
    elif kind in SCOPES | PLAIN_NAMES:
        yield name
        for member in _public_members(declaration) if kind in SCOPES else ():
            yield from _declared(member, name)


def cpp_names(include: Path) -> Iterator[str]:
    """What is public in the namespace tenon and outside `detail`, from clang's syntax tree."""
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=tenon::"]
    command = ["clang++-19", "-std=c++20", "-I", include, *dump, "-x", "c++", "-"]
    trees = subprocess.check_output(command, input=include_lines(include, "*.hpp"), text=True)
    for tree in json.loads("[" + trees.replace("\n}\n{", "},{") + "]"):
        yield from _declared(tree, "c++ tenon")
