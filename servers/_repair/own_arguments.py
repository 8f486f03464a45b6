"""The arguments of one call that the back end has parsed. They pass unchanged if they are sound.

{"pct": 40}            goes out as it comes
{"pct": 40}{"pct": 5}  the second object waits, and becomes a second call
{"pct": 40}{"on": 1}   may be one call in two parts, and so is broken
{}{"pct": 40}          is one call, so the brace that closes an empty object waits
"{\\"pct\\": 40}"        waits whole, and is decoded once more
{"pct": 4,}            goes out but for its last brace, and is broken in the end
"""

import json
import re
from collections.abc import Collection
from typing import NoReturn

from callsift._text.json_text import escape
from callsift.servers._repair.sameness import are_separate_calls, exact_meaning

_TOKEN = re.compile(r'[][{}"\\\x00-\x1f]')  # no other character changes where the text stands
_SPACE = " \t\r\n"
_NOT_SPACE = re.compile(f"[^{_SPACE}]")
_NO_ARGUMENTS = ("", "null", '""')


class OwnArguments:
    """`takes_nothing` says that the tool has no parameters, so that `{}` need not wait.

    `may_omit` says that on this wire, to give no text at all is no fault.
    """

    def __init__(self, *, takes_nothing: bool, may_omit: bool) -> None:
        self._takes_nothing, self._may_omit = takes_nothing, may_omit
        self._sent: list[str] = []  # the first object so far
        self._held: list[str] = []
        self._depth = 0
        self._in_string = self._is_escaped = False
        self._is_holding = False  # all further text
        self.has_members = False
        self.is_closed = False  # the first object has gone out to its last brace
        self.repairs: set[str] = set()
        self.cut_off = ""  # a last glued object that is not whole

    @property
    def text(self) -> str:
        return "".join(self._sent + self._held)

    @property
    def is_unfinished(self) -> bool:
        return bool(self._depth or self.cut_off) or not self.text.strip(_SPACE)

    def feed(self, text: str) -> str:
        """Take the next piece, and return what may go out now."""
        if self._depth:
            if self._is_escaped or _TOKEN.search(text):
                return self._follow(text)
            self._sent.append(text)
            return text
        start = text.lstrip(_SPACE)[:1]
        if self.is_closed and not (start or self._is_holding):
            self._sent.append(text)
            return text
        if start == "{" and not (self._sent or self._is_holding):
            text, self._held = "".join(self._held) + text, []
            return self._follow(text)
        self._held.append(text)
        self._is_holding |= bool(start)
        return ""

    def objects(self, required: Collection[str], *, is_cut: bool) -> list[str] | None:
        """Return the arguments of each call that this comes to in the end, or None if it is broken.

        `required` are the keys that its tool needs. If the output `is_cut` in this call, to have no
        arguments yet is to be unfinished.
        """
        text = self.text
        if text.strip(_SPACE) in _NO_ARGUMENTS:
            if not self._may_omit:
                self.repairs.add("the arguments are empty")
            return None if is_cut else ["{}"]
        if not self._sent:
            self.repairs.add("the arguments are encoded twice")
            text = _decoded(text)
        if self.is_closed and not self._held:
            return [text]
        objects, rest = _split(text)
        if not objects or (rest and not (rest[0] == "{" and self.is_closed)):
            return None
        if len(objects) == 1 and not rest:
            return [text]
        if objects[1:]:
            self.repairs.add("several objects are glued together as the arguments")
        # A back end that sends the same arguments again has not made a second call.
        distinct: dict[str, str] = {}
        for one in objects:
            distinct.setdefault(exact_meaning(one), one)
        if len(distinct) > 1 and (self.has_members or not self.is_closed):
            distinct.pop("{}", None)
        objects, self.cut_off = [*distinct.values()], rest
        if (rest or objects[1:]) and not are_separate_calls(objects, rest, required):
            return None
        return objects

    def rest_of(self, arguments: str) -> str:
        """Return what is still to be sent, for the call to have these arguments."""
        sent = "".join(self._sent)
        if self.is_closed:
            return ""
        return (
            arguments.removeprefix(sent) if arguments.startswith(sent) else arguments.lstrip()[1:]
        )

    def _follow(self, text: str) -> str:
        """Pass on the first object up to its end, with raw line breaks in strings escaped."""
        pieces, start, end = list[str](), 0, len(text)
        escaped_at = 0 if self._is_escaped else -1
        for found in _TOKEN.finditer(text):
            char, at = found[0], found.start()
            if at == escaped_at:
                continue
            if char == '"':
                self._in_string, self.has_members = not self._in_string, True
            elif self._in_string and char == "\\":
                escaped_at = at + 1
            elif self._in_string and char < " ":
                pieces += text[start:at], escape(char)
                start = at + 1
                self.repairs.add("a string holds a raw control character")
            elif not self._in_string and char in "{[":
                self._depth += 1
            elif not self._in_string and char in "}]":
                self._depth -= 1
                if not self._depth:
                    whole = "".join([*self._sent, *pieces, text[start : at + 1]])
                    may_close = self.has_members or self._takes_nothing
                    self.is_closed = may_close and bool(_split(whole)[0])
                    end = at + 1 if self.is_closed else at
                    break
        self._is_escaped = escaped_at == len(text)
        self._sent.append(passed := "".join(pieces) + text[start:end])
        return passed + self.feed(text[end:]) if end < len(text) else passed


def _decoded(text: str) -> str:
    """Return the text that a JSON string holds, or nothing if this is none."""
    try:
        inner = json.loads(text)
    except (ValueError, RecursionError):
        return ""
    return inner if isinstance(inner, str) else ""


def _split(text: str) -> tuple[list[str], str]:
    """Return the JSON objects with which a text begins, and the rest if that is more than space."""
    objects, end = list[str](), 0
    while found := _NOT_SPACE.search(text, end):
        try:
            value, end = _STRICT.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            return objects, text[found.start() :]
        objects.append(text[found.start() : end])
    return objects, ""


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"JSON has no {constant}")


_STRICT = json.JSONDecoder(parse_constant=_refuse, parse_int=len)  # Python limits an int's digits
