"""Which package a file belongs to, and which file an import names.

A package's folders need no `__init__.py`. SGLang has `sglang/__init__.py` but none in
`sglang/srt/parser/`, and a plugin may have none at all.
"""
# ruff: noqa: PTH110, PTH111, PTH113  Path's own methods raise on an overlong name, or without a home

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from callsift.lint._tokenizers import LIBRARIES

_INSTALL_FOLDERS = ("site-packages", "dist-packages")
_SKIPPED_FOLDERS = ("__pycache__", "node_modules", *_INSTALL_FOLDERS)
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", ".git")


def package_of(file: Path) -> Path | None:
    """Return the outermost folder of the package around a file, or None for a lone file.

    That is the last with an `__init__.py` below the project's folder, or else the last of all.
    Outside any project, the working folder stands in for one.
    """
    chain: list[Path] = []
    project = Path.cwd()
    for folder in file.parents:
        if not _is_regular_package(folder):
            if _is_project(folder):
                project = folder
                break
            if not folder.name.isidentifier():
                break
        chain.append(folder)
    regular = [folder for folder in chain if _is_regular_package(folder)]
    is_too_wide = project == project.parent or str(project) == os.path.expanduser("~")
    bare = [] if is_too_wide else [folder for folder in chain if folder.parent == project]
    return regular[-1] if regular else next(iter(bare), None)


def python_files(folder: Path) -> Iterator[str]:
    """Yield a folder's sources, leaving out hidden folders and environments."""
    for parent, folders, files in os.walk(folder):
        if "pyvenv.cfg" in files and parent != str(folder):
            folders.clear()
            continue
        folders[:] = sorted(n for n in folders if n[0] != "." and n not in _SKIPPED_FOLDERS)
        yield from (f"{parent}{os.sep}{name}" for name in sorted(files) if name.endswith(".py"))


def locate(importer: Path, package: Path | None, parts: list[str], level: int) -> Path | None:
    """Find what an import names in the importer's own code. A bare folder has no such file."""
    bases = importer.parents[level - 1 : level] if level else _bases(importer, package, parts[0])
    stems = [base.joinpath(*parts) for base in bases]
    for stem in stems:
        for candidate in stem / "__init__.py", *([Path(f"{stem}.py")] if parts else []):
            if os.path.isfile(candidate):
                return candidate
    if level or parts[0] not in LIBRARIES:  # an installed package wins over a bare folder
        return next((stem / "__init__.py" for stem in stems if any(python_files(stem))), None)
    return None


def _bases(importer: Path, package: Path | None, top: str) -> list[Path]:
    """Return the folders from which `import top` may be meant."""
    if top == "callsift":
        return []
    # Inside `vllm/tokenizers/`, `import tokenizers` is still the library.
    own = [
        f.parent for f in importer.parents if f.name == top and not _is_regular_package(f.parent)
    ]
    if top in sys.stdlib_module_names:
        return own
    nearest = next((f for f in importer.parents if not _is_regular_package(f)), importer.parent)
    if nearest.name in _INSTALL_FOLDERS:  # a lone file's helpers are lone files, and no packages
        is_lone = package is None and os.path.isfile(nearest / f"{top}.py")
        return [*own, nearest] if is_lone else own
    if package is None or package.parent.name in _INSTALL_FOLDERS:
        return [*own, nearest]
    return [*own, nearest, package.parent]


def _is_regular_package(folder: Path) -> bool:
    return os.path.isfile(folder / "__init__.py")


def _is_project(folder: Path) -> bool:
    has_project_file = any(os.path.exists(folder / name) for name in _PROJECT_FILES)
    return has_project_file or folder.name in _INSTALL_FOLDERS
