"""A declaration as plain data, from which come both its class and its source.

What a template says reaches either only as values in this data. No source is ever run.
"""

import copyreg
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pkgutil import resolve_name
from types import MappingProxyType
from typing import Any, NamedTuple

import regex

from callsift._declare.base import Declaration
from callsift._declare.form import Form

_NOTHING: Mapping[str, Any] = MappingProxyType({})
_LINE, _INDENT = 100, " " * 4
_MODULE = "callsift_made"  # not inside `callsift`, whose own classes are trusted


class Blueprint(NamedTuple):
    """Pickles hold this, so a new field goes last and has a default."""

    base: str
    """As `module:Class`."""
    form: dict[str, Any]
    attributes: dict[str, Any]
    """Strings, flags, tuples of strings, and other blueprints."""
    patterns: dict[str, str]
    class_name: str = "Body"

    @classmethod
    def of(
        cls,
        base: type[Declaration],
        form: Form | None = None,
        patterns: Mapping[str, str] = _NOTHING,
        **attributes: Any,
    ) -> "Blueprint":
        """Take only what differs from the defaults."""
        stated = {f.name: getattr(form, f.name) for f in fields(Form) if form}
        homes = "callsift", "callsift.grammars", base.__module__
        home = next(one for one in homes if hasattr(resolve_name(one), base.__name__))
        return cls(
            f"{home}:{base.__name__}",
            {name: value for name, value in stated.items() if value != getattr(Form(), name)},
            {name: value for name, value in attributes.items() if value != getattr(base, name)},
            dict(patterns),
        )

    def plus(self, **attributes: Any) -> "Blueprint":
        return self._replace(attributes=self.attributes | attributes)


def each_once(*markers: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, markers)))


class _Made(type(Declaration)):  # type: ignore[misc]
    """The metaclass of built classes. No module has them, so they are pickled by blueprint."""


def build(blueprint: Blueprint) -> Any:
    """Return the class. `TypeError` or `ValueError` says why the declaration is not valid."""
    members = {
        name: build(value) if isinstance(value, Blueprint) else value
        for name, value in blueprint.attributes.items()
    }
    members |= {name: regex.compile(text) for name, text in blueprint.patterns.items()}
    members |= {"form": Form(**blueprint.form)} if blueprint.form else {}
    members |= {"__module__": _MODULE, "_blueprint": blueprint}
    return _Made(blueprint.class_name, (resolve_name(blueprint.base),), members)


def _reduce(cls: type) -> Any:
    blueprint = vars(cls).get("_blueprint")  # a subclass of a built class is an ordinary one
    return (build, (blueprint,)) if blueprint else cls.__qualname__


copyreg.pickle(_Made, _reduce)


class Halves(NamedTuple):
    """A model's tool format and reasoning style."""

    tool: Blueprint | None
    style: Blueprint | None

    def named(self, name: str) -> "Halves":
        stem = "".join(word.capitalize() for word in re.split(r"[\W_]+", name))
        stem = stem if stem[:1].isalpha() else f"Model{stem}"

        def rename(half: Blueprint, suffix: str) -> Blueprint:
            attributes = {"name": name} | {k: v for k, v in half.attributes.items() if k != "name"}
            return half._replace(attributes=attributes, class_name=stem + suffix)

        tool = self.tool and rename(self.tool, "Parser")
        style = self.style and rename(self.style, "ReasoningParser")
        if style and "framing" in style.attributes:
            style = style.plus(framing=tool)
        return Halves(tool, style)

    def classes(self) -> tuple[Any, Any]:
        return self.tool and build(self.tool), self.style and build(self.style)

    def source(self, docstring: str) -> str:
        """Return a plugin's module. The docstring must not come from a template."""
        halves = [half for half in self if half]
        every = {one.class_name: one for half in halves for one in _with_parts(half)}
        imports: dict[str, set[str]] = {}
        for one in every.values():
            module, _, base = one.base.partition(":")
            imports.setdefault(module, set()).add(base)
            if one.form:
                imports.setdefault("callsift", set()).add("Form")
        head = [f'"""{docstring}"""\n']
        if any(one.patterns for one in every.values()):
            head.append("import regex\n")
        head += [f"from {m} import {', '.join(sorted(imports[m]))}" for m in sorted(imports)]
        offered = ", ".join(half.class_name for half in halves)
        hook = f"def callsift_parsers() -> list[type]:\n{_INDENT}return [{offered}]\n"
        return "\n\n\n".join(["\n".join(head), *map(_class_source, every.values()), hook])


def _with_parts(blueprint: Blueprint) -> Iterator[Blueprint]:
    for value in blueprint.attributes.values():
        if isinstance(value, Blueprint):
            yield from _with_parts(value)
    yield blueprint


def _class_source(blueprint: Blueprint) -> str:
    attributes = dict(blueprint.attributes)
    naming = [f"name = {_literal(attributes.pop('name'))}"] if "name" in attributes else []
    lines = []
    if blueprint.form:
        given = (("" if k == "call" else f"{k}=") + _literal(v) for k, v in blueprint.form.items())
        lines.append(_bracketed("form = Form", list(given)))
    for name, value in attributes.items():
        is_several = type(value) is tuple and len(value) > 1
        several = _bracketed(f"{name} = ", list(map(_literal, value))) if is_several else ""
        lines.append(several or f"{name} = {_literal(value)}")
    for name, text in blueprint.patterns.items():
        lines.append(_bracketed(f"{name} = regex.compile", [_pattern_literal(text)]))
    groups = ("\n".join(_INDENT + line for line in group) for group in (naming, lines) if group)
    return f"class {blueprint.class_name}({blueprint.base.partition(':')[2]}):\n" + "\n\n".join(
        groups
    )


def _bracketed(start: str, items: list[str]) -> str:
    if len(_INDENT + (line := f"{start}({', '.join(items)})")) <= _LINE:
        return line
    return f"{start}(\n" + "".join(f"{_INDENT * 2}{item},\n" for item in items) + f"{_INDENT})"


def _literal(value: object) -> str:
    if isinstance(value, Blueprint):
        return value.class_name
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value else text


def _pattern_literal(text: str) -> str:
    quote = "'" if '"' in text else '"'
    can_be_raw = text.isprintable() and quote not in text and not text.endswith("\\")
    return f"r{quote}{text}{quote}" if can_be_raw else _literal(text)
