"""As much of the package `tenon` as the kernel tests use, carried out by server.cpp."""

import itertools
import os
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np

import tenon
from tenon import _sub_byte
from tenon._options import option_texts
from tenon._tensors import DTYPE_CODES, DTYPES, dtype_name

SIZE_BYTES = 8


def join(items: Sequence) -> bytes:
    """Bytes, texts, numbers and further lists, as the server reads them."""
    parts = []
    for item in items:
        if isinstance(item, list | tuple):
            item = join(item)
        elif not isinstance(item, bytes):
            item = os.fsencode(str(item))
        parts += [len(item).to_bytes(SIZE_BYTES, "little"), item]
    return b"".join(parts)


def split(joined: bytes) -> list[bytes]:
    items = []
    end = 0
    while end < len(joined):
        start = end + SIZE_BYTES
        end = start + int.from_bytes(joined[end:start], "little")
        items.append(joined[start:end])
    return items


def texts(joined: bytes) -> tuple[str, ...]:
    return tuple(map(os.fsdecode, split(joined)))


def option_pairs(options: Mapping) -> list[tuple[str, str]]:
    pairs = ((key, text) for key, value in options.items() for text in option_texts(key, value))
    return [(key.replace("_", "-"), text) for key, text in pairs]


class Server:
    """The emulated process. One that dies fails a test, and is started again for the next."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._process: subprocess.Popen | None = None
        self._environment: list | None = None
        self._names = itertools.count()
        self._unused: list[int] = []

    def name_for(self, owner: object) -> int:
        """For a model or session, which the server releases some time after `owner` ends."""
        name = next(self._names)
        weakref.finalize(owner, self._unused.append, name)
        return name

    def call(self, *request) -> list[bytes]:
        if self._process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._process = subprocess.Popen(self._command, **pipes)
            self._environment = None
        # Tests overrule the kernels' choices through these.
        environment = [pair for pair in os.environ.items() if pair[0].startswith("TENON_")]
        if environment != self._environment:
            self._exchange(["environment", environment])
            self._environment = environment
        while self._unused:
            self._exchange(["release", self._unused.pop()])
        return self._exchange(request)

    def stop(self) -> int:
        """Returns its exit status."""
        process, self._process = self._process, None
        if process is None:
            return 0
        process.communicate()
        return process.returncode

    def _exchange(self, request: Sequence) -> list[bytes]:
        self._process.stdin.write(join([request]))
        self._process.stdin.flush()
        size = self._process.stdout.read(SIZE_BYTES)
        if not size:
            raise RuntimeError(f"the emulated process ended with status {self.stop()}")
        status, *results = split(self._process.stdout.read(int.from_bytes(size, "little")))
        if int(status) != tenon.Status.OK:
            raise tenon.Error(int(status), os.fsdecode(results[0]))
        return results

    def plugins(self) -> tenon.PluginReport:
        backends = (tenon.Backend(*texts(each), kernels=()) for each in self.call("backends"))
        return tenon.PluginReport(folders=(), backends=tuple(backends), skipped=())

    def convert(self, source, target, *, prepare=False, **options) -> None:
        self.call("convert", source, target, option_pairs(options), "prepare" if prepare else "")


def parse_step(joined: bytes) -> tenon.Step:
    *names, dtype, at_resize, depth, algorithm, shape, _, _, _ = texts(joined)
    inputs, outputs, refusals = split(joined)[-3:]
    return tenon.Step(
        *names,
        dtype=dtype_name(int(dtype)),
        at_resize=at_resize != "0",
        depth=int(depth),
        algorithm=algorithm,
        shape=shape,
        inputs=texts(inputs),
        outputs=texts(outputs),
        refusals=tuple(tenon.Refusal(*texts(each)) for each in split(refusals)),
    )


class Model:
    def __init__(self, server: Server, source, **options) -> None:
        self.server = server
        self.name = server.name_for(self)
        kind = "bytes" if isinstance(source, bytes) else "path"
        names = server.call("load", self.name, kind, source, option_pairs(options))
        self.inputs = tuple(SimpleNamespace(name=os.fsdecode(name)) for name in names)

    def steps(self) -> list[tenon.Step]:
        return list(map(parse_step, self.server.call("steps", self.name)))


def describe_tensor(value) -> list:
    array = np.asarray(value)
    packed = _sub_byte.pack(array) if array.dtype in _sub_byte.BITS else array
    return [DTYPE_CODES[array.dtype], array.shape, packed.tobytes()]


def parse_tensor(joined: bytes) -> np.ndarray:
    code, dims, elements = split(joined)
    array = np.zeros([int(dim) for dim in split(dims)], DTYPES[int(code)])
    array.reshape(-1).view(np.uint8)[: len(elements)] = np.frombuffer(elements, np.uint8)
    return _sub_byte.unpack(array) if array.dtype in _sub_byte.BITS else array


class Session:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.name = model.server.name_for(self)
        model.server.call("session", self.name, model.name)

    def run(self, inputs: Mapping[str, np.ndarray] | None = None) -> list[np.ndarray]:
        described = [[name, *describe_tensor(value)] for name, value in (inputs or {}).items()]
        return list(map(parse_tensor, self.model.server.call("run", self.name, described)))
