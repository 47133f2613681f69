"""Converts models, and takes .tenon files apart as docs/tenon-file.md lays them out."""

import json
import re
import struct
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xxhash

import tenon
from support.programs import CHECKOUT, write

SCHEMAS = {"graph": "core/import/tenon/graph.fbs", "prepared": "core/store/file/prepared.fbs"}
VERSION_AT = 8
EXTENT = struct.Struct("<3Q")
EXTENT_AT = {"graph": 16, "prepared": 40}
ALIGNMENT = 64


def convert(model: bytes, folder: Path, **options) -> Path:
    target = folder / "model.tenon"
    tenon.convert(write(folder / "model.onnx", model), target, **options)
    return target


class Loaded:
    """A model, and what was logged while it loaded and ran."""

    def __init__(self, source: Path | bytes, **options) -> None:
        self.lines: list[tuple[tenon.LogLevel, str]] = []
        lines = self.lines
        self.model = tenon.Model(source, log=lambda *line: lines.append(line), **options)

    def run(self, inputs) -> list[np.ndarray]:
        return tenon.Session(self.model).run(inputs)

    @property
    def log(self) -> str:
        return "\n".join(text for _, text in self.lines)

    @property
    def warnings(self) -> list[str]:
        return [text for level, text in self.lines if level == tenon.LogLevel.WARNING]


def packed_counts(log: str) -> tuple[int, int]:
    """How many packed weights came from the file, and how many the kernels asked for."""
    [(found, wanted)] = re.findall(r"(\d+) of (\d+) packed weights come from the file", log)
    return int(found), int(wanted)


def overwrite(path: Path, offset: int, content: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def section_extent(path: Path, name: str) -> tuple[int, int]:
    with path.open("rb") as file:
        file.seek(EXTENT_AT[name])
        return EXTENT.unpack(file.read(EXTENT.size))[:2]


def section_bytes(path: Path, name: str) -> bytes:
    offset, size = section_extent(path, name)
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)


def replace_section_bytes(path: Path, name: str, content: bytes) -> None:
    """Appends them with the right checksum, so that only the later checks can object."""
    offset = -(-path.stat().st_size // ALIGNMENT) * ALIGNMENT
    overwrite(path, offset, content)
    extent = EXTENT.pack(offset, len(content), xxhash.xxh3_64_intdigest(content))
    overwrite(path, EXTENT_AT[name], extent)


def _flatc(name: str, content: bytes, to_json: bool) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "section.bin"), Path(folder, "section.json")
        flags, marker = ["--json", "--defaults-json"], ["--"]
        if not to_json:
            given, made, flags, marker = made, given, ["--binary"], []
        schema = CHECKOUT / SCHEMAS[name]
        command = ["flatc", *flags, "--strict-json", "-o", folder, schema, *marker]
        subprocess.run([*command, write(given, content)], check=True)
        return made.read_bytes()


def section(path: Path, name: str = "graph") -> dict:
    return json.loads(_flatc(name, section_bytes(path, name), to_json=True))


def edit_section(path: Path, name: str, edit: Callable[[dict], object]) -> None:
    tables = section(path, name)
    edit(tables)
    replace_section_bytes(path, name, _flatc(name, json.dumps(tables).encode(), to_json=False))


def named(tables: list[dict], name: str) -> dict:
    [found] = (table for table in tables if table["name"] == name)
    return found
