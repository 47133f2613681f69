"""Copies what this version promises to keep into a new folder, which is never edited.

include/    the public headers
plugins/    the sources of plugins, and in cases/ a model for each
programs/   the sources of applications
files/      .tenon files with their expected outputs; ops.tar.xz has one for each op
*.abi       abidw's descriptions of libtenon
names.txt   constants, flags, JSON keys, and the names of C++ and Python
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tenon
from compatibility import abi, cases, names
from support.programs import CHECKOUT, DIGITS

RELEASES = CHECKOUT / "tests" / "releases"


def copy_sources(release: Path) -> None:
    projects = shutil.ignore_patterns("CMakeLists.txt")
    shutil.copytree(CHECKOUT / "sdk" / "examples", release / "plugins", ignore=projects)
    # This one uses every struct and extension.
    shutil.copy(CHECKOUT / "tests" / "sdk" / "revision_plugin.c", release / "plugins" / "revised.c")
    shutil.copytree(CHECKOUT / "host" / "examples", release / "programs", ignore=projects)
    shutil.copy(Path(__file__).with_name("classify.py"), release / "programs")
    shutil.copy(DIGITS / "digits.onnx", release / "programs")


def archive_op_cases(archive: Path, scratch: Path) -> None:
    cases.write_op_cases(scratch / "ops")
    plain = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mtime=@0"]
    subprocess.run(["tar", "-cJf", archive, *plain, "-C", scratch, "ops"], check=True)


def freeze(release: Path, scratch: Path) -> None:
    include = abi.copy_headers(release / "include")
    copy_sources(release)
    cases.write_plugin_cases(release / "plugins" / "cases")
    cases.write_digits_cases(release / "files")
    archive_op_cases(release / "files" / "ops.tar.xz", scratch)
    abi.describe_symbols(tenon.library_path(), release / abi.SYMBOLS)
    abi.describe_types(include, release / abi.TYPES)
    names.write_record(release, names.present(include, scratch))


def main() -> None:
    release = RELEASES / tenon.version()
    if release.exists():
        sys.exit(f"{release} exists. A release is frozen once: raise the version first.")
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(scratch, "release"), Path(scratch))
        shutil.copytree(Path(scratch, "release"), release)
    print(f"Wrote {release}")


if __name__ == "__main__":
    main()
