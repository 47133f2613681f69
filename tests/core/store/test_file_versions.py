"""The schema still reads version 1, and a later Tenon can add to it."""

import shutil
import subprocess
from pathlib import Path

import numpy as np

import tenon
from support.graphs import assert_close
from support.programs import CHECKOUT, write
from support.tenon_files import SCHEMAS, VERSION_AT, edit_section, overwrite

FIRST = Path(__file__).with_name("version_1.fbs")
TODAY = CHECKOUT / SCHEMAS["graph"]


def conforms(schema: Path) -> bool:
    command = ["flatc", "--conform", FIRST, schema]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def test_every_field_of_version_1_keeps_its_place_type_and_default(tmp_path):
    assert conforms(TODAY)
    moved = TODAY.read_text().replace("  scale: float;", "  unit: string; scale: float;")
    assert not conforms(write(tmp_path / "moved.fbs", moved.encode()))


def test_what_a_later_writer_adds_is_passed_over(tmp_path, monkeypatch):
    path = shutil.copyfile(FIRST.with_suffix(".tenon"), tmp_path / "model.tenon")
    inputs = {"x": np.ones((3, 2), np.float32), "trips": np.array(2), "flip": np.array(True)}
    expected = tenon.Session(tenon.Model(path)).run(inputs)
    grown = TODAY.read_text().replace("is_simplified: bool;", "is_simplified: bool; note: string;")
    monkeypatch.setitem(SCHEMAS, "graph", write(tmp_path / "graph.fbs", grown.encode()))
    edit_section(path, "graph", lambda model: model.update(note="of a later release"))
    for spare in (VERSION_AT + 4, 72, 124):
        overwrite(path, spare, b"\xff" * 4)
    assert_close(tenon.Session(tenon.Model(path)).run(inputs), expected)
