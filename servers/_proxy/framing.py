"""Cutting the bytes of a stream into its events, and putting events into bytes again."""

import json
import re
from contextlib import suppress
from functools import lru_cache

import msgspec

from callsift.servers._proxy.errors import garbage
from callsift.servers._wires.shapes import Json, event_line

LARGEST_EVENT = 16 << 20  # bytes
_BOM = b"\xef\xbb\xbf"
OF_A_REPLY = (b"message", b"content_block", b"response.", b"chat.")  # begin the names of events
_NAME = rb"event: (?:%b)[\w.]*+\n" % b"|".join(map(re.escape, OF_A_REPLY))
_decode = msgspec.json.Decoder().decode
_encode, _spaced = msgspec.json.Encoder().encode, msgspec.json.format


class ServerSentEvents:
    content_type = b"text/event-stream"
    end = b"\n\n"  # of each event
    usual = re.compile(rb"(?:%b)?+data: ?(\{[^\r\n]*+)\n\n" % _NAME).fullmatch
    """Finds the data of an event that has one line of JSON, and at most a name beside it."""

    def __init__(self) -> None:
        self.unended = bytearray()  # the start of the next event
        self._after_cr = False

    def split(self, block: bytes) -> list[bytes]:
        """Return the events that end in a block."""
        if self._after_cr or b"\r" in block:
            block = self._with_plain_newlines(block)
        unseen = max(len(self.unended) - 1, 0)
        self.unended += block
        events = []
        if self.unended.find(self.end, unseen) >= 0:
            *events, rest = bytes(self.unended).split(self.end)
            self.unended = bytearray(rest)
        if max(map(len, [*events, self.unended])) > LARGEST_EVENT:
            raise garbage(f"an event of more than {LARGEST_EVENT >> 20} MB")
        return [event + self.end for event in events]

    def _with_plain_newlines(self, block: bytes) -> bytes:
        if self._after_cr:
            block = block.removeprefix(b"\n")
        self._after_cr = block.endswith(b"\r")
        return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    @staticmethod
    def parts(event: bytes) -> tuple[bytes, list[bytes]]:
        """Return its data, and its other lines. By the specification, any line is legal."""
        data, others = [], []
        for line in event.removeprefix(_BOM).split(b"\n"):
            if line.startswith(b"data:") or line == b"data":
                data.append(line[5:].strip())
            elif line:
                others.append(line)
        return b"\n".join(data), others

    @staticmethod
    def as_usual(data: bytes, others: list[bytes]) -> bytes:
        """Return an event that has only its name, and its JSON on one line."""
        names = [line for line in others if line.startswith(b"event:")]
        return b"\n".join([*names, b"data: " + data.replace(b"\n", b" "), b"\n"])

    @staticmethod
    def frame(value: Json) -> bytes:
        kind = value.get("type")
        return b"%bdata: %b\n\n" % (
            _name_line(kind) if type(kind) is str else b"",
            json_bytes(value),
        )


class JsonLines(ServerSentEvents):
    content_type = b"application/x-ndjson"
    end = b"\n"
    usual = re.compile(rb"(\{[^\r\n]*+)\n").fullmatch

    @staticmethod
    def parts(event: bytes) -> tuple[bytes, list[bytes]]:
        return event.removeprefix(_BOM).strip(), []

    @staticmethod
    def as_usual(data: bytes, others: list[bytes]) -> bytes:
        return data + b"\n"

    @staticmethod
    def frame(value: Json) -> bytes:
        return json_bytes(value) + b"\n"


@lru_cache(maxsize=64)
def _name_line(kind: str) -> bytes:
    return event_line(kind).encode()


def json_bytes(value: Json) -> bytes:
    """Write ASCII, as some clients end a line at U+2028, and keep `-Infinity`.

    msgspec does neither, but is several times as fast.
    """
    try:
        data = _encode(value)
        if data.isascii() and b"null" not in data:
            return _spaced(data, indent=0)
    except UnicodeError:  # a lone surrogate
        pass
    return json.dumps(value).encode()


def json_object(data: bytes) -> Json:
    try:
        value = _decode(data)
    except (ValueError, RecursionError):
        value = _lenient(data)
    if type(value) is not dict:
        raise garbage("something that is no JSON object")
    return value


def _lenient(data: bytes) -> object:
    """A character that is cut in two, or `-Infinity` as a logprob, is no reason to fail."""
    with suppress(ValueError, RecursionError):
        return json.loads(data.decode("utf-8-sig", errors="replace"))
    return None
