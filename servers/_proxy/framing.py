"""Cutting the bytes of a stream into its events, and putting events into bytes again."""

import json
import json.scanner
import re
from typing import Any, NamedTuple

from callsift.servers._proxy.errors import garbage
from callsift.servers._wires.shapes import Json, sse_frame

LARGEST_EVENT = 16 << 20  # bytes
_LARGE_JSON = 1 << 19  # past this, one call into C would keep all other threads waiting
_LINE_END = re.compile(rb"\r\n|\r|\n")
_BOM = b"\xef\xbb\xbf"


class RawEvent(NamedTuple):
    lines: list[bytes]
    size: int


class ServerSentEvents:
    content_type = b"text/event-stream"

    def __init__(self) -> None:
        self._line: list[bytes] = []  # that has not ended yet
        self._event: list[bytes] = []  # its lines so far
        self._size = 0
        self._after_cr = False

    def split(self, block: bytes) -> list[RawEvent]:
        block, self._after_cr = (
            block.removeprefix(b"\n") if self._after_cr else block,
            block[-1:] == b"\r",
        )
        *ends, rest = _LINE_END.split(block) if b"\r" in block else block.split(b"\n")
        events = []
        for line in ends:
            self._size += len(line)
            if self._line:
                line, self._line = b"".join([*self._line, line]), []
            if line:
                self._event.append(line.removeprefix(_BOM))
            if self._event and self._ends_event(line):
                events.append(RawEvent(self._event, self._size))
                self._event, self._size = [], 0
        if rest:
            self._line.append(rest)
            self._size += len(rest)
        if self._size > LARGEST_EVENT:
            raise garbage(f"an event of more than {LARGEST_EVENT >> 20} MB")
        return events

    def _ends_event(self, line: bytes) -> bool:
        return not line

    @staticmethod
    def parts(event: RawEvent) -> tuple[bytes, list[bytes]]:
        """Return its data, and its other lines. By the specification, any line is legal."""
        data, others = [], []
        for line in event.lines:
            if line.startswith(b"data:") or line == b"data":
                data.append(line[5:].strip())
            else:
                others.append(line)
        return b"\n".join(data), others

    @staticmethod
    def as_it_came(event: RawEvent) -> bytes:
        return b"\n".join(event.lines) + b"\n\n"

    @staticmethod
    def frame(value: Json, size: int = 0) -> bytes:
        return sse_frame(value, lambda one: json_text(one, size)).encode()


class JsonLines(ServerSentEvents):
    content_type = b"application/x-ndjson"

    def _ends_event(self, line: bytes) -> bool:
        return True

    @staticmethod
    def parts(event: RawEvent) -> tuple[bytes, list[bytes]]:
        return event.lines[0].strip(), []

    @staticmethod
    def as_it_came(event: RawEvent) -> bytes:
        return event.lines[0] + b"\n"

    @staticmethod
    def frame(value: Json, size: int = 0) -> bytes:
        return json_text(value, size).encode() + b"\n"


def json_object(data: bytes, *, is_alone: bool = False) -> Json:
    """`is_alone` says that the process has nothing else to do meanwhile."""
    decode = _decode if is_alone or len(data) < _LARGE_JSON else _decode_in_python
    try:
        # A server that cuts a character in two is no reason to fail.
        value = decode(data.removeprefix(_BOM).decode(errors="replace"))
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise garbage("something that is no JSON object")
    return value


def json_text(value: Json, size: int) -> str:
    """`size` is about how long it will be."""
    return json.dumps(value) if size < _LARGE_JSON else _encode_in_python(value)


def _encode_in_python(value: Any) -> str:
    if isinstance(value, dict):
        members = (f"{json.dumps(key)}: {_encode_in_python(one)}" for key, one in value.items())
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_encode_in_python, value))}]"
    if isinstance(value, str):
        slices = (value[at : at + _LARGE_JSON] for at in range(0, len(value), _LARGE_JSON))
        return "".join(['"', *(json.dumps(one)[1:-1] for one in slices), '"'])
    return json.dumps(value)


def _decode_in_python(text: str) -> Any:
    decoder: Any = json.JSONDecoder()
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder.decode(text)


_decode = json.JSONDecoder().decode
