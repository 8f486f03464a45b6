"""The arguments of one call that the back end has parsed. They pass unchanged if they are sound.

The engine's reader reads them, so the slips that it repairs in text are repaired here too.

    {"pct": 4,}            loses its comma
    {"pct": 40}{"pct": 5}  the second object waits, and becomes a second call
    {"pct": 40}{"on": 1}   may be one call in two parts, and so is broken
    {}{"pct": 40}          is one call, so the brace that closes an empty object waits
    {"pct": 4O}            is broken, and its last brace never goes out
"""

import re

from callsift._limits import DEEPEST, Limits
from callsift._schema.schema import Schema
from callsift._text.faults import Malformed, Unreadable
from callsift._text.json_cursor import JsonCursor
from callsift._text.markers import markers
from callsift._text.sink import Sink
from callsift._text.source import CUT, FastPath, Reading, Source
from callsift.grammars._values.json import read_json_arguments
from callsift.servers._repair.sameness import are_separate_calls, exact_meaning

_SPACE = " \t\r\n"
_NO_ARGUMENTS = ("", "null", '""')
# An object, as it is or encoded in a string, as far as it has come. A block of code is none.
_MAY_BE_AN_OBJECT = re.compile(
    r"""\s*+"?(?:\s|\\n)*+(?:$|\{(?:\s|\\n)*+(?:$|[\\"'}]|\w++\s*+(?::|$)))"""
).match
_TELLING_START = 64  # characters
_LIMITS = Limits(call_size=1 << 40, depth=DEEPEST)  # `OwnCalls` limits the size
_NO_MARKERS = markers()
_LONGEST_TOKEN = 64  # characters. A fast path is slow on longer text


class _Object(Sink):
    """The JSON of one object, as the reader has repaired it."""

    __slots__ = ("_schema", "is_whole", "start")

    streams = True

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self._schema = schema
        self.start = 0  # in the back end's text
        self.is_whole = False

    @property
    def schema(self) -> Schema:
        return self._schema


class OwnArguments:
    """The reader runs only when something is asked, so a held call is read in one go.

    `takes_nothing` says that the tool has no parameters, so that `{}` need not wait.
    `may_omit` says that on this wire, to give no text at all is no fault.
    """

    def __init__(self, schema: Schema, *, takes_nothing: bool, may_omit: bool) -> None:
        self._schema, self._takes_nothing, self._may_omit = schema, takes_nothing, may_omit
        self._pieces: list[str] = []  # as they came
        self._read_count = 0  # of those
        self._objects = [_Object(schema)]
        self._taken_count = 0  # of the first object's pieces, which have gone out
        self._source = Source(_LIMITS, _NO_MARKERS)
        self._reader: Reading[None] | None = _read(self._source, self._objects, takes_nothing)
        self._fast_path: FastPath | None = None
        self._broken: JsonCursor | None = None  # follows the text once the reader has given up
        self.repairs: set[str] = set()
        self.cut_off = ""  # a last glued object that is not whole

    def add(self, text: str) -> None:
        self._pieces.append(text)

    def take(self) -> str:
        """Return what may go out now."""
        self._catch_up()
        pieces = self._objects[0].pieces
        text = "".join(pieces[self._taken_count :])
        self._taken_count = len(pieces)
        return text

    @property
    def text(self) -> str:
        """All that the back end has sent."""
        return "".join(self._pieces)

    @property
    def is_no_object(self) -> bool:
        """Whether the text is not even a try at JSON arguments."""
        start = "".join(self._pieces[:_TELLING_START])[:_TELLING_START]
        return start.strip(_SPACE) not in _NO_ARGUMENTS and not _MAY_BE_AN_OBJECT(start)

    @property
    def has_members(self) -> bool:
        self._catch_up()
        return _has_members(self._objects[0])

    @property
    def is_closed(self) -> bool:
        """Whether the first object may go out to its last brace."""
        return (self.has_members or self._takes_nothing) and self._objects[0].is_whole

    @property
    def is_unfinished(self) -> bool:
        """Whether more text is due, to close a bracket or to begin at all."""
        self._catch_up()
        if self._broken:
            return bool(self._broken.path)
        return not self._objects[-1].is_whole

    def objects(self, *, is_cut: bool) -> list[str] | None:
        """Return the arguments of each call that this comes to in the end, or None if it is broken.

        If the output `is_cut` in this call, to have no arguments yet is to be unfinished.
        """
        if self.text.strip(_SPACE) in _NO_ARGUMENTS:
            if not self._may_omit:
                self.repairs.add("the arguments are empty")
            if is_cut:
                return None
            return ["{}"]
        self._catch_up()
        self._source.ending = CUT
        self._wake()
        whole = [one for one in self._objects if one.is_whole]
        if self._broken:
            if self._objects[-1].is_whole or not self.is_closed:
                return None
            self.cut_off = self.text[self._objects[-1].start :]
        self.repairs.update(message for one in whole for message in one.repairs)
        if len(self._objects) > 1:
            return self._unglued([_json_of(one) for one in whole])
        if self.repairs:
            return [_json_of(whole[0])]
        return [self.text]

    def rest_of(self, arguments: str) -> str:
        """Return what is still to be sent, for the call to have these arguments."""
        if self.is_closed:
            return self.take()
        sent = "".join(self._objects[0].pieces[: self._taken_count])  # at most the opening brace
        if arguments.startswith(sent):
            return arguments.removeprefix(sent)
        return arguments.lstrip().removeprefix("{")

    def _unglued(self, objects: list[str]) -> list[str] | None:
        if len(objects) > 1:
            self.repairs.add("several objects are glued together as the arguments")
        # A back end that sends the same arguments again has not made a second call.
        distinct: dict[str, str] = {}
        for one in objects:
            distinct.setdefault(exact_meaning(one), one)
        if len(distinct) > 1 and (self.has_members or not self.is_closed):
            distinct.pop("{}", None)
        objects = list(distinct.values())
        if len(objects) == 1 and not self.cut_off:
            return objects
        if are_separate_calls(objects, self.cut_off, self._schema.required):
            return objects
        return None

    def _catch_up(self) -> None:
        text = "".join(self._pieces[self._read_count :])
        self._read_count = len(self._pieces)
        if self._broken:
            self._broken.skip(text)
        if not text or self._reader is None:
            return
        written = None
        if len(text) <= _LONGEST_TOKEN:
            written = self._source.try_fast_path(self._fast_path, text)
        if written is None:
            self._source.push(text)
            self._wake()
        else:
            self._objects[-1].write(written)

    def _wake(self) -> None:
        if self._reader is None:
            return
        try:
            self._fast_path = next(self._reader)
        except StopIteration:
            self._reader = None
        except (Unreadable, RecursionError):
            self._reader, self._broken = None, JsonCursor()
            self._broken.skip(self.text)


def _read(source: Source, objects: list[_Object], takes_nothing: bool) -> Reading[None]:
    """Read each object into one of `objects`. The first also takes the whitespace around it."""
    first = objects[0]
    space: list[str] = []
    if (yield from source.pass_space(space.append)) not in ("{", '"'):
        raise Malformed("expected a JSON object of arguments")
    first.write("".join(space) + "{")
    source.hold()
    yield from read_json_arguments(source, first)
    first.is_whole = True
    if _has_members(first):
        first.write("}")
    elif takes_nothing:
        first.write("}" if first.repairs else source.held()[1:])
    else:
        yield from source.skip_space()
    char = yield from source.pass_space(first.write)
    while char == "{":
        glued = _Object(first.schema)
        glued.start = source.tell()
        objects.append(glued)
        glued.write("{")
        yield from read_json_arguments(source, glued)
        glued.write("}")
        glued.is_whole = True
        char = yield from source.skip_space()
    if char:
        raise Malformed("expected nothing after the arguments")


def _json_of(whole: _Object) -> str:
    if _has_members(whole):
        return "".join(whole.pieces).strip(_SPACE)
    return "{}"


def _has_members(one: _Object) -> bool:
    return any(piece.strip("{}" + _SPACE) for piece in one.pieces)
