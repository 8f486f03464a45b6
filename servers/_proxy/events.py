"""Repairing the bytes of one stream. There is no I/O here."""

import re
from contextlib import suppress

from callsift.servers._proxy.errors import ProxyError, ended_early, logged
from callsift.servers._proxy.framing import OF_A_REPLY, JsonLines, ServerSentEvents, json_object
from callsift.servers._proxy.repairer import ReportingRepairer
from callsift.servers._wires.chat import ChatWire
from callsift.servers._wires.messages import MessagesWire
from callsift.servers._wires.shapes import Json, object_at, text_at

_DONE = b"data: [DONE]\n\n"
_PING = b'event: ping\ndata: {"type": "ping"}\n\n'
_COMMENT = b": ping\n\n"
_KEEP_ALIVE = re.compile(rb"\W*(?:ping|pong|keep[-_ ]?alive|heartbeat|null)\b", re.IGNORECASE).match


class Events:
    """Takes the upstream's blocks, and gives the client's."""

    def __init__(self, repairer: ReportingRepairer, framing: ServerSentEvents) -> None:
        self.repairer, self.framing = repairer, framing
        self.is_over = False
        self._wire = repairer.wire
        self._ends_with_done = isinstance(self._wire, ChatWire)

    def feed(self, block: bytes) -> bytes:
        sent = []
        try:
            usual = self.framing.usual(block)
            if usual and not (self.framing.unended or self.is_over):  # most blocks are one event
                return self._repaired(json_object(usual[1]), block)
            for event in self.framing.split(block):
                usual = self.framing.usual(event)
                if usual and not self.is_over:
                    sent.append(self._repaired(json_object(usual[1]), event))
                else:
                    sent.append(self._read_unusual(event))
        except ProxyError as error:
            sent.append(self.fail(error))
        return b"".join(sent)

    def close(self) -> bytes:
        """The upstream has ended its response. Some leave out the last blank line, or `[DONE]`."""
        sent = b""
        with suppress(ProxyError):  # it has ended inside an event
            sent = self._read_unusual(bytes(self.framing.unended))
        if not self.is_over:
            sent += self._framed(self.repairer.end_of_body())
        if self.is_over:
            return sent
        if self.repairer.is_finished:
            return sent + self._end()
        return sent + self.fail(ended_early())

    def fail(self, error: ProxyError) -> bytes:
        """Spoil any call that is streaming, and then tell the client why."""
        if self.is_over:  # the reply is whole, whatever follows it
            return b""
        self.is_over = True
        logged(error)
        last = self.repairer.finish_all(failed=True)
        return self._framed(last + self._wire.error_events(error.status, error.code, error.message))

    def held_size(self) -> int:
        """Return how much the next block might have read again, at most."""
        return len(self.framing.unended) + self.repairer.held_size()

    def sign_of_life(self) -> bytes:
        return self._framed(self.repairer.sign_of_life())

    def _repaired(self, given: Json, event: bytes) -> bytes:
        sent = b""
        for piece in self.repairer.feed_all(given):
            if piece is given or piece == given:
                sent += event
            else:
                sent += self.framing.frame(piece)
        if self._wire.is_over:
            self._note_end()
        return sent

    def _read_unusual(self, event: bytes) -> bytes:
        data, others = self.framing.parts(event)
        if data == b"[DONE]":
            return self._done()
        if self.is_over:
            return b""
        said = error_in(data, others)
        if said is not None:
            return self.fail(ProxyError(502, "upstream_error", said))
        if not data:  # a client would try to decode an empty `data`
            return b"\n".join(others) + self.framing.end if others else b""
        try:
            given = json_object(data)
        except ProxyError:
            if not _is_keep_alive(data, others):
                raise
            return self._keep_alive()
        sent = self._repaired(given, self.framing.as_usual(data, others))
        kept = [line + b"\n" for line in others if not line.startswith(b"event:")]
        return b"".join([*kept, sent]) if sent else b""

    def _keep_alive(self) -> bytes:
        """A client would try to decode its data, so it goes on in a form that all of them take."""
        if isinstance(self.framing, JsonLines):
            return b""
        if isinstance(self._wire, MessagesWire):
            return _PING
        return _COMMENT

    def _done(self) -> bytes:
        """In chat this ends the reply. Open Responses has it after the last event."""
        if self._ends_with_done:
            return b"" if self.is_over else self._end()
        if self.is_over and not isinstance(self.framing, JsonLines):
            return _DONE
        return b""

    def _end(self) -> bytes:
        last = self._framed(self.repairer.finish_all())
        self._note_end()
        return last + _DONE if self._ends_with_done and not self.repairer.has_failed else last

    def _note_end(self) -> None:
        self.is_over = True
        self.repairer.advise()

    def _framed(self, pieces: list[Json]) -> bytes:
        return b"".join(map(self.framing.frame, pieces))


def _is_keep_alive(data: bytes, others: list[bytes]) -> bool:
    """Whether an event that is no JSON object is sure to be no part of the reply."""
    names = [line.partition(b":")[2].strip() for line in others if line.startswith(b"event:")]
    name = names[-1] if names else b""
    if _KEEP_ALIVE(name):
        return True
    if data.startswith(b"{") or name.startswith(OF_A_REPLY):
        return False
    return bool(name or _KEEP_ALIVE(data))


def error_in(data: bytes, others: list[bytes]) -> str | None:
    """Return the message of an error that no client would see, as in llama.cpp's `error:` field."""
    fields = {name: value.strip() for name, _, value in (line.partition(b":") for line in others)}
    if (text := fields.get(b"error")) is None and fields.get(b"event") != b"error":
        return None
    try:
        error = json_object(text or data)
    except ProxyError:
        return (text or data).decode(errors="replace") or "the upstream has failed"
    if text is None and (error.get("error") or error.get("type") == "error"):
        return None  # it is in its wire's own shape
    return text_at(object_at(error, "error") or error, "message") or "the upstream has failed"
