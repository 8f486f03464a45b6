"""The repair of one output, as a filter on the events that a wire's decoder gives.

    content ----> Stream ----------+
    reasoning --> ReasoningReader -+--> duplicates --> choice --> schemas --> logs --> ids --> gate
    own calls --> OwnCalls --------+

The choice and the schemas are the library's own filters, and the logs and the gate
are those of the hosts.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from callsift import (
    CallAbort,
    CallArguments,
    CallEnd,
    CallStart,
    Content,
    Event,
    Finish,
    Parser,
    Problem,
    Reasoning,
    Request,
    Schemas,
    Stream,
    WholeCalls,
)
from callsift._engine.turn import Turn
from callsift._filters.chain import Filters
from callsift._output.collector import Output
from callsift._output.keeping import CallText, TextKeepingOutput
from callsift._parser import reader_of
from callsift._request import with_start, with_unseen_prompt
from callsift.servers._repair.duplicates import DuplicateFilter
from callsift.servers._repair.own_calls import OwnCalls
from callsift.servers._repair.reasoning import ReasoningReader
from callsift.servers._reporting.reporter import RepairReporter, label_of
from callsift.servers._wires.aborts import BrokenCallError
from callsift.servers._wires.decoded import OwnStart
from callsift.servers._wires.endings import Ending, with_cut_calls_as_text
from callsift.servers._wires.gate import CallGate, WireEvent
from callsift.servers._wires.ids import CallIds

_TEXTS = (Content, Reasoning)
_MARKED_CALLS_ONLY = {"type": "json_object"}  # as a `response_format`, which has that effect


@dataclass(frozen=True, slots=True)
class RepairSettings:
    """What all the outputs of one response share."""

    parser: Parser
    request: Request
    whole_calls: WholeCalls
    schemas: Schemas


class Pipelines:
    """Opens a pipeline for each output of one reply, and keeps the problems of them all."""

    def __init__(self, settings: RepairSettings) -> None:
        self.settings = settings
        self.ids = CallIds(settings.request.earlier_ids)
        self.problems: list[Problem] = []
        self.opened: list[Pipeline] = []
        self.reporters: list[RepairReporter] = []
        self.new_reporter: Callable[[], RepairReporter] | None = None  # if there is an operator

    def open(self, *, is_trial: bool = False) -> "Pipeline":
        settings, reporter = self.settings, None
        if is_trial:
            return Pipeline(replace(settings, whole_calls=True), CallIds(()), [], None)
        if self.new_reporter:
            reporter = self.new_reporter()
            self.reporters.append(reporter)
        self.opened.append(Pipeline(settings, self.ids, self.problems, reporter))
        return self.opened[-1]


class Pipeline:
    """Adds each problem to `problems`, beside giving it as an event."""

    def __init__(
        self,
        settings: RepairSettings,
        ids: CallIds,
        problems: list[Problem],
        reporter: RepairReporter | None,
    ) -> None:
        self._settings, self._problems, self._reporter = settings, problems, reporter
        self._ids = ids
        parser, request = settings.parser, settings.request
        self._stream: Stream | None = None  # until there is content
        self._turn: Turn | None = None  # the state of that stream
        self._blank = ""  # the whitespace with which that begins
        self._is_split = False  # the back end splits the reasoning off itself
        self._reasoning: ReasoningReader | None = None  # while that is all that has come
        self._may_end_in_reasoning = request.mode != "none" and parser.reads_calls  # with a call
        self._has_sent_words = False
        streams = settings.whole_calls is not True
        self._own = OwnCalls(parser, request, streams=streams)
        self._duplicates = DuplicateFilter(
            request.toolset.usual_name, streams=streams, most_waiting=parser.limits.call_size
        )
        self._keeps_text = request.may_refuse
        self._filters = Filters(
            request,
            settings.schemas,
            parser.limits,
            applies_choice=request.may_refuse,
            holds_calls=not streams,
        )
        self._gate = CallGate(settings.whole_calls, request.toolset)
        self._is_broken = False
        self.has_cut_call = False

    @property
    def is_settled(self) -> bool:
        if not self._own.is_settled or self._duplicates.is_waiting:
            return False
        return all(stream.settled and not stream.in_reasoning for stream in self._streams)

    @property
    def is_holding(self) -> bool:
        """Whether anything has come that the client has not been sent."""
        is_read = all(stream.settled for stream in self._streams)
        return not is_read or self._own.has_unended or self._duplicates.is_waiting

    @property
    def has_content(self) -> bool:
        """Whether the back end's content has been more than whitespace."""
        return self._stream is not None

    @property
    def open_ending(self) -> str:
        return self._gate.open_ending

    @property
    def has_lone_closer(self) -> bool:
        """Whether the content has closed reasoning that only the prompt can have opened."""
        return self._turn is not None and self._turn.output.has_lone_closer

    @property
    def _streams(self) -> Iterator[Stream]:
        return filter(None, (self._stream, self._reasoning.stream if self._reasoning else None))

    def is_whole_name(self, name: str) -> bool:
        return self._own.is_whole_name(name)

    def convert(self, events: list[Event]) -> list[WireEvent]:
        if self._reporter:
            self._reporter.note_given(events)
        converted: list[Any] = []
        for event in events:
            converted += self._read(event)
        # Most pieces have one token, which is held or passes as it is. The gate need see neither.
        if not converted:
            return converted
        if len(converted) == 1 and type(converted[0]) in _TEXTS:
            return converted
        return self._through_gate(converted, None)

    def finish(self, ending: Ending) -> list[WireEvent]:
        if self._is_broken:
            raise BrokenCallError
        events: list[Event] = []
        if self._reasoning:
            text, calls = self._reasoning.finish(ending)
            calls = [event for event in calls if self._keeps_text or type(event) is not CallText]
            if text:
                events += [Reasoning(text)]
            events += self._of_text(calls)
        if self._stream:
            events += self._of_text(
                with_cut_calls_as_text(self._stream.finish(ending), ending)[:-1]
            )
        elif self._blank:
            events.append(Content(self._blank))
        events += self._of_back_end(self._own.finish(ending, self._duplicates.spare_calls))
        events += self._filtered([*self._duplicates.finish(), Finish(ending)])
        return self._through_gate(events, ending)

    def _through_gate(self, events: list[Event], ending: Ending | None) -> list[WireEvent]:
        try:
            return self._gate.convert(events)
        except BrokenCallError:
            self._is_broken, ending = True, ending or "abort"
            raise
        finally:
            if ending and self._reporter:
                self._reporter.finish(ending)

    def _read(self, event: Event) -> list[Event]:
        if type(event) is Content:
            if not event.text:
                return self._begin_answer()
            if self._own.has_unended and not event.text.isspace():
                return self._of_back_end(self._own.go_on()) + self._read_content(event.text)
            return self._read_content(event.text)
        if type(event) is CallArguments:
            return self._of_back_end(self._own.add(event))
        if type(event) is Reasoning:
            return self._of_back_end(self._own.go_on()) + self._read_reasoning(event)
        if type(event) is OwnStart:
            if self._stream and not self._stream.settled:  # what it holds may be a call
                self._duplicates.note_text_call()
            return self._begin_answer() + self._of_back_end(self._own.begin(event))
        assert isinstance(event, CallEnd | CallAbort)
        return self._of_back_end(self._own.close(event))

    def _read_content(self, text: str) -> list[Event]:
        if self._stream is None:
            return self._read_first_content(self._blank + text)
        events = self._stream.feed(text)
        if not events:
            return events
        last = events[-1]
        if type(last) is Content and not self._duplicates.is_waiting:
            if self._has_sent_words and len(events) == 1:
                return events  # no filter needs to see more than the first words
            self._has_sent_words = self._has_sent_words or not last.text.isspace()
        return self._of_text(events)

    def _read_first_content(self, text: str) -> list[Event]:
        """Wait for a visible character, as only then is it known whether reasoning is open."""
        parser, request = self._settings.parser, self._settings.request
        if text.isspace() and len(text) < parser.limits.header_size:
            self._blank = text
            return []
        # A back end may hold the model to the format from its first token.
        is_answer = request.has_answer_format and text.lstrip().startswith(("{", "["))
        if self._is_split or is_answer or (request.thinking is False and request.prompt is None):
            request = with_start(request, prompt="", thinking=False)
        whole_calls, schemas = self._settings.whole_calls, self._settings.schemas
        output = (TextKeepingOutput if self._keeps_text else Output)(parser.limits)
        output.holds_unmarked = True
        request, reader = with_unseen_prompt(request), reader_of(parser)
        self._turn = reader.new_turn(request, whole_calls, schemas, output)
        self._stream = reader.open(self._turn, request, None)
        return self._begin_answer() + self._of_text(self._stream.feed(text))

    def _read_reasoning(self, event: Reasoning) -> list[Event]:
        text = event.text
        if text and self._reasoning is None and self._may_end_in_reasoning:
            parser, tools = self._settings.parser, self._settings.request.tools
            request = Request(tools, response_format=_MARKED_CALLS_ONLY, prompt="", thinking=False)
            reader, output = reader_of(parser), TextKeepingOutput(parser.limits)
            turn = reader.new_turn(request, True, self._settings.schemas, output)
            self._reasoning = ReasoningReader(reader.open(turn, request, None))
        self._is_split = True
        if self._reasoning:
            text = self._reasoning.feed(text)
        if not text:
            return []
        return [event if text is event.text else Reasoning(text)]

    def _begin_answer(self) -> list[Event]:
        """Whatever calls the reasoning holds were only drafts."""
        if self._reasoning:
            text = self._reasoning.release()
        else:
            text = ""
        self._may_end_in_reasoning, self._reasoning = False, None
        if not text:
            return []
        return [Reasoning(text)]

    def _of_text(self, events: list[Event]) -> list[Event]:
        if self._reporter:
            for event in events:
                if type(event) is CallStart:
                    self._reporter.formats[event.id] = self._latest_format()
        return self._filtered(self._duplicates.of_text(events))

    def _latest_format(self) -> str:
        for stream in self._streams:
            if stream.format_found:
                return stream.format_found
        return label_of(self._settings.parser)

    def _of_back_end(self, events: list[Event]) -> list[Event]:
        return events and self._filtered(self._duplicates.of_back_end(events))

    def _filtered(self, events: list[Event]) -> list[Event]:
        events = self._filters.convert(events)
        if self._reporter:
            self._reporter.note(events)
        events = self._ids.convert(events)
        for event in events:
            if type(event) is Problem:
                self._problems.append(event)
                self.has_cut_call = self.has_cut_call or event.code == "truncated_call"
        return events
