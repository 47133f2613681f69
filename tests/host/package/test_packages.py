"""The installation, its examples, the static library, and the .deb and .tar.gz."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.journeys import shell
from support.programs import BUILD

EXAMPLES = "$PREFIX/share/tenon/examples"
DIGITS = f"{EXAMPLES}/digits/digits.onnx"
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.so|ld-linux")


def output_of(*command) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def dynamic_entries(binary: Path, tag: str) -> list[str]:
    return re.findall(rf"\({tag}\).*\[(.*)\]", output_of("readelf", "--dynamic", binary))


def exported(binary: Path, *flags: str) -> set[str]:
    names = output_of("nm", "--defined-only", "--extern-only", "-j", *flags, binary)
    return set(names.split())


def cache_value(name: str) -> str:
    return re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def library_in(prefix: Path) -> Path:
    return next(prefix.glob("lib*/**/libtenon.so"))


def declared_functions(prefix: Path) -> set[str]:
    paths = (prefix / "include/tenon").glob("*.h")
    headers = "".join(path.read_text() for path in paths if path.name != "plugin.h")
    return set(re.findall(r"TENON_EXPORT[^(;]*?(tenon_\w+)\(", headers))


def assert_stands_alone(prefix: Path, folder: Path):
    """Its program runs on its own plugins, and they on its own Highway if on any."""
    backends = json.loads(shell("tenon plugins --json 2> /dev/null", prefix, folder))["backends"]
    assert {"cpu", "bolt", "reference"} <= {backend["name"] for backend in backends}
    assert all(Path(backend["path"]).is_relative_to(prefix) for backend in backends)
    assert "probabilities" in shell(f"tenon run {DIGITS} --generate", prefix, folder)
    plugins = library_in(prefix).parent / "tenon"
    for binary in [prefix / "bin/tenon", plugins / "libtenon_cpu.so", plugins / "libtenon_bolt.so"]:
        for name, path in re.findall(r"(\S+) => (\S+)", output_of("ldd", binary)):
            assert SYSTEM_LIBRARIES.match(name) or Path(path).is_relative_to(prefix), name


def test_the_library_exports_its_header_and_nothing_else(installed):
    assert exported(library_in(installed), "--dynamic") == declared_functions(installed)


def test_the_soname_has_a_version(installed):
    (soname,) = dynamic_entries(library_in(installed), "SONAME")
    assert re.fullmatch(r"libtenon\.so\.(0\.)?\d+", soname)
    assert library_in(installed).with_name(soname).exists()


def test_a_moved_installation_stands_alone(installed, tmp_path):
    assert_stands_alone(installed, tmp_path)


def test_highway_is_carried_only_if_a_plugin_needs_it(installed):
    folder = library_in(installed).parent / "tenon"
    needed = {name for each in folder.glob("*.so") for name in dynamic_entries(each, "NEEDED")}
    assert {each.name for each in folder.glob("libhwy*")} == {n for n in needed if "libhwy" in n}


def test_no_library_is_looked_for_in_the_working_directory(installed):
    for root in (BUILD, installed):
        for binary in [root / "bin/tenon", *root.glob("lib*/tenon/*.so")]:
            (path,) = dynamic_entries(binary, "R(?:UN)?PATH")
            assert all(entry.startswith(("$ORIGIN", "/")) for entry in path.split(":")), binary


def test_the_library_with_its_cpu_backends_is_under_8_mb(installed, tmp_path):
    if cache_value("CMAKE_BUILD_TYPE") != "Release":
        pytest.skip("the bound is for a release build")
    library = library_in(installed)
    plugins = [library.parent / "tenon" / f"libtenon_{name}.so" for name in ("cpu", "bolt")]
    for binary in [library, *plugins, *library.parent.glob("tenon/libhwy*")]:
        output_of("strip", "-o", tmp_path / binary.name, binary)
    assert sum(copy.stat().st_size for copy in tmp_path.iterdir()) < 8_000_000


@pytest.fixture(scope="module")
def with_static(installed, tmp_path_factory) -> Path:
    prefix = tmp_path_factory.mktemp("static") / "prefix"
    shutil.copytree(installed, prefix, symlinks=True)
    output_of("cmake", "--build", BUILD, "--target", "tenon_static")
    output_of("cmake", "--install", BUILD, "--component", "static", "--prefix", prefix)
    return prefix


def test_the_static_library_gives_each_entry_its_own_name_and_hides_the_rest(with_static):
    entries = {f"tenon_plugin_entry_{n}" for n in cache_value("TENON_STATIC_PLUGINS").split(";")}
    archive = library_in(with_static).with_name("libtenon_static.a")
    assert exported(archive) == declared_functions(with_static) | entries


def test_the_examples_build_against_the_installation_and_run(with_static, tmp_path):
    shell(f"cmake -S {EXAMPLES}/embedding -B . -G Ninja && ninja", with_static, tmp_path)
    for program in ("classify", "classify_static"):
        assert shell(f"./{program} {DIGITS}", with_static, tmp_path) == "It is a 7.\n"
    served = shell(f"./serve {DIGITS}", with_static, tmp_path)
    assert len(re.findall(r"A worker answered \d+", served)) == 4
    assert "Conv+Relu runs on" in served


def test_a_static_program_needs_no_file_of_tenon_and_reports_errors(with_static, tmp_path):
    flags = "$(pkg-config --cflags --libs tenon-static)"
    carried = "-Wl,-rpath,$(pkg-config --variable=plugindir tenon-static)"
    shell(f"cc {EXAMPLES}/embedding/classify.c {flags} {carried}", with_static, tmp_path)
    assert not any("tenon" in name for name in dynamic_entries(tmp_path / "a.out", "NEEDED"))
    assert shell(f"./a.out {DIGITS}", with_static, tmp_path) == "It is a 7.\n"
    assert shell("! ./a.out missing.onnx", with_static, tmp_path).startswith("file error")


def pack(generator: str, pattern: str, folder: Path) -> Path:
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", folder)
    (package,) = folder.glob(pattern)
    return package


def test_the_tarball_runs_wherever_it_is_unpacked(tmp_path):
    prefix = tmp_path / "unpacked"
    prefix.mkdir()
    tarball = pack("TGZ", "tenon-*.tar.gz", tmp_path)
    output_of("tar", "-xf", tarball, "--strip-components=1", "-C", prefix)
    assert_stands_alone(prefix, tmp_path)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="there are no Debian tools")
def test_the_deb_names_what_it_needs_and_runs(tmp_path):
    package = pack("DEB", "tenon_*.deb", tmp_path)
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    assert "libstdc++6" in depends
    assert not re.search("boost|fmt|flatbuffers|tenon", depends)
    output_of("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_stands_alone(tmp_path / "root/usr", tmp_path)
