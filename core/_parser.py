"""A loaded parser: immutable, and shared by all requests and threads."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast

from callsift._counter import ReasoningCounter
from callsift._declare.reasoning import ReasoningParser
from callsift._engine.layout import Layout
from callsift._engine.messages import begin_messages
from callsift._engine.opening import may_open_with_call
from callsift._engine.prompt import PROMPT_TAIL, Start, reasoning_start
from callsift._engine.rivals import Rivals
from callsift._engine.running_text import begin_text
from callsift._engine.token_ids import IdTables
from callsift._engine.turn import Turn
from callsift._engine.whole_ids import as_id_list, whole_output
from callsift._events import Event, FinishReason
from callsift._filters.chain import Filters
from callsift._filters.schemas import Schemas
from callsift._frozen import Frozen
from callsift._limits import Limits
from callsift._message import Message
from callsift._output.call import WholeCalls, check_whole_calls
from callsift._output.collector import Output
from callsift._output.keeping import SplitOutput, TextKeepingOutput
from callsift._request import Request, check_prompt, request_of
from callsift._short.picking import stencils_of
from callsift._short.stencil import Stencils
from callsift._short.whole import read_whole
from callsift._stream import Stream
from callsift._text.source import Source
from callsift._tools.tools import FittingTools
from callsift._trace import Trace
from callsift._vocab import Vocab
from callsift.grammars._any import AnyFormat
from callsift.grammars._base import ToolParser
from callsift.grammars._channels import ChannelParser

if TYPE_CHECKING:  # imported on first use, as most programs only read
    from callsift._constrain.builder import GrammarBuilder
    from callsift._constrain.kept import KeptGrammars
    from callsift._tracing.rules import Rulebook
    from callsift._write.writer import Forms, Writer


class Parser(Frozen):
    """A tool format and a reasoning style, ready to serve. `callsift.load` makes one by name."""

    __slots__ = (
        "_arguments",
        "_chosen_forms",
        "_id_tables",
        "_kept_grammars",
        "_layout",
        "_made_stencils",
        "_rulebook",
        "limits",
        "vocab",
    )

    _arguments: tuple[type[ToolParser] | None, type[ReasoningParser] | None, Vocab | None, Limits]
    _id_tables: IdTables | None
    _layout: Layout
    _chosen_forms: "Forms | None"  # until the first `write`
    _made_stencils: Stencils | tuple[()] | None  # until calls are first held back
    _kept_grammars: "KeptGrammars | None"  # until the first grammar
    _rulebook: "Rulebook | None"  # until the first `trace`
    limits: Limits
    vocab: Mapping[str, int]

    def __init__(
        self,
        tool: type[ToolParser] | None,
        reasoning: type[ReasoningParser] | None = None,
        vocab: Mapping[str, int] | None = None,
        limits: Limits | None = None,
    ) -> None:
        frozen = vocab if vocab is None or isinstance(vocab, Vocab) else Vocab(vocab)
        limits = limits or Limits()
        own, style = _instantiate(tool, reasoning, frozen)
        if isinstance(own, AnyFormat):
            layout = Rivals(own, style).layout(own, has_tools=True)
        else:
            layout = Layout(own, style, reads_calls=tool is not None)
        self._set(
            _arguments=(tool, reasoning, frozen, limits),
            _id_tables=None if frozen is None else IdTables(frozen, layout),
            _layout=layout,
            _chosen_forms=None,
            _made_stencils=None,
            _kept_grammars=None,
            _rulebook=None,
            limits=limits,
            vocab=Vocab({}) if frozen is None else frozen,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __repr__(self) -> str:
        tool, reasoning = (half and half.name for half in self._arguments[:2])
        return f"<callsift.Parser {tool!r}, reasoning={reasoning!r}>"

    def stream(
        self,
        *,
        tools: Iterable[object] | None = None,
        tool_choice: object = "auto",
        prompt: str | None = None,
        thinking: bool | None = None,
        whole_calls: WholeCalls = False,
        request: Request | None = None,
        schemas: Schemas = "ignore",
    ) -> Stream:
        """Open a stream for one output.

        The first four keywords build a `Request`, and no call that it rules out is delivered.
        Beside a `request`, only `prompt` and `thinking` may be given. With `whole_calls`, a call's
        events wait until it is complete and valid. With `"short"`, they wait only until its
        arguments pass 256 characters, and then stream. `schemas="check"` validates each call, and
        `"fit"` first mends what has one reading.
        """
        request = request_of(request, tools, tool_choice, prompt, thinking)
        return self._stream_for(request, whole_calls, schemas)

    def parse(
        self,
        text: str = "",
        *,
        tools: Iterable[object] | None = None,
        tool_choice: object = "auto",
        prompt: str | None = None,
        thinking: bool | None = None,
        finish_reason: FinishReason = "stop",
        token_ids: Sequence[int] | None = None,
        request: Request | None = None,
        schemas: Schemas = "ignore",
    ) -> Message:
        """Read a whole output: one `feed`, then `finish`.

        Without text, the ids are decoded. Nothing after their end token is read.
        """
        if token_ids is not None:
            text, token_ids = whole_output(self._id_tables, text, as_id_list(token_ids))
        request = request_of(request, tools, tool_choice, prompt, thinking)
        if schemas == "ignore" and token_ids is None and finish_reason == "stop":
            if message := read_whole(self._stencils, text, request, self.limits):
                return message
        stream = self._stream_for(request, True, schemas)
        return Message.from_events(self._read_all(stream, text, token_ids, finish_reason))

    def trace(
        self,
        text: str = "",
        token_ids: Sequence[int] | None = None,
        finish_reason: FinishReason = "stop",
        *,
        tools: Iterable[object] | None = None,
        tool_choice: object = "auto",
        prompt: str | None = None,
        thinking: bool | None = None,
        request: Request | None = None,
        schemas: Schemas = "check",
    ) -> Trace:
        """Like `parse`, but also tell what each span was, and whether the output is exact."""
        from callsift._tracing.tracer import Tracer

        tracer = Tracer(self._rules(), self.limits, text, token_ids, self._id_tables)
        request = request_of(request, tools, tool_choice, prompt, thinking)
        stream = self._stream_for(request, True, schemas, tracer.recording)
        tracer.recording.follow(stream._turn)
        events = self._read_all(stream, *tracer.output, finish_reason)
        return tracer.trace(events, stream._turn, request.prompt, request.thinking)

    def write(self, message: Message | Mapping[str, Any], *, prompt: str | None = None) -> str:
        """Return what the model would generate for a message, without its stop token.

        Parsing that gives the message back, with no problem. What the format cannot hold raises
        `ValueError`. The text follows `prompt`, or without one, the family's usual generation
        prompt, in which thinking is on only if the message has reasoning.
        """
        check_prompt(prompt)
        return self._writer().write(message, prompt)

    def structural_tag(
        self,
        tools: Iterable[object] | None = None,
        tool_choice: object = "auto",
        parallel_tool_calls: bool = True,
        strict: bool | Literal["by_default"] | None = None,
        thinking: bool | None = None,
        *,
        prompt: str | None = None,
        answer: Mapping[str, Any] | None = None,
        always: bool = False,
        has_budget: bool = False,
        request: Request | None = None,
    ) -> dict[str, Any] | None:
        """Return xgrammar's structural tag for a request, or None if nothing is to be constrained.

        `strict` says whether arguments must fit their schemas. None leaves that to each tool, and
        `"by_default"` only to a tool that says no.
        With `thinking`, the tag covers the reasoning too, as far as `prompt` leaves room for any.
        `answer` is an xgrammar format: the turn is then either calls, or content of that format.
        With `always`, names and syntax are enforced even if the model is otherwise free.
        With `has_budget`, the host may force reasoning's closer, so no call may begin before it.
        A `request` gives the tools and the choice, and the defaults of the prompt and the answer.
        """
        asked = request_of(request, tools, tool_choice, prompt, thinking, parallel_tool_calls)
        builder = self._grammar_builder(asked, strict, answer, always, has_budget)
        vocab = self._arguments[2]
        are_spelled = vocab is None or vocab._shows_spellings
        return builder.structural_tag(are_tokens_spelled=are_spelled) if builder else None

    def gbnf(
        self,
        tools: Iterable[object] | None = None,
        tool_choice: object = "auto",
        parallel_tool_calls: bool = True,
        strict: bool | Literal["by_default"] | None = None,
        thinking: bool | None = None,
        *,
        prompt: str | None = None,
        answer: Mapping[str, Any] | None = None,
        always: bool = False,
        has_budget: bool = False,
        request: Request | None = None,
    ) -> str | None:
        """Like `structural_tag`, as GBNF for llama.cpp. `answer` may be a plain JSON schema."""
        asked = request_of(request, tools, tool_choice, prompt, thinking, parallel_tool_calls)
        builder = self._grammar_builder(asked, strict, answer, always, has_budget)
        return builder.gbnf() if builder else None

    # For the adapters of hosts

    def split_reasoning(self, *, prompt: str | None = None, thinking: bool | None = None) -> Stream:
        """Open a stream that leaves the calls in the content, for a second stream to read."""
        request = Request(prompt=prompt, thinking=thinking)
        return self._open(request, True, "ignore", SplitOutput(self.limits))

    @property
    def reads_calls(self) -> bool:
        """Whether a tool format was asked for. A channel format may be there for reasoning only."""
        return self._layout.reads_calls

    @property
    def tool_format(self) -> ToolParser | None:
        """The tool declaration in use, with its attributes and its `make_id`."""
        return self._layout.tool

    @property
    def reasoning_style(self) -> ReasoningParser | None:
        """The reasoning declaration in use. A channel format has none, as it needs none."""
        return self._layout.reasoning

    @property
    def reasoning_markers(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The spellings of the opener and of the closer, the written one first.

        In a channel format, they are the header of a message of reasoning, and its end.
        """
        style, channels = self._layout.reasoning, self._layout.channels
        if channels:
            return channels._reasoning_markers
        return (style._starts, style._ends) if style else ((), ())

    @property
    def markers(self) -> tuple[str, ...]:
        """Every spelling of every marker in the declarations."""
        return tuple(self._layout.declared_markers)

    @property
    def stop_ids(self) -> frozenset[int]:
        """The ids that end a turn."""
        return self._tables().stops

    def may_hold_markup(self, text: str) -> bool:
        """Tell quickly whether a whole reply may be more than content, and so needs parsing."""
        layout = self._layout
        if layout.tool and may_open_with_call(text):
            return True
        return any(marker in text for marker in layout.active_markers)

    def spell(self, token_ids: Sequence[int]) -> str:
        """Return the text of ids from the vocab's frozen table, with every control token in it."""
        return self._tables().spell(token_ids)

    def prompt_from_ids(self, prompt_ids: Sequence[int]) -> str | None:
        """Return as much of a prompt's end as `prompt=` ever reads, or None for no ids."""
        return self._tables().spell_tail(prompt_ids) if len(prompt_ids) else None

    def reasoning_ended(self, prompt_ids: Sequence[int], output_ids: Sequence[int] = ()) -> bool:
        """Tell from ids alone whether the current turn is past its reasoning."""
        stream = self.stream(prompt=self.prompt_from_ids(prompt_ids))
        stream.feed(self.spell(output_ids), output_ids)
        return stream.reasoning_ended

    def count_reasoning_tokens(self, prompt_ids: Sequence[int], output_ids: Sequence[int]) -> int:
        """Count the output's tokens that lie between the reasoning markers."""
        counter = self.reasoning_counter(prompt=self.prompt_from_ids(prompt_ids))
        return counter(output_ids, True)

    def reasoning_counter(
        self, *, prompt: str | None = None, thinking: bool | None = None
    ) -> Callable[[Sequence[int], bool], int]:
        """Return a function that counts likewise while an output grows, reading each id once.

        It takes all the output's ids so far, and whether the output is over.
        """
        return ReasoningCounter(self.stream(prompt=prompt, thinking=thinking), self._tables()).count

    def _stream_for(
        self,
        request: Request,
        whole_calls: WholeCalls,
        schemas: Schemas,
        output: Output | None = None,
    ) -> Stream:
        binding = request if request._may_refuse and request.mode != "none" else None
        filters = None
        if binding or schemas != "ignore":
            filters = Filters(
                request, schemas, self.limits, applies_choice=bool(binding), holds_calls=False
            )
        if output is None:
            output = TextKeepingOutput(self.limits) if binding else Output(self.limits)
        return self._open(request, whole_calls, schemas, output, filters)

    def _read_all(
        self, stream: Stream, text: str, token_ids: Sequence[int] | None, reason: FinishReason
    ) -> list[Event]:
        events = stream.feed(text, token_ids)
        if token_ids and stream._source.look_alikes:
            if not self._tables().could_spell(token_ids, text):
                raise ValueError("token_ids are not the ids of this text in this vocabulary")
        return events + stream.finish(reason)

    def _grammar_builder(
        self,
        request: Request,
        strict: bool | Literal["by_default"] | None,
        answer: Mapping[str, Any] | None,
        always: bool,
        has_budget: bool,
    ) -> "GrammarBuilder | None":
        from callsift._constrain.allowed import AllowedCalls, answer_of, strict_names
        from callsift._constrain.builder import GrammarBuilder
        from callsift._constrain.kept import KeptGrammars

        allowed = AllowedCalls.of(request, may_call_in_reasoning=not has_budget)
        checked = strict_names(request._tools, allowed, strict)
        answer = answer_of(request) if answer is None else answer
        if answer is None and not (allowed.names and (always or checked or not allowed.is_free)):
            return None
        if (kept := self._kept_grammars) is None:
            self._set(_kept_grammars=(kept := KeptGrammars()))
        control = self._id_tables.control if self._id_tables else {}
        tokens = {token: token_id for token_id, token in control.items()}
        start = self._grammar_start(request.prompt, request.thinking)
        return GrammarBuilder(
            self._writer(), kept, tokens, request, allowed, checked, answer, start
        )

    def _grammar_start(self, prompt: str | None, thinking: bool | None) -> Start:
        """Return OPEN if a grammar must begin with reasoning, and OUTSIDE if it may."""
        if self._layout.channels:
            stream = self.stream(prompt=prompt)
            if stream.reasoning_ended:
                return Start.ANSWERING
            start = Start.OPEN if stream.in_reasoning else Start.OUTSIDE
        else:
            start = Start.OPEN if prompt is None else reasoning_start(self._layout, prompt, None)
        if thinking is None:
            thinking = prompt is not None and start in (Start.OPEN, Start.UNSURE)
        return Start.CLOSED if not thinking else Start.OPEN if start is Start.UNSURE else start

    def _writer(self) -> "Writer":
        from callsift._write.writer import Writer

        if isinstance(self._layout.tool, AnyFormat):
            raise ValueError("'any' only reads: to write or to constrain, load the model's format")
        writer = Writer(self._layout, self.parse, self._chosen_forms)
        self._set(_chosen_forms=writer.forms)
        return writer

    def _rules(self) -> "Rulebook":
        if (rules := self._rulebook) is None:
            from callsift._tracing.rules import Rulebook

            is_any = isinstance(self._layout.tool, AnyFormat)
            rules = Rulebook(self._layout, None if is_any else self._writer().forms)
            self._set(_rulebook=rules)
        return rules

    @property
    def _stencils(self) -> Stencils | None:
        if (made := self._made_stencils) is None:
            self._set(_made_stencils=(made := stencils_of(self._layout, self.limits)))
        return made or None

    def _tables(self) -> IdTables:
        return IdTables.required(self._id_tables)

    def _open(
        self,
        request: Request,
        whole_calls: WholeCalls,
        schemas: Schemas,
        output: Output,
        filters: Filters | None = None,
    ) -> Stream:
        """Open a stream that reads as a request says. The repairer applies the filters itself."""
        if isinstance(whole_calls, str):
            check_whole_calls(whole_calls)
        tools = FittingTools(request._tools) if schemas == "fit" else request._tools
        layout = self._layout.for_request(bool(tools.entries))
        reads_calls = layout.reads_calls and request.mode != "none"
        source = Source(self.limits, layout.stop_tokens)
        turn = Turn(layout, source, output, tools, reads_calls, whole_calls)
        if request.response_format:
            turn.has_answer_format = request.has_answer_format
        if layout.channels:
            tail = (request.prompt or "")[-PROMPT_TAIL:]
            reader = begin_messages(layout.channels, turn, tail, request.thinking)
        else:
            reader = begin_text(
                turn, request.prompt, request.thinking, is_unseen=request._is_unseen
            )
        stencils = None
        if whole_calls and reads_calls and not turn.has_answer_format:
            if not (output.keeps_text or output.defers_calls):
                stencils = self._stencils
        return Stream(turn, reader, self._id_tables, stencils, filters)


def _instantiate(
    tool: type[ToolParser] | None, reasoning: type[ReasoningParser] | None, vocab: Vocab | None
) -> tuple[ToolParser | None, ReasoningParser | None]:
    if reasoning and reasoning.framing:
        if tool and not issubclass(tool, ChannelParser):
            raise ValueError(
                f"the reasoning parser {reasoning.name!r} is part of the format "
                f"{reasoning.framing.name!r}, and cannot be combined with {tool.name!r}"
            )
        tool, reasoning = tool or cast(type[ToolParser], reasoning.framing), None
    elif tool:
        reasoning = reasoning or tool.reasoning
    return tool(vocab) if tool else None, reasoning(vocab) if reasoning else None
