"""Finding the files that may use a module, by their text alone.

A server's package has thousands of files. Parsing them takes many seconds, and searching them a
fiftieth of one. A search may find too much, as the analysis then decides, but never too little.
"""

import re
from collections.abc import Collection, Iterator

from callsift.lint._module import Module
from callsift.lint._parsers import is_named_as_parser
from callsift.lint._project import Project

_MOST_SEARCHES = 10  # beyond that, so much uses the module that searching saves nothing
_BLOCK_START = re.compile(rb"^(?=[A-Za-z_])", re.MULTILINE)
_DEFINED = re.compile(rb"\b(?:def|class|as) +(\w+)|(\w+) *(?::[^=\n]*)?=(?!=)")
_GLOBAL = re.compile(rb"global ([\w, ]+)")
_STAR_IMPORT = re.compile(rb"from +(\.*)([\w.]*) +import \*")
_WORD = re.compile(rb"\w+")
_OWN_NAME = re.compile(rb"(?:async def|def|class) +(\w+)")


def users_of(project: Project, module: Module, defined: set[str]) -> dict[str, bytes]:
    """Return the files that use some of a module's definitions, directly or through other files.

    If `scan.py` defines `text_of`, and `lexer.py` has a class `Lexer` that mentions it, then the
    files that import `Lexer` from `lexer` are users too. Those that import something else are not.
    """
    texts = project.texts_around(module)
    file = str(module.path)
    offered = {file: _connected(texts.get(file, b""), {name.encode() for name in defined})}
    pending = [file]
    for _ in range(_MOST_SEARCHES):
        if not pending:
            return {user: texts[user] for user in offered if user != file}
        names = offered[used := pending.pop()]
        for user in _importers(project, project.module(used), names):
            if more := _passed_on(texts[user], names) - offered.setdefault(user, set()):
                offered[user] |= more
                pending += [] if user in pending else [user]
    return {user: text for user, text in texts.items() if user != file}


def mentioning(project: Project, module: Module, name: str) -> list[Module]:
    """Return a module, and the files of its package that import it and mention `name`."""
    return [module, *map(project.module, _importers(project, module, {name.encode()}))]


def any_of(names: Collection[bytes]) -> re.Pattern[bytes]:
    return re.compile(rb"\b(?:%s)\b" % b"|".join(map(re.escape, sorted(names))))


def _importers(project: Project, module: Module, names: set[bytes]) -> Iterator[str]:
    """Yield the files that import a module, and mention one of these names."""
    path, is_package = module.path, module.path.name == "__init__.py"
    stem = (path.parent.name if is_package else path.stem).encode(errors="replace")
    imports = re.compile(rb"(?:from|import) (?:[\w., ]*|[\w. ]*\([^)]*)\b%s\b" % re.escape(stem))
    relative = project.texts_with(b"from .", module).items() if is_package else ()
    inside = {file: text for file, text in relative if file.startswith(str(path.parent))}
    mentions = any_of(names)
    for user, text in (project.texts_with(stem, module) | inside).items():
        is_star = b"import *" in text and _imports_all(project, user, text, module)
        if user != str(path) and (is_star or any(name in text for name in names)):
            if (user in inside or imports.search(text)) and (is_star or mentions.search(text)):
                yield user


def _imports_all(project: Project, user: str, text: bytes, module: Module) -> bool:
    """Whether a file has `import *` from this module, and not from another of the same name."""
    return any(
        project.resolve(project.module(user), name.decode(), len(dots)) in (module, None)
        for dots, name in _STAR_IMPORT.findall(text)
    )


def _connected(text: bytes, names: set[bytes]) -> set[bytes]:
    """Return the names of a file's code that leads to `names`, or shares something with them.

    What they share may be a global, which one function sets to a tokenizer and another reads.
    """
    blocks = [block for block in _blocks(text) if not block.startswith((b"from ", b"import "))]
    own = {name for block in blocks for name in _defined(block)}
    own.update(_WORD.findall(b" ".join(_GLOBAL.findall(text))))
    uses = [(_defined(block), own.intersection(_WORD.findall(block))) for block in blocks]
    shared = _reached(names, uses)
    leading = _reached(shared, [(used, defined) for defined, used in uses])
    return leading & {name for block in blocks for name in _runnable(block)}


def _reached(names: set[bytes], links: list[tuple[set[bytes], set[bytes]]]) -> set[bytes]:
    """Return `names` and all that they lead to. Each link leads from some names to others."""
    reached, size = set(names), -1
    while size < len(reached):
        size = len(reached)
        for starts, ends in links:
            if starts & reached:
                reached |= ends
    return reached


def _passed_on(text: bytes, names: set[bytes]) -> set[bytes]:
    """Return the names by which other files can reach `names` through this one."""
    reaching = set(names) if b"import *" in text else set(any_of(names).findall(text))
    blocks = list(_blocks(text))
    searched: set[bytes] = set()
    while leads := {name for name in reaching - searched if not _is_dead_end(name)}:
        searched |= leads
        mentions = any_of(leads)
        more = {name for block in blocks if mentions.search(block) for name in _defined(block)}
        reaching |= {name for name in more if not _is_dead_end(name)}
    return reaching


def _is_dead_end(name: bytes) -> bool:
    """All of a parser's methods are on the request path, whatever uses the parser."""
    return name == b"__all__" or is_named_as_parser(name.decode(errors="replace"))


def _blocks(text: bytes) -> list[bytes]:
    """Cut a file before each line that is not indented."""
    return _BLOCK_START.split(text)


def _runnable(block: bytes) -> set[bytes]:
    """Return the names of a block that holds code. A constant or a logger leads to none."""
    return _defined(block) if re.search(rb"\b(?:def|lambda)\b", block) else set()


def _defined(block: bytes) -> set[bytes]:
    if own := _OWN_NAME.match(block):
        return {own[1]}
    is_compound = block.startswith(
        (b"if ", b"else", b"elif ", b"try", b"except", b"with ", b"from")
    )
    found = _DEFINED.findall(block if is_compound else block.partition(b"\n")[0])
    return {name for pair in found[: None if is_compound else 1] for name in pair if name}
