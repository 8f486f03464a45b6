"""The classes that vLLM's two flags name.

Where both flags are callsift's, `UnifiedParser` reads the output, and only the scheduler uses the
reasoning half. Beside one of vLLM's own parsers, a half reads its part alone.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from vllm.entrypoints.generate.base.protocol import (
    DeltaMessage,
    ExtractedToolCallInformation,
    FunctionCall,
    ToolCall,
)
from vllm.parser.engine.parser_engine import ReasoningEnd
from vllm.reasoning import ReasoningParser
from vllm.tool_parsers import ToolParser
from vllm.tool_parsers.tool_strict_level import ToolStrictLevel

from callsift import CallStart, Content
from callsift.servers.vllm._deltas import delta_message
from callsift.servers.vllm._exchange import Exchange
from callsift.servers.vllm._gate import Gate, gate_of


class ToolHalf(ToolParser):
    name: str
    strict_level: ToolStrictLevel | None = None  # the operator's
    engine_based_streaming = True
    supports_required_and_named = False  # or vLLM would read those outputs without this half

    def __init__(self, tokenizer: Any, tools: Any = None) -> None:
        super().__init__(tokenizer, tools)
        switches = {"thinking": False}  # the other half has taken the reasoning off
        self._exchange = Exchange(tokenizer, self.name, None, chat_template_kwargs=switches)
        self._request: Any = None

    def adjust_request(self, request: Any) -> Any:
        self._exchange.adjust(request, self.strict_level)
        return request

    def extract_tool_calls(self, model_output: str, request: Any) -> ExtractedToolCallInformation:
        message = self._exchange.read_whole(model_output, (), request)
        calls = []
        for call in message.tool_calls:
            function = FunctionCall(name=call.name, arguments=call.arguments)
            calls.append(ToolCall(id=self._exchange.unique_id(call.id, request), function=function))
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
        self._request = request
        return self._delta(delta_text, delta_token_ids, request, is_last=False)

    def finish_streaming(self) -> DeltaMessage | None:
        request, self._request = self._request, None
        if not request:
            return None
        return self._delta("", (), request, is_last=True)

    def _delta(
        self, text: str, token_ids: Sequence[int], request: Any, *, is_last: bool
    ) -> DeltaMessage | None:
        events = self._exchange.read_delta(text, token_ids, request, is_last=is_last)
        for event in events:
            if type(event) is CallStart:
                event.id = self._exchange.unique_id(event.id, request)
        return delta_message(events, self._exchange.pulse)


class ReasoningHalf(ReasoningParser):
    name: str
    engine_based_streaming = True
    opens_reasoning_in_content = True  # without a tool half, all of the output is to come here

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, **kwargs)
        self._exchange = Exchange(tokenizer, None, self.name, **kwargs)
        self._is_streaming = self._has_content = False
        self._end: tuple[int, int] | None = None  # how many ids the closer ends, and the last one

    # For the scheduler

    @cached_property
    def _gate(self) -> Gate:
        return gate_of(self._exchange.model, self._exchange.parser)

    @property
    def reasoning_start_str(self) -> str | None:
        """The budget begins at this marker's tokens, so it takes no label, as Gemma's `thought`."""
        starts = self._exchange.parser.reasoning_markers[0]
        return min(filter(starts[0].startswith, starts), key=len) if starts else None

    @property
    def reasoning_end_str(self) -> str | None:
        return next(iter(self._exchange.parser.reasoning_markers[1]), None)

    @property
    def reasoning_end_token_ids(self) -> frozenset[int]:
        return self._gate.closers | self._gate.openers if self._gate.is_exact else frozenset()

    @property
    def implicit_reasoning_end_token_ids(self) -> frozenset[int]:
        return self._gate.openers

    def find_reasoning_end(self, token_ids: Sequence[int]) -> ReasoningEnd | None:
        return self._gate.find_end(token_ids)

    def is_reasoning_end(self, input_ids: Sequence[int]) -> bool:
        return self._exchange.is_past_reasoning(input_ids)

    def is_reasoning_end_streaming(
        self, input_ids: Sequence[int], delta_ids: Iterable[int]
    ) -> bool:
        size, end = len(input_ids), self._end
        if end and end[0] <= size and input_ids[end[0] - 1] == end[1]:  # not a rejected draft's
            return True
        for place in range(size - len(tuple(delta_ids)) + 1, size + 1):
            if self._gate.ends_at(input_ids, place):
                self._end = place, input_ids[place - 1]
                return True
        return False

    # For reading beside a tool parser of vLLM's

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._exchange.set_prompt(prompt_token_ids)

    adjust_initial_state_from_prompt = set_prompt_token_ids

    def adjust_request(self, request: Any) -> Any:
        self._exchange.keep_special_tokens(request)
        return request

    def extract_content_ids(self, input_ids: list[int]) -> list[int]:
        closers = [n for n, token_id in enumerate(input_ids) if token_id in self._gate.closers]
        return input_ids[closers[0] + 1 :] if closers else input_ids

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        return self._exchange.count_reasoning_tokens(token_ids)

    def extract_reasoning(self, model_output: str, request: Any) -> tuple[str | None, str | None]:
        message = self._exchange.read_whole(model_output, (), None)
        return message.reasoning, message.content

    def extract_reasoning_streaming(
        self,
        previous_text: str,
        current_text: str,
        delta_text: str,
        previous_token_ids: Sequence[int],
        current_token_ids: Sequence[int],
        delta_token_ids: Sequence[int],
    ) -> DeltaMessage | None:
        events = self._exchange.read_delta(delta_text, delta_token_ids, None, is_last=False)
        self._is_streaming = True
        self._has_content |= any(type(e) is Content and not e.text.isspace() for e in events)
        return delta_message(events, self._exchange.pulse)

    def has_engine_confirmed_reasoning_end(self) -> bool:
        # Wait for content, as the newlines after the closer are still this half's to drop.
        return self._has_content

    def finish_streaming(self) -> DeltaMessage | None:
        if not self._is_streaming:
            return None
        self._is_streaming = False
        events = self._exchange.read_delta("", (), None, is_last=True)
        self._exchange.is_finished = False  # the count goes on, as the output does
        return delta_message(events, self._exchange.pulse)
