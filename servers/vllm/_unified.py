"""The parser that vLLM's API server talks to. It reads reasoning and calls in one pass."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from vllm.entrypoints.generate.base.protocol import DeltaMessage, FunctionCall
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.parser.abstract_parser import Parser
from vllm.parser.metrics import record_tool_parser_invocation

from callsift import CallStart, Reasoning, ToolCall, load
from callsift.grammars import ChannelParser
from callsift.servers._hosts.names import PREFIX, own_name
from callsift.servers._reporting.metrics import count_call
from callsift.servers._reporting.reporter import label_of
from callsift.servers.vllm._deltas import delta_message, is_running_text, text_message
from callsift.servers.vllm._exchange import Exchange
from callsift.servers.vllm._gate import gate_of

_HARMONY = {"tool_parser_name": "openai", "reasoning_parser_name": "openai_gptoss"}


class UnifiedParser(Parser):
    tool_name: str | None
    reasoning_name: str | None
    always_adjust_request = True  # a format's markers are needed even if it is to make no call

    def __init__(self, tokenizer: Any, tools: Any = None, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, tools, *args, **kwargs)
        self.exchange = Exchange(tokenizer, self.tool_name, self.reasoning_name, **kwargs)

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self.exchange.set_prompt(prompt_token_ids)

    def adjust_request(self, request: Any) -> Any:
        self.exchange.adjust(request, self.tool_strict_level)
        return request

    def is_reasoning_end(self, input_ids: list[int]) -> bool:
        return self.exchange.is_past_reasoning(input_ids)

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        return self.exchange.count_reasoning_tokens(token_ids)

    def parse(
        self,
        model_output: str,
        request: Any,
        enable_auto_tools: bool = False,
        model_output_token_ids: Sequence[int] = (),
    ) -> tuple[str | None, str | None, list[FunctionCall]]:
        message = self.exchange.read_whole(model_output, model_output_token_ids, request)
        calls = [
            FunctionCall(id=self._id_of(call, request), name=call.name, arguments=call.arguments)
            for call in message.tool_calls
        ]
        self._record(bool(calls), request, is_streaming=False)
        return message.reasoning, message.content, calls

    def parse_delta(
        self,
        delta_text: str,
        delta_token_ids: list[int],
        request: Any,
        prompt_token_ids: list[int] | None = None,
        *,
        finished: bool,
    ) -> DeltaMessage | None:
        if prompt_token_ids is not None and not self._stream_state.prompt_reasoning_checked:
            self._stream_state.prompt_reasoning_checked = True
            self.exchange.set_prompt(prompt_token_ids)
        events = self.exchange.read_delta(delta_text, delta_token_ids, request, is_last=finished)
        if not (events or finished or self.exchange.pulse.is_due):
            return None
        if not finished and request.include_reasoning and is_running_text(events):
            self.exchange.pulse.beat()
            return text_message(events[0])
        for event in events:
            if type(event) is CallStart:
                event.id = self._id_of(event, request)
        if not request.include_reasoning:
            events = [event for event in events if type(event) is not Reasoning]
        delta = delta_message(events, self.exchange.pulse)
        has_call = bool(delta and delta.tool_calls)
        if finished or has_call:  # to count each word too would double its cost
            self._record(has_call, request, is_streaming=True)
        return delta

    def _id_of(self, call: CallStart | ToolCall, request: Any) -> str:
        """Kimi's ids number all the calls of a conversation, which vLLM counts."""
        state, tool = self._stream_state, self.exchange.parser.tool_format
        if state.tool_call_id_type == "random" or tool is None:
            return self.exchange.unique_id(call.id, request)
        self._initialize_history_tool_call_cnt(request)
        state.history_tool_call_cnt += 1
        return tool.make_id(call.name, state.history_tool_call_cnt - 1, None)

    def _record(self, is_called: bool, request: Any, *, is_streaming: bool) -> None:
        """Keep up vLLM's own counter, which an operator's dashboards may use."""
        if self.tool_name:
            record_tool_parser_invocation(
                is_tool_called=is_called, is_streaming=is_streaming, request=request
            )


class _HarmonyChat(UnifiedParser):
    """vLLM's Responses API reads gpt-oss with its own Harmony parser, for the built-in tools."""

    def adjust_request(self, request: Any) -> Any:
        if not isinstance(request, ResponsesRequest):
            return super().adjust_request(request)
        # Harmony's grammars describe the reasoning too, so they hold from the first token.
        request._grammar_from_parser = True  # noqa: SLF001
        return super(UnifiedParser, self).adjust_request(request)


def parser_class(compose: Callable[..., Any], given: Mapping[str, Any]) -> Any:
    """Return the class for the flags in `given`. `compose(**changes)` returns vLLM's own."""
    flags = given["enable_auto_tools"] and given["tool_parser_name"], given["reasoning_parser_name"]
    tool, reasoning = map(own_name, flags)
    if given["is_harmony"] and (tool or reasoning):
        _require_harmony(tool, reasoning)
        composed = compose(**{key: given[key] and name for key, name in _HARMONY.items()})
        tool = tool or (_HARMONY["tool_parser_name"] if flags[0] else None)
        bases: tuple[type, ...] = _HarmonyChat, composed
        reasoning = reasoning or _HARMONY["reasoning_parser_name"]
    elif any(flag and not own_name(flag) for flag in flags) or not (tool or reasoning):
        composed = compose()
        if tool:
            level = {"strict_level": composed.tool_strict_level}
            composed.tool_parser_cls = type(flags[0], (composed.tool_parser_cls,), level)
        return composed
    else:
        composed, bases = compose(), (UnifiedParser,)
    kept = ("reasoning_parser_cls", "tool_parser_cls", "tool_strict_level")
    attributes = {name: getattr(composed, name) for name in kept}
    unified = type(
        PREFIX + "parser", bases, {**attributes, "tool_name": tool, "reasoning_name": reasoning}
    )
    if given.get("tokenizer") is not None:
        _start_up(unified(given["tokenizer"]).exchange)
    return unified


def _require_harmony(tool: str | None, reasoning: str | None) -> None:
    halves = [load(*names) for names in ((tool, None), (None, reasoning)) if any(names)]
    if not all(isinstance(half.tool_format, ChannelParser) for half in halves):
        raise ValueError(
            f"gpt-oss writes Harmony messages: use --tool-call-parser {PREFIX}openai "
            f"and --reasoning-parser {PREFIX}openai_gptoss"
        )


def _start_up(exchange: Exchange) -> None:
    """Do now what would slow the first request down, or fail it."""
    gate_of(exchange.model, exchange.parser)
    count_call(label_of(exchange.parser), 0)
