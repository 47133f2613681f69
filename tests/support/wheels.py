"""Builds the wheel from the objects that the build left in ccache, and environments for it."""

import re
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from support.programs import BUILD, CHECKOUT

# All that shapes a compiler's command line, and so a key of ccache.
SHARED_SETTING = re.compile(
    r"^(CMAKE_(?:C|CXX)_(?:COMPILER|COMPILER_LAUNCHER|FLAGS)|CMAKE_COMPILE_WARNING_AS_ERROR)"
    r":\w+=(.+)$",
    re.MULTILINE,
)


def settings_of_the_build() -> list[str]:
    """The options that make pip compile as the build under test did."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    if "CMAKE_BUILD_TYPE:STRING=Release" not in cache:
        pytest.skip("a wheel is a release build, and this build is none")
    return [f"-Ccmake.define.{key}={value}" for key, value in SHARED_SETTING.findall(cache)]


def build_wheel(folder: Path) -> Path:
    script = CHECKOUT / "scripts" / "build_wheel.py"
    subprocess.run([sys.executable, script, folder, *settings_of_the_build()], check=True)
    [wheel] = folder.glob("*.whl")
    return wheel


def make_environment(folder: Path) -> Path:
    """A virtual environment that has the tests' own packages from PyPI, and no Tenon."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder
