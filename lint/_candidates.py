"""Choosing, among many files, those that may hold a parser. The rest would only fill the memory."""

import os
import re
from collections.abc import Iterable, Iterator

from callsift.lint._parsers import FEEDS, HOOKS, PARSING_FUNCTIONS, Declared, is_named_as_parser
from callsift.lint._request_path import RequestPath
from callsift.lint._search import any_of
from callsift.lint._syntax import last_name
from callsift.lint._values import Import, Scope

_FEW_BYTES = 2_000_000  # up to that, all the files are taken
_WORDS = (b"Detector", b"ToolAdapter", b"ReasoningAdapter", b"callsift")
_PARSER = re.compile(rb"Parser(?<!ArgumentParser)(?<!DataParser)(?<!ConfigParser)")
_METHOD = re.compile(rf"def (?:{'|'.join(HOOKS + PARSING_FUNCTIONS)}|{FEEDS.pattern})\(".encode())
_CLASS = re.compile(rb"class (\w+)(?:\[[^]]*\])?\(([^)]*)")
_NAME = re.compile(rb"\w+")


def add_parsers_in(texts: dict[str, bytes], path: RequestPath, declared: Declared) -> None:
    """Put the parsers in these files on the request path.

    A parser's name, as `Mine`, may not say what it is. So the search repeats with the names found.
    """
    is_small = sum(map(len, texts.values())) <= _FEW_BYTES
    chosen = {file for file, text in texts.items() if is_small or _suggests_parser(text)}
    names = set() if is_small else _bases_around(texts, path, declared.words)
    searched: set[str] = set()
    while chosen or names - searched:
        modules = [path.project.module(file) for file in sorted(chosen)]
        for module in modules:
            path.add_module(module)
        names |= {parser.name for parser in path.parsers}
        names |= {a for m in modules for a in _aliases(path.names.scopes.of_module(m), names)}
        new = [n for n in names - searched if n in declared.words or not is_named_as_parser(n)]
        texts = {file: text for file, text in texts.items() if file not in chosen}
        chosen, searched = _mentioning(texts, [name.encode() for name in new]), set(names)


def _suggests_parser(text: bytes) -> bool:
    return any(word in text for word in _WORDS) or bool(
        _PARSER.search(text) or _METHOD.search(text)
    )


def _mentioning(texts: dict[str, bytes], words: list[bytes]) -> set[str]:
    pattern = any_of(words)  # it is slower than `in`, but knows where a word ends
    return {
        f for f, text in texts.items() if any(w in text for w in words) and pattern.search(text)
    }


def _bases_around(texts: dict[str, bytes], path: RequestPath, names: set[str]) -> set[str]:
    """Add to `names` those of the parsers in the rest of the package, which these may extend."""
    folders = {os.path.dirname(file): file for file in texts}  # noqa: PTH120  it is faster
    packages = {path.project.module(file).package: file for file in folders.values()}
    classes = [
        (name.decode(), {base.decode() for base in _NAME.findall(bases)})
        for one in packages.values()
        for file, text in path.project.texts_around(path.project.module(one)).items()
        if file not in texts
        for name, bases in _CLASS.findall(text)
    ]
    found = names | {name for name, bases in classes if any(map(is_named_as_parser, bases))}
    while more := {name for name, bases in classes if bases & found} - found:
        found |= more
    return found


def _aliases(module: Scope, parsers: Iterable[str]) -> Iterator[str]:
    """Yield the other names that a module gives to parsers, as in `Base = ToolParser`."""
    for name, sources in module.bindings.items():
        for source in sources:
            origin = source.name if isinstance(source, Import) else last_name(source)
            if origin != name and (origin in parsers or is_named_as_parser(origin)):
                yield name
