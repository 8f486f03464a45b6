"""SGLang's first stage, which splits the reasoning off. Its scheduler reads the markers here."""

from contextlib import suppress
from functools import cache
from typing import Any

from sglang.srt.parser import reasoning_parser

from callsift import Content, Event, Reasoning, Request, Stream
from callsift.servers._hosts.models import first_opener, written
from callsift.servers._hosts.names import own_name
from callsift.servers._hosts.streams import ReportedStream
from callsift.servers._reporting.reporter import Reporter
from callsift.servers.sglang._context import Context
from callsift.servers.sglang._server import Detector, reasoning_namesake, served_model, setting

_DEFAULT_MODES = {
    "always": "always",
    "by_default": "enable_thinking",
    "no": "explicit_enable_thinking",
}
# These say how SGLang builds a family's prompts and limits its thinking, not how it reads output.
_AS_ITS_OWN = (
    "reasoning_default",
    "thinks_internally",
    "think_start_self_label",
    "think_excluded_tokens",
)


class ReasoningDetector(reasoning_parser.BaseReasoningFormatDetector, Detector):
    def __init__(
        self,
        stream_reasoning: bool = True,
        force_reasoning: bool | None = None,
        tokenizer: Any = None,
        tool_call_parser_active: bool = False,
        previous_content: str = "",
        force_nonempty_content: bool = False,
        **_unused: Any,
    ) -> None:
        self.check_release()
        model, tool = served_model(tokenizer), own_name(setting("tool_call_parser"))
        parser = self._parser = model.parser(tool if tool_call_parser_active else None, self.name)
        style, (starts, ends) = parser.reasoning_style, parser.reasoning_markers
        start, end = (
            (starts[0], ends[0]) if starts else ("<think>", "</think>")
        )  # it needs a closer
        calls = model.parser(tool, None).tool_format if tool else None
        opener = first_opener(calls) if calls else next(iter(model.call_openers), "")
        closer = written(calls, calls.section_end or calls.call_end) if calls else ""
        super().__init__(
            start,
            end,
            force_reasoning=bool(force_reasoning),
            stream_reasoning=stream_reasoning,
            reasoning_default=_DEFAULT_MODES[style.starts_inside if style else "no"],
            tool_start_token=opener
            if style and style.reads_calls and opener[:1] in ("<", "[") and len(opener) > 3
            else None,
            thinks_internally=not style or style.starts_inside == "no",
            force_nonempty_content=force_nonempty_content,
        )
        if style and style.starts_inside != "no":
            self.think_excluded_tokens = [t for t in (opener, closer) if t in parser.vocab] or None
        if style and style.paired:
            self.request_selectable_think_end_tokens = ends
        self._namesake = _detector_named(reasoning_namesake(self.name, parser))
        for attribute in _AS_ITS_OWN if self._namesake else ():
            setattr(self, attribute, getattr(self._namesake, attribute))
        # Without the hooks there is no prompt, only SGLang's guess at whether it opens a block.
        prompt = (start if force_reasoning else "") + previous_content if previous_content else None
        self._begin(
            Request((), prompt=prompt, thinking=force_reasoning if style else None), Context()
        )
        self._unsent: list[str] = []

    def begin(self, context: Context) -> None:
        """Start from the real prompt."""
        context.reasoning = self.name
        self._begin(Request((), prompt=str(context)), context)

    def _begin(self, request: Request, context: Context) -> None:
        self._context = context
        self._stream: Stream = self._parser.split_reasoning(
            prompt=request.prompt, thinking=request.thinking
        )
        self._reply = ReportedStream(
            self._stream, Reporter(self._parser, request, context.request_id)
        )
        self._in_reasoning = self._stream.in_reasoning

    def detect_and_parse(self, text: str) -> Any:
        result = self._result(
            self._reply.feed(text) + self._reply.finish(self._context.ending), last=True
        )
        return self._maybe_apply_force_nonempty_content(result)

    def parse_streaming_increment(self, new_text: str) -> Any:
        return self._result(self._reply.feed(new_text), last=False)

    def finish(self) -> Any:
        return self._result(self._reply.finish(self._context.ending), last=True)

    def get_self_opened_think_start_token_ids(self, tokenizer: Any) -> list[int] | None:
        opener = self._opener_id()
        return None if opener is None else [opener]

    def get_optional_think_start_token_id(self, tokenizer: Any) -> int | None:
        """Where SGLang's own parser lets the model skip a block that it was asked for, so do we."""
        base = reasoning_parser.BaseReasoningFormatDetector
        hook = type(self._namesake or base("", "")).get_optional_think_start_token_id
        return None if hook is base.get_optional_think_start_token_id else self._opener_id()

    def _opener_id(self) -> int | None:
        parser = self._parser
        starts = parser.reasoning_markers[0] if parser.reasoning_style else ()
        return next((parser.vocab[start] for start in starts if start in parser.vocab), None)

    def _result(self, events: list[Event], *, last: bool) -> Any:
        content = ""
        for event in events:
            if type(event) is Content:
                content += event.text
            elif type(event) is Reasoning:
                self._unsent.append(event.text)
        self._in_reasoning = self._stream.in_reasoning
        self._context.is_routed = self._stream.has_routed_answer
        reasoning = ""
        if self.stream_reasoning or last or not self._in_reasoning:
            reasoning, self._unsent = "".join(self._unsent), []
        return reasoning_parser.StreamingParseResult(content, reasoning)


@cache
def _detector_named(name: str | None) -> Any:
    """Return one of SGLang's own detectors, if it is a plain one and needs no tokenizer."""
    with suppress(KeyError, TypeError, ValueError):
        detector = reasoning_parser.ReasoningParser.DetectorMap[name]()
        return detector if all(hasattr(detector, one) for one in _AS_ITS_OWN) else None
    return None
