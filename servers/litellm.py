"""The repairer in LiteLLM's proxy. In its configuration:

litellm_settings:
  callbacks: callsift.servers.litellm.handler
"""

import json
from collections.abc import AsyncIterable, AsyncIterator
from functools import cache
from typing import Any, TypeAlias

from callsift import Parser, Request
from callsift.servers import hosting
from callsift.servers.openai import BrokenCallError, repair

Json: TypeAlias = dict[str, Any]

_HOOKS = "litellm.integrations.custom_logger:CustomLogger"
_INTERFACE = {
    f"{_HOOKS}.async_post_call_success_hook": "data response",
    f"{_HOOKS}.async_post_call_streaming_iterator_hook": "request_data response",
    "litellm.types.llms.openai:GenericEvent": "",
    "litellm.types.utils:ModelResponseStream": "",
}


def __getattr__(name: str) -> Any:
    """`handler` is made when it is first asked for, as its class is LiteLLM's."""
    if name != "handler":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _handler()


@cache
def _handler() -> Any:
    hosting.require("litellm", _INTERFACE)
    from litellm.integrations.custom_logger import CustomLogger

    parser = hosting.named_parser()

    class CallsiftHandler(CustomLogger):
        async def async_post_call_success_hook(
            self, data: Json, user_api_key_dict: object, response: Any
        ) -> Any:
            if not (_is_a_reply(response) and _can_be_read(data)):
                return response
            return repair(response, parser, request=data, reports=True)

        async def async_post_call_streaming_iterator_hook(
            self, user_api_key_dict: object, response: Any, request_data: Json
        ) -> AsyncIterator[Any]:
            if _can_be_read(request_data):
                response = _PiecesAsDicts().repaired(response, parser, request_data)
            async for piece in response:
                yield piece

    return CallsiftHandler()


def _is_a_reply(response: Any) -> bool:
    """The same hook gets embeddings, files and more."""
    if isinstance(response, dict):
        return response.get("type") == "message"
    return getattr(response, "object", None) in ("chat.completion", "response")


def _can_be_read(body: Json) -> bool:
    """A request that makes no sense to callsift gets its reply as it is."""
    if "messages" not in body and "input" not in body:
        return False
    try:
        Request.from_body(body)
    except (TypeError, ValueError):
        return False
    return True


class _PiecesAsDicts:
    """Between a stream's pieces and dicts. Chat and Responses have objects, Messages bytes."""

    def __init__(self) -> None:
        self._piece: Any = None  # the latest
        self._fields: Json = {}  # of that one
        self._unended = b""  # the start of an event

    async def repaired(self, pieces: Any, parser: Parser, body: Json) -> AsyncIterator[Any]:
        async for fields in repair(self._as_dicts(pieces), parser, request=body, reports=True):
            yield self._as_piece(fields)

    async def _as_dicts(self, pieces: AsyncIterable[Any]) -> AsyncIterator[Json]:
        async for piece in pieces:
            self._piece = piece
            if isinstance(piece, str | bytes):
                for event in self._events_in(piece.encode() if isinstance(piece, str) else piece):
                    yield event
            elif isinstance(piece, dict):
                yield piece
            else:
                self._fields = piece.model_dump(mode="json", exclude_none=True, warnings=False)
                yield self._fields

    def _events_in(self, block: bytes) -> list[Json]:
        *lines, self._unended = (self._unended + block).split(b"\n")
        data = (line.removeprefix(b"data:").strip() for line in lines if line.startswith(b"data:"))
        return [json.loads(one.decode(errors="replace")) for one in data if one.startswith(b"{")]

    def _as_piece(self, fields: Json) -> Any:
        if isinstance(self._piece, str | bytes):
            return f"event: {fields.get('type')}\ndata: {json.dumps(fields)}\n\n".encode()
        if isinstance(self._piece, dict):
            return fields
        if fields == self._fields:
            return self._piece
        from litellm.types.llms.openai import GenericEvent
        from litellm.types.utils import ModelResponseStream

        if "type" in fields:
            return GenericEvent(**fields)
        if "error" in fields:  # a call broke after it had begun to stream
            raise BrokenCallError
        return ModelResponseStream(**fields)
