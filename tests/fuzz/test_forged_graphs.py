"""A .tenon file can spell nodes that no importer makes. Their ops' rules refuse them."""

import numpy as np
import pytest

import tenon
from support.graphs import make_model, node
from support.tenon_files import convert, edit_section

INPUT, BITCAST = 0, 17
UINT8, BOOL = 2, 9


def instruction(opcode: int, dtype: int, first: int) -> dict:
    arguments = {"first": first, "second": -1, "third": -1}
    return {"opcode": opcode, "dtype": dtype, "immediate": 0, **arguments}


BYTE_AS_BOOL = [instruction(INPUT, UINT8, -1), instruction(BITCAST, BOOL, 0)]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"op": "Unwrap"}, "input 0 must be an optional"),
        ({"op": "IsPresent"}, "input 0 must be an optional"),
        ({"op": "Misfit"}, "the unsupported op Misfit"),
        ({"op": "Elementwise", "expression": BYTE_AS_BOOL}, "instruction 1 do not fit"),
    ],
)
def test_a_forged_node(tmp_path, fields, words):
    path = convert(make_model([node("BitwiseNot", "x")], {"x": np.ones(2, np.uint8)}), tmp_path)
    edit_section(path, "graph", lambda model: model["graph"]["nodes"][0].update(fields))
    with pytest.raises(tenon.Error, match=words):
        tenon.Model(path)
