"""Source files, and how their imports lead to each other."""

import ast
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from callsift.lint._folders import locate, python_files
from callsift.lint._module import Module


class Project:
    """Knows each file once, and resolves imports within a file's own package."""

    def __init__(self) -> None:
        self._modules: dict[Path, Module] = {}
        self._imports: dict[tuple[Path, str, int], Module | None] = {}
        self._texts: dict[Path, dict[str, bytes]] = {}
        self._found: dict[tuple[bytes, Path], dict[str, bytes]] = {}

    @property
    def modules(self) -> list[Module]:
        return list(self._modules.values())

    def module(self, path: Path | str, shown: str = "") -> Module:
        path = Path(os.path.abspath(path))  # noqa: PTH100  a link is linted where it stands
        if path not in self._modules:
            self._modules[path] = Module(path, shown or _nearby(path))
        return self._modules[path]

    def texts_around(self, module: Module) -> dict[str, bytes]:
        """Read the files of a module's package, or those beside it if it has none."""
        folder = module.package or module.path.parent
        if folder not in self._texts:
            files = python_files(folder) if module.package else map(str, folder.glob("*.py"))
            self._texts[folder] = read_all(files)
        return self._texts[folder]

    def texts_with(self, word: bytes, around: Module) -> dict[str, bytes]:
        key = word, around.package or around.path.parent
        if key not in self._found:
            self._found[key] = {f: t for f, t in self.texts_around(around).items() if word in t}
        return self._found[key]

    def resolve(self, importer: Module, name: str, level: int = 0) -> Module | None:
        """Find the module that an import names, unless it belongs to another package."""
        key = importer.path.parent, name, level
        if key not in self._imports:
            path = locate(importer.path, importer.package, name.split(".") if name else [], level)
            self._imports[key] = found = self.module(path) if path else None
            if found and not found.path.exists():
                found.is_bare_folder = True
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
        for node in module.runtime_imports(module.tree):
            if isinstance(node, ast.Import):
                names, level = [alias.name for alias in node.names], 0
            else:
                package, level = node.module or "", node.level
                names = [package, *(f"{package}.{alias.name}".lstrip(".") for alias in node.names)]
            for parts in (name.split(".") for name in names):  # `import a.b` runs `a` too
                for size in range(1, len(parts) + 1):
                    yield self.resolve(module, ".".join(parts[:size]), level)


def read_all(files: Iterable[str]) -> dict[str, bytes]:
    texts = {}
    for file in files:
        with suppress(OSError), open(file, "rb", buffering=0) as stream:  # noqa: PTH123  it is faster
            texts[file] = stream.read()
    return texts


def _nearby(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
