"""Writes files for the fuzzers to start from: python -m fuzz.seeds FOLDER [--harvest]

They are ONNX's node cases, the TFLite cases, random graphs, the hostile models, and .tenon files
made from those. With --harvest, so is the first model that each test of the ops, passes and CPU
kernels would run.
"""

import argparse
import contextlib
import hashlib
import io
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import tenon
from fuzz.hostile import HOSTILE
from support import random_graphs, tflite
from support.node_cases import NODE_CASES
from support.programs import CHECKOUT, write
from support.tflite_cases import CASES
from support.tflite_programs import PROGRAMS

# Corner cases that are kept outside the repository, if there are any.
CORNERS = CHECKOUT.parent / "shared" / "cases" / "corners"
MOST_BYTES = 24 << 10
HARVESTED = [
    "core/ops",
    "core/passes",
    "core/runtime",
    "plugins/bolt",
    "plugins/common",
    "plugins/cpu",
]
# The key of field 1000, which targets.hpp describes.
FEED_KEY = b"\xc2\x3e"


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def with_feeds(model: bytes, feeds: Mapping[str, np.ndarray]) -> bytes:
    """The model, and after it the inputs that the "onnx" target is to give it."""
    for name, array in feeds.items():
        tensor = numpy_helper.from_array(np.asarray(array), name).SerializeToString()
        model += FEED_KEY + varint(len(tensor)) + tensor
    return model


def node_cases() -> Iterator[bytes]:
    for folder in sorted([*NODE_CASES.iterdir(), *CORNERS.glob("*/")]):
        files = [folder / "model.onnx", *sorted(folder.glob("test_data_set_0/input_*.pb"))]
        if sum(file.stat().st_size for file in files) > MOST_BYTES:
            continue
        inputs = onnx.load(files[0]).graph.input
        if not all(each.type.tensor_type.elem_type not in (0, 8) for each in inputs):
            continue
        tensors = (numpy_helper.to_array(onnx.load_tensor(file)) for file in files[1:])
        feeds = {each.name: array for each, array in zip(inputs, tensors, strict=False)}
        yield with_feeds(files[0].read_bytes(), feeds)


def random_cases(count: int) -> Iterator[bytes]:
    for flavour in random_graphs.FLAVOURS:
        for case in (random_graphs.generate(flavour, seed) for seed in range(count)):
            yield with_feeds(case.model, case.feeds[0])


def tflite_cases() -> Iterator[bytes]:
    yield from (bytes(tflite.single_op(each.name, *each.inputs, **each.keywords)) for each in CASES)
    yield from (bytes(build()) for build, _ in PROGRAMS.values())


def harvest() -> list[bytes]:
    """Runs the tests with a stand-in for Tenon, which ends each where it would have run."""
    found: dict[str, list[bytes]] = {}

    class Recorder:
        def __init__(self, source, **_) -> None:
            self.source = source.source if isinstance(source, Recorder) else source

        def run(self, inputs=None) -> None:
            if isinstance(self.source, bytes):
                found.setdefault(test[0], []).append(with_feeds(self.source, inputs or {}))
            pytest.skip()

        def __getattr__(self, _):
            self.run()

    class Plugin:
        def pytest_runtest_setup(self, item) -> None:
            test[0] = item.nodeid.partition("[")[0]

    test = [""]
    folders = [CHECKOUT / "tests" / folder for folder in HARVESTED]
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()):
        patch.setattr(tenon, "Model", Recorder)
        patch.setattr(tenon, "Session", Recorder)
        pytest.main([*map(str, folders), "--tb=no", "--assert=plain"], [Plugin()])
    # The cases of one test function are much alike.
    small = ([file for file in files if len(file) <= MOST_BYTES] for files in found.values())
    return [file for files in small for file in sorted(files, key=zlib.crc32)[:8]]


def converted(models: list[bytes]) -> Iterator[bytes]:
    """Every other one is prepared."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "model.tenon")
        for index, model in enumerate(models):
            with contextlib.suppress(tenon.Error):
                source = write(Path(folder, "model"), model)
                tenon.convert(source, target, prepare=index % 2 == 0, threads=1, max_memory="64M")
                yield target.read_bytes()


def arrays() -> Iterator[bytes]:
    for dtype in ("<f4", ">f8", "<f2", "<i8", ">u2", "|b1"):
        for shape, order in [((), "C"), ((2, 3), "C"), ((2, 1, 3), "F")]:
            file = io.BytesIO()
            np.save(file, np.ones(shape, dtype, order))
            yield file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--harvest", action="store_true")
    arguments = parser.parse_args()
    seeds = {"onnx": [*random_cases(25)], "tflite": [*tflite_cases()], "npy": [*arrays()]}
    seeds["onnx"] += [with_feeds(case.model(), case.inputs) for case in HOSTILE.values()]
    seeds["onnx"] += [*node_cases(), *(harvest() if arguments.harvest else [])]
    seeds["tenon"] = [*converted([*seeds["onnx"][::5], *seeds["tflite"][::5]])]
    seeds["cache"] = [b"the mutator starts from a cache of this build"]
    for target, files in seeds.items():
        for file in (file for file in files if len(file) <= MOST_BYTES):
            write(arguments.folder / target / hashlib.sha1(file).hexdigest(), file)


if __name__ == "__main__":
    main()
