"""The package as pip installs it: from a wheel, from a git URL, and on a Ray cluster."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import venv
import zipfile
from pathlib import Path

import pytest

import tenon
from support.journeys import shell
from support.programs import CHECKOUT, DIGITS
from support.wheels import make_environment, settings_of_the_build

downloads = pytest.mark.skipif(
    not os.environ.get("TENON_TEST_DOWNLOADS"),
    reason="it installs from PyPI and takes minutes: set TENON_TEST_DOWNLOADS=1",
)

# What manylinux promises, and the loader that comes with an OpenCL driver.
SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|OpenCL)\.so")

COMPARE = f"""
import numpy as np, {{imports}}
feed = dict(image=np.random.default_rng(0).random((9, 1, 8, 8), np.float32))
ours, theirs = (each.InferenceSession("{DIGITS}/digits.onnx") for each in (tenon, onnxruntime))
np.testing.assert_allclose(ours.run(None, feed), theirs.run(None, feed), rtol=1e-4, atol=1e-6)
print(tenon.library_path(), *sorted(set(step.backend for step in ours.model.steps())))
"""


def check_beside(imports: list[str], environment: Path) -> None:
    """The installed package, and no other, gives ONNX Runtime's results."""
    code = COMPARE.format(imports=", ".join(imports))
    printed = shell(f"python -c {shlex.quote(code)}", environment, environment)
    assert re.search(rf"^{re.escape(str(environment))}/\S+ .*\bbolt\b", printed, re.MULTILINE)


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    folder = make_environment(tmp_path_factory.mktemp("venv"))
    shell(f"python -m pip install --no-index {wheel}", folder, folder)
    return folder


def test_the_wheel_is_manylinux_and_typed(wheel):
    assert re.fullmatch(rf"tenon_runtime-{tenon.version()}-cp\d+-cp\d+-manylinux_.*", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        assert {"tenon/py.typed", "tenon/_native.pyi"} <= set(archive.namelist())


def test_every_binary_finds_its_libraries_inside_the_package(environment):
    [package] = environment.glob("lib/python*/site-packages/tenon")
    binaries = [package / "bin" / "tenon", *package.rglob("*.so")]
    assert {"libtenon.so", "libtenon_cpu.so", "libtenon_bolt.so"} < {each.name for each in binaries}
    for binary in binaries:
        listing = shell(f"ldd {binary}", environment, environment)
        for name, place in re.findall(r"(\S+) => (\S+)", listing):
            assert SYSTEM_LIBRARY.match(name) or place.startswith(str(package)), listing
        assert str(CHECKOUT) not in shell(f"readelf --dynamic {binary}", environment, environment)


@pytest.mark.parametrize("peer", ["onnxruntime", "torch"])
@pytest.mark.parametrize("order", [1, -1], ids=["tenon first", "tenon last"])
def test_it_works_beside_a_peer(environment, peer, order):
    if not importlib.util.find_spec(peer):
        pytest.skip(f"{peer} is not installed")
    check_beside([*["tenon", peer][::order], "onnxruntime"], environment)


@downloads
def test_pip_installs_a_git_url_into_a_clean_environment(tmp_path):
    """What is committed, with the tools and the dependencies that pyproject.toml names."""
    venv.create(tmp_path, with_pip=True)
    settings = shlex.join(settings_of_the_build())
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=CHECKOUT, text=True).strip()
    caches = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")  # has ccache's
    install = f"pip install git+{CHECKOUT.as_uri()}@{head} {settings}"
    shell(install, tmp_path, tmp_path, XDG_CACHE_HOME=caches)
    assert tenon.version() in shell("tenon --version", tmp_path, tmp_path)
    shell("pip install onnxruntime", tmp_path, tmp_path)
    check_beside(["tenon", "onnxruntime"], tmp_path)


@downloads
def test_the_ray_example_scores_on_two_nodes(wheel, tmp_path):
    isolate = "unshare --net --map-root-user"
    if not shutil.which("ip") or subprocess.run([*isolate.split(), "true"]).returncode != 0:
        pytest.skip("it needs `ip` and `unshare`, for a network that has only loopback")
    venv.create(tmp_path, with_pip=True)
    shell(f"pip install --no-compile {wheel} onnxruntime 'ray[data]==2.61.0'", tmp_path, tmp_path)
    script = Path(__file__).with_name("ray_cluster.py")
    shell(f"{isolate} sh -c 'ip link set lo up && python {script}'", tmp_path, tmp_path)
