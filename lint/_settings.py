"""`[tool.parser-lint]` in pyproject.toml."""

import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from callsift.lint._rules import RULES

_LISTS = ("select", "ignore", "exclude", "bases", "classes")
_TYPES: dict[str, type] = {**dict.fromkeys(_LISTS, list), "all-functions": bool}


class UsageError(Exception):
    """The command line or the settings are wrong."""


@dataclass
class Settings:
    folder: Path = field(default_factory=Path.cwd)
    select: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    bases: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    all_functions: bool = False

    def codes(self) -> set[str]:
        return (_expand(self.select) or set(RULES)) - _expand(self.ignore)

    def excludes(self, path: str) -> bool:
        """Whether a pattern matches the file or a folder above it, from the settings' folder."""
        file = Path(path).resolve()
        if not file.is_relative_to(self.folder):
            return False
        relative = file.relative_to(self.folder)
        names = [part.as_posix() for part in (relative, *relative.parents)]
        return any(fnmatch(name, glob.rstrip("/")) for name in names for glob in self.exclude)


def find_settings(paths: list[Path]) -> Settings:
    """Read the nearest settings above the first path, or else above the working folder."""
    for start in (*paths[:1], Path.cwd()):
        start = start.resolve()
        for folder in (start, *start.parents):
            if (file := folder / "pyproject.toml").is_file():
                if (table := _read_table(file)) is not None:
                    return Settings(folder, **{k.replace("-", "_"): v for k, v in table.items()})
    return Settings()


def _read_table(file: Path) -> dict[str, Any] | None:
    try:
        data = file.read_bytes()
        encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        tools = tomllib.loads(data.decode(encoding)).get("tool")
    except (OSError, ValueError) as error:
        raise UsageError(f"{file}: {error}") from None
    table = tools.get("parser-lint") if isinstance(tools, dict) else None
    if not isinstance(table, dict | None):
        raise UsageError(f"{file}: tool.parser-lint must be a table")
    for key, value in (table or {}).items():
        if key not in _TYPES:
            raise UsageError(f"{file}: unknown setting {key!r}; use {', '.join(_TYPES)}")
        items = value if isinstance(value, list) else []
        if not isinstance(value, _TYPES[key]) or not all(isinstance(item, str) for item in items):
            wanted = "true or false" if _TYPES[key] is bool else "a list of strings"
            raise UsageError(f"{file}: {key} must be {wanted}")
        for item in items if key in ("bases", "classes") else ():
            if not all(part.isidentifier() for part in item.split(".")):
                raise UsageError(f"{file}: {key} takes names such as acme.Parser, not {item!r}")
    return table


def _expand(prefixes: list[str]) -> set[str]:
    codes = set()
    for prefix in prefixes:
        if not (found := {code for code in RULES if code.startswith(prefix.strip().upper())}):
            raise UsageError(f"no rule has the code {prefix!r}; the codes are {', '.join(RULES)}")
        codes |= found
    return codes
