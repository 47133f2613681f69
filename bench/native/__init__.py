"""Compiles and loads one of the benchmark's own C files."""

import ctypes
import subprocess
import tempfile
from pathlib import Path


def compiled(name: str, *flags: str) -> ctypes.CDLL:
    source = Path(__file__).with_name(name)
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/{source.stem}.so"
        subprocess.run(["cc", "-O3", "-shared", "-fPIC", *flags, source, "-o", library], check=True)
        return ctypes.CDLL(library)
