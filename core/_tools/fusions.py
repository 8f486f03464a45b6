"""Signs that a repair has fused two things into one, which only the call's tool can show.

    dim(room="hall", pct=1, room="den", pct=2)         two calls, as the arguments begin again
    {"name": "set", "arguments": {"a": {"b": 1, "c": 2}}    the missing brace may stand before "c"
    ping{"name": "dim", "arguments": {}}               a whole call, taken for another's arguments

Such a call is malformed.
"""

from collections.abc import Collection
from itertools import dropwhile
from typing import Any

from callsift._schema.schema import Schema
from callsift._text import repairs
from callsift._text.faults import Malformed
from callsift._text.json_values import decoder, loads
from callsift._tools.tools import Tools

_LACK_A_BRACE = frozenset({repairs.NO_OBJECT_END, repairs.NO_FINAL_BRACE})
MAY_FUSE = _LACK_A_BRACE | {repairs.REPEATED_KEY, repairs.DRIFTED}


class _Members(list[tuple[str, Any]]):
    """An object that may have a key twice."""


_WITH_REPEATS = decoder(object_pairs_hook=_Members)


def refuse_fused(made: Collection[str], arguments: str, schema: Schema, tools: Tools) -> None:
    """Raise `Malformed` if the repairs that were `made` may have fused parts of these arguments."""
    try:
        members = loads(arguments, _WITH_REPEATS)
    except ValueError:  # a plugin's, or the caller has left too little stack
        return
    if repairs.REPEATED_KEY in made and _begins_again(members):
        raise Malformed("expected the arguments of one call, and not of two")
    if not _LACK_A_BRACE.isdisjoint(made) and _has_swallowed_argument(members, schema):
        raise Malformed("expected a brace, which may be missing in either of two places")
    if _is_a_call(members, schema, tools):
        raise Malformed("expected arguments, and not a whole call")


def _begins_again(members: _Members) -> bool:
    """Whether the first key comes again after another, and with a new value."""
    first_key, first_value = members[0]
    later = dropwhile(lambda member: member[0] == first_key, members)
    return any(key == first_key and value != first_value for key, value in later)


def _has_swallowed_argument(members: _Members, schema: Schema) -> bool:
    """Whether an object that ends the arguments has a key that belongs further out."""
    absent: set[str] = set()  # from the objects around this one
    while members:
        keys = [key for key, _ in members]
        if any(key in absent and not schema.names(key) for key in keys[1:]):
            return True
        last_key, last_value = members[-1]
        if not isinstance(last_value, _Members):
            break
        absent |= set(schema.keys) - set(keys)
        members, schema = last_value, schema.member(last_key)
    return False


def _is_a_call(members: _Members, schema: Schema, tools: Tools) -> bool:
    name = dict(members).get("name")
    if schema.names("name") or not (isinstance(name, str) and name in tools.declared):
        return False
    return any(isinstance(value, _Members) for _, value in members)
