"""Repairing a stream of server-sent events."""

import json
import re
from collections.abc import Iterator

from callsift.servers._proxy.upstream import ProxyError, garbage
from callsift.servers._wires.chat import is_error
from callsift.servers.openai import Repairer

LARGEST_EVENT = 16 << 20  # bytes

_DONE = b"data: [DONE]\n\n"
_LINE_END = re.compile(rb"\r\n|\r|\n")
_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")


class Events:
    """Takes the upstream's bytes as they come, and gives the client's."""

    def __init__(self, repairer: Repairer) -> None:
        self._repairer = repairer
        self._line: list[bytes] = []  # that has not ended yet
        self._event: list[bytes] = []  # its lines so far
        self._size = 0
        self._after_cr = False
        self.is_over = False

    def feed(self, block: bytes) -> Iterator[bytes]:
        *ends, rest = _LINE_END.split(block.removeprefix(b"\n") if self._after_cr else block)
        self._after_cr = block.endswith(b"\r")
        for end in ends:
            line = b"".join([*self._line, self._counted(end)]).removeprefix(b"\xef\xbb\xbf")
            self._line.clear()
            if self.is_over:
                return
            if line:
                self._event.append(line)
            elif self._event:
                lines, self._event, self._size = self._event, [], 0
                yield self._repaired(lines)
        self._line.append(self._counted(rest))

    def close(self) -> Iterator[bytes]:
        """The upstream has ended its response. Some leave out the last blank line, or `[DONE]`."""
        if self._repairer.is_finished or b"".join([*self._event, *self._line]).endswith(b"[DONE]"):
            yield from self.feed(b"\n\n")
            yield b"" if self.is_over else self._last_chunk(failed=False) + _DONE
        else:
            raise ProxyError(502, "upstream_failed", "the upstream ended before the reply did")

    def fail(self, error: ProxyError) -> bytes:
        return self._last_chunk(failed=True) + _frame(error.body)

    def _repaired(self, lines: list[bytes]) -> bytes:
        others = [line for line in lines if not line.startswith(b"data:")]
        data = b"\n".join(line[5:].strip() for line in lines if line.startswith(b"data:"))
        as_it_came = b"\n".join(lines) + b"\n\n"
        if not all(line.startswith(_OTHER_FIELDS) for line in others):
            raise garbage("a line that is no part of an event")
        if not data:
            return as_it_came
        if data == b"[DONE]":
            return self._last_chunk(failed=False) + _DONE
        chunk = json_object(data)
        if is_error(chunk) or b"event:error" in (b"".join(line.split()) for line in others):
            return self._last_chunk(failed=True) + as_it_came
        if (repaired := self._repairer.feed(chunk)) is chunk:
            return as_it_came
        return b"".join(line + b"\n" for line in others) + _frame(repaired)

    def _last_chunk(self, *, failed: bool) -> bytes:
        self.is_over = True
        return _frame(last) if (last := self._repairer.finish(failed=failed)) else b""

    def _counted(self, piece: bytes) -> bytes:
        self._size += len(piece)
        if self._size > LARGEST_EVENT:
            raise garbage(f"an event of more than {LARGEST_EVENT >> 20} MB")
        return piece


def json_object(data: bytes) -> dict[str, object]:
    try:
        # A server that cuts a character in two is no reason to fail.
        value = json.loads(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise garbage("something that is no JSON object")
    return value


def _frame(value: object) -> bytes:
    return f"data: {json.dumps(value)}\n\n".encode()
