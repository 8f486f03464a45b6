"""Listing the installed plugins, quickly when there are none."""

# pathlib is slow to import too.
# ruff: noqa: PTH110, PTH123, PTH208
import os
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "callsift.parsers"


def plugin_entry_points() -> "list[EntryPoint]":
    if "importlib.metadata" not in sys.modules and not _may_have_plugins():
        return []
    from importlib.metadata import entry_points

    return sorted(entry_points(group=GROUP), key=lambda point: point.name)


def _may_have_plugins() -> bool:
    """Rule plugins out without `importlib.metadata`, which is slow to import."""
    if any(hasattr(f, "find_distributions") for f in sys.meta_path if f is not PathFinder):
        return True
    for folder in sys.path:
        try:
            names = os.listdir(folder or ".")
        except OSError:
            if os.path.exists(folder):  # an archive
                return True
            continue
        for name in names:
            if name.lower().endswith(("dist-info", "egg-info")):
                with (
                    suppress(OSError),
                    open(f"{folder or '.'}/{name}/entry_points.txt", "rb") as file,
                ):
                    if GROUP.encode() in file.read():
                        return True
    return False
