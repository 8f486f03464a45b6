"""A loaded parser: immutable, and shared by all requests and threads.

`Parser` is only the documented face of four parts, each made when it is first needed: a `Reader`, a
`Writer`, its `Grammars`, and the `Rulebook` of its traces.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from callsift._declare.reasoning import ReasoningParser
from callsift._engine.candidates import Candidates
from callsift._engine.layout import Layout
from callsift._engine.opening import may_open_with_call
from callsift._engine.token_ids import IdTables
from callsift._events import FinishReason
from callsift._filters.schemas import Schemas
from callsift._frozen import Frozen
from callsift._limits import Limits
from callsift._message import Message
from callsift._output.call import WholeCalls
from callsift._output.keeping import SplitOutput
from callsift._reading.counter import ReasoningCounter
from callsift._reading.reader import Reader
from callsift._request import Request, Strictness, check_prompt, request_of
from callsift._stream import Stream
from callsift._trace import Trace
from callsift._vocab import Vocab
from callsift.grammars._any import AnyFormat
from callsift.grammars._base import ToolParser
from callsift.grammars._channels import ChannelParser

if TYPE_CHECKING:  # imported on first use, as most programs only read
    from callsift._constrain.grammars import Grammars
    from callsift._tracing.rules import Rulebook
    from callsift._write.writer import Writer


class Parser(Frozen):
    """A tool format and a reasoning style, ready to serve. `callsift.load` makes one by name."""

    _arguments: tuple[type[ToolParser] | None, type[ReasoningParser] | None, Vocab | None, Limits]
    _layout: Layout
    _reader: Reader
    limits: Limits
    vocab: Mapping[str, int]

    def __init__(
        self,
        tool: type[ToolParser] | None,
        reasoning: type[ReasoningParser] | None = None,
        vocab: Mapping[str, int] | None = None,
        limits: Limits | None = None,
    ) -> None:
        if vocab is None or isinstance(vocab, Vocab):
            frozen = vocab
        else:
            frozen = Vocab(vocab)
        limits = limits or Limits()
        own, style = _instantiate(tool, reasoning, frozen)
        if isinstance(own, AnyFormat):
            layout = Candidates(own, style).layout(own, has_tools=True)
        else:
            layout = Layout(own, style, reads_calls=tool is not None)
        if frozen is None:
            id_tables = None
        else:
            id_tables = IdTables(frozen, layout)
        self._set(
            _arguments=(tool, reasoning, frozen, limits),
            _layout=layout,
            _reader=Reader(layout, limits, id_tables),
            limits=limits,
            vocab=Vocab({}) if frozen is None else frozen,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __repr__(self) -> str:
        tool, reasoning = (declaration and declaration.name for declaration in self._arguments[:2])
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
        return self._reader.stream(request, whole_calls, schemas)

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
        request = request_of(request, tools, tool_choice, prompt, thinking)
        return self._reader.parse(text, request, schemas, token_ids, finish_reason)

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

        tracer = Tracer(self._reader, self._rulebook, text, token_ids)
        request = request_of(request, tools, tool_choice, prompt, thinking)
        return tracer.trace(request, schemas, finish_reason)

    def write(self, message: Message | Mapping[str, Any], *, prompt: str | None = None) -> str:
        """Return what the model would generate for a message, without its stop token.

        Parsing that gives the message back, with no problem. What the format cannot hold raises
        `ValueError`. The text follows `prompt`, or without one, the family's usual generation
        prompt, in which thinking is on only if the message has reasoning.
        """
        check_prompt(prompt)
        return self._writer.write(message, prompt)

    def structural_tag(
        self,
        tools: Iterable[object] | None = None,
        tool_choice: object = "auto",
        parallel_tool_calls: bool = True,
        strict: Strictness = None,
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
        builder = self._grammars.builder(
            asked, strict, answer, always=always, has_budget=has_budget
        )
        if builder is None:
            return None
        tables = self._reader.id_tables
        return builder.structural_tag(are_tokens_spelled=tables is None or tables.shows_spellings)

    def gbnf(
        self,
        tools: Iterable[object] | None = None,
        tool_choice: object = "auto",
        parallel_tool_calls: bool = True,
        strict: Strictness = None,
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
        builder = self._grammars.builder(
            asked, strict, answer, always=always, has_budget=has_budget
        )
        if builder is None:
            return None
        return builder.gbnf()

    # For the adapters of hosts

    def split_reasoning(self, *, prompt: str | None = None, thinking: bool | None = None) -> Stream:
        """Open a stream that leaves the calls in the content, for a second stream to read."""
        request = Request(prompt=prompt, thinking=thinking)
        turn = self._reader.new_turn(request, True, "ignore", SplitOutput(self.limits))
        return self._reader.open(turn, request, None)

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
            return channels.compiled.reasoning_markers
        if style:
            return (style.compiled.starts, style.compiled.ends)
        return ((), ())

    @property
    def markers(self) -> tuple[str, ...]:
        """Every spelling of every marker in the declarations."""
        return tuple(self._layout.declared_markers)

    @property
    def stop_ids(self) -> frozenset[int]:
        """The ids that end a turn."""
        return self._reader.required_tables.stops

    def may_hold_markup(self, text: str) -> bool:
        """Tell quickly whether a whole reply may be more than content, and so needs parsing."""
        layout = self._layout
        if layout.tool and may_open_with_call(text):
            return True
        return any(marker in text for marker in layout.active_markers)

    def spell(self, token_ids: Sequence[int]) -> str:
        """Return the text of ids from the vocab's frozen table, with every control token in it."""
        return self._reader.required_tables.spell(token_ids)

    def prompt_from_ids(self, prompt_ids: Sequence[int]) -> str | None:
        """Return as much of a prompt's end as `prompt=` ever reads, or None for no ids."""
        if not len(prompt_ids):
            return None
        return self._reader.required_tables.spell_tail(prompt_ids)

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
        return ReasoningCounter(self._reader, Request(prompt=prompt, thinking=thinking)).count

    @cached_property
    def _writer(self) -> "Writer":
        from callsift._write.writer import Writer

        return Writer(self._reader)

    @cached_property
    def _grammars(self) -> "Grammars":
        from callsift._constrain.grammars import Grammars

        return Grammars(self._reader, self._writer)

    @cached_property
    def _rulebook(self) -> "Rulebook":
        from callsift._tracing.rules import Rulebook

        return Rulebook(self._writer)


def reader_of(parser: Parser) -> Reader:
    """For the repairer, which gives a stream an output of its own, and applies the filters."""
    return parser._reader  # noqa: SLF001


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
    own = tool(vocab) if tool else None
    style = reasoning(vocab) if reasoning else None
    return own, style
