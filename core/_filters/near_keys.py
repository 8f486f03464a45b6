"""Giving a key the declared spelling that it misses only by case, `-` or `_`.

    {"file_path": "a"}    becomes    {"filePath": "a"}

There must be one way only: one declared key that is absent, and one written key that resembles it.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeAlias

from callsift._schema.schema import ANYTHING, Schema
from callsift._text.json_cursor import KEY, JsonCursor, Step
from callsift._text.json_text import quote
from callsift._text.json_values import loads

_Path: TypeAlias = tuple[str | int, ...]


def with_declared_keys(
    arguments: str, schema: Schema, *, start: int
) -> tuple[str, list[tuple[_Path, str]]]:
    """Return the arguments, and for each key that has changed its new place and its old spelling.

    No key that ends before `start` changes, and all but the keys keeps its bytes.
    """
    try:
        new_places: dict[tuple[Step, ...], _Path] = dict(_moves(loads(arguments), schema, (), ()))
    except (ValueError, RecursionError):  # the caller has left too little stack
        return arguments, []
    cursor, parts, renamed, end = JsonCursor(), [], [], 0
    for token, part, _ in cursor.read(arguments):
        end += len(part)
        if token is KEY and end > start and tuple(cursor.path) in new_places:
            place = new_places[tuple(cursor.path)]
            renamed.append((place, str(cursor.path[-1])))
            part = quote(str(place[-1]))
        parts.append(part)
    return "".join(parts), renamed


def may_be_respelled(begun: str, schema: Schema) -> bool:
    """Whether the start of a key, with its quote, might yet have to change."""
    if "\\" in begun:
        return True
    return not all(quote(key).startswith(begun) for key in schema.keys_like(begun[1:]))


def _moves(value: Any, schema: Schema, old: _Path, new: _Path) -> Iterator[tuple[_Path, _Path]]:
    """Yield the old and the new place of each key in a value that is to change."""
    if schema is ANYTHING:
        return
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from _moves(item, schema.item(at), (*old, at), (*new, at))
    elif isinstance(value, dict):
        meant = _meant_keys(value, schema)
        for key, member in value.items():
            new_key: str = meant.get(key) or key
            if key in meant:
                yield (*old, key), (*new, new_key)
            yield from _moves(member, schema.member(new_key), (*old, key), (*new, new_key))


def _meant_keys(members: dict[str, Any], schema: Schema) -> dict[str, str]:
    meant = {}
    for key in members:
        absent = [near for near in schema.near_keys(key) if near not in members]
        if len(absent) == 1:
            meant[key] = absent[0]
    claims = Counter(meant.values())
    return {key: declared for key, declared in meant.items() if claims[declared] == 1}
