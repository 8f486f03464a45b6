"""Putting a trace together from a recorded reading."""

from collections.abc import Iterator, Sequence
from typing import Any

from callsift._engine.whole_ids import as_id_list, whole_output
from callsift._events import CallEnd, FinishReason, Problem
from callsift._filters.schemas import Schemas
from callsift._message import Message, ToolCall
from callsift._output.keeping import CallText
from callsift._reading.reader import Reader
from callsift._request import Request
from callsift._schema.schema import ANYTHING, Schema
from callsift._text.cut_json import read_cut_json
from callsift._text.json_values import decoder, loads
from callsift._text.repairs import CODES, REPEATED_KEY
from callsift._trace import Attempt, Deviation, Range, Span, SpanKind, Status, Trace
from callsift._tracing.recording import BegunCall, Recording, Subject
from callsift._tracing.rules import Rulebook
from callsift._tracing.tokens import TokenPlaces
from callsift._tracing.verdict import MESSAGES, Verdict

# Of a whole call, by the first of these codes that its problems have.
_STATUSES: dict[str, Status] = {
    "unknown_tool": "unknown_tool",
    "invalid_arguments": "invalid_arguments",
    "repaired": "repaired",
    "stray_marker": "repaired",
}


class Tracer:
    """One output."""

    def __init__(
        self, reader: Reader, rules: Rulebook, text: str, token_ids: Sequence[int] | None
    ) -> None:
        if not isinstance(text, str):
            raise TypeError(f"trace() takes text, not {type(text).__name__}; see also token_ids")
        self._reader, self._rules = reader, rules
        self._tokens: TokenPlaces | None = None
        self._text, self._ids = text, None  # what is to be read
        self._whole = text  # with the end token, and all after it
        if token_ids is not None:
            ids, tables = as_id_list(token_ids), reader.required_tables
            self._text, self._ids = whole_output(tables, text, ids)
            self._tokens = TokenPlaces(tables, ids, text)
            self._whole = self._tokens.text
        self._recording = Recording(reader.limits, self._text)
        self._delivered: dict[int, ToolCall] = {}  # by the id of its record

    def trace(self, request: Request, schemas: Schemas, reason: FinishReason) -> Trace:
        recording, prompt, thinking = self._recording, request.prompt, request.thinking
        turn = self._reader.new_turn(request, True, schemas, recording)
        stream = self._reader.open(turn, request, self._reader.filters_for(request, schemas))
        recording.follow(turn)  # only now, as what the prompt has done has no place in the text
        events: list[Any] = self._reader.read_all(stream, turn, self._text, self._ids, reason)
        message = Message.from_events(e for e in events if type(e) not in (Subject, CallText))
        reported = list(self._sort_problems(events, message))
        recording.calls.sort(key=lambda call: call.start)
        verdict = Verdict(self._rules, turn, self._text, recording, prompt)
        verdict.judge_calls()
        spans = _tiling(self._parts(message), len(self._text))
        verdict.judge_turn(spans, thinking, is_reported=bool(reported))
        attempts = tuple(self._attempt(call, verdict) for call in recording.calls)
        for attempt in attempts if schemas != "ignore" else ():
            if attempt.name and attempt.status in ("ok", "repaired"):
                if _has_undeclared_key(attempt.arguments, request.toolset.schema(attempt.name)):
                    verdict.found.append(("undeclared_key", attempt.chars))
        invented = self._tokens and self._tokens.beyond_the_turn(spans)
        if invented:
            verdict.found.append(("invented_turn", invented))
        deviations = self._deviations(reported, verdict)
        return Trace(self._whole, message, self._spans(spans), attempts, deviations)

    def _deviations(
        self, reported: list[tuple[Problem, Subject]], verdict: Verdict
    ) -> tuple[Deviation, ...]:
        """Return the engine's problems and what the verdict adds, in the order of the text."""
        found = []
        for problem, subject in reported:
            if problem.code != "quoted_call":  # which the verdict has as a marker in the text
                code, chars = CODES.get(problem.message, problem.code), _place_of(subject)
                found.append(Deviation(code, problem.message, chars, self._covering(chars)))
        places = {deviation.chars for deviation in found}
        for code, chars in verdict.found:
            if not (code == "marker_in_text" and chars in places):
                found.append(Deviation(code, MESSAGES[code], chars, self._covering(chars)))
        return tuple(sorted(found, key=lambda deviation: deviation.chars))

    def _sort_problems(
        self, events: list[Any], message: Message
    ) -> Iterator[tuple[Problem, Subject]]:
        """Give each call its problems, and yield every problem with what it is about."""
        subject, calls = Subject([], (0, 0)), iter(message.tool_calls)
        for event in events:
            if type(event) is Subject:
                subject = event
            elif type(event) is CallEnd:
                self._delivered[id(subject.calls[0])] = next(calls)
            elif type(event) is Problem:
                for call in subject.calls:
                    call.problems.append(event)
                yield event, subject

    def _parts(self, message: Message) -> list[tuple[int, int, SpanKind]]:
        """Return all that is no markup. A broken call is content, unless it was dropped."""
        recording = self._recording
        parts: list[tuple[int, int, SpanKind]] = []
        parts += [(*one, "reasoning") for one in recording.reasoning.ranges]
        parts += [(*one, "content") for one in recording.content.ranges]
        said = sum(end - start for start, end in recording.content.ranges)
        size = len(message.content or "") - said
        if size:  # as every call was refused
            given_back = _first_characters(self._text, recording.kept, size)
            parts += [(*one, "content") for one in given_back]
        else:
            parts += [(call.start, call.end, "call") for call in recording.calls if not call.fault]
        if recording.calls and recording.calls[-1].fault == "truncated_call":
            last = recording.calls[-1]
            if all(end <= last.start for _, end, _ in parts):
                parts.append((last.start, last.end, "call"))
        return sorted(parts)

    def _attempt(self, call: BegunCall, verdict: Verdict) -> Attempt:
        chars, name, text = (call.start, call.end), call.name, call.arguments
        delivered = self._delivered.get(id(call))
        if delivered:  # a filter may have mended it
            name, text = delivered.name, delivered.arguments
        status: Status
        if call.fault:
            if call.fault == "truncated_call":
                status = "truncated"
            else:
                status = "malformed"
            arguments = read_cut_json(text)
        else:
            codes = {problem.code for problem in call.problems}
            status = next((one for code, one in _STATUSES.items() if code in codes), "ok")
            arguments, has_repeats = _load(text)
            if has_repeats and all(one.message != REPEATED_KEY for one in call.problems):
                verdict.found.append(("repeated_key", chars))
        return Attempt(status, name, arguments, chars, self._covering(chars), (*call.problems,))

    def _spans(self, spans: list[tuple[int, int, SpanKind]]) -> tuple[Span, ...]:
        """The end token and all after it is markup, though it may have no text."""
        if spans and spans[-1][2] == "markup":
            start = spans.pop()[0]
        else:
            start = len(self._text)
        spans.append((start, len(self._whole), "markup"))
        tokens: Sequence[Range | None] = [None] * len(spans)
        if self._tokens:
            tokens = self._tokens.tiling(spans)
        made = [Span(kind, (a, b), own) for (a, b, kind), own in zip(spans, tokens, strict=True)]
        if _is_empty(made[-1].chars) and _is_empty(made[-1].tokens):
            made.pop()
        return tuple(made)

    def _covering(self, chars: Range) -> Range | None:
        if not self._tokens:
            return None
        return self._tokens.covering(chars)


def _place_of(subject: Subject) -> Range:
    """A problem of a call has the call's place, unless it is about what follows the call."""
    calls = subject.calls
    if calls and subject.chars[0] < calls[-1].end:
        return calls[0].start, calls[-1].end
    return subject.chars


def _tiling(parts: list[tuple[int, int, SpanKind]], size: int) -> list[tuple[int, int, SpanKind]]:
    """Fill the gaps between the parts with markup."""
    spans: list[tuple[int, int, SpanKind]] = []
    place = 0
    for start, end, kind in (*parts, (size, size, "markup")):
        if place < start:
            spans.append((place, start, "markup"))
        if start < end:
            spans.append((start, end, kind))
        place = end
    return spans


def _first_characters(text: str, ranges: list[Range], size: int) -> Iterator[Range]:
    """Yield the ranges of so many characters, from the first that is no whitespace."""
    has_begun = False
    for start, end in ranges:
        if not has_begun:
            start = end - len(text[start:end].lstrip())
            has_begun = start < end
        end = min(end, start + size)
        if start < end:
            yield start, end
            size -= end - start


def _is_empty(places: Range | None) -> bool:
    return places is None or places[0] >= places[1]


def _has_undeclared_key(value: object, schema: Schema) -> bool:
    """As in a strict grammar, an object that lists its keys takes no others unless it says so."""
    pending = [(value, schema)]
    while pending:
        value, schema = pending.pop()
        if schema is ANYTHING:
            continue
        if isinstance(value, dict):
            if any(map(schema.excludes, value)):
                return True
            inner = ((one, key) for key, one in value.items() if isinstance(one, dict | list))
            pending += ((one, schema.member(key)) for one, key in inner)
        elif isinstance(value, list):
            places = (at for at, one in enumerate(value) if isinstance(one, dict | list))
            pending += ((value[at], schema.item(at)) for at in places)
    return False


def _without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    made = dict(members)
    if len(made) < len(members):
        raise ValueError("a key is repeated")
    return made


_WITHOUT_REPEATS = decoder(object_pairs_hook=_without_repeats)


def _load(arguments: str) -> tuple[dict[str, Any], bool]:
    """Return the arguments, and whether any object in them has a key twice."""
    try:
        return loads(arguments, _WITHOUT_REPEATS), False
    except ValueError:
        return loads(arguments), True
