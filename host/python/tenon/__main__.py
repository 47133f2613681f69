"""Starts the `tenon` program that comes with the package, with installed packages' plugins."""

import os
import signal
import sys
from typing import NoReturn

from ._entry_points import plugin_folders
from ._library import library_path


def main() -> NoReturn:
    program = library_path().parents[1] / "bin" / "tenon"
    folders = [*filter(None, [os.environ.get("TENON_PLUGIN_PATH")]), *plugin_folders()]
    if folders:
        os.environ["TENON_PLUGIN_PATH"] = os.pathsep.join(folders)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, [str(program), *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"tenon: {program} cannot be started: {error.strerror}")


if __name__ == "__main__":
    main()
