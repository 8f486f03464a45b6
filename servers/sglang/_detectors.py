"""SGLang's two stages: one splits the reasoning off, and the next reads calls from the rest."""

from functools import cache
from typing import Any

from sglang.srt.function_call.base_format_detector import BaseFormatDetector
from sglang.srt.function_call.core_types import StreamingParseResult, ToolCallItem
from sglang.srt.parser import reasoning_parser

from callsift import (
    CallArguments,
    CallStart,
    Content,
    Event,
    Message,
    Parser,
    Problem,
    Reasoning,
    Stream,
)
from callsift.grammars import ChannelParser
from callsift.servers._aborts import AbortBreaker
from callsift.servers._hosts import check_version, log_problem, model_of, whole_calls

_DEFAULT_MODES = {
    "always": "always",
    "by_default": "enable_thinking",
    "no": "explicit_enable_thinking",
}

# A server has one tool parser, and builds it for a request before it reads any output.
_in_use: dict[str, str] = {}


@cache
def _check_host() -> None:
    check_version("sglang", "1.0")


class ToolDetector(BaseFormatDetector):
    name: str

    def __init__(self, tokenizer: Any = None) -> None:
        _check_host()
        super().__init__()
        self._parser = model_of(tokenizer).parser(self.name, None)
        self._stream: Stream | None = None
        self._aborts = AbortBreaker()
        _in_use["tool"] = self.name

    def has_tool_call(self, text: str) -> bool:
        """Whether the text needs reading, as even a wrapper or a cut-off call does."""
        return self._parser.may_hold_markup(text)

    def detect_and_parse(self, text: str, tools: list[Any]) -> StreamingParseResult:
        stream = self._parser.stream(tools=tools, thinking=False, whole_calls=True)
        return _joined(_segments(stream.feed(text) + stream.finish("unknown")))

    def parse_streaming_segments(self, new_text: str, tools: list[Any]) -> list[Any]:
        if self._stream is None:
            self._stream = self._parser.stream(
                tools=tools, thinking=False, whole_calls=whole_calls()
            )
        return _segments(self._aborts.convert(self._stream.feed(new_text)))

    def finish_streaming_segments(self, tools: list[Any]) -> list[Any]:
        stream, self._stream = self._stream, None
        return _segments(self._aborts.convert(stream.finish("unknown") if stream else []))

    def parse_streaming_increment(self, new_text: str, tools: list[Any]) -> StreamingParseResult:
        return _joined(self.parse_streaming_segments(new_text, tools))

    def finish(self, tools: list[Any]) -> StreamingParseResult:
        return _joined(self.finish_streaming_segments(tools))

    # SGLang does not finish the detector of an aborted request. It only sends whatever the first of
    # these two lists holds beyond the second, so that is where an open call's broken ending goes.

    def _unsent_arguments(self) -> list[dict[str, str]]:
        count = self._aborts.open_index + 1
        return [{"arguments": self._aborts.ending}] * count if count else []

    prev_tool_call_arr = property(_unsent_arguments, lambda self, _: None)
    streamed_args_for_tool = property(
        lambda self: [""] * (self._aborts.open_index + 1), lambda self, _: None
    )

    def supports_structural_tag(self) -> bool:
        """Have SGLang enforce a forced tool choice with its JSON grammar, and read that itself."""
        return False

    def structure_info(self) -> Any:
        raise NotImplementedError("callsift's parsers use SGLang's JSON grammar")


class ReasoningDetector(reasoning_parser.BaseReasoningFormatDetector):
    name: str

    def __init__(
        self,
        stream_reasoning: bool = True,
        force_reasoning: bool | None = None,
        tokenizer: Any = None,
        tool_call_parser_active: bool = False,
        previous_content: str = "",
        **_unused: Any,
    ) -> None:
        _check_host()
        tool = _in_use.get("tool") if tool_call_parser_active else None
        parser = model_of(tokenizer).parser(tool, self.name)
        style = parser.reasoning_style
        start, end = _reasoning_markers(parser)
        mode = _DEFAULT_MODES[style.starts_inside if style else "no"]
        super().__init__(
            start,
            end,
            force_reasoning=bool(force_reasoning),
            stream_reasoning=stream_reasoning,
            reasoning_default=mode,
        )
        # SGLang gives no prompt, only its own view of whether the prompt opens the reasoning.
        prompt = (start if force_reasoning else "") + previous_content if previous_content else None
        self._stream = parser.split_reasoning(
            prompt=prompt, thinking=force_reasoning if style else None
        )
        self._unsent: list[str] = []

    def detect_and_parse(self, text: str) -> Any:
        return self._result(self._stream.feed(text) + self._stream.finish(), last=True)

    def parse_streaming_increment(self, new_text: str) -> Any:
        return self._result(self._stream.feed(new_text), last=False)

    def finish(self) -> Any:
        return self._result(self._stream.finish(), last=True)

    def _result(self, events: list[Event], *, last: bool) -> Any:
        message = Message.from_events(events)
        for problem in message.problems:
            log_problem(problem)
        self._in_reasoning = self._stream.in_reasoning
        self._unsent.append(message.reasoning or "")
        reasoning = ""
        if self.stream_reasoning or last or not self._in_reasoning:
            reasoning, self._unsent = "".join(self._unsent), []
        return reasoning_parser.StreamingParseResult(message.content, reasoning)


def _reasoning_markers(parser: Parser) -> tuple[str, str]:
    """SGLang's grammar back end does not start without a closer to wait for."""
    (starts, ends), tool = parser.reasoning_markers, parser.tool_format
    if starts:
        return starts[0], ends[0]
    if isinstance(tool, ChannelParser):
        start, end = (
            m if isinstance(m, str) else m[0] for m in (tool.header_start, tool.message_end)
        )
        return tool.spellings(start)[0], tool.spellings(end)[0]
    return "<think>", "</think>"


def _segments(events: list[Event]) -> list[StreamingParseResult]:
    """Group events into runs of text, then calls, which SGLang sends in order."""
    segments = [StreamingParseResult()]
    for event in events:
        calls = segments[-1].calls
        match event:
            case Content() | Reasoning():  # without a reasoning stage, SGLang leaves it as content
                if calls:
                    segments.append(StreamingParseResult())
                segments[-1].normal_text += event.text
            case CallStart():
                calls.append(ToolCallItem(tool_index=event.index, name=event.name, parameters=""))
            case CallArguments() if calls:
                calls[-1].parameters += event.text
            case CallArguments():
                calls.append(ToolCallItem(tool_index=event.index, parameters=event.text))
            case Problem():
                log_problem(event)
    return segments


def _joined(segments: list[StreamingParseResult]) -> StreamingParseResult:
    text = "".join(segment.normal_text for segment in segments)
    return StreamingParseResult(normal_text=text, calls=[c for s in segments for c in s.calls])
