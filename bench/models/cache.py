"""The folder of exported and converted models, which are made once."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path


def models_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "tenon" / "models"


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The file or folder `name`. If it is missing, `make` writes it to the path that it is given.

    It appears whole or not at all, and whatever else `make` leaves beside it is removed.
    """
    path = models_folder() / name
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
            draft = Path(scratch) / path.name
            make(draft)
            draft.replace(path)
    return path
