"""Cutting the bytes of a stream into its events, and putting events into bytes again."""

import json
import re

from callsift.servers._proxy.errors import garbage
from callsift.servers._wires.shapes import Json, sse_frame

LARGEST_EVENT = 16 << 20  # bytes
_BOM = b"\xef\xbb\xbf"
OF_A_REPLY = (b"message", b"content_block", b"response.", b"chat.")  # begin the names of events
_NAME_AND_OBJECT = re.compile(
    rb"(?:event: (?:%b).*+\n)?+data: ?(\{.*+)" % b"|".join(map(re.escape, OF_A_REPLY))
).fullmatch
_decode = json.JSONDecoder().raw_decode
json_text = json.JSONEncoder(check_circular=False).encode


class ServerSentEvents:
    content_type = b"text/event-stream"
    end = b"\n\n"  # of each event

    def __init__(self) -> None:
        self.unended = bytearray()  # the start of the next event
        self._after_cr = False

    def split(self, block: bytes) -> list[bytes]:
        """Return the events that end in a block, without their ends."""
        if self._after_cr or b"\r" in block:
            block = self._with_plain_newlines(block)
        if not self.unended and block.endswith(self.end):  # as most do
            return block.split(self.end)[:-1]
        unseen = max(len(self.unended) - 1, 0)
        self.unended += block
        events = []
        if self.unended.find(self.end, unseen) >= 0:
            *events, rest = bytes(self.unended).split(self.end)
            self.unended = bytearray(rest)
        if max(map(len, [*events, self.unended])) > LARGEST_EVENT:
            raise garbage(f"an event of more than {LARGEST_EVENT >> 20} MB")
        return events

    def _with_plain_newlines(self, block: bytes) -> bytes:
        if self._after_cr:
            block = block.removeprefix(b"\n")
        self._after_cr = block.endswith(b"\r")
        return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    @staticmethod
    def usual_data(event: bytes) -> bytes | None:
        """Return the data of an event that has one line of JSON, and at most a name beside it."""
        usual = _NAME_AND_OBJECT(event)
        return usual[1] if usual else None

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
        return b"\n".join([*names, b"data: " + data.replace(b"\n", b" ")])

    @staticmethod
    def frame(value: Json) -> bytes:
        return sse_frame(value, json_text).encode()


class JsonLines(ServerSentEvents):
    content_type = b"application/x-ndjson"
    end = b"\n"

    @staticmethod
    def usual_data(event: bytes) -> bytes | None:
        return event if event.startswith(b"{") else None

    @staticmethod
    def parts(event: bytes) -> tuple[bytes, list[bytes]]:
        return event.removeprefix(_BOM).strip(), []

    @staticmethod
    def as_usual(data: bytes, others: list[bytes]) -> bytes:
        return data

    @staticmethod
    def frame(value: Json) -> bytes:
        return json_text(value).encode() + b"\n"


def json_object(data: bytes) -> Json:
    # A server that cuts a character in two is no reason to fail.
    text = data.removeprefix(_BOM).strip().decode(errors="replace")
    try:
        value, end = _decode(text)
        if type(value) is dict and end == len(text):
            return value
    except (ValueError, RecursionError):
        pass
    raise garbage("something that is no JSON object")
