"""Finds the plugins that installed packages declare in the entry point group `tenon.plugins`."""

import functools
import importlib.metadata
import os
import warnings

# Reading every package's metadata is slow, so it is done on import, not while a model loads.
_DECLARED = sorted(importlib.metadata.entry_points(group="tenon.plugins"), key=lambda e: e.name)


def _folders(entry: importlib.metadata.EntryPoint) -> list[str]:
    """An entry point names a package, a folder's path, or a function that returns such a path."""
    target = entry.load()
    if hasattr(target, "__path__"):
        return list(target.__path__)
    folder = os.fspath(target() if callable(target) else target)
    if not os.path.isdir(folder):
        raise NotADirectoryError(f"{folder} is no folder")
    return [folder]


@functools.cache
def plugin_folders() -> tuple[str, ...]:
    """One broken package costs a warning and its own plugins, not every model."""
    found: list[str] = []
    for entry in _DECLARED:
        try:
            found += map(os.path.abspath, _folders(entry))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            message = f'the Tenon plugin "{entry.name}" ({entry.value}) is skipped: {cause}'
            warnings.warn(message, RuntimeWarning, stacklevel=1)
    return tuple(found)
