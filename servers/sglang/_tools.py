"""SGLang's second stage, which reads calls from what is left after the reasoning."""

from collections.abc import Sequence
from typing import Any

from sglang.srt.function_call.base_format_detector import BaseFormatDetector
from sglang.srt.function_call.core_types import (
    StreamingParseResult,
    ToolCallItem,
    ToolCallParseError,
)
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from xgrammar import StructuralTag

from callsift import (
    CallArguments,
    CallStart,
    Content,
    Event,
    Parser,
    Reasoning,
    Request,
    WholeCalls,
)
from callsift.servers._hosts.grammar import ANY_ANSWER, GrammarKind, grammar_text
from callsift.servers._hosts.models import first_opener, written
from callsift.servers._hosts.names import own_name
from callsift.servers._hosts.streams import ReportedStream, ends_a_call
from callsift.servers._reporting.reporter import Reporter
from callsift.servers._reporting.settings import schemas, whole_calls
from callsift.servers._wires.aborts import BrokenCallError
from callsift.servers._wires.gate import CallGate, WireEvent
from callsift.servers.sglang._context import Context
from callsift.servers.sglang._server import (
    Detector,
    grammar_kind,
    served_model,
    setting,
    tool_namesake,
)


class ToolTag(StructuralTag):
    """A grammar that remembers its request, to be built again once the prompt is known.

    SGLang takes only a tag from a detector, so llguidance's grammar is sent inside one.
    """

    _request: Request

    @property
    def request(self) -> Request:
        return self._request


class ToolDetector(BaseFormatDetector, Detector):
    def __init__(self, tokenizer: Any = None) -> None:
        self.check_release()
        super().__init__()
        self._model = served_model(tokenizer)
        self._parser = self._model.parser(self.name, None)
        if tool := self._parser.tool_format:
            # For Kimi K3, SGLang makes the closer a stop string. An empty one would end any reply.
            self.bot_token, self.eot_token = (
                first_opener(tool),
                written(tool, tool.section_end) or None,
            )
        self.context = Context()
        self.tool_choice: Any = "auto"
        self._reply: ReportedStream | None = None
        self._gate = CallGate(True)

    def has_tool_call(self, text: str) -> bool:
        """Whether the text needs reading, as even a wrapper or a cut-off call does."""
        return self._reader.may_hold_markup(text) or self._follows_opener

    def detect_and_parse(self, text: str, tools: list[Any]) -> StreamingParseResult:
        reply = self._open(tools, True)
        return _joined(_segments(reply.feed(text) + self._finish(reply)))

    def parse_streaming_segments(self, new_text: str, tools: list[Any]) -> list[Any]:
        if self._reply is None:
            if not new_text:  # the first stage has yet to see how the answer begins
                return _segments([])
            whole = whole_calls()
            self._reply, self._gate = self._open(tools, whole), CallGate(whole)
        return self._through_gate(self._reply.feed(new_text))

    def finish_streaming_segments(self, tools: list[Any]) -> list[Any]:
        reply, self._reply = self._reply, None
        return self._through_gate(self._finish(reply) if reply else [])

    def parse_streaming_increment(self, new_text: str, tools: list[Any]) -> StreamingParseResult:
        return _joined(self.parse_streaming_segments(new_text, tools))

    def finish(self, tools: list[Any]) -> StreamingParseResult:
        return _joined(self.finish_streaming_segments(tools))

    @property
    def _reader(self) -> Parser:
        """The first stage passes on all that follows a call, so its wrappers are dropped here."""
        return self._model.parser(self.name, self.context.reasoning)

    @property
    def _follows_opener(self) -> bool:
        """Whether the prompt ends in a call's opener, as a prefill may."""
        return bool(self.bot_token) and self.context.rstrip().endswith(self.bot_token.rstrip())

    def _open(self, tools: list[Any], whole: WholeCalls) -> ReportedStream:
        style, (_, closers) = self._reader.reasoning_style, self._reader.reasoning_markers
        prompt = None
        if self._follows_opener:
            prompt = self.bot_token
        elif style:
            prompt = f"{closers[0]}..."  # a prompt in mid-answer
        elif self.context and not (closers or _has_other_first_stage()):
            prompt = str(self.context)  # which may open reasoning that stays in the content
        # SGLang decides whether calls are to be read at all.
        choice = "auto" if self.tool_choice == "none" else self.tool_choice
        choice = self.context.allowed_tools or choice
        answer = ANY_ANSWER if self.context.is_answer or self.context.is_routed else None
        request = Request(tools or None, choice, True, answer, prompt, thinking=False)
        stream = self._reader.stream(request=request, whole_calls=whole, schemas=schemas())
        return ReportedStream(stream, Reporter(self._reader, request, self.context.request_id))

    def _finish(self, reply: ReportedStream) -> list[Event]:
        if self.eot_token and self.context.stop_string == self.eot_token:  # SGLang has cut it off
            return reply.feed(self.eot_token) + reply.finish("stop")
        if ends_a_call(self._parser, self.context.stop_string):
            return reply.finish("stop")
        return reply.finish(self.context.ending)

    def _through_gate(self, events: list[Event]) -> list[StreamingParseResult]:
        try:
            return _segments(self._gate.convert(events))
        except BrokenCallError as error:
            raise ToolCallParseError(str(error), error_type=error.code) from None

    # Grammars. Without one of ours, SGLang forces a call with JSON, and reads that itself.

    def supports_structural_tag(self) -> bool:
        return grammar_kind() is not None

    def structure_info(self) -> Any:
        raise NotImplementedError(f"the parser {self.name!r} has no grammar for these tools")

    def get_structural_tag(
        self,
        tools: list[Any] | None = None,
        tool_choice: Any = "auto",
        thinking_mode: bool = False,
        parallel_tool_calls: bool = True,
    ) -> ToolTag | None:
        request = Request(tools or (), tool_choice, parallel_tool_calls)
        text = grammar_text(
            grammar_kind(), self._model, self._parser, request, with_reasoning=thinking_mode
        )
        if text is None:
            return None
        if grammar_kind() is GrammarKind.TAG:
            tag: ToolTag = ToolTag.model_validate_json(text)
        else:
            tag = ToolTag.model_validate({"format": {"type": "grammar", "grammar": text}})
        tag._request = request  # noqa: SLF001
        return tag

    def get_auto_tool_call_structural_tag(
        self,
        tools: list[Any] | None = None,
        thinking_mode: bool = False,
        parallel_tool_calls: bool = True,
    ) -> ToolTag | None:
        """SGLang does not drop a second call, and for some families it enforces all syntax."""
        if parallel_tool_calls and not self._is_always_enforced():
            return None
        return self.get_structural_tag(tools, "auto", thinking_mode, parallel_tool_calls)

    def _is_always_enforced(self) -> bool:
        detectors = FunctionCallParser.ToolCallParserEnum
        theirs = detectors.get(tool_namesake(self.name, self._parser), BaseFormatDetector)
        hook = theirs.get_auto_tool_call_structural_tag
        return (
            hook is not BaseFormatDetector.get_auto_tool_call_structural_tag
            or theirs is detectors.get("glm47")
        )


def _has_other_first_stage() -> bool:
    """Whether one of SGLang's own parsers takes the reasoning off."""
    name = setting("reasoning_parser")
    return bool(name) and not own_name(name)


def _segments(events: Sequence[WireEvent]) -> list[StreamingParseResult]:
    """Group events into runs of text, then calls, which SGLang sends in order."""
    texts: list[str] = [""]
    runs: list[list[ToolCallItem]] = [[]]  # the calls after each text
    for event in events:
        calls = runs[-1]
        match event:
            case Content() | Reasoning():  # without a reasoning stage, SGLang leaves it as content
                if calls:
                    texts.append("")
                    runs.append([])
                texts[-1] += event.text
            case CallStart():
                calls.append(ToolCallItem(tool_index=event.index, name=event.name, parameters=""))
            case CallArguments() if calls:
                calls[-1].parameters += event.text
            case CallArguments():
                calls.append(ToolCallItem(tool_index=event.index, parameters=event.text))
    return list(map(_segment, texts, runs))


def _segment(text: str, calls: list[ToolCallItem]) -> StreamingParseResult:
    return StreamingParseResult(normal_text=text, calls=calls)  # a default is slow to copy


def _joined(segments: list[StreamingParseResult]) -> StreamingParseResult:
    text = "".join(segment.normal_text for segment in segments)
    return _segment(text, [call for segment in segments for call in segment.calls])
