"""Builds the wheel with this environment's tools, and has auditwheel check it and give it its tag.

Usage: python scripts/build_wheel.py FOLDER [OPTION OF `pip wheel`]...
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def run_module(*arguments: str | Path) -> None:
    # auditwheel looks for patchelf on PATH.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run([sys.executable, "-m", *arguments], check=True, env={**os.environ, "PATH": path})


def main(folder: str, *options: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        offline = ("--no-deps", "--no-build-isolation", "--disable-pip-version-check")
        run_module("pip", "wheel", CHECKOUT, *offline, "--wheel-dir", scratch, *options)
        [wheel] = Path(scratch).glob("*.whl")
        # The OpenCL loader comes with a machine's driver. Without it, that one plugin is skipped.
        run_module("auditwheel", "repair", wheel, "--exclude", "libOpenCL.so.1", "-w", folder)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
