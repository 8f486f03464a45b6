"""Source files, and how their imports lead to each other."""

import ast
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path

from callsift.lint._finding import Finding

_INSTALL_FOLDERS = ("site-packages", "dist-packages")
_SKIPPED_FOLDERS = ("__pycache__", "node_modules", *_INSTALL_FOLDERS)


@dataclass(eq=False)
class Module:
    path: Path
    shown: str
    source: str = ""
    tree: ast.Module = field(default_factory=lambda: ast.Module([], []))
    error: Finding | None = None

    @cached_property
    def root(self) -> Path:
        """The folder that holds the outermost package around this file."""
        folder = self.path.parent
        while (folder / "__init__.py").is_file() and folder.parent != folder:
            folder = folder.parent
        return folder

    @cached_property
    def name(self) -> str:
        return ".".join(self.path.relative_to(self.root).with_suffix("").parts).removesuffix(
            ".__init__"
        )

    @cached_property
    def lines(self) -> list[str]:
        return self.source.split("\n")

    def finding(self, node: ast.expr | ast.stmt, code: str, message: str) -> Finding:
        line = self.lines[node.lineno - 1] if node.lineno <= len(self.lines) else ""
        before = line.encode()[: node.col_offset].decode(errors="ignore")  # ast counts bytes
        return Finding(self.shown, node.lineno, len(before) + 1, code, message)


class Project:
    """Reads each file once, and resolves imports within a file's own package."""

    def __init__(self) -> None:
        self._modules: dict[Path, Module] = {}
        self._imports: dict[tuple[Module, str, int], Module | None] = {}

    @property
    def modules(self) -> list[Module]:
        return list(self._modules.values())

    def module(self, path: Path, shown: str = "") -> Module:
        path = Path(os.path.abspath(path))  # noqa: PTH100  a link is linted where it stands
        if path not in self._modules:
            self._modules[path] = _read(Module(path, shown or _nearby(path)))
        return self._modules[path]

    def resolve(self, importer: Module, name: str, level: int = 0) -> Module | None:
        """Find the module that an import names, unless it belongs to another package."""
        key = importer, name, level
        if key not in self._imports:
            path = _locate(importer, name.split(".") if name else [], level)
            self._imports[key] = self.module(path) if path else None
        return self._imports[key]

    def submodule(self, package: Module, name: str) -> Module | None:
        return self.resolve(package, name, 1) if package.path.name == "__init__.py" else None

    def imported_by(self, starts: list[Module]) -> list[Module]:
        """Return these modules and all of their own package that they import."""
        found = dict.fromkeys(starts)
        pending = list(starts)
        while pending:
            for module in self._direct_imports(pending.pop()):
                if module is not None and module not in found:
                    found[module] = None
                    pending.append(module)
        return list(found)

    def _direct_imports(self, module: Module) -> Iterator[Module | None]:
        for node in runtime_imports(module.tree):
            if isinstance(node, ast.Import):
                yield from (self.resolve(module, alias.name) for alias in node.names)
                continue
            package = node.module or ""
            yield self.resolve(module, package, node.level)
            for alias in node.names:
                yield self.resolve(module, f"{package}.{alias.name}".lstrip("."), node.level)


def runtime_imports(tree: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """Yield a tree's imports, except those that only a type checker runs."""
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node
        elif isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING":
            pending += node.orelse
        elif not isinstance(node, ast.expr):
            pending += ast.iter_child_nodes(node)


def last_name(node: ast.AST) -> str:
    """The last identifier of `a` or of `a.b.c`."""
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""


def python_files(folder: Path) -> Iterator[Path]:
    """Yield a folder's sources, leaving out hidden folders and environments."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "."
            and name not in _SKIPPED_FOLDERS
            and not Path(parent, name, "pyvenv.cfg").exists()
        )
        yield from (Path(parent, name) for name in sorted(files) if name.endswith(".py"))


def _locate(importer: Module, parts: list[str], level: int) -> Path | None:
    folders = importer.path.parents
    if level:
        bases = folders[level - 1 : level]
    elif parts[0] == "callsift":
        return None
    else:
        # Its own package, even one without `__init__.py`, or else what lies beside it.
        bases = [folder.parent for folder in folders if folder.name == parts[0]]
        if importer.root.name not in _INSTALL_FOLDERS:
            bases.append(importer.root)
        elif importer.root == importer.path.parent and len(parts) == 1:  # but no other packages
            lone = importer.root / f"{parts[0]}.py"
            return lone if os.path.isfile(lone) else None  # noqa: PTH113
    for base in bases:
        stem = base.joinpath(*parts)
        for candidate in stem / "__init__.py", *([Path(f"{stem}.py")] if parts else []):
            if os.path.isfile(candidate):  # noqa: PTH113  Path raises on an overlong name
                return candidate
    return None


def _nearby(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _read(module: Module) -> Module:
    try:
        module.source = decode_source(module.path.read_bytes())
        with warnings.catch_warnings(action="ignore"):
            module.tree = ast.parse(module.source)
    except (SyntaxError, ValueError, LookupError, OSError, RecursionError, MemoryError) as error:
        line, column = getattr(error, "lineno", 1) or 1, getattr(error, "offset", 1) or 1
        reason = getattr(error, "msg", None) or str(error) or type(error).__name__
        message = f"cannot be parsed: {reason}"
        module.error = Finding(module.shown, max(line, 1), max(column, 1), "SYN001", message)
    return module
