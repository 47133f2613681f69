"""Writes docs/operators.md from what the built library imports and what its backends register.

Run it from the repository's root: PYTHONPATH=host/python python scripts/operators_page.py
"""

import json
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import onnx
import onnx.defs
import onnx.parser
from onnx import helper

import tenon

PAGE = Path(__file__).parents[1] / "docs" / "operators.md"
BACKENDS = ("reference", "cpu", "bolt", "opencl", "cuda")
BACKEND_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
REFUSED_TESTS = PAGE.parents[1] / "tests" / "core" / "import" / "refused_cases.txt"

# For the ops of which ONNX's tests have no single node with tensors in and out.
EXAMPLES = {
    "GlobalLpPool": "y = GlobalLpPool(x)",
    "MaxRoiPool": "y = MaxRoiPool<pooled_shape = [2, 2]>(x, matrix)",
    "Multinomial": "y = Multinomial(matrix)",
    "RandomNormal": "y = RandomNormal<shape = [2]>()",
    "RandomNormalLike": "y = RandomNormalLike(x)",
    "RandomUniform": "y = RandomUniform<shape = [2]>()",
    "RandomUniformLike": "y = RandomUniformLike(x)",
}
CONTROL = re.compile("If|Loop|Scan|.*Sequence(?<!ReverseSequence).*|Optional.*")

INTRODUCTION = """\
# Operators

<!-- Written by scripts/operators_page.py. A test keeps it current. -->

Tenon imports {supported} of the {total} ops in ONNX's standard domain, from opset 7 to {newest},
each with the meaning that it has in the model's opset. Older opsets load too, but for the first
versions of Cast, LpPool, Pad, Tile and Upsample.

| subject | support |
|---|---|
| dtypes | bool, signed and unsigned integers of 8 to 64 bits, float16, bfloat16, float32, float64 |
| narrow dtypes | integers of 2 and 4 bits, float4, the float8 kinds: see [below](#narrow-dtypes) |
| refused dtypes | strings, complex numbers |
| sequences and optionals | inside a graph; the model's own inputs and outputs are tensors |
| model-local functions | inlined, with attribute references, defaults and overloads |
| external data | any size, in [the model's folder](limits.md#what-is-checked) or below it |
| initialisers that are also inputs | constants, which cannot be fed |
| declared shapes | believed for inputs alone, where two dimensions of one name may differ |
| other domains | ops that plugins define, as `domain::Name`; not `ai.onnx.ml` or training |

Refused ops: {refused}.

A model with unsupported ops fails to load with a list of them all.

SplitToSequence departs from the specification in one case: a constant scalar `split` of 1 with
`keepdims` 0 drops the axis, as in ONNX Runtime, because PyTorch exports `unbind` that way.

## Narrow dtypes

Constants, inputs and outputs may be narrow. Cast, CastLike, QuantizeLinear and DequantizeLinear
convert them, Identity, Shape and Size take them, and every other op refuses them. A Cast from a
float to a narrow integer rounds to nearest and wraps. Conversions that are left after loading run
on `reference`, whatever the table below says.

## ONNX Runtime's own ops

These ops of the domain `com.microsoft` are lowered as they are imported, unless a plugin defines
one of the same name.

| ops | refused |
|---|---|
| Attention | `do_rotary`, `past_present_share_buffer`, masks of rank 4 |
| MultiHeadAttention | a shared buffer, `cache_indirection`, the output `qk` |
| GroupQueryAttention | quantised caches, `head_sink`, `smooth_softmax`, `qk_output` |
| RotaryEmbedding | `is_packed_batching`, `scale` |
| SkipLayerNormalization, SkipSimplifiedLayerNormalization | the outputs for training |
| SimplifiedLayerNormalization, EmbedLayerNormalization | the output for training |
| MatMulNBits | `g_idx`; widths other than 2, 4 and 8 bits; weights that are no constant |
| GatherBlockQuantized | |
| Gelu, BiasGelu, FastGelu, QuickGelu, FusedMatMul | |

## Checks

`scripts/test` runs ONNX's backend tests at rtol 1e-3 and atol 1e-5: on `reference`, with the
default options, and with all inputs but the first as constants. Of the {cases} node tests of onnx
{version}, {passing} pass (those that draw random numbers are checked for dtype and shape alone).
The others are refused for a type, op or domain named above, and
[refused_cases.txt](../tests/core/import/refused_cases.txt) lists them.

`scripts/bench zoo` compares Tenon with ONNX Runtime on BERT, GPT-2, ViT, Whisper and DETR from both
of PyTorch's exporters, on SSDLite with its post-processing (random weights, TorchScript exporter)
and on a published Piper voice, each at several input shapes. The norm of the difference must be
within 1e-4 of the output's norm. It keeps 3.3 GB of models under `~/.cache/tenon/models`.

## Ops by backend

"Runs as" lists the kernels that the op needs in ONNX's tests; [op-set.md](op-set.md) describes
them. Where it says "control", the core runs the op, and any backend can run the nodes inside it.
"No kernel" means that at those tests' fixed shapes nothing is left to do after loading.

| mark | the backend registers |
|---|---|
| own | a kernel for the op by name |
| yes | a kernel for all that the op runs as |
| part | a kernel for some of that; the rest goes to the next backend |

A kernel may still decline a node, for its dtype or its attributes. `tenon explain` gives the
reason, and `tenon plugins` lists each kernel's dtype and format.

"""

Table = dict[str, dict[str, str]]


def standard_ops() -> list[str]:
    schemas = onnx.defs.get_all_schemas_with_history()
    return sorted({schema.name for schema in schemas if not schema.domain})


def is_imported(op: str) -> bool:
    """Unknown ops are reported before anything else is wrong with a model."""
    graph = helper.make_graph([helper.make_node(op, [], ["y"])], "probe", [], [])
    try:
        tenon.Model(helper.make_model(graph).SerializeToString())
    except tenon.Error as error:
        return "unsupported op" not in str(error)
    return True


def examples() -> Iterator[tuple[str, bytes]]:
    for path in sorted(BACKEND_TESTS.glob("*/model.onnx")):
        nodes = [node for node in onnx.load(path).graph.node if node.op_type != "Constant"]
        if len(nodes) == 1 and not path.parent.name.endswith("_expanded"):
            yield nodes[0].op_type, path.read_bytes()
    for op, node in EXAMPLES.items():
        graph = f"example (float[1, 2, 4, 4] x, float[3, 5] matrix) => (float y) {{ {node} }}"
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 22]> {graph}')
        yield op, model.SerializeToString()


def lowerings() -> dict[str, set[str]]:
    """The ops of the steps that each op becomes, shape arithmetic aside."""
    found: dict[str, set[str]] = defaultdict(set)
    registered = registered_ops()["reference"] - {"Widen", "Narrow"}
    for op, example in examples():
        try:
            model = tenon.Model(example, backends="reference", strict=True, simplify=False)
        except tenon.Error as error:
            if error.status != tenon.Status.UNSUPPORTED:
                raise
            continue
        found[op] |= {step.op for step in model.steps() if not step.at_resize} & registered
    return found


def registered_ops() -> dict[str, set[str]]:
    """With the tests' stub driver, cuda is listed on a machine that has no GPU."""
    build = tenon.library_path().parents[1]
    paths = [str(build / "test-plugins" / "stub-driver"), os.environ.get("LD_LIBRARY_PATH")]
    report = subprocess.check_output(
        [build / "bin" / "tenon", "plugins", "--json"],
        env={**os.environ, "LD_LIBRARY_PATH": ":".join(filter(None, paths))},
    )
    return {
        backend["name"]: {kernel["op"] for kernel in backend["kernels"]}
        for backend in json.loads(report)["backends"]
    }


def mark(op: str, needed: set[str], registered: set[str]) -> str:
    if op in registered:
        return "own"
    if not needed & registered:
        return ""
    return "yes" if needed <= registered else "part"


def read_table(page: str) -> Table:
    rows = [line[1:-1].split("|") for line in page[page.find("| op |") :].splitlines()]
    cells = [[cell.strip() for cell in row] for row in rows]
    return {row[0]: dict(zip(cells[0], row, strict=True)) for row in cells[2:]}


def table_lines(ops: list[str], old: Table) -> list[str]:
    """The column of a backend that is not built here stays as it is."""
    registered = registered_ops()
    known = next(iter(old.values()), {})
    columns = [name for name in BACKENDS if name in registered or name in known]
    found = lowerings()
    lines = [f"| op | runs as | {' | '.join(columns)} |", "|---" * (len(columns) + 2) + "|"]
    for op in ops:
        is_control = CONTROL.fullmatch(op)
        needed = set() if is_control else found[op]
        way = "control" if is_control else ", ".join(sorted(needed)) or "no kernel"
        marks = [
            mark(op, needed, registered[name])
            if name in registered
            else old.get(op, {}).get(name, "")
            for name in columns
        ]
        lines.append(f"| {op} | {way} | {' | '.join(marks)} |")
    return lines


def render() -> str:
    ops = standard_ops()
    imported = [op for op in ops if is_imported(op)]
    cases = {folder.name.removeprefix("test_") for folder in BACKEND_TESTS.iterdir()}
    introduction = INTRODUCTION.format(
        cases=len(cases),
        passing=len(cases - set(REFUSED_TESTS.read_text().splitlines())),
        version=onnx.__version__,
        supported=len(imported),
        total=len(ops),
        newest=onnx.defs.onnx_opset_version(),
        refused=", ".join(op for op in ops if op not in imported),
    )
    old = read_table(PAGE.read_text()) if PAGE.exists() else {}
    return introduction + "\n".join(table_lines(imported, old)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
