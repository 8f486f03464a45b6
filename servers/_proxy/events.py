"""Repairing the events of one stream. There is no I/O here."""

import re
from contextlib import suppress

from callsift.servers._proxy.errors import ProxyError, logged
from callsift.servers._proxy.framing import JsonLines, RawEvent, ServerSentEvents, json_object
from callsift.servers._proxy.repairer import ReportingRepairer
from callsift.servers._wires.chat import ChatWire
from callsift.servers._wires.messages import MessagesWire
from callsift.servers._wires.shapes import Json, object_at, text_at

_DONE = b"data: [DONE]\n\n"
_PING = b'event: ping\ndata: {"type": "ping"}\n\n'
_COMMENT = b": ping\n\n"
_KEEP_ALIVE = re.compile(rb"\W*(?:ping|pong|keep[-_ ]?alive|heartbeat|null)\b", re.IGNORECASE).match
_OF_A_REPLY = (b"message", b"content_block", b"response.", b"chat.")  # begin the names of events


class Events:
    """Takes the upstream's events, and gives the client's bytes."""

    def __init__(self, repairer: ReportingRepairer, framing: ServerSentEvents) -> None:
        self.repairer, self.framing = repairer, framing
        self.is_over = False
        self._ends_with_done = isinstance(repairer.wire, ChatWire)

    def repaired(self, event: RawEvent) -> bytes:
        data, others = self.framing.parts(event)
        if data == b"[DONE]":
            return self._done()
        if self.is_over:
            return b""
        if others and (said := _error_in(data, others)) is not None:
            return self.fail(ProxyError(502, "upstream_error", said))
        if not data:  # a client would try to decode an empty `data`
            return self.framing.as_it_came(event._replace(lines=others)) if others else b""
        try:
            given = json_object(data)
        except ProxyError:
            if not _is_keep_alive(data, others):
                raise
            return self._keep_alive()
        repaired = self.repairer.feed_all(given)
        if self.repairer.wire.is_over:
            self._note_end()
        kept = b"".join(line + b"\n" for line in others if not line.startswith(b"event:"))
        frames = []
        for piece in repaired:
            is_same = piece is given or (not self._ends_with_done and piece == given and others)
            frame = self.framing.as_it_came(event) if is_same else kept + self._frame(piece, event)
            frames.append(frame)
            kept = b""
        return b"".join(frames)

    def all_repaired(self, events: list[RawEvent]) -> bytes:
        return b"".join(map(self.repaired, events))

    def after_end(self, block: bytes) -> bytes:
        with suppress(ProxyError):  # the reply is whole, whatever follows it
            return self.all_repaired(self.framing.split(block))
        return b""

    def sign_of_life(self) -> bytes:
        return b"".join(map(self.framing.frame, self.repairer.sign_of_life()))

    def close(self, last: list[RawEvent]) -> bytes:
        """The upstream has ended its response. Some leave out the last blank line, or `[DONE]`."""
        sent = b""
        with suppress(ProxyError):  # it has ended inside an event
            sent = self.all_repaired(last)
        if self.is_over:
            return sent
        if self.repairer.is_finished:
            return sent + self._end()
        message = "the upstream ended before the reply did"
        return sent + self.fail(ProxyError(502, "upstream_failed", message))

    def fail(self, error: ProxyError) -> bytes:
        """Spoil any call that is streaming, and then tell the client why."""
        self.is_over = True
        logged(error)
        last = self.repairer.finish_all(failed=True)
        last += self.repairer.wire.error_events(error.status, error.code, error.message)
        return b"".join(map(self.framing.frame, last))

    def _keep_alive(self) -> bytes:
        """A client would try to decode its data, so it goes on in a form that all of them take."""
        if isinstance(self.framing, JsonLines):
            return b""
        if isinstance(self.repairer.wire, MessagesWire):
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
        last = b"".join(map(self.framing.frame, self.repairer.finish_all()))
        self._note_end()
        return last + _DONE if self._ends_with_done and not self.repairer.has_failed else last

    def _note_end(self) -> None:
        self.is_over = True
        self.repairer.advise()

    def _frame(self, piece: Json, event: RawEvent) -> bytes:
        return self.framing.frame(piece, event.size)


def _is_keep_alive(data: bytes, others: list[bytes]) -> bool:
    """Whether an event that is no JSON object is sure to be no part of the reply."""
    names = [line.partition(b":")[2].strip() for line in others if line.startswith(b"event:")]
    name = names[-1] if names else b""
    if _KEEP_ALIVE(name):
        return True
    if data.startswith(b"{") or name.startswith(_OF_A_REPLY):
        return False
    return bool(name or _KEEP_ALIVE(data))


def _error_in(data: bytes, others: list[bytes]) -> str | None:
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
