"""Finding an argument that stands just outside its call, as if the call had been closed too early.

    erase{"table": "logs"}{"where": "id=1"}
    erase(table="logs"), where="id=1")
    <function=erase><parameter=table>logs</parameter></function><parameter=where>id=1</parameter>

To make the call would be to split it, and to run it without its `where`. So it is malformed.
"""

from collections.abc import Callable

import regex

from callsift._output.call import Call
from callsift._text.faults import LimitExceeded, Malformed
from callsift._text.markers import Markers
from callsift._text.source import Reading, Source

_LEFT_BEHIND = "expected the call to hold all its arguments"
_FIRST_CHARACTERS = frozenset(",;]{}()\"'")
_KEYS_OF_ARGUMENTS = ("arguments", "parameters")
_MEMBER = regex.compile(
    r"(?P<gap>[\s,;\]})]*+)(?P<opener>[{(]?)\s*+"
    r"""(?:["'](?P<key>[^"'\\\n]{1,128}+)["']\s*+:|(?P<key>(?P<bare>[\w.-]{1,128}+))[:=])"""
)


def refuse_stray_argument(
    source: Source, call: Call, may_begin_call: Callable[[str], bool] | None = None
) -> Reading[None]:
    """Look past a call's body, and move nowhere if it is whole.

    Where calls are objects, `may_begin_call` tells the next one by its first key.
    """
    end, text = source.tell(), ""
    try:
        if (yield from source.skip_space()) in _FIRST_CHARACTERS:
            source.seek(end)
            text = yield from source.match(_MEMBER)
    except LimitExceeded:  # the call is whole, whatever comes after it
        pass
    source.seek(end)
    found = text and _MEMBER.fullmatch(text)
    if not found:
        return
    key, is_on_its_line = found["key"], "\n" not in found["gap"]
    if found["bare"] and not (is_on_its_line and call.schema.names(key)):  # it may be prose
        return
    if may_begin_call and found["opener"] and may_begin_call(key):
        return
    is_left_behind = call.schema.names(key) or key in _KEYS_OF_ARGUMENTS
    if is_left_behind or (is_on_its_line and may_be_argument(call, key)):
        raise Malformed(_LEFT_BEHIND)


def refuse_stray_tag(source: Source, tags: Markers, keys: Markers, ends: Markers) -> Reading[None]:
    """Likewise after a call's closer, in a format of `tags`. `ends` are those of its section."""
    end, found = source.tell(), ""
    try:
        found = yield from source.follow(tags)
        if found in ends:
            source.skip(found)
            found = yield from source.follow(tags)
    except LimitExceeded:
        pass
    source.seek(end)
    if found in keys:
        raise Malformed(_LEFT_BEHIND)


def may_be_argument(call: Call, key: str) -> bool:
    """Whether the call's tool takes this key, or may for all that is known."""
    if call.tools.model(call.name) is None:
        return True
    return bool(call.schema.keys) and not call.schema.excludes(key)
