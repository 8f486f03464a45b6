"""The three wires for a server of one's own, with the gate and the writers that the repairer uses.

Each holds a call until it is complete and valid. `whole_calls=False` or `"short"` streams its
arguments instead, as `CALLSIFT_WHOLE_CALLS` does. Problems are left out.
"""

import time
from collections.abc import Container, Iterable

from callsift import CallArguments, Content, Event, Finish, Reasoning, WholeCalls
from callsift.servers._reporting import settings
from callsift.servers._wires.aborts import BrokenCallError
from callsift.servers._wires.blocks import Placer
from callsift.servers._wires.chat_shapes import call_delta, chat_head, finish_reason
from callsift.servers._wires.decoded import Wire
from callsift.servers._wires.gate import CallGate, Pulse, WireEvent
from callsift.servers._wires.messages import MessagesWire
from callsift.servers._wires.messages_writer import MessagesWriter
from callsift.servers._wires.responses_writer import ResponsesWriter
from callsift.servers._wires.shapes import Json, never_streamed, new_id, tool_shapes

# Neither wire has a word for `abort` or `error`, and these tell that the reply is incomplete.
_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use"}
_CUT = "max_tokens"


class Encoder:
    def __init__(self, whole_calls: WholeCalls | None, held: Container[str] = ()) -> None:
        self._gate = CallGate(settings.whole_calls() if whole_calls is None else whole_calls, held)
        self._pulse = Pulse()
        self._is_finished = False
        self.has_failed = False
        """A call broke after it had begun to stream, so the reply has ended with an error."""

    def encode(self, events: Iterable[Event]) -> list[Json]:
        """Call it for each delta, even one without events, so that a held call shows life."""
        if self.has_failed:
            return []
        try:
            passed = self._gate.convert(list(events))
        except BrokenCallError as error:
            self.has_failed = True
            return self._failure(error)
        encoded = self._encoded(passed)
        self._is_finished |= bool(passed) and type(passed[-1]) is Finish
        if not (encoded or self._is_finished) and self._pulse.is_due:
            encoded = self._sign_of_life()
        if encoded:
            self._pulse.beat()
        return encoded

    def _encoded(self, events: list[WireEvent]) -> list[Json]:
        raise NotImplementedError

    def _sign_of_life(self) -> list[Json]:
        raise NotImplementedError

    def _failure(self, error: BrokenCallError) -> list[Json]:
        raise NotImplementedError


class ChunkEncoder(Encoder):
    """Turns one stream's events into `chat.completion.chunk` dicts."""

    def __init__(
        self,
        model: str = "",
        *,
        id: str | None = None,
        reasoning_key: str = "reasoning",
        whole_calls: WholeCalls | None = None,
    ) -> None:
        super().__init__(whole_calls)
        self._head = chat_head("chat.completion.chunk", model, id)
        self._reasoning_key = reasoning_key
        self._has_begun = False

    def _encoded(self, events: list[WireEvent]) -> list[Json]:
        chunks = []
        for event in events:
            if isinstance(event, Content):
                chunks.append(self._chunk({"content": event.text}))
            elif isinstance(event, Reasoning):
                chunks.append(self._chunk({self._reasoning_key: event.text}))
            elif isinstance(event, Finish):
                chunks.append(self._chunk({}, finish_reason(event.reason)))
            elif call := call_delta(event):
                chunks.append(self._chunk({"tool_calls": [call]}))
        return chunks

    def _sign_of_life(self) -> list[Json]:
        return [self._chunk({})]

    def _failure(self, error: BrokenCallError) -> list[Json]:
        spoiler = CallArguments(self._gate.calls - 1, self._gate.open_ending)
        return [*self._encoded([spoiler]), Wire.error_body(error.status, error.code, str(error))]

    def _chunk(self, delta: Json, reason: str | None = None) -> Json:
        if not self._has_begun:
            delta, self._has_begun = {"role": "assistant", **delta}, True
        return {**self._head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


class ResponseEncoder(Encoder):
    """Turns one stream's events into those of OpenAI's Responses API.

    `tools` are the request's, so that a call to a `custom` or namespaced one has that shape. Set
    `usage` before `Finish` is encoded. After it, `response` is the whole reply.
    """

    def __init__(
        self,
        model: str = "",
        *,
        id: str | None = None,
        tools: Iterable[Json] = (),
        whole_calls: WholeCalls | None = None,
    ) -> None:
        tools = list(tools)
        super().__init__(whole_calls, never_streamed(tools))
        self.usage: Json | None = None
        self.response: Json = {
            "id": id or new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "in_progress",
            "output": [],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": tools,
        }
        self._writer = ResponsesWriter(tool_shapes(tools))
        self._placer = Placer(self._writer)

    def _encoded(self, events: list[WireEvent]) -> list[Json]:
        writer = self._writer
        for kind in () if writer.sequence_number else ("created", "in_progress"):
            writer.send({"type": f"response.{kind}", "response": self.response})
        for event in events:
            self._placer.write([event])
            if isinstance(event, Finish):
                self._finish(is_cut=event.reason not in _STOP_REASONS)
        return writer.take()

    def _sign_of_life(self) -> list[Json]:
        self._writer.show_life(self.response)
        return self._writer.take()

    def _failure(self, error: BrokenCallError) -> list[Json]:
        self._writer.fail(self.response, Wire.error_body(error.status, error.code, str(error)))
        events = self._writer.take()
        self.response = events[-1]["response"]
        return events

    def _finish(self, *, is_cut: bool) -> None:
        writer = self._writer
        writer.status = "incomplete" if is_cut else "completed"
        self._placer.finish()
        writer.close_current()
        last: Json = {"status": writer.status, "output": writer.output, "usage": self.usage}
        last |= {"incomplete_details": {"reason": "max_output_tokens"}} if is_cut else {}
        self.response = self.response | last
        writer.send({"type": f"response.{writer.status}", "response": self.response})


class MessageEncoder(Encoder):
    """Turns one stream's events into those of Anthropic's Messages API.

    Fill in `usage` before `Finish` is encoded. After it, `message` is the whole reply.
    """

    def __init__(
        self, model: str = "", *, id: str | None = None, whole_calls: WholeCalls | None = None
    ) -> None:
        super().__init__(whole_calls)
        self.usage: Json = {"input_tokens": 0, "output_tokens": 0}
        self.message: Json = {
            "id": id or new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
        }
        self._writer = MessagesWriter()
        self._placer = Placer(self._writer)
        self._has_begun = False

    def _encoded(self, events: list[WireEvent]) -> list[Json]:
        writer = self._writer
        if not self._has_begun:
            message, self._has_begun = self.message | {"usage": dict(self.usage)}, True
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
        writer, delta = self._writer, {"stop_reason": reason, "stop_sequence": None}
        self._placer.finish()
        writer.events.append({"type": "message_delta", "delta": delta, "usage": self.usage})
        writer.events.append({"type": "message_stop"})
        self.message = self.message | delta | {"content": writer.content, "usage": self.usage}
