"""A .tenon file that is cut, damaged or made by hand is refused with its cause."""

import random as dice
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

import tenon
from support.tenon_files import (
    EXTENT_AT,
    VERSION_AT,
    edit_section,
    named,
    overwrite,
    replace_section_bytes,
    section_bytes,
    section_extent,
)

SAMPLE = Path(__file__).with_name("version_1.tenon")
INPUTS = {"x": np.ones((3, 2), np.float32), "trips": np.array(2), "flip": np.array(True)}
INT4, BOOL = 22, 9


@pytest.fixture
def path(tmp_path) -> Path:
    return shutil.copyfile(SAMPLE, tmp_path / "model.tenon")


def refusal(path: Path) -> tenon.Error:
    """The same by path and from bytes."""
    errors = []
    for source in (path, path.read_bytes()):
        with pytest.raises(tenon.Error) as caught:
            tenon.Model(source)
        errors.append(caught.value)
    assert str(errors[0]).replace(str(path), "the model") == str(errors[1])
    status = tenon.Status
    assert errors[0].status in (status.INVALID_MODEL, status.UNSUPPORTED, status.LIMIT)
    return errors[0]


def test_a_newer_version_is_refused_with_both_numbers(path):
    overwrite(path, VERSION_AT, struct.pack("<I", 7))
    error = refusal(path)
    assert error.status == tenon.Status.UNSUPPORTED
    assert "of version 7, and this Tenon reads up to version 1" in str(error)


@pytest.mark.parametrize("size", [8, 12, 71, 72, 200, -1])
def test_a_cut_file(path, size):
    path.write_bytes(path.read_bytes()[:size])
    assert "truncated" in str(refusal(path))


def test_a_changed_graph_fails_its_checksum(path):
    offset, size = section_extent(path, "graph")
    overwrite(path, offset + size // 2, b"\xa5\x5a")
    assert "checksum" in str(refusal(path))


@pytest.mark.parametrize(("offset", "size"), [(2**64 - 64, 128), (64, 0), (64, 2**40), (65, 64)])
def test_an_impossible_section(path, offset, size):
    overwrite(path, EXTENT_AT["graph"], struct.pack("<2Q", offset, size))
    assert "damaged" in str(refusal(path))


def op(tables: dict, name: str) -> dict:
    return next(each for each in tables["graph"]["nodes"] if each["op"] == name)


def weight(tables: dict) -> dict:
    return named(tables["values"], "w")["tensor"]


def body(tables: dict) -> dict:
    return op(tables, "Loop")["bodies"][0]


def as_expression(tables: dict, *instructions: tuple) -> None:
    keys = ("opcode", "dtype", "first", "second", "third", "immediate")
    spelled = [dict(zip(keys, each, strict=True)) for each in instructions]
    op(tables, "Softplus").update(op="Elementwise", expression=spelled)


def read_from_body(tables: dict) -> None:
    tables["graph"]["outputs"][0] = body(tables)["outputs"][1]


def carry_a_sequence(tables: dict) -> None:
    """The body's Add is checked with a tensor, but would be given a sequence."""
    loop = op(tables, "Loop")
    tables["values"].append({"name": "list"})
    made = [len(tables["values"]) - 1]
    maker = {"op": "SequenceConstruct", "name": "", "sources": "", "outputs": made}
    nodes = tables["graph"]["nodes"]
    nodes.insert(nodes.index(loop), maker | {"inputs": loop["inputs"][2:]})
    loop["inputs"][2:] = made
    body(tables)["outputs"][1] = body(tables)["inputs"][2]


READ_X = (0, 1, -1, -1, -1, 0)
EDITS = [
    ("are needed from byte", lambda t: weight(t).update(offset=2**64 - 64)),
    ("are needed from byte", lambda t: weight(t).update(dims=[2, 2**20])),
    ("no multiple of 64", lambda t: weight(t).update(offset=130)),
    ("negative dimension", lambda t: weight(t).update(dims=[2, -2])),
    ("too large", lambda t: weight(t).update(dims=[2**32, 2**32])),
    ("17 axes", lambda t: weight(t).update(dims=[1] * 17)),
    ("type number 8", lambda t: weight(t).update(dtype=8)),
    ("neither 0 nor 1", lambda t: weight(t).update(dtype=BOOL)),
    ("MatMul", lambda t: weight(t).update(dims=[1, 2])),
    ("int4", lambda t: weight(t).update(dtype=INT4)),
    ("input 0 is int4", lambda t: named(t["values"], "x")["type"].update(dtype=INT4)),
    ("has no type", lambda t: named(t["values"], "x").pop("type")),
    ("is no tensor", lambda t: named(t["values"], "x").update(type={"dtype": 1, "container": 1})),
    ("there is no value 999", lambda t: op(t, "MatMul").update(inputs=[0, 999])),
    ("there is no value -1", lambda t: body(t).update(outputs=[-1, -1])),
    ("input 1 is missing", lambda t: op(t, "MatMul").update(inputs=[0, -1])),
    ("where it is not made", lambda t: t["graph"]["nodes"].reverse()),
    ("where it is not made", read_from_body),
    ("made twice", lambda t: op(t, "MatMul").update(outputs=[0])),
    ("Teleport, which needs a newer Tenon", lambda t: op(t, "MatMul").update(op="Teleport")),
    ("cannot be in a file", lambda t: op(t, "MatMul").update(op="Subgraph")),
    ("cannot be in a file", lambda t: op(t, "Loop").update(op="Scan")),
    ("cannot have a body", lambda t: op(t, "Loop").update(op="Sum")),
    ("needs a body", lambda t: op(t, "Loop").pop("bodies")),
    ("not made for these inputs", carry_a_sequence),
    ("one kind of value", lambda t: op(t, "MatMul").update(attributes=[{"name": "a"}])),
    ("not understood", lambda t: op(t, "MatMul").update(attributes=[{"name": "a", "reals": []}])),
    ("expression is empty", as_expression),
    ("does not come before", lambda t: as_expression(t, READ_X, (18, 1, 5, -1, -1, 0))),
    ("too many arguments", lambda t: as_expression(t, READ_X, (18, 1, 0, 99, -1, 0))),
    ("is absent", lambda t: as_expression(t, (0, 1, -1, -1, -1, 4))),
    ("names 2 inputs but has 3", lambda t: t["inputs"].pop()),
    ("declared twice", lambda t: t["inputs"][1].update(name="x")),
    ("which must be", lambda t: t["inputs"][0].update(hint=[1, 5])),
    ("more axes than it has", lambda t: t["inputs"][0].update(declared=[1, 2, 3])),
    ("no outputs", lambda t: t["graph"].update(outputs=[])),
]


@pytest.mark.parametrize(("cause", "edit"), EDITS, ids=[cause for cause, _ in EDITS])
def test_a_graph_that_breaks_a_rule(path, cause, edit):
    edit_section(path, "graph", edit)
    assert cause in str(refusal(path))


def test_an_expression_is_read_and_written(path):
    expected = tenon.Session(tenon.Model(path)).run(INPUTS)
    edit_section(path, "graph", lambda t: as_expression(t, READ_X, (43, 1, 0, -1, -1, 0)))
    tenon.convert(path, path)
    np.testing.assert_allclose(tenon.Session(tenon.Model(path)).run(INPUTS)[0], expected[0], 1e-6)


def runs(path: Path) -> bool:
    try:
        tenon.Session(tenon.Model(path, threads=1)).run(INPUTS)
    except tenon.Error as error:
        assert error.status != tenon.Status.INTERNAL, error
        return False
    return True


def test_any_changed_byte_behind_a_right_checksum_is_survived(path):
    original = section_bytes(path, "graph")
    chance = dice.Random(0)
    verdicts = []
    for _ in range(600):
        changed = bytearray(original)
        changed[chance.randrange(len(changed))] = chance.choice([0, 1, 2, 4, 9, 128, 255])
        replace_section_bytes(path, "graph", bytes(changed))
        verdicts.append(runs(path))
    assert 50 < sum(verdicts) < 550
