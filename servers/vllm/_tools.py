"""The tool half. With a callsift reasoning half before it, it reads the reasoning too."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from vllm.entrypoints.generate.base.protocol import (
    DeltaMessage,
    ExtractedToolCallInformation,
    FunctionCall,
    ToolCall,
)
from vllm.parser.utils import count_history_tool_calls
from vllm.tool_parsers import ToolParser, ToolParserManager
from vllm.tool_parsers.structural_tag_registry import SUPPORTED_STRUCTURAL_TAG_MODELS

from callsift import Message, Stream, WholeCalls
from callsift.servers._aborts import AbortBreaker
from callsift.servers._hosts import log_problem, model_of, whole_calls
from callsift.servers.vllm._deltas import delta_message
from callsift.servers.vllm._forced import ForcedStream
from callsift.servers.vllm._reasoning import claim_reasoning_half, keep_special_tokens

_TOKEN_LIMITS = ("max_completion_tokens", "max_output_tokens", "max_tokens")


class ToolHalf(ToolParser):
    name: str
    engine_based_streaming = True
    supports_required_and_named = False  # or vLLM would read those outputs without this half

    def __init__(self, tokenizer: Any, tools: Any = None) -> None:
        super().__init__(tokenizer, tools)
        self._reasoning = claim_reasoning_half(self)
        model = model_of(tokenizer)
        self._parser = model.parser(self.name, self._reasoning and self._reasoning.name)
        self.structural_tag_model = _native_grammar(model.resolve(self.name, None)[0])
        self._stream: Stream | ForcedStream | None = None
        self._aborts = AbortBreaker()
        self._whole: Message | None = None
        self._stop_ids = self._parser.stop_ids if tokenizer is not None else frozenset()
        self._stopped = False  # the last token was an end of turn
        self._tokens = 0
        self._token_limit: int | None = None

    def adjust_request(self, request: Any) -> Any:
        self.supports_required_and_named = True  # has vLLM enforce JSON where it has no grammar
        request = super().adjust_request(request)
        self.supports_required_and_named = False
        keep_special_tokens(request)
        return request

    def read_whole(self, text: str, request: Any) -> Message:
        stream = self._open(request, whole=True)
        self._whole = Message.from_events(stream.feed(text) + stream.finish("unknown"))
        for problem in self._whole.problems:
            log_problem(problem)
        return self._whole

    def extract_tool_calls(self, model_output: str, request: Any) -> ExtractedToolCallInformation:
        message, self._whole = self._whole or self.read_whole(model_output, request), None
        calls = [
            ToolCall(id=call.id, function=FunctionCall(name=call.name, arguments=call.arguments))
            for call in message.tool_calls
        ]
        return ExtractedToolCallInformation(
            tools_called=bool(calls), tool_calls=calls, content=message.content
        )

    def extract_tool_calls_streaming(
        self,
        previous_text: str,
        current_text: str,
        delta_text: str,
        previous_token_ids: Sequence[int],
        current_token_ids: Sequence[int],
        delta_token_ids: Sequence[int],
        request: Any,
    ) -> DeltaMessage | None:
        stream = self._stream
        if stream is None:
            stream = self._stream = self._open(request, whole=whole_calls())
            self._token_limit = next(filter(None, map(vars(request).get, _TOKEN_LIMITS)), None)
        self._tokens += len(delta_token_ids)
        if delta_token_ids:
            self._stopped = delta_token_ids[-1] in self._stop_ids
        events = stream.feed(delta_text, delta_token_ids if self._tokens else None)
        return delta_message(self._aborts.convert(events))

    def finish_streaming(self) -> DeltaMessage | None:
        # vLLM does not pass the finish reason.
        cut_off = self._token_limit is not None and self._tokens >= self._token_limit
        stream, self._stream = self._stream, None
        if stream is None:
            return None
        events = stream.finish("length" if cut_off else "stop" if self._stopped else "unknown")
        return delta_message(self._aborts.convert(events))

    def _open(self, request: Any, *, whole: WholeCalls) -> Stream | ForcedStream:
        half, choice = self._reasoning, request.tool_choice
        options: dict[str, Any] = {
            "tools": request.tools or [],
            "whole_calls": whole,
            "prompt": half and half.prompt,
            "thinking": half and half.thinking,
        }
        if not request.tools or choice == "none":
            return self._parser.stream(tool_choice="none", **options)
        name = getattr(getattr(choice, "function", choice), "name", None)
        constraint = getattr(request, "structured_outputs", None)
        if (name or choice == "required") and not (constraint and constraint.structural_tag):
            return ForcedStream(self._parser, name, count_history_tool_calls(request), **options)
        return self._parser.stream(**options)


@cache
def _native_grammar(name: str) -> str | None:
    """The grammar with which vLLM enforces the format that it knows by the same name."""
    if name not in ToolParserManager.list_registered():
        return None
    try:
        grammar = ToolParserManager.get_tool_parser(name).structural_tag_model
    except ImportError:  # its parser needs a package that is not installed
        return None
    return grammar if grammar in SUPPORTED_STRUCTURAL_TAG_MODELS else None
