"""Encoding for OpenAI's chat completions: as chunks, and as a whole completion."""

from collections.abc import Iterable, Sequence

from callsift import CallArguments, CallStart, Content, Finish, Message, Reasoning, WholeCalls
from callsift.servers._wires.aborts import BrokenCallError
from callsift.servers._wires.chat_shapes import call_delta, chat_head, finish_reason, whole_call
from callsift.servers._wires.decoded import Wire
from callsift.servers._wires.encoders.base import Encoder, as_request, check_usage, with_total
from callsift.servers._wires.gate import WireEvent
from callsift.servers._wires.ids import CallIds, any_id
from callsift.servers._wires.shapes import Json, as_input

_COUNTS = ("prompt_tokens", "completion_tokens")


class ChunkEncoder(Encoder):
    """Turns one stream's events into `chat.completion.chunk` dicts, for the choice at `index`.

    A `usage` that is set before `Finish` goes out in a last chunk of its own.
    """

    __slots__ = (
        "_custom",
        "_has_begun",
        "_head",
        "_index",
        "_logprobs",
        "_reasoning_key",
        "_tools",
    )

    _counts = _COUNTS

    def __init__(
        self,
        model: str = "",
        *,
        id: str | None = None,
        index: int = 0,
        request: object = None,
        reasoning_key: str = "reasoning",
        whole_calls: WholeCalls | None = None,
    ) -> None:
        asked = as_request(request)
        super().__init__(whole_calls, asked, any_id)
        self._head = chat_head("chat.completion.chunk", model, id)
        self._index, self._reasoning_key, self._tools = index, reasoning_key, asked.toolset
        self._logprobs: list[Json] = []  # that have not gone out
        self._custom: CallStart | None = None  # the open call, if it is to a `custom` tool
        self._has_begun = False

    def add_logprobs(self, logprobs: Iterable[Json]) -> None:
        """Take those of the next tokens, markup too. They go out with the next chunk."""
        if self._is_finished:
            raise RuntimeError("the reply has ended; add logprobs before `Finish` is encoded")
        self._logprobs += logprobs

    def _encoded(self, events: list[WireEvent]) -> list[Json]:
        chunks = []
        if self._logprobs and not self._has_begun:  # OpenAI's client doubles a first chunk's
            chunks.append(self._chunk({}))
        for event in events:
            if isinstance(event, Content):
                chunks.append(self._chunk({"content": event.text}))
            elif isinstance(event, Reasoning):
                chunks.append(self._chunk({self._reasoning_key: event.text}))
            elif isinstance(event, CallStart | CallArguments):
                chunks += self._of_call(event)
            elif isinstance(event, Finish):
                chunks.append(self._chunk({}, finish_reason(event.reason)))
                if self._usage is not None:
                    usage = with_total(self._usage, _COUNTS)
                    chunks.append({**self._head, "choices": [], "usage": usage})
        return chunks

    def _of_call(self, event: CallStart | CallArguments) -> list[Json]:
        if isinstance(event, CallStart):
            is_custom = self._tools.identity(event.name).kind == "custom"
            self._custom = event if is_custom else None
        if self._custom is None:
            return [self._chunk({"tool_calls": [call_delta(event)]})]
        if isinstance(event, CallStart):
            return []
        member = _custom_call(self._custom.id, self._custom.name, event.text)  # all in one piece
        return [self._chunk({"tool_calls": [{"index": event.index, **member}]})]

    def _sign_of_life(self) -> list[Json]:
        return [self._chunk({})]

    def _failure(self, error: BrokenCallError) -> list[Json]:
        spoiler = CallArguments(self._gate.calls - 1, self._gate.open_ending)
        return [*self._encoded([spoiler]), Wire.error_body(error.status, error.code, str(error))]

    def _chunk(self, delta: Json, reason: str | None = None) -> Json:
        choice = {"index": self._index, "delta": delta, "finish_reason": reason}
        if not self._has_begun:
            choice["delta"], self._has_begun = {"role": "assistant", **delta}, True
        elif self._logprobs:
            choice["logprobs"], self._logprobs = _of_content(self._logprobs), []
        return {**self._head, "choices": [choice]}


def assistant_message(message: Message, *, reasoning_key: str = "reasoning") -> Json:
    """Return a parsed message in the shape of `choices[0].message`."""
    reply: Json = {"role": "assistant", "content": message.content}
    if message.reasoning is not None:
        reply[reasoning_key] = message.reasoning
    if message.tool_calls:
        reply["tool_calls"] = list(map(whole_call, message.tool_calls))
    return reply


def completion(
    message: Message,
    model: str = "",
    *,
    id: str | None = None,
    index: int = 0,
    request: object = None,
    usage: Json | None = None,
    logprobs: Sequence[Json] | None = None,
    reasoning_key: str = "reasoning",
) -> Json:
    """Return a whole `chat.completion`, whose one choice is that at `index`."""
    check_usage(usage, _COUNTS)
    asked = as_request(request)
    ids = CallIds(asked.earlier_ids)
    reply = assistant_message(message, reasoning_key=reasoning_key)
    reply["refusal"] = None
    for position, call in enumerate(message.tool_calls):
        call_id = ids.unique(call.id)
        if asked.toolset.identity(call.name).kind == "custom":
            reply["tool_calls"][position] = _custom_call(call_id, call.name, call.arguments)
        else:
            reply["tool_calls"][position]["id"] = call_id
    choice = {
        "index": index,
        "message": reply,
        "logprobs": None if logprobs is None else _of_content(logprobs),
        "finish_reason": finish_reason(message.finish_reason),
    }
    whole = {**chat_head("chat.completion", model, id), "choices": [choice]}
    if usage is not None:
        whole["usage"] = with_total(usage, _COUNTS)
    return whole


def _custom_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "custom", "custom": {"name": name, "input": as_input(arguments)}}


def _of_content(logprobs: Sequence[Json]) -> Json:
    content = [{"bytes": None, "top_logprobs": [], **entry} for entry in logprobs]
    return {"content": content, "refusal": None}
