"""Follows a page of docs/ as a reader would, against an installed Tenon.

The words after a fenced block's language, which a rendered page does not show, say what to do:

    ```sh run            the commands run in one shell, which stops at the first failure
    ```python run        the code is a script for `python`
    ```cpp file=NAME     the text is saved under that name, in the shell's working directory
    ```text shown        each line is in what the block before it printed; "..." is any text

Other blocks are passed over. $PREFIX is the installation, which the shell's search paths name.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.programs import CHECKOUT

FENCE = re.compile(r"^```(\w+) +(\S+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
END_OF_TEXT = "END_OF_THE_FENCED_BLOCK"
NEXT_BLOCK = "\f"


@dataclass
class Block:
    language: str
    action: str
    text: str

    def commands(self) -> str:
        quoted = f"<<'{END_OF_TEXT}'\n{self.text}{END_OF_TEXT}\n"
        if self.action.startswith("file="):
            name = self.action.removeprefix("file=")
            return f'mkdir -p "$(dirname {name})"; cat > {name} {quoted}'
        if self.action == "shown":
            return ""
        assert self.action == "run", f"a block is marked {self.action}, which means nothing"
        return {"sh": self.text, "python": f"python - {quoted}"}[self.language]


def environment(prefix: Path) -> dict[str, str]:
    """That of a user who has installed Tenon there, and has no checkout."""
    hidden = ("TENON_", "PYTHONPATH", "LD_LIBRARY_PATH")
    kept = {key: value for key, value in os.environ.items() if not key.startswith(hidden)}
    return kept | {
        "PREFIX": str(prefix),
        "PATH": f"{prefix / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "CMAKE_PREFIX_PATH": str(prefix),
        "PKG_CONFIG_PATH": ":".join(map(str, prefix.glob("lib*/**/pkgconfig"))),
    }


def shell(script: str, prefix: Path, folder: Path, **variables: str) -> str:
    """Runs commands that must succeed, and returns all that they print."""
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=environment(prefix) | {"XDG_CACHE_HOME": str(folder / ".cache")} | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def assert_shown(lines: str, printed: str) -> None:
    for line in lines.splitlines():
        pieces = (r"\s+".join(map(re.escape, piece.split())) for piece in line.split("..."))
        assert re.search(".*".join(pieces), printed), f"{line!r} is not in:\n{printed}"


def follow(page: str, prefix: Path, folder: Path, **variables: str) -> str:
    """Does in `folder` what docs/`page` says, and returns all that was printed."""
    blocks = [Block(*found) for found in FENCE.findall((CHECKOUT / "docs" / page).read_text())]
    assert any(block.action == "run" for block in blocks), f"{page} has nothing to run"
    script = f"printf '{NEXT_BLOCK}'\n".join(block.commands() for block in blocks)
    printed = shell(script, prefix, folder, **variables).split(NEXT_BLOCK)
    for block, before in zip(blocks[1:], printed[:-1], strict=True):
        if block.action == "shown":
            assert_shown(block.text, before)
    return "".join(printed)
