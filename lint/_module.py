"""One source file. It is parsed on demand, since a tree takes forty times the file's size."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path

from callsift.lint._finding import Finding
from callsift.lint._folders import package_of
from callsift.lint._syntax import last_name, names_in, statements


@dataclass(eq=False)
class Module:
    path: Path
    shown: str
    is_bare_folder: bool = False
    """It stands for the `__init__.py` that a package's folder lacks."""
    _error: Finding | None = None

    @cached_property
    def package(self) -> Path | None:
        return package_of(self.path)

    @cached_property
    def name(self) -> str:
        parts = self.path.relative_to((self.package or self.path).parent).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    @cached_property
    def source(self) -> str:
        try:
            return "" if self.is_bare_folder else decode_source(self.path.read_bytes())
        except (SyntaxError, ValueError, LookupError, OSError) as error:
            self._note(error)
            return ""

    @cached_property
    def lines(self) -> list[str]:
        return self.source.split("\n")

    @cached_property
    def tree(self) -> ast.Module:
        return self._parse()

    @cached_property
    def error(self) -> Finding | None:
        """Why the file cannot be parsed. A tree that is made only to learn this is not kept."""
        if "tree" not in vars(self):
            self._parse()
        return self._error

    def text_of(self, node: ast.stmt) -> str:
        return "\n".join(self.lines[node.lineno - 1 : node.end_lineno])

    def finding(self, node: ast.expr | ast.stmt, code: str, message: str) -> Finding:
        column = self.column(node.lineno, node.col_offset)
        return Finding(self.shown, node.lineno, column + 1, code, message)

    def column(self, line_number: int, offset: int) -> int:
        """Return an offset in characters. `ast` counts bytes."""
        line = self.lines[line_number - 1] if line_number <= len(self.lines) else ""
        return len(line.encode()[:offset].decode(errors="ignore"))

    def is_for_scripts(self, node: ast.expr | ast.stmt) -> bool:
        """Whether code runs only when the file is run as a program, and never when imported."""
        return any(s.lineno <= node.lineno <= (s.end_lineno or 0) for s in self._script_code)

    def runtime_imports(self, tree: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
        """Yield a tree's imports, except those that only a type checker or a script runs."""
        pending = [tree]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from () if self.is_for_scripts(node) else (node,)
            elif isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING":
                pending += node.orelse
            elif not isinstance(node, ast.expr):
                pending += ast.iter_child_nodes(node)

    @cached_property
    def _script_code(self) -> list[ast.stmt]:
        """The block under `if __name__ == "__main__"`, and the functions that only it uses."""
        if "__main__" not in self.source:
            return []
        guards = [node for node in statements(self.tree.body) if _is_main_guard(node)]
        script = [one for guard in guards if isinstance(guard, ast.If) for one in guard.body]
        rest = [node for node in self.tree.body if node not in guards]
        mentions = {node: names_in(node) for node in (*script, *rest)}
        while more := [
            node
            for node in rest
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            and any(node.name in mentions[user] for user in script)
            and not any(node.name in mentions[user] for user in rest if user is not node)
        ]:
            script, rest = script + more, [node for node in rest if node not in more]
        return script

    def _parse(self) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.source)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            self._note(error)
            return ast.Module([], [])

    def _note(self, error: Exception) -> None:
        line, column = getattr(error, "lineno", 1) or 1, getattr(error, "offset", 1) or 1
        reason = getattr(error, "msg", None) or str(error) or type(error).__name__
        message = f"cannot be parsed: {reason}"
        self._error = Finding(self.shown, max(line, 1), max(column, 1), "SYN001", message)


def _is_main_guard(node: ast.AST) -> bool:
    match node:
        case ast.If(test=ast.Compare(ops=[ast.Eq()]) as test):
            return names_in(test) == {"__name__", "__main__"}
    return False
