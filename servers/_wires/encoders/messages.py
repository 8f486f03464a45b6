"""Encoding for Anthropic's Messages, whose specification requires many fields that may be null."""

from callsift import Finish, WholeCalls
from callsift.servers._wires.aborts import BrokenCallError
from callsift.servers._wires.blocks import Placer
from callsift.servers._wires.encoders.base import Encoder, as_request
from callsift.servers._wires.gate import WireEvent
from callsift.servers._wires.ids import messages_id
from callsift.servers._wires.messages import MessagesWire
from callsift.servers._wires.messages_writer import MessagesWriter
from callsift.servers._wires.shapes import Json, new_id

_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use"}
_CUT = "max_tokens"  # also for `abort` and `error`, for which the wire has no word
_NO_STOP = dict.fromkeys(("stop_reason", "stop_sequence", "stop_details", "container"))
_NO_USAGE = {
    "input_tokens": 0,
    "output_tokens": 0,
    "cache_creation": None,
    "cache_creation_input_tokens": None,
    "cache_read_input_tokens": None,
    "inference_geo": None,
    "output_tokens_details": None,
    "server_tool_use": None,
    "service_tier": None,
}


class MessageEncoder(Encoder):
    """Turns one stream's events into those of Anthropic's Messages API.

    Fill in `usage` before `Finish` is encoded. After it, `message` is the whole reply.
    """

    __slots__ = ("_has_begun", "_placer", "_writer", "message")

    def __init__(
        self,
        model: str = "",
        *,
        id: str | None = None,
        request: object = None,
        whole_calls: WholeCalls | None = None,
    ) -> None:
        super().__init__(whole_calls, as_request(request), messages_id)
        self._usage = {"input_tokens": 0, "output_tokens": 0}
        self.message: Json = {
            "id": id or new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [],
            **_NO_STOP,
        }
        self._writer = MessagesWriter()
        self._placer = Placer(self._writer)
        self._has_begun = False

    @property
    def _full_usage(self) -> Json:
        return _NO_USAGE | (self._usage or {})

    def _encoded(self, events: list[WireEvent]) -> list[Json]:
        writer = self._writer
        if not self._has_begun:
            message, self._has_begun = self.message | {"usage": self._full_usage}, True
            writer.events.append({"type": "message_start", "message": message})
        for event in events:
            self._placer.write([event])
            if isinstance(event, Finish):
                self._finish(_STOP_REASONS.get(event.reason, _CUT))
        return writer.take()

    def _sign_of_life(self) -> list[Json]:
        return [{"type": "ping"}]

    def _failure(self, error: BrokenCallError) -> list[Json]:
        return [MessagesWire.error_body(error.status, error.code, str(error))]

    def _finish(self, reason: str) -> None:
        writer, delta, usage = self._writer, _NO_STOP | {"stop_reason": reason}, self._full_usage
        self._placer.finish()
        writer.events.append({"type": "message_delta", "delta": delta, "usage": usage})
        writer.events.append({"type": "message_stop"})
        self.message = self.message | delta | {"content": writer.content, "usage": usage}
