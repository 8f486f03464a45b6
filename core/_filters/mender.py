"""Mending the values in one call's arguments, while those stream.

    {"pct": "40", "mode": " Eco", "days": 2.0}    gives    {"pct": 40, "mode": "eco", "days": 2}

A string is held only where the schema's types allow none, or list some. A number's fraction is held
only where they allow just integers. At the value's end the validator decides, so what may be valid
as it is, is never changed.

Whether a key is to be mended depends on the whole call. So from a key that is near a declared
one, all the rest is held.
"""

from collections.abc import Sequence
from enum import Enum, auto
from math import inf, prod
from typing import Any

from callsift._filters import values
from callsift._filters.faults import MOST_WAYS, Place, is_valid, pointer, rejects, ways_to
from callsift._filters.near_keys import may_be_respelled, with_declared_keys
from callsift._schema.schema import ANYTHING, Schema
from callsift._text.json_cursor import CLOSE, KEY, OPEN, SCALAR, STRING, JsonCursor, Step, decoded

_ROOM_FOR_PADDING = 64
_LONGEST_KEY = 256  # characters that may go out before its end
_WAYS_IN_ALL = 20_000  # that the validator may go for one call's values, about a second's worth
_NEAR_KEY = "the key at {} becomes the declared one that it resembles"
_WHOLE_FLOAT = "the number at {} becomes the integer that it is"
_LISTED_STRING = "the string at {} becomes the listed one that it resembles"
_SPELLED_JSON = "the string at {} becomes the JSON that it spells"


class Watch(Enum):
    """Which of the next pieces a mender may change or hold."""

    NONE = auto()
    END_OF_STRING = auto()  # it is inside a string that stays as it is
    QUOTES_AND_FRACTIONS = auto()  # it is outside of strings
    ALL = auto()


class Mender:
    """Follows one call's arguments, or with `place`, the JSON of one value in them."""

    def __init__(
        self, schema: Schema, validator: Any, place: Place = (), *, mends_keys: bool = True
    ) -> None:
        self._schema, self._validator, self._mends_keys = schema, validator, mends_keys
        self._cursor = JsonCursor(place)
        self._open: list[Schema] = []  # of each container around this place
        for step in place:
            self._open.append(schema)
            schema = _inside(schema, step)
        self._held: list[str] = []
        self._key_start = ""  # as much of the open key as has come
        self._digits: list[str] = []  # of the open number, as far as they have gone out
        self._room: float | None = None  # for more of the open string; None before it begins
        self._holds_the_rest = False
        self._ways_left = _WAYS_IN_ALL
        self._ways: dict[Schema, int] = {}
        self.repairs: dict[str, tuple[str, str]] = {}
        """For each kind of repair, its first message and what the model wrote there."""

    @property
    def watch(self) -> Watch:
        if self._held or self._key_start or self._cursor.is_escaped:
            return Watch.ALL
        if self._cursor.unfinished is STRING:
            return Watch.END_OF_STRING
        return Watch.QUOTES_AND_FRACTIONS

    def feed(self, text: str) -> str:
        """Take the next piece, and return what may go out now."""
        if self._holds_the_rest:
            self._held.append(text)
            return ""
        passed = []
        for token, part, is_over in self._cursor.read(text):
            if self._holds_the_rest:
                self._held.append(part)
            elif token is KEY:
                passed.append(self._take_key(part, is_over))
            elif token is STRING:
                passed.append(self._take_string(part, is_over))
            elif token is SCALAR:
                passed.append(self._take_scalar(part, is_over))
            else:
                if token is OPEN:
                    self._open.append(self._value_schema())
                elif token is CLOSE:
                    self._open.pop()
                passed.append(part)
        return "".join(passed)

    def release(self) -> str:
        """Return what is held, as it was written."""
        held, self._held = "".join(self._held), []
        return held

    def finish(self, sent: str) -> str:
        """Return the rest of arguments that have ended. `sent` is all that `feed` has returned."""
        rest = self.release()
        if not self._holds_the_rest:
            return rest
        arguments = self._mend_values(sent + rest)
        if not is_valid(self._validator, arguments):
            arguments, renamed = with_declared_keys(arguments, self._schema, start=len(sent))
            if renamed:
                self._note(_NEAR_KEY, *renamed[0])
                arguments = self._mend_values(arguments)
        return arguments[len(sent) :]

    def _mend_values(self, text: str, place: Place = ()) -> str:
        """Go over text that is all there."""
        other = Mender(self._schema, self._validator, place, mends_keys=False)
        mended = other.feed(f"{text} ").removesuffix(" ")  # the space ends a number
        self.repairs = other.repairs | self.repairs
        return mended

    def _take_key(self, part: str, is_over: bool) -> str:
        if not self._mends_keys:
            return part
        schema = self._open[-1]
        if is_over:
            self._key_start = ""
            self._holds_the_rest = bool(schema.near_keys(str(self._cursor.path[-1])))
            self._held.append(part)
            if self._holds_the_rest:
                return ""
            return self.release()
        if not self._held and len(self._key_start) < _LONGEST_KEY:
            self._key_start += part
            if not may_be_respelled(self._key_start, schema):
                return part
        self._held.append(part)
        return ""

    def _take_string(self, part: str, is_over: bool) -> str:
        room = self._room
        if room is None:
            room = _room_for_string(self._value_schema())
        room -= len(part)
        self._room = None if is_over else room
        if room < 0:
            if not self._held:
                return part
            return self.release() + part
        self._held.append(part)
        if not is_over:
            return ""
        return self._mended_string(self.release())

    def _take_scalar(self, part: str, is_over: bool) -> str:
        """A number's integer part goes out at once, and only what follows that may change."""
        if not values.takes_only_integers(self._value_schema()):
            return part
        passed = ""
        if not self._held:
            passed = values.integer_part(part)
            self._digits.append(passed)
        if len(passed) < len(part):
            self._held.append(part[len(passed) :])
        if is_over:
            if self._held:
                passed += self._mended_fraction("".join(self._digits), self.release())
            self._digits.clear()
        return passed

    def _mended_string(self, written: str) -> str:
        schema, text = self._value_schema(), decoded(written)
        if schema.lists(text):
            return written
        repair, value = _LISTED_STRING, values.listed_member(text, schema)
        if value is None:
            repair, value = _SPELLED_JSON, values.spelled_json(text, schema)
        if value is None or not self._rejects(written) or self._rejects(value) is not False:
            return written
        self._note(repair, self._place, text)
        if repair is _SPELLED_JSON and values.may_have_whole_float(f"{value} "):
            return self._mend_values(value, self._place)
        return value

    def _mended_fraction(self, digits: str, fraction: str) -> str:
        integer = values.as_integer(digits + fraction)
        if integer is None or not integer.startswith(digits) or not self._rejects(f"{digits}.5"):
            return fraction
        self._note(_WHOLE_FLOAT, self._place, digits + fraction)
        return integer.removeprefix(digits)

    def _rejects(self, value: str) -> bool | None:
        """Ask whether no valid call has this JSON here. None if that cannot be told in time."""
        ways = prod(map(self._ways_to, (*self._open, self._value_schema())))
        if ways > min(MOST_WAYS, self._ways_left):
            return None
        self._ways_left -= ways - 1
        place: list[str | int] = []
        for schema, step in zip(self._open, self._place, strict=True):
            if isinstance(step, int):  # the later items are all alike
                step = min(step, schema.tuple_size)
            place.append(step)
        return rejects(self._validator, place, value)

    def _ways_to(self, schema: Schema) -> int:
        if schema not in self._ways:
            self._ways[schema] = ways_to(schema)
        return self._ways[schema]

    def _note(self, repair: str, place: Place, written: str) -> None:
        if repair not in self.repairs:
            self.repairs[repair] = repair.format(pointer(self._schema, place)), written

    @property
    def _place(self) -> Sequence[str | int]:
        return [step for step in self._cursor.path if step is not None]

    def _value_schema(self) -> Schema:
        if not self._open:
            return self._schema
        return _inside(self._open[-1], self._cursor.path[-1])


def _inside(container: Schema, step: Step) -> Schema:
    if isinstance(step, str):
        return container.member(step)
    if step is None:
        return ANYTHING
    return container.item(step)


def _room_for_string(schema: Schema) -> float:
    """Return how long a string may be written, and still be one that is to be mended."""
    if "string" not in schema.kinds:
        return inf
    if not schema.listed_strings:
        return 0
    longest = max(map(len, schema.listed_strings))
    return longest * len(r"\u0000") + _ROOM_FOR_PADDING  # each character may be an escape
