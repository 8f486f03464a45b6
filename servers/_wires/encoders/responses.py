"""Encoding for OpenAI's Responses API. A response repeats the settings of its request."""

import time
from collections.abc import Iterable, Mapping
from copy import deepcopy

from callsift import Finish, Request, WholeCalls
from callsift.servers._wires.aborts import BrokenCallError
from callsift.servers._wires.blocks import Placer
from callsift.servers._wires.decoded import Wire
from callsift.servers._wires.encoders.base import Encoder, as_request, with_total
from callsift.servers._wires.gate import WireEvent
from callsift.servers._wires.ids import responses_id
from callsift.servers._wires.responses.writer import ResponsesWriter
from callsift.servers._wires.shapes import Json, new_id, object_at

# Open Responses requires each of these.
_SETTINGS: Json = {
    "background": False,
    "frequency_penalty": 0,
    "instructions": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "presence_penalty": 0,
    "previous_response_id": None,
    "prompt_cache_key": None,
    "reasoning": {"effort": None, "summary": None},
    "safety_identifier": None,
    "service_tier": "default",
    "store": False,
    "temperature": 1,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_logprobs": 0,
    "top_p": 1,
    "truncation": "disabled",
}
_OF_A_FUNCTION = {"description": None, "parameters": None, "strict": None}
_DETAILS = {
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 0},
}


class ResponseEncoder(Encoder):
    """Turns one stream's events into those of OpenAI's Responses API.

    `request` is the body, or `tools` are its tools, so that a call to a `custom` or namespaced one
    has that shape. Set `usage` before `Finish` is encoded. After it, `response` is the whole reply.
    """

    __slots__ = ("_placer", "_writer", "response")

    def __init__(
        self,
        model: str = "",
        *,
        id: str | None = None,
        request: object = None,
        tools: Iterable[Json] = (),
        whole_calls: WholeCalls | None = None,
    ) -> None:
        tools = list(tools)
        if tools and request is not None:
            raise TypeError("a request has its own tools, so give none beside it")
        if request is None:
            request = {"tools": tools}
        asked = as_request(request)
        super().__init__(whole_calls, asked, responses_id)
        self.response: Json = {
            "id": id or new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "completed_at": None,
            "model": model,
            "status": "in_progress",
            "incomplete_details": None,
            "error": None,
            "output": [],
            "usage": None,
            **_settings_of(request),
        }
        self._writer = ResponsesWriter(asked.toolset)
        self._placer = Placer(self._writer)

    def _encoded(self, events: list[WireEvent]) -> list[Json]:
        self._begin()
        for event in events:
            self._placer.write([event])
            if isinstance(event, Finish):
                self._finish(is_cut=event.reason not in ("stop", "tool_calls"))
        return self._writer.take()

    def _sign_of_life(self) -> list[Json]:
        self._writer.show_life(self.response)
        return self._writer.take()

    def _failure(self, error: BrokenCallError) -> list[Json]:
        self._writer.fail(self.response, Wire.error_body(error.status, error.code, str(error)))
        events = self._writer.take()
        self.response = events[-1]["response"]
        return events

    def _begin(self) -> None:
        if not self._writer.sequence_number:
            self._writer.send({"type": "response.created", "response": self.response})
            self._writer.send({"type": "response.in_progress", "response": self.response})

    def _finish(self, *, is_cut: bool) -> None:
        writer = self._writer
        writer.status = "incomplete" if is_cut else "completed"
        self._placer.finish()
        writer.close_all()
        last: Json = {"status": writer.status, "output": writer.output}
        if is_cut:
            last["incomplete_details"] = {"reason": "max_output_tokens"}
        else:
            last["completed_at"] = int(time.time())
        if self._usage is not None:
            last["usage"] = usage = with_total(self._usage, self._counts)
            for key, zeros in _DETAILS.items():
                usage[key] = zeros | object_at(usage, key)
        self.response = self.response | last
        writer.send({"type": f"response.{writer.status}", "response": self.response})


def _settings_of(request: object) -> Json:
    if isinstance(request, Request):
        body: Json = {"tools": [tool for tool in request.tools or () if isinstance(tool, dict)]}
    elif isinstance(request, Mapping):
        body = dict(request)
    else:
        body = request.model_dump(mode="json", by_alias=True)  # type: ignore[attr-defined]
    settings = deepcopy(_SETTINGS)
    for key, default in settings.items():
        if isinstance(default, dict):
            settings[key] = default | object_at(body, key)
        elif body.get(key) is not None:
            settings[key] = body[key]
    settings["tools"] = [_with_every_field(tool) for tool in settings["tools"]]
    return settings


def _with_every_field(tool: object) -> object:
    if isinstance(tool, dict) and tool.get("type") == "function" and "name" in tool:
        return _OF_A_FUNCTION | tool
    return tool
