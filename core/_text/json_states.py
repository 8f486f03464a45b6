"""The JSON grammar as a table: each state maps a character to what comes next.

What comes next is a state, `POP`, or a push: the state inside a string or container, the state to
return to after it, and the levels of nesting that it adds.
"""

from string import digits, hexdigits
from typing import Any, TypeAlias

State: TypeAlias = dict[str, Any]

POP = object()
_SPACE = " \t\r\n"


def _state(transitions: dict[str, object]) -> State:
    return {char: target for chars, target in transitions.items() for char in chars}


def _spaced(state: State, transitions: State) -> State:
    state.update(transitions, **dict.fromkeys(_SPACE, state))
    return state


def _fill_string() -> None:
    unicode = STRING
    for _ in range(4):
        unicode = _state({hexdigits: unicode})
    STRING.update(dict.fromkeys(map(chr, range(0x20, 0x80)), STRING))
    STRING.update({'"': POP, "\\": ESCAPE})
    ESCAPE.update(_state({'"\\/bfnrt': STRING, "u": unicode}))


def _number(after: State) -> State:
    exponent, fraction, integer = dict(after), dict(after), dict(after)
    exponent.update(_state({digits: exponent}))
    exponent_start = _state({digits: exponent, "+-": _state({digits: exponent})})
    fraction.update(_state({digits: fraction, "eE": exponent_start}))
    zero = after | _state({".": _state({digits: fraction}), "eE": exponent_start})
    integer.update(zero | _state({digits: integer}))
    unsigned = _state({"0": zero, "123456789": integer})
    return unsigned | {"-": unsigned}


def _value(after: State) -> State:
    """The ways to begin a value that `after` follows."""
    starts = _number(after)
    starts |= {'"': (STRING, after, 0), "{": (OBJECT, after, 1), "[": (ARRAY, after, 1)}
    for word in ("true", "false", "null"):
        state = after
        for char in reversed(word[1:]):
            state = {char: state}
        starts[word[0]] = state
    return starts


def _fill_containers() -> None:
    item = _value(_spaced({}, {",": NEXT_ITEM, "]": POP}))
    _spaced(NEXT_ITEM, item)
    _spaced(ARRAY, item | {"]": POP})

    member = _spaced({}, _value(_spaced({}, {",": NEXT_KEY, "}": POP})))
    key = {'"': (STRING, _spaced({}, {":": member}), 0)}
    _spaced(NEXT_KEY, key)
    _spaced(OBJECT, key | {"}": POP})


STRING: State = {}
OBJECT: State = {}
ARRAY: State = {}
ESCAPE: State = {}  # after a backslash
NEXT_ITEM: State = {}  # after a comma
NEXT_KEY: State = {}
_fill_string()
_fill_containers()
INSIDE = {'"': STRING, "{": OBJECT, "[": ARRAY}
