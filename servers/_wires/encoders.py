"""Responses and Messages for a server of one's own, with the writers that the repairer uses."""

import time
from collections.abc import Iterable

from callsift import Event, Finish
from callsift.servers._wires.blocks import Placer
from callsift.servers._wires.messages_writer import MessagesWriter
from callsift.servers._wires.responses_writer import ResponsesWriter
from callsift.servers._wires.shapes import Json, new_id, tool_shapes

# Neither wire has a word for `abort` or `error`, and these tell that the reply is incomplete.
_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use"}
_CUT = "max_tokens"


class ResponseEncoder:
    """Turns one stream's events into those of OpenAI's Responses API. Problems are left out.

    `tools` are the request's, so that a call to a `custom` or namespaced one has that shape. Set
    `usage` before `Finish` is encoded. After it, `response` is the whole reply.
    """

    def __init__(
        self, model: str = "", *, id: str | None = None, tools: Iterable[Json] = ()
    ) -> None:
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
            "tools": list(tools),
        }
        self._writer = ResponsesWriter(tool_shapes(self.response["tools"]))
        self._placer = Placer(self._writer)

    def encode(self, events: Iterable[Event]) -> list[Json]:
        writer = self._writer
        for kind in () if writer.sequence_number else ("created", "in_progress"):
            writer.send({"type": f"response.{kind}", "response": self.response})
        for event in events:
            self._placer.write([event])
            if isinstance(event, Finish):
                self._finish(is_cut=event.reason not in _STOP_REASONS)
        return writer.take()

    def _finish(self, *, is_cut: bool) -> None:
        writer = self._writer
        writer.status = "incomplete" if is_cut else "completed"
        self._placer.finish()
        writer.close_current()
        last: Json = {"status": writer.status, "output": writer.output, "usage": self.usage}
        last |= {"incomplete_details": {"reason": "max_output_tokens"}} if is_cut else {}
        writer.send({"type": f"response.{writer.status}", "response": self.response | last})
        output = [one for at, one in enumerate(writer.output) if at not in writer.broken]
        self.response = self.response | last | {"output": output}


class MessageEncoder:
    """Turns one stream's events into those of Anthropic's Messages API. Problems are left out.

    Fill in `usage` before `Finish` is encoded. After it, `message` is the whole reply.
    """

    def __init__(self, model: str = "", *, id: str | None = None) -> None:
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

    def encode(self, events: Iterable[Event]) -> list[Json]:
        writer = self._writer
        if not self._has_begun:
            message, self._has_begun = self.message | {"usage": dict(self.usage)}, True
            writer.events.append({"type": "message_start", "message": message})
        for event in events:
            self._placer.write([event])
            if isinstance(event, Finish):
                self._placer.finish()
                delta = {
                    "stop_reason": _STOP_REASONS.get(event.reason, _CUT),
                    "stop_sequence": None,
                }
                writer.events.append({"type": "message_delta", "delta": delta, "usage": self.usage})
                writer.events.append({"type": "message_stop"})
                self.message = (
                    self.message | delta | {"content": writer.content, "usage": self.usage}
                )
        return writer.take()
